"""Keeps the audit log: who did what, and when."""

from __future__ import annotations

from typing import Any

from typing_extensions import TypedDict

from jingu.platform.clock import Clock, first_id_at
from jingu.platform.store import Collection, Page, Range, Store


class AuditEntry(TypedDict):
    id: str
    at: float
    actor: str
    """`owner`, `jingu`, `key:NAME`, or a channel and user such as `telegram:42`."""
    action: str
    subject: str
    trace_id: str
    detail: dict[str, Any]


AUDIT = Collection[AuditEntry](
    "audit", ("subject", "action", "trace_id"), (("subject",), ("action",), ("trace_id",))
)


class Audit:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock

    def entry(
        self, actor: str, action: str, subject: str, *, trace_id: str = "", **detail: Any
    ) -> AuditEntry:
        """Returns an entry for the caller to store as part of a larger commit."""
        return {
            "id": self._clock.new_id(),
            "at": self._clock.now(),
            "actor": actor,
            "action": action,
            "subject": subject,
            "trace_id": trace_id,
            "detail": detail,
        }

    async def record(
        self, actor: str, action: str, subject: str, *, trace_id: str = "", **detail: Any
    ) -> None:
        await self._store.insert(AUDIT, self.entry(actor, action, subject, trace_id=trace_id, **detail))

    async def page(
        self, *, subject: str = "", action: str = "", cursor: str | None = None, limit: int = 50
    ) -> Page[AuditEntry]:
        where = {name: value for name, value in (("subject", subject), ("action", action)) if value}
        return await self._store.page(AUDIT, where, cursor=cursor, descending=True, limit=limit)

    async def in_trace(self, trace_id: str) -> list[AuditEntry]:
        return await self._store.find(AUDIT, {"trace_id": trace_id})

    async def prune(self, before: float) -> None:
        await self._store.delete(AUDIT, {"id": Range(lt=first_id_at(before))})
