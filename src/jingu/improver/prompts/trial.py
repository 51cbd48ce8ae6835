"""Rolls back a prompt on trial when it does worse than the one before by more than chance would."""

from __future__ import annotations

from dataclasses import replace

from jingu.improver.changes import Changes
from jingu.improver.prompts import traffic
from jingu.improver.prompts.findings import Findings
from jingu.improver.prompts.scoring import Pair, Scorer, pair_up, shown, won_and_lost
from jingu.improver.significance import trial_is_lost
from jingu.platform.values import count
from jingu.skills.execution.replay import scenario_of
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Case, Change
from jingu.skills.sources.code import Code


class PromptTrial:
    def __init__(
        self, library: Library, scorer: Scorer, changes: Changes, found: Findings, change: Change
    ) -> None:
        self._library, self._changes, self._found, self._change = library, changes, found, change
        self._scorer = scorer

    async def check(self) -> bool:
        """Compares the two versions on what has come in since the gate. Returns whether the skill has changed."""
        found, change, library = self._found, self._change, self._library
        cases = found.visible + found.held_back
        runs = await traffic.unlabelled_runs(library, found.skill, cases)
        labelled = [case for case in cases if case["order"] > change["order"]]
        crashed = [traffic.as_case(library, run) for run in runs if run["status"] == "error"]
        if not trial_is_lost(0, len(labelled) + len(crashed)):
            return False
        pairs = await self._compare(labelled) + [_survival(pair) for pair in await self._compare(crashed)]
        if not trial_is_lost(*won_and_lost(pairs)):
            return False
        # Owners label what is wrong, so labels alone would in time condemn any version. The other runs are its wins.
        if all("criteria" not in case for case in labelled):
            pairs += await self._compare(traffic.presumed_right(library, runs))
        won, lost = won_and_lost(pairs)
        if not trial_is_lost(won, lost):
            return False
        worst = next(pair for pair in pairs if pair.outcome == (True, False))
        why = (
            f"On {count(len(pairs), 'new case')} and runs, it won {won} and lost {lost} against version "
            f"{change['base_version']}. For {brief(worst.case['input'])} it gives {shown(worst.new)}, "
            f"where that gives {shown(worst.old)}."
        )
        await self._changes.roll_back(found.skill, change, why, scenario_of(worst.case))
        return True

    async def _compare(self, cases: list[Case]) -> list[Pair]:
        """Asks both versions afresh: a run that was picked for being wrong may have been so by chance."""
        found = self._found
        before = Code.of(await self._library.ledger.version(found.skill, self._change["base_version"]))
        cases = cases[: (found.spending.calls or 0) // 4]
        old = await self._scorer.score(before, cases)
        return pair_up(cases, old, await self._scorer.score(found.live, cases))


def _survival(pair: Pair) -> Pair:
    """With no label, a version passes by not failing."""
    old, new = (replace(result, passed=not result.error) for result in (pair.old, pair.new))
    return Pair(pair.case, old, new)
