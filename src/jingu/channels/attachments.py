"""Fetches a message's attachments, one at a time: transcribes speech, and stores files for the agent."""

from __future__ import annotations

import asyncio
import io
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from jingu.channels.received import Attachment, InboxChannel, ReceivedMessage
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.language import tr
from jingu.platform.media import (
    CUT,
    MAX_CHARACTERS,
    Transcriber,
    Unreadable,
    audio_format,
    shorten,
)
from jingu.platform.media.isolation import label
from jingu.platform.messaging.messages import MAX_FILES, StoredFile
from jingu.platform.models.types import CapReached
from jingu.platform.settings import MIB

FETCH_LIMIT_S = 180


@dataclass
class ReadAttachments:
    speech: list[str] = field(default_factory=list)
    material: list[str] = field(default_factory=list)
    files: list[StoredFile] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """For the sender: what could not be read, or only in part."""

    @property
    def room(self) -> int:
        return max(0, MAX_CHARACTERS - sum(map(len, self.material)))

    def add(self, heading: str, what: str, text: str) -> None:
        text = shorten(text, self.room)
        if text.endswith(CUT):
            self.remarks.append(
                tr(
                    "I read only the start of {what}: a message may bring {max_characters:,} characters.",
                    what=what,
                    max_characters=MAX_CHARACTERS,
                )
            )
        self.material.append(heading + text)


class Attachments:
    """One for all channels, so that the server holds one file at a time. `is_private` takes `channel:chat`."""

    def __init__(
        self, platform: Platform, transcriber: Transcriber, is_private: Callable[[str], Awaitable[bool]]
    ) -> None:
        self._platform, self._transcriber, self._is_private = platform, transcriber, is_private
        self._turn = asyncio.Lock()

    async def open(self, source: InboxChannel, received: ReceivedMessage) -> ReadAttachments:
        """Downloads and reads a message's attachments. Raises `Unavailable` if another try may work."""
        opened = ReadAttachments()
        if received["quoted"]:
            opened.add("", "the forwarded text", received["quoted"])
        for attachment in received["attachments"][:MAX_FILES]:
            try:
                await self._open(source, received["chat"], attachment, opened)
            except (Unreadable, Misconfigured, CapReached) as error:
                opened.remarks.append(str(error))
        if len(received["attachments"]) > MAX_FILES:
            opened.remarks.append(
                tr("I opened only the first {max_files} attachments of that message.", max_files=MAX_FILES)
            )
        return opened

    async def _open(
        self, source: InboxChannel, chat: str, attachment: Attachment, opened: ReadAttachments
    ) -> None:
        name = attachment["name"]
        if attachment["kind"] == "other":
            raise Unreadable(name, tr("I take text, pictures, voice clips and files. Send it as a file."))
        self._platform.tasks.spawn("typing", source.typing(chat))
        async with self._turn:
            data = await self._fetch(source, attachment)
            if attachment["kind"] != "voice":
                sha256 = await self._platform.blobs.put(data)
                opened.files.append({"name": name, "size": len(data), "sha256": sha256})
            if attachment["kind"] == "voice" or audio_format(data):
                private = await self._is_private(f"{source.name}:{chat}")
                context = CallContext(source.name, "transcription", private=private)
                words = await self._transcriber.transcribe(context, name, data, seconds=attachment["seconds"])
                if attachment["kind"] == "voice":
                    opened.speech.append(words)
                else:
                    opened.add(f"Transcript of the recording {label(name)}:\n", label(name), words)

    async def _fetch(self, source: InboxChannel, attachment: Attachment) -> bytes:
        own = self._platform.limits.attachment_bytes
        limit, whose = min(
            (own, "JINGU_MAX_ATTACHMENT_BYTES"), (source.max_file_bytes, f"{source.name.title()}'s limit")
        )
        size = f"{limit / MIB:.3g} MiB" if limit >= MIB else f"{limit:,} bytes"
        too_large = f"it is too large, over {size} ({whose})."
        if attachment["size"] > limit:
            raise Unreadable(attachment["name"], too_large)
        data = io.BytesIO()
        try:
            async with asyncio.timeout(FETCH_LIMIT_S), aclosing(source.fetch(attachment)) as chunks:
                async for chunk in chunks:
                    if data.tell() + len(chunk) > limit:
                        raise Unreadable(attachment["name"], too_large)
                    data.write(chunk)
        except TimeoutError:
            raise Unavailable(
                f"Fetching {label(attachment['name'])} took over {FETCH_LIMIT_S} seconds."
            ) from None
        return data.getvalue()
