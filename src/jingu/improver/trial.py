"""Watches changes on trial, and rolls back one that does worse than the version before it."""

from __future__ import annotations

from collections.abc import AsyncIterator

from jingu.improver.changes import Changes
from jingu.platform.values import show
from jingu.sandbox.signature import mismatch
from jingu.skills.code import Code
from jingu.skills.library import Library
from jingu.skills.records import Case, Change, Scene, Skill
from jingu.skills.replay import Replay, result_of, scene_of, wanted

_RUNS = 10


class Trials:
    def __init__(self, library: Library, changes: Changes) -> None:
        self._library, self._changes = library, changes

    async def check(self, skill: Skill) -> bool:
        """True if the skill has changed, by a rollback or otherwise, and must be read again."""
        on_trial: list[Change] = []
        for change in reversed(await self._library.ledger.changes(skill["stack"])):
            if change["state"] != "trial":
                break
            on_trial.append(change)
        if not on_trial or skill["kind"] != "code":
            return False
        live = Code.of(await self._library.ledger.version(skill))
        async for scene, case, replay in self._failures(skill, live, on_trial[-1]):
            for change in on_trial:
                before = Code.of(await self._library.ledger.version(skill, change["base_version"]))
                old = await self._library.replayer.run(skill, before, scene)
                if _handles(old, before, case):
                    should = f", not {wanted(case)}" if case else ""
                    why = (
                        f"For {show(scene['input'])} it gave {replay.shown()}{should}. "
                        f"Version {change['base_version']} gives {old.shown()}."
                    )
                    await self._changes.roll_back(skill, change, why, scene_of(scene))
                    return True
        return False

    async def _failures(
        self, skill: Skill, live: Code, first: Change
    ) -> AsyncIterator[tuple[Scene, Case | None, Replay]]:
        """Crashes and failed trusted cases that happen again on replay."""
        replayer, runs = self._library.replayer, self._library.runs
        trusted = {
            case["id"]: case for case in await self._library.cases.active(skill["name"]) if case["trusted"]
        }
        for case in trusted.values():
            # The gate has seen the older cases.
            if (
                case["order"] > first["order"]
                and result_of(case, replay := await replayer.run(skill, live, case)) == "failed"
            ):
                yield case, case, replay
        rows = await runs.outline(skill["name"], 200, grade="bad")
        rows = [row for row in rows if row["version"] == skill["version"] and row["scene_id"] not in trusted]
        crashed = [row for row in rows if row["status"] == "error" or row["source"] == "execution"]
        for run in await runs.load(skill, crashed, _RUNS):
            replay = await replayer.run(skill, live, run)
            failure = replay.outcome.failure
            if not _handles(replay, live, None) and not (failure and failure.cause == "environment"):
                yield run, None, replay


def _handles(replay: Replay, code: Code, case: Case | None) -> bool:
    if case:
        return result_of(case, replay) == "passed"
    return replay.ok and not mismatch(code.signature["output"], replay.outcome.output)
