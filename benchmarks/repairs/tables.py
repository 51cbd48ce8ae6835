"""Results as Markdown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.repairs import arms
from benchmarks.repairs.results import Row
from jingu.improver.edit_proposer import NAME as EDIT_PROPOSER
from jingu.platform.values import count

_TITLES = {
    arms.ONE_SHOT: "One shot",
    arms.RESAMPLING: "Resampling",
    arms.GEPA: "gepa",
    arms.EDIT_SEARCH: "Edit search alone",
    arms.JINGU: "Jingu",
}
_REPAIRS = (
    "Arm",
    "Tasks",
    "Correct repairs",
    "Correct and live",
    "**Wrong and live**",
    "Proposals (wrong)",
    "Model calls",
    "Tokens per correct repair",
)
_COMPLAINTS = ("Arm", "Complaint", "Tasks", "Needless rewrites live (wrong)", "Needless proposals (wrong)")
_KINDS = {"vague complaint": "No expected value", "wrong complaint": "Wrong expected value"}


def render(rows: Sequence[Row]) -> str:
    """Counts only the tasks that every arm has finished, so that the arms can be compared."""
    present = [arm for arm in _TITLES if any(row["arm"] == arm for row in rows)]
    done = {(row["task"], row["arm"]): row for row in rows}
    unfinished = {task for task, _ in done if any((task, arm) not in done for arm in present)}
    rows = [row for row in done.values() if row["task"] not in unfinished]

    def of(arm: str, kind: str) -> list[Row]:
        return [row for row in rows if (row["arm"], row["kind"]) == (arm, kind)]

    repairs = [_repairs(arm, mine) for arm in present if (mine := of(arm, "fault"))]
    complaints = [
        [_TITLES[arm], title, len(mine), _with_wrong(mine, "live"), _with_wrong(mine, "proposed")]
        for arm in present
        for kind, title in _KINDS.items()
        if (mine := of(arm, kind))
    ]
    parts = [_table(_REPAIRS, repairs), _share(of(arms.JINGU, "fault")), _table(_COMPLAINTS, complaints)]
    parts.append(_by_arm("Replies that reached the token limit", rows, lambda row: row["cut_short"]))
    parts.append(_by_arm("Wrong and live, failing first on a narrowed signature", rows, _narrowed))
    parts += dict.fromkeys(
        f"{row['task']} is counted, but flawed. {row['flaw']}" for row in rows if row["flaw"]
    )
    if unfinished:
        parts.append(f"Left out: {count(len(unfinished), 'task')} that not every arm has finished.")
    return "\n\n".join(filter(None, parts)) or "There are no results yet."


def _repairs(arm: str, rows: list[Row]) -> list[Any]:
    correct = sum(row["correct"] for row in rows)
    live = [row["correct"] for row in rows if row["state"] == "live"]
    return [
        _TITLES[arm],
        len(rows),
        f"{correct} ({correct / len(rows):.0%})",
        f"{sum(live)} ({sum(live) / len(rows):.0%})",
        f"{live.count(False)} of {len(live)}",
        _with_wrong(rows, "proposed"),
        sum(row["calls"] for row in rows),
        f"{sum(row['tokens'] for row in rows) / correct:,.0f}" if correct else "-",
    ]


def _narrowed(row: Row) -> bool:
    """Plain Python ignores annotations, so outside Jingu such a rewrite might pass."""
    return row["state"] == "live" and " it gives InvalidInput: " in row["fails"]


def _by_arm(title: str, rows: Sequence[Row], measure: Callable[[Row], int]) -> str:
    sums = {name: sum(measure(row) for row in rows if row["arm"] == arm) for arm, name in _TITLES.items()}
    said = ", ".join(f"{name} {number}" for name, number in sums.items() if number)
    return f"{title}: {said}." if said else ""


def _with_wrong(rows: list[Row], state: str) -> str:
    verdicts = [row["correct"] for row in rows if row["state"] == state]
    return f"{len(verdicts)} ({verdicts.count(False)})"


def _share(rows: list[Row]) -> str:
    if not (proposers := [row["proposer"] for row in rows if row["correct"]]):
        return ""
    edits = proposers.count(EDIT_PROPOSER)
    total = count(len(proposers), "correct repair")
    return f"Edit search made {edits} of Jingu's {total} ({edits / len(proposers):.0%})."


def _table(head: Sequence[str], rows: list[list[Any]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]]) if rows else ""
