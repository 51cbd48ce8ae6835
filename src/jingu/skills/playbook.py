"""Playbooks: the text of a `SKILL.md`, read as people really write it. Nothing here refuses a text."""

from __future__ import annotations

import re
import textwrap
from typing import Any, NamedTuple

from jingu.sandbox.source import tidy

_MAX_YAML = 64 << 10
"""PyYAML's parser is slow, so longer front matter is read as plain `key: text` entries."""
_MAX_GROWTH = 16
"""How many times its own size aliases may make a text."""
_MAX_DEPTH = 20
_OPENING = re.compile(r"\s*(<!--(?:(?!-->).)*+-->\s*)?-{3,}[ \t]*\n", re.DOTALL)
_CLOSING = re.compile(r"^(?:-{3,}|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_KEY = re.compile(
    r"""^("[^"\n]*"|'[^'\n]*'|\w[\w.-]*+|<<)[ \t]*[:：](?!//)""",
    re.MULTILINE,
)
_KNOWN = re.compile(r"^[ \t]*[\"']?(?:name|description)[\"']?[ \t]*[:：]", re.MULTILINE | re.IGNORECASE)
_PROSE = ("name", "description")
_QUOTES = {'"': '"', "'": "'", "“": "”"}


class Parts(NamedTuple):
    head: str
    """All up to the end of the front matter, or ''. With `rest`, it is the whole text."""
    front: str
    """What stands between the fences."""
    rest: str


def split(markdown: str) -> Parts:
    text = tidy(markdown)
    if opening := _OPENING.match(text):
        start = opening.end()
        closing = _CLOSING.search(text, start)
        if closing and _is_front(text[start : closing.start()]):
            return Parts(text[: closing.end()], text[start : closing.start()], text[closing.end() :])
        if not closing and _KNOWN.match(text, start):
            # The closing fence was forgotten, so the first empty line stands for it.
            end = text.find("\n\n", start) + 1 or len(text)
            return Parts(text[:end], text[start:end], text[end:])
    return Parts("", "", text)


def _is_front(text: str) -> bool:
    """Returns whether this is front matter. A text may also open with a horizontal rule."""
    return not text.strip() or bool(_KNOWN.search(text) or _KEY.match(text.lstrip()))


def body(markdown: str) -> str:
    """Returns the instructions, without the front matter."""
    return split(markdown).rest.strip("\n")


def front_matter(markdown: str) -> dict[str, Any]:
    """Returns every key of the front matter. Scalars stay as written: `1.10`, `no` and dates are text."""
    # Text pasted from a web page has no-break spaces, which YAML does not count as spaces.
    front = textwrap.dedent(split(markdown).front.replace("\xa0", " "))
    entries = _entries(front)
    whole = _yaml(front)
    fields: dict[str, Any] = whole if isinstance(whole, dict) else {}
    for key, raw in entries.items():
        if not isinstance(whole, dict):
            alone = _yaml(f"key: {raw.expandtabs(2)}") if len(front) <= _MAX_YAML else None
            fields[key] = alone["key"] if isinstance(alone, dict) and len(alone) == 1 else _as_text(raw)
        if key.lower() in _PROSE and key in fields and _misread(fields[key], raw):
            fields[key] = _as_text(raw)
        if key.lower() == "name" and not isinstance(whole, dict):
            # A broken line after the name is no part of it.
            fields[key] = _as_text(raw.strip().partition("\n")[0].partition(" # ")[0])
    return {
        key.lower() if key.lower() in _PROSE and key.lower() not in fields else key: value
        for key, value in fields.items()
    }


def describe(markdown: str) -> str:
    """Returns the description in the front matter, or else the first line of prose, or else the first heading."""
    given = front_matter(markdown).get("description")
    if isinstance(given, str) and given.strip():
        return given.strip()
    lines = [line.strip() for line in body(markdown).split("\n") if re.search(r"\w", line)]
    prose = (line for line in lines if not line.startswith(("#", "<", "```", "![", "[![", "|")))
    return next(prose, lines[0].lstrip("# ") if lines else "")


def allowed_tools(fields: dict[str, Any]) -> list[str]:
    """Returns the tools in a list, or in text with spaces or commas. `Bash(git add:*)` is one tool."""
    given = fields.get("allowed-tools", "")
    text = " ".join(map(str, given)) if isinstance(given, list | dict) else given
    return re.findall(r"""(?:\([^()]*\)|[^\s,\[\]"'])+""", text)


def _entries(front: str) -> dict[str, str]:
    """Returns the raw text after each top-level key."""
    keys = list(_KEY.finditer(front))
    ends = [key.start() for key in keys[1:]] + [len(front)]
    return {key[1].strip("\"'"): front[key.end() : end] for key, end in zip(keys, ends, strict=False)}


def _misread(value: Any, raw: str) -> bool:
    """Returns whether YAML misreads a value, as it takes `[Beta]` for a list and `#12` for a comment."""
    if not isinstance(value, str):
        return True
    return not raw.lstrip().startswith(('"', "'", "|", ">")) and bool(re.search(r"[ \t]#\w", raw))


def _as_text(raw: str) -> str:
    lines = [line.strip() for line in raw.split("\n") if line.strip() and not line.startswith("# ")]
    if lines and re.fullmatch(r"[|>][+\d-]*", lines[0]):
        return ("\n" if lines[0][0] == "|" else " ").join(lines[1:])
    text = " ".join(lines)
    return text[1:-1] if len(text) > 1 and _QUOTES.get(text[0]) == text[-1] else text


def _nests_deeply(text: str) -> bool:
    """Returns whether brackets nest too deeply for PyYAML, whose scanner takes quadratic time on them."""
    depth = 0
    for bracket in re.findall(r"[][{}]", text):
        depth = depth + 1 if bracket in "[{" else max(0, depth - 1)
        if depth > _MAX_DEPTH:
            return True
    return False


def _yaml(text: str) -> Any:
    """Parses YAML. Returns None if it is invalid, or if its aliases would blow it up."""
    if not text.strip() or len(text) > _MAX_YAML or _nests_deeply(text):
        return None
    import yaml

    room = _MAX_GROWTH * len(text)

    def build(node: Any, depth: int) -> Any:
        nonlocal room
        room -= 4 + (len(node.value) if isinstance(node.value, str) else 0)
        if room < 0 or depth > _MAX_DEPTH:
            raise ValueError
        if isinstance(node, yaml.MappingNode):
            # Only text can be a key: `{{NAME}}` is a template's placeholder.
            if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
                raise ValueError
            return {build(key, depth + 1): build(value, depth + 1) for key, value in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [build(item, depth + 1) for item in node.value]
        # JSON writers spell one emoji as two escapes, which PyYAML leaves apart.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return None if root is None else build(root, 0)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return None
