"""Files as a model can take them: documents and voice as text, pictures at a size that providers accept."""

from jingu.platform.media.documents import (
    CUT,
    MAX_CHARACTERS,
    is_document,
    is_picture,
    picture_format,
    read_document,
    read_picture,
    shorten,
)
from jingu.platform.media.isolation import Unreadable
from jingu.platform.media.voice import Transcriber, VoiceSettings, audio_format

__all__ = [
    "CUT",
    "MAX_CHARACTERS",
    "Transcriber",
    "Unreadable",
    "VoiceSettings",
    "audio_format",
    "is_document",
    "is_picture",
    "picture_format",
    "read_document",
    "read_picture",
    "shorten",
]
