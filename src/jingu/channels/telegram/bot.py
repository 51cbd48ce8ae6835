"""The one module that imports python-telegram-bot. Every failure leaves it as `BotApiError`."""

from __future__ import annotations

import json
import logging
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any

import httpx
import telegram
from telegram.error import TelegramError
from telegram.request import HTTPXRequest

from jingu.channels.telegram.errors import BotApiError
from jingu.channels.telegram.layout import Part
from jingu.channels.telegram.updates import Identity
from jingu.platform.errors import Misconfigured
from jingu.platform.security.masking import Mask
from jingu.platform.values import clip

_UPLOAD_S = 120


class _Refusal(TelegramError):
    def __init__(self, code: int, detail: str, retry_after: float = 0.0) -> None:
        super().__init__(detail)
        self.code, self.detail, self.retry_after = code, detail, retry_after


class _Request(HTTPXRequest):
    """Keeps the HTTP status, which the library's own errors blur."""

    def stream(self, url: str) -> AbstractAsyncContextManager[httpx.Response]:
        return self._client.stream("GET", url)

    async def do_request(self, url: str, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        code, payload = await super().do_request(url, *args, **kwargs)
        try:
            answer = json.loads(payload)
            ok = answer["ok"]
        except (ValueError, KeyError, TypeError):
            # A proxy's 400 or 403 says nothing about the message or the chat.
            raise _Refusal(0, f"the answer (HTTP {code}) is not the Bot API's") from None
        if not ok:
            wait = (answer.get("parameters") or {}).get("retry_after") or 0
            raise _Refusal(answer.get("error_code", code), str(answer.get("description", "")), float(wait))
        if url.endswith("/getUpdates"):
            # The library refuses a whole batch over one update that it cannot parse, and anyone can
            # send a bot the newest kind of message. Under an unknown key an update passes untouched.
            wrapped = [{"update_id": update["update_id"], "raw": update} for update in answer["result"]]
            payload = json.dumps({"ok": True, "result": wrapped}).encode()
        return code, payload


class Bot:
    def __init__(self, token: str, root: str) -> None:
        # These log URLs, and the token is in every one.
        for name in ("httpx", "httpcore", "telegram"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self._mask = Mask()
        self._mask.add(token)
        try:
            self._request = _Request(connect_timeout=10, read_timeout=20, write_timeout=20, pool_timeout=20)
        except (RuntimeError, ValueError, OSError) as error:
            raise Misconfigured(f"Telegram cannot use the proxy or certificate settings: {error}") from None
        self._bot = telegram.Bot(
            token,
            base_url=f"{root}/bot",
            base_file_url=f"{root}/file/bot",
            request=self._request,
            get_updates_request=self._request,
        )

    async def close(self) -> None:
        await self._request.shutdown()

    async def me(self) -> Identity:
        with self._translated():
            user = await self._bot.get_me()
        return Identity(user.id, user.username or "")

    async def updates(self, offset: int | None, seconds: int) -> list[dict[str, Any]]:
        """Confirms the updates below `offset`, and waits up to `seconds` for others."""
        with self._translated():
            found = await self._bot.get_updates(
                offset, timeout=seconds, allowed_updates=["message", "callback_query"]
            )
        return [update.api_kwargs["raw"] for update in found]

    async def send(self, chat: str, part: Part) -> str:
        markup: telegram.InlineKeyboardMarkup | telegram.ForceReply | None = None
        if part.rows:
            markup = telegram.InlineKeyboardMarkup(
                [
                    [telegram.InlineKeyboardButton(b["label"], callback_data=b["action"]) for b in row]
                    for row in part.rows
                ]
            )
        elif part.wants_reply:
            markup = telegram.ForceReply()
        with self._translated():
            sent = await self._bot.send_message(
                chat,
                part.text,
                entities=[telegram.MessageEntity(**entity) for entity in part.entities] or None,
                reply_markup=markup,
                link_preview_options=telegram.LinkPreviewOptions(is_disabled=True),
            )
        return str(sent.message_id)

    async def send_file(self, chat: str, name: str, data: bytes, *, as_photo: bool) -> str:
        send = self._bot.send_photo if as_photo else self._bot.send_document
        with self._translated():
            sent = await send(chat, data, filename=name, read_timeout=_UPLOAD_S, write_timeout=_UPLOAD_S)
        return str(sent.message_id)

    async def download(self, file_id: str) -> AsyncGenerator[bytes]:
        with self._translated():
            url = (await self._bot.get_file(file_id)).file_path or ""
        if not url.startswith(self._bot.base_file_url):
            raise BotApiError(400, "the file has no address to fetch it from")
        try:
            # The library would read all of it before its size could be checked.
            async with self._request.stream(url) as response:
                if not response.is_success:
                    raise BotApiError(0, f"the download gave HTTP {response.status_code}")
                async for chunk in response.aiter_bytes():
                    yield chunk
        except httpx.HTTPError as error:
            raise BotApiError(0, clip(self._mask(str(error)), 300) or "the download broke off") from None

    async def answer(self, query_id: str) -> None:
        with self._translated():
            await self._bot.answer_callback_query(query_id)

    async def typing(self, chat: str) -> None:
        with self._translated():
            await self._bot.send_chat_action(chat, "typing", read_timeout=3, connect_timeout=3)

    async def set_commands(self, commands: Sequence[tuple[str, str]]) -> None:
        with self._translated():
            await self._bot.set_my_commands(commands)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        # `from None` throughout, because the causes can hold the URL.
        try:
            yield
        except _Refusal as error:
            raise BotApiError(error.code, clip(self._mask(error.detail), 300), error.retry_after) from None
        except TelegramError as error:
            raise BotApiError(0, clip(self._mask(str(error)), 300).rstrip(".: ")) from None
