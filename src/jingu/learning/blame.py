"""Passes the owner's "that's wrong" on to a skill's run, when the fault is plainly that run's."""

from __future__ import annotations

import re
from typing import Any

from jingu.agent.records import Task
from jingu.learning.records import review_of
from jingu.learning.remarks import corrected_value, read_verdict
from jingu.learning.tasks import runs_of, work_of
from jingu.platform.errors import NotFound
from jingu.platform.values import clip
from jingu.sandbox.compare import same
from jingu.skills.feedback import MAX_NOTE
from jingu.skills.library import Library
from jingu.skills.records import Run

_NUMBER = re.compile(r"(?<![\d.])-?\d[\d,]*(?:\.\d+)?")


async def pass_on(library: Library, task: Task, correction: Task) -> None:
    """Repeating it is harmless."""
    steps, remark = runs_of(task), read_verdict(correction["text"])
    if remark is None or len(steps) != 1 or len(work_of(task)) != 1:
        return
    try:
        run = await library.runs.get(steps[0]["ref"])
    except NotFound:
        return
    if run["source"] == "owner" or "output" not in run or not _plainly(task, run):
        return
    given: dict[str, Any] = {"ok": False}
    if expected := corrected_value(remark.detail, run["output"]):
        if same(expected[0], run["output"]):
            return
        given["expected"] = expected[0]
    elif remark.detail and correction["private"] <= run["private"]:
        given["note"] = clip(remark.detail, MAX_NOTE)
    await library.feedback.give(run["id"], given, actor=correction["actor"], trusted=True)


def _plainly(task: Task, run: Run) -> bool:
    """The skill was given what the owner said, and the owner was told what the skill gave.

    Reflection may vouch for one of the two, and may clear the skill.
    """
    review = review_of(task)
    blame = review.get("blame", "") if review.get("reflected") else ""
    links = _stands_in(run["input"], task["text"]) + _stands_in(run["output"], task["answer"])
    return links >= {"skill": 1, "": 2}.get(blame, 3)


def _stands_in(value: Any, text: str) -> bool:
    if isinstance(value, dict | list):
        return all(_stands_in(item, text) for item in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        written = [
            form for n in _NUMBER.findall(text) for form in (n.replace(",", ""), *n.split(",")) if form
        ]
        return any(_rounds_to(value, number) for number in written)
    return str(value).casefold() in text.casefold()


def _rounds_to(value: float, written: str) -> bool:
    if isinstance(value, int) and "." not in written:
        return str(value) == written
    decimals = len(written.partition(".")[2])
    try:
        return abs(value - float(written)) <= 0.5 * 10.0**-decimals if decimals else value == float(written)
    except OverflowError:
        return False
