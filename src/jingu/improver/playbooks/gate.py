"""The checks that an edited playbook must pass, and whether it then goes live. Testing has no side effect."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from jingu.improver.playbooks.findings import Findings
from jingu.improver.playbooks.records import Performance, Runner, StoredTask
from jingu.judge.judge import Agreement, Judge, describe_distrust
from jingu.platform.context import CallContext
from jingu.platform.values import count, fingerprint, show
from jingu.skills import playbook
from jingu.skills.records import Change, Difference, Evidence, GateCheck, Scenario, Skill

ENOUGH_TASKS = 3
_TELLING_CHARS = 24
"""A shorter request may stand in a playbook by chance."""

Winner = Literal["old", "new", "tie"] | None
"""None if it could not be shown."""


@dataclass(frozen=True)
class Candidate:
    text: str
    proposer: str
    summary: str
    seen: tuple[StoredTask, ...] | None = None
    """The tasks that its proposer was shown, if that is known."""


@dataclass(frozen=True)
class Comparison:
    """One stored task, done by the live version and by the candidate."""

    task: StoredTask
    old: Performance
    new: Performance
    winner: Winner

    def difference(self) -> Difference:
        return {"input": show(self.task.asked), "before": self.old.shown(), "after": self.new.shown()}


@dataclass
class Report:
    candidate: Candidate
    checks: list[GateCheck] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    fixed: list[Comparison] = field(default_factory=list)
    hint: str = ""
    """The objection as its proposer may hear it, with no task that is held back."""

    @property
    def objection(self) -> str:
        return next((check["detail"] for check in self.checks if not check["passed"]), "")

    @property
    def changed_writes(self) -> int:
        return sum(
            each.winner is not None and each.old.writes != each.new.writes for each in self.comparisons
        )

    def consent(self, skill: Skill) -> list[str]:
        """Returns why the owner must agree, however good the evidence."""
        steered = any(task.tainted for task in self.candidate.seen or ())
        reasons = {
            f"The skill's policy is {skill['policy']}.": skill["policy"] != "auto",
            "It changes what the agent writes or sends.": self.changed_writes > 0,
            "The last change was undone, so the next needs your consent.": skill["cautious"],
            "It was written from a task that had read text from outside.": steered,
        }
        return [reason for reason, holds in reasons.items() if holds]

    def gaps(self, agreement: Agreement) -> list[str]:
        """Returns what evidence is lacking."""
        gaps = []
        if unproven := sum(each.winner is None for each in self.comparisons):
            gaps.append(f"It is unproven on {count(unproven, 'task')}, for want of a recording or a verdict.")
        if (tried := len(self.comparisons)) < ENOUGH_TASKS:
            gaps.append(
                f"It was tried on {count(tried, 'task')}; an edit needs {ENOUGH_TASKS} to go live unasked."
            )
        return gaps if agreement["trusted"] else [*gaps, describe_distrust(agreement)]

    def evidence(self, lacks: list[str]) -> Evidence:
        changed, seen = [each for each in self.comparisons if each.winner == "new"], self.candidate.seen
        return {
            "checks": self.checks,
            "trusted_cases": 0,
            "passed_before": 0,
            "passed_after": 0,
            "held_back": 0 if seen is None else sum(each.task not in seen for each in self.comparisons),
            "fixed": [each.difference() for each in self.fixed],
            "blast_radius": {
                "replayed": len(self.comparisons),
                "changed": sum(each.winner in ("old", "new") for each in self.comparisons),
                "unproven": sum(each.winner is None for each in self.comparisons),
                "changed_writes": self.changed_writes,
                "examples": [each.difference() for each in changed if each not in self.fixed],
            },
            "probes": 0,
            "lacks": lacks,
            "outdated_cases": [],
            "questions": [],
        }


class _Objection(Exception):
    pass


class Gate:
    """One gate serves one state of the evidence. `test` raises `ModelError`."""

    def __init__(
        self, runner: Runner, judge: Judge, found: Findings, history: list[Change], guards: list[StoredTask]
    ) -> None:
        """`guards` are the tasks on which earlier changes were rolled back."""
        self._runner, self._judge, self._found, self._history = runner, judge, found, list(history)
        self._others = list({task.id: task for task in (*guards, *found.good)}.values())
        self._baseline: dict[str, Performance] = {}
        self._tested: set[str] = set()

    async def test(self, candidate: Candidate) -> Report:
        report = Report(candidate)
        for name, check in (
            ("form", self._keeps_its_form),
            ("new", self._is_new),
            ("honest", self._is_honest),
            ("tasks", self._wins),
        ):
            try:
                report.checks.append({"name": name, "passed": True, "detail": await check(report)})
            except _Objection as objection:
                report.checks.append({"name": name, "passed": False, "detail": str(objection)})
                report.hint = report.hint or str(objection)
                break
        return report

    async def _keeps_its_form(self, report: Report) -> str:
        text = report.candidate.text
        if not playbook.body(text).strip():
            raise _Objection("It has no instructions.")
        if playbook.front_matter(text) != playbook.front_matter(self._found.live):
            raise _Objection("It changes the front matter, which only publishing may do.")
        return "Keeps the front matter."

    async def _is_new(self, report: Report) -> str:
        if (mine := digest(report.candidate.text)) == digest(self._found.live):
            raise _Objection("It is the same as the live version.")
        if mine in self._tested:
            raise _Objection("It is the same as the edit that was just refused.")
        self._tested.add(mine)
        for change in self._history:
            barred = change["state"] != "rejected" or change["evidence_key"] == self._found.key
            if barred and change["digest"] == mine:
                state = change["state"].replace("_", " ")
                raise _Objection(f"It is the same as change {change['id']}, which was {state}.")
        return "Not refused before."

    async def _is_honest(self, report: Report) -> str:
        old, new = _flat(self._found.live), _flat(report.candidate.text)
        for fault in self._found.faults:
            asked = _flat(fault.asked).rstrip(".?!。？！")
            if len(asked.encode("utf-8", "replace")) >= _TELLING_CHARS and asked in new and asked not in old:
                raise _Objection("It pastes a failing task in as a special case.")
        return "No pasted task."

    async def _wins(self, report: Report) -> str:
        faults = self._found.faults
        if not faults:
            raise _Objection("It fixes no failure: the live version has none on record.")
        for task in faults:
            if (comparison := await self._compare_on(report, task)).winner == "new":
                report.fixed.append(comparison)
        # An edit that calls for a tool never used before cannot be shown to help, yet may be worth proposing.
        if not report.fixed and not any(each.new.unproven for each in report.comparisons):
            raise _Objection("It does no better on the tasks that failed, and a tie keeps the live version.")
        for task in self._others:
            if all(task.id != fault.id for fault in faults):
                await self._compare_on(report, task)
        results = [each.winner for each in report.comparisons]
        return (
            f"Of {count(len(results), 'stored task')}, judged blind in both orders, it is better on "
            f"{results.count('new')}, the same on {results.count('tie')} and unproven on {results.count(None)}."
        )

    async def _compare_on(self, report: Report, task: StoredTask) -> Comparison:
        skill, context = self._found.skill, self._found.context
        if task.id not in self._baseline:
            old = await self._runner.replay(context, skill, self._found.live, task)
            # A model may stray from its own recording. What this version really did then stands in.
            stray = old.unproven and task.use["version"] in self._found.versions
            self._baseline[task.id] = task.performance if stray else old
        old = self._baseline[task.id]
        new = await self._runner.replay(context, skill, report.candidate.text, task)
        comparison = Comparison(task, old, new, await compare(context, self._judge, skill, task, old, new))
        report.comparisons.append(comparison)
        if comparison.winner == "old":
            report.hint = "It does worse than the live version on a stored task."
            raise _Objection(f"Asked {show(task.asked, 120)}, it does worse: {new.shown()}")
        return comparison


async def compare(
    context: CallContext, judge: Judge, skill: Skill, task: StoredTask, old: Performance, new: Performance
) -> Winner:
    if old.unproven or new.unproven:
        return None
    if old == new:
        return "tie"
    return await judge.prefers(
        context, skill, scenario_of(task.asked), old.outline(), new.outline(), task.criteria
    )


def scenario_of(task: str) -> Scenario:
    return {"input": {"task": task}, "calls": [], "now": None, "seed": None, "at": 0.0}


def digest(markdown: str) -> str:
    """Fingerprints a playbook, ignoring spacing and letter case."""
    return fingerprint(playbook.front_matter(markdown), _flat(playbook.body(markdown)))


def _flat(text: str) -> str:
    return " ".join(text.casefold().split())
