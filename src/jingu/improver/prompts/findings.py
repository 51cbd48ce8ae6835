"""Gathers the evidence on a skill's prompts. It calls no model: it knows only the answers that are stored."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from jingu.evaluation.evaluator import CaseResult
from jingu.improver.prompts.passages import Passage
from jingu.improver.significance import Look
from jingu.improver.spending import Spending
from jingu.judge.split import Quotes, input_key, is_held_back
from jingu.platform.context import CallContext
from jingu.platform.values import count, fingerprint
from jingu.skills.execution.replay import wanted
from jingu.skills.records import Case, Run, Skill
from jingu.skills.sources.code import Code

Results = dict[str, CaseResult]
"""By the case's id."""
_GROWTH = 1.25
"""A search is dear, so new cases end a wait only once there are this many times as many."""


@dataclass
class Findings:
    skill: Skill
    live: Code
    trace_id: str
    sources: dict[str, str]
    passages: list[Passage]
    visible: list[Case]
    held_back: list[Case]
    results: Results
    """The live version's. A round adds to them."""
    look: Look
    worth_labelling: list[Run]
    asked: bool = False
    """The owner asked for this attempt."""
    cheaper_look: Look | None = None
    """Set if a move to the cheap model is worth testing."""
    cheap_move: str = ""
    """The summary of that move, which names today's cheap model."""
    spending: Spending = field(default_factory=Spending)
    shortfall: str = ""
    """Why a round cannot search, or ''."""
    notes: list[str] = field(default_factory=list)
    """What else `jingu why` should say."""
    unfixable: dict[str, str] = field(default_factory=dict)
    obstacle: str = ""

    @property
    def versions(self) -> set[int]:
        return {self.skill["version"]}

    def outcomes(self, cases: list[Case]) -> list[bool | None]:
        return [self.results[case["id"]].passed if case["id"] in self.results else None for case in cases]

    def may_fail(self, cases: list[Case]) -> list[Case]:
        return [case for case, passed in zip(cases, self.outcomes(cases), strict=True) if not passed]

    @property
    def faults(self) -> list[object]:
        """The cases that are not known to pass, and a model that may be dearer than it need be."""
        return [*self.may_fail(self.visible + self.held_back), *filter(None, [self.cheaper_look])]

    @property
    def too_few(self) -> str:
        """Says why the cases cannot show a prompt to be better, or ''."""
        if said := self.look.too_few(len(self.may_fail(self.held_back)), len(self.held_back)):
            return said
        return "" if self.may_fail(self.visible) else "It fails no case that a proposer may see. Add some."

    @property
    def weak(self) -> bool:
        return not self.too_few or self.cheaper_look is not None

    @property
    def key(self) -> str:
        demands = sorted((case["id"], wanted(case, 10_000)) for case in self.visible + self.held_back)
        return fingerprint(
            self.skill["version"],
            self.skill["description"],
            demands,
            bool(self.cheaper_look),
            self.cheap_move,
        )

    @property
    def owner_key(self) -> str:
        cases = len(self.visible) + len(self.held_back)
        size = cases if self.skill["proposal"] else int(math.log(cases + 1, _GROWTH))
        return fingerprint(size, self.weak, self.skill["description"], self.skill["proposal"])

    def reflection(self) -> str:
        """Gives the live version's scores, as far as they are known."""
        said, unscored = [], 0
        for noun, cases in (("held-back case", self.held_back), ("visible case", self.visible)):
            outcomes = self.outcomes(cases)
            unscored += outcomes.count(None)
            if scored := len(outcomes) - outcomes.count(None):
                said.append(f"{outcomes.count(True)} of {count(scored, noun)}")
        lines = [f"Version {self.skill['version']} passes {' and '.join(said)}."] if said else []
        return " ".join(
            lines + [f"Its result on {count(unscored, 'case')} is not known yet."] * bool(unscored)
        )

    @property
    def context(self) -> CallContext:
        skill = self.skill
        return CallContext(
            "jingu", "repair", private=skill["private"], trace_id=self.trace_id, skill=skill["name"]
        )


def split_cases(cases: list[Case], prompts: Quotes) -> tuple[list[Case], list[Case]]:
    """Returns the visible and the held-back trusted cases, in an order that has nothing to do with their labels.

    Of cases for the same call, the newest stands for all. One that the live prompt quotes can test nothing.
    """
    newest = {_call_key(case): case for case in cases if case["trusted"]}
    ordered = sorted(newest.values(), key=input_key)
    held_back = [case for case in ordered if is_held_back(case) and case not in prompts]
    return [case for case in ordered if not is_held_back(case)], held_back


def _call_key(case: Case) -> str:
    reads = [call.get("value") for call in case["calls"] if call["capability"] != "llm"]
    return fingerprint(case["input"], reads)
