"""Memory as the agent and the surfaces use it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from jingu.platform.base import Platform
from jingu.platform.models import Models
from jingu.platform.search import Search


class Memory:
    def __init__(self, platform: Platform, models: Models, search: Search) -> None:
        self._platform = platform
        self.on_forget: list[Callable[[str], Awaitable[None]]] = []
        """Each is called with the text of what is forgotten, to drop its own copies."""

    async def recall(
        self, text: str, *, conversation: str, project: str = "", private: bool = False, shared: bool = False
    ) -> list[str]:
        """The five most relevant memories, each a short line for the prompt. Never raises, and is quick.

        `shared` is for a group chat, where others read the answer.
        """
        return []

    async def absorb(
        self,
        key: str,
        text: str,
        *,
        conversation: str,
        source: str,
        trace_id: str,
        private: bool,
        shared: bool,
    ) -> None:
        """Takes in the owner's own words, once for each `key`. Never raises; the model's part is a job."""

    async def record_episode(
        self,
        key: str,
        *,
        asked: str,
        outcome: str,
        tools: Sequence[str],
        lesson: str,
        trace_id: str,
        private: bool,
    ) -> None:
        """Keeps how a task went. The same `key` replaces the earlier record."""

    async def command(
        self, name: str, argument: str, *, conversation: str, source: str, private: bool
    ) -> str:
        """Carries out `/remember`, `/memory`, `/forget` or `/search`, and returns the answer as plain text."""
        return ""

    async def prune(self, now: float) -> None:
        pass
