"""Reads the JSON files that name webhooks and MCP servers, and fills in their `${SECRET}` references."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import httpx

from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.network.hosts import Host, is_address, parse_host
from jingu.platform.network.web import Hop, WebError, is_public, parse_url
from jingu.platform.text import decode

log = logging.getLogger(__name__)
T = TypeVar("T")
_MARK = re.compile(r"\$\{(?:env:)?([A-Za-z][\w-]*)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(r"(key|token|secret|password|authorization)$", re.IGNORECASE)


class ConfigFile(Generic[T]):
    """Reads `{section: {name: entry}}` whenever the file changes. A bad entry leaves the others working."""

    def __init__(self, path: Path, section: str, parse: Callable[[dict[str, Any]], T]) -> None:
        self._path, self._section, self._parse = path, section, parse
        self._stamp: tuple[int, int, int] | None = None
        self._entries: dict[str, T] = {}
        self.problems: dict[str, str] = {}

    def entries(self) -> dict[str, T]:
        try:
            found = self._path.stat()
            stamp = (found.st_ino, found.st_mtime_ns, found.st_size)
        except OSError:
            stamp = None
        if stamp != self._stamp:
            self._stamp, self._entries, self.problems = stamp, {}, {}
            if stamp:
                self._load()
            for name, problem in self.problems.items():
                log.warning("%s: %s", name, problem)
        return self._entries

    def _load(self) -> None:
        try:
            document = json.loads(decode(self._path.read_bytes()).strip() or "{}")
        except (OSError, ValueError, RecursionError) as error:
            self.problems[self._path.name] = f"It cannot be read as JSON: {error}"
            return
        section = (
            document.get(self._section, None if document else {}) if isinstance(document, dict) else None
        )
        if not isinstance(section, dict):
            self.problems[self._path.name] = f'It must be {{"{self._section}": {{"NAME": {{...}}}}}}.'
            return
        for name, entry in section.items():
            try:
                if not isinstance(entry, dict):
                    raise Misconfigured("It must be an object.")
                if not read_field(entry, "disabled", False):
                    self._entries[name] = self._parse(entry)
            except Misconfigured as error:
                self.problems[name] = f"Its entry in {self._path.name} is wrong. {error}"


def read_field(entry: dict[str, Any], name: str, default: T) -> T:
    """Returns `entry[name]`, which must be of the same type as `default`."""
    value = default if entry.get(name) is None else entry[name]
    if not isinstance(value, type(default)):
        kinds = {str: "text", bool: "true or false", list: "a list", dict: "an object"}
        raise Misconfigured(f"`{name}` must be {kinds[type(default)]}.")
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def read_text_map(entry: dict[str, Any], name: str) -> dict[str, str]:
    return {key: as_text(value) for key, value in read_field(entry, name, dict[str, Any]()).items()}


class SecretResolver:
    """Resolves one entry's `${NAME}` references, from the vault or else the settings."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._used: dict[str, list[str]] = {}

    async def text(self, text: str) -> str:
        values = {mark[0]: await self._value(mark[1], mark[2]) for mark in _MARK.finditer(text)}
        return _MARK.sub(lambda mark: values[mark[0]], text)

    async def values(self, given: Mapping[str, str]) -> dict[str, str]:
        resolved = {name: await self.text(value) for name, value in given.items()}
        for name, value in resolved.items():
            if SECRET_NAME.search(name):
                self._platform.mask.add(value.removeprefix("Bearer "))
        return resolved

    async def request(self, url: str, headers: Mapping[str, str]) -> tuple[httpx.URL, dict[str, str]]:
        """Resolves a URL and its headers. A secret goes only to its bound hosts, and to public ones by https."""
        resolved = await self.values(headers)
        try:
            hop = Hop("GET", parse_url(await self.text(url)))
        except WebError:
            raise Misconfigured("`url` is not an http:// or https:// URL.") from None
        local = not is_public(hop.host) if is_address(hop.host) else Host(hop.host).names_a_private_host
        for name, hosts in self._used.items():
            if hosts and not any(parse_host(host).matches(hop.host, hop.port) for host in hosts):
                raise Misconfigured(f"The secret {name} is not bound to {hop.host}.")
            if hop.url.scheme != "https" and not local:
                raise Misconfigured(f"The secret {name} is sent to a public host only over https.")
        return hop.url, resolved

    async def _value(self, name: str, default: str | None) -> str:
        if secret := await self._platform.vault.get(name):
            self._used[name] = secret["hosts"]
            return self._platform.vault.reveal(secret)
        if value := self._platform.env.get(name):
            if SECRET_NAME.search(name):
                self._used[name] = []
                self._platform.mask.add(value)
            return value
        if default is None:
            raise Misconfigured(f"The secret {name} is not set. Run `jingu secrets set {name}`.")
        return default
