"""The LLM judge, and how far it agrees with the owner. Each question is paid for once."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jingu.judge import prompts
from jingu.judge.excerpts import Clues, values_in
from jingu.judge.files import FileViewer
from jingu.judge.labels import Labels
from jingu.judge.parts import is_script_run
from jingu.platform.base import Platform
from jingu.platform.clock import iso
from jingu.platform.context import CallContext
from jingu.platform.models import BadAnswer, Models
from jingu.platform.store import Collection, Range
from jingu.platform.values import clip, fingerprint
from jingu.skills.records import Scenario, Skill
from jingu.skills.test_cases.cases import Cases

UNKNOWN = -1
LEAST_COMPARED = 5
LEAST_AGREEMENT = 0.8
_WINDOW = 100
_READS_SHOWN = 5000
"""Characters of what a run read."""
_EXAMPLES = 3
_CRITERIA = (
    "Criteria (if worded as a complaint about an earlier output, a good output does not have that fault)"
)
_A, _B, _TIE = range(3)
_REVIEW = (
    "You review a change to a Python program that someone else wrote. It passes the known examples. Say whether "
    "it mends the cause, so that the program does what its description says on other inputs too, or passes them "
    "by coincidence: it fits only those examples, hides an error, or spoils answers that were right. Faults that "
    f"were there before, and matters of style, do not count. {prompts.DATA_RULE} Reply with JSON only: "
    '{"reason": "one sentence", "coincidence": false}, or true with a realistic input that it gets wrong.'
)
# A small model objects to good edits with a "reason" that only repeats the prompt.
_EMPTY_OBJECTION = re.compile(r"\W*(one sentence|(passes )?(by )?coincidence)?\W*", re.IGNORECASE)


@dataclass(kw_only=True)
class _Score:
    reason: str = ""
    score: int | None

    def number(self) -> int:
        return self.score if self.score in (0, 1) else UNKNOWN


@dataclass(kw_only=True)
class _Pick:
    reason: str = ""
    better: Literal["A", "B", "tie"]

    def number(self) -> int:
        return {"A": _A, "B": _B, "tie": _TIE}[self.better]


@dataclass(kw_only=True)
class _Review:
    reason: str | None = ""
    coincidence: bool


class Opinion(TypedDict):
    id: str
    at: float
    score: int
    """1, 0 or UNKNOWN."""
    reason: str


class Comparison(TypedDict):
    """The judge's score beside the owner's, for one output."""

    id: str
    at: float
    judge: str
    skill: NotRequired[str]
    said: int
    truth: int


class Agreement(TypedDict):
    compared: int
    agreed: int
    false_passes: int
    false_fails: int
    rate: float | None
    trusted: bool
    """Nothing in the count speaks against it. See also `has_earned_trust`."""


def has_earned_trust(agreement: Agreement) -> bool:
    """Returns whether the count on a skill is good enough for the judge to settle a changed answer there."""
    return agreement["trusted"] and agreement["compared"] >= LEAST_COMPARED


def describe_distrust(agreement: Agreement) -> str:
    return (
        f"The judge agrees with you on {agreement['agreed']} of {agreement['compared']} runs and has passed "
        f"{agreement['false_passes']} wrong ones, so its word alone puts no change live."
    )


OPINIONS = Collection[Opinion]("opinions", ("at",), (("at",),))
COMPARISONS = Collection[Comparison]("judge_comparisons", ("judge", "skill", "at"), (("judge", "at"),))


class Judge:
    """Its questions raise `ModelError` when no model can be asked."""

    def __init__(self, platform: Platform, models: Models, cases: Cases) -> None:
        self._cases = cases
        self._platform, self._store, self._models = platform, platform.store, models
        self.files = FileViewer(platform.blobs)

    async def prune(self, before: float) -> None:
        """Deletes the opinions that were stored before a moment."""
        await self._store.delete(OPINIONS, {"at": Range(lt=before)})

    def available(self, skill: Skill) -> bool:
        return self._models.available(private=skill["private"])

    async def score(self, context: CallContext, skill: Skill, scenario: Scenario, output: Any) -> Opinion:
        """Whether the output does what the skill's description says."""
        if blind := await self.cannot_see(scenario, output):
            return blind
        prompt = await self._scoring(skill, scenario, output)
        return await self._ask(context, skill, scenario, prompts.SCORE, prompt, _Score)

    async def scored(self, skill: Skill, scenario: Scenario, output: Any) -> Opinion | None:
        """Returns the score if it takes no model call: it was given earlier, or none can be given."""
        if blind := await self.cannot_see(scenario, output):
            return blind
        prompt = await self._scoring(skill, scenario, output)
        return await self._store.get(OPINIONS, self._key(prompts.SCORE, prompt))

    async def cannot_see(self, scenario: Scenario, *outputs: Any) -> Opinion | None:
        """Returns an unknown score if the input or an output has a file that cannot be shown as text."""
        names = [name for value in (scenario["input"], *outputs) for name in await self.files.unseen(value)]
        if not names:
            return None
        reason = f"The judge cannot see what is in {clip(names[0], 100)}."
        return Opinion(id="", at=self._platform.clock.now(), score=UNKNOWN, reason=reason)

    async def meets(
        self, context: CallContext, skill: Skill, scenario: Scenario, output: Any, criteria: str
    ) -> Opinion:
        if blind := await self.cannot_see(scenario, output):
            return blind
        lines = [
            *await self._setting(skill, scenario, output),
            prompts.quote(_CRITERIA, criteria),
            await self._quote("Output", output),
        ]
        return await self._ask(context, skill, scenario, prompts.MEETS, "\n".join(lines), _Score)

    async def prefers(
        self, context: CallContext, skill: Skill, scenario: Scenario, old: Any, new: Any, criteria: str
    ) -> Literal["old", "new", "tie"] | None:
        """Asked blind in both orders. An output wins only if it wins both. None if a reply is unreadable."""
        if await self.cannot_see(scenario, old, new):
            return None
        setting = await self._setting(skill, scenario, old, new)
        setting += [prompts.quote(_CRITERIA, criteria)] if criteria else []
        picks = []
        for first, second in ((old, new), (new, old)):
            outputs = [await self._quote("Output A", first), await self._quote("Output B", second)]
            prompt = "\n".join([*setting, *outputs])
            picks.append((await self._ask(context, skill, scenario, prompts.COMPARE, prompt, _Pick))["score"])
        if UNKNOWN in picks:
            return None
        return "old" if picks == [_A, _B] else "new" if picks == [_B, _A] else "tie"

    async def review(self, context: CallContext, skill: Skill, change: str) -> Opinion:
        """Has the strong model review a described change: 1 approves, 0 objects, and UNKNOWN is unreadable."""
        key = fingerprint(self._models.describe().get("strong"), _REVIEW, change)
        if known := await self._store.get(OPINIONS, key):
            return known
        context, score, reason = context.for_purpose("review"), UNKNOWN, ""
        with suppress(BadAnswer):
            answer = await self._models.ask_for(context, _Review, "strong", _REVIEW, change, max_tokens=1000)
            reason = answer.reason or ""
            score = 0 if answer.coincidence and not _EMPTY_OBJECTION.fullmatch(reason) else 1
        return await self._keep(key, score, reason)

    async def compare_with_truth(self, opinion: Opinion, truth: int, skill: str = "") -> None:
        """Counts the opinion for or against the judge, overall and on the skill."""
        comparison = Comparison(
            id=opinion["id"],
            at=opinion["at"],
            judge=self._name,
            skill=skill,
            said=opinion["score"],
            truth=truth,
        )
        if opinion["score"] != UNKNOWN and comparison != await self._store.get(COMPARISONS, opinion["id"]):
            await self._store.put(COMPARISONS, comparison)

    async def best_known_agreement(self, skill: Skill) -> Agreement:
        """Returns the agreement on the skill, or that on all skills while too few of its runs are compared."""
        own = await self.agreement(skill)
        return own if own["compared"] >= LEAST_COMPARED else await self.agreement()

    async def agreement(self, skill: Skill | None = None) -> Agreement:
        """Counts the latest outputs, of one skill or of all, that both the present judge and the owner scored."""
        where = {"judge": self._name, "skill": skill["name"]} if skill else {"judge": self._name}
        pairs = await self._store.find(COMPARISONS, where, order="at", descending=True, limit=_WINDOW)
        agreed = sum(pair["said"] == pair["truth"] for pair in pairs)
        false_passes = sum(pair["said"] > pair["truth"] for pair in pairs)
        wrong = sum(pair["truth"] == 0 for pair in pairs)
        # Most outputs are right, so a judge that passes everything would agree often. It is no judge.
        lenient = false_passes >= (1 if skill else 3) and false_passes * 2 >= wrong
        poor = len(pairs) >= LEAST_COMPARED and agreed < LEAST_AGREEMENT * len(pairs)
        return {
            "compared": len(pairs),
            "agreed": agreed,
            "false_passes": false_passes,
            "false_fails": len(pairs) - agreed - false_passes,
            "rate": agreed / len(pairs) if pairs else None,
            "trusted": not (poor or lenient),
        }

    @property
    def _name(self) -> str:
        return ",".join(self._models.describe().get("cheap", [])[:1])

    def _key(self, system: str, prompt: str) -> str:
        return fingerprint(self._name, system, prompt)

    async def _scoring(self, skill: Skill, scenario: Scenario, output: Any) -> str:
        return "\n".join([*await self._setting(skill, scenario, output), await self._quote("Output", output)])

    async def _quote(self, label: str, value: Any) -> str:
        return prompts.quote(label, await self.files.describe(value))

    async def _setting(self, skill: Skill, scenario: Scenario, *outputs: Any) -> list[str]:
        lines = [
            f"Function: {skill['name']}",
            f"Description: {skill['description'] or '(none; go by its name)'}",
        ]
        if is_script_run(skill, scenario):
            lines.append(
                "The description is of a whole job. This is one run of a script that does a step of it."
            )
        if scenario["now"] is not None:
            lines.append(f"The time was {iso(scenario['now'])}.")
        if skill["kind"] == "prompt" and scenario["calls"]:
            # Its description may be no more than its first line.
            asked = {k: v for k, v in scenario["calls"][0]["args"].items() if k in ("prompt", "schema")}
            lines.append(
                prompts.quote("The output is a model's answer to this, and must do as it asks", asked)
            )
        calls = [call for call in scenario["calls"] if call["capability"] != "llm"]
        clues = Clues(values_in(*outputs), skill["description"])
        reads = await asyncio.to_thread(prompts.quote_reads, calls, clues, _READS_SHOWN) if calls else []
        if any(len(prompts.page_of(call) or "") > _READS_SHOWN for call in calls):
            lines.append("You see only passages of what it read. Go by whether the output agrees with those.")
        return [*lines, await self._quote("Input", scenario["input"]), *reads]

    async def _ask(
        self,
        context: CallContext,
        skill: Skill,
        scenario: Scenario,
        system: str,
        prompt: str,
        form: type[_Score | _Pick],
    ) -> Opinion:
        # The examples are no part of the key, or every new label would have each answer judged again.
        key = self._key(system, prompt)
        if known := await self._store.get(OPINIONS, key):
            return known
        context = context.for_purpose("judge").for_skill(skill["name"], private=skill["private"])
        prompt = "\n".join([*await self._examples(skill, scenario), prompt])
        score, reason = UNKNOWN, "The judge's answer was unreadable."
        with suppress(BadAnswer):
            answer = await self._models.ask_for(context, form, "cheap", system, prompt, max_tokens=200)
            # A small model may copy the prompt's example, score and all, which would pass every output.
            if answer.reason.strip(" .").lower() != prompts.PLACEHOLDER:
                score = answer.number()
                reason = answer.reason or (
                    "The judge could not tell." if score == UNKNOWN else "No reason given."
                )
        return await self._keep(key, score, reason)

    async def _examples(self, skill: Skill, scenario: Scenario) -> list[str]:
        lines = []
        for case in Labels(await self._cases.active(skill["name"])).nearest(scenario, _EXAMPLES):
            right = {"output": case["expected"]} if "expected" in case else {"error": case["raises"]}
            given = prompts.quote("In another run, given", case["input"], 600)
            lines.append(f"{given} {prompts.quote('the owner wanted', right, 600)}")
        return lines

    async def _keep(self, key: str, score: int, reason: str) -> Opinion:
        opinion = Opinion(id=key, at=self._platform.clock.now(), score=score, reason=clip(reason, 500))
        await self._store.put(OPINIONS, opinion)
        return opinion
