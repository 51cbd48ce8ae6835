"""Reads PDFs, Word files and workbooks from disk, a piece at a time."""

from __future__ import annotations

import asyncio
from pathlib import Path

from jingu.platform.errors import TooLarge
from jingu.platform.media import CUT, MAX_CHARACTERS, read_document

PIECE_CHARS = 16_000


class Documents:
    """Keeps the text of the last document, so that reading on does not parse it again."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._last: tuple[object, str] = (None, "")

    async def text(self, path: Path, least_chars: int, start: str = "") -> str:
        """Returns the text from the page or sheet `start`. It ends in `CUT` if it goes on well past `least_chars`."""
        found = await asyncio.to_thread(path.stat)
        if found.st_size > self._most_bytes:
            raise TooLarge(f"{path.name} is over {self._most_bytes:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).")
        key, (last_key, text) = (path, found.st_ino, found.st_ctime_ns, found.st_size, start), self._last
        if key != last_key or (text.endswith(CUT) and len(text) - len(CUT) <= least_chars):
            data = await asyncio.to_thread(path.read_bytes)
            text = await read_document(path.name, data, max(MAX_CHARACTERS, 2 * least_chars), start=start)
            self._last = key, text
        return text

    async def piece(self, path: Path, offset: int, start: str) -> str:
        """Returns whole lines from the character `offset`, and says where to read on."""
        text = await self.text(path, offset + PIECE_CHARS, start)
        piece = text[offset : offset + PIECE_CHARS]
        if offset + len(piece) >= len(text):
            return piece or f"[The text ends at {len(text)}.]"
        piece = piece[: piece.rfind("\n") + 1] or piece
        same = " and the same `start`" if start else ""
        return f"[There is more. Read on with offset={offset + len(piece)}{same}.]\n{piece}"
