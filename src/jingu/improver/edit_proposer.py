"""The proposer that needs no model: it tries small edits, and hands over those that pass the cases."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from jingu.improver.candidate import Candidate, Report, Submit
from jingu.improver.edits import Edit, Hints, propose_edits
from jingu.judge.reflection import Findings
from jingu.platform.values import count
from jingu.sandbox.types import Check
from jingu.skills.execution.replay import moment
from jingu.skills.library import Library
from jingu.skills.records import Case, Change

NAME = "edit search"
_HANDED_OVER = 12
_MOST_CHECKS = 200
_RENAMES = 4
_SEARCH_S = 60
"""By the clock, so it leaves room for a busy machine: a search cut short may miss the winner's rivals."""


class EditProposer:
    def __init__(self, library: Library) -> None:
        self._library = library

    async def propose(
        self, found: Findings, history: list[Change], so_far: list[Report], submit: Submit
    ) -> str:
        if found.live.folder["runtime"] != "plain":
            return ""
        found = replace(
            found,
            cases=[case for case in found.cases if not found.is_held_back(case)],
            faults=[fault for fault in found.faults if not found.is_held_back(fault.scenario)],
        )
        failing = [f.case for f in found.faults if f.case and "criteria" not in f.case]
        failing = [case for case in failing if case["trusted"]] or failing
        missing_key = any(
            (f := fault.before.outcome.failure) and f.type == "KeyError" for fault in found.faults
        )
        if not failing and not missing_key:
            return "Edit search needs a failing case with an expected value."
        edits = await asyncio.to_thread(propose_edits, found.live.text, hints=_hints(found))
        if failing:
            passing = await self._screen(found, edits, failing)
        else:
            passing = _renames(found, edits)
        for edit in passing[:_HANDED_OVER]:
            summary = f"Line {edit.line}: {edit.summary}."
            source = edit.splice.apply(found.live.text)
            await submit(Candidate(source, found.live.folder, NAME, summary, edit.plausibility, guess=True))
        return "" if passing else f"None of {count(len(edits), 'small edit')} passes the cases."

    async def _screen(self, found: Findings, edits: list[Edit], failing: list[Case]) -> list[Edit]:
        kept = [c for c in found.trusted if found.baseline[c["id"]][1] == "passed" and "criteria" not in c]
        slowest = max((found.baseline[case["id"]][0].outcome.seconds for case in kept), default=0.0)

        async def screen(cases: list[Case]) -> list[Edit]:
            passing = await self._library.sandbox.screen(
                found.live.program(found.skill["name"]),
                [edit.splice for edit in edits],
                [self._check(found, case) for case in cases[:_MOST_CHECKS]],
                try_s=max(0.1, 5 * slowest),
                budget_s=_SEARCH_S,
            )
            return [edits[index] for index in passing]

        passing = await screen(failing + kept)
        # If a service has changed, no edit can suit both its old recordings and its new ones.
        recent = [case for case in kept if not case["calls"] or case["at"] >= min(c["at"] for c in failing)]
        if not passing and len(recent) < len(kept) and all(case["calls"] for case in failing):
            return await screen(failing + recent)
        return passing

    def _check(self, found: Findings, case: Case) -> Check:
        return Check(
            case["input"],
            case.get("expected"),
            case.get("raises"),
            moment(case),
            case["seed"] or 0,
            lambda: self._library.replayer.tape(found.skill, case).serve,
        )


def _renames(found: Findings, edits: list[Edit]) -> list[Edit]:
    """Edits that put a key which is there in place of the one that was missing."""
    failures = [fault.before.outcome.failure for fault in found.faults]
    missing = {failure.message.strip("'\"") for failure in failures if failure and failure.type == "KeyError"}
    present = set(_hints(found).keys)

    def quoted(text: str, keys: set[str]) -> bool:
        return any(f'"{key}"' in text or f"'{key}'" in text for key in keys)

    def renames(edit: Edit) -> bool:
        old = found.live.text[edit.splice.start : edit.splice.end]
        unused = {key for key in present if not quoted(found.live.text, {key})}
        return (
            quoted(old, missing)
            and not quoted(edit.splice.text, missing)
            and quoted(edit.splice.text, unused)
        )

    return [edit for edit in edits if edit.kind == "key" and renames(edit)][:_RENAMES]


def _hints(found: Findings) -> Hints:
    failures = (fault.before.outcome.failure for fault in found.faults)
    seen: list[Any] = []
    for fault in found.faults[:5]:
        seen += fault.scenario["input"].values()
        seen += [_parsed(call.get("value")) for call in fault.scenario["calls"]]
    return Hints(
        line=next((failure.line for failure in failures if failure and failure.line), None),
        description=found.skill["description"],
        keys=tuple(dict.fromkeys(_keys(seen)))[:200],
        values=tuple(f.case["expected"] for f in found.faults if f.case and "expected" in f.case)[:20],
    )


def _parsed(value: Any) -> Any:
    if isinstance(value, dict) and "status" in value and "text" in value:
        try:
            return json.loads(value["text"])
        except (ValueError, RecursionError):
            return None
    return value


def _keys(value: Any, depth: int = 8) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list) and depth:
        for item in value[:50]:
            yield from _keys(item, depth - 1)
