"""`ctx.http`: requests to declared hosts, with secrets attached on the server's side."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.hosts import parse_host
from jingu.platform.values import dumps
from jingu.platform.vault import Secret
from jingu.platform.web import Hop, Web, WebError, parse_url
from jingu.skills.calls import CallFailed, form_pairs
from jingu.skills.permissions import allows_private, http_lack
from jingu.skills.records import Skill

DEFAULT_TIMEOUT_S = 30.0
_PLACEHOLDERS = ("%7Bsecret%7D", "{secret}")


def denied(skill: Skill, lacking: str) -> CallFailed:
    name = skill["name"]
    message = f"{name} is not permitted to do this. Add {lacking} to its permissions, with `jingu skills set {name}`."
    return CallFailed("environment", "PermissionError", message)


class Requests:
    def __init__(self, platform: Platform, web: Web) -> None:
        self._platform, self._web = platform, web

    async def send(self, chain: Sequence[Skill], args: dict[str, Any]) -> dict[str, Any]:
        """Makes the request if, at every hop, each skill in the chain of callers permits it."""
        secret, value = await self._secret(args.get("secret", ""))
        first = _hop(args)

        def admit(hop: Hop) -> Hop:
            for skill in chain:
                if lacking := http_lack(skill["permissions"], hop.method, hop.host, hop.port):
                    raise denied(skill, lacking)
            private_ok = all(allows_private(skill["permissions"], hop.host, hop.port) for skill in chain)
            admitted = replace(hop, private_ok=private_ok)
            if secret is None:
                return admitted
            if not (objection := _objection(secret, admitted)):
                return _with_secret(admitted, secret["send_as"], value)
            if hop is first:
                raise CallFailed("environment", "PermissionError", objection)
            return admitted

        limits = self._platform.limits
        timeout_s = max(0.001, min(args.get("timeout", DEFAULT_TIMEOUT_S), limits.wall_s))
        try:
            return await self._web.fetch(first, admit, timeout_s=timeout_s, max_bytes=limits.recording_bytes)
        except WebError as error:
            raise CallFailed(
                "skill" if error.kind == "ValueError" else "environment", error.kind, str(error)
            ) from error

    async def _secret(self, name: str) -> tuple[Secret | None, str]:
        vault = self._platform.vault
        # Another server may have stored secrets that this one must mask in the answer.
        await vault.unlock()
        if not name:
            return None, ""
        try:
            if secret := await vault.get(name):
                return secret, vault.reveal(secret)
            problem = f"The secret {name} is not set. Run `jingu secrets set {name} --host HOST`."
        except Misconfigured as error:
            problem = str(error)
        raise CallFailed("environment", "MissingSecret", problem)


def _hop(args: dict[str, Any]) -> Hop:
    headers, body = dict(args.get("headers", {})), ""
    if "json" in args:
        body = dumps(args["json"])
        headers.setdefault("content-type", "application/json")
    elif not isinstance(data := args.get("data", ""), str):
        body = urlencode(form_pairs(data, "data"), errors="replace")
        headers.setdefault("content-type", "application/x-www-form-urlencoded")
    else:
        body = data
    return Hop(args["method"], parse_url(args["url"]), headers, body.encode("utf-8", "replace"))


def _objection(secret: Secret, hop: Hop) -> str:
    if not any(parse_host(pattern).matches(hop.host, hop.port) for pattern in secret["hosts"]):
        return (
            f"The secret {secret['name']} is not bound to {hop.host}. Set it again with `--host {hop.host}`."
        )
    if hop.url.scheme != "https" and not hop.private_ok:
        return f"The secret {secret['name']} is sent to a public host only over https."
    return ""


def _with_secret(hop: Hop, send_as: str, value: str) -> Hop:
    place, _, name = send_as.partition(":")
    if place == "query":
        return replace(hop, url=hop.url.copy_set_param(name, value))
    if place == "url":
        path = hop.url.raw_path.decode()
        for placeholder in _PLACEHOLDERS:
            path = path.replace(placeholder, quote(value, safe=":/"))
        return replace(hop, url=hop.url.copy_with(raw_path=path.encode()))
    if place != "header":
        name = "authorization"
        value = (
            f"Bearer {value}" if place == "bearer" else f"Basic {base64.b64encode(value.encode()).decode()}"
        )
    return replace(hop, headers={**hop.headers, name.lower(): value})
