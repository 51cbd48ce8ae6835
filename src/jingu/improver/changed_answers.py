"""Finds the earlier answers that a candidate changes, groups them by kind, and says which kinds are unsettled."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from jingu.improver.candidate import Report
from jingu.improver.gate import exit_code
from jingu.improver.probes import distance
from jingu.improver.rivals import Probe
from jingu.judge.judge import Judge, has_earned_trust
from jingu.judge.reflection import Findings
from jingu.judge.shapes import shape
from jingu.platform.models import ModelError
from jingu.sandbox.compare import same
from jingu.skills.execution.comparison import Pair
from jingu.skills.execution.replay import Replay, scenario_of
from jingu.skills.records import Scenario

_ENOUGH_SETTLED = 3
"""Once the owner has confirmed this many changed answers, kinds that differ only in detail count as one."""
_MOST_JUDGED = 6
_LABEL_CHARACTERS = 30


@dataclass(frozen=True)
class Kind:
    """A kind of change to an answer."""

    change: str
    """How the answer changes, such as `{total:larger}`."""
    detail: str
    """The shape of the input, or the two labels if the answer is one."""


@dataclass
class ChangedAnswers:
    """One run of each unsettled kind, those least like the failures first."""

    opposed: list[Probe] = field(default_factory=list)
    """The judge prefers the old answer."""
    unsettled: list[Probe] = field(default_factory=list)
    runs: int = 0
    """The runs in the kinds that `unsettled` stands for."""


async def weigh_changed_answers(
    judge: Judge, found: Findings, report: Report, answers: Collection[str]
) -> ChangedAnswers:
    """`answers` are the ids of the cases that the owner gave in reply to a proposal."""
    confirmed = [
        _kind(fault.scenario, fault.before, after)
        for fault, after in report.fixed
        if fault.id in answers and fault.before.ok and report.results[fault.id][1] == "passed"
    ]
    trusted = has_earned_trust(await judge.agreement(found.skill))
    failing = [fault.scenario for fault in found.faults]
    result, judged = ChangedAnswers(), 0
    for kind, pairs in _group(found, report).items():
        if kind in confirmed:
            continue
        # If the change is right for the input least like the failures, it is likely right for those between.
        pair, preference = max(pairs, key=lambda pair: distance(pair.run, failing)), None
        if judged < _MOST_JUDGED:
            preference, judged = await _preference(judge, found, pair), judged + 1
        probe = Probe(scenario_of(pair.run), pair.run["id"], pair.before, pair.after, [])
        covered = len(confirmed) >= _ENOUGH_SETTLED and any(k.change == kind.change for k in confirmed)
        if preference == "old":
            result.opposed.append(probe)
        elif not (covered or (trusted and preference == "new")):
            result.unsettled.append(probe)
            result.runs += len(pairs)
    return result


def _group(found: Findings, report: Report) -> dict[Kind, list[Pair]]:
    """Groups the changed answers that no person called wrong. Each way of changing comes once before any repeats."""
    labelled = {case["id"] for case in found.trusted if report.results[case["id"]][1] != "unproven"}
    groups: dict[Kind, list[Pair]] = {}
    for pair in sorted(report.pairs, key=lambda pair: len(repr(pair.run["input"]))):
        answered = pair.before.ok and not exit_code(found.live, pair.before)
        called_wrong = pair.run["grade"] == "bad" and pair.run["source"] != "judge"
        if pair.changed and answered and not called_wrong and pair.run["scene_id"] not in labelled:
            groups.setdefault(_kind(pair.run, pair.before, pair.after), []).append(pair)
    failing = {shape(fault.scenario["input"]) for fault in found.faults}
    kinds = sorted(groups, key=lambda kind: (kind.detail in failing, -len(groups[kind])))
    repeats = {kind: sum(k.change == kind.change for k in kinds[:at]) for at, kind in enumerate(kinds)}
    return {kind: groups[kind] for kind in sorted(kinds, key=repeats.__getitem__)}


async def _preference(judge: Judge, found: Findings, pair: Pair) -> str | None:
    if pair.after.ok and judge.available(found.skill):
        old, new = pair.before.outcome.output, pair.after.outcome.output
        with suppress(ModelError):
            return await judge.prefers(found.context, found.skill, pair.run, old, new, "")
    return None


def _kind(scenario: Scenario, before: Replay, after: Replay) -> Kind:
    old, new = before.outcome.output, after.outcome.output
    if not after.ok:
        return Kind("refused", shape(scenario["input"]))
    if _is_label(old) and _is_label(new) and old.casefold() not in repr(scenario["input"]).casefold():
        return Kind("label", f"{old} to {new}")
    return Kind(_describe_change(old, new), shape(scenario["input"]))


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _LABEL_CHARACTERS and value.isidentifier()


def _describe_change(old: Any, new: Any) -> str:
    """Describes how two values differ, leaving out the values themselves."""
    if isinstance(old, dict) and isinstance(new, dict) and old and new:
        if old.keys() != new.keys():
            return "other fields"
        keys = [key for key in sorted(old) if not same(old[key], new[key])]
        return "{" + ",".join(f"{key}:{_describe_change(old[key], new[key])}" for key in keys) + "}"
    if isinstance(old, list) and isinstance(new, list) and old and new:
        if len(old) != len(new):
            return "longer" if len(new) > len(old) else "shorter"
        changes = {_describe_change(a, b) for a, b in zip(old, new, strict=True) if not same(a, b)}
        return "[" + ",".join(sorted(changes)) + "]"
    if type(old) in (int, float) and type(new) in (int, float):
        return "larger" if new > old else "smaller"
    return " to ".join(type(value).__name__ if value else repr(value) for value in (old, new))
