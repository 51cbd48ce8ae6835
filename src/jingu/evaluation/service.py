"""Evaluates a skill's stored versions for the owner, and reports the scores that are kept."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jingu.evaluation.answers import Answers, Budget, forget_answers
from jingu.evaluation.evaluator import CaseResult, Evaluator, add_estimates
from jingu.evaluation.history import History
from jingu.evaluation.records import (
    CaseRow,
    DraftResult,
    DraftScore,
    Evaluation,
    LoadTasks,
    Quote,
    Report,
    Result,
    Score,
    TaskCase,
)
from jingu.evaluation.summary import AnyCase, cases_key, compare, describe_estimate, row_of, score_of
from jingu.evaluation.tasks import TaskScorer
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.models import Models
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.publishing.case_checks import expectation, runs_script
from jingu.skills.records import Case, Skill, Version
from jingu.skills.sources.code import Code


@dataclass(eq=False)
class Plan:
    """One evaluation: what it runs, and how far it has come."""

    skill: Skill
    versions: list[Version]
    """The version asked for, then perhaps the one to compare it with."""
    cases: list[Case]
    tasks: list[TaskCase]
    model: str
    fresh: bool
    budget: Budget
    done: int = 0

    @property
    def everything(self) -> list[AnyCase]:
        return [*self.cases, *self.tasks]

    @property
    def total(self) -> int:
        return (len(self.cases) + len(self.tasks)) * len(self.versions)


@dataclass(frozen=True)
class Scored:
    score: Score
    rows: list[CaseRow]
    results: list[CaseResult]


class Evaluations:
    def __init__(
        self, platform: Platform, library: Library, models: Models, evaluator: Evaluator, tasks: LoadTasks
    ) -> None:
        self._platform, self._library, self._evaluator, self._load_tasks = platform, library, evaluator, tasks
        self._tasks, self.history = TaskScorer(platform, models, evaluator), History(platform.store, models)
        self._running: list[Plan] = []
        self._turns: dict[str, asyncio.Lock] = {}

    async def plan(
        self,
        name: str,
        *,
        version: int | None = None,
        against: int | None = None,
        model: str | None = None,
        fresh: bool = False,
    ) -> Plan:
        """Checks a request, and loads the cases. `fresh` will delete the skill's stored answers."""
        ledger = self._library.ledger
        skill = await ledger.get(name)
        versions = [await ledger.version(skill, version)]
        if against == versions[0]["number"]:
            raise Invalid(f"Version {against} cannot be compared with itself. Name another as `against`.")
        if against is not None:
            versions.append(await ledger.version(skill, against))
        tasks = await self._load_tasks(skill) if skill["kind"] == "playbook" else []
        if model and tasks:
            raise Invalid("A playbook's tasks run on the agent's own models, so `model` cannot be given.")
        self._evaluator.check_model(model or "", private=skill["private"])
        cases = await self._library.cases.active(skill["name"])
        return Plan(skill, versions, cases, tasks, model or "", fresh, Budget())

    async def quote(self, plan: Plan) -> Quote:
        """Returns about what running the plan would spend."""
        skill, codes = plan.skill, [Code.of(version) for version in plan.versions]
        parts = [await self._evaluator.estimate_all(skill, codes, plan.cases, plan.model, fresh=plan.fresh)]
        for text in {version["text"] for version in plan.versions}:
            parts.append(await self._tasks.estimate(skill, text, plan.tasks, fresh=plan.fresh))
        calls, cached, dollars = estimate = add_estimates(parts)
        cases = len(plan.everything)
        summary = describe_estimate(cases, len(codes), estimate)
        return Quote(cases=cases, calls=calls, cached=cached, dollars=dollars, summary=summary)

    async def run(self, plan: Plan) -> Evaluation:
        """Runs the plan, and keeps each version's score unless another model was tried."""
        skill, scored = plan.skill, []
        self._running.append(plan)
        try:
            async with self._turns.setdefault(skill["name"], asyncio.Lock()):
                if plan.fresh:
                    await forget_answers(self._platform, skill["name"])
                for version in plan.versions:
                    scored.append(each := await self.score(plan, version))
                    if plan.total and not plan.model:
                        await self.history.keep(skill, each.score, each.rows)
        finally:
            self._running.remove(plan)
        mine, *others = scored
        return {
            **mine.score,
            "results": [
                Result(case=r.case, passed=r.passed, output=r.output, error=r.error) for r in mine.results
            ],
            "model_calls": sum(result.model_calls for each in scored for result in each.results),
            "comparison": next((compare(mine.score, mine.rows, o.score, o.rows) for o in others), None),
            "versions": await self.history.recent(skill, mine.score["cases_key"]),
        }

    async def try_draft(self, name: str, given: Mapping[str, Any], *, actor: str) -> DraftScore:
        """Scores the body of a publish, and stores only the models' answers. A playbook's tasks are not run."""
        skill, code, cases = await self._library.publisher.build_draft(name, given, actor=actor)
        cases = [case for case in cases if not code.is_scripts or runs_script(case, code.folder)]
        context = CallContext("owner", "evaluation", private=skill["private"], skill=skill["name"])
        results = [
            DraftResult(
                case=r.case,
                input=brief(case["input"]),
                expected=expectation(case),
                passed=r.passed,
                output=r.output,
                error=r.error,
                line=r.line,
                file=r.file,
            )
            for case, r in zip(cases, await self._evaluator.score(context, skill, code, cases), strict=True)
        ]
        return DraftScore(passed=sum(bool(r["passed"]) for r in results), total=len(results), results=results)

    async def start(self, plan: Plan) -> None:
        """Runs the plan in the background."""

        async def run() -> None:
            await self.run(plan)

        self._platform.tasks.spawn(f"evaluating {plan.skill['name']}", run())
        await asyncio.sleep(0)  # so that `running` has it

    def running(self, name: str) -> Plan | None:
        """Returns the evaluation of a skill that this server is running."""
        return next((plan for plan in self._running if plan.skill["name"] == name), None)

    async def score(self, plan: Plan, version: Version) -> Scored:
        """Scores one version of the plan, and stores only the models' answers."""
        skill, before, clock = plan.skill, plan.done, self._platform.clock
        context = CallContext("owner", "evaluation", private=skill["private"], skill=skill["name"])

        def advance(done: int, _: int) -> None:
            plan.done = before + done

        results = await self._evaluator.score(
            context,
            skill,
            Code.of(version),
            plan.cases,
            model=plan.model,
            budget=plan.budget,
            progress=advance,
        )
        answers = Answers(self._platform, skill["name"], plan.budget)
        for task in plan.tasks:
            results.append(await self._tasks.score(context, version["text"], task, answers, plan.budget))
            plan.done += 1
        rows = [row_of(case, result) for case, result in zip(plan.everything, results, strict=True)]
        score = score_of(skill["name"], version["number"], clock.now(), plan.everything, results)
        return Scored(score, rows, results)

    async def latest(self, name: str, *, version: int | None = None, against: int | None = None) -> Report:
        """Returns a kept score, by default the live version's or else the newest. Raises `NotFound`.

        Without `against`, it is compared with the nearest earlier version that has a score.
        """
        plan = await self.plan(name, version=version)
        skill, key = plan.skill, cases_key(plan.everything)
        versions = await self.history.recent(skill, key)

        async def find(number: int) -> Score:
            if score := await self.history.find(skill, number, key):
                return score
            command = f"jingu eval {skill['name']} --version {number}"
            raise NotFound(f"Version {number} of {skill['name']} has not been evaluated. Run `{command}`.")

        numbers = [score["version"] for score in versions]
        if version is None:
            version = numbers[-1] if numbers and skill["version"] not in numbers else skill["version"]
        if against is None:
            against = max((number for number in numbers if number < version), default=None)
        score, comparison = await find(version), None
        if against is not None and against != version:
            rows, theirs = await self.history.rows(skill, version), await self.history.rows(skill, against)
            comparison = compare(score, rows, await find(against), theirs)
        return {**score, "comparison": comparison, "versions": versions}
