"""The file of results, which has a line for each task and arm, and its tables."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

CORRECT, NOT_FIXED = "correct live", "not fixed"
WRONG_UNASKED, WRONG_ADOPTED = "wrong live without the owner", "wrong live with the owner"
OUTCOMES = (CORRECT, WRONG_UNASKED, WRONG_ADOPTED, NOT_FIXED)


@dataclass
class Row:
    task: str
    arm: str
    needs_fix: bool
    outcome: str = NOT_FIXED
    mistake: str = ""
    wrong_on_the_way: int = 0
    """Wrong versions that went live without the owner, and were no longer live at the end."""
    questions: int = 0
    requests: int = 0
    tokens: int = 0
    estimated: bool = False
    """The server reported no tokens for some request."""
    seconds: float = 0
    story: list[str] = field(default_factory=list)


def read_rows(path: Path) -> list[Row]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [Row(**json.loads(line)) for line in lines]


def append_row(path: Path, row: Row) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(row)) + "\n")


def table(head: list[str], rows: list[list[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in [head, ["---"] * len(head), *rows])


def render(rows: list[Row]) -> str:
    arms = sorted({row.arm for row in rows})
    columns = [_figures([row for row in rows if row.arm == arm]) for arm in arms]
    names = columns[0] if columns else []
    lines = [table(["", *arms], [[name, *(column[name] for column in columns)] for name in names]), ""]
    if any(row.estimated for row in rows):
        lines.append("The server reported no tokens for some requests. Those are counted as characters / 4.")
    misses = sorted((row for row in rows if row.outcome != CORRECT), key=lambda row: (row.arm, row.task))
    lines += [f"{row.arm}, {row.task}: {row.outcome}. {row.mistake}".strip() for row in misses]
    return "\n".join(lines)


def _figures(rows: list[Row]) -> dict[str, object]:
    outcomes, tokens = Counter(row.outcome for row in rows), sum(row.tokens for row in rows)
    repairs = sum(row.outcome == CORRECT and row.needs_fix for row in rows)
    return {
        "Tasks": len(rows),
        **{name.capitalize(): f"{outcomes[name]} ({outcomes[name] / len(rows):.0%})" for name in OUTCOMES},
        "Of the correct, rightly left alone": outcomes[CORRECT] - repairs,
        "Wrong versions live for a while, without the owner": sum(row.wrong_on_the_way for row in rows),
        "Questions answered": sum(row.questions for row in rows),
        "Model requests": sum(row.requests for row in rows),
        "Tokens for each correct repair": f"{tokens // repairs:,}" if repairs else "none",
    }
