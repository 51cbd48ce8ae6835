"""Looks messages up in gettext catalogues, which are keyed by the English text and read as they are."""

from __future__ import annotations

from functools import cache
from pathlib import Path

LANGUAGES = {"en": "English", "zh": "中文"}
_active = "en"
"""A process serves one owner, so it has one language, as with `gettext`."""


def activate(language: str) -> None:
    global _active
    _active = language


@cache
def translations(language: str) -> dict[str, str]:
    if language == "en":
        return {}
    import polib

    entries = polib.pofile(str(Path(__file__).with_name(f"{language}.po")))
    return {entry.msgid: entry.msgstr for entry in entries.translated_entries()}


def tr(english: str, /, **fields: object) -> str:
    """Translates a message and fills in its `{fields}`. A text that is not in the catalogue stays as it is."""
    text = translations(_active).get(english, english)
    return text.format(**fields) if fields else text


def tr_count(n: int, one: str, many: str, /, **fields: object) -> str:
    """Translates a message about `{n}` things. Catalogues hold only `many`, since Chinese has no plural."""
    return translations(_active).get(many, one if n == 1 else many).format(n=n, **fields)


def mark(english: str) -> str:
    """Marks a constant as a message, for `tr` to translate where it is used."""
    return english
