"""What the stored tasks say of a playbook. It needs no model."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.improver.playbooks.records import USES, Runner, StoredTask, Use
from jingu.platform.context import CallContext
from jingu.platform.store import Store
from jingu.platform.values import count, fingerprint, show
from jingu.skills.records import Skill

_RECENT = 50
_MOST_FAULTS = 3
_MOST_GOOD = 3


@dataclass(frozen=True)
class Findings:
    skill: Skill
    live: str
    versions: set[int]
    """The versions that have this text. Their scripts may differ."""
    faults: list[StoredTask]
    """Failures of the live version: first those that the owner named, then the newest."""
    good: list[StoredTask]
    trace_id: str

    @property
    def weak(self) -> bool:
        return len(self.faults) > 1 or bool(self.owners_word)

    @property
    def owners_word(self) -> list[str]:
        return sorted(fault.id for fault in self.faults if fault.use["source"] == "owner")

    @property
    def key(self) -> str:
        """The same for the same state of the evidence."""
        return fingerprint(min(self.versions), sorted((f.id, f.use["source"]) for f in self.faults))

    def reflection(self) -> str:
        return "\n".join(
            f"Asked {show(fault.asked, 120)}, it failed. {fault.reason} {fault.reflection}".strip()
            for fault in self.faults
        )

    def nothing_to_fix(self) -> str:
        return (
            f"There is nothing to fix: no recent task failed by following version {self.skill['version']}. "
            f"An edit would be tried on {count(len(self.good), 'task')} that went well."
        )

    @property
    def context(self) -> CallContext:
        """The context of the model calls that a repair makes."""
        skill = self.skill
        return CallContext(
            "jingu", "repair", private=skill["private"], trace_id=self.trace_id, skill=skill["name"]
        )


async def recent_uses(store: Store, skill: Skill) -> list[Use]:
    return await store.find(USES, {"skill": skill["name"]}, order="order", descending=True, limit=_RECENT)


def failed_live(versions: set[int], uses: list[Use]) -> list[Use]:
    bad = [use for use in uses if use["grade"] == "bad" and use["version"] in versions]
    return sorted(bad, key=lambda use: use["source"] != "owner")


async def examine(
    store: Store, runner: Runner, skill: Skill, live: str, versions: set[int], trace_id: str
) -> Findings:
    async def load(uses: list[Use], limit: int) -> list[StoredTask]:
        tasks: list[StoredTask] = []
        for use in uses:
            if len(tasks) < limit and (task := await runner.load(skill, use)):
                tasks.append(task)
        return tasks

    uses = await recent_uses(store, skill)
    good = sorted((use for use in uses if use["grade"] == "good"), key=lambda use: use["source"] != "owner")
    faults = await load(failed_live(versions, uses), _MOST_FAULTS)
    return Findings(skill, live, versions, faults, await load(good, _MOST_GOOD), trace_id)
