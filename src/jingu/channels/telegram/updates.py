"""Reads an update: who said what, and whether it was meant for the bot."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, TypedDict

from jingu.platform.values import fingerprint

_MEDIA = (
    *("animation", "audio", "checklist", "contact", "dice", "document", "location"),
    *("photo", "poll", "sticker", "story", "video", "video_note", "voice"),
)


class Identity(NamedTuple):
    id: int
    username: str


class Heard(TypedDict):
    id: str
    chat: str
    user: int
    group: bool
    text: str
    action: str
    """With no text either, the message was something other than text."""
    query: str
    """The id under which a button press is answered."""
    refers_to: str
    """The id of the message that was replied to or pressed."""


def read(update: dict[str, Any], me: Identity) -> Heard | None:
    """None for edits, service messages, other bots, and talk in a group that is not for this bot."""
    query = update.get("callback_query") or {}
    message = (query or update).get("message") or {}
    sender = (query or message).get("from")
    if not sender or sender.get("is_bot") or "chat" not in message:
        return None
    group = message["chat"].get("type") != "private"
    target = message if query else message.get("reply_to_message") or {}
    text = "" if query else _words(message, me, group)
    if text is None or (query and not query.get("data")):
        return None
    chat = message["chat"]["id"]
    return {
        # Update ids start afresh at random after a quiet week, so one alone could repeat.
        "id": fingerprint(me.id, update["update_id"], chat, query.get("id") or message.get("message_id")),
        "chat": str(chat),
        "user": sender["id"],
        "group": group,
        "text": text,
        "action": query.get("data", ""),
        "query": query.get("id", ""),
        "refers_to": str(target.get("message_id", "")),
    }


def _words(message: dict[str, Any], me: Identity, group: bool) -> str | None:
    text: str = message.get("text") or message.get("caption") or ""
    if not text and not any(kind in message for kind in _MEDIA):
        return None
    if command := re.match(r"(/\w+)(?:@(\w+))?(?![\w/])", text, re.ASCII):
        if command[2] and command[2].lower() != me.username.lower():
            return None
        return command[1] + text[command.end() :]
    name, flags = rf"(?<!\w)@{re.escape(me.username)}(?!\w)", re.ASCII | re.IGNORECASE
    entities = message.get("entities") or message.get("caption_entities") or []
    addressed = (
        re.search(name, text, flags)
        or any(entity.get("user", {}).get("id") == me.id for entity in entities)
        or (message.get("reply_to_message") or {}).get("from", {}).get("id") == me.id
    )
    if group and not addressed:
        return None
    return re.sub(rf"^{name}[\s,:，：]*|{name}$", "", text, flags=flags).strip() or text
