"""Makes a skill's HTTP requests, from `ctx.http` or a library, with secrets attached on the server's side."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus, urlencode

import httpx

from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.network.hosts import parse_host
from jingu.platform.network.web import Hop, Web, WebError, parse_url
from jingu.platform.security.vault import Secret
from jingu.platform.text import decode
from jingu.platform.values import dumps
from jingu.skills.outside_calls import placeholders
from jingu.skills.outside_calls.calls import CallFailed, form_pairs
from jingu.skills.outside_calls.permissions import MissingGrant, allows_private, missing_http_grant
from jingu.skills.records import Permissions, Skill

DEFAULT_TIMEOUT_S = 30.0
_PLACEHOLDERS = ("%7Bsecret%7D", "{secret}")


def require(chain: Sequence[Skill], lack_of: Callable[[Permissions], MissingGrant | None]) -> None:
    """Refuses a call unless the running skill, which is last, and each of its callers permit it."""
    for skill in reversed(chain):
        if lacking := lack_of(skill["permissions"]):
            name, running = skill["name"], chain[-1]["name"]
            why = (
                ""
                if skill is chain[-1]
                else f" It called {running}, and needs the grants that {running} uses."
            )
            raise CallFailed(
                "environment",
                "PermissionError",
                f"{name} is not permitted to do this.{why} Add {lacking.what} to its permissions, "
                f"with `jingu skills set {name} {lacking.option}`.",
            )


class Requests:
    def __init__(self, platform: Platform, web: Web) -> None:
        self._platform, self._web = platform, web

    async def send(self, chain: Sequence[Skill], args: dict[str, Any], mark: str) -> dict[str, Any]:
        """Makes the request if, at every hop, each skill in the chain of callers permits it.

        A `raw` request is a library's, which follows redirects and keeps cookies itself.
        """
        # Another server may have stored secrets that this one must mask in the answer.
        await self._platform.vault.refresh()
        first, named = _hop(args), args.get("secret", "")
        in_environ = placeholders.names_in(first, mark)
        for name in in_environ:
            require(
                chain,
                partial(
                    missing_http_grant, method=first.method, host=first.host, port=first.port, secret=name
                ),
            )
        secrets = {name: await self._secret(name) for name in filter(None, {named, *in_environ})}

        def admit(hop: Hop) -> Hop:
            require(chain, partial(missing_http_grant, method=hop.method, host=hop.host, port=hop.port))
            private_ok = all(allows_private(skill["permissions"], hop.host, hop.port) for skill in chain)
            admitted = replace(hop, private_ok=private_ok)
            objections = {name: _objection(secret, admitted) for name, (secret, _) in secrets.items()}
            if hop is first and objections.get(named):
                raise CallFailed("environment", "PermissionError", objections[named])
            values = {name: value for name, (_, value) in secrets.items() if not objections[name]}
            if in_environ:
                admitted = placeholders.swap(admitted, mark, values.get)
            return (
                _with_secret(admitted, secrets[named][0]["send_as"], values[named])
                if named in values
                else admitted
            )

        limits = self._platform.limits
        try:
            if args.get("raw"):
                response, body = await self._web.exchange(
                    admit(first), timeout_s=limits.wall_s, max_bytes=limits.recording_bytes
                )
                stand_ins = {secrets[name][1]: placeholders.placeholder(name, mark) for name in in_environ}
                return self._raw_value(response, body, args["url"], stand_ins)
            timeout_s = max(0.001, min(args.get("timeout", DEFAULT_TIMEOUT_S), limits.wall_s))
            return await self._web.fetch(first, admit, timeout_s=timeout_s, max_bytes=limits.recording_bytes)
        except WebError as error:
            setting = " JINGU_MAX_RECORDING_BYTES is the limit." if error.kind == "ResponseTooLarge" else ""
            raise CallFailed(
                "skill" if error.kind == "ValueError" else "environment", error.kind, f"{error}{setting}"
            ) from error

    def _raw_value(
        self, response: httpx.Response, body: bytes, url: str, stand_ins: Mapping[str, str]
    ) -> dict[str, Any]:
        """Keeps the response byte for byte, but a secret that it echoes (in a link, say) is a placeholder again."""

        def hide(text: str) -> str:
            for secret, stand_in in stand_ins.items():
                text = text.replace(secret, stand_in).replace(quote_plus(secret), stand_in)
            return text

        headers = dict(response.headers.items())
        if "set-cookie" in headers:
            headers["set-cookie"] = "\n".join(response.headers.get_list("set-cookie"))
        value = {
            "status": response.status_code,
            "headers": {k: hide(v) for k, v in headers.items()},
            "url": url,
        }
        try:
            return {**value, "text": hide(body.decode())}
        except UnicodeDecodeError:
            body = self._platform.mask(hide(body.decode("utf-8", "surrogateescape"))).encode(
                "utf-8", "surrogateescape"
            )
        textual = re.search(r"^text/|xml|json", headers.get("content-type", ""))
        text = decode(body, response.charset_encoding) if textual else ""
        return {**value, "text": text, "base64": base64.b64encode(body).decode()}

    async def _secret(self, name: str) -> tuple[Secret, str]:
        vault = self._platform.vault
        try:
            if secret := await vault.get(name):
                return secret, vault.reveal(secret)
            problem = f"The secret {name} is not set. Run `jingu secrets set {name} --host HOST`."
        except Misconfigured as error:
            problem = str(error)
        raise CallFailed("environment", "MissingSecret", problem)


def _hop(args: dict[str, Any]) -> Hop:
    headers, body = dict(args.get("headers", {})), ""
    if "base64" in args:
        return Hop(args["method"], parse_url(args["url"]), headers, base64.b64decode(args["base64"]))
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
