"""Calls the webhooks that the owner names in `webhooks.json`. The model sees neither address nor secret."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.configs import ConfigFile, SecretResolver, read_field, read_text_map
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, Misconfigured, NotFound, Unavailable
from jingu.platform.language import tr
from jingu.platform.network.web import Hop, Web, WebError
from jingu.platform.settings import MIB
from jingu.platform.values import clip, fingerprint

_METHODS = ("POST", "PUT", "PATCH", "DELETE", "GET")


@dataclass(frozen=True)
class Webhook:
    url: str
    method: str
    headers: dict[str, str]
    description: str


def _parse(entry: dict[str, Any]) -> Webhook:
    if not (url := read_field(entry, "url", "").strip()):
        raise Misconfigured("It needs a `url`.")
    if (method := read_field(entry, "method", "POST").upper()) not in _METHODS:
        raise Misconfigured(f"`method` must be one of {', '.join(_METHODS)}.")
    return Webhook(url, method, read_text_map(entry, "headers"), read_field(entry, "description", ""))


class Webhooks:
    def __init__(self, platform: Platform, web: Web, settings: ToolSettings) -> None:
        self._platform, self._web, self._timeout_s = platform, web, settings.web_s
        self._file = ConfigFile(platform.home / "webhooks.json", "webhooks", _parse)

    def problems(self) -> dict[str, str]:
        self._file.entries()
        return self._file.problems

    def tools(self) -> list[Tool]:
        if not (hooks := self._file.entries()):
            return []
        listed = "; ".join(
            f"{n} ({clip(h.description, 200)})" if h.description else n for n, h in hooks.items()
        )
        description = f"Send JSON or text to one of the owner's webhooks: {listed}"
        schema = parameters("name", name="string", body="string")
        return [Tool("call_webhook", description, schema, self._call, rate=self._rate, outside=True)]

    def _find(self, name: str) -> Webhook:
        hooks = self._file.entries()
        alike = (hook for key, hook in hooks.items() if key.lower() == name.lower())
        if (hook := hooks.get(name) or next(alike, None)) is None:
            raise NotFound(f"There is no webhook {name!r}. There are: {', '.join(hooks) or 'none'}.")
        return hook

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        hook = self._find(arguments["name"])
        # The path is often the secret, so the approval shows the host and is bound to the rest.
        host = hook.url.partition("://")[2].partition("/")[0].partition("?")[0].rpartition("@")[2]
        target = f"{hook.method} {host} (address {fingerprint(hook.url)[:8]})"
        return Risk(
            "irreversible", tr("Call the webhook {name}", name=arguments["name"]), target, f"to {target}"
        )

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        hook, body = self._find(arguments["name"]), arguments.get("body") or ""
        url, given = await SecretResolver(self._platform).request(hook.url, hook.headers)
        headers = {"content-type": _type_of(body)} if body else {}
        headers |= {"idempotency-key": scope.call_id} if scope.call_id else {}
        first = Hop(hook.method, url, headers | given, body.encode("utf-8", "replace"), private_ok=True)

        def admit(hop: Hop) -> Hop:
            if hop is first:
                return hop
            raise Invalid("The webhook got the request and answered with a redirect, which is not followed.")

        try:
            answer = await self._web.fetch(first, admit, timeout_s=self._timeout_s, max_bytes=MIB)
        except WebError as error:
            reason = self._platform.mask(str(error))
            raise Unavailable(
                f"{reason} The request may have arrived; check before sending it again."
            ) from None
        return self._platform.mask(f"[Status {answer['status']}.]\n{answer['text']}".strip())


def _type_of(body: str) -> str:
    try:
        structured = isinstance(json.loads(body), dict | list)
    except (ValueError, RecursionError):
        structured = False
    return "application/json" if structured else "text/plain; charset=utf-8"
