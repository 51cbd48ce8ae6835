"""Turns what a skill returns into JSON and files."""

from __future__ import annotations

import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import io
import math
import sys
import uuid
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set
from pathlib import Path, PurePath
from typing import Any

from jingu.sandbox.schema import step
from jingu.sandbox.types import FILE_MARK, GAP_NOTE, File, Limits
from jingu.sandbox.wire import INT_DIGITS, encode, to_json

_TOO_LONG = 10**INT_DIGITS
_GAPS_NAMED = 3
_INDEX_NOTE = (
    "A data frame's unnamed integer index was taken for row numbers and left out. "
    "To keep it, name it or call reset_index()."
)
_SUFFIXES = {b"%PDF-": ".pdf", b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg", b"\x1f\x8b": ".gz"}
_ZIP_SUFFIXES = {
    b"xl/workbook": ".xlsx",
    b"word/document": ".docx",
    b"ppt/presentation": ".pptx",
    b"": ".zip",
}


class InvalidOutput(Exception):
    """A value has no JSON form."""


class OutputTooLarge(Exception):
    """A value's JSON, or its files, are over the limit."""


class Output:
    """Converts one result, giving up as soon as it is clearly too large.

    A file is left as `{FILE_MARK: index}` and added to `files`. NaN and the like become null, with a note.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._room, self._file_room = limits.output_bytes, limits.file_bytes
        self._path: list[Any] = []
        self._gaps: list[str] = []
        self._gap_count = 0
        self._dropped_index = False
        self.files: list[File] = []

    @property
    def notes(self) -> list[str]:
        more = self._gap_count - len(self._gaps)
        gaps = f"{GAP_NOTE}: {', '.join(self._gaps)}{f' and {more:,} more' if more else ''}."
        return [gaps] * bool(self._gaps) + [_INDEX_NOTE] * self._dropped_index

    def encode(self, value: Any) -> bytes:
        data = encode(self.plain(value))
        if len(data) > self._limits.output_bytes:
            raise self._too_large()
        return data

    def _too_large(self) -> OutputTooLarge:
        return OutputTooLarge(f"the output is over the limit of {self._limits.output_bytes:,} bytes")

    def plain(self, value: Any) -> Any:
        """Returns `value` in JSON's own types."""
        kind = type(value)
        self._room -= len(value) + 2 if kind is str else 2 + value.bit_length() // 4 if kind is int else 2
        if self._room < -2:
            raise self._too_large()
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            if abs(value) >= _TOO_LONG:
                raise InvalidOutput(f"an integer has more than {INT_DIGITS:,} digits")
            return value
        if kind is float:
            return value if math.isfinite(value) else self._gap(value)
        if kind is not list and kind is not dict and kind is not tuple:
            if isinstance(value, bytes | bytearray | Path | io.BytesIO):
                return self._file(self._read(value))
            self._dropped_index |= _has_doubtful_index(value)
            value = _simpler(value)
            if value is None or isinstance(value, str | int | float | bytes):
                return self.plain(value)
        return self._container(value)

    def _container(self, value: Any) -> Any:
        path = self._path
        if len(path) >= self._limits.json_depth:
            raise InvalidOutput(f"the value contains itself, or is nested over {len(path)} levels deep")
        path.append(0)
        result: Any
        if isinstance(value, dict):
            result = {}
            for key, item in value.items():
                name = path[-1] = self._key(key)
                result[name] = self.plain(item)
        else:
            result = []
            for path[-1], item in enumerate(value):
                result.append(self.plain(item))
        path.pop()
        return _ordered(result) if isinstance(value, set | frozenset) else result

    def _key(self, key: Any) -> str:
        text = self.plain(key)
        if isinstance(text, list | dict):
            raise InvalidOutput(f"a {type(key).__name__} cannot be a key in JSON; use text or a number")
        return text if isinstance(text, str) else to_json(text)

    def _gap(self, value: float) -> Any:
        self._gap_count += 1
        if len(self._gaps) < _GAPS_NAMED:
            self._gaps.append("output" + "".join(map(step, self._path)))
        return None

    def _read(self, value: bytes | bytearray | Path | io.BytesIO) -> File:
        if isinstance(value, Path):
            if not value.is_file():
                raise InvalidOutput(
                    f"a returned Path stands for a file, and {value} is not one; "
                    "return a list of files for a folder, or str(path) for its name"
                )
            with value.open("rb") as source:
                file = File(value.name, source.read(self._file_room + 1))
        else:
            data = value.getvalue() if isinstance(value, io.BytesIO) else bytes(value)
            name = next((key for key in reversed(self._path) if isinstance(key, str)), "output")
            file = File(name if "." in name else name + _suffix(data), data)
        self._file_room -= len(file.data)
        if self._file_room < 0:
            raise OutputTooLarge(too_many_file_bytes(self._limits))
        return file

    def _file(self, file: File) -> Any:
        self.files.append(file)
        return {FILE_MARK: len(self.files) - 1}


class Arguments(Output):
    """Converts the arguments of a `ctx` call. Only another skill takes files, and nothing takes NaN."""

    def __init__(self, limits: Limits, capability: str) -> None:
        super().__init__(limits)
        self._takes_files = capability == "call"

    def _gap(self, value: float) -> Any:
        raise InvalidOutput(f"{'NaN' if value != value else 'infinity'} has no JSON form; use None")

    def _file(self, file: File) -> Any:
        if not self._takes_files:
            raise InvalidOutput("bytes have no JSON form; decode them, or use base64")
        return {"name": file.name, "base64": base64.b64encode(file.data).decode()}


def too_many_file_bytes(limits: Limits) -> str:
    return f"a run's files may hold {limits.file_bytes:,} bytes in all (JINGU_MAX_ATTACHMENT_BYTES)"


def _suffix(data: bytes) -> str:
    if data.startswith(b"PK\3\4"):
        return next(suffix for member, suffix in _ZIP_SUFFIXES.items() if member in data)
    return next((suffix for start, suffix in _SUFFIXES.items() if data.startswith(start)), ".bin")


def _ordered(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=lambda item: (type(item).__name__, to_json(item)))


def _simpler(value: Any) -> Any:
    """Returns an exact scalar, a dict, or something to iterate over."""
    if isinstance(value, enum.Enum):
        inner = value.value
        return inner if inner is None or type(inner) is bool else _simpler(inner)
    for base, exact in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
        if isinstance(value, base):
            return exact(value)  # type: ignore[arg-type]
    if (converted := _from_library(value)) is not value:
        return converted
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, decimal.Decimal) and not value.is_finite():
        return math.nan
    if isinstance(value, decimal.Decimal | uuid.UUID | collections.UserString | PurePath):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, Sequence | Set | MappingView | Iterator):
        return value
    raise InvalidOutput(f"{type(value).__name__} has no JSON form; use text, numbers, lists and dicts")


def _from_library(value: Any) -> Any:
    """Converts the values of pandas, polars, numpy and pydantic, and returns any other as it is."""
    packages = {cls.__module__.partition(".")[0] for cls in type(value).__mro__}
    converted = value
    if "pandas" in packages:
        converted = _from_pandas(sys.modules["pandas"], value)
    elif "polars" in packages and hasattr(value, "shape"):
        converted = value.to_dicts() if len(value.shape) == 2 else value.to_list()
    elif "numpy" in packages:
        converted = _from_numpy(value) if hasattr(value, "tolist") else str(value)
    elif "pydantic" in packages and hasattr(value, "model_dump"):
        converted = value.model_dump()
    elif packages & {"pydantic", "pydantic_core"}:  # such as a URL
        converted = str(value)
    plain = converted is value or converted is None or type(converted) in (bool, bytes, list, dict)
    return converted if plain else _simpler(converted)


def _from_numpy(value: Any) -> Any:
    if value.dtype.kind not in "mM":
        return value.tolist()
    if value.ndim:
        return list(value)
    if value != value:
        return math.nan
    # Python's own times stop at microseconds. A finer one would come out as an integer.
    return value.astype(f"{value.dtype.kind}8[us]").item() if type(value.item()) is int else value.item()


def _is_labelled(index: Any) -> bool:
    return any(index.names) or index.dtype.kind not in "iu"


def _counts_from_zero(index: Any) -> bool:
    return list(index) == list(range(len(index)))


def _has_doubtful_index(value: Any) -> bool:
    """Whether this is a data frame whose index may be labels, or just what filtering left of its row numbers."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(value, pandas.DataFrame)) or _is_labelled(value.index):
        return False
    return sorted(value.index) != list(range(len(value)))


def _from_pandas(pandas: Any, value: Any) -> Any:
    if value is pandas.NA or value is pandas.NaT:
        return math.nan
    if isinstance(value, pandas.Period | pandas.Interval | pandas.api.extensions.ExtensionDtype):
        return str(value)
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return list(value)
    if not isinstance(value, pandas.DataFrame | pandas.Series):
        return value
    index = value.index
    labelled = _is_labelled(index)
    if isinstance(value, pandas.Series):
        if not labelled and _counts_from_zero(index):
            return value.tolist()
        labelled = True
        if index.is_unique and index.nlevels == 1:
            return dict(value.items())
        value = value.to_frame(value.name or "value")
    if labelled and not set(index.names) <= set(value.columns):
        value = value.reset_index()
    names = [".".join(str(p) for p in name if p != "") if isinstance(name, tuple) else name for name in value]
    if len(set(names)) < len(names):
        raise InvalidOutput("the data frame has two columns with one name; rename one")
    return [dict(zip(names, row, strict=True)) for row in value.itertuples(index=False, name=None)]
