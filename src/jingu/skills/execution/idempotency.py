"""Makes a request with an `Idempotency-Key` run once."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypedDict

from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid
from jingu.platform.store import Collection, Range
from jingu.platform.values import fingerprint
from jingu.skills.outside_calls.capabilities import Session
from jingu.skills.records import Run, Skill
from jingu.skills.store.runs import Runs


class Claim(TypedDict):
    """An idempotency key in use."""

    id: str
    at: float
    request: str
    run_id: str


CLAIMS = Collection[Claim]("idempotency", ("at",), (("at",),))


class Idempotency:
    def __init__(self, platform: Platform, runs: Runs) -> None:
        self._platform, self._store, self._runs = platform, platform.store, runs

    async def run_once(
        self, session: Session, caller: str, key: str, request: str, start: Callable[[], Awaitable[Run]]
    ) -> Run:
        """Returns the run that the key has, ended or not, or else starts one. `request` is a fingerprint."""
        skill = session.chain[-1]
        id_ = fingerprint(caller, skill["name"], key)
        async with self._platform.leases.hold(f"invoke:{id_}"):
            claim = await self._store.get(CLAIMS, id_)
            if claim and (earlier := await self._earlier(claim, request, skill)):
                return earlier
            claim = Claim(id=id_, at=self._platform.clock.now(), request=request, run_id="")
            await self._store.put(CLAIMS, claim)
            try:
                run = await start()
            except Exception:
                if not session.calls:
                    await self._store.delete(CLAIMS, {"id": id_})
                raise
            await self._store.update(CLAIMS, id_, {"run_id": run["id"]})
            return run

    async def prune(self, before: float) -> None:
        await self._store.delete(CLAIMS, {"at": Range(lt=before)})

    async def _earlier(self, claim: Claim, request: str, skill: Skill) -> Run | None:
        if claim["request"] != request:
            raise Invalid("This Idempotency-Key was used with a different request. Use a new key.")
        if claim["run_id"] and (run := await self._runs.find(claim["run_id"])):
            return run
        if skill["permissions"].keys() & {"methods", "notify", "state", "files", "call"}:
            raise Conflict(
                "The first request with this Idempotency-Key was interrupted, and its outcome is unknown. "
                "Check what it did, then use a new key."
            )
        return None
