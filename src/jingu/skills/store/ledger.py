"""Stores skills and their versions, and commits every change to a skill atomically.

Every transition of a skill is a single update of its document, conditional on its revision. The
update carries the versions, cases, changes, notices and audit entries that follow from it. Whoever
reads the skill next finishes writing those, so a crash leaves either all of a transition or none.
"""

from __future__ import annotations

import asyncio
import copy
import difflib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.messaging.notices import NOTICES
from jingu.platform.security.audit import AUDIT
from jingu.platform.store import Collection, In, Page, Range
from jingu.platform.values import clip, fingerprint
from jingu.sandbox.signature import Signature
from jingu.skills.records import (
    Case,
    Change,
    ChangeState,
    EarlierCase,
    Folder,
    Skill,
    Version,
    Write,
    version_id,
)
from jingu.skills.store.case_store import CASE_HISTORY, CASES, CaseStore, plain_id
from jingu.skills.store.change_store import CHANGES, ChangeStore

T = TypeVar("T")

REVIEW = "review"
"""The job that takes a fresh look at a skill. Its key is the skill's name."""

SKILLS = Collection[Skill](
    "skills", ("status", "kind", "unfinished", "revision"), (("unfinished",), ("status",))
)
VERSIONS = Collection[Version]("versions", ("skill",), (("skill",),))

_WRITTEN_ONCE: dict[str, Collection[Any]] = {c.name: c for c in (VERSIONS, NOTICES, AUDIT, CASE_HISTORY)}
_REVISED: dict[str, Collection[Any]] = {c.name: c for c in (CASES, CHANGES)}


class Draft:
    """A transition in the making. Change `skill` freely; nothing counts until it is committed."""

    def __init__(self, platform: Platform, skill: Skill, actor: str) -> None:
        self._platform, self.before, self.actor = platform, skill, actor
        self.skill = copy.deepcopy(skill)
        self._writes: dict[tuple[str, str], Write] = {}

    @property
    def writes(self) -> list[Write]:
        return list(self._writes.values())

    @property
    def changed(self) -> bool:
        return bool(self._writes) or self.skill != self.before

    @property
    def moves(self) -> bool:
        """Whether it does more than write cases or reject a change."""
        states = [w["values"].get("state") for w in self.writes if w["collection"] == CHANGES.name]
        return self.skill != self.before or any(state != "rejected" for state in states)

    def after_cases(self, latest: Skill) -> Draft | None:
        """Returns this draft as one that follows `latest`, or None if more than cases have changed since."""
        revision = self.skill["revision"]
        if latest["revision"] != revision and (
            latest.get("last_move", latest["revision"]) > revision
            or any(write["collection"] == CASES.name for write in self.writes)
        ):
            return None
        draft = Draft(self._platform, latest, self.actor)
        draft.skill = copy.deepcopy(self.skill)
        draft.skill["revision"], draft.skill["updated"] = latest["revision"], latest["updated"]
        if "last_move" in latest:
            draft.skill["last_move"] = latest["last_move"]
        draft._writes = copy.deepcopy(self._writes)
        return draft

    def _write(self, collection: Collection[Any], id_: str, values: Mapping[str, Any]) -> None:
        """Sets values in a document. If they include its `id`, they replace it."""
        blank = Write(collection=collection.name, id=id_, values={})
        write = self._writes.setdefault((collection.name, id_), blank)
        write["values"] = {**({} if "id" in values else write["values"]), **values}

    def audit(self, action: str, *, trace_id: str = "", **detail: Any) -> None:
        entry = self._platform.audit.entry(
            self.actor, action, self.skill["name"], trace_id=trace_id, **detail
        )
        self._write(AUDIT, entry["id"], entry)

    def add_version(
        self, text: str, signature: Signature | None, folder: Folder, *, author: str, change: str = ""
    ) -> int:
        """Numbers a new version, without making it live."""
        number = self.skill["last_version"] = self.skill["last_version"] + 1
        version: Version = {
            "id": version_id(self.skill["name"], number),
            "skill": self.skill["name"],
            "number": number,
            "parent": self.skill["version"] or None,
            "author": author,
            "at": self._platform.clock.now(),
            "text": text,
            "signature": signature,
            "folder": folder,
            "change": change,
        }
        self._write(VERSIONS, version["id"], version)
        return number

    def update_version(self, number: int, **values: Any) -> None:
        """Sets more members of a version that this draft has added."""
        self._write(VERSIONS, version_id(self.skill["name"], number), values)

    def put_case(self, case: Case) -> None:
        case["plain_id"] = plain_id(case)
        self._write(CASES, case["id"], case)

    def retire_case(self, id_: str) -> None:
        self._write(CASES, id_, {"state": "retired"})

    def keep_earlier_case(self, old: Case, *, retired: bool) -> None:
        """Adds a case's value to its history. Each value is kept once."""
        earlier: EarlierCase = {
            "id": fingerprint(old["id"], old["order"])[:10],
            "order": self._platform.clock.new_id(),
            "at": self._platform.clock.now(),
            "skill": old["skill"],
            "case_id": old["id"],
            "action": "retired" if retired else "replaced",
            "actor": self.actor,
            "case": old,
        }
        self._write(CASE_HISTORY, earlier["id"], earlier)

    def put_change(self, change: Change) -> None:
        self._write(CHANGES, change["id"], change)

    def update_change(self, id_: str, **values: Any) -> None:
        self._write(CHANGES, id_, values)

    def move_change(self, id_: str, state: ChangeState, reason: str, **values: Any) -> None:
        self.update_change(id_, state=state, reason=reason, updated=self._platform.clock.now(), **values)
        if self.skill["proposal"] == id_ and state != "proposed":
            self.skill["proposal"] = ""

    def announce(self, change_id: str) -> None:
        """Has the next digest show the change."""
        key = f"change:{change_id}:{self.skill['revision'] + 1}"
        notice = self._platform.notices.make(key, "change", ref=change_id, skill=self.skill["name"])
        self._write(NOTICES, key, notice)


class Ledger:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store = platform, platform.store
        self._changes, self._cases = ChangeStore(platform.store), CaseStore(platform.store)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def find(self, name: str) -> Skill | None:
        skill = await self._store.get(SKILLS, name.lower())
        return await self._finish(skill) if skill and skill["unfinished"] else skill

    async def get(self, name: str) -> Skill:
        if skill := await self.find(name):
            return skill
        names = [row["id"] for row in await self._store.outline(SKILLS, limit=1000)]
        near = difflib.get_close_matches(name.lower()[:64], names, 1)
        raise NotFound(
            f"There is no skill {clip(name, 80)!r}." + (f" Did you mean {near[0]!r}?" if near else "")
        )

    async def find_many(self, names: Sequence[str]) -> list[Skill]:
        """Returns those of the named skills that exist, in the order given."""
        found = await self._store.find(SKILLS, {"id": In(names)}, limit=len(names)) if names else []
        return sorted(found, key=lambda skill: names.index(skill["id"]))

    async def page(
        self, status: str = "", kind: str = "", *, cursor: str | None = None, limit: int = 50
    ) -> Page[Skill]:
        """Returns a page of skills by name. Archived skills are listed only when asked for."""
        page = await self._store.page(SKILLS, _listed(status, kind), cursor=cursor, limit=limit)
        return Page([await self.get(s["name"]) if s["unfinished"] else s for s in page.items], page.next)

    def scan(
        self, status: str = "", kind: str = "", *, after: str = "", batch: int = 100
    ) -> AsyncIterator[Skill]:
        """Yields the skills that `page` lists, from the name after `after`."""
        return self._store.scan(SKILLS, {**_listed(status, kind), "id": Range(gt=after)}, batch=batch)

    async def outline(self, status: str = "") -> list[dict[str, Any]]:
        """Returns the `id`, `kind` and `revision` of each skill with this status, or any, without reading the rest."""
        return await self._store.outline(SKILLS, {"status": status} if status else {}, limit=1_000_000)

    async def count_by_status(self) -> dict[str, int]:
        return {group.key[0]: group.size for group in await self._store.tally(SKILLS, by=["status"])}

    async def total_revisions(self) -> float:
        """Returns the sum of all revisions, which rises whenever any server changes any skill."""
        return sum(group.sums[0] for group in await self._store.tally(SKILLS, sums=["revision"]))

    async def versions(self, name: str, *, cursor: str | None = None, limit: int = 50) -> Page[Version]:
        """Returns a page of a skill's versions, newest first."""
        where = {"skill": (await self.get(name))["name"]}
        return await self._store.page(VERSIONS, where, cursor=cursor, descending=True, limit=limit)

    def scan_versions(self, skill: Skill) -> AsyncIterator[Version]:
        return self._store.scan(VERSIONS, {"skill": skill["name"]})

    async def version(self, skill: Skill, number: int | None = None) -> Version:
        """Returns the numbered version, or the live one."""
        number = skill["version"] if number is None else number
        if 0 < number <= skill["last_version"] and (
            version := await self._store.get(VERSIONS, version_id(skill["name"], number))
        ):
            return version
        raise NotFound(f"{skill['name']} has no such version; it has 1 to {skill['last_version']}.")

    async def changes(self, ids: list[str]) -> list[Change]:
        found = [await self._changes.find(id_) for id_ in ids]
        return [change for change in found if change]

    def draft(self, skill: Skill, actor: str) -> Draft:
        return Draft(self._platform, skill, actor)

    async def commit(self, draft: Draft) -> Skill | None:
        """Commits a draft and returns the skill, or None if another transition came first."""
        async with self._turn(draft.skill["name"]):
            return await self._commit(draft)

    async def commit_despite_cases(
        self, draft: Draft, finish: Callable[[Draft], Awaitable[None]] | None = None
    ) -> Skill | None:
        """Commits a draft that was slow to make. Cases that arrived meanwhile count as having come after it.

        Its own cases are staged by `finish`, which sees the latest. Returns None if anything else has changed.
        """
        async with self._turn(draft.skill["name"]):
            while moved := draft.after_cases(await self.find(draft.skill["name"]) or draft.before):
                if finish:
                    await finish(moved)
                if skill := await self._commit(moved):
                    return skill
        return None

    def _turn(self, name: str) -> asyncio.Lock:
        """Queues this server's commits to a skill, so that quick ones cannot starve a slow one."""
        return self._turns.setdefault(name.lower(), asyncio.Lock())

    async def _commit(self, draft: Draft) -> Skill | None:
        if not draft.changed:
            return draft.skill
        cases = {write["id"]: write["values"] for write in draft.writes if write["collection"] == CASES.name}
        for old in await self._cases.find_many(list(cases)):
            draft.keep_earlier_case(old, retired=cases[old["id"]]["state"] == "retired")
        base = draft.skill["revision"]
        skill: Skill = {
            **draft.skill,
            "revision": base + 1,
            "last_move": base + 1 if draft.moves else draft.skill.get("last_move", base),
            "updated": self._platform.clock.now(),
            "pending": draft.writes,
            "unfinished": True,
        }
        written = await self._store.modify(
            SKILLS, skill["id"], lambda now: skill if (now["revision"] if now else 0) == base else None
        )
        return await self._finish(skill) if written else None

    async def transact(self, name: str, actor: str, edit: Callable[[Draft], Awaitable[T]]) -> tuple[Skill, T]:
        """Applies `edit` to the latest state of the skill; after a lost race, again while others wait."""
        draft = self.draft(await self.get(name), actor)
        result = await edit(draft)
        async with self._turn(name):
            while not (skill := await self._commit(draft)):
                draft = self.draft(await self.get(name), actor)
                result = await edit(draft)
        return skill, result

    async def finish_all(self) -> None:
        async for skill in self._store.scan(SKILLS, {"unfinished": True}):
            await self._finish(skill)

    async def _finish(self, skill: Skill) -> Skill:
        writes, revision = skill["pending"], skill["revision"]
        for start in range(0, len(writes), 100):
            await asyncio.gather(*(self._apply(write, revision) for write in writes[start : start + 100]))
        await self._platform.jobs.enqueue(REVIEW, skill["name"])
        finished: dict[str, Any] = {"pending": [], "unfinished": False}
        await self._store.update(SKILLS, skill["id"], finished, only_if={"revision": revision})
        return {**skill, "pending": [], "unfinished": False}

    async def _apply(self, write: Write, revision: int) -> None:
        values = write["values"]
        if write["collection"] in _WRITTEN_ONCE:
            await self._store.insert(_WRITTEN_ONCE[write["collection"]], values)
            return

        if write["collection"] == CASES.name and "id" in values and "plain_id" not in values:
            values = {**values, "plain_id": ""}  # The journal was written by an earlier release.

        def revise(old: dict[str, Any] | None) -> dict[str, Any] | None:
            # A slow reader must not undo a later transition.
            if old and old["revision"] >= revision:
                return None
            return {**({} if "id" in values else old or {}), **values, "revision": revision}

        await self._store.modify(_REVISED[write["collection"]], write["id"], revise)


def _listed(status: str, kind: str) -> dict[str, Any]:
    where: dict[str, Any] = {"status": status or In(("active", "disabled"))}
    if kind:
        where["kind"] = kind
    return where
