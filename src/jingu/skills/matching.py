"""Finds the skills that suit a message."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence

from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.search import Search, SearchEntry
from jingu.platform.search.keywords import likeness
from jingu.skills.library import Library
from jingu.skills.records import Skill

_NEAR_BEST = 0.5
"""A skill is offered only if it scores this share of the best one."""
_NAME = re.compile(r"[a-z0-9]+(?:[-_][a-z0-9]+)+|(?:(?<=\buse )|(?<=\brun )|(?<=`))[a-z0-9]+", re.ASCII)


class Matcher:
    def __init__(self, platform: Platform, library: Library, search: Search) -> None:
        self._ledger = library.ledger
        self._index = search.index("skills", self._fetch)
        self._revisions: dict[str, int] = {}
        self._totals = 0.0
        self._following = asyncio.Lock()

    async def match(
        self, context: CallContext, text: str, *, project: str = "", limit: int = 3
    ) -> list[Skill]:
        """Returns active skills that suit the text, best first: global ones and the project's. Never raises.

        Private skills are among them only in a private context.
        """
        scopes = [
            _scope("active", hidden, name) for hidden in {False, context.private} for name in {"", project}
        ]
        try:
            await self._follow()
            hits = await self._index.search(context, text, limit=limit, scopes=scopes)
            named = (name.replace("_", "-") for name in _NAME.findall(text[:4000].lower()))
            names = [name for name in named if name in self._revisions]
            names += [hit.key for hit in hits if hit.score >= max(1, _NEAR_BEST * hits[0].score)]
            skills = await self._ledger.find_many(list(dict.fromkeys(names)))
        except Exception as error:  # noqa: BLE001 - a reply must not depend on it
            report("matching skills", error)
            return []
        return [skill for skill in skills if _entry(skill).scope in scopes][:limit]

    async def similar(
        self, context: CallContext, name: str, description: str, *, limit: int = 3
    ) -> list[tuple[Skill, float]]:
        """Skills of any status that seem to do the same job, with a likeness from 0 to 1.

        In a private context, the description reaches no remote service.
        """
        await self._follow()
        wanted = _text(name, description, "", context.private)
        hits = await self._index.search(context, wanted.text, limit=3 * limit)
        cosines = {hit.key: min(1.0, hit.cosine or 0) for hit in hits if hit.score >= 1}
        alike = [
            (skill, max(cosines[skill["id"]], likeness(wanted.head, _entry(skill).head)))
            for skill in await self._ledger.find_many(list(cosines))
        ]
        return sorted(alike, key=lambda pair: -pair[1])[:limit]

    async def _follow(self) -> None:
        """Indexes the skills that any server has changed since the last search."""
        async with self._following:
            totals = await self._ledger.total_revisions()
            if totals == self._totals:
                return
            now = {row["id"]: row["revision"] for row in await self._ledger.outline()}
            changed = [
                name for name in {**now, **self._revisions} if now.get(name) != self._revisions.get(name)
            ]
            for start in range(0, len(changed), 100):
                found = await self._fetch(changed[start : start + 100])
                for name in changed[start : start + 100]:
                    self._index.put(name, found.get(name))
            self._revisions, self._totals = now, totals

    async def _fetch(self, names: Sequence[str]) -> dict[str, SearchEntry]:
        return {skill["id"]: _entry(skill) for skill in await self._ledger.find_many(names)}


def _scope(status: str, private: bool, project: str) -> str:
    return f"{status}:{'private' if private else 'open'}:{project.casefold()}"


def _text(name: str, description: str, scope: str, private: bool) -> SearchEntry:
    summary, _, rest = description.strip().partition("\n\n")
    return SearchEntry(f"{name.replace('-', ' ')}: {summary[:1024]}", rest[:1000], scope, private)


def _entry(skill: Skill) -> SearchEntry:
    scope = _scope(skill["status"], skill["private"], skill["project"])
    return _text(skill["name"], skill["description"], scope, skill["private"])
