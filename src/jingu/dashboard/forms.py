"""Reads a posted form: its fields, and the files that came with it."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from jingu.platform.errors import Malformed, TooLarge
from jingu.platform.network.bodies import read_body

_MOST_FIELDS = 5000
"""The editor has up to two for each of a skill's files."""


class Upload(NamedTuple):
    field: str
    name: str
    data: bytes


async def read_form(request: Request, limit: int, upload_limit: int) -> tuple[dict[str, str], list[Upload]]:
    """Reads a posted form. `limit` is for the fields, and `upload_limit` for all files together."""
    multipart = request.headers.get("content-type", "").startswith("multipart/form-data")
    most = limit + upload_limit * multipart
    if (body := await read_body(request, most)) is None:
        raise TooLarge(f"The form is over {most:,} bytes, so nothing was done. Go back to shorten it.")
    fields, uploads = await _parse_multipart(request, body, limit) if multipart else (_parse_plain(body), [])
    # Browsers send every line break as CRLF, whatever was typed.
    return {name: value.replace("\r\n", "\n") for name, value in fields}, uploads


def _parse_plain(body: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(body.decode("utf-8", "replace"), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise TooLarge(f"A form has at most {_MOST_FIELDS:,} fields.") from None


async def _parse_multipart(
    request: Request, body: bytes, limit: int
) -> tuple[list[tuple[str, str]], list[Upload]]:
    async def stream() -> AsyncGenerator[bytes]:
        yield body

    parser = MultiPartParser(request.headers, stream(), max_fields=_MOST_FIELDS, max_part_size=limit)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise Malformed(f"The form cannot be read, so nothing was done: {error}") from None
    fields, uploads = [], []
    for name, value in form.multi_items():
        if isinstance(value, str):
            fields.append((name, value))
        elif value.filename:  # A file field that was left empty has no name.
            uploads.append(Upload(name, value.filename, await value.read()))
    await form.close()
    return fields, uploads
