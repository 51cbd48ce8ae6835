"""Searches the web. Another engine needs only to be an `Engine`."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Protocol

from jingu.agent.tools.base import Arguments, Rating, Tool, ToolScope, parameters
from jingu.agent.tools.exfiltration import ExfiltrationGuard
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.errors import Forbidden, Invalid, Unavailable
from jingu.platform.network.web import Hop, Web, WebError, parse_url
from jingu.platform.security.masking import Mask
from jingu.platform.settings import MIB
from jingu.platform.values import clip, dumps

RESULTS = 5
_QUERY_CHARACTERS = 400
_REFUSALS = {
    401: "it does not accept TAVILY_API_KEY",
    429: "too many searches; try later",
    432: "the plan's limit is reached",
    433: "the spending limit is reached",
}


@dataclass(frozen=True)
class Result:
    title: str
    url: str
    excerpt: str


class Engine(Protocol):
    async def search(self, query: str, most: int) -> list[Result]:
        """Raises a `JinguError` that says what went wrong."""


class Tavily:
    def __init__(self, web: Web, settings: ToolSettings) -> None:
        self._web, self._settings = web, settings

    async def search(self, query: str, most: int) -> list[Result]:
        settings = self._settings
        headers = {"authorization": f"Bearer {settings.tavily_key}", "content-type": "application/json"}
        body = dumps({"query": query[:_QUERY_CHARACTERS], "max_results": most, "search_depth": "basic"})
        try:
            first = Hop(
                "POST", parse_url(f"{settings.tavily_url.rstrip('/')}/search"), headers, body.encode()
            )
            answer = await self._web.fetch(
                first,
                lambda hop: replace(hop, private_ok=hop is first),
                timeout_s=settings.web_s,
                max_bytes=MIB,
            )
        except WebError as error:
            raise Unavailable(f"The search failed. {error}") from error
        if (status := answer["status"]) != 200:
            raise Unavailable(f"Tavily refused the search: {_REFUSALS.get(status, f'status {status}')}.")
        try:
            return [
                Result(str(found.get("title") or ""), str(found["url"]), str(found.get("content") or ""))
                for found in json.loads(answer["text"])["results"][:most]
            ]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable("Tavily's answer is not a list of results.") from error


def search_tool(engine: Engine, mask: Mask, guard: ExfiltrationGuard) -> Tool:
    async def run(arguments: Arguments, scope: ToolScope) -> str:
        if not (query := arguments["query"].strip()):
            raise Invalid("The query is empty.")
        if mask(query) != query:
            raise Forbidden("The query holds one of the owner's secrets, so it is not sent.")
        results = await engine.search(query, RESULTS)
        guard.note_links(scope, (result.url for result in results))
        return "\n\n".join(f"{r.title}\n{r.url}\n{clip(r.excerpt, 800)}" for r in results) or "[No results.]"

    async def rate(arguments: Arguments, scope: ToolScope) -> Rating:
        summary = f"Search the web for {clip(arguments['query'], 200)!r}"
        if scope.private:
            return Rating("irreversible", f"{summary}, from a private conversation")
        return Rating("read", summary)

    schema = parameters("query", query="string")
    return Tool("web_search", "Search the web", schema, run, effect="read", rate=rate, outside=True)
