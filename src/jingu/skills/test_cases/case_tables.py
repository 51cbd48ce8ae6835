"""Finds the table in a CSV or TSV file, and what each of its columns is for."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from jingu.platform.errors import Invalid
from jingu.platform.values import clip
from jingu.skills.test_cases.cases import OUTCOMES

_MEMBERS = (*OUTCOMES, "input", "calls", "now", "seed")
_ALIASES = {
    **dict.fromkeys(("expect", "expectedoutput", "expectedresult", "output", "期望", "预期"), "expected"),
    **dict.fromkeys(("inputs", "输入"), "input"),
}
_DATASET_ANSWERS = ("label", "answer", "target", "标签", "答案")
"""How labelled data heads the expected value. A parameter or a member of the same name comes first."""
_REMARKS = (
    "id",
    "#",
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "unnamed:0",
    "备注",
    "序号",
)
_TITLE_LINES = 50


class Role(NamedTuple):
    name: str
    is_parameter: bool
    member: str = ""
    """The member of an expected object that the column holds."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    after_gap: bool


def _key(heading: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", heading)).casefold()


class Names:
    """Matches headings to a skill's parameters and a case's members, whatever their case and spacing."""

    def __init__(
        self,
        parameters: Sequence[str],
        ignore: Sequence[str],
        *,
        open_ended: bool,
        members: Sequence[str] = (),
    ) -> None:
        """`members` are those of the object that the skill returns."""
        self._members = {_key(name): name for name in members}
        self._parameters, self._open_ended = list(parameters), open_ended
        self._ignored = set(map(_key, ignore))

    def known(self, heading: str) -> Role | None:
        key = _key(heading)
        if key in self._ignored:
            return None
        if key in OUTCOMES:
            return Role(key, False)
        # `input.NAME` is how flattened JSON is saved, and the way to a parameter named like an outcome.
        alike = [name for name in self._parameters if _key(name) == key.removeprefix("input.")]
        exact = [name for name in alike if name == heading.strip()]
        if len(found := exact or alike) == 1:
            return Role(found[0], True)
        if (member := _ALIASES.get(key, key)) in _MEMBERS:
            return Role(member, False)
        # A bare `id` or `note` may be a remark.
        part = self._members.get(key.removeprefix("expected.")) if key not in _REMARKS else None
        if part or (key in _DATASET_ANSWERS and not self._open_ended):
            return Role("expected", False, part or "")
        return None

    def role(self, heading: str) -> Role | None:
        """Returns a column's role, or None to ignore it. Raises `Invalid` if it may be a misspelt parameter."""
        key = _key(heading)
        if (role := self.known(heading)) or not key or key in self._ignored or key in _REMARKS:
            return role
        if self._open_ended:
            return Role(heading.strip(), True)
        choices = [*self._parameters, *OUTCOMES]
        close = get_close_matches(key[:100], choices, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(choices)}."
        raise Invalid(
            f"{clip(heading.strip(), 60)!r} is not a parameter or an outcome. {hint} "
            "To leave it out, name it in --ignore."
        )

    def roles(self, headings: Sequence[str]) -> list[Role | None]:
        roles = [self.role(heading) for heading in headings]
        twice = [role for role in roles if role and roles.count(role) > 1]
        if twice:
            alike = [
                repr(clip(h.strip(), 60)) for h, role in zip(headings, roles, strict=True) if role == twice[0]
            ]
            raise Invalid(
                f"{twice[0].member or twice[0].name!r} is there twice, as {alike[0]} and {alike[1]}. Remove one."
            )
        return roles


@dataclass(frozen=True)
class Table:
    header: Row
    rows: list[Row]
    delimiter: str


def read_table(text: str, names: Names) -> Table:
    """Reads a table, leaving out title rows above the header, blank rows and repeats of the header."""
    lines = io.StringIO(text, newline=None).readlines()
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n', lines[0], re.IGNORECASE)
    start, delimiter = _find_header(lines, declared[1] if declared else ",;\t|，", names)
    # Spaces around a text cell may be the point of the case. They go only if the header is padded alike.
    headings = lines[start].rstrip("\n").split(delimiter)
    padded = len(headings) > 1 and all(h.startswith(" ") for h in headings[1:] if h)
    header, *rows = _rows(lines, start, delimiter, padded)
    keys = list(map(_key, header.cells))
    return Table(header, [row for row in rows if list(map(_key, row.cells)) != keys], delimiter)


def _find_header(lines: list[str], delimiters: str, names: Names) -> tuple[int, str]:
    """Returns the first of the lines that name the most columns, an outcome among them."""
    best, most = None, 0
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in delimiters:
            cells = next(
                csv.reader([line[:10_000].rstrip("\n")], delimiter=delimiter, skipinitialspace=True), []
            )
            roles = set(filter(None, map(names.known, cells)))
            if len(roles) > most and any(role.name in OUTCOMES and not role.is_parameter for role in roles):
                best, most = (number, delimiter), len(roles)
    if best is None:
        raise Invalid(
            f"No header was found in the first {_TITLE_LINES} lines. Add a row that names the skill's "
            "parameters, and `expected`, `raises` or `criteria`."
        )
    return best


def _rows(lines: list[str], start: int, delimiter: str, padded: bool) -> Iterator[Row]:
    # The module's own limit on a cell is 128 KiB, which a document as input passes.
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    source = (
        re.sub(rf'" +(?=[{re.escape(delimiter)}\n])', '"', line) if padded else line for line in lines[start:]
    )
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=padded, strict=True)
    line, gap = start + 1, False
    try:
        for cells in reader:
            if filled := any(cell.strip() for cell in cells):
                yield Row(line, [cell.strip() for cell in cells] if padded else cells, gap)
            line, gap = start + reader.line_num + 1, not filled
    except csv.Error:
        raise Invalid(
            f'Line {line}: a cell that opens with a quote must end with one. Inside it, write a quote as "".'
        ) from None
