"""Watches changes on trial, and rolls back one that does worse than the version before it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from functools import partial

from jingu.improver.changes import Changes
from jingu.judge.budget import CASES_S, Budget
from jingu.judge.parts import live_changes, same_as_live
from jingu.judge.reflection import runnable_cases
from jingu.sandbox.signature import mismatch
from jingu.skills.code import Code
from jingu.skills.library import Library
from jingu.skills.records import Case, Change, Scene, Skill
from jingu.skills.replay import Replay, result_of, scene_of, wanted
from jingu.skills.run_files import brief

_RUNS = 10


class Trials:
    def __init__(self, library: Library, changes: Changes) -> None:
        self._library, self._changes = library, changes

    async def check(self, skill: Skill) -> bool:
        """True if the skill has changed, by a rollback or otherwise, and must be read again."""
        on_trial: list[Change] = []
        for change in reversed(await live_changes(self._library.ledger, skill, code=True)):
            if change["state"] != "trial":
                break
            on_trial.append(change)
        if not on_trial:
            return False
        live = Code.of(await self._library.ledger.version(skill))
        async for scene, case, replay in self._failures(skill, live, on_trial[-1]):
            for change in on_trial:
                before = Code.of(await self._library.ledger.version(skill, change["base_version"]))
                old = await self._library.replayer.run(skill, before, scene)
                if _handles(old, before, case):
                    should = f", not {wanted(case)}" if case else ""
                    why = (
                        f"For {brief(scene['input'])} it gave {replay.shown()}{should}. "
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
        trusted = {case["id"]: case for case in await runnable_cases(self._library, skill) if case["trusted"]}
        budget = Budget(CASES_S)
        for case in reversed(trusted.values()):
            if case["order"] <= first["order"]:
                break  # The gate has seen the older cases.
            replay = await budget.replay(partial(replayer.run, skill, live, case))
            if result_of(case, replay) == "failed" and not _fails_from_outside(replay):
                yield case, case, replay
        versions = await same_as_live(self._library.ledger, skill, code=True)
        rows = await runs.outline(skill["name"], 200, grade="bad")
        rows = [row for row in rows if row["version"] in versions and row["scene_id"] not in trusted]
        crashed = [row for row in rows if row["status"] == "error" or row["source"] == "execution"]
        for run in await runs.load(skill, crashed, _RUNS):
            replay = await replayer.run(skill, live, run)
            if not _handles(replay, live, None) and not _fails_from_outside(replay):
                yield run, None, replay


def _fails_from_outside(replay: Replay) -> bool:
    failure = replay.outcome.failure
    return failure is not None and failure.cause == "environment"


def _handles(replay: Replay, code: Code, case: Case | None) -> bool:
    if case:
        return result_of(case, replay) == "passed"
    return replay.ok and not mismatch(code.signature["output"], replay.outcome.output)
