"""Documents as text, and pictures as a model takes them. The bytes decide the format, not the name."""

from __future__ import annotations

import re

from jingu.platform.media.isolation import Unreadable, read_apart
from jingu.platform.models.types import Image
from jingu.platform.text import choose_encoding, decode
from jingu.platform.values import printable

MAX_CHARACTERS = 200_000
CUT = "[The text is cut here, because it is too long.]"
PICTURE_SIDE = 2000
"""The most that Anthropic takes once a conversation holds many pictures."""
UNSUPPORTED = "its format is not supported. I read text, docx, xlsx and pdf files."

_SUFFIXES = ("pdf", "docx", "xlsx", "xlsm")
_OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
_PICTURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4}.{4}.\0{3}", re.DOTALL)
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f\ufffd\ue000-\uf8ff]")


async def read_document(
    name: str, data: bytes, limit: int = MAX_CHARACTERS, encoding: str | None = None, *, start: str = ""
) -> str:
    """Returns the text of a PDF, a Word file, a workbook or any text file. Past `limit` characters it ends in `CUT`.

    `start` is the page or the sheet to begin at.
    Raises `Unreadable`, whose message names the file and says why.
    """
    suffix = name.rpartition(".")[2].lower()
    if data.startswith(b"%PDF-") or (suffix == "pdf" and b"%PDF-" in data[:1024]):
        text = await read_apart("pdf", name, data, limit, start)
    elif data.startswith(b"PK\3\4"):
        text = await read_apart("office", name, data, limit, start)
    elif data.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable(name, "it is encrypted. Send a copy without the password.")
    elif data.startswith((_OLD_OFFICE, b"{\\rtf")):
        raise Unreadable(name, "this older Office format is not supported. Save it as docx, xlsx or pdf.")
    elif data and suffix in _SUFFIXES:
        raise Unreadable(name, f"it is damaged, or not really a {suffix} file.")
    else:
        text = _text(name, data, limit, encoding)
    if not (text := printable(re.sub(r"\r\n?", "\n", text)).strip("\n")).strip():
        raise Unreadable(name, "it is empty.")
    return shorten(text, limit)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n{CUT}"


def is_document(name: str, head: bytes) -> bool:
    """Checks whether a file that starts so is a PDF or an Office file, by its bytes or else by its name."""
    return head.startswith((b"%PDF-", b"PK\3\4", _OLD_OFFICE)) or name.rpartition(".")[2].lower() in _SUFFIXES


def is_picture(data: bytes) -> bool:
    return bool(_PICTURE.match(data))


def picture_format(data: bytes) -> str:
    """Returns `jpeg`, `png`, `gif`, `webp` or `bmp`, or '' if the bytes are no picture."""
    formats = {b"\xff": "jpeg", b"\x89": "png", b"G": "gif", b"R": "webp", b"B": "bmp"}
    return formats[data[:1]] if is_picture(data) else ""


async def read_picture(name: str, data: bytes) -> Image:
    """Raises `Unreadable`."""
    if not is_picture(data):
        raise Unreadable(name, "its format is not supported. I see JPEG, PNG, GIF, WebP and BMP pictures.")
    image: Image = await read_apart("picture", name, data, PICTURE_SIDE)
    return image


def _text(name: str, data: bytes, limit: int, encoding: str | None) -> str:
    # No encoding takes more than eight bytes for what ends up as one character.
    head = data[: 8 * limit + 64]
    encoding, doubt = choose_encoding(head, encoding)
    text = decode(head, encoding)
    sample = text[:20_000]
    if is_picture(data) or len(_NOT_TEXT.findall(sample)) > len(sample) // 50 + 1:
        raise Unreadable(name, UNSUPPORTED)
    if doubt:
        raise Unreadable(name, f"it {doubt}. Save it as UTF-8, or use `jingu --encoding NAME chat -f FILE`.")
    return text
