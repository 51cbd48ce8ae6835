"""The settings that `jingu init` reads, tries out and saves."""

from __future__ import annotations

import asyncio
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

import click
from dotenv.parser import parse_stream

from jingu.cli.common import say
from jingu.cli.files import replace_file
from jingu.cli.local import Secrets, stored_credentials
from jingu.client import Client
from jingu.client.connection import announced_url
from jingu.platform.errors import Misconfigured
from jingu.platform.home import is_occupied, occupy
from jingu.platform.security.vault import SHORTEST
from jingu.platform.settings import Environment, read_env_file
from jingu.platform.text import decode

Changes = Mapping[str, str]
"""Settings and their new values. An empty value removes one."""


class Setup:
    def __init__(self) -> None:
        self._env = Environment.discover()
        self.file, self.running = self._env.home / ".env", is_occupied(self._env.home)
        if not self.running:
            with occupy(self._env.home):
                pass
        here = {} if Path(".env").resolve() == self.file.resolve() else read_env_file(Path(".env"))
        self._near = {name: value for name, value in [*here.items(), *os.environ.items()] if value}
        self._vault = asyncio.run(stored_credentials(self._env))
        self._secrets = Secrets(self._env, self._client() if self.running else None)
        if url := self._env.get("JINGU_URL"):
            say(
                f"This sets up {self._env.home}. If {url} is another machine, run it there.",
                "yellow",
                err=True,
            )

    def get(self, name: str) -> str:
        return self.trying({}).get(name)

    def given(self, name: str) -> str:
        """Returns the value from the environment or `./.env`, which outranks what is saved."""
        return self._near.get(name, "").strip()

    def trying(self, changes: Changes) -> Environment:
        saved = {**self._vault, **{k: v for k, v in read_env_file(self.file).items() if v}, **changes}
        return Environment(
            {**saved, **self._near, **{name: value for name, value in changes.items() if value}}
        )

    def save(self, credentials: Changes, settings: Changes) -> None:
        settings = dict(settings)
        for name, value in credentials.items():
            # The file outranks the vault, so an old value must not stay there. A word as short as the
            # placeholder that a local server takes for a key is no secret, and the vault would refuse it.
            settings[name] = value if len(value) < SHORTEST else ""
            if len(value) >= SHORTEST and self._vault.get(name) != value:
                self._secrets.set(name, value)
                self._vault[name] = value
            elif len(value) < SHORTEST and self._vault.pop(name, ""):
                self._secrets.delete(name)
        _edit_env_file(self.file, settings)
        for name, value in {**settings, **credentials}.items():
            if value and self.given(name) not in ("", value):
                say(
                    f"{name} is also set in the environment or in ./.env, which wins. Unset it there.",
                    "yellow",
                    err=True,
                )

    def _client(self) -> Client:
        if not (url := announced_url(self._env.home)):
            raise Misconfigured(f"A server is starting or stopping in {self._env.home}. Try again.")
        client = Client(url)
        click.get_current_context().call_on_close(client.close)
        return client


def _edit_env_file(path: Path, changes: Changes) -> None:
    """Changes settings in an `.env` file. Every other line, comments too, stays as it is."""
    old = decode(path.read_bytes()).replace("\r\n", "\n") if path.exists() else ""
    left, text = dict(changes), ""
    for binding in parse_stream(io.StringIO(old)):
        original = binding.original.string
        if (
            binding.key is None
            or binding.key not in changes
            or (binding.value == changes[binding.key] and left.pop(binding.key, ""))
        ):
            text += original
        else:
            blank_lines = original[: len(original) - len(original.lstrip("\n"))]
            text += blank_lines + _line(binding.key, left.pop(binding.key, ""))
    added = "".join(_line(name, value) for name, value in left.items())
    if added:
        text += ("\n" if text and not text.endswith("\n") else "") + added
    if text != old:
        replace_file(path, [text.encode("utf-8", "backslashreplace")], 0o600)


def _line(name: str, value: str) -> str:
    if not value:
        return ""
    if not re.fullmatch(r"[\w@%+=:,./-]+", value):
        value = "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return f"{name}={value}\n"
