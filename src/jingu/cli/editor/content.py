"""An editor's prompt and MCP servers, as the REST routes take them."""

from __future__ import annotations

import base64
import posixpath
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from jingu.platform.errors import Invalid
from jingu.platform.media import is_picture, read_picture
from jingu.platform.settings import KIB

_SENT_AS_IT_IS = 512 * KIB
"""A larger picture is scaled here, so that the request stays within the server's limit."""


async def message_of(blocks: Sequence[Any]) -> dict[str, Any]:
    """Splits a prompt into `text`, which was typed, `material`, which its open files hold, and uploads."""
    words, material, pictures, files = [], [], [], []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text)
        elif isinstance(block, schema.ResourceContentBlock):
            words.append(_named(block.uri))
        elif isinstance(block, schema.ImageContentBlock):
            pictures.append(await _picture("the image", _decoded("The image", block.data)))
        elif isinstance(block, schema.EmbeddedResourceContentBlock):
            words.append(name := _named(block.resource.uri))
            if isinstance(block.resource, schema.TextResourceContents):
                material.append(f"{name}:\n{block.resource.text}")
            elif is_picture(data := _decoded(name, block.resource.blob)):
                pictures.append(await _picture(name, data))
            else:
                files.append((posixpath.basename(name) or "file", data))
        else:
            raise Invalid(f"Jingu takes no {block.type} from an editor.")
    text = ""
    for word in words:
        text += " " * bool(text[-1:].strip() and word[:1].strip()) + word
    return {"text": text.strip(), "material": "\n\n".join(material), "images": pictures, "files": files}


def servers_of(servers: Sequence[Any]) -> tuple[dict[str, Any], list[str]]:
    """Entries by name, and a line about each server that is left out."""
    entries: dict[str, Any] = {}
    problems = []
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            entries[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            entries[server.name] = {"url": server.url, "headers": headers}
        else:
            problems.append(f"The MCP server {server.name} is left out: only stdio and HTTP are supported.")
    return entries, problems


def _named(uri: str) -> str:
    """Returns a file's path, which the file tools take, or else the address."""
    if not uri.lower().startswith(("file:///", "file://localhost/")):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f" ({unquote(parts.fragment)})" if parts.fragment else "")


def _decoded(name: str, text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Invalid(f"{name} is not in base64.") from None


async def _picture(name: str, data: bytes) -> str:
    if len(data) > _SENT_AS_IT_IS:
        return (await read_picture(name, data))["data"]
    return base64.b64encode(data).decode()
