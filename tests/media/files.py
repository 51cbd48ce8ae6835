"""Makes small documents and pictures."""

import io
import zipfile

from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def pdf(*pages, password=None):
    """A page is its text, its drawing commands as bytes, or '' for none."""
    writer = PdfWriter()
    font = DictionaryObject(
        {NameObject(k): NameObject(v) for k, v in {"/Subtype": "/Type1", "/BaseFont": "/Helvetica"}.items()}
    )
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        content.set_data(text if isinstance(text, bytes) else f"BT /F 9 Tf 9 99 Td ({text}) Tj ET".encode())
        page.replace_contents(content.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def zipped(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def word_xml(body):
    return f'<w:document xmlns:w="{WORD}" xmlns:mc="urn:mc"><w:body>{body}</w:body></w:document>'


def docx(body, more=None):
    return zipped({"word/document.xml": word_xml(body), **(more or {})})


def picture(size=(8, 8), kind="PNG", mode="RGB", colour="red", **options):
    Image.new(mode, size, colour).save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()


def workbook(**sheets):
    """Each sheet is given as its rows."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()
