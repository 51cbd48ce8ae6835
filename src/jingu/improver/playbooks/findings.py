"""Gathers the evidence on a playbook's text from its stored tasks. It needs no model."""

from __future__ import annotations

from dataclasses import dataclass, field

from jingu.improver.playbooks.records import Runner, StoredTask, Use, scenario_of
from jingu.improver.significance import Look
from jingu.improver.spending import Spending
from jingu.judge.split import input_key, is_held_back
from jingu.platform.context import CallContext
from jingu.platform.values import fingerprint, show
from jingu.skills.records import Skill

_MOST_FAULTS = 3
_MOST_HELD_BACK = 24


@dataclass
class Findings:
    skill: Skill
    live: str
    versions: set[int]
    """The versions that have this text. Their scripts may differ."""
    faults: list[StoredTask]
    """The visible failures of the live version: first those that the owner named, then the newest."""
    held_back: list[StoredTask]
    """Tasks that went well or badly, one for each request."""
    trace_id: str
    look: Look
    spending: Spending = field(default_factory=Spending)
    unfixable: dict[str, str] = field(default_factory=dict)
    obstacle: str = ""

    @property
    def weak(self) -> bool:
        return len(self.faults) > 1 or any(fault.from_owner for fault in self.faults)

    @property
    def owner_key(self) -> str:
        return fingerprint(sorted(fault.id for fault in self.faults if fault.from_owner))

    @property
    def key(self) -> str:
        """Returns a hash of the evidence, which tells whether anything has changed since the last attempt."""
        faults = sorted((f.id, f.use["source"]) for f in self.faults)
        # Each test on the held-back tasks makes the next harder, so one more task is no news.
        return fingerprint(min(self.versions), faults, len(self.held_back) // self.look.wins_needed)

    def reflection(self) -> str:
        return "\n".join(
            f"Asked {show(fault.asked, 120)}, it failed. {fault.reason} {fault.reflection}".strip()
            for fault in self.faults
        )

    @property
    def context(self) -> CallContext:
        """The context of the model calls that a repair makes."""
        skill = self.skill
        return CallContext(
            "jingu", "repair", private=skill["private"], trace_id=self.trace_id, skill=skill["name"]
        )


def failed_uses(versions: set[int], uses: list[Use]) -> list[Use]:
    bad = [use for use in uses if use["grade"] == "bad" and use["version"] in versions]
    return sorted(bad, key=lambda use: use["source"] != "owner")


async def examine(
    uses: list[Use], runner: Runner, skill: Skill, live: str, versions: set[int], trace_id: str, look: Look
) -> Findings:
    """Splits the tasks by their requests, as cases are split by their inputs."""
    graded = [use for use in uses if use["grade"] != "unknown"]
    tasks = {use["id"]: task for use in graded if (task := await runner.load(skill, use))}
    shown = {_key(task) for task in tasks.values() if task.use.get("shown")}
    held_back = {_key(t): t for t in reversed(tasks.values()) if is_held_back(scenario_of(t.asked))}
    held_back = {key: task for key, task in held_back.items() if key not in shown}
    failed = [tasks[use["id"]] for use in failed_uses(versions, uses) if use["id"] in tasks]
    if failed and len(held_back) < look.wins_needed and all(_key(task) in held_back for task in failed):
        # No edit can pass on so few, so the first failure is better spent on a proposal. It then stays visible.
        del held_back[_key(failed[0])]
    faults = [task for task in failed if _key(task) not in held_back][:_MOST_FAULTS]
    return Findings(skill, live, versions, faults, [*held_back.values()][-_MOST_HELD_BACK:], trace_id, look)


def _key(task: StoredTask) -> str:
    return input_key(scenario_of(task.asked))
