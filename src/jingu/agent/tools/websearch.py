"""The `web_search` tool, which uses Tavily."""

from __future__ import annotations

import json
from dataclasses import replace

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.exfiltration import ExfiltrationGuard
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.errors import Forbidden, Invalid, Unavailable
from jingu.platform.language import tr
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


class WebSearch:
    def __init__(self, web: Web, settings: ToolSettings, mask: Mask, guard: ExfiltrationGuard) -> None:
        self._web, self._settings, self._mask, self._guard = web, settings, mask, guard
        schema = parameters("query", query="string")
        self.tool = Tool("web_search", "Search the web", schema, self._call, "read", _rate, outside=True)

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        if not (query := arguments["query"].strip()):
            raise Invalid("The query is empty.")
        if self._mask(query) != query:
            raise Forbidden("The query holds one of the owner's secrets, so it is not sent.")
        answer = await self._request(query)
        try:
            results = json.loads(answer)["results"][:RESULTS]
            texts = [
                f"{r.get('title') or ''}\n{r['url']}\n{clip(str(r.get('content') or ''), 800)}"
                for r in results
            ]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable("Tavily's answer is not a list of results.") from error
        self._guard.note_links(scope, (str(result["url"]) for result in results))
        return "\n\n".join(texts) or "[No results.]"

    async def _request(self, query: str) -> str:
        settings = self._settings
        headers = {"authorization": f"Bearer {settings.tavily_key}", "content-type": "application/json"}
        body = dumps({"query": query[:_QUERY_CHARACTERS], "max_results": RESULTS, "search_depth": "basic"})
        try:
            url = parse_url(f"{settings.tavily_url.rstrip('/')}/search")
            first = Hop("POST", url, headers, body.encode())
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
        return str(answer["text"])


async def _rate(arguments: Arguments, scope: ToolScope) -> Risk:
    summary = tr("Search the web for {query!r}", query=clip(arguments["query"], 200))
    if scope.private:
        return Risk("irreversible", tr("{action}, from a private conversation", action=summary))
    return Risk("read", summary)
