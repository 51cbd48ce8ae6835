"""A stacked bar chart as a PNG, because mail programs drop SVG. Its labels are left to the HTML around it."""

from __future__ import annotations

import io
from collections.abc import Sequence

# Twice the size at which it is shown, for dense screens.
WIDTH, HEIGHT = 1092, 260
_RULE = "#dcd8cf"
_LEAST = 4
"""The pixels of the thinnest segment: one failure among thousands of runs must still show."""


def stacked_bars(bars: Sequence[Sequence[int]], colours: Sequence[str]) -> bytes:
    """Draws evenly spaced bars. Each bar has one value for each colour, bottom first."""
    from PIL import Image

    image = Image.new("P", (WIDTH, HEIGHT))
    image.putpalette(bytes.fromhex("".join(colour[1:] for colour in ("#ffffff", _RULE, *colours))))
    image.paste(1, (0, HEIGHT - 2, WIDTH, HEIGHT))
    share, tallest = WIDTH // len(bars), max(map(sum, bars))
    room = HEIGHT - 2 - _LEAST * len(colours)
    for number, values in enumerate(bars):
        left, right, bottom = number * share + share // 5, (number + 1) * share - share // 5, HEIGHT - 2
        for colour, value in enumerate(values, 2):
            height = max(_LEAST, room * value // tallest) if value else 0
            image.paste(colour, (left, bottom - height, right, bottom))
            bottom -= height
    png = io.BytesIO()
    # The first colour is transparent, for mail programs that darken the page.
    image.save(png, "PNG", transparency=0, bits=8)
    return png.getvalue()
