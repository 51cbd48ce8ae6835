"""Runs skills' cases again when the model behind a tier changes, and tells the owner how they fare."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from jingu.evaluation.answers import Budget
from jingu.evaluation.evaluator import CaseResult, grade, may_use_models
from jingu.evaluation.records import CaseRow
from jingu.evaluation.service import Evaluations, Plan, Scored
from jingu.evaluation.summary import describe_p_value, model_names, paired, row_of, sign_test
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import Invalid
from jingu.platform.models import Models
from jingu.platform.models.settings import TIERS
from jingu.platform.settings import setting
from jingu.platform.values import count, dumps, loads
from jingu.skills.library import Library
from jingu.skills.sources.code import Code

RECHECK = "recheck"
_MARK = "evaluated_models"
_PATIENCE_S = 2 * DAY
"""How long an outage or the daily cap is waited out."""


@dataclass(frozen=True)
class RecheckSettings:
    """Evaluation"""

    calls: int = setting(
        "JINGU_RECHECK_CALLS", 500, "Model calls for running cases again after a model changes. 0 is off."
    )
    dollars: float = setting("JINGU_RECHECK_USD", 0.5, "US dollars for the same.")


class Rechecks:
    def __init__(
        self, platform: Platform, library: Library, models: Models, evaluations: Evaluations
    ) -> None:
        self._platform, self._library, self._models, self._evaluations = (
            platform,
            library,
            models,
            evaluations,
        )
        self._settings = platform.env.load(RecheckSettings)

    async def notice_change(self) -> None:
        """Compares the models with those of the last start, and queues the skills that may use a changed one."""
        marks, now = self._platform.marks, self._lineup()
        was = loads(await marks.get(_MARK) or "{}")
        if not now or now == was:
            return
        if self._settings.calls and any(now.get(tier, model) != model for tier, model in was.items()):
            await self._queue(was)
        await marks.set(_MARK, dumps(now))

    def _lineup(self) -> dict[str, str]:
        return {
            _slot(tier, private): self._models.resolve(tier, private=private)
            for tier in TIERS
            for private in (False, True)
            if self._models.available(private=private)
        }

    async def _queue(self, was: dict[str, str]) -> None:
        names = []
        async for skill in self._library.ledger.scan("active"):
            if may_use_models(skill) or skill["kind"] == "playbook":
                plan = await self._evaluations.plan(skill["name"])
                names += [skill["name"]] if await self._changed_tiers(plan, was) else []
        for name in names:
            share = {
                "calls": max(1, self._settings.calls // len(names)),
                "dollars": self._settings.dollars / len(names),
            }
            payload = {"was": was, "at": self._platform.clock.now(), **share}
            await self._platform.jobs.enqueue(RECHECK, name, payload)

    async def _changed_tiers(self, plan: Plan, was: dict[str, str]) -> list[str]:
        """Describes each changed tier that the live version asks for. No model is called to find out."""
        asked: set[str] = set(TIERS) if plan.tasks else set()
        if may_use_models(plan.skill):
            dry = replace(plan, budget=Budget(calls=0))
            asked |= (await self._evaluations.score(dry, plan.versions[0])).score["models"].keys()
        now, slots = self._lineup(), {tier: _slot(tier, plan.skill["private"]) for tier in TIERS}
        known = {tier: slot for tier, slot in slots.items() if tier in asked and slot in was and slot in now}
        return [
            f"The {tier} model changed from {was[slot]} to {now[slot]}."
            for tier, slot in known.items()
            if was[slot] != now[slot]
        ]

    async def recheck(self, name: str, payload: dict[str, Any]) -> float | None:
        plan = await self._evaluations.plan(name)
        if not (changes := await self._changed_tiers(plan, payload["was"])):
            return None
        # A try that follows an outage or a restart has only what the earlier ones left.
        spent = await self._spent_since(name, payload["at"])
        plan.budget = budget = Budget(payload["calls"], payload["dollars"], *spent)
        # Ids are hashes, so the cases that fit within the cap are a fair sample.
        plan.cases.sort(key=lambda case: case["id"])
        scored = await self._evaluations.score(plan, plan.versions[0])
        if budget.failed and not budget.used_up and self._platform.clock.now() - payload["at"] < _PATIENCE_S:
            return HOUR
        title, text = _describe(name, scored, *await self._baseline(plan, scored, payload["was"]))
        if scored.score["untold"]:
            why = "The cap (JINGU_RECHECK_CALLS, JINGU_RECHECK_USD) was reached."
            why = why if budget.used_up else scored.score["problems"][0].partition(": ")[2]
            text += f" {count(scored.score['untold'], 'case')} could not be told."
            # A reason may quote a private skill's data.
            text += "" if plan.skill["private"] and not budget.used_up else f" {why}"
        key = f"recheck:{name}:{payload['at']}"
        await self._platform.notices.tell(key, title, " ".join([*changes, text]), skill=name)
        await self._evaluations.history.keep(plan.skill, scored.score, scored.rows)
        return None

    async def _spent_since(self, name: str, moment: float) -> tuple[int, float]:
        calls = (await self._models.spend.calls(skill=name, limit=2 * self._settings.calls + 100)).items
        own = [c for c in calls if c["purpose"] == "evaluation" and c["at"] >= moment and not c["error"]]
        return len(own), sum(call["cost"] or 0.0 for call in own)

    async def _baseline(self, plan: Plan, scored: Scored, was: dict[str, str]) -> tuple[list[CaseRow], str]:
        """Returns the earlier results and their source: a kept score, stored answers, or the cases' recordings."""
        skill, version, history = plan.skill, plan.versions[0], self._evaluations.history
        kept = await history.find(skill, version["number"], scored.score["cases_key"])
        if kept and kept["models"] and model_names(kept) != model_names(scored.score):
            rows = await history.rows(skill, version["number"])
            if paired(rows, scored.rows):
                return rows, f"on {model_names(kept)}"
        # A version that the improver put live has no kept score, but its test left the old model's answers.
        olds = [was.get(_slot(tier, skill["private"]), "") for tier in scored.score["models"]]
        if len(olds) == 1 and olds[0] and not plan.tasks:
            with suppress(Invalid):  # Its provider is no longer set up.
                dry = replace(plan, model=olds[0], budget=Budget(calls=0))
                if paired(rows := (await self._evaluations.score(dry, version)).rows, scored.rows):
                    return rows, f"on {olds[0]}"
        rows = [row_of(task, CaseResult(task.id, task.went_well)) for task in plan.tasks]
        for case in plan.cases:
            if any(call["capability"] == "llm" for call in case["calls"]):
                replay = await self._library.replayer.run(skill, Code.of(version), case)
                rows.append(row_of(case, CaseResult(case["id"], grade(case, replay)[0])))
        return rows, "with the answers that they had recorded"


def _slot(tier: str, private: bool) -> str:
    return f"private {tier}" if private else tier


def _describe(name: str, scored: Scored, before: list[CaseRow], source: str) -> tuple[str, str]:
    """Returns a notice's title and text. It claims a drop or a gain only beyond chance."""
    pairs = [(bool(old["passed"]), bool(new["passed"])) for old, new in paired(before, scored.rows)]
    if scored.score["score"] is None:
        return f"{name} could not be checked on the new model", f"Try `jingu eval {name}`."
    if not pairs:
        score = scored.score
        told = count(score["total"] - score["untold"], "case")
        text = f"It now passes {score['passed']} of {told}. There is no earlier score to compare with."
        return f"{name} was checked on the new model", text
    won, lost = pairs.count((False, True)), pairs.count((True, False))
    text = (
        f"It now passes {sum(new for _, new in pairs)} of {count(len(pairs), 'case')}, "
        f"and passed {sum(old for old, _ in pairs)} {source}: {lost} lost, {won} won."
    )
    beyond_chance, p_value = sign_test(won, lost)
    if not beyond_chance:
        chance = f" The difference could be chance ({describe_p_value(p_value)})." if won != lost else ""
        return f"{name} was checked on the new model", text + chance
    text += f" That is beyond chance ({describe_p_value(p_value)}). See `jingu eval {name}`."
    return f"{name} does {'worse' if lost > won else 'better'} on the new model", text
