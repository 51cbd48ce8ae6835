"""Connects the channels that are set up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from fastapi import FastAPI

from jingu.channels.email import Email, EmailSettings
from jingu.channels.telegram import Telegram, TelegramSettings
from jingu.platform.messages import Receiver
from jingu.reports.upkeep import Upkeep
from jingu.services import Services


def attach_channels(
    services: Services,
    receive: Receiver,
    commands: Sequence[tuple[str, str]],
    upkeep: Upkeep,
    stack: AsyncExitStack,
) -> list[Callable[[], None]]:
    """Returns what starts those that listen. `commands` are for the channels' menus."""
    platform, starters = services.platform, []
    if (email_settings := platform.env.load(EmailSettings)).url:
        platform.outbox.attach(Email(platform, email_settings))
    if (telegram_settings := platform.env.load(TelegramSettings)).token:
        telegram = Telegram(platform, telegram_settings, receive)
        telegram.commands = list(commands)
        platform.outbox.attach(telegram)
        upkeep.pruners.append(telegram.prune)
        stack.push_async_callback(telegram.close)
        starters.append(telegram.start)
    return starters


def mount_channels(app: FastAPI, services: Services) -> None:
    """Adds the routes on which channels call Jingu."""
