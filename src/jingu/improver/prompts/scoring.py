"""Runs a version on cases for the prompt improver, within its budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from jingu.evaluation.answers import Budget
from jingu.evaluation.evaluator import CaseResult, Evaluator
from jingu.improver.prompts.findings import Findings, Results
from jingu.improver.spending import Price
from jingu.platform.models import ModelError, Models
from jingu.platform.values import clip, fingerprint
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case, Difference
from jingu.skills.sources.code import Code

BATCH = 10
_AMPLE = 4
_VERSIONS_KNOWN = 8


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


class KnownResults:
    """Remembers results for a while. The answers behind them are stored, but running the code again takes time."""

    def __init__(self) -> None:
        self._versions: dict[str, dict[tuple[str, str], CaseResult]] = {}

    def of(self, key: str) -> dict[tuple[str, str], CaseResult]:
        """Returns a version's results, by each case's id and order."""
        self._versions[key] = self._versions.pop(key, {})
        if len(self._versions) > _VERSIONS_KNOWN:
            del self._versions[next(iter(self._versions))]
        return self._versions[key]


class Scorer:
    def __init__(self, evaluator: Evaluator, models: Models, known: KnownResults, found: Findings) -> None:
        self._evaluator, self._models, self._known, self._found = evaluator, models, known, found
        self._prices: dict[str, Price] = {}

    async def stored(self, code: Code, cases: Sequence[Case]) -> Results:
        """Returns the results that need no model call. The rest are there, with `passed` None."""
        found, known = self._found, self._results_of(code)
        # A prompt skill is quick to look up again, and `jingu eval` may have stored more answers since.
        new = [c for c in cases if _key(c) not in known or (code.is_prompt and known[_key(c)].passed is None)]
        scored = await self._evaluator.score(found.context, found.skill, code, new, budget=Budget(0))
        known |= zip(map(_key, new), scored, strict=True)
        return {case["id"]: known[_key(case)] for case in cases}

    async def price(self, code: Code, cases: Sequence[Case]) -> Price:
        """Returns what one case takes when its answers are not stored. It runs the first few to find out."""
        if not (few := cases[:2]):
            return Price()
        guess = await self._evaluator.estimate(self._found.skill, code, few)
        cost = mean_cost(list((await self.score(code, few)).values())) or 0
        calls = max(1.0, (guess.calls + guess.cached) / len(few))
        self._prices[digest(code)] = Price(calls, max(cost, (guess.dollars or 0) / len(few)))
        return self._prices[digest(code)]

    async def score(self, code: Code, cases: Sequence[Case]) -> Results:
        """Leaves out the cases that the budget has no room for. Raises `ModelError` if the model is down."""
        found, spending, known = self._found, self._found.spending, self._results_of(code)
        new = [case for case in cases if _key(case) not in known or known[_key(case)].passed is None]
        for start in range(0, len(new), BATCH):
            if not await self._fits(code, batch := new[start : start + BATCH]):
                break
            scored = await self._evaluator.score(found.context, found.skill, code, batch, budget=spending)
            known |= zip(map(_key, batch), scored, strict=True)
            if any("criteria" in case for case in batch):
                await spending.catch_up(self._models.spend, found.trace_id)
            spending.unpriced |= any(each.model_calls and each.cost is None for each in scored)
            untold = [case for case in batch if known[_key(case)].passed is None]
            if 2 * len(untold) > len(batch) and not spending.used_up:
                unanswered = await self._evaluator.estimate(found.skill, code, untold)
                if 2 * unanswered.calls > len(batch):
                    raise ModelError(known[_key(untold[-1])].error)
        return {case["id"]: known[_key(case)] for case in cases if _key(case) in known}

    async def _fits(self, code: Code, batch: Sequence[Case]) -> bool:
        """An estimate runs the code, so it is made only when the end of the budget is near."""
        spending, price = self._found.spending, self._prices.get(digest(code))
        if price and spending.affords(price) >= _AMPLE * len(batch):
            return True
        needs = await self._evaluator.estimate(self._found.skill, code, batch)
        return spending.affords(Price(needs.calls, needs.dollars or 0)) >= 1

    def _results_of(self, code: Code) -> dict[tuple[str, str], CaseResult]:
        skill = self._found.skill
        setting = skill["name"], skill["description"], skill["permissions"], skill["private"]
        return self._known.of(fingerprint(setting, digest(code), code.folder["lock"]))


def digest(code: Code) -> str:
    return fingerprint(code.text, [file["sha256"] for file in code.folder["files"]])


def _key(case: Case) -> tuple[str, str]:
    return case["id"], case["order"] if case["trusted"] else case["run_id"]
