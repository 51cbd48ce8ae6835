"""Writing files whole or not at all, and in the style that they had."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from jingu.cli.reading import declared_encoding, decode_source, encode_source, given_encoding
from jingu.platform.errors import Invalid
from jingu.platform.text import choose_encoding
from jingu.sandbox.source import tidy


def restyle(text: str, old: bytes, *, python: bool) -> bytes:
    """Returns `text` with the encoding, byte-order mark, line endings and last newline of the content `old`."""
    before = decode_source(old, "The file", python=python)
    declared = declared_encoding(before) if python else None
    for encoding in filter(None, (declared, choose_encoding(old, given_encoding()).encoding)):
        with suppress(UnicodeError, LookupError):
            if tidy(raw := old.decode(encoding)) == before:
                break
    else:
        return encode_source(text, python=python)
    text = _with_line_endings(text, before, re.findall(r"\r\n|\r|\n", raw))
    if not python or declared_encoding(text) == declared:
        with suppress(UnicodeError):
            return ("\ufeff" * raw.startswith("\ufeff") + text).encode(encoding)
    return encode_source(text, python=python)


def _with_line_endings(text: str, before: str, endings: list[str]) -> str:
    """Gives each unchanged line the ending that it had, and the others the commonest one."""
    usual = Counter(endings).most_common(1)[0][0] if endings else "\n"
    lines = text.removesuffix("\n").split("\n")
    ends = [usual] * len(lines)
    if len(set(endings)) > 1:
        matcher = SequenceMatcher(None, before.split("\n")[: len(endings)], lines)
        for old, new, size in matcher.get_matching_blocks():
            ends[new : new + size] = endings[old : old + size]
    if not (text and before.endswith("\n")):
        ends[-1] = ""
    return "".join(line + end for line, end in zip(lines, ends, strict=True))


def replace_file(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """Writes a file. `mode` is for a new file. An old one keeps its own, and a link keeps pointing at it."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():
            # Such as /dev/stdout, which must be written to and never replaced.
            path.write_bytes(b"".join(chunks))
            return
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            try:
                if target.exists():
                    shutil.copymode(target, draft)
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from error
