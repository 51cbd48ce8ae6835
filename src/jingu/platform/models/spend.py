"""The daily cap and the record of every call.

A day is one document. Before a call its highest possible cost is reserved there in one atomic update,
and afterwards the reservation gives way to the real cost. One that a crash leaves behind keeps counting.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import first_id_at
from jingu.platform.language import tr
from jingu.platform.models.settings import ModelSettings
from jingu.platform.models.types import CapReached
from jingu.platform.store.base import Collection, Page, Range

JUDGE = "judge"
JUDGE_SHARE = 0.25
Unit = Literal["cost", "unpriced_tokens"]
_PATIENCE_S = 60


class ModelCall(TypedDict):
    id: str
    at: float
    tier: str
    model: str
    purpose: str
    skill: str
    trace_id: str
    input_tokens: int
    output_tokens: int
    tokens: int
    estimated: bool
    """The server did not say how many tokens it used."""
    cost: float | None
    strong_cost: float | None
    """For an answer from the cheap tier: the same tokens at the strong model's price."""
    seconds: float
    error: str


class Totals(TypedDict):
    cost: float
    """Of the calls whose price is known."""
    tokens: int
    unpriced_tokens: int
    calls: int
    failures: int
    saving: float
    """What the cheap tier saved against the strong, where both prices are known."""


class DaySpend(Totals):
    day: str
    by_purpose: dict[str, Totals]
    by_model: dict[str, Totals]


class Today(TypedDict):
    day: str
    cost: float
    tokens: int
    unpriced_tokens: int
    calls: int
    saving: float
    reserved_usd: float
    """Held for calls under way or lost in a crash. It counts against the cap, as do `reserved_tokens`."""
    reserved_tokens: int
    cap_usd: float
    cap_tokens: int
    reached: bool
    """A cap is used up, or refused the last call that was put to it."""


class _Hold(TypedDict):
    unit: Unit
    amount: float
    purpose: str


class _Day(TypedDict):
    id: str
    spend: DaySpend
    holds: dict[str, _Hold]
    refused: dict[Unit, float]
    """The cap at which the last call was refused. Raising the cap makes it stale."""


class Reservation(NamedTuple):
    id: str
    day: str


CALLS = Collection[ModelCall]("model_calls", ("trace_id", "skill"), (("trace_id",), ("skill",)), bulk=True)
DAYS = Collection[_Day]("model_days")


class _NoRoom(Exception):
    def __init__(self, for_judge: bool, might_free: bool) -> None:
        self.for_judge, self.might_free = for_judge, might_free


class Spend:
    def __init__(self, platform: Platform, settings: ModelSettings) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._caps: dict[Unit, float] = {"cost": settings.cap_usd, "unpriced_tokens": settings.cap_tokens}
        self.allowances: dict[str, Callable[[], Awaitable[dict[Unit, float]]]] = {}
        """By purpose: a daily cap of its own, inside the general one."""
        self._under_way: set[str] = set()
        self._settled = asyncio.Event()

    async def reserve(self, purpose: str, tokens: int, cost: float | None) -> Reservation:
        """Holds `cost`, or `tokens` if that is unknown, until `settle`. Raises `CapReached`."""
        unit: Unit = "unpriced_tokens" if cost is None else "cost"
        hold: _Hold = {"unit": unit, "amount": tokens if cost is None else cost, "purpose": purpose}
        while True:
            reservation, settled = Reservation(self._clock.new_id(), self._date().isoformat()), self._settled
            try:
                await self._hold(reservation, hold)
            except _NoRoom as refusal:
                # Reservations are generous, so the room may be there once our own calls have ended.
                if refusal.might_free or settled.is_set():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(settled.wait(), _PATIENCE_S)
                    continue
                raise await self._refuse(reservation.day, unit, refusal.for_judge) from None
            return reservation

    async def settle(self, reservation: Reservation, call: ModelCall) -> None:
        """Records the call, and charges it to the day on which it began."""

        def change(day: _Day | None) -> _Day:
            day = day or _empty_day(reservation.day)
            day["holds"].pop(reservation.id, None)
            spend = day["spend"]
            _add(spend, call)
            _add(spend["by_purpose"].setdefault(call["purpose"], _nothing()), call)
            _add(spend["by_model"].setdefault(call["model"], _nothing()), call)
            return day

        try:
            # If a power cut loses this, the reservation stays, and still counts against the cap.
            await self._store.modify(DAYS, reservation.day, change, synced=False)
        finally:
            self._release(reservation)
        await self._store.insert(CALLS, call)

    async def today(self) -> Today:
        name = self._date().isoformat()
        day = await self._store.get(DAYS, name) or _empty_day(name)
        spend = day["spend"]
        return {
            "day": name,
            "cost": spend["cost"],
            "tokens": spend["tokens"],
            "unpriced_tokens": spend["unpriced_tokens"],
            "calls": spend["calls"],
            "saving": spend["saving"],
            "reserved_usd": sum(h["amount"] for h in day["holds"].values() if h["unit"] == "cost"),
            "reserved_tokens": int(sum(h["amount"] for h in day["holds"].values() if h["unit"] != "cost")),
            "cap_usd": self._caps["cost"],
            "cap_tokens": int(self._caps["unpriced_tokens"]),
            "reached": any(
                day["refused"].get(unit) == cap or 0 < cap <= spend[unit] for unit, cap in self._caps.items()
            ),
        }

    async def days(self, n: int) -> list[DaySpend]:
        """Returns the last `n` days, oldest first and today last. A day without calls has zeros."""
        today = self._date()
        names = [(today - timedelta(days=back)).isoformat() for back in reversed(range(n))]
        if not names:
            return []
        found = await self._store.find(DAYS, {"id": Range(gte=names[0], lte=names[-1])}, limit=n)
        stored = {day["id"]: day for day in found}
        return [(stored.get(name) or _empty_day(name))["spend"] for name in names]

    async def calls(
        self, *, trace_id: str = "", skill: str = "", cursor: str | None = None, limit: int = 50
    ) -> Page[ModelCall]:
        """Returns a page of calls, newest first. Each request to a provider is one, so a retry is another."""
        where = {name: value for name, value in (("trace_id", trace_id), ("skill", skill)) if value}
        return await self._store.page(CALLS, where, cursor=cursor, descending=True, limit=limit)

    async def prune(self, before: float) -> int:
        """Deletes the calls made before then, and says how many. The days' totals stay."""
        return await self._store.delete(CALLS, {"id": Range(lt=first_id_at(before))})

    def _date(self) -> date:
        return datetime.fromtimestamp(self._clock.now(), self._platform.zone).date()

    async def _hold(self, reservation: Reservation, hold: _Hold) -> None:
        unit, cap, purpose = hold["unit"], self._caps[hold["unit"]], hold["purpose"]
        allowed = (await self.allowances[purpose]())[unit] if purpose in self.allowances else None

        def change(day: _Day | None) -> _Day:
            day = day or _empty_day(reservation.day)
            holds = {id_: other for id_, other in day["holds"].items() if other["unit"] == unit}
            if allowed is not None:
                used = day["spend"]["by_purpose"].get(purpose, _nothing())[unit]
                used += sum(other["amount"] for other in holds.values() if other["purpose"] == purpose)
                if hold["amount"] > 0 and used + hold["amount"] > allowed:
                    raise CapReached(
                        tr("Today's cap for {purpose} has no room for another model call.", purpose=purpose)
                    )
            self._fit(hold, cap - day["spend"][unit], holds, for_judge=False)
            if hold["purpose"] == JUDGE:
                judged = day["spend"]["by_purpose"].get(JUDGE, _nothing())[unit]
                holds = {id_: other for id_, other in holds.items() if other["purpose"] == JUDGE}
                self._fit(hold, cap * JUDGE_SHARE - judged, holds, for_judge=True)
            day["holds"][reservation.id] = hold
            day["refused"].pop(unit, None)
            return day

        self._under_way.add(reservation.id)
        try:
            await self._store.modify(DAYS, reservation.day, change)
        except (_NoRoom, CapReached):
            self._under_way.discard(reservation.id)
            raise
        except BaseException:
            self._release(reservation)
            raise

    def _fit(self, hold: _Hold, left: float, holds: dict[str, _Hold], *, for_judge: bool) -> None:
        held = sum(other["amount"] for other in holds.values())
        if hold["amount"] > 0 and held + hold["amount"] > left:
            ours = sum(other["amount"] for id_, other in holds.items() if id_ in self._under_way)
            raise _NoRoom(for_judge, might_free=ours > 0 and held - ours + hold["amount"] <= left)

    def _release(self, reservation: Reservation) -> None:
        self._under_way.discard(reservation.id)
        self._settled.set()
        self._settled = asyncio.Event()

    async def _refuse(self, name: str, unit: Unit, for_judge: bool) -> CapReached:
        cap = self._caps[unit]
        amount = f"${cap:g}" if unit == "cost" else f"{cap:,.0f} tokens"
        variable = "JINGU_DAILY_CAP_USD" if unit == "cost" else "JINGU_DAILY_CAP_TOKENS"
        remedy = tr(
            "It starts afresh at midnight ({key}). To go on now, raise {variable}.",
            key=self._platform.zone.key,
            variable=variable,
        )
        if for_judge:
            return CapReached(
                tr(
                    "The judge has used its quarter of today's cap of {amount}. {remedy}",
                    amount=amount,
                    remedy=remedy,
                )
            )

        def mark(day: _Day | None) -> _Day | None:
            day = day or _empty_day(name)
            if day["refused"].get(unit) == cap:
                return None
            day["refused"][unit] = cap
            return day

        text = tr(
            "Today's spending cap of {amount} has no room for another model call. {remedy}",
            amount=amount,
            remedy=remedy,
        )
        await self._platform.notices.tell(
            f"spending-cap:{name}", tr("The daily spending cap is reached"), text
        )
        await self._store.modify(DAYS, name, mark)
        return CapReached(text)


def _nothing() -> Totals:
    return {"cost": 0.0, "tokens": 0, "unpriced_tokens": 0, "calls": 0, "failures": 0, "saving": 0.0}


def _empty_day(name: str) -> _Day:
    spend: DaySpend = {"day": name, **_nothing(), "by_purpose": {}, "by_model": {}}
    return {"id": name, "spend": spend, "holds": {}, "refused": {}}


def _add(totals: Totals, call: ModelCall) -> None:
    totals["calls"] += 1
    totals["failures"] += bool(call["error"])
    totals["tokens"] += call["tokens"]
    if call["cost"] is None:
        totals["unpriced_tokens"] += call["tokens"]
        return
    totals["cost"] += call["cost"]
    if call["strong_cost"] is not None:
        totals["saving"] += call["strong_cost"] - call["cost"]
