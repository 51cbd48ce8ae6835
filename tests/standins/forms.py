"""Reads the multipart forms in which files are uploaded to a service."""

import email.policy
import io
from typing import NamedTuple

from PIL import Image


class Upload(NamedTuple):
    name: str
    data: bytes


def read_multipart(content_type, body):
    """The fields by name: text, or an `Upload`."""
    form = email.message_from_bytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=email.policy.HTTP
    )
    fields = {}
    for part in form.iter_parts():
        data, name = part.get_payload(decode=True), part.get_param("name", header="content-disposition")
        fields[name] = Upload(part.get_filename(), data) if part.get_filename() else data.decode()
    return fields


def picture_size(data):
    """The width and height, or None if the bytes are no picture."""
    try:
        return Image.open(io.BytesIO(data)).size
    except OSError:
        return None
