"""Feishu's HTTP API. Every failure leaves this module as `FeishuError`."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from jingu.channels.feishu.settings import FeishuSettings, check
from jingu.channels.health import ChannelError
from jingu.platform.errors import Misconfigured
from jingu.platform.security.masking import Mask
from jingu.platform.values import clip, printable

if TYPE_CHECKING:
    import httpx

RATE_LIMITED = "Feishu asked Jingu to slow down. It goes on after the wait."
_RATE_LIMIT_CODES = (429, 230020, 99991400)
_BAD_CREDENTIALS = (514, 10003, 10014, 10015, 1000040344, 1000040345)
_STALE_TOKEN = (99991661, 99991663, 99991664, 99991665, 99991668)
_NO_PERMISSION = (230027, 99991672, 99991679)
_UPLOAD_S = 120
_MESSAGES = "/open-apis/im/v1/messages"


class Identity(NamedTuple):
    open_id: str
    name: str


class FeishuError(ChannelError):
    def __init__(self, code: int, detail: str, retry_after: float = 0.0, *, temporary: bool = False) -> None:
        super().__init__(_explain(code, detail.rstrip(". ")), code, detail, retry_after)
        self.temporary = temporary or code in (0, *_RATE_LIMIT_CODES)
        """Another try may work with nothing changed."""


def _explain(code: int, detail: str) -> str:
    if code == 0:
        return f"Cannot reach Feishu: {detail}. Check the network, HTTPS_PROXY and JINGU_FEISHU_API_URL."
    if code in _RATE_LIMIT_CODES:
        return RATE_LIMITED
    remedy = ""
    if code in _BAD_CREDENTIALS:
        remedy = " Check JINGU_FEISHU_APP_ID, JINGU_FEISHU_APP_SECRET and, for Lark, JINGU_FEISHU_API_URL."
    elif code in _NO_PERMISSION:
        remedy = " Grant the app that permission in the developer console, and publish a new version."
    return f"Feishu answered {code}: {detail}.{remedy}"


class Api:
    def __init__(self, settings: FeishuSettings) -> None:
        import httpx

        self._settings, self._mask = settings, Mask()
        self._mask.add(settings.app_secret)
        self._token, self._expires, self._renewing = "", 0.0, asyncio.Lock()
        logging.getLogger("httpx").setLevel(logging.WARNING)
        root = settings.api_url.rstrip("/").removesuffix("/open-apis")
        try:
            self._http = httpx.AsyncClient(base_url=root, timeout=httpx.Timeout(20, connect=10))
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            raise Misconfigured(
                f"Feishu cannot use the URL, proxy or certificate settings: {error}"
            ) from None

    async def close(self) -> None:
        await self._http.aclose()

    async def me(self) -> Identity:
        bot = (await self._call("GET", "/open-apis/bot/v3/info")).get("bot") or {}
        if not bot.get("open_id"):
            raise Misconfigured("The Feishu app has no bot. Add that feature in the developer console.")
        return Identity(bot["open_id"], bot.get("app_name", ""))

    async def send(self, chat: str, content: str, key: str, kind: str = "interactive") -> str:
        """Sends a message and returns its id. Feishu drops a second message with the same `key` for an hour."""
        answer = await self._call(
            "POST",
            _MESSAGES,
            params={"receive_id_type": "open_id" if chat.startswith("ou_") else "chat_id"},
            json={"receive_id": chat, "msg_type": kind, "content": content, "uuid": key},
        )
        return str(answer["data"].get("message_id", ""))

    async def upload(self, kind: str, name: str, data: bytes) -> str:
        """Uploads an `image` or a `file`, and returns the content of a message that shows it."""
        form = {"image_type": "message"} if kind == "image" else {"file_type": "stream", "file_name": name}
        answer = await self._call(
            "POST", f"/open-apis/im/v1/{kind}s", data=form, files={kind: (kind, data)}, timeout=_UPLOAD_S
        )
        return json.dumps({f"{kind}_key": answer["data"].get(f"{kind}_key", "")})

    async def message(self, id_: str) -> list[dict[str, Any]]:
        """Returns the message and, if it is a bundle of forwarded ones, those after it."""
        return (await self._call("GET", _path(id_)))["data"].get("items") or []

    async def react(self, id_: str, emoji: str) -> str:
        answer = await self._call(
            "POST", _path(id_, "reactions"), json={"reaction_type": {"emoji_type": emoji}}
        )
        return str(answer["data"].get("reaction_id", ""))

    async def unreact(self, id_: str, reaction: str) -> None:
        await self._call("DELETE", _path(id_, "reactions", reaction))

    async def download(self, id_: str, key: str, kind: str) -> AsyncGenerator[bytes]:
        path, headers = _path(id_, "resources", key), await self._authorization()
        with self._translated():
            async with self._http.stream("GET", path, params={"type": kind}, headers=headers) as response:
                if not response.is_success:
                    await response.aread()
                    self._read(response)
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def socket_address(self) -> dict[str, Any]:
        """Returns the long connection's address (`URL`) and options (`ClientConfig`)."""
        body = {"AppID": self._settings.app_id, "AppSecret": self._settings.app_secret}
        found: dict[str, Any] = (await self._request("POST", "/callback/ws/endpoint", json=body))["data"]
        return found

    async def _call(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        headers = await self._authorization()
        try:
            return await self._request(method, path, headers=headers, **request)
        except FeishuError as error:
            if error.code not in _STALE_TOKEN:
                raise
        return await self._request(method, path, headers=await self._authorization(), **request)

    async def _authorization(self) -> dict[str, str]:
        async with self._renewing:
            if time.monotonic() >= self._expires:
                body = {"app_id": self._settings.app_id, "app_secret": self._settings.app_secret}
                answer = await self._request(
                    "POST", "/open-apis/auth/v3/tenant_access_token/internal", json=body
                )
                self._token = answer.get("tenant_access_token", "")
                self._expires = time.monotonic() + answer.get("expire", 0) - 300
            return {"Authorization": f"Bearer {self._token}"}

    async def _request(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        with self._translated():
            return self._read(await self._http.request(method, path, **request))

    def _read(self, response: httpx.Response) -> dict[str, Any]:
        status, reset = response.status_code, response.headers.get("x-ogw-ratelimit-reset", "")
        wait = float(reset) if reset.isdecimal() else 0.0
        try:
            answer = response.json()
            code = int(answer["code"])
        except (ValueError, KeyError, TypeError):
            raise FeishuError(
                429 if status == 429 else 0, f"the answer (HTTP {status}) is not Feishu's", wait
            ) from None
        if code in _STALE_TOKEN:
            self._expires = 0.0
        if code or not response.is_success:
            detail = clip(printable(self._mask(str(answer.get("msg", "")))), 300)
            raise FeishuError(code or status, detail, wait, temporary=status >= 500 or code in _STALE_TOKEN)
        return {**answer, "data": answer.get("data") or {}}

    @contextmanager
    def _translated(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except httpx.HTTPError as error:
            raise FeishuError(0, clip(self._mask(str(error)), 300) or "no answer in time") from None


def _path(*parts: str) -> str:
    return "/".join((_MESSAGES, *(quote(part, safe="") for part in parts)))


async def open_api(settings: FeishuSettings) -> Api:
    """Creates the client without making a request. Raises `Misconfigured` for settings that cannot work."""
    check(settings)
    # The import and the certificates take long enough to hold up requests.
    return await asyncio.to_thread(Api, settings)


async def probe(settings: FeishuSettings) -> str:
    """Returns the bot's name. Raises `Misconfigured` or `Unavailable`."""
    api = await open_api(settings)
    try:
        return (await api.me()).name
    except FeishuError as error:
        if error.temporary:
            raise
        raise Misconfigured(str(error)) from None
    finally:
        await api.close()
