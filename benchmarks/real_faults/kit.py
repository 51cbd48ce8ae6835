"""What task files are written with. See FORMAT.md."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from random import Random
from typing import Any

SITE = "https://site.example"
UNSET: Any = object()


@dataclass(frozen=True)
class File:
    """An input file."""

    name: str
    content: str | bytes

    @property
    def data(self) -> bytes:
        return self.content.encode() if isinstance(self.content, str) else self.content


@dataclass(frozen=True)
class Reply:
    """An answer of the site with a status or headers of its own."""

    status: int
    body: Any = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """One call of a skill: its input, the site at that moment, the right answer, and what the owner says."""

    input: dict[str, Any]
    site: dict[str, Any] = field(default_factory=dict)
    expect: Any = UNSET
    refuses: bool = False
    label: bool = False
    note: str = ""
    mislabel: Any = UNSET


def filler(rng: Random, characters: int) -> str:
    """Make about this much HTML of the kind that surrounds a page's content."""
    words = "help delivery returns careers press garden kitchen offers privacy stores gifts account".split()  # noqa: SIM905
    blocks: list[str] = []
    while characters > 0:
        title, text = rng.choice(words), " ".join(rng.choices(words, k=60))
        link = f'<a href="/{title}/{rng.randrange(10**5)}">{title.title()}</a>'
        blocks.append(f'<aside class="promo p{rng.randrange(99)}">{link}<p>{text}</p></aside>\n')
        characters -= len(blocks[-1])
    return "".join(blocks)


def workbook(sheets: dict[str, list[list[Any]]]) -> bytes:
    """Make an .xlsx file from each sheet's rows."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def pdf(*pages: list[str]) -> bytes:
    """Make a PDF from each page's lines, which may hold the characters of Windows-1252."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def dictionary(**members: Any) -> DictionaryObject:
        named = {
            key: NameObject(f"/{item}") if isinstance(item, str) else item for key, item in members.items()
        }
        return DictionaryObject({NameObject(f"/{key}"): item for key, item in named.items()})

    writer = PdfWriter()
    font = dictionary(Type="Font", Subtype="Type1", BaseFont="Helvetica", Encoding="WinAnsiEncoding")
    for lines in pages:
        page, stream = writer.add_blank_page(595, 842), DecodedStreamObject()
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
        shown = " ".join(f"<{line.encode('cp1252').hex()}> Tj T*" for line in lines)
        stream.set_data(f"BT /F1 10 Tf 14 TL 50 800 Td {shown} ET".encode())
        page.replace_contents(stream)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()
