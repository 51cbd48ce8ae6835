"""Decides whether a fetch needs approval, since a URL that the model made up could carry data out."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Iterable
from urllib.parse import unquote

import httpx

from jingu.agent.tools.base import Risk, ToolScope
from jingu.platform.language import tr
from jingu.platform.values import clip

GUESSES = 3
"""Plain addresses that one task may make up after it has read outside text."""
_LINKS, _TASKS = 20_000, 200
_DATA = re.compile(r"[^\W_]{21,}|\d{5,}|@")
_LINK = re.compile(r"https?://[^\s<>\"'`\\]+", re.IGNORECASE)


class ExfiltrationGuard:
    """Tracks the links that the model has seen. After a restart, every link counts as made up."""

    def __init__(self) -> None:
        self._seen: OrderedDict[int, None] = OrderedDict()
        self._guessed: OrderedDict[str, set[str]] = OrderedDict()

    def note_links(self, scope: ToolScope, links: Iterable[str]) -> None:
        """Notes links that the model was shown. Following one tells its host nothing new."""
        for link in links:
            self._seen[key := hash((scope.conversation, _normalized(link)))] = None
            self._seen.move_to_end(key)
        while len(self._seen) > _LINKS:
            self._seen.popitem(last=False)

    def rate(self, url: httpx.URL, scope: ToolScope) -> Risk:
        bare, summary = _normalized(str(url)), tr("Fetch {url}", url=clip(str(url), 200))
        if bare.lower() in unquote(scope.text).lower() or hash((scope.conversation, bare)) in self._seen:
            return Risk("read", summary)
        if scope.private:
            return Risk(
                "irreversible", tr("{action}, an address made up in a private conversation", action=summary)
            )
        if (scope.from_owner and not scope.tainted) or self._plain_guess(url, bare, scope):
            return Risk("read", summary)
        return Risk(
            "irreversible", tr("{action}, an address made up after reading outside text", action=summary)
        )

    def _plain_guess(self, url: httpx.URL, bare: str, scope: ToolScope) -> bool:
        if url.query or len(bare) > 64 or _DATA.search(bare):
            return False
        guessed = self._guessed.setdefault(scope.task or scope.conversation, set())
        if len(self._guessed) > _TASKS:
            self._guessed.popitem(last=False)
        if len(guessed) < GUESSES:
            guessed.add(bare)
        return bare in guessed


def links_in(text: str) -> list[str]:
    return [link.rstrip(".,;:!?)]") for link in _LINK.findall(text)]


def _normalized(url: str) -> str:
    host, slash, rest = url.partition("#")[0].partition("://")[2].partition("/")
    return unquote(host.lower() + slash + rest).rstrip("/")
