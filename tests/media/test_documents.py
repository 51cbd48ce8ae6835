import asyncio
import base64
import io
import random
import sys

import pytest
from PIL import Image

from jingu.platform.media import CUT, Unreadable, read_document, read_picture
from tests.media.files import docx, paragraph, pdf, picture, word_xml, zipped

CHINESE = "第一季度报告：收入增长，成本下降。\n请在周五前回复。"
OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(500)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("text", [CHINESE, "# Notes\nplain words", "好的。"])
async def test_text_is_read_in_any_common_encoding(text, encoding):
    assert await read_document("NOTES.MD", text.replace("\n", "\r\n").encode(encoding)) == text


async def test_western_text_and_a_mention_of_another_charset():
    assert await read_document("a.txt", "café – naïve".encode("cp1252")) == "café – naïve"
    note = '用 <meta charset="gbk"> 声明'
    assert await read_document("a.md", note.encode()) == note


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
async def test_long_text_is_cut_between_characters_and_says_so(encoding):
    text = "a" + "季度报告" * 250
    assert await read_document("a.txt", text.encode(encoding), limit=50) == f"{text[:50]}\n{CUT}"


async def test_a_pdf_is_known_by_its_bytes_and_its_empty_pages_are_named():
    text = await read_document("download", pdf("One", "", "Three", password=""))
    assert text == "[Page 1 of 3]\nOne\n\n[Page 2 has no text. It may be scanned.]\n\n[Page 3 of 3]\nThree"


async def test_a_word_file_keeps_tables_lists_and_notes_and_drops_what_was_deleted():
    row = f"<w:tr><w:tc>{paragraph('名')}</w:tc><w:tc>{paragraph('1 &amp; 2')}</w:tc></w:tr>"
    body = (
        '<w:p><w:pPr><w:tabs><w:tab/></w:tabs><w:numPr><w:numId w:val="3"/></w:numPr></w:pPr>'
        "<w:r><w:t>a</w:t><w:tab/><w:t>b</w:t></w:r><w:del><w:r><w:delText>gone</w:delText></w:r></w:del></w:p>"
        f"<w:tbl>{row}</w:tbl><mc:Choice>{paragraph('box')}</mc:Choice><mc:Fallback>{paragraph('box')}</mc:Fallback>"
    )
    data = docx(body, {"word/footnotes.xml": word_xml(paragraph("note"))})
    assert await read_document("a.docx", data) == "- a\tb\n| 名 | 1 & 2 |\nbox\nnote"


async def test_long_documents_are_cut():
    assert await read_document("a.docx", docx(paragraph("word") * 50_000), limit=9) == f"word\nword\n{CUT}"
    assert await read_document("a.pdf", pdf(*["word"] * 9), limit=16) == f"[Page 1 of 9]\nwo\n{CUT}"


@pytest.mark.parametrize(
    ("name", "make", "why"),
    [
        ("a.pdf", lambda: pdf("", ""), "scanned"),
        ("a.pdf", lambda: pdf("secret", password="x"), "encrypted"),
        ("a.pdf", lambda: pdf("text")[:300], "damaged"),
        ("a.pdf", lambda: b"<html>Sign in</html>", "not really a pdf"),
        ("a.docx", lambda: docx("<w:p/>", {"word/media/1.png": "x"}), "scanned"),
        ("a.docx", lambda: OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.docx", lambda: docx(paragraph("text"))[:-30], "damaged"),
        ("a.docx", lambda: zipped({"word/document.xml": '<!DOCTYPE d [<!ENTITY a "b">]><d/>'}), "damaged"),
        ("a.doc", lambda: OLD_OFFICE, "Save it as docx"),
        ("a.xlsx", lambda: zipped({"xl/workbook.xml": "<a/>"}), "damaged"),
        ("a.zip", lambda: zipped({"a": "b"}), "not supported"),
        ("a.txt", lambda: random.Random(1).randbytes(3000), "not supported"),
        ("a.bin", lambda: bytes(100), "not supported"),
        ("a.txt", lambda: b"\xef\xbb\xbf \r\n", "empty"),
    ],
)
async def test_what_cannot_be_read_says_why(name, make, why):
    with pytest.raises(Unreadable, match=f"“{name}”: .*{why}"):
        await read_document(name, make())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
async def test_a_small_file_that_unpacks_to_a_huge_one_is_refused():
    with pytest.raises(Unreadable, match="more than I may hold"):
        await read_picture("a.png", picture((12000, 12000), mode="1", colour=0))


async def test_a_reader_that_takes_too_long_is_stopped(monkeypatch):
    children, spawn = [], asyncio.create_subprocess_exec

    async def watched(*args, **options):
        children.append(await spawn(*args, **options))
        return children[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    monkeypatch.setattr("jingu.platform.media.isolation.SECONDS", 0)
    with pytest.raises(Unreadable, match="took over"):
        await read_document("a.pdf", pdf("text"))
    assert children[0].returncode < 0


async def seen(data):
    image = await read_picture("picture", data)
    opened = Image.open(io.BytesIO(base64.b64decode(image["data"])))
    assert image["media_type"] == opened.get_format_mimetype() and len(image["data"]) < 1_400_000
    return opened


async def test_a_photo_is_shrunk_and_turned_upright_and_loses_its_notes(monkeypatch):
    monkeypatch.setattr("jingu.platform.media.isolation.TREE_BYTES", 1 << 40)
    notes = Image.Exif()
    notes[0x0112], notes[0x010F] = 6, "A camera"
    photo = await seen(picture((4000, 3000), "JPEG", exif=notes))
    assert (photo.size, dict(photo.getexif())) == ((1500, 2000), {})


async def test_transparency_becomes_white_and_noise_is_squeezed():
    assert (await seen(picture(mode="RGBA", colour=(0, 0, 0, 0)))).getpixel((0, 0)) == (255, 255, 255)
    Image.frombytes("RGB", (800, 800), random.Random(1).randbytes(3 * 800 * 800)).save(
        noise := io.BytesIO(), "BMP"
    )
    assert (await seen(noise.getvalue())).format == "JPEG"
    with pytest.raises(Unreadable, match="damaged"):
        await read_picture("a.png", picture()[:45])


async def test_a_4k_screenshot_fits_in_the_least_memory_that_the_reader_gets(monkeypatch):
    monkeypatch.setattr("jingu.platform.media.isolation.TREE_BYTES", 0)
    shot = await seen(picture((3840, 2160), mode="RGBA", colour=(0, 0, 255, 255), compress_level=1))
    assert shot.width >= 1000 and shot.getcolors() == [(shot.width * shot.height, (0, 0, 255))]
