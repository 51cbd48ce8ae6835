"""Loads the files that go with a message, and words the notice that takes the place of one that cannot go."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.media.isolation import label
from jingu.platform.messaging.messages import StoredFile


class FileRefused(Exception):
    """A file will never go through a service. The message is sent to the owner in its place."""

    def __init__(
        self, file: StoredFile, why: str, remedy: str = "It is on the dashboard's chat page."
    ) -> None:
        super().__init__(f"I could not send {label(file['name'])}: {why}. {remedy}")


async def load_file(platform: Platform, file: StoredFile, most_bytes: int, service: str) -> bytes:
    """Returns the file's content. Raises `FileRefused`."""
    if not 0 < file["size"] <= most_bytes:
        raise FileRefused(
            file, f"it is {'too large for' if file['size'] else 'empty, which is refused by'} {service}"
        )
    try:
        return await platform.blobs.read(file["sha256"])
    except NotFound:
        raise FileRefused(file, "it is no longer stored", "Ask me for it again.") from None
