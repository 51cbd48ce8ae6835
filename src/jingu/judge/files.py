"""Describes the files in inputs and outputs, for a model and for the owner."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from jingu.platform.errors import NotFound
from jingu.platform.media import Unreadable, read_document, shorten
from jingu.platform.store.blobs import Blobs
from jingu.skills.files.run_files import files_in, replace_files
from jingu.skills.records import RunFile

_MOST_FILES = 8
_MOST_CHARACTERS = 4000
_CACHED = 256


class FileViewer:
    """Reads the start of text files, PDFs and Word documents."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._texts: OrderedDict[str, str | None] = OrderedDict()

    async def describe(self, value: Any, limit: int = 2500) -> Any:
        """Returns the value with each file as its name, size and first text. They share `limit` characters."""
        texts = await self._read(value)

        def described(file: RunFile) -> dict[str, Any]:
            about: dict[str, Any] = {"file": file["name"], "bytes": file["size"]}
            if (text := texts.get(file["sha256"])) is None:
                return {**about, "note": "Its content cannot be shown."}
            return {**about, "text": shorten(text, limit // len(texts))}

        return replace_files(value, described)

    async def unseen(self, value: Any) -> list[str]:
        """Returns the names of the value's files whose content `describe` cannot show."""
        texts = await self._read(value)
        return [file["name"] for file in files_in(value) if texts.get(file["sha256"]) is None]

    async def _read(self, value: Any) -> dict[str, str | None]:
        files = list({file["sha256"]: file for file in files_in(value)}.values())[:_MOST_FILES]
        return {file["sha256"]: await self._text(file) for file in files}

    async def _text(self, file: RunFile) -> str | None:
        if not file["size"]:
            return ""
        if (key := file["sha256"]) not in self._texts:
            try:
                data = await self._blobs.read(key)
                self._texts[key] = await read_document(file["name"], data, _MOST_CHARACTERS)
            except NotFound:
                return None
            except Unreadable:
                self._texts[key] = None
            if len(self._texts) > _CACHED:
                self._texts.popitem(last=False)
        return self._texts[key]
