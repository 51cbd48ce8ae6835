"""Decodes the bytes of files and pages. chardet names the encoding of those that are not Unicode."""

from __future__ import annotations

import codecs
import re
from itertools import islice
from typing import NamedTuple

from jingu.platform.errors import Invalid

BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_DECLARED = re.compile(rb"""<(?:\?xml|meta)[^>]*?(?:encoding|charset)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_NON_ASCII_PHRASE = re.compile(rb"[ -~]{0,16}+((?:[\x80-\xff]++[0-9@-~]?)++)[\n\r -~]{0,16}")
_PREFERRED = ("cp1252", "gb18030")
"""A few letters fit many encodings about equally well. These two win a close call."""
_COMMON = (*_PREFERRED, "cp1251", "cp932", "big5hkscs", "utf-8", "utf-16-le", "utf-16-be")
_RARE = ("cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r", "euc_jis_2004", "cp949")
"""These win only when the evidence for them is clear."""


class Detected(NamedTuple):
    encoding: str
    doubt: str = ""
    """Why the encoding may be another, as the end of a sentence about the file."""


def decode(data: bytes, charset: str | None = None) -> str:
    """Returns the likeliest text, for bytes that nobody can be asked about. A BOM outranks `charset`."""
    named = None if data.startswith(tuple(BOMS)) else codec_named(charset)
    return data.decode(named or detect_encoding(data).encoding, "replace").removeprefix("\ufeff")


def decode_file(data: bytes, name: str, encoding: str | None = None, *, remedy: str) -> str:
    """Returns a user's file as text, or raises `Invalid`. `remedy` says how to give the encoding."""
    encoding, doubt = choose_encoding(data, encoding)
    if doubt:
        raise Invalid(f"{name} {doubt}. {remedy}")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Invalid(f"{name} is not in {encoding}: line {line} has other bytes. {remedy}") from None


def choose_encoding(data: bytes, given: str | None) -> Detected:
    """Returns the encoding that the user gave, or else the one detected. Raises `Invalid` for an unknown name."""
    if not given:
        return detect_encoding(data)
    if not (encoding := codec_named(given)):
        raise Invalid(f"There is no encoding {given!r}. Try utf-8, gbk, big5, shift_jis, cp1251 or cp1252.")
    return Detected(encoding)


def codec_named(name: str | None) -> str | None:
    """Returns Python's name for a text encoding, or None if there is no such encoding."""
    try:
        b"\xff".decode(name or "", "replace")
        found = codecs.lookup(name or "").name
    except (LookupError, ValueError):
        return None
    return "gb18030" if found in ("gb2312", "gbk") else found


def detect_encoding(data: bytes) -> Detected:
    """Returns the encoding of text, which may be cut short."""
    for bom, name in BOMS.items():
        if data.startswith(bom):
            return Detected(name)
    maybe_utf16 = b"\0" in data[:200]
    declared = (found := _DECLARED.search(data[:1024])) and codec_named(found[1].decode())
    if declared and declared.startswith("iso2022"):  # It is written in ASCII.
        return Detected(declared)
    if not maybe_utf16 and _is_utf8(data):
        return Detected("utf-8")
    if declared:
        return Detected(declared)
    if utf16 := _plain_utf16(data):
        return Detected(utf16)
    # Repeats and plain ASCII, as in most tables, would drown the few words that show the encoding.
    phrases: dict[bytes, bytes] = {}
    for found in islice(_NON_ASCII_PHRASE.finditer(data), 20_000):
        phrases.setdefault(found[1], found[0])
    if not (scores := _scores(data if maybe_utf16 else b"".join(phrases.values()))):
        return Detected("utf-8", "" if _is_utf8(data) else "is in no encoding that can be detected")
    clear = max(0.04, *(2 * scores.get(name, 0) for name in _PREFERRED))
    best, *others = sorted(scores, key=lambda name: (name in _RARE and scores[name] <= clear, -scores[name]))
    if best in _PREFERRED:
        return Detected(best)
    text = data[:100_000].decode(best, "replace")
    close = [name for name in others if scores[name] * 1.2 > scores[best]]
    rivals = [name for name in close[:3] if data[:100_000].decode(name, "replace") != text]
    if rivals or scores[best] < 0.01:
        return Detected(best, f"is not UTF-8, and may be in {', '.join([best, *rivals])} or another encoding")
    return Detected(best)


def _is_utf8(data: bytes) -> bool:
    """Returns whether the bytes are UTF-8, apart from a few damaged ones such as logs have."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    return data.isascii() or len(text) - len(text.encode("ascii", "ignore")) > 5 * damaged


def _scores(sample: bytes) -> dict[str, float]:
    import chardet

    found = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_COMMON + _RARE,
        compat_names=False,
        no_match_encoding=None,
    )
    scores = {each["encoding"]: each["confidence"] for each in found if each["encoding"]}
    return {name: score * 1.25 + 0.002 if name in _PREFERRED else score for name, score in scores.items()}


def _plain_utf16(data: bytes) -> str | None:
    """Returns the byte order of Western or Chinese UTF-16 with no BOM. chardet misses it in a short file."""
    for name in ("utf-16-le", "utf-16-be"):
        text = data[:4096].decode(name, "replace")
        if re.fullmatch("[\t-\r -\u00ff]+|(?=.*[\n ，。])[\t-\r -~\u2010-\u9fff\uff00-\uff5e]+", text):
            return name
    return None
