"""Cleans and compares sentences."""

from __future__ import annotations

import unicodedata

from jingu.memory.scrub import REMOVED, scrub
from jingu.platform.language import mark, tr
from jingu.platform.search.words import terms
from jingu.platform.security.masking import MASKED, Mask
from jingu.platform.values import clip, printable

WITHHELD = mark("Part of it was not kept: phone, ID and card numbers, passwords and tokens never are.")


def clean(text: str, mask: Mask, limit: int) -> str:
    """Masks secrets, removes personal numbers, and cuts the text to `limit`, ready to store."""
    return clip(scrub(printable(mask(text[: 2 * limit]))).strip(), limit)


def withheld(cleaned: str) -> str:
    """Returns what to tell the owner if `clean` took something out of a text, or ''."""
    return tr(WITHHELD) if REMOVED in cleaned or MASKED in cleaned else ""


def one_line(text: str) -> str:
    return " ".join(text.split())


def same(one: str, other: str) -> bool:
    """Checks whether two sentences are identical but for case, spacing and the final stop."""
    return _plain(one) == _plain(other)


def repeats(text: str, said: str) -> bool:
    """Checks whether `text` contains nearly all the terms of `said`."""
    wanted = terms(said)
    return bool(wanted) and len(wanted & terms(text)) >= 0.8 * len(wanted)


def _plain(text: str) -> str:
    return one_line(unicodedata.normalize("NFKC", text)).casefold().rstrip(".!。")
