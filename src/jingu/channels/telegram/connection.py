"""The bot's settings, opening it, and the checks that set-up makes."""

from __future__ import annotations

import asyncio
import re
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from jingu.channels.telegram.errors import BotApiError
from jingu.platform.errors import Misconfigured
from jingu.platform.network.hosts import is_http_url
from jingu.platform.settings import setting

if TYPE_CHECKING:
    from jingu.channels.telegram.bot import Bot

LONG_POLL_S = 25


@dataclass(frozen=True)
class TelegramSettings:
    """Telegram"""

    token: str = setting("JINGU_TELEGRAM_TOKEN", "", "The bot's token, from @BotFather.", secret=True)
    allowed_user_ids: tuple[int, ...] = setting(
        "JINGU_TELEGRAM_ALLOWED_USER_IDS",
        (),
        "Numeric ids of the users who may talk to the bot. If unset, nobody may.",
        least=1,
    )
    api_url: str = setting("JINGU_TELEGRAM_API_URL", "https://api.telegram.org", "The Bot API's root URL.")


async def open_bot(settings: TelegramSettings) -> Bot:
    """Creates the client without making a request. Raises `Misconfigured` for settings that cannot work."""
    if not settings.token:
        raise Misconfigured("JINGU_TELEGRAM_TOKEN is not set. Get a token from @BotFather.")
    if not re.fullmatch(r"[\w:-]+", settings.token, re.ASCII):
        raise Misconfigured("JINGU_TELEGRAM_TOKEN must be the token alone, like 123456:ABC-def.")
    if not is_http_url(settings.api_url):
        raise Misconfigured("JINGU_TELEGRAM_API_URL must be an http:// or https:// URL.")

    def load() -> Bot:
        with _without_passport():
            from jingu.channels.telegram.bot import Bot

        return Bot(settings.token, settings.api_url.rstrip("/"))

    # The import and the certificates take long enough to hold up requests.
    return await asyncio.to_thread(load)


@contextmanager
def _without_passport() -> Iterator[None]:
    """The library loads 7 MiB of cryptography for Telegram Passport, unless this first import of it fails."""
    name, modules = "cryptography.hazmat.backends", cast(dict[str, object], sys.modules)
    if "telegram" not in modules:
        modules.setdefault(name, None)
    try:
        yield
    finally:
        if modules.get(name) is None:
            modules.pop(name, None)


@asynccontextmanager
async def _temporary_bot(settings: TelegramSettings) -> AsyncIterator[Bot]:
    bot = await open_bot(settings)
    try:
        yield bot
    except BotApiError as error:
        if error.code in (401, 404, 409):
            raise Misconfigured(str(error)) from None
        raise
    finally:
        await bot.close()


async def probe(settings: TelegramSettings) -> str:
    """Returns the bot's username, without the @. Raises `Misconfigured` or `Unavailable`."""
    async with _temporary_bot(settings) as bot:
        return (await bot.me()).username


async def first_sender(settings: TelegramSettings, seconds: float) -> tuple[int, str] | None:
    """Waits for a private message and returns its sender's id and name. Raises like `probe`.

    The message stays with Telegram, for the server. If several are waiting, the newest counts.
    Anyone can write to a bot, so show the name to the owner before admitting the id.
    """
    deadline = time.monotonic() + seconds
    async with _temporary_bot(settings) as bot:
        while True:
            wait = max(0, min(LONG_POLL_S, int(deadline - time.monotonic())))
            for update in reversed(await bot.updates(None, wait)):
                message = update.get("message", {})
                if message.get("chat", {}).get("type") == "private" and (user := message.get("from")):
                    handle = f"(@{user['username']})" if user.get("username") else ""
                    name = " ".join(filter(None, (user.get("first_name"), user.get("last_name"), handle)))
                    return user["id"], "".join(filter(str.isprintable, name))
            if (left := deadline - time.monotonic()) <= 0:
                return None
            # Unconfirmed updates from groups make every poll return at once.
            await asyncio.sleep(min(1.0, left))
