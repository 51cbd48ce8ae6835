"""Large and awkward files."""

import io
import random

from PIL import Image

from tests.media.files import docx, paragraph, pdf, picture


def photo():
    grain = Image.frombytes("RGB", (2000, 1500), random.Random(1).randbytes(9_000_000))
    grain.resize((8000, 6000)).save(saved := io.BytesIO(), "JPEG", quality=80)
    return saved.getvalue()


def long_pdf():
    noise = random.Random(1)
    line = b"BT /F 9 Tf 9 99 Td (" + b"some words " * 50 + b") Tj ET %"
    return pdf(*(line + noise.randbytes(16_000).hex().encode() for _ in range(1000)))


FILES = {
    "gbk.log": (lambda: "季度报告，已完成。\n".encode("gbk") * 1_000_000, True),
    "1000-pages.pdf": (long_pdf, True),
    "unpacks-to-66-mb.pdf": (lambda: pdf(b"0 0 m 1 1 l S\n" * 4_700_000), False),
    "unpacks-to-200-mb.docx": (lambda: docx(paragraph("some words") * 4_600_000), True),
    "48-megapixels.jpg": (photo, True),
    "4k-screenshot.png": (lambda: picture((3840, 2160), mode="RGBA"), True),
    "144-megapixels.png": (lambda: picture((12000, 12000), mode="1", colour=0), False),
}
"""How each is made, and whether Jingu is to read it or refuse it."""
