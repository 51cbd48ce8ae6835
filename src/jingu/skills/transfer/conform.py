"""Writes front matter that keeps the Agent Skills rules, which are far stricter than what is read."""

from __future__ import annotations

import itertools
import json
import re
import unicodedata
from collections.abc import Container, Iterator
from typing import Any

from jingu.platform.values import clip
from jingu.skills import playbook

_LIMITS = {"description": 1024, "compatibility": 500}
_TEXT_KEYS = ("name", "description", "license", "compatibility", "allowed-tools")
_PLAIN = re.compile(r"[^\W\d_](?:[\w .,;/()'+*-]*[\w.)])?")
_TYPED = re.compile(r"(?i)y|n|yes|no|on|off|true|false|null")
_MAX_KEY = 100


def slug(text: str) -> str:
    """Returns the nearest name that Jingu and the format accept, or '' without a Latin letter or digit."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c)
    )
    return re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[:64].rstrip("-")


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name[: 63 - len(str(number))].rstrip('-')}-{number}"


def unused_names(name: str, taken: Container[str], first: int = 1) -> Iterator[str]:
    """Yields `name`, `name-2`, `name-3` and so on from number `first`, except those that are taken."""
    names = (numbered(name, number) for number in itertools.count(first))
    return (other for other in names if other not in taken)


def conforming(markdown: str, name: str) -> str:
    """Returns the text itself if it keeps the rules for a folder called `name`; otherwise with new front matter."""
    parts, given = playbook.split(markdown), playbook.front_matter(markdown)
    fields = _fields(given, name, playbook.describe(markdown))
    if _trimmed(given) == _trimmed(fields) and _is_strict(parts, given):
        return markdown
    return head(fields) + parts.rest


def head(fields: dict[str, Any]) -> str:
    lines = [f"{key}: {_scalar(fields[key])}" for key in _TEXT_KEYS if key in fields]
    if metadata := fields.get("metadata"):
        lines += ["metadata:", *(f"  {_scalar(key)}: {_scalar(value)}" for key, value in metadata.items())]
    return "\n".join(["---", *lines, "---", ""])


def short_description(description: str, name: str) -> str:
    return clip(description.strip(), _LIMITS["description"]) or f"The skill {name}."


def _trimmed(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value.strip() if isinstance(value, str) else value for key, value in fields.items()}


def _fields(given: dict[str, Any], name: str, description: str) -> dict[str, Any]:
    """Keys that the format does not know move to `metadata`, which holds only text."""
    fields: dict[str, Any] = {"name": name, "description": short_description(description, name)}
    if license_ := _flat(given.get("license", "")).strip():
        fields["license"] = license_
    if needs := _flat(given.get("compatibility", "")).strip():
        fields["compatibility"] = clip(needs, _LIMITS["compatibility"])
    if tools := playbook.allowed_tools(given):
        fields["allowed-tools"] = " ".join(tools)
    own = given.get("metadata") or {}
    others = [(key, value) for key, value in given.items() if key not in (*_TEXT_KEYS, "metadata")]
    metadata: dict[str, str] = {}
    for key, value in [*(own.items() if isinstance(own, dict) else [("metadata", own)]), *others]:
        key, number = key[:_MAX_KEY], 1
        while (free := key if number == 1 else f"{key}-{number}") in metadata:
            number += 1
        metadata[free] = _flat(value)
    return {**fields, "metadata": metadata} if metadata else fields


def _flat(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and not _TYPED.fullmatch(text) and "---" not in text:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    quoted = "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
    # Some readers end the front matter at any three hyphens, even inside a value.
    return quoted.replace("---", "-\\x2d\\x2d")


def _is_strict(parts: playbook.Parts, given: dict[str, Any]) -> bool:
    """Returns whether a strict reader gets the same: no flow style, anchors, tags, repeated keys or overlong values."""
    import yaml

    if parts.head != f"---\n{parts.front}---\n" or "---" in parts.front or "\t" in parts.front:
        return False
    if any(len(given.get(key, "")) > limit for key, limit in _LIMITS.items()):
        return False
    try:
        events = list(yaml.parse(parts.front, yaml.BaseLoader))
        if any(getattr(event, mark, None) for event in events for mark in ("anchor", "tag", "flow_style")):
            return False
        scalars = sum(isinstance(event, yaml.ScalarEvent) for event in events)
        written = 2 * len(given) + (2 * len(given["metadata"]) - 1 if "metadata" in given else 0)
        # The safe loader gives numbers and dates their types, and the format wants text.
        return scalars == written and bool(yaml.safe_load(parts.front) == given)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return False
