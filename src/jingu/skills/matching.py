"""Which skills suit a message."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.search import Search
from jingu.skills.library import Library
from jingu.skills.records import Skill


class Matcher:
    def __init__(self, platform: Platform, library: Library, search: Search) -> None:
        self._platform = platform

    async def match(
        self, text: str, *, project: str = "", private: bool = False, limit: int = 3
    ) -> list[Skill]:
        """Active skills that suit the text, best first: global ones and the project's. Never raises.

        Private skills are among them only if `private`, and then the text reaches no remote service.
        """
        return []

    async def similar(self, name: str, description: str, *, limit: int = 3) -> list[tuple[Skill, float]]:
        """Skills of any status that seem to do the same job, with a likeness from 0 to 1."""
        return []
