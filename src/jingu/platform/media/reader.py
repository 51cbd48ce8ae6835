"""The child process that reads a PDF, a Word file, a workbook or a picture: bytes in, one JSON object out.

It is run by path and imports nothing of Jingu's, which keeps it small. Each reader stops once it has
more than `limit` characters.
"""

from __future__ import annotations

import base64
import csv
import datetime
import io
import json
import re
import resource
import sys
import unicodedata
import zipfile
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from xml.parsers import expat

if TYPE_CHECKING:
    from PIL.Image import Image as Picture
    from pypdf import PdfReader

PICTURE_BYTES = 1_000_000
TOO_BIG = "it unpacks to more than I may hold in memory. Send a part of it, or a smaller copy."
_ORIENTATION = 0x0112
_WORD = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_HIDDEN = ("Fallback", "moveFrom", "del", "pPrChange", "tabs")
"""A second copy of a text box, what tracked changes removed, and tab stops."""


class Refused(Exception):
    pass


def _open_pdf(data: bytes) -> PdfReader:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(data))
    # Many files are encrypted only to limit printing, and open with an empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Refused("it is encrypted. Send a copy without the password.")
    return reader


def pdf_pages(data: bytes, limit: int, _: str) -> int:
    return len(_open_pdf(data).pages)


def pdf(data: bytes, limit: int, start: str) -> str:
    import pypdf

    reader = _open_pdf(data)
    pages, size, read, broken = [], 0, 0, 0
    last, first = len(reader.pages), int(start) if start.isdecimal() else 1
    if start and not (start.isdecimal() and 1 <= first <= last):
        raise Refused(f"its pages are 1 to {last}.")
    for number in range(first, last + 1):
        try:
            text = _plain_letters(reader.pages[number - 1].extract_text().strip())
            read += bool(text)
            text = f"[Page {number} of {last}]\n{text}" if text and last > 1 else text
        except (MemoryError, pypdf.errors.LimitReachedError):
            raise Refused(TOO_BIG) from None
        except Exception:  # noqa: BLE001 - one bad page need not cost the others
            text, broken = f"[Page {number} is damaged.]", broken + 1
        pages.append(text or f"[Page {number} has no text. It may be scanned.]")
        # The parsed pages and their pictures would add up.
        reader.resolved_objects.clear()
        if read and (size := size + len(pages[-1])) > limit:
            break
    if not read and (broken or not pages):
        raise ValueError("no page can be read")
    if not read:
        raise Refused(
            "it has no text, so it is probably scanned. Send its pages as pictures, or run OCR on it."
        )
    return "\n\n".join(pages)


def _plain_letters(text: str) -> str:
    """Fonts in PDFs often give ligatures for letters, and radicals for the characters that they look like."""
    return "".join(
        unicodedata.normalize("NFKC", c) if "\ufb00" <= c <= "\ufb06" or "\u2f00" <= c <= "\u2fdf" else c
        for c in text
    )


class _WordText:
    """Collects text as the XML streams past. A table's row becomes a line."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = self._hidden = self._cells = 0
        self._in_text = False

    def add(self, text: str) -> None:
        if not self._hidden:
            self.pieces.append(text)
            self.size += len(text)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        space, _, name = tag.rpartition(" ")
        self._hidden += name in _HIDDEN
        self._in_text = name == "t"
        if space not in _WORD:
            return
        value = attributes.get(f"{space} val", "")
        if name == "tc":
            self._cells += 1
            self.add("| ")
        elif name == "numId" and value != "0":
            self.add("- ")
        elif name in _SIGNS:
            self.add(" " if self._cells else _SIGNS[name])

    def end(self, tag: str) -> None:
        space, _, name = tag.rpartition(" ")
        self._hidden -= name in _HIDDEN
        self._in_text = False
        if space in _WORD:
            self._cells -= name == "tc"
            if name == "p":
                self.add(" " if self._cells else "\n")
            elif name == "tr":
                self.add("| " if self._cells else "|\n")

    def text(self, text: str) -> None:
        if self._in_text:
            self.add(text)


def office(data: bytes, limit: int, start: str) -> str:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise Refused("it is encrypted. Send a copy without the password.")
    return _workbook(data, limit, start) if "xl/workbook.xml" in archive.namelist() else _docx(archive, limit)


def _workbook(data: bytes, limit: int, start: str) -> str:
    """Returns each sheet as CSV, with every row's number before it."""
    # openpyxl would import these if it could, and they would take most of the memory.
    sys.modules["numpy"] = sys.modules["PIL"] = None  # type: ignore[assignment]
    import openpyxl  # type: ignore[import-untyped]

    values, formulas = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only, keep_links=False)
        for only in (True, False)
    )
    names = [sheet.title for sheet in values.worksheets]
    folded = [name.strip().casefold() for name in names]
    if start and start.casefold() not in folded:
        raise Refused(f"its sheets are {', '.join(names)}.")
    text = io.StringIO()
    text.write(
        f"[Sheets: {', '.join(names)}. Each row is its number, then its cells as CSV from column A.]\n"
    )
    writer = csv.writer(text, lineterminator="\n")
    for name in names[folded.index(start.casefold()) if start else 0 :]:
        text.write(f"\n[Sheet {name}{'' if values[name].sheet_state == 'visible' else ' (hidden)'}]\n")
        # Many programs record a wrong size, which would hide rows.
        values[name].reset_dimensions()
        formulas[name].reset_dimensions()
        for number, rows in enumerate(zip(values[name].rows, formulas[name].rows, strict=True), 1):
            cells = [_cell(*pair) for pair in zip(*rows, strict=True)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                text.write(f"{number}: ")
                writer.writerow(cells)
            if text.tell() > limit + 1:
                return text.getvalue()
    return text.getvalue()


def _cell(cell: Any, written: Any) -> str:
    value = cell.value
    if value is None:
        # A program other than a spreadsheet leaves a formula with no value. One that gives "" has the type "str".
        uncalculated = written.data_type == "f" and cell.data_type != "str"
        return f"{getattr(written.value, 'text', written.value)} [not calculated]" if uncalculated else ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format and not re.search(r'"[^"]*%|\\%', cell.number_format):
            return f"{value * 100:.15g}%"
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    return str(value)


def _docx(archive: zipfile.ZipFile, limit: int) -> str:
    names, words = archive.namelist(), _WordText()
    bodies = [name for name in names if name.startswith("word/document") and name.endswith(".xml")]
    if not bodies:
        raise Refused("its format is not supported. I read text, docx, xlsx and pdf files.")
    for name in (min(bodies), *(n for n in ("word/footnotes.xml", "word/endnotes.xml") if n in names)):
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler, parser.EndElementHandler = words.start, words.end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = words.text, _no_doctype
        with archive.open(name) as part:
            while words.size <= 2 * limit:
                parser.Parse(chunk := part.read(65536), not chunk)
                if not chunk:
                    break
    if not (text := "".join(words.pieces).strip()) and any("/media/" in name for name in names):
        raise Refused("it has only pictures, so it is probably scanned. Send them as pictures.")
    return text


def _no_doctype(*_: object) -> None:
    raise ValueError("Word writes no document type, and entities can expand without end")


def picture(data: bytes, limit: int, _: str) -> dict[str, str]:
    """Returns the picture upright, at most `limit` pixels a side, and without its time and place."""
    # Where memory is short, a smaller picture is better than none.
    for side in (limit, limit * 3 // 4):
        with suppress(MemoryError):
            return _picture(data, side)
    return _picture(data, limit // 2)


def _picture(data: bytes, limit: int) -> dict[str, str]:
    from PIL import Image, ImageOps

    try:
        image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "GIF", "WEBP", "BMP"))
    except Image.DecompressionBombError:
        raise Refused(TOO_BIG) from None
    photo, scale = image.format in ("JPEG", "MPO"), min(1.0, limit / max(image.size))
    width, height = image.size
    # A JPEG can be decoded at a fraction of its size.
    image.draft("RGB", (max(1, int(width * scale * 0.9)), max(1, int(height * scale * 0.9))))
    try:
        image.load()
    except OSError as error:
        # Decoders report a lack of memory as a broken file.
        if width * height > 4_000_000 and "truncated" not in str(error):
            raise MemoryError from None
        raise
    flat = _flattened(image, (max(1, round(width * scale)), max(1, round(height * scale))))
    flat.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    image.close()
    ImageOps.exif_transpose(flat, in_place=True)
    kind = "jpeg" if photo else "png"
    while True:
        flat.save(saved := io.BytesIO(), kind, quality=85)
        if saved.tell() <= PICTURE_BYTES:
            return {"media_type": f"image/{kind}", "data": base64.b64encode(saved.getvalue()).decode()}
        if kind == "jpeg":
            flat.thumbnail((max(flat.size) * 3 // 4,) * 2)
        kind = "jpeg"


def _flattened(image: Picture, size: tuple[int, int]) -> Picture:
    """Flattens an image onto white at this size. It works in strips, to avoid copying it twice."""
    from PIL import Image

    flat, step = Image.new("RGB", size), image.height / size[1]
    for top in range(0, size[1], 16):
        bottom = min(size[1], top + 16)
        # With a margin for the filter, so that no seam shows.
        first, last = max(0, int((top - 4) * step)), min(image.height, int((bottom + 4) * step) + 1)
        strip = image.crop((0, first, image.width, last))
        if strip.mode.startswith("I"):
            strip = strip.point(lambda value: value / 256).convert("L")
        strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        box = (0, top * step - first, strip.width, min(strip.height, bottom * step - first))
        flat.paste(strip.convert("RGB").resize((size[0], bottom - top), box=box), (0, top))
    return flat


def main() -> None:
    read = {"pdf": pdf, "pdf_pages": pdf_pages, "office": office, "picture": picture}[sys.argv[1]]
    size, limit, memory, seconds = map(int, sys.argv[2:6])
    for kind, most in (
        (resource.RLIMIT_DATA, memory),
        (resource.RLIMIT_CPU, seconds + 1),
        (resource.RLIMIT_FSIZE, 0),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, most))
    answer: dict[str, object]
    try:
        answer = {"result": read(sys.stdin.buffer.read(size), limit, json.loads(sys.argv[6]))}
    except Refused as refusal:
        answer = {"why": str(refusal)}
    except MemoryError:
        answer = {"why": TOO_BIG}
    except ImportError as error:
        answer = {"why": f"the library {error.name} does not load. Install Jingu again."}
    except Exception:  # noqa: BLE001 - parsers fail in every way on damaged files
        answer = {"why": "it is damaged or incomplete. Save or export it again."}
    sys.stdout.write(json.dumps(answer))


if __name__ == "__main__":
    main()
