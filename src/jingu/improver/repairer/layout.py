"""Keeps the author's comments, formatting, line endings and encoding through a model's rewrite."""

from __future__ import annotations

import ast
import codecs
import io
import re
import tokenize
from collections import Counter
from collections.abc import Hashable
from difflib import SequenceMatcher

from jingu.improver.syntax import digest, docstrings, parse
from jingu.platform.errors import Invalid
from jingu.platform.text import decode

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_BOMS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_ENCODINGS = ("utf-8", "cp1252", "gb18030")


def keep_comments(old: str, new: str) -> str:
    """Returns `new` with the old spelling of each line that means the same, and the comments that it dropped."""
    try:
        meaning = digest(parse(new))
        merged = _merge(old, new)
        return merged if digest(parse(merged)) == meaning else new
    except (SyntaxError, tokenize.TokenError):
        return new


def _merge(old: str, new: str) -> str:
    """Aligns the lines of code. Each brings the comments and blank lines above it."""
    (old_keys, old_units), (new_keys, new_units) = _units(old), _units(new)
    parts = []
    for tag, i, j, k, m in SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes():
        if tag == "equal":
            parts += [above + code for above, code in old_units[i:j]]
        elif tag == "replace":
            above, code = new_units[k]
            parts += [old_units[i][0] or above, code, *map("".join, new_units[k + 1 : m])]
        elif tag == "insert":
            # The model's copy of a comment may have moved here, while the author's stays on the next line.
            following = old_units[i][0] if i < len(old_units) else ""
            parts += [code if above == following else above + code for above, code in new_units[k:m]]
    return "".join(parts)


def _units(source: str) -> tuple[list[Hashable], list[tuple[str, str]]]:
    """Splits a source into logical lines. Returns the meaning of each, and the text above it and of it."""
    lines = io.StringIO(source).readlines()
    prose = {
        node.lineno
        for node in docstrings(parse(source))
        if not lines[node.lineno - 1][: node.col_offset].strip()
    }
    keys: list[Hashable] = []
    units: list[tuple[str, str]] = []
    tokens: list[tokenize.TokenInfo] = []
    done = 0
    layout = (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.NEWLINE:
            if tokens and tokens[0].start[0] not in prose:
                first, last = tokens[0].start[0] - 1, token.start[0]
                keys.append((tokens[0].start[1], _meaning(tokens)))
                units.append(("".join(lines[done:first]), "".join(lines[first:last])))
                done = last
            tokens = []
        elif token.type not in layout:
            tokens.append(token)
    return [*keys, None], [*units, ("".join(lines[done:]), "")]


def _meaning(tokens: list[tokenize.TokenInfo]) -> str:
    """Spells a logical line so that spacing, the kind of quotes and trailing commas do not count."""
    words = []
    for token in tokens:
        try:
            words.append(
                repr(ast.literal_eval(token.string)) if token.type == tokenize.STRING else token.string
            )
        except (ValueError, SyntaxError):
            words.append(token.string)
    return re.sub(r" , ([])}])", r" \1", " ".join(words))


def as_saved(old: bytes, new: str, path: str) -> bytes:
    """Encodes the edited text, whose lines end in LF, as the old file was saved. Raises `Invalid` if it cannot."""
    text = decode(old)
    bom, encodings = next(((b, (name,)) for b, name in _BOMS if old.startswith(b)), (b"", _ENCODINGS))
    for encoding in encodings:
        if bom + text.encode(encoding, "replace") == old:
            try:
                return bom + _with_old_endings(text, new).encode(encoding)
            except UnicodeEncodeError:
                break
    raise Invalid(f"The edit cannot be saved in the encoding of {path}. Write only ASCII in it.")


def _with_old_endings(old: str, new: str) -> str:
    """Gives unchanged lines the endings that they had, and other lines the usual one."""
    if "\r" not in old:
        return new
    before = _LINE.findall(old)
    usual = Counter(ending for _, ending in before if ending).most_common(1)[0][0]
    lines = new.split("\n")
    endings = [usual] * len(lines)
    for i, k, size in SequenceMatcher(None, [line for line, _ in before], lines).get_matching_blocks():
        endings[k : k + size] = [ending or usual for _, ending in before[i : i + size]]
    endings[-1] = ""
    return "".join(line + ending for line, ending in zip(lines, endings, strict=True))
