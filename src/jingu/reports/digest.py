"""The hourly message: what changed, what failed, and what awaits the owner. Each thing is said once."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from typing_extensions import TypedDict

from jingu.improver.changes import Changes
from jingu.improver.watch import Watch
from jingu.judge.drift.watch import DRIFT
from jingu.judge.scoring import VERDICT
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import Message, as_text
from jingu.platform.messaging.notices import Notice
from jingu.platform.store import Collection, Range
from jingu.platform.values import printable
from jingu.reports.cards import Reader, notice_card
from jingu.reports.digest_layout import DigestLayout, Item
from jingu.skills.library import Library
from jingu.skills.records import Change, Skill

DIGEST = "digest"
_MOST_NOTICES = 200
_NEWS_SHOWN = "news-shown"
_RESISTS = ":resists"
"""In the key of a notice that no fix was found."""


class Digest(TypedDict):
    id: str
    at: float
    items: list[Item]
    has_changes: bool
    notices: list[str]
    message: Message
    posted: bool


class Sent(TypedDict):
    sent: bool
    reason: str
    """Why it was not sent, or has not arrived yet."""
    id: str | None
    text: str


DIGESTS = Collection[Digest]("digests", ("posted", "has_changes", "at"), (("posted",), ("has_changes",)))


class Digests:
    def __init__(self, platform: Platform, library: Library, changes: Changes, watch: Watch) -> None:
        self._platform, self._store, self._library = platform, platform.store, library
        self._changes, self._watch = changes, watch

    async def send(self) -> Sent:
        """Sends a digest now, and waits for it to arrive. With no channel, shows it and keeps it for later."""
        digest = await self._issue(self._platform.clock.new_id())
        if digest is None:
            return {"sent": False, "reason": "There is nothing to say.", "id": None, "text": ""}
        text = printable(as_text(digest["message"]))
        if self._reader().in_chat:
            changes = [item for item in digest["items"] if item["kind"] == "change"]
            text += "".join(f"\nDetails of {item['number']}: jingu changes {item['ref']}" for item in changes)
        if not (routes := self._platform.outbox.owner_routes()):
            return {
                "sent": False,
                "reason": "No channel is set up. Run `jingu init`.",
                "id": None,
                "text": text,
            }
        trouble = await self._platform.outbox.send_now(f"digest:{digest['id']}", routes)
        if trouble and await self._platform.outbox.is_waiting(f"digest:{digest['id']}", routes):
            trouble = f"{trouble.rstrip('.')}. It is queued, and will be tried again."
        return {"sent": not trouble, "reason": trouble, "id": digest["id"], "text": text}

    async def get(self, id_: str) -> Digest | None:
        return await self._store.get(DIGESTS, id_)

    async def latest(self, *, with_changes: bool) -> Digest | None:
        where = {"has_changes": True} if with_changes else {}
        found = await self._store.find(DIGESTS, where, order="at", descending=True, limit=1)
        return found[0] if found else None

    async def send_hourly(self, slot: str, _: dict[str, Any]) -> None:
        if not self._platform.outbox.owner_routes():
            await self._show_news()
        # A typed reply means the latest digest, so none is made that quiet hours would keep unseen.
        elif not await self._platform.outbox.quiet.left():
            await self._issue(slot)

    async def _show_news(self) -> None:
        """Sends each new alert to the dashboard. The digest keeps them too, for when there is a channel."""
        shown = await self._platform.marks.get(_NEWS_SHOWN)
        if shown > first_id_at(self._platform.clock.horizon()):
            # A wrong clock left it. The outbox posts each alert once.
            shown = first_id_at(self._platform.clock.now() - DAY)
        for notice in await self._platform.notices.unsent(_MOST_NOTICES, shown):
            if notice["kind"] == "news":
                skill = await self._library.ledger.find(notice["skill"]) if notice["skill"] else None
                card = notice_card(notice, private=bool(skill and skill["private"]))
                await self._platform.outbox.post(f"news:{notice['id']}", {"cards": [card]})
            await self._platform.marks.set(_NEWS_SHOWN, notice["order"])

    async def _issue(self, id_: str) -> Digest | None:
        await self._library.ledger.finish_all()
        await self._watch.sweep()
        async with self._platform.leases.hold(DIGEST):
            for unfinished in await self._store.find(DIGESTS, {"posted": False}):
                await self._post(unfinished)
            notices = await self._platform.notices.unsent(_MOST_NOTICES)
            if not notices or await self.get(id_):
                return None
            digest = await self._compose(id_, notices)
            if not digest["message"]["cards"]:
                await self._take(digest)
                return None
            if self._platform.outbox.owner_routes():
                # Stored first: from here on its numbering is fixed, and a crash only delays it.
                await self._store.insert(DIGESTS, digest)
                await self._post(digest)
            return digest

    async def prune(self, before: float) -> None:
        await self._store.delete(DIGESTS, {"at": Range(lt=before)})

    async def _take(self, digest: Digest) -> None:
        for notice in digest["notices"]:
            await self._platform.notices.mark_sent(notice, digest["id"])

    async def _post(self, digest: Digest) -> None:
        await self._take(digest)
        if await self._platform.outbox.post(f"digest:{digest['id']}", digest["message"]):
            await self._store.update(DIGESTS, digest["id"], {"posted": True})

    async def _compose(self, id_: str, notices: list[Notice]) -> Digest:
        changes = [await self._changes.get(ref) for ref in _refs(notices, "change")]
        proposals = [change for change in changes if change["state"] == "proposed"]
        asked = [ref for change in proposals for ref in change["evidence"]["questions"]]
        questions = await self._open_questions(asked + _refs(notices, "decision"))
        news = [notice for notice in notices if notice["kind"] == "news"]
        skills = {
            name: await self._library.ledger.find(name) for name in {n["skill"] for n in notices} - {""}
        }
        private = {name for name, skill in skills.items() if skill and skill["private"]}
        # With no channel nothing is ever sent, so what waited for the next digest would never be shown.
        layout = DigestLayout(self._reader(), private, whole=not self._platform.outbox.owner_routes())
        for change in proposals:
            layout.add_change(change)
        for question in questions:
            layout.add_question(question)
        for change in sorted(changes, key=lambda change: change["state"] not in ("trial", "rolled_back")):
            if change["state"] != "proposed":
                layout.add_change(change)
        for notice in news:
            skill = skills.get(notice["skill"])
            if not (skill and await self._is_outdated(notice, skill, changes, news)):
                layout.add_notice(notice)
        for question in questions:
            if question["id"] in layout.waiting:
                await self._platform.notices.announce_decision(question["id"], question["skill"])
        return {
            "id": id_,
            "at": self._platform.clock.now(),
            "items": layout.items,
            "has_changes": any(item["kind"] == "change" for item in layout.items),
            "notices": [n["id"] for n in notices if not {n["id"], n["ref"]} & layout.waiting],
            "message": layout.message(id_),
            "posted": False,
        }

    async def _open_questions(self, ids: list[str]) -> list[Decision]:
        found = [await self._platform.decisions.find(id_) for id_ in dict.fromkeys(ids)]
        questions = [decision for decision in found if decision and decision["state"] == "open"]
        # One question about a drift stands for the judge's doubts about its runs.
        drifting = {question["skill"] for question in questions if question["kind"] == DRIFT}
        return [q for q in questions if not (q["kind"] == VERDICT and q["skill"] in drifting)]

    async def _is_outdated(
        self, notice: Notice, skill: Skill, changes: list[Change], news: list[Notice]
    ) -> bool:
        """Returns whether a notice is no longer true, or another entry of the digest has overtaken it."""
        fixes = [
            change
            for change in changes
            if change["skill"] == skill["name"] and change["state"] in ("proposed", "trial", "adopted")
        ]
        if _RESISTS in notice["id"]:
            live = await self._library.ledger.version(skill)
            return max([live["at"], *(fix["updated"] for fix in fixes)]) > notice["at"]
        resists = any(other["skill"] == skill["name"] and _RESISTS in other["id"] for other in news)
        return await self._watch.health.is_outdated(notice, skill, fixes, resists_repair=resists)

    def _reader(self) -> Reader:
        in_chat = bool(self._platform.outbox.owner_routes(interactive=True))
        address = self._platform.settings.public_url
        with suppress(OSError, ValueError):
            address = address or json.loads((self._platform.home / "server.json").read_text())["url"]
        return Reader(in_chat, address.rstrip("/"))


def _refs(notices: list[Notice], kind: str) -> list[str]:
    return list(dict.fromkeys(notice["ref"] for notice in notices if notice["kind"] == kind))
