"""Stored questions for the owner. Surfaces only show them and hand back the answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jingu.platform.background.leases import Leases
from jingu.platform.clock import Clock
from jingu.platform.errors import Conflict, Invalid, NotFound
from jingu.platform.language import tr
from jingu.platform.messaging.notices import Notices
from jingu.platform.security.audit import Audit
from jingu.platform.store import Collection, In, Page, Range, Store
from jingu.platform.values import fingerprint


class Choice(TypedDict):
    key: str
    label: str
    asks: NotRequired[str]
    """If present, the choice takes a value, and this is the prompt for it."""


class Decision(TypedDict):
    id: str
    order: str
    at: float
    kind: str
    skill: str
    trace_id: str
    question: str
    detail: str
    """The values in question. They are left out of messages if the skill is private."""
    choices: list[Choice]
    payload: dict[str, Any]
    """For whoever asked. If its `text` is true, a typed value is taken as text and not as JSON."""
    state: Literal["open", "answered", "closed"]
    choice: str
    result: str


@dataclass(frozen=True)
class Reply:
    choice: str
    actor: str
    value: Any = None
    has_value: bool = False


Resolver = Callable[[Decision, Reply], Awaitable[str]]
"""Carries out an answer and says what was done. After a crash it may be called again."""

DECISIONS = Collection[Decision](
    "decisions",
    ("order", "at", "kind", "skill", "state"),
    (("state", "order"), ("skill", "state"), ("kind", "at"), ("order",)),
)


class Decisions:
    def __init__(self, store: Store, clock: Clock, leases: Leases, notices: Notices, audit: Audit) -> None:
        self._store, self._clock, self._leases = store, clock, leases
        self._notices, self._audit = notices, audit
        self._resolvers: dict[str, Resolver] = {}

    def on(self, kind: str, resolver: Resolver) -> None:
        self._resolvers[kind] = resolver

    def _resolver(self, kind: str) -> Resolver:
        if kind not in self._resolvers:
            raise LookupError(f"The decision {kind!r} has no handler. Add it to the decisions in app.py.")
        return self._resolvers[kind]

    async def ask(
        self,
        kind: str,
        key: str,
        question: str,
        choices: list[Choice],
        *,
        detail: str = "",
        skill: str = "",
        trace_id: str = "",
        payload: dict[str, Any] | None = None,
        in_digest: bool = True,
    ) -> Decision:
        """Asks once for each kind and key. Asking again returns the earlier decision as it now is."""
        self._resolver(kind)
        id_ = self.id_for(kind, key)
        decision: Decision = {
            "id": id_,
            "order": self._clock.new_id(),
            "at": self._clock.now(),
            "kind": kind,
            "skill": skill,
            "trace_id": trace_id,
            "question": question,
            "detail": detail,
            "choices": choices,
            "payload": payload or {},
            "state": "open",
            "choice": "",
            "result": "",
        }
        if not await self._store.insert(DECISIONS, decision):
            decision = await self.get(id_)
        if in_digest and decision["state"] == "open":
            await self._notices.announce_decision(id_, skill)
        return decision

    @staticmethod
    def id_for(kind: str, key: str) -> str:
        return "q" + fingerprint(kind, key)[:11]

    async def get(self, id_: str) -> Decision:
        if decision := await self._store.get(DECISIONS, id_.lower()):
            return decision
        raise NotFound(f"There is no decision {id_!r}.")

    async def page(
        self, *, state: str = "open", skill: str = "", cursor: str | None = None, limit: int = 50
    ) -> Page[Decision]:
        where = {name: value for name, value in (("state", state), ("skill", skill)) if value}
        return await self._store.page(
            DECISIONS, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    async def find(self, id_: str) -> Decision | None:
        return await self._store.get(DECISIONS, id_)

    async def latest(self, kind: str, skill: str, limit: int) -> list[Decision]:
        """Returns a skill's decisions of one kind, newest first."""
        return await self._store.find(
            DECISIONS, {"skill": skill, "kind": kind}, order="order", descending=True, limit=limit
        )

    async def oldest_open(self, limit: int) -> list[Decision]:
        return await self._store.find(DECISIONS, {"state": "open"}, order="order", limit=limit)

    async def count_asked(self, kind: str, since: float) -> int:
        return await self._store.count(DECISIONS, {"kind": kind, "at": Range(gt=since)})

    async def count_open(self) -> int:
        return await self._store.count(DECISIONS, {"state": "open"})

    async def open_of(self, kinds: tuple[str, ...]) -> list[Decision]:
        """Lists the open decisions of these kinds, oldest first."""
        return await self._store.find(DECISIONS, {"state": "open", "kind": In(kinds)}, order="order")

    async def settled_of(self, kinds: tuple[str, ...], *, cursor: str | None, limit: int) -> Page[Decision]:
        """Lists the answered and closed decisions of these kinds, newest first."""
        where = {"state": In(("answered", "closed")), "kind": In(kinds)}
        return await self._store.page(
            DECISIONS, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    async def answer(self, id_: str, reply: Reply) -> Decision:
        """Carries out an answer. Repeating it is harmless; a different answer raises `Conflict`."""
        async with self._leases.hold(f"decision:{id_.lower()}"):
            decision = await self.get(id_)
            choice = find_choice(decision, reply.choice)
            if decision["state"] == "answered" and decision["choice"] == choice["key"]:
                return decision
            if decision["state"] != "open":
                raise Conflict(
                    tr("That question is no longer open. {result}", result=decision["result"]).strip()
                )
            if "asks" in choice and not reply.has_value:
                raise Invalid(f"The choice {choice['key']!r} needs a value. {choice['asks']}")
            reply = Reply(choice["key"], reply.actor, reply.value, reply.has_value)
            result = await self._resolver(decision["kind"])(decision, reply)
            await self._audit.record(
                reply.actor,
                "answer",
                decision["skill"] or decision["id"],
                trace_id=decision["trace_id"],
                decision=decision["id"],
                choice=reply.choice,
            )
            settled = {"state": "answered", "choice": reply.choice, "result": result}
            return await self._store.update(DECISIONS, decision["id"], settled) or decision

    async def close(self, id_: str, why: str) -> None:
        """Withdraws a question that no longer matters."""
        await self._store.update(
            DECISIONS, id_, {"state": "closed", "result": why}, only_if={"state": "open"}
        )

    async def close_stale(
        self, kinds: tuple[str, ...], before: float, why: str, *, skill: str = "", keep: Container[str] = ()
    ) -> None:
        """Withdraws the open questions of these kinds that were asked before a moment, except those in `keep`."""
        where: dict[str, Any] = {"state": "open", "kind": In(kinds), "at": Range(lt=before)}
        if skill:
            where["skill"] = skill
        for row in await self._store.outline(DECISIONS, where):
            if row["id"] not in keep:
                await self.close(row["id"], why)

    async def redact(self, id_: str, payload: dict[str, Any]) -> None:
        """Erases the words of a decision and its answer, and replaces its payload."""
        erased = {"question": "(deleted)", "detail": "", "payload": payload, "result": ""}
        await self._store.update(DECISIONS, id_, erased)

    async def prune(self, kinds: tuple[str, ...], before: float) -> None:
        """Deletes the settled decisions of these kinds that were asked before a moment."""
        await self._store.delete(
            DECISIONS, {"kind": In(kinds), "state": In(("answered", "closed")), "at": Range(lt=before)}
        )


def find_choice(decision: Decision, said: str) -> Choice:
    for field in ("key", "label"):
        for choice in decision["choices"]:
            if said.strip().casefold() == str(choice.get(field)).casefold():
                return choice
    keys = ", ".join(choice["key"] for choice in decision["choices"])
    raise Invalid(f"{said!r} is not one of the choices: {keys}.")
