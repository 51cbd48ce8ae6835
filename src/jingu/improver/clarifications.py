"""The repairer's questions for the owner: a label that looks wrong, or something that a fix needs."""

from __future__ import annotations

from typing import Any

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.values import fingerprint, show
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Case, Clarification, Skill
from jingu.skills.store.ledger import Draft
from jingu.skills.test_cases.feedback import MAX_NOTE
from jingu.skills.test_cases.right_answers import read_right_answer

CLARIFY = "clarification"
MOST_OPEN = 3
_KEPT = 20
_ANSWERS = {
    "keep": "The label is right as it is.",
    "yes": "Yes. Propose a fix that uses it.",
    "no": "No. Do without it.",
    "skip": "I cannot say. Do not ask again.",
}


class Clarifications:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._decisions, self._library = platform, platform.decisions, library

    async def ask_about_label(
        self, skill: Skill, trace_id: str, reason: str, case: Case, suggested: dict[str, Any]
    ) -> Decision:
        """Asks whether a case's label is right. `suggested` is `{"expected": value}`, or empty."""
        choices: list[Choice] = [
            {"key": "keep", "label": "Keep it"},
            {"key": "other", "label": "Something else", "asks": "What should it answer?"},
            {"key": "retire", "label": "Retire the case"},
        ]
        lines = [f"Input: {brief(case['input'])}", f"Label: {wanted(case)}"]
        if suggested:
            choices.insert(0, {"key": "change", "label": "Use the suggestion"})
            lines.append(f"Suggested: {show(suggested['expected'], 600)}")
        payload = {
            "asked": reason,
            "case": case["id"],
            "suggested": suggested,
            "text": isinstance(case.get("expected"), str),
        }
        key = fingerprint(case["id"], wanted(case, 10_000))
        question = f"Is this label of {skill['name']} right?"
        return await self._ask(skill, trace_id, key, question, choices, lines, payload)

    async def ask_for(self, skill: Skill, trace_id: str, need: str, asked: str) -> Decision:
        """Asks for a `permission`, a `dependency` or a `fact`."""
        choices: list[Choice] = [{"key": "yes", "label": "Go ahead"}, {"key": "no", "label": "Do without"}]
        if need == "fact":
            choices = [{"key": "answer", "label": "Answer", "asks": "What is the answer?"}]
            choices.append({"key": "skip", "label": "I cannot say"})
        key, question = fingerprint(skill["name"], asked), f"Repairing {skill['name']} needs a {need}."
        return await self._ask(skill, trace_id, key, question, choices, [], {"asked": asked, "text": True})

    async def _ask(
        self,
        skill: Skill,
        trace_id: str,
        key: str,
        question: str,
        choices: list[Choice],
        lines: list[str],
        payload: dict[str, Any],
    ) -> Decision:
        if len(await self.open(skill)) >= MOST_OPEN:
            raise Invalid(f"The owner has {MOST_OPEN} questions to answer already.")
        return await self._decisions.ask(
            CLARIFY,
            key,
            question,
            choices,
            detail=self._platform.mask("\n".join([*lines, f"The model says: {payload['asked']}"])),
            skill=skill["name"],
            trace_id=trace_id,
            payload=self._platform.mask(payload),
        )

    async def open(self, skill: Skill) -> list[Decision]:
        return [
            asked for asked in await self._decisions.open_of((CLARIFY,)) if asked["skill"] == skill["name"]
        ]

    async def prune(self, before: float) -> None:
        await self._decisions.close_stale((CLARIFY,), before, "It went unanswered.")

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        """Changes the case or keeps the answer. Either is new evidence, so the repair starts again."""
        name, payload, cases = decision["skill"], decision["payload"], self._library.cases
        if reply.choice == "retire":
            await cases.retire(name, payload["case"], actor=reply.actor)
            return "The case is retired."
        if reply.choice in ("change", "other"):
            label = payload["suggested"]
            if reply.choice == "other":
                label = {"expected": await read_right_answer(self._library.ledger, name, reply.value)}
            case = await cases.edit(name, payload["case"], label, actor=reply.actor)
            return f"The case now expects {wanted(case)}."
        answer = _ANSWERS.get(reply.choice) or self._platform.mask(str(reply.value).strip())
        if not 0 < len(answer) <= MAX_NOTE:
            raise Invalid(f"An answer has 1 to {MAX_NOTE:,} characters.")
        answered = Clarification(question=payload["asked"], answer=answer)

        async def keep(draft: Draft) -> None:
            earlier = [item for item in draft.skill.get("clarifications", []) if item != answered]
            draft.skill["clarifications"] = [*earlier, answered][-_KEPT:]

        await self._library.ledger.transact(name, reply.actor, keep)
        granted = " Nothing is granted until you adopt its fix." if reply.choice == "yes" else ""
        return f"Noted for the next repair.{granted}"
