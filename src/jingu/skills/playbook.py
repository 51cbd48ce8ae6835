"""Playbooks: the text of a `SKILL.md`."""

from __future__ import annotations

import re


def describe(markdown: str) -> str:
    """The description in the front matter, or else the first line of prose."""
    found = re.search(r"^description:\s*(.+)$", markdown, re.MULTILINE) or re.search(
        r"^[^#\-\s].*", markdown, re.M
    )
    return found[found.lastindex or 0].strip(" \"'") if found else ""
