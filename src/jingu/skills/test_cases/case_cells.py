"""A spreadsheet cell's text as the value that a schema asks for. What could mean two things is refused."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from jingu.platform.values import read_typed
from jingu.sandbox.schema import Schema, mismatch, wanted

DATE_ORDERS = ("dmy", "mdy", "ymd")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "on", "wahr", "vrai", "verdadero", "是", "真"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "off", "falsch", "faux", "falso", "否", "假"), False),
}
_NULLS = ("null", "none", "n/a", "na", "#n/a", "nan", "\\n")
_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '’])(?:\d\d(?P=gap))*\d{{3}}(?:(?P=gap)\d{{3}})*)"
        rf"(?:[{mark}](?P<part>\d*))?(?P<power>[eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_CLOCK = re.compile(
    r"(?:^|[ T,]+)(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]\.?m\.?)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I
)
_DECIMAL = [{"type": "string"}, {"type": "number"}]


class Unfit(Exception):
    """The text is not a value of the type. The message goes on from the quoted text."""


class Ambiguous(Unfit):
    """The text could be more than one value."""


@dataclass(frozen=True)
class CellFormats:
    """How a column writes its values: each field holds the ways that are still possible."""

    marks: frozenset[str] = frozenset(".,")
    orders: frozenset[str] = frozenset(DATE_ORDERS)
    semicolons: bool = False
    """Spreadsheets separate with semicolons where the comma is the decimal mark."""


def formats_in(cells: Iterable[tuple[str, Schema]]) -> tuple[frozenset[str], frozenset[str]]:
    """Returns the decimal marks and date orders that fit every cell. A set is empty if the cells disagree."""
    marks, orders = frozenset(".,"), frozenset(DATE_ORDERS)
    for text, schema in cells:
        options = _options(schema)
        if not options or any(option.get("type") in ("number", "integer") for option in options):
            marks &= _numbers(_tidy(text)).keys() or marks
        if any(option.get("format") in ("date", "date-time") for option in options):
            orders &= _dates(_CLOCK.sub("", _tidy(text))).keys() or orders
    return marks, orders


def read_cell(text: str, schema: Schema, formats: CellFormats) -> Any:
    """Raises `Unfit`. Text for a text parameter is kept exactly, leading zeros and all."""
    options = _options(schema)
    if formula := re.fullmatch(r'\s*="([^"]*)"\s*', text):
        # How exports stop a spreadsheet from dropping zeros.
        text = formula[1]
        if mismatch(schema, text) is None and not any("format" in option for option in options):
            return text
    if {"type": "null"} in options:
        options = [option for option in options if option != {"type": "null"}]
        if text.strip().lower() in (_NULLS[:1] if _takes_text(options) else _NULLS):
            return None
    if options == _DECIMAL:
        with suppress(_NoNumber):
            return format(_number(_tidy(text), formats), "f")
        return text
    if not options or (len(options) > 1 and _takes_text(options)):
        value = _untyped(text, formats)
        return value if mismatch(schema, value) is None else text
    faults = []
    for option in options:
        try:
            return _typed(text, option, formats)
        except Ambiguous:
            raise
        except Unfit as fault:
            faults.append(fault)
    raise faults[0] if len(faults) == 1 else Unfit(f"is not {wanted(schema)}.")


def names_type_of(schema: Schema, value: Any) -> bool:
    """Returns whether the schema names this value's type, rather than merely not ruling it out."""
    return any("format" not in option and not mismatch(option, value) for option in _options(schema))


def _options(schema: Schema) -> list[Schema]:
    if "anyOf" in schema:
        return [inner for option in schema["anyOf"] for inner in _options(option)]
    kept = {key: value for key, value in schema.items() if key not in ("description", "default", "title")}
    return [kept] if kept else []


def _takes_text(options: list[Schema]) -> bool:
    return {"type": "string"} in options


def _tidy(text: str) -> str:
    # Only full-width forms are folded: NFKC on everything would turn 10² into 102.
    folded = (unicodedata.normalize("NFKC", c) if "\uff01" <= c <= "\uff5e" else c for c in text)
    return " ".join("".join(folded).replace("−", "-").replace("\u200b", "").split())


def _typed(text: str, schema: Schema, formats: CellFormats) -> Any:
    kind, tidy = schema.get("type"), _tidy(text)
    if "enum" in schema:
        return _choice(text, schema)
    if schema.get("format") in ("date", "date-time", "time"):
        return _moment(tidy, schema["format"], formats)
    if kind == "string":
        return tidy if "format" in schema else text
    if kind == "boolean" and tidy.lower() in _TRUTH:
        return _TRUTH[tidy.lower()]
    if kind in ("integer", "number"):
        return _as_json(_number(tidy, formats, whole=kind == "integer"), whole=kind == "integer")
    if kind in ("array", "object") and isinstance(value := read_typed(text), list | dict):
        if problem := mismatch(schema, value, "it"):
            raise Unfit(f"does not fit: {problem}.")
        return value
    if schema.get("format") == "file":
        raise Unfit("is not a file, which a table cannot hold. Add this case with `jingu cases add`.")
    hint = {"array": " Write it as JSON: [1, 2].", "object": ' Write it as JSON: {"a": 1}.'}.get(
        str(kind), ""
    )
    raise Unfit(f"is not {wanted(schema)}.{hint}")


def _choice(text: str, schema: Schema) -> Any:
    exact = [choice for choice in schema["enum"] if choice == text]
    loose = [choice for choice in schema["enum"] if str(choice).casefold() == text.strip().casefold()]
    if len(found := exact or loose) != 1:
        raise Unfit(f"is not {wanted(schema)}.")
    return found[0]


def _untyped(text: str, formats: CellFormats) -> Any:
    """Reads a cell that has no annotation: as JSON, as a plain number, or else as text."""
    tidy = _tidy(text)
    if not re.fullmatch(r"-?(0|[1-9]\d*)([.,]\d+)*", tidy) or not _numbers(tidy):
        return read_typed(text)
    if not re.fullmatch(r"-?\d+(\.\d+)?", tidy) and len(formats.marks) != 1:
        raise Ambiguous("could be a number or text. Pass --decimal . or --decimal , or else --text COLUMN.")
    return _as_json(_number(tidy, formats), whole=False)


class _NoNumber(Unfit):
    pass


def _numbers(text: str) -> dict[str, Decimal]:
    """Returns the text's value under each decimal mark that makes sense of it."""
    bare = "".join(c for c in text if unicodedata.category(c) != "Sc").strip()
    signed = re.fullmatch(r"\( ?(.+?) ?\)|- ?(.+)|(.+?) ?-", bare)
    digits = next(filter(None, signed.groups())) if signed else bare.removeprefix("+").strip()
    found = {}
    for mark, pattern in _NUMBERS.items():
        if (match := pattern.fullmatch(digits)) and (match["whole"] or match["part"]):
            whole = re.sub(r"\D", "", match["whole"])
            found[mark] = Decimal(
                f"{'-' if signed else ''}{whole}.{match['part'] or ''}{match['power'] or ''}"
            )
    return found


def _number(text: str, formats: CellFormats, *, whole: bool = False) -> Decimal:
    if text.endswith("%") and _numbers(text[:-1]):
        raise Ambiguous("could be a share or a number of percent. Format the column as plain numbers.")
    if not (found := _numbers(text)):
        raise _NoNumber(f"is not {'an integer' if whole else 'a number'}.")
    possible = {mark: value for mark, value in found.items() if mark in formats.marks}
    if not possible:
        raise Ambiguous(f"does not have the decimal mark {min(formats.marks)!r} that was asked for.")
    if len(set(possible.values())) == 1:
        return next(iter(possible.values()))
    if whole and "," in text and not formats.semicolons:
        return possible["."]
    raise Ambiguous(f"could be {found['.']} or {found[',']}. Pass --decimal . or --decimal , to say which.")


def _as_json(number: Decimal, *, whole: bool) -> int | float:
    power = int(number.as_tuple().exponent)
    if whole and power > 0 and number.adjusted() >= 11:
        raise Ambiguous("looks like a long number that a spreadsheet cut short. Write out its digits.")
    if whole and number != number.to_integral_value():
        raise Unfit("is not an integer.")
    if whole or power == 0:
        return int(number)
    if math.isinf(float(number)):
        raise Unfit("is too large for a float.")
    return float(number)


def _dates(text: str) -> dict[str, date]:
    """Returns the text's value under each order of day, month and year that makes sense of it."""
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()), re.ASCII)
    parts = [part for part in parts if not re.fullmatch(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*", part)]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    found = {}
    for order in DATE_ORDERS if len(parts) == 3 else ():
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        named = [n for n, name in enumerate(_MONTHS.split(), 1) if len(month) > 2 and name.startswith(month)]
        # Nobody writes 24-Mar-05 for 2024, and spreadsheets do write it for 2005.
        if len(year) in (2, 4) and len(day) <= 2 and not (named and order == "ymd" and len(year) == 2):
            with suppress(ValueError, OverflowError):
                century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
                found[order] = date(century + int(year), named[0] if named else int(month), int(day))
    # A year in front or a month in words says nothing of how the other cells are ordered.
    if len(found) == 1 and (len(parts[0]) == 4 or not "".join(parts).isdigit()):
        return dict.fromkeys(DATE_ORDERS, *found.values())
    return found


def _moment(text: str, form: str, formats: CellFormats) -> str:
    unfit = Unfit(f"is not {wanted({'format': form})}.")
    clock, day_text = time(), text
    if match := _CLOCK.search(text):
        hour, minute, second, half, zone = match.groups()
        hours = int(hour) % 12 + 12 * (half[0] in "pP") if half and int(hour) <= 12 else int(hour)
        offset = "Z" if (zone or "").upper() in ("Z", "UTC") else zone or ""
        try:
            clock = time.fromisoformat(f"{hours:02d}:{minute}:{second or '00'}{offset}")
        except ValueError:
            raise unfit from None
        day_text = text[: match.start()]
    if form == "time" and match and not day_text:
        return clock.isoformat()
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise Ambiguous(
            "looks like a spreadsheet's day number. Format the column as dates and save it again."
        )
    if (
        form == "time"
        or not (found := _dates(day_text))
        or (form == "date" and clock.replace(tzinfo=None) != time())
    ):
        raise unfit
    possible = {order: day for order, day in found.items() if order in formats.orders}
    if not possible:
        raise Ambiguous(f"is not in the order {min(formats.orders)} that was asked for.")
    if len(set(possible.values())) > 1:
        choices = " or ".join(f"{day} (--dates {order})" for order, day in possible.items())
        raise Ambiguous(f"could be {choices}. Pass one to say which.")
    day = next(iter(possible.values()))
    return day.isoformat() if form == "date" else datetime.combine(day, clock).isoformat()
