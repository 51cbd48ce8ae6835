"""Turns the owner's "that's wrong" about a task into feedback on the skill's run that caused it."""

from __future__ import annotations

import re
from typing import Any

from jingu.agent.records import Task
from jingu.learning.records import review_of
from jingu.learning.tasks import runs_of, work_of
from jingu.platform.values import clip, read_typed
from jingu.sandbox.compare import same
from jingu.skills.library import Library
from jingu.skills.test_cases.feedback import MAX_NOTE


async def mark_run_wrong(library: Library, task: Task, correction: Task) -> None:
    """Gives feedback if reflection blames the skill and its run was the task's only work. Safe to repeat.

    The model only points at words. An expected value or a note must stand in the owner's own message.
    """
    review, steps = review_of(task), runs_of(task)
    blamed = review.get("reflected") == correction["id"] and review.get("blame") == "skill"
    if not blamed or len(steps) != 1 or len(work_of(task)) != 1:
        return
    run = await library.runs.find(steps[0]["ref"])
    if run is None or run["source"] == "owner" or "output" not in run:
        return
    said = correction["text"] if correction["private"] <= run["private"] else ""
    expected, note, output = review.get("expected", ""), review.get("note", ""), run["output"]
    value = expected if isinstance(output, str) else read_typed(expected)
    same_type = type(value) is type(output) or {type(value), type(output)} == {int, float}
    given: dict[str, Any] = {"ok": False}
    if expected and _is_quoted(expected, said) and same_type:
        if same(value, output):
            return
        given["expected"] = value
    elif note and note in said:
        given["note"] = clip(note, MAX_NOTE)
    await library.feedback.give(run["id"], given, actor=correction["actor"], trusted=True)


def _is_quoted(words: str, text: str) -> bool:
    """Returns whether the words stand in the text, and are not just a part of a longer number."""
    return re.search(rf"(?<![\d-])(?<!\d[.,]){re.escape(words)}(?![.,]?\d)", text) is not None
