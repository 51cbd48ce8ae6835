"""A stacked bar chart as a PNG, because mail programs drop SVG. Its labels are left to the HTML around it."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence

# Twice the size at which it is shown, for dense screens.
WIDTH, HEIGHT = 1092, 260
_RULE = "#dcd8cf"
_LEAST = 4
"""The pixels of the thinnest segment: one failure among thousands of runs must still show."""


def stacked_bars(bars: Sequence[Sequence[int]], colours: Sequence[str]) -> bytes:
    """Each bar is centred in an equal share of the width, and has one value for each colour, bottom first."""
    rows = [bytearray([1 if y < 2 else 0]) * WIDTH for y in range(HEIGHT)]
    share, tallest = WIDTH // len(bars), max(map(sum, bars))
    room = HEIGHT - 2 - _LEAST * len(colours)
    for number, values in enumerate(bars):
        left, right, y = number * share + share // 5, (number + 1) * share - share // 5, 2
        for colour, value in enumerate(values, 2):
            height = max(_LEAST, room * value // tallest) if value else 0
            for row in rows[y : y + height]:
                row[left:right] = bytes([colour]) * (right - left)
            y += height
    palette = bytes.fromhex("".join(colour[1:] for colour in ("#ffffff", _RULE, *colours)))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        _chunk(kind, data)
        for kind, data in (
            (b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 3, 0, 0, 0)),
            (b"PLTE", palette),
            # The first colour is transparent, for mail programs that darken the page.
            (b"tRNS", b"\0"),
            (b"IDAT", zlib.compress(b"".join(b"\0" + row for row in reversed(rows)))),
            (b"IEND", b""),
        )
    )


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
