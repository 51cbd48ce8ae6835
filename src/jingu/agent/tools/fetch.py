"""Reads a page from the web."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass, field, replace

import httpx

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.exfiltration import ExfiltrationGuard, links_in
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.errors import Forbidden, Invalid, Misconfigured, TooLarge, Unavailable
from jingu.platform.network.hosts import parse_host
from jingu.platform.network.web import Hop, Web, WebError, parse_url
from jingu.platform.security.masking import Mask
from jingu.platform.values import clip

_ACCEPT = {"accept": "text/html, text/*;q=0.9, application/json;q=0.9, */*;q=0.5"}
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body)\b", re.IGNORECASE)
_BINARY = re.compile(r"(image|audio|video|font)/(?!svg)|application/(pdf|zip|gzip)")


@dataclass
class Page:
    url: str
    title: str = ""
    text: str = ""
    links: list[str] = field(default_factory=list)


def _html_page(html: str, url: str) -> Page:
    from jingu.agent.tools.readable import readable

    return Page(url, *readable(html, url))


class Pages:
    def __init__(self, web: Web, settings: ToolSettings, mask: Mask, guard: ExfiltrationGuard) -> None:
        self._web, self._settings, self._mask, self._guard = web, settings, mask, guard
        try:
            self._private = [parse_host(pattern) for pattern in settings.private_hosts]
        except Invalid as error:
            raise Misconfigured(f"JINGU_FETCH_PRIVATE_HOSTS: {error}") from error
        schema = parameters("url", url="string")
        self.tool = Tool("fetch", "Read a web page", schema, self._call, "read", self._rate, outside=True)

    async def read(self, url: str) -> Page:
        """Fetches a page as text. Raises a `JinguError` if the request fails or the answer is not text."""
        hops = [Hop("GET", self._parse(url), _ACCEPT)]

        def admit(hop: Hop) -> Hop:
            hops.append(hop)
            return replace(hop, private_ok=any(host.matches(hop.host, hop.port) for host in self._private))

        try:
            answer = await self._web.fetch(
                hops[0], admit, timeout_s=self._settings.web_s, max_bytes=self._settings.page_bytes
            )
        except WebError as error:
            if error.kind == "PermissionError":
                raise Forbidden(
                    f"{hops[-1].host}:{hops[-1].port} is on a private network. "
                    "The owner can allow it with JINGU_FETCH_PRIVATE_HOSTS."
                ) from error
            if error.kind == "ResponseTooLarge":
                raise TooLarge(f"{error} The limit is JINGU_FETCH_MAX_BYTES.") from error
            raise Unavailable(str(error)) from error
        kind = answer["headers"].get("content-type", "").partition(";")[0].strip().lower()
        if not 200 <= answer["status"] < 300:
            # The body is left out: an error is not marked as outside text.
            raise Unavailable(f"{hops[-1].host} answered with status {answer['status']}.")
        text = answer["text"]
        if _BINARY.match(kind) or "\0" in text[:1024] or text.startswith("%PDF-"):
            raise Invalid(f"The answer is not text ({clip(kind, 40) or 'no type given'}).")
        if "html" in kind or (kind != "text/plain" and _HTML.match(text)):
            return await asyncio.to_thread(_html_page, text, answer["url"])
        return Page(answer["url"], text=text, links=links_in(text))

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        page = await self.read(arguments["url"])
        self._guard.note_links(scope, [page.url, *page.links[:2000]])
        text = page.text or "[The page has no text. It may need JavaScript.]"
        return f"{page.title}\n{page.url}\n\n{text}".lstrip()

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        return self._guard.rate(self._parse(arguments["url"]), scope)

    def _parse(self, text: str) -> httpx.URL:
        text = text.strip()
        if self._mask(text) != text:
            raise Forbidden("The address holds one of the owner's secrets, so it is not fetched.")
        try:
            return parse_url(text if "://" in text else f"https://{text}")
        except WebError as error:
            raise Invalid(str(error)) from error
