"""Who is logged in.

A cookie counts only if it is signed with the present owner's token and its session is still in the store.
So it outlives a restart, works on every replica, and dies with a logout or a new token.
"""

from __future__ import annotations

import hmac
import json
import math
import secrets
from typing import NotRequired, TypedDict

from jingu.platform.clock import DAY, MINUTE
from jingu.platform.errors import Overloaded, Unauthorized
from jingu.platform.store import Collection, Range
from jingu.platform.values import count, fingerprint
from jingu.services import Services

LIFE_S = 14 * DAY
TRIES = 5
"""Failed logins that one address may make in `WINDOW_S`."""
WINDOW_S = MINUTE


class Session(TypedDict):
    id: str
    expires: float
    reply: NotRequired[str]
    next_page: NotRequired[str]
    """A `Handover`, as JSON."""


class Handover(TypedDict, total=False):
    """What one request leaves for the page that it redirects to."""

    notes: list[str]
    form: dict[str, str]
    """What was typed when the login had lapsed."""


class Tries(TypedDict):
    id: str
    expires: float
    made: int


SESSIONS = Collection[Session]("dashboard_sessions", ("expires",))
LOGINS = Collection[Tries]("dashboard_logins", ("expires",))


class Sessions:
    def __init__(self, services: Services) -> None:
        self._platform, self._keys = services.platform, services.library.keys
        self._store, self._clock = services.platform.store, services.platform.clock

    def sign(self, purpose: str, text: str) -> str:
        key = self._keys.owner_token.encode("utf-8", "replace")
        return hmac.digest(key, f"dashboard:{purpose}:{text}".encode("utf-8", "replace"), "sha256").hex()

    def verify(self, purpose: str, text: str, signature: str) -> bool:
        return signature.isascii() and hmac.compare_digest(self.sign(purpose, text), signature)

    def seal(self, purpose: str, text: str) -> str:
        return f"{text}.{self.sign(purpose, text)}"

    def unseal(self, purpose: str, sealed: str) -> str:
        """Returns the signed text, or '' if the signature is not ours."""
        text, _, signature = sealed.rpartition(".")
        return text if self.verify(purpose, text, signature) else ""

    def cookie(self, purpose: str) -> str:
        """Returns a cookie's name. Browsers share cookies among a host's ports, so each installation has its own."""
        return f"jingu_{purpose}_{self.sign('cookie', '')[:4]}"

    async def log_in(self, token: str, address: str) -> str:
        """Returns the cookie's value."""
        # The try is counted before it is checked, so that many at once get no further than a few in turn.
        await self._count_try(address)
        try:
            is_owner = (await self._keys.identify(token.strip().removeprefix("\ufeff"))).is_owner
        except Unauthorized:
            is_owner = False
        if not is_owner:
            raise Unauthorized("That is not the owner's token.")
        session = Session(id=secrets.token_hex(16), expires=self._clock.now() + LIFE_S)
        await self._store.delete(LOGINS, {"id": fingerprint(address)})
        await self._store.delete(SESSIONS, {"expires": Range(lt=self._clock.now())})
        await self._store.insert(SESSIONS, session)
        await self._platform.audit.record("owner", "log in", "dashboard", address=address)
        return self.seal("session", session["id"])

    async def find(self, cookie: str) -> str:
        """Returns the id of the cookie's session, or '' if it has none that is alive."""
        id_ = self.unseal("session", cookie)
        session = await self._store.get(SESSIONS, id_) if id_ else None
        return id_ if session and session["expires"] > self._clock.now() else ""

    async def log_out(self, id_: str) -> None:
        await self._store.delete(SESSIONS, {"id": id_})

    async def keep_reply(self, id_: str, text: str) -> None:
        """Keep a chat command's reply for the session's next page."""
        await self._store.modify(
            SESSIONS, id_, lambda session: {**session, "reply": text} if session else None
        )

    async def take_reply(self, id_: str) -> str:
        """Return the kept reply, once."""
        session = await self._store.get(SESSIONS, id_)
        reply = session.get("reply", "") if session else ""
        if reply:
            await self.keep_reply(id_, "")
        return reply

    async def hand_over(self, id_: str, handover: Handover) -> None:
        text = json.dumps(handover) if handover else ""
        await self._store.modify(
            SESSIONS, id_, lambda session: {**session, "next_page": text} if session else None
        )

    async def take_handover(self, id_: str) -> Handover:
        """Returns what was handed over, once."""
        session = await self._store.get(SESSIONS, id_)
        handover: Handover = json.loads((session and session.get("next_page")) or "{}")
        if handover:
            await self.hand_over(id_, {})
        return handover

    async def _count_try(self, address: str) -> None:
        now, id_ = self._clock.now(), fingerprint(address)

        def counted(tries: Tries | None) -> Tries:
            tries = tries or Tries(id=id_, expires=now + WINDOW_S, made=0)
            if tries["made"] >= TRIES:
                wait = count(math.ceil(tries["expires"] - now), "second")
                raise Overloaded(f"Too many failed logins. Try again in {wait}.")
            return {**tries, "made": tries["made"] + 1}

        await self._store.delete(LOGINS, {"expires": Range(lte=now)})
        await self._store.modify(LOGINS, id_, counted)
