"""How records look in a terminal."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jingu.cli.common import emit_json, say, table
from jingu.client.files import files_by_name
from jingu.client.records import error_place
from jingu.platform.values import clip, show

Record = Mapping[str, Any]
Columns = Mapping[str, Callable[[Record], object]]
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def first_line(text: str, limit: int = 70) -> str:
    return clip(text.strip().partition("\n")[0], limit)


def some(names: Sequence[str], most: int = 20) -> str:
    """Lists the first names, and says how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def brief(value: Any, limit: int) -> str:
    """Returns an input or output as short JSON, with files by their names."""
    return show(files_by_name(value), limit)


def as_output(value: Any) -> str:
    """Returns text as it is, and any other value as JSON."""
    return value.removesuffix("\n") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def outcome(run: Record, limit: int = 60) -> str:
    if run["status"] == "running":
        return "still running"
    if error := run.get("error"):
        return first_line(f"{error['type']}: {error['message']}", limit) + error_place(error)
    return brief(run.get("output"), limit)


def report(as_json: bool, value: Any, text: str) -> None:
    """Prints the result of a command that did one thing."""
    if as_json:
        emit_json(value)
    else:
        say(text)


def listing(as_json: bool, items: Sequence[Record], columns: Columns, if_none: str) -> None:
    if as_json:
        emit_json(items)
    elif items:
        table(list(columns), [[cell(item) for cell in columns.values()] for item in items])
    else:
        say(if_none, err=True)


def fields(values: Mapping[str, object]) -> None:
    """Labels and values, one under another. Empty values are left out."""
    shown = {label: str(value) for label, value in values.items() if value not in (None, "")}
    width = max(map(len, shown), default=0) + 2
    for label, text in shown.items():
        say(label.ljust(width) + text.rstrip("\n").replace("\n", "\n" + " " * width))


def diff_style(line: str) -> str | None:
    return _DIFF_STYLES.get(line[:1])


def diff(text: str, *, err: bool = False) -> None:
    for line in text.removesuffix("\n").split("\n") if text else ():
        say(line, diff_style(line), err=err)


def differences(examples: Sequence[Record]) -> None:
    table(["Input", "Before", "After"], [[item["input"], item["before"], item["after"]] for item in examples])


def change(item: Record) -> None:
    evidence, state = item["evidence"], item["state"].replace("_", " ")
    versions = f" (v{item['base_version']} -> v{item['version']})" if item["version"] else ""
    say(f"Change {item['id']} to {item['skill']}: {state}{versions}", "bold")
    cases, blast = evidence["trusted_cases"], evidence["blast_radius"]
    passes = f"passes {evidence['passed_after']} of {cases} (was {evidence['passed_before']})"
    replays = f"{blast['changed']} of {blast['replayed']} replayed would differ"
    fields(
        {
            "When": when(item["at"]),
            "Why": item["reflection"],
            "Fix": f"{item['summary']} ({item['proposer']})",
            "State": item["reason"],
            "Cases": passes if cases else "",
            "Runtime": item["folder"]["runtime"],
            "Dependencies": ", ".join(item["folder"]["lock"]),
            "Past runs": f"{replays}: jingu affected {item['id']}" if blast["changed"] else "",
            "Trace": item["trace_id"],
        }
    )
    say()
    diff(item["diff"])
    examples = {e["input"]: e for e in [*evidence["fixed"], *blast["examples"]]}
    if examples:
        say()
        differences(list(examples.values()))
    if lost := evidence.get("lost"):
        say("\nLost:")
        differences(lost)
    if checks := evidence["checks"]:
        say()
        rows = [[c["name"], "passed" if c["passed"] else "FAILED", c["detail"]] for c in checks]
        table(["Check", "Result", "Detail"], rows)
    if item["state"] in ("proposed", "trial"):
        say(f"\nDecide with: jingu adopt {item['id']}, or jingu revert {item['id']}")
    if item["state"] == "proposed":
        for question in evidence["questions"]:
            say(f"An answer would add evidence: jingu decisions {question}")
