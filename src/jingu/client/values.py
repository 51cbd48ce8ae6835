"""Values on their way to and from the server, and as people read and type them."""

from __future__ import annotations

import ast
import dataclasses
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from jingu.client.errors import ClientError
from jingu.client.frames import frame_rows, is_frame, is_missing

_QUOTES = str.maketrans("“”‘’−", "\"\"''-")


def dumps(value: Any, *, ascii: bool = True) -> str:
    """Returns JSON text. Dates, sets, dataclasses and arrays take the form that a skill's signature reads."""
    try:
        try:
            return json.dumps(value, ensure_ascii=ascii, allow_nan=False, default=_plain)
        except ValueError:
            return _spell(value, ascii)
    except RecursionError:
        raise ClientError("The value is nested too deeply, or holds itself.") from None
    except TypeError as error:
        raise ClientError(f"The value cannot be sent as JSON: {error}.") from None


def _plain(value: Any) -> Any:
    if is_missing(value):
        return None
    if is_frame(value):
        return frame_rows(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range | set | frozenset):
        with suppress(TypeError):
            return list(value) if isinstance(value, range) else sorted(value)
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _spell(value: Any, ascii: bool) -> str:
    # `json` refuses integers of over 4,300 digits. Decimal has no such limit, and lifting
    # the limit itself would change the whole process that the client is a guest in.
    if isinstance(value, int) and not isinstance(value, bool):
        return str(Decimal(value))
    if isinstance(value, float) and not math.isfinite(value):
        raise ClientError(f"{value} is not a JSON value. Send None or text instead.")
    if isinstance(value, dict):
        keys = [key if isinstance(key, str) else _spell(key, ascii) for key in value]
        pairs = zip(keys, value.values(), strict=True)
        return "{" + ", ".join(f"{_spell(k, ascii)}: {_spell(v, ascii)}" for k, v in pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_spell(item, ascii) for item in value) + "]"
    if value is None or isinstance(value, str | bool | float):
        return json.dumps(value, ensure_ascii=ascii)
    return _spell(_plain(value), ascii)


def _integer(digits: str) -> int:
    return int(digits) if len(digits) < 600 else int(Decimal(digits))


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_int=_integer)


def read_typed(text: str) -> Any:
    """Reads a value as a person types it: JSON, a Python literal, or else just the text."""
    straight = text.strip().translate(_QUOTES)
    if straight.lower() in ("true", "false", "null"):
        return loads(straight.lower())
    for attempt in (text, straight):
        with suppress(ValueError, RecursionError, ClientError):
            dumps(value := loads(attempt))
            return value
    # Without its brackets, `1,000` would be read as a tuple.
    if straight.startswith(("[", "{", "(", "'")) or straight == "None":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, ClientError):
            return loads(dumps(ast.literal_eval(straight)))
    return text


def printable(text: str) -> str:
    """Returns text that any encoder takes and no terminal obeys."""
    text = text.encode("utf-8", "backslashreplace").decode()
    return text.translate({c: f"\\x{c:02x}" for c in (*range(32), *range(127, 160)) if c not in (9, 10)})


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def show(value: Any, limit: int = 80) -> str:
    """Returns a value as short JSON, for people."""
    return printable(clip(dumps(value, ascii=False), limit))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
