"""Makes the files that the owner hands over, and opens those that come back."""

import csv
import io
import re
import zipfile
from contextlib import contextmanager

import icalendar
import openpyxl
import pypdf
from PIL import Image
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from benchmarks.assisting.checks import Failed


@contextmanager
def _opening():
    try:
        yield
    except Exception as error:
        raise Failed(f"The file does not open: {error!r}") from error


def _saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return _saved(book.save)


def pdf(*pages):
    def names(**members):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in members.items()})

    writer = pypdf.PdfWriter()
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(595, 842), DecodedStreamObject()
        lines = " ".join(f"<{line.encode('ascii').hex()}> Tj T*" for line in text.splitlines())
        content.set_data(f"BT /F1 11 Tf 15 TL 50 780 Td {lines} ET".encode())
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        page.replace_contents(content)
    return _saved(writer.write)


def text_of(data):
    return data.decode("utf-8-sig", errors="replace")


@_opening()
def csv_rows(data):
    text = text_of(data)
    separator = max(",;\t", key=text.partition("\n")[0].count)
    return [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) if any(row)]


@_opening()
def workbook_rows(data):
    """Of all sheets. A formula stands as its saved value, or as its text if it has none."""
    values, formulas = (openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False))
    return [
        [written if value is None else value for value, written in zip(*rows, strict=True)]
        for sheet in values
        for rows in zip(sheet.values, formulas[sheet.title].values, strict=True)
    ]


@_opening()
def pdf_pages(data):
    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages]


@_opening()
def word_text(data):
    body = zipfile.ZipFile(io.BytesIO(data)).read("word/document.xml").decode()
    return re.sub(r"<[^>]+>", "", body.replace("</w:p>", "\n"))


@_opening()
def red_bars(data):
    """The heights in pixels of a picture's upright red bars, from left to right."""
    image = Image.open(io.BytesIO(data)).convert("RGB")
    image.thumbnail((700, 700))
    pixels, (width, height) = image.load(), image.size

    def red(x, y):
        r, g, b = pixels[x, y]
        return "#" if r > 120 and r - max(g, b) > 60 else " "

    rows = ["".join(red(x, y) for x in range(width)) for y in range(height)]
    through_all = max(range(height), key=lambda y: rows[y].count("#"))
    heights = []
    for bar in re.finditer(r"#(?: {0,2}#){7,}", rows[through_all]):  # A grid line may cross a bar.
        columns = ("".join(row[x] for row in rows) for x in range(*bar.span()))
        runs = (run for column in columns for run in re.findall(r"#(?: {0,3}#)*", column))
        heights.append(max(map(len, runs)))
    return heights


@_opening()
def events(data):
    return [(e.start, e.end, text_of(e.to_ical())) for e in icalendar.Calendar.from_ical(data).walk("VEVENT")]
