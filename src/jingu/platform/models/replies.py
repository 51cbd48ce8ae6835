"""Reads the JSON or the code out of an untidy reply."""

from __future__ import annotations

import ast
import json
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any

_OPEN, _CLOSE = "<think>", "</think>"
_MAX_DEPTH = 100
_MAX_TRIES = 200


def without_thinking(text: str) -> str:
    """The reply less the reasoning that some models put before it."""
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
    """A rough count for budgets: four ASCII characters a token, two of other alphabets, one of CJK."""
    if text.isascii():
        return math.ceil(len(text) / 4)
    plain = len(text.encode("ascii", "ignore"))
    # In UTF-8 most alphabets take two bytes a character, CJK three and emoji four.
    extra_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text)
    return math.ceil(plain / 4 + extra_bytes / 2)


def read_json(text: str) -> dict[str, Any] | None:
    """The object that a reply gives, or None.

    Of several, the last whole one counts, and one in a code fence before one outside. Of an object
    that was cut off, the members that were finished are kept, and text as far as it got.
    """
    text = without_thinking(text.removeprefix("\ufeff"))
    found: list[tuple[bool, bool, bool, int, dict[str, Any]]] = []
    start, tries, prose_from, fences = text.find("{"), 0, 0, 0
    while start >= 0 and tries < _MAX_TRIES:
        reader = _Reader(text, start)
        try:
            value = reader.members(0)
        except ValueError:
            # An object inside a broken one is a part of the answer, and must not pass for the whole.
            start, tries = text.find("{", max(reader.at, _past_braces(text, start))), tries + 1
            continue
        fences += text.count("```", prose_from, start)
        if value or not reader.cut:
            found.append((bool(value), not reader.cut, fences % 2 == 1, start, value))
        start, prose_from = text.find("{", reader.at), reader.at
    return max(found)[-1] if found else None


def _past_braces(text: str, start: int) -> int:
    depth = 0
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return start + 1


_SPACE = re.compile(r"(?:\s+|(?://|#)[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_WORD = re.compile(r"[\w.+-]+")
_NUMBER = re.compile(r"[+-]?(?:\d+(\.\d*)?|(\.\d+))([eE][+-]?\d+)?")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.", re.DOTALL)
_ESCAPED = dict(zip("ntrbf/\\\"'", "\n\t\r\b\f/\\\"'", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_QUOTES = {'"': '"', "'": "'", "“": "”"}
_AFTER_TEXT = re.compile(r"""\s*(?:[,，:：}\])]|//|\#|/\*|```|\Z)|[ \t\r]*\n\s*["']""")
_NOTHING: Any = object()


class _Reader:
    """JSON as models write it. Raises ValueError where it is something else."""

    def __init__(self, text: str, at: int) -> None:
        self._text, self.at, self.cut = text, at, False

    def members(self, depth: int) -> dict[str, Any]:
        members = {}
        self.at += 1
        while not self._closes("}"):
            key = self._string() if self._text[self.at] in _QUOTES else self._word()
            if not (mark := self._next()):
                break
            if mark not in ":：":
                raise ValueError("a key needs a colon")
            self.at += 1
            if (value := self._value(depth + 1)) is not _NOTHING:
                members[key] = value
        return members

    def _value(self, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        if not (mark := self._next()):
            return _NOTHING
        if mark == "{":
            return self.members(depth)
        if mark in _QUOTES:
            return self._string()
        if mark not in "[(":
            return self._scalar()
        items = []
        self.at += 1
        while not self._closes("]" if mark == "[" else ")"):
            if (value := self._value(depth + 1)) is not _NOTHING:
                items.append(value)
        return items

    def _scalar(self) -> Any:
        word = self._word()
        if word.lower() in _CONSTANTS:
            return _CONSTANTS[word.lower()]
        if self.at == len(self._text):
            # "0" may be the start of "0.9".
            return _NOTHING
        if number := _NUMBER.fullmatch(word):
            if not any(number.groups()):
                return int(word)
            if math.isfinite(float(word)):
                return float(word)
        raise ValueError("not a value")

    def _word(self) -> str:
        if not (word := _WORD.match(self._text, self.at)):
            raise ValueError("not a word")
        self.at = word.end()
        return word[0]

    def _string(self) -> str:
        text, quote = self._text, _QUOTES[self._text[self.at]]
        if text.startswith(quote * 3, self.at):
            quote *= 3
        start = self.at + len(quote)
        for mark in re.compile(rf"\\.|{quote}", re.DOTALL).finditer(text, start):
            # A quote that nothing of JSON's follows is one that the model forgot to escape.
            if mark[0] == quote and _AFTER_TEXT.match(text, mark.end()):
                self.at = mark.end()
                return _ESCAPE.sub(_unescape, text[start : mark.start()])
        self.at = len(text)
        return _ESCAPE.sub(_unescape, text[start:])

    def _closes(self, bracket: str) -> bool:
        while (mark := self._next()) in (",", "，"):
            self.at += 1
        if mark == bracket:
            self.at += 1
        return mark in (bracket, "")

    def _next(self) -> str:
        if space := _SPACE.match(self._text, self.at):
            self.at = space.end()
        if self.at == len(self._text) or self._text.startswith("```", self.at):
            self.cut = True
            return ""
        return self._text[self.at]


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) == 2:
        return _ESCAPED.get(escape[1], escape)
    return chr(int(escape[2:], 16)) if escape[1] == "x" else str(json.loads(f'"{escape}"'))


_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+) ?(?:\w[^`]*)?$")
_CODE_START = re.compile(r"(?:(?:async +)?def |class |import |from \S+ import |@\w|\"\"\"|[\w, ]+(?::.+)?= )")


def read_code(text: str, entry: str = "") -> str | None:
    """The Python source that a reply gives, or None.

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
    """The widest run of lines round the last definition that parses, or else the definition as it is."""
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
