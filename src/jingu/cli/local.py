"""Reaching the vault whether or not a server is running."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from jingu.cli.common import connect
from jingu.client import Client
from jingu.platform.home import is_occupied
from jingu.platform.security.vault import Vault
from jingu.platform.settings import Environment

T = TypeVar("T")


def server_client(env: Environment) -> Client | None:
    """Returns a client, unless the data folder is to be opened directly."""
    return connect() if env.get("JINGU_URL") or is_occupied(env.home) else None


class Secrets:
    """The vault, through `client` if there is one, and else in the data folder."""

    def __init__(self, env: Environment, client: Client | None) -> None:
        self._env, self.client = env, client

    def all(self) -> list[Any]:
        if self.client:
            return self.client.secrets()
        return [_public(secret) for secret in self._directly(Vault.all)]

    def set(self, name: str, value: str, hosts: Sequence[str] = (), send_as: str = "bearer") -> Any:
        if self.client:
            return self.client.set_secret(name, value, hosts, send_as)
        return _public(
            self._directly(lambda vault: vault.set(name, value, list(hosts), send_as, actor="owner"))
        )

    def delete(self, name: str) -> None:
        if self.client:
            self.client.delete_secret(name)
        else:
            self._directly(lambda vault: vault.delete(name, actor="owner"))

    def _directly(self, act: Callable[[Vault], Awaitable[T]]) -> T:
        from jingu.platform.base import open_platform

        async def opened() -> T:
            async with open_platform(self._env) as platform:
                return await act(platform.vault)

        return asyncio.run(opened())


async def stored_credentials(env: Environment) -> dict[str, str]:
    """Returns the settings in the vault. It reads the store, since no route gives a secret's value."""
    from jingu.platform.clock import Clock
    from jingu.platform.security.audit import Audit
    from jingu.platform.security.masking import Mask
    from jingu.platform.settings import Settings
    from jingu.platform.store import open_store

    settings, clock = env.load(Settings), Clock()
    store = await open_store(env.home, settings.mongodb_url)
    try:
        return (
            await Vault(store, clock, Audit(store, clock), Mask(), env.home, settings.vault_key).unlock()
        )[0]
    finally:
        await store.close()


def _public(secret: Any) -> dict[str, Any]:
    return {name: secret[name] for name in ("name", "hosts", "send_as", "at")}
