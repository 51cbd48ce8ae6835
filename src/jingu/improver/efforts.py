"""What has been tried on a skill, and how the owner is told of it. Code skills and playbooks share this."""

from __future__ import annotations

from typing_extensions import TypedDict

from jingu.improver.attempt import Outcome
from jingu.improver.changes import Changes
from jingu.platform.clock import MINUTE, iso
from jingu.skills.ledger import Ledger
from jingu.skills.records import Skill

RETRY_S = 15 * MINUTE
"""The pause after an attempt that was interrupted."""

CAUTIOUS = "The last change was undone, so the next is only proposed until you adopt or publish."


class Effort(TypedDict):
    id: str
    tried: list[str]
    """The keys of the latest states of the evidence that had an attempt."""
    misses: int
    not_before: float
    at: float
    change: str
    reason: str
    told: bool
    """The last attempt's result has been given to someone who asked."""


def no_effort(skill: Skill) -> Effort:
    return {
        "id": skill["name"],
        "tried": [],
        "misses": 0,
        "not_before": 0.0,
        "at": 0.0,
        "change": "",
        "reason": "",
        "told": True,
    }


def mark_tried(effort: Effort, key: str) -> None:
    effort["tried"] = [*effort["tried"][-20:], key]


def record(effort: Effort, outcome: Outcome, key: str, *, now: float, pause: float) -> None:
    """Notes an attempt on the evidence `key`. One that was interrupted leaves it untried."""
    effort["not_before"], effort["at"] = now + pause, now
    effort["change"], effort["reason"] = outcome.change["id"] if outcome.change else "", outcome.reason
    effort["told"] = False
    if not outcome.interrupted:
        mark_tried(effort, key)


async def untold(
    effort: Effort, changes: Changes, skill: Skill, key: str, *, failing: bool
) -> Outcome | None:
    """The last attempt's result, if it dealt with the evidence `key` and nobody has been given it."""
    mended = not failing and effort["change"] in skill["stack"][-1:]
    repeat = effort["tried"][-1:] == [key] and not skill["cautious"]
    if effort["told"] or not (mended or repeat):
        return None
    return Outcome(await changes.get(effort["change"]) if effort["change"] else None, effort["reason"])


def left_alone(skill: Skill) -> str:
    """Why the owner's settings rule an attempt out, or ''."""
    if skill["status"] != "active":
        return f"It is {skill['status']}, so it is left alone."
    return "Its policy is off, so it is never rewritten." if skill["policy"] == "off" else ""


async def describe_changes(ledger: Ledger, skill: Skill) -> list[str]:
    """A line on the live change, and one on the proposal."""
    lines = []
    for change in await ledger.changes([*skill["stack"][-1:], skill["proposal"]]):
        live = f"is live as version {change['version']}"
        state = "awaits your decision" if change["state"] == "proposed" else live
        lines.append(f"Change {change['id']} {state}. {change['reason']}")
    return lines


def describe_progress(effort: Effort, key: str, *, waiting: bool, advice: str) -> list[str]:
    """How the last attempt ended, and what comes next. `advice` is for evidence that has been tried."""
    said = [f"Last attempt, {iso(effort['at'])[:16]}Z: {effort['reason']}"] if effort["reason"] else []
    if key in effort["tried"]:
        return [*said, f"This evidence has been tried. {advice}"]
    if waiting:
        return [*said, f"It is backing off until {iso(effort['not_before'])[:16]}Z."]
    return [*said, "An attempt is under way or about to start."]
