"""Applies a model's edits to a playbook's instructions. They are few and small, so most of it stays."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from jingu.platform.errors import Invalid
from jingu.platform.values import show
from jingu.skills import playbook

MOST_EDITS = 3
MOST_CHARS = 400
_OPERATIONS = ("replace", "insert_after", "delete", "append")


@dataclass
class Edit:
    op: str = field(metadata={"json_schema_extra": {"enum": list(_OPERATIONS)}})
    find: str = ""
    text: str = ""


def apply_edits(markdown: str, edits: Sequence[Edit]) -> str:
    """Raises `Invalid` with what the model should mend. The front matter is out of reach."""
    if not 0 < len(edits) <= MOST_EDITS:
        raise Invalid(f"Give `edits` as a list of 1 to {MOST_EDITS} edits.")
    head, _, old = playbook.split(markdown)
    new = old
    for number, edit in enumerate(edits, 1):
        try:
            new = _apply(new, edit)
        except Invalid as error:
            raise Invalid(f"Edit {number}: {error}") from error
    # The edits of a long text cannot reach half of it.
    if len(old) <= 8 * MOST_EDITS * MOST_CHARS:
        before, after = _words(old), _words(new)
        kept = sum(run.size for run in SequenceMatcher(None, before, after, False).get_matching_blocks())
        if 2 * kept < len(before):
            raise Invalid("The edits rewrite more than half of the playbook. Change less.")
    return head + new


def _apply(text: str, edit: Edit) -> str:
    if (op := edit.op) not in _OPERATIONS:
        raise Invalid(f"`op` must be one of: {', '.join(_OPERATIONS)}.")
    added = "" if op == "delete" else _checked("text", edit.text)
    if op == "append":
        return f"{text.rstrip()}\n{added}\n"
    found = _checked("find", edit.find).strip()
    if (times := text.count(found)) != 1:
        raise Invalid(f"{show(found, 80)} must stand once in the instructions, and stands {times} times.")
    start = text.index(found)
    end = start + len(found)
    line_start, line_end = text.rfind("\n", 0, start) + 1, (text + "\n").index("\n", end)
    if op == "insert_after":
        return f"{text[:line_end]}\n{added}{text[line_end:]}"
    if op == "delete" and text[line_start:line_end].strip() == found:
        return text[:line_start] + text[line_end + 1 :]
    return text[:start] + added.strip() + text[end:]


def _checked(name: str, value: str) -> str:
    if not value.strip() or len(value) > MOST_CHARS:
        raise Invalid(f"`{name}` must be text of at most {MOST_CHARS} characters.")
    return value.strip("\n")


def _words(text: str) -> list[str]:
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())
