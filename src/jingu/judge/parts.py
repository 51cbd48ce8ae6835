"""A playbook has two parts, which are improved apart: its text and its scripts."""

from __future__ import annotations

from jingu.skills.records import Change, Scenario, Skill
from jingu.skills.store.ledger import Ledger


def is_script_run(skill: Skill, scenario: Scenario) -> bool:
    return skill["kind"] == "playbook" and "script" in scenario["input"]


def changes_code(skill: Skill, change: Change) -> bool:
    """Returns whether the change is to a code skill or to a playbook's scripts, and not to a playbook's text."""
    return skill["kind"] == "code" or change.get("scripts", False)


async def has_code(ledger: Ledger, skill: Skill) -> bool:
    """Returns whether it is a code skill, or a playbook with scripts."""
    return skill["kind"] == "code" or (await ledger.version(skill))["folder"]["runtime"] == "full"


async def live_changes(ledger: Ledger, skill: Skill, *, code: bool) -> list[Change]:
    """Returns the automatic changes that are live in one part, oldest first."""
    return [change for change in await ledger.changes(skill["stack"]) if changes_code(skill, change) == code]


async def same_as_live(ledger: Ledger, skill: Skill, *, code: bool) -> set[int]:
    """Returns the live version, and those before it that differ from it only in the other part."""
    numbers = {skill["version"]}
    for change in reversed(await ledger.changes(skill["stack"])):
        if changes_code(skill, change) == code:
            break
        numbers.add(change["base_version"])
    return numbers


async def other_part_waits(ledger: Ledger, skill: Skill, *, code: bool) -> str:
    """Returns why this part must wait for a proposal on the other, or ''. A skill has one proposal at most."""
    for change in await ledger.changes([skill["proposal"]] if skill["proposal"] else []):
        if changes_code(skill, change) != code:
            theirs, mine = ("text", "scripts are") if code else ("scripts", "text is")
            return (
                f"Change {change['id']} to its {theirs} awaits your decision. Its {mine} improved after that."
            )
    return ""
