"""Reads an update: who said or sent what, and whether it was meant for the bot."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any, NamedTuple

from jingu.channels.received import Attachment, ReceivedMessage, attachment, new_message
from jingu.channels.telegram.content import entities, read_content
from jingu.platform.values import fingerprint

_OTHER = ("animation", "checklist", "dice", "paid_media", "poll", "sticker", "story", "video_note")


class Identity(NamedTuple):
    id: int
    username: str


def read(update: dict[str, Any], me: Identity, albums: Container[str] = ()) -> ReceivedMessage | None:
    """Returns the update's message or button press, or None if it is not for this bot.

    Edits, service messages and other bots are ignored. `albums` are those known to be for this bot.
    """
    query = update.get("callback_query") or {}
    message = (query or update).get("message") or {}
    sender = (query or message).get("from")
    if not sender or sender.get("is_bot") or "chat" not in message:
        return None
    chat = message["chat"]["id"]
    # Update ids start afresh at random after a quiet week, so one alone could repeat.
    id_ = fingerprint(me.id, update["update_id"], chat, query.get("id") or message.get("message_id"))
    found = new_message(id_, str(chat), str(sender["id"]), group=message["chat"].get("type") != "private")
    if query:
        found["action"], found["refers_to"] = query.get("data", ""), str(message.get("message_id", ""))
        found["notes"] = {"query": query.get("id", "")}
        return found if found["action"] else None
    found["album"] = message.get("media_group_id", "")
    if origin := message.get("forward_origin") or message.get("via_bot"):
        # Someone else's words: they command nothing, and mention nobody.
        if found["group"]:
            return None
        how = "Forwarded from" if "forward_origin" in message else "Written by the bot"
        _add_quoted_message(found, f"{how} {_author(origin)}", message)
    else:
        content = read_content(message, split_quotations=True)
        needs_mention = found["group"] and found["album"] not in albums
        if (words := _own_words(content.text.strip(), message, me, needs_mention=needs_mention)) is None:
            return None
        found["text"], found["attachments"] = words, _attachments(message, own=True)
        found["quoted"] = _location_or_contact(message)
        for quotation in content.quotations:
            _add_quoted(found, "Quoted in the message", quotation)
    if not (found["text"] or found["quoted"] or found["attachments"]):
        return None
    _add_reply(found, message, me)
    return found


def _add_reply(found: ReceivedMessage, message: dict[str, Any], me: Identity) -> None:
    """Adds the message that this one replies to, and the part of it that the sender selected."""
    replied, selected = message.get("reply_to_message") or {}, _text(message.get("quote") or {})
    found["refers_to"] = str(replied.get("message_id", ""))
    if external := message.get("external_reply"):
        # Telegram gives its files, but of its text only the selected part.
        heading = f"In reply to {_author(external.get('origin', {}))}, in another chat"
        shown = {**external, "text": selected or "(Telegram does not pass on its text.)"}
        _add_quoted_message(found, heading, shown, unreadable=False)
    elif replied.get("from", {}).get("id") == me.id:
        found["notes"] |= {"selected": selected} if selected else {}
    elif replied:
        heading = f"In reply to {_author(replied.get('forward_origin') or replied)}"
        _add_quoted_message(found, heading, replied, unreadable=False)
        _add_quoted(found, "The part that the sender selected", selected)


def _own_words(text: str, message: dict[str, Any], me: Identity, *, needs_mention: bool) -> str | None:
    """Returns the text without the bot's name, or None if it is not addressed to the bot."""
    if command := re.match(r"(/\w+)(?:@(\w+))?(?![\w/])", text, re.ASCII):
        if command[2] and command[2].lower() != me.username.lower():
            return None
        return command[1] + text[command.end() :]
    name, flags = rf"(?<!\w)@{re.escape(me.username)}(?!\w)", re.ASCII | re.IGNORECASE
    replied = message.get("reply_to_message") or {}
    addressed = (
        re.search(name, text, flags)
        or any(entity.get("user", {}).get("id") == me.id for entity in entities(message))
        # In a forum, every message counts as a reply to the one that opened its topic.
        or (replied.get("from", {}).get("id") == me.id and "forum_topic_created" not in replied)
    )
    if needs_mention and not addressed:
        return None
    bare = re.sub(rf"^{name}[\s,:，：]*| ?{name}", "", text, flags=flags).strip()
    return bare if bare or _attachments(message, own=True) else text


def _text(message: dict[str, Any]) -> str:
    return read_content(message, split_quotations=False).text


def _add_quoted(found: ReceivedMessage, heading: str, text: str) -> None:
    if text:
        found["quoted"] = f"{found['quoted']}\n\n{heading}:\n{text}".strip()


def _add_quoted_message(
    found: ReceivedMessage, heading: str, message: dict[str, Any], *, unreadable: bool = True
) -> None:
    """Adds another message's text and files. With `unreadable`, also those that the sender is told it cannot read."""
    _add_quoted(found, heading, "\n".join(filter(None, (_text(message), _location_or_contact(message)))))
    found["attachments"] += [
        a for a in _attachments(message, own=False) if unreadable or a["kind"] != "other"
    ]


def _author(origin: dict[str, Any]) -> str:
    who: dict[str, Any] = next(
        (origin[key] for key in ("sender_user", "sender_chat", "from", "chat") if key in origin), origin
    )
    return _name(who) or origin.get("sender_user_name") or "someone"


def _name(who: dict[str, Any]) -> str:
    return " ".join(filter(None, (who.get("title"), who.get("first_name"), who.get("last_name"))))


def _location_or_contact(message: dict[str, Any]) -> str:
    if place := message.get("location"):
        venue = message.get("venue", {})
        facts = (venue.get("title"), venue.get("address"), place.get("latitude"), place.get("longitude"))
        return "Location: " + ", ".join(str(fact) for fact in facts if fact is not None)
    if contact := message.get("contact"):
        return f"Contact: {_name(contact)}, {contact.get('phone_number', '')}"
    return ""


def _attachments(message: dict[str, Any], *, own: bool) -> list[Attachment]:
    if "rich_message" in message:
        files = read_content(message, split_quotations=False).files
        return [each for file in files for each in _attachments(file, own=False)]
    # An animation comes as a document too.
    if other := next((kind for kind in _OTHER if kind in message), ""):
        return [attachment("other", other.replace("_", " "))]
    if sizes := message.get("photo"):
        file = max(sizes, key=lambda size: size.get("width", 0))
        return [attachment("picture", "photo", file.get("file_id", ""), file.get("file_size", 0))]
    for kind, name in (
        ("voice", "voice clip"),
        ("audio", "recording"),
        ("video", "video.mp4"),
        ("document", "document"),
    ):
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
