"""Reads a page or a document from the web. A file is saved too, since the agent's Python has no network."""

from __future__ import annotations

import asyncio
import mimetypes
import re
from dataclasses import dataclass, field, replace
from email.message import Message

import httpx

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.exfiltration import ExfiltrationGuard, links_in
from jingu.agent.tools.saved_files import DOWNLOADS, SavedFiles
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.errors import Forbidden, Invalid, Misconfigured, TooLarge, Unavailable
from jingu.platform.media import Unreadable, is_document, read_document
from jingu.platform.network.hosts import parse_host
from jingu.platform.network.web import Hop, Web, WebError, parse_url
from jingu.platform.security.masking import Mask
from jingu.platform.text import decode
from jingu.platform.values import clip

_ACCEPT = {"accept": "text/html, text/*;q=0.9, application/json;q=0.9, */*;q=0.5"}
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body)\b", re.IGNORECASE)
_BINARY = re.compile(r"(image|audio|video|font)/(?!svg)|application/(zip|gzip)")
_SHORT_BYTES = 8000


@dataclass
class Page:
    url: str
    title: str = ""
    text: str = ""
    links: list[str] = field(default_factory=list)


def _html_page(html: str, url: str) -> Page:
    from jingu.agent.tools.readable import readable

    return Page(url, *readable(html, url))


@dataclass(frozen=True)
class _Download:
    response: httpx.Response
    body: bytes
    url: httpx.URL

    @property
    def kind(self) -> str:
        return str(self.response.headers.get("content-type", "")).partition(";")[0].strip().lower()

    @property
    def name(self) -> str:
        """The file name that the server suggests, or else the URL's last part, with the suffix of its type."""
        headers = Message()
        headers["content-disposition"] = self.response.headers.get("content-disposition", "")
        name = headers.get_filename() or self.url.path.rpartition("/")[2] or "download"
        return name if name[-6:].count(".") else name + (mimetypes.guess_extension(self.kind) or "")

    @property
    def is_file(self) -> bool:
        """It is a document or data that is worth keeping, and no web page or short answer."""
        if self._is_html(self.body[:1024].decode("utf-8-sig", "replace")):
            return False
        return is_document(self.name, self.body) or "csv" in self.kind or len(self.body) > _SHORT_BYTES

    def _is_html(self, text: str) -> bool:
        return "html" in self.kind or (self.kind != "text/plain" and bool(_HTML.match(text)))

    async def page(self) -> Page:
        url = str(self.url)
        # A site may answer a PDF's address with a page, so the name does not count here.
        if is_document("", self.body):
            text = await read_document(self.name, self.body)
            return Page(url, text=text, links=links_in(text))
        text = decode(self.body, self.response.charset_encoding)
        if _BINARY.match(self.kind) or "\0" in text[:1024]:
            raise Unreadable(self.name, f"it is not text ({clip(self.kind, 40) or 'no type given'}).")
        if self._is_html(text):
            return await asyncio.to_thread(_html_page, text, url)
        return Page(url, text=text, links=links_in(text))


class Pages:
    def __init__(
        self, web: Web, settings: ToolSettings, mask: Mask, guard: ExfiltrationGuard, saved: SavedFiles
    ) -> None:
        self._saved = saved
        self._web, self._settings, self._mask, self._guard = web, settings, mask, guard
        try:
            self._private = [parse_host(pattern) for pattern in settings.private_hosts]
        except Invalid as error:
            raise Misconfigured(f"JINGU_FETCH_PRIVATE_HOSTS: {error}") from error
        schema = parameters("url", url="string")
        description = "Read a web page or PDF. Files are saved in downloads/"
        self.tool = Tool("fetch", description, schema, self._call, "read", self._rate, outside=True)

    async def read(self, url: str) -> Page:
        """Fetches a page or document as text. Raises a `JinguError` if the request fails or there is no text."""
        return await (await self._download(url)).page()

    async def _download(self, url: str) -> _Download:
        hops = [Hop("GET", self._parse(url), _ACCEPT)]

        def admit(hop: Hop) -> Hop:
            hops.append(hop)
            return replace(hop, private_ok=any(host.matches(hop.host, hop.port) for host in self._private))

        try:
            response, body, last = await self._web.follow(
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
        if not response.is_success:
            # The body is left out: an error is not marked as outside text.
            raise Unavailable(f"{hops[-1].host} answered with status {response.status_code}.")
        return _Download(response, body, last)

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        download = await self._download(arguments["url"])
        try:
            page = await download.page()
        except Unreadable as error:
            path = await self._saved.save(scope, DOWNLOADS, download.name, download.body)
            return f"Saved as {path} ({len(download.body):,} bytes). Its content is not shown, as {error.why}"
        self._guard.note_links(scope, [page.url, *page.links[:2000]])
        if download.is_file:
            page.title = f"Saved as {await self._saved.save(scope, DOWNLOADS, download.name, download.body)}"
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
