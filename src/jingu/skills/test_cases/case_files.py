"""Reads cases from CSV, TSV, JSONL or JSON, as spreadsheets and editors save them. All of them, or none."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jingu.platform.errors import Invalid, JinguError
from jingu.platform.text import decode_file
from jingu.platform.values import clip, count, fingerprint, loads, read_typed
from jingu.sandbox.schema import Schema, mismatch
from jingu.skills.outside_calls.calls import read_call
from jingu.skills.test_cases.case_cells import (
    Ambiguous,
    CellFormats,
    Unfit,
    formats_in,
    names_type_of,
    read_cell,
)
from jingu.skills.test_cases.case_tables import Names, Role, Row, Table, read_table
from jingu.skills.test_cases.cases import OUTCOMES, outcome_of, read_time

_MOST_PROBLEMS = 10
_MEMBER_SCHEMAS: dict[str, Schema] = {
    "input": {"type": "object"},
    "raises": {"type": "string"},
    "criteria": {"type": "string"},
    "calls": {"type": "array"},
    "now": {"anyOf": [{"type": "integer"}, {"type": "string", "format": "date-time"}]},
    "seed": {"type": "integer"},
}
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Written = dict[str, Any]
"""A case in the form that the API takes."""


@dataclass(frozen=True)
class Options:
    """The owner's answers to what a file leaves open."""

    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None
    blank_expected: str | None = None
    """`null` or `text`."""
    text: tuple[str, ...] = ()
    """Columns to keep as text."""
    ignore: tuple[str, ...] = ()


@dataclass
class Reading:
    cases: list[Written] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out."""


def read_cases(data: bytes, takes: Schema, gives: Schema, options: Options | None = None) -> Reading:
    """Types the cases by a skill's input and output schemas. Raises `Invalid`, naming each faulty line."""
    reader = _Reader(takes, gives, options or Options())
    text = _unfenced(_decode(data, reader.options.encoding))
    # Comment lines are blanked and not removed, so that messages give the file's own line numbers.
    bare = re.sub(r"(?m)^[ \t]*(#|//)[^\r\n]*", "", text)
    is_json = re.match(r'\s*(\[\s*)?\{\s*["\'“]|\s*\[\s*\]\s*$', bare)
    first_seen: dict[str, tuple[str, Written]] = {}
    problems, repeats = [], 0
    for place, make in reader.from_json(bare) if is_json else reader.from_table(text):
        try:
            case = reader.checked(make())
        except JinguError as error:
            problems.append(f"{place.capitalize()}: {error}")
            continue
        scenario = fingerprint([case.get(member) for member in ("input", "calls", "now", "seed")])
        earlier, same = first_seen.setdefault(scenario, (place, case))
        if fingerprint(same) != fingerprint(case):
            problems.append(
                f"{place.capitalize()}: {earlier} has the same input and another outcome. Keep one."
            )
        repeats += same is not case
    if problems:
        more = [f"And {len(problems) - _MOST_PROBLEMS:,} more."] if len(problems) > _MOST_PROBLEMS else []
        raise Invalid("\n".join(problems[:_MOST_PROBLEMS] + more))
    if not first_seen:
        raise Invalid("The file holds no cases.")
    notes = reader.notes + ([f"Left out {count(repeats, 'repeated case')}."] if repeats else [])
    return Reading([case for _, case in first_seen.values()], notes)


def _decode(data: bytes, encoding: str | None) -> str:
    if data.startswith(_NOT_TEXT):
        raise Invalid("This is a workbook or an archive. Save the sheet as CSV UTF-8 and import that.")
    text = decode_file(data, "The file", encoding, remedy="Name its encoding with --encoding.")
    if not (text := text.lstrip("\ufeff").rstrip("\x1a\0")).strip():
        raise Invalid("The file is empty.")
    return text


def _unfenced(text: str) -> str:
    """Removes the Markdown fence that comes along when a table is copied from a chat."""
    first, last = re.match(r"(\s*)```\w*", text), text.rstrip()
    if first and last.endswith(("\n```", "\r```")):
        return first[1] + last[first.end() : -3]
    return text


class _Reader:
    def __init__(self, takes: Schema, gives: Schema, options: Options) -> None:
        self._takes, self._gives, self.options = takes, gives, options
        self._parameters: dict[str, Schema] = takes.get("properties", {})
        open_ended = takes.get("additionalProperties", True) is not False
        members = [] if open_ended else list(gives.get("properties", {}))
        self._names = Names(list(self._parameters), options.ignore, open_ended=open_ended, members=members)
        self._as_text = {self._names.role(name) for name in options.text}
        self.notes: list[str] = []

    def checked(self, case: Written) -> Written:
        """Makes the server's checks here, so that no batch is refused after an earlier one is stored."""
        case = {name: value for name, value in case.items() if value is not None or name == "expected"}
        outcome = outcome_of(case)
        if outcome != "expected":
            case[outcome] = case[outcome].strip()
        for name in ("input", "calls", "seed"):
            if name in case and (problem := mismatch(_MEMBER_SCHEMAS[name], case[name], name)):
                raise Invalid(f"{problem}.")
        takes = {} if outcome == "raises" else self._takes
        if problem := mismatch(takes, case.setdefault("input", {}), formats=True):
            raise Invalid(f"{problem.rstrip('?')}.")
        if "calls" in case:
            case["calls"] = [read_call(call) for call in case["calls"]]
        if "now" in case:
            case["now"] = read_time(case["now"])
        return {"input": {}, **case}

    def from_json(self, text: str) -> Iterator[tuple[str, Callable[[], Written]]]:
        lines = [(n, line) for n, line in enumerate(re.split(r"\r\n|\r|\n", text), 1) if line.strip()]
        if len(lines) > 1 and re.fullmatch(r"\s*\{.*\},?\s*", lines[0][1]):
            for number, line in lines:
                yield f"line {number}", partial(self._from_line, line)
            return
        whole = loads(text, what="The file")
        if isinstance(whole, dict):
            whole = whole["cases"] if isinstance(whole.get("cases"), list) and len(whole) == 1 else [whole]
        for number, item in enumerate(whole, 1):
            yield f"case {number}", partial(self._from_object, item)

    def _from_line(self, line: str) -> Written:
        line = line.strip().lstrip("\ufeff").removesuffix(",")
        typed = read_typed(line)
        return self._from_object(typed if isinstance(typed, dict) else loads(line, what="it"))

    def _from_object(self, item: Any) -> Written:
        if not isinstance(item, dict):
            raise Invalid('a case is an object, such as {"input": {"n": 1}, "expected": 2}.')
        roles = self._names.roles(list(item))
        # A parameter named `input` does not take the member's place unless the object is plainly flat.
        if isinstance(item.get("input"), dict) and "input" in item["input"]:
            roles = [Role("input", False) if role == Role("input", True) else role for role in roles]
        case = _assemble({role: value for role, value in zip(roles, item.values(), strict=True) if role})
        if isinstance(given := case.get("input"), dict) and not case.get("raises"):
            case["input"] = {name: self._retyped(Role(name, True), value) for name, value in given.items()}
        if "expected" in case:
            case["expected"] = self._retyped(Role("expected", False), case["expected"])
        return case

    def _retyped(self, role: Role, value: Any) -> Any:
        """Exports write numbers and dates as text, and 2 as 2.0. What does not fit as it is, is read as a cell."""
        schema, options = self._schema(role), self.options
        if not isinstance(value, str | float) or not mismatch(schema, value, formats=True):
            return value
        if isinstance(value, float):
            return int(value) if value.is_integer() and not mismatch(schema, int(value)) else value
        anything = CellFormats()
        marks = frozenset([options.decimal]) if options.decimal else anything.marks
        orders = frozenset([options.dates]) if options.dates else anything.orders
        try:
            return read_cell(value, schema, CellFormats(marks, orders))
        except Ambiguous as fault:
            raise Invalid(f"{clip(value, 60)!r} in {role.name} {fault}") from None
        except Unfit:
            return value

    def from_table(self, text: str) -> Iterator[tuple[str, Callable[[], Written]]]:
        table = read_table(text, self._names)
        headings, rows = table.header.cells, table.rows
        try:
            roles = self._names.roles(headings)
        except Invalid as error:
            raise Invalid(f"Line {table.header.line}: the column {error}") from None
        unused = [h.strip() for h, role in zip(headings, roles, strict=True) if h.strip() and not role]
        if unused:
            self.notes.append(f"Left out the columns: {', '.join(unused)}.")
        columns = {role: at for at, role in enumerate(roles) if role}
        while len(rows) > 1 and _is_footer(rows[-1], columns) and not self.options.blank_expected:
            footer = rows.pop()
            self.notes.append(
                f"Left out line {footer.line} as a footer: {clip(''.join(footer.cells), 60)!r}."
            )
        formats = self._formats(table, columns)
        for row in rows:
            yield f"line {row.line}", partial(self._from_row, table, row, columns, formats)

    def _schema(self, role: Role) -> Schema:
        if role in self._as_text:
            return {"type": "string"}
        if role.is_parameter:
            others = self._takes.get("additionalProperties")
            return self._parameters.get(role.name, others if isinstance(others, dict) else {})
        schema: Schema = self._gives["properties"][role.member] if role.member else self._gives
        return _MEMBER_SCHEMAS.get(role.name, schema)

    def _formats(self, table: Table, columns: Mapping[Role, int]) -> dict[Role, CellFormats]:
        """Returns the number and date formats: the option given, or what this column or else the others prove."""
        own = {
            role: formats_in((row.cells[at], self._schema(role)) for row in table.rows if at < len(row.cells))
            for role, at in columns.items()
        }

        def settle(role: Role, which: int, chosen: str | None, every: frozenset[str]) -> frozenset[str]:
            if chosen:
                return frozenset([chosen])
            shared = every.intersection(*(found[which] for found in own.values()))
            return shared or own[role][which] or every

        anything = CellFormats()
        return {
            role: CellFormats(
                settle(role, 0, self.options.decimal, anything.marks),
                settle(role, 1, self.options.dates, anything.orders),
                table.delimiter == ";",
            )
            for role in columns
        }

    def _from_row(
        self, table: Table, row: Row, columns: Mapping[Role, int], formats: Mapping[Role, CellFormats]
    ) -> Written:
        headings = table.header.cells
        # A first column with no heading is the row numbers that pandas and R write.
        for at, cell in enumerate(row.cells[1:], 1):
            if cell.strip() and (at >= len(headings) or not headings[at].strip()):
                raise Invalid(
                    f"{clip(cell, 40)!r} is in a column with no heading. "
                    f"If a cell holds {table.delimiter!r}, put the cell in double quotes."
                )
        cells = {role: row.cells[at] if at < len(row.cells) else "" for role, at in columns.items()}
        filled = {role.name for role, text in cells.items() if text.strip() and not role.is_parameter}
        said = [name for name in OUTCOMES if name in filled]
        values: dict[Role, Any] = {} if said else {Role("expected", False): self._blank_expected()}
        for role, text in cells.items():
            schema = self._schema(role)
            if not text.strip():
                values |= self._blank(role, text, schema) if said == ["expected"] or not role.member else {}
                continue
            try:
                values[role] = read_cell(text, schema, formats[role])
            except Unfit as fault:
                # A case that expects an error may well give input of the wrong type.
                if said != ["raises"] or isinstance(fault, Ambiguous) or not role.is_parameter:
                    raise Invalid(
                        f"{clip(text, 60)!r} in the column {role.member or role.name} {fault}"
                    ) from None
                values[role] = read_typed(text)
        case = _assemble(values)
        if any(role.member for role in values) and (
            problem := mismatch(self._gives, case["expected"], "expected")
        ):
            raise Invalid(f"{problem.rstrip('?')}.")
        return case

    def _blank(self, role: Role, text: str, schema: Schema) -> dict[Role, Any]:
        """Handles a blank cell: the parameter keeps its default, or else is null, or else empty text."""
        required = (self._gives if role.member else self._takes).get("required", ())
        if not (role.is_parameter or role.member) or (role.member or role.name) not in required:
            return {}
        if not text and names_type_of(schema, None):
            return {role: None}
        if names_type_of(schema, "") or mismatch(schema, None) is None:
            return {role: text}
        return {}

    def _blank_expected(self) -> str | None:
        if not self.options.blank_expected:
            raise Invalid(
                "`expected`, `raises` and `criteria` are all blank. Fill one in, "
                "or pass --blank-expected null or --blank-expected text."
            )
        return None if self.options.blank_expected == "null" else ""


def _assemble(values: Mapping[Role, Any]) -> Written:
    case = {role.name: value for role, value in values.items() if not (role.is_parameter or role.member)}
    if members := {role.member: value for role, value in values.items() if role.member}:
        if "expected" in case:
            raise Invalid(f"give the answer in `expected` or by its members, not both ({min(members)}).")
        case["expected"] = members
    given = {role.name: value for role, value in values.items() if role.is_parameter}
    if given:
        if "input" in case:
            raise Invalid(f"give the parameters in `input` or beside it, not both ({min(given)}).")
        case["input"] = given
    return case


def _is_footer(row: Row, columns: Mapping[Role, int]) -> bool:
    """Returns whether a row is a lone first cell below a blank row, such as the date of an export."""
    lone = not any(cell.strip() for cell in row.cells[1:])
    return row.after_gap and lone and len(columns) > 1
