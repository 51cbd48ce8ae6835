"""Gathers the evidence on a playbook's text from its stored tasks. It needs no model."""

from __future__ import annotations

from dataclasses import dataclass, field

from jingu.improver.playbooks.records import Runner, StoredTask, Use
from jingu.platform.context import CallContext
from jingu.platform.values import fingerprint, show
from jingu.skills.records import Skill

_MOST_FAULTS = 3
_MOST_GOOD = 3


@dataclass
class Findings:
    skill: Skill
    live: str
    versions: set[int]
    """The versions that have this text. Their scripts may differ."""
    faults: list[StoredTask]
    """Failures of the live version: first those that the owner named, then the newest."""
    good: list[StoredTask]
    trace_id: str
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
        return fingerprint(min(self.versions), sorted((f.id, f.use["source"]) for f in self.faults))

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
    uses: list[Use], runner: Runner, skill: Skill, live: str, versions: set[int], trace_id: str
) -> Findings:
    async def load(uses: list[Use], limit: int) -> list[StoredTask]:
        tasks: list[StoredTask] = []
        for use in uses:
            if len(tasks) < limit and (task := await runner.load(skill, use)):
                tasks.append(task)
        return tasks

    good = sorted((use for use in uses if use["grade"] == "good"), key=lambda use: use["source"] != "owner")
    faults = await load(failed_uses(versions, uses), _MOST_FAULTS)
    return Findings(skill, live, versions, faults, await load(good, _MOST_GOOD), trace_id)
