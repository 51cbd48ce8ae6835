"""Plays the owner, who knows each right answer from the reference and never sees a hidden case.

It gives the task's labels, of which some are wrong, and answers three questions at most, truthfully. It can state no
fact in words, and refuses new permissions and dependencies. It adopts a proposal whose examples are all right as far
as they are shown. Otherwise it declines, and names the first wrong input.
"""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from benchmarks.real_faults.cpython import Answer, same
from benchmarks.real_faults.installation import Installation, answer_of
from benchmarks.real_faults.kit import UNSET, File, Run
from benchmarks.real_faults.tasks import BenchmarkError
from jingu.sandbox.compare import is_file
from jingu.skills.files.run_files import brief

MOST_QUESTIONS = 3
_MOST_PROPOSALS = 3
_KINDS = ("clarification", "answer", "refusals", "drift", "verdict")
"""The kinds of question, in the order that they are answered: those that a repair waits for come first."""
Record = dict[str, Any]


class Owner:
    def __init__(self, place: Installation, story: list[str]) -> None:
        self._place, self._jingu, self._name, self._story = place, place.jingu, place.task.name, story
        self._runs: dict[str, tuple[Run, Record]] = {}
        self._files: dict[str, File] = {}
        self._seen: set[str] = set()
        self._proposals = 0
        self.answered = 0
        self.adopted: set[int] = set()

    async def use(self, run: Run) -> Record:
        """Run the skill, and say about the run what the task has the owner say."""
        stored = await self._place.invoke(run)
        self._runs[stored["id"]] = run, stored
        for name, value in run.input.items():
            sent = zip(_listed(value), _listed(stored["input"][name]), strict=True)
            self._files |= {kept["sha256"]: file for file, kept in sent if isinstance(file, File)}
        said: Record = {"ok": False, "note": run.note} if run.note else {}
        if run.mislabel is not UNSET:
            said |= {"ok": False, "expected": self._place.site.placed(run.mislabel)}
        elif run.label:
            right = self._place.reference.answer(run)
            said |= (
                {"ok": True}
                if right.agrees_with(answer_of(stored))
                else {"ok": False, "expected": right.output}
            )
        if said:
            await self._jingu.feedback(stored, **said)
        return stored

    async def act(self) -> bool:
        """Answer one question, or else settle the open proposal. Return whether there was anything to do."""
        return await self._answer_one() or await self._settle_proposal()

    async def _answer_one(self) -> bool:
        if self.answered == MOST_QUESTIONS:
            return False
        waiting = await self._jingu.items(f"/decisions?skill={self._name}")
        if unknown := {decision["kind"] for decision in waiting} - set(_KINDS):
            raise BenchmarkError(f"The owner does not know questions of the kind {min(unknown)!r}.")
        for decision in sorted(waiting, key=lambda each: (_KINDS.index(each["kind"]), each["order"])):
            if decision["id"] in self._seen:
                continue
            self._seen.add(decision["id"])
            reply = await self._reply_to(decision)
            self._story.append(
                f"{decision['question']} {decision['detail']}\nThe owner: {reply or 'cannot say'}"
            )
            if reply:
                await self._jingu.decide(decision, **reply)
                self.answered += 1
                return True
        return False

    async def _reply_to(self, decision: Record) -> Record | None:
        payload, kind = decision["payload"], decision["kind"]
        if kind == "clarification":
            return await self._clarify(decision)
        if kind == "answer":
            right = self._right_answer(payload["scene"] or self._runs[payload["run_id"]][1])
            for choice, demand in payload["options"].items():
                if bool(right.error) if "raises" in demand else right.agrees_with(Answer(demand["expected"])):
                    return {"choice": choice}
            return None if right.error else {"choice": "other", "value": right.output}
        run_id = (
            payload["runs"][0] if kind == "refusals" else payload["example" if kind == "drift" else "run_id"]
        )
        run, stored = self._runs[run_id]
        right = self._place.reference.answer(run)
        if kind == "refusals":
            return {"choice": "no" if right.error else "yes"}
        if right.agrees_with(answer_of(stored)):
            return {"choice": "fine" if kind == "drift" else "right"}
        if kind == "drift":
            return {"choice": "broken"}
        return None if right.error else {"choice": "wrong", "value": right.output}

    async def _clarify(self, decision: Record) -> Record:
        """Settle a doubted label. The reference can give no fact in words, and needs nothing new."""
        if "case" not in decision["payload"]:
            return {"choice": "skip" if any(c["key"] == "skip" for c in decision["choices"]) else "no"}
        cases = await self._jingu.items(f"/skills/{self._name}/cases")
        case = next(case for case in cases if case["id"] == decision["payload"]["case"])
        right = self._right_answer(case)
        if right.error:
            return {"choice": "keep" if "raises" in case else "retire"}
        if "expected" in case and same(case["expected"], right.output):
            return {"choice": "keep"}
        return {"choice": "other", "value": right.output}

    def _right_answer(self, scenario: Record) -> Answer:
        """Run the reference on a scenario's input, with the site as it was when the scenario's first page was read."""
        alike = [run for run, stored in self._runs.values() if _first_page(stored) == _first_page(scenario)]
        site = alike[-1].site if alike else self._place.task.latest_pages
        given = {name: self._with_files(value) for name, value in scenario["input"].items()}
        return self._place.reference.answer(Run(given, site))

    def _with_files(self, value: Any) -> Any:
        if is_file(value):
            return replace(self._files[value["sha256"]], name=value["name"])
        return [self._with_files(item) for item in value] if isinstance(value, list) else value

    async def _settle_proposal(self) -> bool:
        proposals = await self._jingu.items(f"/changes?skill={self._name}&state=proposed")
        if not proposals or self._proposals == _MOST_PROPOSALS:
            return False
        self._proposals += 1
        path, evidence = f"/changes/{proposals[0]['id']}", proposals[0]["evidence"]
        examples = evidence["fixed"] + evidence["blast_radius"]["examples"]
        wrong = [example for example in examples if not self._looks_right(example)]
        if examples and not wrong:
            await self._jingu.post(f"{path}/adopt")
            self.adopted.add(await self._place.live_version())
            self._story.append(f"The owner adopts the proposal, on {len(examples)} examples.")
        else:
            reason = f"It is wrong for {wrong[0]['input']}." if wrong else "It shows no example."
            await self._jingu.post(f"{path}/revert", {"reason": reason})
            self._story.append(f"The owner declines the proposal. {reason}")
        return True

    def _looks_right(self, example: Record) -> bool:
        """Check an example as it is shown: its input and answer may be cut short."""
        if known := self._runs.get(example.get("run_id")):
            rights = [self._place.reference.answer(known[0])]
        else:
            runs = [run for run, stored in self._runs.values() if brief(stored["input"]) == example["input"]]
            rights = [self._place.reference.answer(run) for run in runs] or self._answers_to(example["input"])
        return any(shows(example["after"], right) for right in rights)

    def _answers_to(self, shown_input: str) -> list[Answer]:
        try:
            return [self._place.reference.answer(Run(json.loads(shown_input), self._place.task.latest_pages))]
        except json.JSONDecodeError:
            return []


def shows(text: str, right: Answer) -> bool:
    """Return whether the text is the right answer as JSON, or its beginning if it ends in an ellipsis."""
    if right.error:
        return right.refused and text.startswith("ValueError")
    try:
        if not text.endswith("…"):
            return same(json.loads(text), right.output)
        # The last number may have lost digits.
        whole = text.removesuffix("…").rstrip("0123456789.-")
        return _begins(from_json(whole, allow_partial="trailing-strings"), right.output)
    except ValueError:
        return False


def _begins(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict) and part.keys() <= whole.keys():
        part, whole = list(part.values()), [whole[key] for key in part]
    if isinstance(part, list) and isinstance(whole, list) and len(part) <= len(whole):
        return not part or (
            same(part[:-1], whole[: len(part) - 1]) and _begins(part[-1], whole[len(part) - 1])
        )
    return whole.startswith(part) if isinstance(part, str) and isinstance(whole, str) else same(part, whole)


def _first_page(scenario: Record) -> Any:
    return [(call["args"]["url"], call.get("value", {}).get("text")) for call in scenario["calls"][:1]]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
