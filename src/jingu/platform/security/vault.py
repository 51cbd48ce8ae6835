"""Secrets under AES-256-GCM. The key stays outside the store."""

from __future__ import annotations

import asyncio
import base64
import binascii
import math
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from jingu.platform.clock import Clock
from jingu.platform.errors import Invalid, Misconfigured, NotFound
from jingu.platform.home import private_value
from jingu.platform.network.hosts import parse_host
from jingu.platform.security.audit import Audit
from jingu.platform.security.masking import Mask
from jingu.platform.store import Collection, Store
from jingu.platform.values import dumps

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_PLACEMENT = re.compile(r"bearer|basic|url|(header|query):[A-Za-z0-9_.-]+")
SHORTEST, LONGEST = 6, 16_384
_FRESH_S = 1.0
"""On a shared store, how long a server relies on the secrets that it last read, and so how long `set` waits."""
_EVERY = 1_000_000


class Secret(TypedDict):
    id: str
    name: str
    hosts: list[str]
    """Where skills may send it. A secret with no hosts is for Jingu's own settings."""
    send_as: str
    at: float
    sealed: str


SECRETS = Collection[Secret]("secrets")


class Vault:
    """Names are matched in any letter case."""

    def __init__(
        self, store: Store, clock: Clock, audit: Audit, mask: Mask, home: Path, key: str = ""
    ) -> None:
        self._store, self._clock, self._audit, self._mask = store, clock, audit, mask
        self._key_file, self._key = home / "vault.key", key
        self._shared, self._refreshing = store.kind != "sqlite", asyncio.Lock()
        self._read_at, self._tried = -math.inf, frozenset[str]()

    async def set(
        self, name: str, value: str, hosts: list[str], send_as: str = "bearer", *, actor: str
    ) -> Secret:
        """Stores a secret. Once this returns, every server masks it."""
        value = value.strip()
        if not _NAME.fullmatch(name):
            raise Invalid(
                "A secret's name is a letter, then up to 63 letters, digits, underscores or hyphens."
            )
        if not SHORTEST <= len(value) <= LONGEST:
            raise Invalid(
                f"A secret has {SHORTEST} to {LONGEST:,} characters; a shorter one could not be masked."
            )
        if not value.isprintable():
            raise Invalid("A secret is one line of printable text.")
        if not _PLACEMENT.fullmatch(send_as):
            raise Invalid("send_as must be bearer, basic, url, header:NAME or query:NAME.")
        secret: Secret = {
            "id": name.upper(),
            "name": name,
            "hosts": [str(parse_host(host)) for host in hosts],
            "send_as": send_as,
            "at": self._clock.now(),
            "sealed": "",
        }
        nonce = os.urandom(12)
        sealed = self._cipher(create=True).encrypt(nonce, value.encode(), _binding(secret))
        secret["sealed"] = base64.b64encode(nonce + sealed).decode()
        self._mask.add(value)
        await self._store.put(SECRETS, secret)
        await self._audit.record(actor, "set secret", name, hosts=secret["hosts"])
        if self._shared:
            await asyncio.sleep(_FRESH_S)
        return secret

    async def delete(self, name: str, *, actor: str) -> None:
        if not await self._store.delete(SECRETS, {"id": name.upper()}):
            raise NotFound(f"There is no secret {name!r}.")
        await self._audit.record(actor, "delete secret", name)

    async def all(self) -> list[Secret]:
        return [secret async for secret in self._store.scan(SECRETS)]

    async def get(self, name: str) -> Secret | None:
        return await self._store.get(SECRETS, name.upper())

    def reveal(self, secret: Secret) -> str:
        from cryptography.exceptions import InvalidTag

        sealed = base64.b64decode(secret["sealed"])
        try:
            value = self._cipher(create=False).decrypt(sealed[:12], sealed[12:], _binding(secret)).decode()
        except InvalidTag:
            raise Misconfigured(
                f"The secret {secret['name']} does not open with this vault key. "
                "Restore the key (JINGU_VAULT_KEY or vault.key), or set the secret again."
            ) from None
        self._mask.add(value)
        return value

    def seal(self, text: str, owner: str) -> str:
        """Encrypts text that another record holds. It opens only for the same `owner`."""
        nonce = os.urandom(12)
        sealed = self._cipher(create=True).encrypt(nonce, text.encode(), dumps(owner).encode())
        return base64.b64encode(nonce + sealed).decode()

    def unseal(self, sealed: str, owner: str) -> str:
        from cryptography.exceptions import InvalidTag

        data = base64.b64decode(sealed)
        try:
            return self._cipher(create=False).decrypt(data[:12], data[12:], dumps(owner).encode()).decode()
        except InvalidTag:
            raise Misconfigured("It was sealed with another vault key.") from None

    async def unlock(self) -> tuple[dict[str, str], list[str]]:
        """Teaches the mask every secret. Returns those meant as settings, and what would not open."""
        settings, problems = {}, []
        for secret in await self.all():
            try:
                value = self.reveal(secret)
            except Misconfigured as error:
                problems.append(str(error))
            else:
                if not secret["hosts"]:
                    settings[secret["id"]] = value
        return settings, list(dict.fromkeys(problems))

    async def refresh(self, within_s: float = _FRESH_S) -> None:
        """Teaches the mask what other servers have stored. Reads nothing if it did so within `within_s`."""
        oldest = time.monotonic() - within_s
        if not self._shared or self._read_at > oldest:
            return
        async with self._refreshing:
            if self._read_at > oldest:
                return
            began, secrets = time.monotonic(), await self._store.find(SECRETS, limit=_EVERY)
            for secret in secrets:
                if secret["sealed"] not in self._tried:
                    with suppress(Misconfigured):  # `doctor` reports it.
                        self.reveal(secret)
            self._read_at, self._tried = began, frozenset(secret["sealed"] for secret in secrets)

    async def keep_fresh(self) -> None:
        """Refreshes ahead of need, for logs, chat and background work, and so that no run waits for it."""
        while self._shared:
            await self.refresh(0)
            await asyncio.sleep(_FRESH_S / 2)

    def _cipher(self, *, create: bool) -> AESGCM:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        if not (self._key or create or self._key_file.exists()):
            raise Misconfigured(
                f"The vault key is missing. Restore {self._key_file}, or set JINGU_VAULT_KEY."
            )
        text = self._key or private_value(self._key_file, lambda: base64.b64encode(os.urandom(32)).decode())
        try:
            key = base64.urlsafe_b64decode(text + "==")
        except (binascii.Error, ValueError):
            key = b""
        if len(key) != 32:
            raise Misconfigured("The vault key must be 32 bytes in base64: `openssl rand -base64 32`.")
        return AESGCM(key)


def _binding(secret: Secret) -> bytes:
    # Authenticated with the value, so that editing the store cannot point a secret at another host.
    return dumps([secret["id"], secret["hosts"], secret["send_as"]]).encode()
