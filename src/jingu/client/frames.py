"""pandas data frames as cases and as inputs. pandas is never imported: whoever has a frame has loaded it."""

from __future__ import annotations

import ast
import math
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, time
from typing import Any, Protocol

from jingu.client.errors import ClientError

_OUTCOMES = ("expected", "raises", "criteria")


class Frame(Protocol):
    """A `pandas.DataFrame`."""

    @property
    def columns(self) -> Any: ...


def is_frame(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_missing(value: object) -> bool:
    """Returns whether a value is NaN, `pandas.NA` or `pandas.NaT`."""
    return math.isnan(value) if isinstance(value, float) else type(value).__name__ in ("NAType", "NaTType")


def frame_rows(frame: Any, hints: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
    """Returns a frame's rows as plain dicts. A named index is a column. `hints` are the columns' annotations."""
    if all(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    names = [str(name).strip() for name in frame.columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ClientError(f"The data frame has two columns called {twice[0]!r}. Rename or drop one.")
    columns = [_column(frame.iloc[:, at], (hints or {}).get(name, "")) for at, name in enumerate(names)]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _column(series: Any, hint: str) -> list[Any]:
    values = [
        _plain(value) for value in (series.to_numpy() if series.dtype == "float32" else series.tolist())
    ]
    present = [value for value in values if value is not None]
    # One NaN makes floats of a column's whole numbers, and pandas holds a date as midnight.
    if len(present) < len(values) and all(isinstance(v, float) and v.is_integer() for v in present):
        return [None if value is None else int(value) for value in values]
    midnights = all(isinstance(v, datetime) and v.timetz() == time() for v in present)
    if midnights and not re.search(r"\b(datetime|Timestamp)\b(?!\.)", hint):
        return [value and value.date() for value in values]
    return values


def _plain(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        if value.dtype.kind == "M":
            value = value.astype("datetime64[us]")
        # Through its text, a 32-bit 0.1 stays 0.1.
        value = float(str(value)) if value.ndim == 0 and value.dtype.kind == "f" else value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return None if is_missing(value) else value


def frame_cases(frame: Any, source: str = "", entry: str | None = None) -> list[dict[str, Any]]:
    """Returns a case for each row. The columns are the parameters, and `expected`, `raises` or `criteria`.

    A missing input takes the default of the function in `source`, or else is None.
    """
    hints, optional = _signature(source, entry)
    frame = frame.rename(columns={c: o for c in frame.columns if (o := str(c).strip().lower()) in _OUTCOMES})
    if not any(outcome in frame.columns for outcome in _OUTCOMES):
        raise ClientError(
            f"The data frame has no `expected` column, only: {', '.join(map(str, frame.columns))}. "
            "Name the answers with .rename(columns={'NAME': 'expected'})."
        )
    may_be_none = source and re.search(r"^$|None|Optional|Any|float", hints.get("expected", ""))
    cases = []
    for label, row in zip(frame.index, frame_rows(frame, hints), strict=True):
        if all(value is None for value in row.values()):
            continue
        outcome = {name: value for name in _OUTCOMES if (value := row.pop(name, None)) is not None}
        if not outcome and not (may_be_none and "expected" in frame.columns):
            raise ClientError(
                f"Row {label} of the data frame has no expected value. "
                "Fill it in, or leave such rows out with .dropna(subset='expected')."
            )
        if isinstance(row.get("input"), dict) and "input" not in hints:
            row |= row.pop("input")
        given = {name: value for name, value in row.items() if value is not None or name not in optional}
        cases.append({"input": given, **(outcome or {"expected": None})})
    return cases


def _signature(source: str, entry: str | None) -> tuple[dict[str, str], set[str]]:
    """Returns the annotations, with the returned one as `expected`, and the parameters that have a default."""
    functions = {}
    with suppress(SyntaxError, ValueError):
        nodes = ast.parse(source).body
        functions = {n.name: n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)}
    public = [name for name in functions if not name.startswith("_")]
    function = next((functions[name] for name in (entry, "run", *public[-1:]) if name in functions), None)
    if function is None:
        return {}, set()
    args, placed = function.args, function.args.posonlyargs + function.args.args
    optional = {arg.arg for arg in placed[len(placed) - len(args.defaults) :]}
    optional |= {arg.arg for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default}
    hints = {arg.arg: arg.annotation for arg in placed + args.kwonlyargs} | {"expected": function.returns}
    return {name: ast.unparse(hint) if hint else "" for name, hint in hints.items()}, optional
