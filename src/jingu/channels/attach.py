"""Connects the channels that are set up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from jingu.channels.attachments import Attachments
from jingu.channels.chat import ChatChannel
from jingu.channels.email import Email, EmailSettings
from jingu.channels.telegram import Telegram, TelegramSettings
from jingu.platform.media import Transcriber
from jingu.platform.messaging.messages import Receiver
from jingu.reports.upkeep import Upkeep
from jingu.services import Services

if TYPE_CHECKING:
    from fastapi import FastAPI


def attach_channels(
    services: Services,
    receive: Receiver,
    commands: Sequence[tuple[str, str]],
    upkeep: Upkeep,
    stack: AsyncExitStack,
) -> list[Callable[[], None]]:
    """Returns what starts those that listen. `commands` are for the channels' menus."""
    platform = services.platform
    transcriber = Transcriber(platform, services.models.spend)
    attachments = Attachments(platform, transcriber, services.agent.is_private)
    chats: list[ChatChannel[Any]] = []
    if (email_settings := platform.env.load(EmailSettings)).url:
        platform.outbox.attach(Email(platform, email_settings))
    if (telegram_settings := platform.env.load(TelegramSettings)).token:
        telegram = Telegram(platform, telegram_settings, receive, attachments)
        telegram.commands = list(commands)
        chats.append(telegram)
    if platform.env.get("JINGU_FEISHU_APP_ID"):
        from jingu.channels import feishu

        chats.append(feishu.Feishu(platform, platform.env.load(feishu.FeishuSettings), receive, attachments))
    for channel in chats:
        platform.outbox.attach(channel)
        upkeep.pruners.append(channel.prune)
        stack.push_async_callback(channel.close)
    return [channel.start for channel in chats]


def mount_channels(app: FastAPI, services: Services) -> None:
    """Adds the routes on which channels call Jingu."""
    if channel := services.platform.outbox.channels.get("feishu"):
        from jingu.channels import feishu

        if isinstance(channel, feishu.Feishu):
            feishu.mount_webhook(app, services.platform.clock, channel)
