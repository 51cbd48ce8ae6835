"""The Telegram channel. python-telegram-bot is loaded only when the bot is first used."""

from jingu.channels.telegram.channel import Telegram
from jingu.channels.telegram.connection import TelegramSettings, first_sender, probe

__all__ = ["Telegram", "TelegramSettings", "first_sender", "probe"]
