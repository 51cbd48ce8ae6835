"""Saves the files that come with a message, and tells the model where they are and what they hold."""

from __future__ import annotations

import os
from dataclasses import replace

from jingu.agent.records import Conversation, Trigger
from jingu.agent.tools.base import ToolScope
from jingu.agent.tools.saved_files import UPLOADS, SavedFiles
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import TooLarge
from jingu.platform.media import MAX_CHARACTERS, Unreadable, picture_format, read_document, read_picture
from jingu.platform.messaging.messages import MAX_FILES, StoredFile

_ONLY_THE_START = "[That is only its start. read_file reads all of it.]"


class Uploads:
    def __init__(self, platform: Platform, saved: SavedFiles, shown_chars: int) -> None:
        self._blobs, self._saved, self._shown_chars = platform.blobs, saved, shown_chars

    async def open(self, trigger: Trigger, conversation: Conversation) -> Trigger:
        """Saves the trigger's files. Returns it with their paths and text as material, and their pictures."""
        if len(trigger.files) > MAX_FILES:
            raise TooLarge(f"A message may bring {MAX_FILES} files. Send more in a zip file.")
        context = CallContext(trigger.source, trigger.purpose, private=conversation["private"])
        scope = ToolScope(context, trigger.conversation, folder=conversation.get("folder", ""))
        listing, texts, images = ["Attached, and saved where your tools reach them:"], {}, [*trigger.images]
        files: list[StoredFile] = []
        for file in trigger.files:
            data, name = await self._blobs.read(file["sha256"]), file["name"]
            if (kind := picture_format(data)) and not os.path.splitext(name)[1]:
                name = f"{name}.{kind}"
            path = await self._saved.save(scope, UPLOADS, name, data)
            files.append({"name": os.path.basename(path), "size": len(data), "sha256": file["sha256"]})
            listing.append(f"- {path} ({len(data):,} bytes)")
            try:
                if kind:
                    images.append(await read_picture(name, data))
                else:
                    texts[path] = await read_document(name, data, MAX_CHARACTERS // len(trigger.files))
            except Unreadable as error:
                listing[-1] += f". Its content is not shown, as {error.why}"
        # In a group, reading a file needs approval and reading on in a message does not.
        contents = [
            f"{path}:\n{text}" for path, text in (texts if trigger.shared else self._fit(texts)).items()
        ]
        material = "\n\n".join(filter(None, ["\n".join(listing), trigger.material, *contents]))
        return replace(trigger, material=material, images=tuple(images), files=tuple(files))

    def _fit(self, texts: dict[str, str]) -> dict[str, str]:
        """Shortens several texts, so that a long one does not hide the next from the model."""
        if len(texts) < 2:
            return texts
        share = self._shown_chars * 4 // 5 // len(texts)
        return {
            path: text if len(text) <= share else f"{text[:share]}\n{_ONLY_THE_START}"
            for path, text in texts.items()
        }
