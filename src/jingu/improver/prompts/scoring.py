"""Runs a version on cases for the prompt improver, within its budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from jingu.evaluation.evaluator import CaseResult, Evaluator
from jingu.improver.prompts.findings import Findings, Results
from jingu.improver.spending import Price
from jingu.platform.models import ModelError
from jingu.platform.models.spend import Spend
from jingu.platform.values import clip
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case, Difference
from jingu.skills.sources.code import Code

BATCH = 10


@dataclass(frozen=True)
class Pair:
    """One case on which two versions could both be told right or wrong."""

    case: Case
    old: CaseResult
    new: CaseResult

    @property
    def outcome(self) -> tuple[bool, bool]:
        return bool(self.old.passed), bool(self.new.passed)

    def difference(self) -> Difference:
        difference: Difference = {
            "input": brief(self.case["input"]),
            "before": shown(self.old),
            "after": shown(self.new),
            "expected": wanted(self.case),
        }
        return {**difference, "run_id": self.case["run_id"]} if self.case["run_id"] else difference


def pair_up(cases: Sequence[Case], old: Results, new: Results) -> list[Pair]:
    pairs = [Pair(c, old[c["id"]], new[c["id"]]) for c in cases if c["id"] in old and c["id"] in new]
    return [pair for pair in pairs if pair.old.passed is not None and pair.new.passed is not None]


def won_and_lost(pairs: Sequence[Pair]) -> tuple[int, int]:
    outcomes = [pair.outcome for pair in pairs]
    return outcomes.count((False, True)), outcomes.count((True, False))


def shown(result: CaseResult, limit: int = 200) -> str:
    return clip(result.error, limit) or brief(result.output, limit)


def mean_cost(results: Sequence[CaseResult]) -> float | None:
    costs = [result.cost for result in results if result.passed is not None]
    return fmean(cost or 0 for cost in costs) if costs and None not in costs else None


class Scorer:
    def __init__(self, evaluator: Evaluator, spend: Spend, found: Findings) -> None:
        self._evaluator, self._spend, self._found = evaluator, spend, found

    async def price(self, code: Code, cases: Sequence[Case]) -> Price:
        """Returns what one case takes when its answers are not stored. It runs the first to find out."""
        if not cases:
            return Price()
        skill, few = self._found.skill, cases[:3]
        tried = await self.score(code, few)
        calls = await self._evaluator.estimate(skill, code, few)
        cost = mean_cost(list(tried.values())) or (calls.dollars or 0) / len(few)
        return Price(max(1.0, (calls.calls + calls.cached) / len(few)), cost)

    async def score(self, code: Code, cases: Sequence[Case]) -> Results:
        """Leaves out the cases that the budget has no room for. Raises `ModelError` if the model is down."""
        found, spending, results = self._found, self._found.spending, Results()
        for start in range(0, len(cases), BATCH):
            batch = cases[start : start + BATCH]
            needs = await self._evaluator.estimate(found.skill, code, batch)
            if spending.affords(Price(needs.calls, needs.dollars or 0)) < 1:
                break
            scored = await self._evaluator.score(found.context, found.skill, code, batch, budget=spending)
            untold = [(case, each) for case, each in zip(batch, scored, strict=True) if each.passed is None]
            if 2 * len(untold) > len(batch) and not spending.used_up:
                unanswered = await self._evaluator.estimate(found.skill, code, [case for case, _ in untold])
                if 2 * unanswered.calls > len(batch):
                    raise ModelError(untold[-1][1].error)
            if any("criteria" in case for case in batch):
                await spending.catch_up(self._spend, found.trace_id)
            spending.unpriced |= any(each.model_calls and each.cost is None for each in scored)
            results |= {each.case: each for each in scored}
        return results
