"""Reduces a run to the few facts that drift is told by. No input or text of the run is kept."""

from __future__ import annotations

import math
import re
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from statistics import median
from typing import Any, TypedDict

from jingu.skills.files.run_files import is_file

EMPTY, ZERO = "empty", "zero"
_MOST_FIELDS = 64
_MOST_ITEMS = 40
"""Values that are looked at for each field."""
_MOST_COLUMNS = 12
_BLANKS = {"", "n/a", "none", "null", "nan"}
_AMOUNT = re.compile(r"\D{0,4}?(\d[\d,]{0,20}(?:\.\d{1,20})?)\D{0,4}")
_DATA_KEY = re.compile(r"^\d|\d{3}|[.\[]|^$|^.{41}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}")
_URL = re.compile(r"\w+://([^/?#]+)(/[^/?#\d]*)?")


class Features(TypedDict):
    """Fields are named by paths such as `output.items[].price`. Sizes and amounts are powers of ten."""

    ref: str
    traits: dict[str, int]
    """A hash for each aspect of the input, such as a field's type, value or host."""
    kind: dict[str, str]
    size: dict[str, float]
    amount: dict[str, float]


def features_of(given: Any, output: Any, ref: str) -> Features:
    found: Features = {"ref": ref, "traits": _traits(given), "kind": {}, "size": {}, "amount": {}}
    for path, values in _fields(output, "output"):
        kinds = Counter(map(kind_of, values))
        found["kind"][path] = max(kinds, key=lambda kind: (kind != EMPTY, kind != ZERO, kinds[kind]))
        if sizes := [size for size in map(_size, values) if size]:
            found["size"][path] = round(median(map(math.log10, sizes)), 2)
        if amounts := [amount for amount in map(_amount, values) if amount]:
            found["amount"][path] = round(median(map(math.log10, amounts)), 2)
    return found


def kind_at(run: Features, path: str) -> str | None:
    """Return a field's kind. A missing field is empty; with nothing to hold it, it is unknown (None)."""
    kinds = run["kind"]
    if path in kinds:
        return kinds[path]
    parent = path[: max(path.rfind("."), path.rfind("["))]
    return EMPTY if kinds.get(parent) in ("a record", "a list") and len(kinds) < _MOST_FIELDS else None


def kind_of(value: Any) -> str:
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a number" if value else ZERO
    if isinstance(value, str):
        return EMPTY if value[:200].strip().lower() in _BLANKS and len(value) <= 200 else "text"
    if is_file(value):
        return "a file" if value["size"] else EMPTY
    if not value:
        return EMPTY
    return "a record" if isinstance(value, dict) else "a list"


def _fields(root: Any, name: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield each path with the values found there, shallowest first."""
    queue = deque([(name, [root])])
    for _ in range(_MOST_FIELDS):
        if not queue:
            return
        path, values = queue.popleft()
        yield path, values
        children: dict[str, list[Any]] = defaultdict(list)
        for value in values:
            for step, child in _children(value, in_list=path.endswith("[]")):
                children[path + step].append(child)
        queue.extend((child, _spread(found)) for child, found in children.items())


def _children(value: Any, *, in_list: bool) -> list[tuple[str, Any]]:
    if isinstance(value, list):
        is_row = in_list and len(value) <= _MOST_COLUMNS
        return [(f"[{at}]" if is_row else "[]", item) for at, item in enumerate(_spread(value))]
    if not isinstance(value, dict) or is_file(value):
        return []
    # Keys that are data, such as dates or ids, come and go. Their values count as one field.
    keys, is_table = _spread(list(value), _MOST_FIELDS), len(value) >= _MOST_FIELDS
    return [(".*" if is_table or _DATA_KEY.search(str(key)) else f".{key}", value[key]) for key in keys]


def _spread(values: list[Any], most: int = _MOST_ITEMS) -> list[Any]:
    return values[:: len(values) // most + 1]


def _size(value: Any) -> int:
    if is_file(value):
        return int(value["size"])
    return len(value) if isinstance(value, str | list | dict) else 0


def _amount(value: Any) -> float:
    """Return the magnitude of a number, or of text such as `$4.50`, and otherwise 0."""
    if isinstance(value, str) and (match := _AMOUNT.fullmatch(value)):
        return float(match[1].replace(",", ""))
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return abs(value) if is_number and abs(value) < math.inf else 0


def _traits(given: Any) -> dict[str, int]:
    traits: dict[str, Any] = {}
    for path, values in _fields(given, ""):
        value = values[0]
        traits[f"{path} kind"] = kind_of(value)
        if scale := _amount(value) or _size(value):
            traits[f"{path} scale"] = math.floor(math.log10(scale))
        if is_file(value):
            traits[f"{path} form"], traits[f"{path} value"] = (
                value["name"].rpartition(".")[2],
                value["sha256"],
            )
        elif isinstance(value, dict):
            traits[f"{path} form"] = sorted(map(str, value))[:_MOST_FIELDS]
        elif isinstance(value, str):
            traits[f"{path} form"] = _form(value[:200])
            # Each day brings a new date, and that is no new kind of input.
            traits[f"{path} value"] = _DATE.sub("", value[:2000])
        elif not isinstance(value, list):
            traits[f"{path} value"] = value
    kept = list(traits.items())[:_MOST_FIELDS]
    return {name: zlib.crc32(ascii(trait).encode()) % 1_000_000 for name, trait in kept}


def _form(text: str) -> Any:
    """Return a URL's host and section, or the classes of character in other text."""
    if url := _URL.match(text):
        return url[1], url[2] if text[url.end() :].startswith("/") else ""
    marks = sorted(set(re.findall(r"[^\w\s]", text))) if len(text) < 40 else []
    return text.isascii(), any(map(str.isdigit, text)), any(map(str.isalpha, text)), marks
