"""Bytes to text, for files and pages from anywhere."""

from __future__ import annotations

import codecs
import re

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARED = re.compile(rb"""<(?:\?xml|meta)[^>]*?(?:encoding|charset)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def decode(data: bytes, charset: str | None = None) -> str:
    """Goes by the BOM, then the charset given or declared in markup, then by what the bytes look like."""
    for bom, name in _BOMS:
        if data.startswith(bom):
            return data.decode(name, "replace")
    if not charset and (declared := _DECLARED.search(data[:1024])):
        charset = declared[1].decode()
    if charset:
        try:
            return data.decode("gb18030" if charset.lower() in ("gb2312", "gbk") else charset, "replace")
        except (LookupError, ValueError):
            pass
    head = data[:200]
    if head.count(0) > len(head) // 4:
        return data.decode(
            "utf-16-be" if head[::2].count(0) > head[1::2].count(0) else "utf-16-le", "replace"
        )
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("gb18030" if _looks_chinese(data) else "cp1252", "replace")


def _looks_chinese(data: bytes) -> bool:
    # Common Chinese characters are pairs of high bytes; accented Latin letters mostly stand alone.
    runs = re.findall(rb"[\x80-\xff]+", data[:65536])
    return sum(len(run) for run in runs if len(run) > 1) > 2 * sum(len(run) == 1 for run in runs)
