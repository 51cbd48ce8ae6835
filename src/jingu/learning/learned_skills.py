"""Publishes learned skills without replacing the owner's, and archives those that go unused."""

from __future__ import annotations

import itertools
import re
from typing import Any

from jingu.agent.tools.skills import PREFIX
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.learning.records import AUTHOR
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, time_of
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.values import count, fingerprint
from jingu.skills.library import Library
from jingu.skills.matching import Matcher
from jingu.skills.records import Kind, Skill

RETIRED = "retired"
_SIMILARITY = 0.4
"""Words cannot tell "miles to km" from "km to miles", so this only picks the skills that a model is shown."""
_LONGEST_NAME = 50
_CHOICES: list[Choice] = [{"key": "restore", "label": "Restore"}, {"key": "leave", "label": "Leave it"}]


def tidy_name(given: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", given.lower().removeprefix(PREFIX))[:_LONGEST_NAME].strip("-")
    return name or f"learned-{fingerprint(given)[:6]}"


class LearnedSkills:
    def __init__(self, platform: Platform, library: Library, matcher: Matcher, uses: PlaybookUses) -> None:
        self._platform, self._library = platform, library
        self._ledger, self._matcher, self._uses = library.ledger, matcher, uses

    async def similar(
        self, context: CallContext, kind: Kind, name: str, does: str, *, project: str
    ) -> list[Skill]:
        """Returns skills of any status that may do the same job, among those that the task may see."""
        found = await self._matcher.similar(context, name, does, limit=8)
        skills = [await self._ledger.find(name), *(skill for skill, score in found if score >= _SIMILARITY)]
        within_reach = {
            skill["name"]: skill
            for skill in skills
            if skill
            and skill["kind"] == kind
            and skill["private"] <= context.private
            and skill["project"].casefold() in ("", project.casefold())
        }
        return list(within_reach.values())[:4]

    async def free_name(self, name: str) -> str:
        for number in itertools.count(2):
            if not await self._ledger.find(name):
                break
            name = f"{name.removesuffix(f'-{number - 1}') if number > 2 else name}-{number}"
        return name

    async def add(self, name: str, given: dict[str, Any]) -> Skill:
        """Publishes a new skill. Repeating it is harmless; if another skill has the name, it is a `Conflict`."""
        if await self.find_with_text(name, given.get("source") or given["markdown"]) is None:
            try:
                await self._library.publisher.publish(name, {**given, "base_version": 0}, actor=AUTHOR)
            except Conflict as error:
                raise Conflict(
                    f"Another skill took the name {name} meanwhile, and was left alone."
                ) from error
        return await self._ledger.get(name)

    async def find_with_text(self, name: str, text: str) -> Skill | None:
        """Returns the skill, if it was learned with this very text."""
        skill = await self._ledger.find(name)
        if skill and skill["author"] == AUTHOR and (await self._ledger.version(skill, 1))["text"] == text:
            return skill
        return None

    async def restore_if_retired(self, skill: Skill) -> bool:
        """Brings back a skill that was retired as unused. What the owner turned off stays off."""
        if skill["status"] == "active":
            return True
        asked = await self._platform.decisions.find(self._retirement(skill["name"], skill["revision"]))
        if asked is None or asked["choice"] == "leave":
            return False
        await self._library.catalog.configure(skill["name"], {"status": "active"}, actor=AUTHOR)
        await self._platform.decisions.close(asked["id"], "It was needed again, and is back.")
        await self._platform.notices.tell(
            f"revived:{asked['id']}", f"{skill['name']} was needed again, and is back", skill=skill["name"]
        )
        return True

    async def learned(self) -> list[Skill]:
        return [s async for s in self._ledger.scan("active") if s["author"] == AUTHOR]

    async def retire_unused(self, days: int) -> None:
        since = self._platform.clock.now() - days * DAY
        # Any edit, verdict or restoring counts as use.
        if not (idle := [skill for skill in await self.learned() if skill["updated"] < since]):
            return
        run = await self._library.stats.by_skill(self._library.stats.day(days))
        for skill in idle:
            latest = [time_of(row["id"]) for row in await self._library.runs.outline(skill["name"], 1)]
            used = skill["name"] in run or max([*latest, await self._uses.last_used(skill)]) >= since
            if not (used or skill["proposal"] or await self.owner_edited(skill)):
                await self._retire(skill, days)

    async def owner_edited(self, skill: Skill) -> bool:
        async for version in self._ledger.scan_versions(skill):
            if version["author"] != AUTHOR and not version["change"]:
                return True
        return False

    async def _retire(self, skill: Skill, days: int) -> None:
        name, draft = skill["name"], self._ledger.draft(await self._ledger.get(skill["name"]), "jingu")
        if draft.skill["revision"] != skill["revision"]:
            return
        # The question comes first, so that a crash cannot leave a skill archived unannounced.
        asked = await self._platform.decisions.ask(
            RETIRED,
            f"{name}:{skill['revision'] + 1}",
            f"The learned skill {name} went unused for {count(days, 'day')}, and is archived. Restore it?",
            _CHOICES,
            detail=skill["description"][:300],
            skill=name,
        )
        self._library.catalog.apply_settings(draft, {"status": "archived"})
        if asked["choice"] == "restore" or await self._ledger.commit(draft) is None:
            await self._platform.decisions.close(asked["id"], "It is in use after all.")

    def _retirement(self, name: str, revision: int) -> str:
        return self._platform.decisions.id_for(RETIRED, f"{name}:{revision}")

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        name = decision["skill"]
        if reply.choice == "leave":
            return f"{name} stays in the archive."
        await self._library.catalog.configure(name, {"status": "active"}, actor=reply.actor)
        return f"Restored {name}."
