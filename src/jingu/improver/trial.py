"""Watches changes on trial, and rolls back one that does worse than the version before it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from jingu.improver.changes import Changes
from jingu.judge.budget import CASES_S, Budget
from jingu.judge.judge import Judge
from jingu.judge.labels import Labels
from jingu.judge.parts import live_changes, same_as_live
from jingu.judge.reflection import runnable_cases
from jingu.platform.context import CallContext
from jingu.platform.models import ModelError
from jingu.sandbox.signature import mismatch
from jingu.skills.execution.replay import Replay, as_recorded, result_of, scenario_of, wanted
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Case, Change, Run, Scenario, Skill
from jingu.skills.sources.code import Code

_RUNS = 10
_WINDOW = 200


class Trials:
    def __init__(self, library: Library, changes: Changes, judge: Judge) -> None:
        self._library, self._changes, self._judge = library, changes, judge

    async def check(self, skill: Skill) -> bool:
        """True if the skill has changed, by a rollback or otherwise, and must be read again."""
        on_trial: list[Change] = []
        for change in reversed(await live_changes(self._library.ledger, skill, code=True)):
            if change["state"] != "trial":
                break
            # A prompt's trial is statistical: see `prompts/trial.py`.
            on_trial += [] if "scores" in change["evidence"] else [change]
        if not on_trial:
            return False
        live = Code.of(await self._library.ledger.version(skill))
        async for scenario, case, replay in self._failures(skill, live, on_trial[-1]):
            for change in on_trial:
                before = Code.of(await self._library.ledger.version(skill, change["base_version"]))
                old = await self._library.replayer.run(skill, before, scenario)
                if _handles(old, before, case):
                    should = f", not {wanted(case)}" if case else ""
                    why = (
                        f"For {brief(scenario['input'])} it gave {replay.shown()}{should}. "
                        f"Version {change['base_version']} gives {old.shown()}."
                    )
                    await self._changes.roll_back(skill, change, why, scenario_of(scenario))
                    return True
        if self._judge.available(skill):
            # The judge is asked again at the next review.
            with suppress(ModelError):
                return await self._check_answers(skill, on_trial)
        return False

    async def _check_answers(self, skill: Skill, on_trial: list[Change]) -> bool:
        """Rolls a change back if the judge prefers, in both orders, what the version before it would answer."""
        for run in await self._unlabelled_runs(skill):
            context = CallContext("jingu", "judge", private=run["private"], trace_id=run["trace_id"])
            new = as_recorded(run)
            for change in on_trial:
                before = Code.of(await self._library.ledger.version(skill, change["base_version"]))
                old = await self._library.replayer.run(skill, before, scenario_of(run))
                if old.unproven or not old.ok or old.agrees_with(new):
                    continue
                outputs = old.outcome.output, new.outcome.output
                if await self._judge.prefers(context, skill, run, *outputs, "") == "old":
                    why = (
                        f"For {brief(run['input'])} it gave {new.shown()}. The judge prefers {old.shown()}, "
                        f"which version {change['base_version']} gives."
                    )
                    await self._changes.roll_back(skill, change, why, scenario_of(run))
                    return True
        return False

    async def _unlabelled_runs(self, skill: Skill) -> list[Run]:
        """Returns the trial's first runs and those that the judge called wrong, unless the owner has settled them."""
        runs = self._library.runs
        rows = await runs.outline(skill["name"], _WINDOW, version=skill["version"])
        first = rows[-_RUNS:] if len(rows) < _WINDOW else []
        rows = [row for row in rows if row["grade"] == "bad"] + first
        rows = [row for row in rows if row["status"] == "ok" and row["source"] in ("none", "judge")]
        labels = Labels(await runnable_cases(self._library, skill))
        return [run for run in await runs.load(skill, rows, 2 * _RUNS) if not labels.case_for(run)]

    async def _failures(
        self, skill: Skill, live: Code, first: Change
    ) -> AsyncIterator[tuple[Scenario, Case | None, Replay]]:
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
        rows = await runs.outline(skill["name"], _WINDOW, grade="bad")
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
