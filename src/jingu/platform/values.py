"""Users' values as JSON text: reading, writing, fingerprinting and shortening them."""

from __future__ import annotations

import ast
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from jingu.platform.errors import Invalid, JinguError, Malformed

T = TypeVar("T")

MAX_DIGITS = 50_000
"""The longest integer. Converting one to text takes quadratic time, so there must be a limit."""

_QUOTES = str.maketrans("“”‘’−", "\"\"''-")
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
_escaped = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode
_readable = json.JSONEncoder(ensure_ascii=False, default=str).encode


def dumps(value: Any) -> str:
    """Returns compact JSON that always encodes as UTF-8: text with a lone surrogate is escaped."""
    text = _compact(value)
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return _escaped(value)
    return text


def _no_constant(name: str) -> Any:
    raise Invalid(f"{name} is not a JSON value. Send null or text instead.")


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise Invalid(f"The number {clip(text, 40)} is too large for a float.")
    return number


_strict = json.JSONDecoder(parse_constant=_no_constant, parse_float=_finite).decode


def loads(data: bytes | str, *, max_depth: int = 64, what: str = "The body") -> Any:
    """Reads JSON from outside, in UTF-8, -16 or -32, with or without a BOM."""
    too_deep = f"{what} is nested too deeply. The limit is set by JINGU_MAX_JSON_DEPTH."
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
        value = _strict(text.removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        raise Malformed(f"{what} is not valid JSON: byte {error.start} is not UTF-8.") from error
    except json.JSONDecodeError as error:
        raise Malformed(
            f"{what} is not valid JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}."
        ) from error
    except RecursionError as error:
        raise Invalid(too_deep) from error
    except ValueError as error:
        raise Invalid(f"{what} holds an integer with too many digits (limit: {MAX_DIGITS:,}).") from error
    if text.count("[") + text.count("{") > max_depth and deeper_than(value, max_depth):
        raise Invalid(too_deep)
    return value


def read_typed(text: str) -> Any:
    """Reads a value as a person types it: JSON, a Python literal, or else just the text."""
    straight = text.strip().translate(_QUOTES)
    if straight.lower() in ("true", "false", "null"):
        return json.loads(straight.lower())
    for attempt in (text, straight):
        try:
            return loads(attempt)
        except JinguError:
            pass
    try:
        # Without its brackets, `1,000` would be read as a tuple.
        if straight.startswith(("[", "{", "(", "'")) or straight == "None":
            return json.loads(_compact(ast.literal_eval(straight)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    return text


def deeper_than(value: Any, limit: int) -> bool:
    # Depth first, since a list of each level would take a third as much memory as the value.
    open_: list[Iterator[Any]] = [iter((value,))]
    while open_:
        for item in open_[-1]:
            if isinstance(item, (dict, list)):
                if len(open_) > limit:
                    return True
                if item:
                    open_.append(iter(item.values() if isinstance(item, dict) else item))
                    break
        else:
            open_.pop()
    return False


def replace_in(value: Any, matches: Callable[[Any], bool], replace: Callable[[Any], Any]) -> Any:
    """Returns a copy of a JSON value in which each outermost part that `matches` is replaced."""
    if matches(value):
        return replace(value)
    if isinstance(value, dict):
        return {key: replace_in(item, matches, replace) for key, item in value.items()}
    return [replace_in(item, matches, replace) for item in value] if isinstance(value, list) else value


def batched_by_size(items: Iterable[T], limit: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Yields the items in lists, ending each once its sizes add up to `limit`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def fingerprint(*values: Any) -> str:
    """Returns a hash that is the same for equal JSON values, whatever the order of their keys."""
    return hashlib.blake2b(_canonical(values).encode(), digest_size=10).hexdigest()


def printable(text: str) -> str:
    """Returns text that any encoder takes: lone surrogates and NUL are spelled out."""
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def show(value: Any, limit: int = 200) -> str:
    """Returns a value as one line of JSON for a person or a model, cut to `limit` characters."""
    return clip(printable(_readable(value)), limit)


def backticks(text: str, least: int = 3) -> str:
    """Returns a Markdown fence that nothing in `text` can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
