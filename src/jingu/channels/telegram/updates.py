"""Reads an update: who said or sent what, and whether it was meant for the bot."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any, NamedTuple

from jingu.channels.heard import Attachment, Heard, attachment, heard
from jingu.platform.values import fingerprint

_OTHER = ("animation", "checklist", "dice", "poll", "sticker", "story", "video", "video_note")


class Identity(NamedTuple):
    id: int
    username: str


def read(update: dict[str, Any], me: Identity, albums: Container[str] = ()) -> Heard | None:
    """None for edits, service messages, other bots, and talk in a group that is not for this bot.

    `albums` are those known to be for it.
    """
    query = update.get("callback_query") or {}
    message = (query or update).get("message") or {}
    sender = (query or message).get("from")
    if not sender or sender.get("is_bot") or "chat" not in message:
        return None
    chat = message["chat"]["id"]
    # Update ids start afresh at random after a quiet week, so one alone could repeat.
    id_ = fingerprint(me.id, update["update_id"], chat, query.get("id") or message.get("message_id"))
    found = heard(id_, str(chat), str(sender["id"]), group=message["chat"].get("type") != "private")
    if query:
        found["action"], found["refers_to"] = query.get("data", ""), str(message.get("message_id", ""))
        found["notes"] = {"query": query.get("id", "")}
        return found if found["action"] else None
    found["album"] = message.get("media_group_id", "")
    if origin := message.get("forward_origin"):
        # Someone else's words: they command nothing, and mention nobody.
        if found["group"]:
            return None
        _quote(found, f"Forwarded from {_author(origin)}", message)
    elif (
        words := _words(message, me, needs_mention=found["group"] and found["album"] not in albums)
    ) is None:
        return None
    else:
        found["text"], found["attachments"] = words, _attachments(message, own=True)
        found["quoted"] = _shared(message)
    if not (found["text"] or found["quoted"] or found["attachments"]):
        return None
    replied = message.get("reply_to_message") or {}
    found["refers_to"] = str(replied.get("message_id", ""))
    if replied and replied.get("from", {}).get("id") != me.id:
        _quote(
            found, f"In reply to {_author(replied.get('forward_origin') or replied)}", replied, others=False
        )
    return found


def _words(message: dict[str, Any], me: Identity, *, needs_mention: bool) -> str | None:
    text = _text(message)
    if command := re.match(r"(/\w+)(?:@(\w+))?(?![\w/])", text, re.ASCII):
        if command[2] and command[2].lower() != me.username.lower():
            return None
        return command[1] + text[command.end() :]
    name, flags = rf"(?<!\w)@{re.escape(me.username)}(?!\w)", re.ASCII | re.IGNORECASE
    replied = message.get("reply_to_message") or {}
    addressed = (
        re.search(name, text, flags)
        or any(entity.get("user", {}).get("id") == me.id for entity in _entities(message))
        # In a forum, every message counts as a reply to the one that opened its topic.
        or (replied.get("from", {}).get("id") == me.id and "forum_topic_created" not in replied)
    )
    if needs_mention and not addressed:
        return None
    bare = re.sub(rf"^{name}[\s,:，：]*| ?{name}", "", text, flags=flags).strip()
    return bare if bare or _attachments(message, own=True) else text


def _entities(message: dict[str, Any]) -> list[dict[str, Any]]:
    return message.get("entities") or message.get("caption_entities") or []


def _text(message: dict[str, Any]) -> str:
    """With the address of each link that hides behind words."""
    data = (message.get("text") or message.get("caption") or "").encode("utf-16-le", "surrogatepass")
    links = [(e["offset"] + e["length"], e["url"]) for e in _entities(message) if e.get("url")]
    for end, url in sorted(links, reverse=True):
        data = data[: 2 * end] + f" ({url})".encode("utf-16-le", "replace") + data[2 * end :]
    return data.decode("utf-16-le", "replace")


def _quote(found: Heard, heading: str, message: dict[str, Any], *, others: bool = True) -> None:
    if text := "\n".join(filter(None, (_text(message), _shared(message)))):
        found["quoted"] = f"{found['quoted']}\n\n{heading}:\n{text}".strip()
    found["attachments"] += [a for a in _attachments(message, own=False) if others or a["kind"] != "other"]


def _author(origin: dict[str, Any]) -> str:
    who: dict[str, Any] = next(
        (origin[key] for key in ("sender_user", "sender_chat", "from", "chat") if key in origin), {}
    )
    return _name(who) or origin.get("sender_user_name") or "someone"


def _name(who: dict[str, Any]) -> str:
    return " ".join(filter(None, (who.get("title"), who.get("first_name"), who.get("last_name"))))


def _shared(message: dict[str, Any]) -> str:
    if place := message.get("location"):
        venue = message.get("venue", {})
        facts = (venue.get("title"), venue.get("address"), place.get("latitude"), place.get("longitude"))
        return "Location: " + ", ".join(str(fact) for fact in facts if fact is not None)
    if contact := message.get("contact"):
        return f"Contact: {_name(contact)}, {contact.get('phone_number', '')}"
    return ""


def _attachments(message: dict[str, Any], *, own: bool) -> list[Attachment]:
    # An animation comes as a document too.
    if other := next((kind for kind in _OTHER if kind in message), ""):
        return [attachment("other", other.replace("_", " "))]
    if sizes := message.get("photo"):
        file = max(sizes, key=lambda size: size.get("width", 0))
        return [attachment("picture", "photo", file.get("file_id", ""), file.get("file_size", 0))]
    for kind, name in (("voice", "voice clip"), ("audio", "recording"), ("document", "document")):
        if file := message.get(kind):
            return [
                attachment(
                    "other" if "file_id" not in file else "voice" if own and kind == "voice" else "file",
                    file.get("file_name") or name,
                    file.get("file_id", ""),
                    file.get("file_size", 0),
                    file.get("duration", 0),
                )
            ]
    return []
