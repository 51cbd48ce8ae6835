"""Reads the JSON or the code out of an untidy reply."""

from __future__ import annotations

import ast
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jingu.platform.errors import JinguError
from jingu.platform.values import dumps, loads

_OPEN, _CLOSE = "<think>", "</think>"
_MAX_TRIES = 200
_LAST_NUMBER = re.compile(r'"\w+": *-?[\d.]+\Z')


def without_thinking(text: str) -> str:
    """Returns the reply less the reasoning that some models put before it."""
    if text.lstrip().startswith(_OPEN):
        return text.partition(_CLOSE)[2].lstrip()
    # Some chat templates write the opening tag themselves, so only the closing one comes back.
    before, found, after = text.partition(f"\n{_CLOSE}\n")
    return after.lstrip() if found and _OPEN not in before else text


class ThinkingFilter:
    """Holds back a leading `<think>` block of a stream, however the pieces split its tags."""

    def __init__(self) -> None:
        self._held = ""
        self._passing = False

    def feed(self, piece: str) -> str:
        if self._passing:
            return piece
        self._held += piece
        if _OPEN.startswith(self._held.lstrip()):
            return ""
        shown = without_thinking(self._held)
        self._passing = bool(shown)
        return shown


def estimate_tokens(text: str) -> int:
    """Returns a rough count for budgets: four ASCII characters a token, two of other alphabets, one of CJK."""
    if text.isascii():
        return math.ceil(len(text) / 4)
    plain = len(text.encode("ascii", "ignore"))
    # In UTF-8 most alphabets take two bytes a character, CJK three and emoji four.
    extra_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text)
    return math.ceil(plain / 4 + extra_bytes / 2)


def read_json(text: str) -> dict[str, Any] | None:
    """Returns the object in a reply, with its syntax repaired, or None.

    Of several, the last counts, and one in a code fence before one outside.
    """
    import json_repair

    text = without_thinking(text.removeprefix("\ufeff"))
    with suppress(JinguError):
        return _last_object(loads(text[text.find("{") : text.rfind("}") + 1]))
    # In a reply that was cut off, "0" may be the start of "0.9".
    text = _LAST_NUMBER.sub("", text)
    fenced = [block for block in _fenced(text) if block.lstrip().startswith("{")]
    try:
        # Writing it out and back refuses what cannot be stored, such as NaN.
        return _last_object(loads(dumps(json_repair.loads(fenced[-1] if fenced else text))))
    except (JinguError, ValueError, RecursionError):
        return None


def _last_object(found: Any) -> dict[str, Any] | None:
    if isinstance(found, list):
        return next((item for item in reversed(found) if item and isinstance(item, dict)), None)
    return found if isinstance(found, dict) else None


_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+) ?(?:\w[^`]*)?$")
_CODE_START = re.compile(r"(?:(?:async +)?def |class |import |from \S+ import |@\w|\"\"\"|[\w, ]+(?::.+)?= )")


def read_code(text: str, entry: str = "") -> str | None:
    """Returns the Python source that a reply gives, or None.

    The last block that parses and defines `entry` counts; with no `entry`, any function. Failing that,
    the last that was meant to, though it does not parse, so that the model can be shown its mistake.
    """
    text = without_thinking(text.removeprefix("\ufeff")).replace("\r\n", "\n")
    blocks = [textwrap.dedent(block).strip("\n").rstrip() + "\n" for block in _fenced(text) if block.strip()]
    name = re.escape(entry) if entry else r"\w+"
    defines = re.compile(rf"^(?:async +)?def +{name} *[(\[]", re.MULTILINE)
    meant = [block for block in reversed(blocks) if defines.search(block)]
    # Bare source comes first, since a fence in it belongs to one of its strings.
    for source in (text.strip("\n").rstrip() + "\n", *meant):
        if defines.search(source) and _error_line(source) is None:
            return source
    for region in meant or [textwrap.dedent(text)]:
        if defines.search(region):
            return _within_prose(region, defines)
    # A model may have renamed the function, which the caller is better placed to say.
    others = [b for b in reversed(blocks) if _CODE_START.match(b) and _error_line(b) is None]
    return next((b for b in others if not entry or re.search(r"^def ", b, re.MULTILINE)), None)


def _fenced(text: str) -> Iterator[str]:
    fence, indent, lines = "", 0, list[str]()
    for line in text.split("\n"):
        if not fence:
            if opening := _FENCE.search(line.rstrip()):
                fence, indent, lines = opening[1], len(line) - len(line.lstrip()), []
            continue
        bare = line.strip()
        if bare.startswith(fence) and len(line) - len(line.lstrip()) < indent + 4:
            yield "\n".join(lines)
            # A fence that names a language opens the next block, though this one was never closed.
            fence, lines = fence if bare.lstrip(fence[0]).isalnum() else "", []
        elif bare.endswith(fence) and bare != fence:
            yield "\n".join([*lines, line.rstrip().rstrip(fence[0])])
            fence = ""
        else:
            lines.append(line)
    if fence:
        yield "\n".join(lines)


def _within_prose(text: str, defines: re.Pattern[str]) -> str:
    """Returns the widest run of lines round the last definition that parses, or else the definition as it is."""
    lines = text.split("\n")
    last = max((n for n, line in enumerate(lines) if defines.match(line)), default=0)
    # Prose begins at the margin. What is indented is the function's own, whether or not it parses.
    ends = [n for n in range(last + 1, len(lines)) if lines[n][:1].strip() and lines[n][0] not in ")]}#"]
    starts = [n for n in range(last + 1) if _CODE_START.match(lines[n])] or [last]
    # A line that begins as code does may be prose, unless it opens a definition.
    first = next(n for n in starts if n == starts[-1] or lines[n].startswith(("def ", "async ", "class ")))
    for start in [n for n in starts if n <= first][:_MAX_TRIES]:
        end = len(lines)
        for _ in range(20):
            source = "\n".join(lines[start:end]).rstrip() + "\n"
            if (line := _error_line(source)) is None:
                return source
            # A broken helper is a mistake to report, and no prose to leave out.
            earlier = [n for n in ends if n < min(end, start + line)]
            if not earlier or _CODE_START.match(lines[earlier[-1]]):
                break
            end = earlier[-1]
    return "\n".join(lines[starts[0] :]).rstrip() + "\n"


def _error_line(source: str) -> int | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(source)
    except SyntaxError as error:
        return error.lineno or 1
    except (ValueError, RecursionError, MemoryError):
        return 1
    return None
