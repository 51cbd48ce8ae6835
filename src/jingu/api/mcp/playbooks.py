"""Playbooks over MCP: as resources, as prompts, and through a tool for hosts that have only tools."""

from __future__ import annotations

import base64
import mimetypes
from urllib.parse import quote, unquote

from mcp import types

from jingu.api.mcp.offers import Offers, sendable
from jingu.platform.errors import NotFound
from jingu.platform.values import clip
from jingu.services import Services
from jingu.skills import playbook
from jingu.skills.keys import Caller
from jingu.skills.sources.folders import as_text
from jingu.skills.sources.paths import SKILL_FILE
from jingu.skills.transfer.files import SkillFiles

READ_TOOL = "jingu_read_playbook"
_SCHEME = "skill://"
_PAGE = 100
_TEXT_PAGE = 50_000
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")

Contents = types.TextResourceContents | types.BlobResourceContents


def _uri(name: str, path: str) -> str:
    return f"{_SCHEME}{name}/{quote(path)}"


def _media_type(path: str) -> str | None:
    return "text/markdown" if path.lower().endswith(".md") else mimetypes.guess_type(f"/{path}")[0]


class Playbooks:
    def __init__(self, services: Services, offers: Offers) -> None:
        self._offers, self._ledger = offers, services.library.ledger
        self._files = SkillFiles(services.platform)

    async def resources(self, caller: Caller, cursor: str | None) -> types.ListResourcesResult:
        offers = [
            offer for offer in await self._offers.all(caller, "playbook") if offer.name > (cursor or "")
        ]
        resources = []
        for offer in offers[:_PAGE]:
            paths = [SKILL_FILE, *(file["path"] for file in await self._files.list(offer.name))]
            resources += [
                types.Resource(
                    uri=_uri(offer.name, path),
                    name=f"{offer.name}/{path}",
                    description=offer.description if path == SKILL_FILE else None,
                    mime_type=_media_type(path),
                )
                for path in paths
            ]
        following = offers[_PAGE - 1].name if len(offers) > _PAGE else None
        return types.ListResourcesResult(resources=resources, next_cursor=following)

    async def resource(self, caller: Caller, uri: str) -> Contents:
        if not uri.startswith(_SCHEME):
            raise NotFound(f"There is no resource {clip(uri, 200)!r}. They are {_SCHEME}NAME/PATH.")
        name, _, path = uri.removeprefix(_SCHEME).partition("/")
        return await self._contents(caller, name, unquote(path) or SKILL_FILE)

    async def prompts(self, caller: Caller) -> list[types.Prompt]:
        task = types.PromptArgument(name="task", description="What to apply it to.", required=False)
        return [
            types.Prompt(name=offer.name, description=offer.description, arguments=[task])
            for offer in await self._offers.all(caller, "playbook")
        ]

    async def prompt(self, caller: Caller, name: str, task: str) -> types.GetPromptResult:
        text = await self._instructions(caller, name) + (f"\n\nThe task: {task}" if task else "")
        return types.GetPromptResult(
            messages=[types.PromptMessage(role="user", content=types.TextContent(text=text))]
        )

    async def index(self, caller: Caller, width: int) -> list[str]:
        return [
            f"- {offer.name}: {clip(' '.join(offer.description.split()), width)}"
            for offer in await self._offers.all(caller, "playbook")
        ]

    async def read(self, caller: Caller, name: str, path: str, offset: int) -> types.ContentBlock:
        """Returns what the tool answers. Long text comes in parts."""
        if not name:
            text = "\n".join(await self.index(caller, 1024)) or "There are no playbooks."
        elif not path:
            text = await self._instructions(caller, name)
        elif isinstance(contents := await self._contents(caller, name, path), types.TextResourceContents):
            text = contents.text
        elif contents.mime_type in _IMAGES:
            return types.ImageContent(data=contents.blob, mime_type=contents.mime_type)
        else:
            return types.EmbeddedResource(resource=contents)
        end = offset + _TEXT_PAGE
        more = f"\n\n[There is more. Call again with offset {end}.]" if len(text) > end else ""
        return types.TextContent(text=text[offset:end] + more)

    async def _instructions(self, caller: Caller, name: str) -> str:
        skill = await self._offers.get(caller, name, "playbook")
        text: str = sendable(playbook.body((await self._ledger.version(skill))["text"]))
        if files := await self._files.list(skill["name"]):
            text += f"\n\nFiles of {skill['name']}, to read with the tool {READ_TOOL}:\n"
            text += "\n".join(f"- {file['path']}" for file in files)
        return text

    async def _contents(self, caller: Caller, name: str, path: str) -> Contents:
        skill = await self._offers.get(caller, name, "playbook")
        uri, kind = _uri(skill["name"], path), _media_type(path)
        if path.lower() == SKILL_FILE.lower():
            markdown = (await self._ledger.version(skill))["text"]
            return types.TextResourceContents(uri=uri, mime_type=kind, text=sendable(markdown))
        data = await self._files.read(skill["name"], path)
        if (text := as_text(data)) is not None:
            return types.TextResourceContents(uri=uri, mime_type=kind or "text/plain", text=text)
        blob = base64.b64encode(data).decode()
        return types.BlobResourceContents(uri=uri, mime_type=kind or "application/octet-stream", blob=blob)
