"""Identifies the caller: the owner, or a revocable key that may invoke named skills."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from jingu.platform.home import private_value
from jingu.platform.store import Collection, Page
from jingu.skills.store.ledger import Ledger

_KEY = re.compile(r"jk_([a-z0-9][a-z0-9-]{0,63})_[0-9a-f]{48}")


class Key(TypedDict):
    id: str
    name: str
    skills: list[str]
    at: float
    hash: str


KEYS = Collection[Key]("keys")


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    skills: frozenset[str] | None = None
    """None for the owner, who may do anything."""

    @property
    def is_owner(self) -> bool:
        return self.skills is None

    def require(self, skill: str) -> None:
        if self.skills is not None and skill.lower() not in self.skills:
            raise Forbidden(f"This key may invoke only: {', '.join(sorted(self.skills))}.")


OWNER = Caller("owner")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode("utf-8", "replace")).hexdigest()


class Keys:
    def __init__(self, platform: Platform, ledger: Ledger) -> None:
        self._platform, self._store, self._ledger = platform, platform.store, ledger
        self.owner_token = platform.settings.token or private_value(
            platform.home / "token", lambda: "jingu_" + secrets.token_hex(24)
        )
        self._owner_hash = _hash(self.owner_token)

    async def identify(self, token: str) -> Caller:
        digest = _hash(token)
        if hmac.compare_digest(digest, self._owner_hash):
            return OWNER
        named = _KEY.fullmatch(token)
        key = await self._store.get(KEYS, named[1]) if named else None
        if key is None or not hmac.compare_digest(digest, key["hash"]):
            raise Unauthorized("The bearer token is wrong, or the key was revoked.")
        return Caller(f"key:{key['name']}", frozenset(key["skills"]))

    async def create(self, name: str, skills: list[str], *, actor: str) -> tuple[Key, str]:
        """Returns the key and its token. Only a hash of the token is kept."""
        name = name.lower()
        token = f"jk_{name}_{secrets.token_hex(24)}"
        if not _KEY.fullmatch(token):
            raise Invalid("A key's name is letters, digits and hyphens, 64 at most.")
        if not skills:
            raise Invalid("Name at least one skill that the key may invoke.")
        names = sorted({(await self._ledger.get(skill))["name"] for skill in skills})
        key: Key = {
            "id": name,
            "name": name,
            "skills": names,
            "at": self._platform.clock.now(),
            "hash": _hash(token),
        }
        if not await self._store.insert(KEYS, key):
            raise Conflict(f"There is already a key named {name}. Revoke it first, or choose another name.")
        await self._platform.audit.record(actor, "create key", name, skills=names)
        return key, token

    async def page(self, *, cursor: str | None = None, limit: int = 200) -> Page[Key]:
        return await self._store.page(KEYS, cursor=cursor, limit=limit)

    async def revoke(self, name: str, *, actor: str) -> None:
        if not await self._store.delete(KEYS, {"id": name.lower()}):
            raise NotFound(f"There is no key {name!r}.")
        await self._platform.audit.record(actor, "revoke key", name.lower())
