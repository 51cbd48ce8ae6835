"""Splits a skill's cases and runs into those that the repairer may see and those that are held back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import zip_longest

from jingu.judge.reflection import Fault, Findings
from jingu.judge.split import is_held_back
from jingu.platform.values import fingerprint
from jingu.sandbox.types import Outcome
from jingu.skills.execution.replay import Replay, as_recorded
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case, Run, Scenario
from jingu.skills.store.runs import Runs

_MOST_FAILURES, _MOST_CASES, _MOST_RUNS = 12, 20, 8
_RUNS_SEARCHED, _RUNS_LOADED = 1000, 20


@dataclass(frozen=True)
class Example:
    """A case or run that the repairer may see."""

    name: str
    """F1 is a failure, C1 a case that passes, and R1 a run that nobody called wrong."""
    id: str
    scenario: Scenario
    before: Replay
    """What the live version gives. For R1, what was recorded."""
    case: Case | None = None
    run: Run | None = None

    @property
    def is_failure(self) -> bool:
        return self.name.startswith("F")


class Examples:
    """The visible examples. The briefing and the tools reach cases and runs only through this."""

    def __init__(self, *, split: bool) -> None:
        """With `split`, the skill has prompts, and every input has its side for good."""
        self._split = split
        self.by_name: dict[str, Example] = {}
        self.failures: list[list[Example]] = []
        """Grouped by kind. In each group, cases come first, then runs from the oldest."""
        self.last_good: Example | None = None
        """The last good run before the first failure."""
        self.held_back: list[Case] = []
        self._held_back_keys: set[str] = set()

    @classmethod
    async def choose(cls, runs: Runs, found: Findings) -> Examples:
        """Makes visible the failures, the newer half of the passing cases, and some earlier runs."""
        examples = cls(split=found.has_prompts)
        faults = [_masked(f) if found.is_held_back(f.scenario) else f for f in found.faults]
        for group in _group_by_kind(list(filter(None, faults))):
            examples.failures.append([await examples._add_failure(runs, fault) for fault in group])
        good = await _good_runs(runs, found, examples.failures[0][0]) if examples.failures else []
        passing = [case for case in reversed(found.cases) if found.baseline[case["id"]][1] == "passed"]
        # Criteria are the owner's instructions, so they are the last to be held back.
        passing.sort(key=lambda case: "criteria" not in case)
        visible = min(_MOST_CASES, (len(passing) + 1) // 2)
        if found.has_prompts:
            passing, visible = [case for case in passing if not is_held_back(case)], _MOST_CASES
        for position, case in enumerate(passing):
            if position < visible or (good and good[0]["scene_id"] == case["id"]):
                examples._add("C", case["id"], case, found.baseline[case["id"]][0], case=case)
        examples.held_back = [case for case in found.cases if examples.find(case["id"]) is None]
        examples.held_back += [case for case in found.held_back if case not in examples.held_back]
        examples._held_back_keys = {_content_key(case) for case in examples.held_back}
        added = [examples.add_run(run) for run in good[:_MOST_RUNS]]
        examples.last_good = next(filter(None, added), None)
        return examples

    def find(self, id_: str) -> Example | None:
        return next((example for example in self.by_name.values() if example.id == id_), None)

    def named(self, letter: str) -> list[Example]:
        return [example for example in self.by_name.values() if example.name.startswith(letter)]

    def add_run(self, run: Run) -> Example | None:
        """Makes a run visible, unless it repeats a held-back case."""
        if known := self.find(run["scene_id"]):
            return known
        if _content_key(run) in self._held_back_keys or (self._split and is_held_back(run)):
            return None
        return self._add("R", run["scene_id"], run, as_recorded(run), run=run)

    def quotes_held_back(self, text: str) -> bool:
        """Returns whether a text names the input of a held-back case, as the gate's messages do."""
        return any(brief(case["input"], 40).removesuffix("…") in text for case in self.held_back)

    async def _add_failure(self, runs: Runs, fault: Fault) -> Example:
        run = fault.run
        if fault.case and fault.case["run_id"]:
            # A note that came with an expected value is kept in the run's verdict.
            run = await runs.find(fault.case["run_id"])
        return self._add("F", fault.id, fault.scenario, fault.before, case=fault.case, run=run)

    def _add(
        self,
        letter: str,
        id_: str,
        scenario: Scenario,
        before: Replay,
        case: Case | None = None,
        run: Run | None = None,
    ) -> Example:
        name = f"{letter}{len(self.named(letter)) + 1}"
        self.by_name[name] = Example(name, id_, scenario, before, case, run)
        return self.by_name[name]


def _masked(fault: Fault) -> Fault | None:
    """Of a crash on a held-back input, keeps the type of the error and its place. A wrong answer is left out."""
    if (failure := fault.before.outcome.failure) is None:
        return None
    scenario = Scenario(
        input={"held back": "It cannot be shown or tried."}, calls=[], now=None, seed=None, at=0.0
    )
    bare = replace(failure, message="(held back)", traceback="")
    return Fault(f"masked:{fault.id}", scenario, Replay(Outcome(failure=bare)))


def _content_key(scenario: Scenario) -> str:
    return fingerprint(scenario["input"], [call.get("value") for call in scenario["calls"]])


def _group_by_kind(faults: list[Fault]) -> list[list[Fault]]:
    """Groups the failures by error and place. Past the limit, each kind keeps its share."""
    kinds: dict[object, list[Fault]] = {}
    for fault in sorted(faults, key=lambda f: (not f.trusted, f.run["id"] if f.run else "")):
        failure = fault.before.outcome.failure
        kind = (failure.type, failure.file, failure.line) if failure else fault.case is None
        kinds.setdefault(kind, []).append(fault)
    in_turn = [fault.id for row in zip_longest(*kinds.values()) for fault in row if fault]
    kept = set(in_turn[:_MOST_FAILURES])
    groups = [[fault for fault in group if fault.id in kept] for group in kinds.values()]
    return [group for group in groups if group]


async def _good_runs(runs: Runs, found: Findings, failure: Example) -> list[Run]:
    """Returns runs that nobody called wrong. The first is the best one to compare with the failure."""
    failing = {fault.id for fault in found.faults}
    rows = await runs.outline(found.skill["name"], _RUNS_SEARCHED, status="ok")
    rows = [row for row in rows if row["grade"] in ("good", "unknown") and row["scene_id"] not in failing]
    failed_run = failure.run["id"] if failure.run else "~"
    rows.sort(key=lambda row: row["id"] > failed_run)
    good = await runs.load(found.skill, rows, _RUNS_LOADED)
    if found.live.is_scripts:
        good = [run for run in good if run["input"]["script"] == failure.scenario["input"]["script"]]
    given = failure.scenario["input"]
    return sorted(good, key=lambda run: (run["id"] > failed_run, not run["output"], run["input"] != given))
