"""Applies a model's edits to a prompt or a playbook. They are few and bounded, so the owner's text mostly stays."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from jingu.platform.errors import Invalid
from jingu.platform.values import show

_OPERATIONS = ("replace", "insert_after", "insert_before", "delete", "append")
_LONGEST_COMPARED = 20_000


@dataclass
class Edit:
    op: str = field(metadata={"json_schema_extra": {"enum": list(_OPERATIONS)}})
    find: str = ""
    through: str = ""
    text: str = ""


@dataclass(frozen=True)
class Bounds:
    edits: int
    characters: int

    def explain(self) -> str:
        """Tells a model how to write edits."""
        return (
            "`op` is replace, delete, insert_after or insert_before (new lines below or above the line with `find`), "
            "or append (no `find`). `find` is copied exactly, and stands once in the text. To replace or delete a long "
            "stretch, give its first words as `find` and its last as `through`. Edits apply in order. "
            f"At most {self.edits} edits, and {self.characters:,} characters in each `find` and `text`."
        )

    def check_count(self, edits: Sequence[Edit]) -> None:
        if not 0 < len(edits) <= self.edits:
            raise Invalid(f"Give `edits` as a list of 1 to {self.edits} edits.")

    def apply(self, text: str, edit: Edit, number: int) -> str:
        """Returns the edited text. Raises `Invalid` with what the model should mend."""
        try:
            return self._apply(text, edit)
        except Invalid as error:
            raise Invalid(f"Edit {number}: {error}") from error

    def _apply(self, text: str, edit: Edit) -> str:
        if (op := edit.op) not in _OPERATIONS:
            raise Invalid(f"`op` must be one of: {', '.join(_OPERATIONS)}.")
        added = "" if op == "delete" else self._checked("text", edit.text)
        if op == "append":
            return f"{text.rstrip()}\n{added}" + "\n" * text.endswith("\n")
        found = self._checked("find", edit.find).strip()
        if (times := text.count(found)) != 1:
            raise Invalid(f"{show(found, 80)} must stand once in the text, and stands {times} times.")
        start = text.index(found)
        end = start + len(found)
        if last := edit.through.strip():
            if last not in text[start:]:
                raise Invalid(f"{show(last, 80)} does not stand after `find`.")
            end = max(end, text.index(last, start) + len(last))
        line_start, line_end = text.rfind("\n", 0, start) + 1, (text + "\n").index("\n", end)
        if op == "insert_after":
            return f"{text[:line_end]}\n{added}{text[line_end:]}"
        if op == "insert_before":
            return f"{text[:line_start]}{added}\n{text[line_start:]}"
        if op == "delete" and text[line_start:line_end].strip() == text[start:end]:
            return text[:line_start] + text[line_end + 1 :]
        return text[:start] + added.strip() + text[end:]

    def _checked(self, name: str, value: str) -> str:
        if not value.strip() or len(value) > self.characters:
            raise Invalid(f"`{name}` must be text of at most {self.characters:,} characters.")
        return value.strip("\n")


def check_mostly_kept(old: str, new: str, *, free_words: int = 0) -> None:
    """Raises `Invalid` if over half of the words are gone. Up to `free_words` may always go."""
    before, after = _words(old), _words(new)
    if len(old) <= _LONGEST_COMPARED:
        kept = sum(run.size for run in SequenceMatcher(None, before, after, False).get_matching_blocks())
    else:
        kept = len(after)
    if len(before) - kept > max(free_words, len(before) / 2):
        raise Invalid("The edits rewrite more than half of the text. Change less.")


def _words(text: str) -> list[str]:
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())
