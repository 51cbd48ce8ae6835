"""Loads the files that go with a message, and words the notice that takes the place of one that cannot go."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.language import tr
from jingu.platform.media.isolation import label
from jingu.platform.messaging.messages import StoredFile


class FileRefused(Exception):
    """A file will never go through a service. The message is sent to the owner in its place."""

    def __init__(self, file: StoredFile, why: str) -> None:
        super().__init__(tr("I could not send {name}. {why}", name=label(file["name"]), why=why))


def refused_by(service: str, file: StoredFile, detail: str) -> FileRefused:
    why = tr(
        "{service} refused it ({detail}). It is on the dashboard's chat page.", service=service, detail=detail
    )
    return FileRefused(file, why)


async def load_file(platform: Platform, file: StoredFile, most_bytes: int) -> bytes:
    """Returns the file's content. Raises `FileRefused`."""
    if file["size"] > most_bytes:
        raise FileRefused(file, tr("It is too large to send here. It is on the dashboard's chat page."))
    try:
        return await platform.blobs.read(file["sha256"])
    except NotFound:
        raise FileRefused(file, tr("It is no longer stored. Ask me for it again.")) from None
