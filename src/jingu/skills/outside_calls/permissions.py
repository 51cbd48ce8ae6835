"""Reads a skill's permissions, and checks its outside calls against them."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from jingu.platform.errors import Invalid
from jingu.platform.network.hosts import parse_host
from jingu.skills.records import Permissions

READ_METHODS = ("GET", "HEAD")
_METHODS = (*READ_METHODS, "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_SWITCHES = ("state", "files", "llm", "notify", "gate_gets")
_LISTS = ("hosts", "private_hosts", "methods", "secrets", "call")


class MissingGrant(NamedTuple):
    """A grant that a skill lacks."""

    what: str
    """In words: "the host example.com in `hosts`"."""
    option: str
    """The option of `jingu skills set` that gives it."""


def read_permissions(given: Mapping[str, Any]) -> Permissions:
    """Checks and tidies permissions. `http` may stand for `hosts`, or hold the keys that concern HTTP."""
    flat = dict(given)
    if (http := flat.pop("http", None)) is not None:
        flat |= http if isinstance(http, dict) else {"hosts": http}
    tidy: dict[str, Any] = {}
    for key, value in flat.items():
        if key in _SWITCHES:
            if not isinstance(value, bool):
                raise Invalid(f"permissions.{key} must be true or false.")
        elif key in _LISTS:
            value = [value] if isinstance(value, str) else value
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                raise Invalid(f"permissions.{key} must be a list of text.")
            value = list(dict.fromkeys(_item(key, item) for item in value))
        else:
            raise Invalid(f"{key!r} is not a permission. There are: {', '.join(_LISTS + _SWITCHES)}.")
        if value:
            tidy[key] = value
    return cast(Permissions, tidy)


def _item(key: str, text: str) -> str:
    if key in ("hosts", "private_hosts"):
        return str(parse_host(text))
    if key == "methods" and text.upper() not in _METHODS:
        raise Invalid(f"{text!r} is not an HTTP method. There are: {', '.join(_METHODS)}.")
    return text.strip().lower() if key == "call" else text.strip().upper()


def grants(permissions: Permissions, capability: str) -> bool:
    if capability == "http":
        return bool(permissions.get("hosts") or permissions.get("private_hosts"))
    return bool(permissions.get(capability))


def irreversible(permissions: Permissions) -> list[str]:
    """Returns what the skill may do that cannot be taken back."""
    methods = [f"HTTP {method}" for method in permissions.get("methods", ()) if method not in READ_METHODS]
    return methods + (["notify"] if permissions.get("notify") else [])


def missing_http_grant(
    permissions: Permissions, method: str, host: str, port: int, secret: str = ""
) -> MissingGrant | None:
    """Returns the grant that this request lacks, if any."""
    declared = (*permissions.get("hosts", ()), *permissions.get("private_hosts", ()))
    if not any(parse_host(pattern).matches(host, port) for pattern in declared):
        address = f"{f'[{host}]' if ':' in host else host}{'' if port in (80, 443) else f':{port}'}"
        return MissingGrant(f"the host {address} in `hosts`", f"--host {shlex.quote(address)}")
    if method not in (*READ_METHODS, *permissions.get("methods", ())):
        return MissingGrant(f"the method {method} in `methods`", f"--method {shlex.quote(method)}")
    if secret and secret.upper() not in permissions.get("secrets", ()):
        return MissingGrant(f"the secret {secret} in `secrets`", f"--secret {shlex.quote(secret)}")
    return None


def allows_private(permissions: Permissions, host: str, port: int) -> bool:
    """Returns whether the host may be a private address. A public-looking name in `hosts` may not."""
    named = [h for h in map(parse_host, permissions.get("hosts", ())) if h.names_a_private_host]
    return any(
        h.matches(host, port) for h in (*named, *map(parse_host, permissions.get("private_hosts", ())))
    )


def with_permissions(permissions: Permissions, added: Permissions) -> Permissions:
    """Returns the permissions with those `added`."""
    merged: dict[str, Any] = dict(permissions)
    for key, value in added.items():
        merged[key] = (
            list(dict.fromkeys([*merged.get(key, []), *value])) if isinstance(value, list) else value
        )
    return cast(Permissions, merged)
