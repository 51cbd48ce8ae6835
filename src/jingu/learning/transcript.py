"""Sets a whole task out for the judge, and shortens it evenly if it does not fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jingu.agent.history import without_warning
from jingu.agent.records import Task
from jingu.judge.prompts import quote_page
from jingu.platform.models import estimate_tokens

_LEAST_TOKENS = 30


def transcript(task: Task, earlier: Sequence[Task], tokens: int) -> list[str]:
    """Quotes the earlier turns, oldest first, and then the task. Only the longest texts are cut, all to one size."""
    parts = [(f"Earlier turn: {label}", text) for turn in earlier for label, text in _parts(turn)]
    parts += _parts(task)
    sizes = [estimate_tokens(text) for _, text in parts]
    share = max(_LEAST_TOKENS, _fair_share(sizes, tokens))
    return [
        quote_page(label, text if size <= share else _without_middle(text, len(text) * share // size))
        for (label, text), size in zip(parts, sizes, strict=True)
    ]


def _parts(task: Task) -> Iterator[tuple[str, str]]:
    yield "The task", task["text"]
    if task["material"]:
        yield "Attached to it", task["material"]
    for number, move in enumerate(task["moves"], 1):
        who = "A specialist" if move["within"] else "The assistant"
        if move["text"] and move["text"] != task["answer"]:
            yield f"{who} said", move["text"]
        for step in move["steps"]:
            yield f"{who} called", f"{step['tool']} {step['arguments']}"
            yield "It gave", without_warning(step.get("output", "(It was not run.)"))
        for aside in task.get("asides", ()):
            if aside["after"] == number:
                yield "The owner then wrote" if aside["task"] else "Jingu then noted", aside["text"]
    yield "The answer", task["answer"]
    if files := task.get("files"):
        yield "Files sent with it", ", ".join(f"{file['name']} ({file['size']:,} bytes)" for file in files)


def _fair_share(sizes: list[int], room: int) -> int:
    """Returns the largest size that, as a cap on each, makes them all fit."""
    for position, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - position)):
            return share
        room -= size
    return max(sizes)


def _without_middle(text: str, keep: int) -> str:
    head, tail = keep - keep // 3, keep // 3
    return f"{text[:head]} [{len(text) - keep:,} characters left out] {text[len(text) - tail :]}"
