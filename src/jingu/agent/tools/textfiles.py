"""Reads text files in pieces, and edits them without changing their encoding or line endings."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path

from jingu.platform.errors import Invalid
from jingu.platform.text import BOMS, choose_encoding, detect_encoding

PIECE_BYTES = 16_000


def _bom_and_encoding(head: bytes, given: str | None) -> tuple[bytes, str]:
    """Returns the BOM, and the encoding if it is given or the file's start shows it. Refuses a binary file."""
    for bom, name in BOMS.items():
        if head.startswith(bom):
            return bom, name
    if given:
        name = choose_encoding(head, given).encoding
        # These codecs would write a BOM that the file does not have.
        return b"", {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)
    if 0 not in head and not head.startswith(b"%PDF-"):
        return b"", ""
    if (name := detect_encoding(head).encoding).startswith("utf-16"):
        return b"", name
    raise Invalid("This is not a text file. run_python can open it.")


def _sure_encoding(data: bytes) -> str:
    encoding, doubt = detect_encoding(data)
    if doubt:
        raise Invalid(f"The file {doubt}. Call again with `encoding`.")
    return encoding


def read_piece(path: Path, offset: int, encoding: str | None = None) -> str:
    """Reads whole lines from byte `offset` (from the end if negative), and says where to read on."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        bom, encoding = _bom_and_encoding(file.read(1024), encoding)
        if size == len(bom):
            return "[The file is empty.]"
        newline = "\n".encode(encoding or "ascii")
        start = max(len(bom), size + offset if offset < 0 else offset)
        start -= (start - len(bom)) % len(newline)
        if start >= size:
            return f"[The file ends at byte {size}.]"
        if offset < 0 and start > len(bom):
            file.seek(start - len(newline))
            ends = _line_ends(file.read(PIECE_BYTES), newline)
            if ends and (first := start - len(newline) + ends[0]) < size:
                start = first
        file.seek(start)
        data = file.read(min(PIECE_BYTES, size - start))
    more = start + len(data) < size
    if more and (ends := _line_ends(data, newline)):
        data = data[: ends[-1]]
    decoder = codecs.getincrementaldecoder(encoding or _sure_encoding(data))("replace")
    text = decoder.decode(data, final=not more).replace("\r\n", "\n")
    end = start + len(data) - len(decoder.getstate()[0])
    if more:
        return f"[Bytes {start}-{end} of {size}. Read on with offset={end}.]\n{text}"
    return text if start == len(bom) else f"[Bytes {start}-{end} of {size}.]\n{text}"


def _line_ends(data: bytes, newline: bytes) -> list[int]:
    return [m.end() for m in re.finditer(re.escape(newline), data) if m.start() % len(newline) == 0]


def replace_once(data: bytes, old: str, new: str, encoding: str | None = None) -> bytes:
    """Returns `data` with its one `old` replaced. Every other byte stays as it is."""
    bom, encoding = _bom_and_encoding(data[:1024], encoding)
    encoding = encoding or _sure_encoding(data)
    errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    try:
        text = data[len(bom) :].decode(encoding, errors)
    except UnicodeError as error:
        raise Invalid(f"The file is damaged {encoding}, so an edit could lose text: {error}") from error
    if not old:
        raise Invalid("`old` is empty. Give the text to replace, or use write_file.")
    found = list(re.finditer("\r?\n".join(map(re.escape, re.split("\r?\n", old))), text))
    if not found:
        raise Invalid("`old` is not in the file. Read the file and copy the text exactly.")
    if len(found) > 1:
        raise Invalid(f"`old` is in the file {len(found)} times. Include more of the text around it.")
    start, end = found[0].span()
    nearest = re.search("\r?\n", text[start:]) or re.search("\r?\n", text)
    new = re.sub("\r?\n", nearest[0], new) if nearest else new
    try:
        return bom + (text[:start] + new + text[end:]).encode(encoding, errors)
    except UnicodeEncodeError as error:
        raise Invalid(
            f"The file is in {encoding}, which has no {error.object[error.start]!r}. "
            "Use other characters, or write_file to save it all as UTF-8."
        ) from error
