"""The hourly message: what changed, what failed, and what awaits the owner. Each thing is said once."""

from __future__ import annotations

from typing import Any, Literal

from typing_extensions import TypedDict

from jingu.improver.changes import Changes
from jingu.improver.watch import Watch
from jingu.platform.base import Platform
from jingu.platform.messaging.messages import Card, Message, as_text
from jingu.platform.messaging.notices import Notice
from jingu.platform.store import Collection, Range
from jingu.platform.values import count, printable
from jingu.reports.cards import change_card, decision_card
from jingu.skills.library import Library

DIGEST = "digest"
_MOST_NOTICES = 60


class Item(TypedDict):
    number: int
    kind: Literal["change", "decision"]
    ref: str
    skill: str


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
        if not (routes := self._platform.outbox.owner_routes()):
            return {
                "sent": False,
                "reason": "No channel is set up. Run `jingu init`.",
                "id": None,
                "text": text,
            }
        trouble = await self._platform.outbox.send_now(f"digest:{digest['id']}", routes)
        return {"sent": not trouble, "reason": trouble, "id": digest["id"], "text": text}

    async def get(self, id_: str) -> Digest | None:
        return await self._store.get(DIGESTS, id_)

    async def latest(self, *, with_changes: bool) -> Digest | None:
        where = {"has_changes": True} if with_changes else {}
        found = await self._store.find(DIGESTS, where, order="at", descending=True, limit=1)
        return found[0] if found else None

    async def send_hourly(self, slot: str, _: dict[str, Any]) -> None:
        # A typed reply means the latest digest, so none is made that quiet hours would keep unseen.
        if self._platform.outbox.owner_routes() and not await self._platform.outbox.quiet.left():
            await self._issue(slot)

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
        interactive = bool(self._platform.outbox.owner_routes(interactive=True))
        changes = [await self._changes.get(ref) for ref in _refs(notices, "change")]
        asked = [
            ref
            for change in changes
            if change["state"] == "proposed"
            for ref in change["evidence"]["questions"]
        ]
        stored = [await self._platform.decisions.find(ref) for ref in asked + _refs(notices, "decision")]
        decisions = list(filter(None, stored))
        items: list[Item] = []
        cards: list[Card] = []
        for number, change in enumerate(changes, 1):
            items.append({"number": number, "kind": "change", "ref": change["id"], "skill": change["skill"]})
            cards.append(
                change_card(
                    number, change, private=await self._private(change["skill"]), interactive=interactive
                )
            )
        for number, decision in enumerate((d for d in decisions if d["state"] == "open"), len(items) + 1):
            items.append(
                {"number": number, "kind": "decision", "ref": decision["id"], "skill": decision["skill"]}
            )
            private = await self._private(decision["skill"])
            cards.append(decision_card(number, decision, private=private, interactive=interactive))
        cards += [await self._news(notice) for notice in notices if notice["kind"] == "news"]
        counts = (
            (len(changes), "change"),
            (len(items) - len(changes), "question"),
            (len(cards) - len(items), "notice"),
        )
        subject = "Jingu: " + ", ".join(count(number, noun) for number, noun in counts if number)
        if cards:
            cards.insert(0, {"blocks": [{"style": "title", "text": subject}], "buttons": []})
        if interactive and any(change["state"] in ("proposed", "trial") for change in changes):
            which = "" if len(changes) == 1 else " with a number, a name or all"
            hint = f"You can also reply adopt or revert{which}. Silence leaves a trial live."
            cards.append({"blocks": [{"style": "text", "text": hint}], "buttons": []})
        return {
            "id": id_,
            "at": self._platform.clock.now(),
            "items": items,
            "has_changes": bool(changes),
            "notices": [notice["id"] for notice in notices],
            "message": {"cards": cards, "subject": subject, "about": f"digest:{id_}"},
            "posted": False,
        }

    async def _news(self, notice: Notice) -> Card:
        card: Card = {"blocks": [{"style": "title", "text": notice["title"]}], "buttons": []}
        if notice["text"]:
            hidden = f"The skill is private. See: jingu why {notice['skill']}"
            card["blocks"].append(
                {"style": "text", "text": hidden if await self._private(notice["skill"]) else notice["text"]}
            )
        return card

    async def _private(self, name: str) -> bool:
        skill = await self._library.ledger.find(name) if name else None
        return bool(skill and skill["private"])


def _refs(notices: list[Notice], kind: str) -> list[str]:
    return list(dict.fromkeys(notice["ref"] for notice in notices if notice["kind"] == kind))
