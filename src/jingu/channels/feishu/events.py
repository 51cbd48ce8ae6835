"""Reads Feishu's events and messages: who said or sent what, and whether it was meant for the bot.

A private chat goes by its user's open id, as the owner's routes do, and a group by its chat id.
"""

from __future__ import annotations

import json
import re
from typing import Any

from jingu.channels.received import Attachment, ReceivedMessage, attachment, new_message

MESSAGE, PRESS = "im.message.receive_v1", "card.action.trigger"
_NAMES = {"interactive": "card", "share_chat": "group card", "share_user": "contact"}


def read_press(event: dict[str, Any]) -> ReceivedMessage | None:
    body = event["event"]
    value, context = body.get("action", {}).get("value"), body.get("context", {})
    user = body.get("operator", {}).get("open_id")
    if not user or not isinstance(value, dict) or not isinstance(value.get("action"), str):
        return None
    # The callback does not say what kind of chat the card is in, so the button does.
    group = bool(value.get("group"))
    found = new_message(
        event["header"]["event_id"], context["open_chat_id"] if group else user, user, group=group
    )
    found["action"], found["refers_to"] = value["action"], context.get("open_message_id", "")
    return found if found["action"] else None


def read_message(body: dict[str, Any], me: str) -> ReceivedMessage | None:
    """Returns the message, or None if it is from a bot or not for the bot whose open id is `me`."""
    message, sender = body.get("message", {}), body.get("sender", {})
    user, kind = sender.get("sender_id", {}).get("open_id"), message.get("message_type", "")
    if not user or sender.get("sender_type") != "user" or kind == "system":
        return None
    id_, group, mentions = (
        message["message_id"],
        message.get("chat_type") != "p2p",
        message.get("mentions") or [],
    )
    # After a reconnect the same message can come under a new event id.
    found = new_message(id_, message["chat_id"] if group else user, user, group=group)
    found["refers_to"], found["notes"] = message.get("parent_id") or "", {"message": id_}
    text, found["attachments"] = _content(id_, kind, message.get("content", ""), own=True)
    if kind == "merge_forward":
        found["notes"]["bundle"] = id_
    elif kind in ("text", "post"):
        bare = _named(text, mentions, me)
        found["text"] = bare if bare or found["attachments"] else _named(text, mentions)
    else:
        found["quoted"] = text
    mentioned = any(_open_id(mention) == me for mention in mentions)
    command = not mentions and re.match(r"/\w+(?![\w/])", found["text"], re.ASCII)
    if group and not (mentioned or command):
        if not found["refers_to"]:
            return None
        found["notes"]["unsure"] = "It is for the bot only if it replies to the bot."
    return (
        found if found["text"] or found["quoted"] or found["attachments"] or kind == "merge_forward" else None
    )


def quote(found: ReceivedMessage, heading: str, items: list[dict[str, Any]]) -> None:
    """Adds fetched messages to what was heard, as someone else's words."""
    lines: list[str] = []
    for item in items:
        kind, content = item.get("msg_type", ""), (item.get("body") or {}).get("content", "")
        text, attachments = _content(item.get("message_id", ""), kind, content, own=False)
        # Feishu hands over no file from inside a bundle.
        fetchable = [a for a in attachments if a["kind"] != "other" and not item.get("upper_message_id")]
        found["attachments"] = found["attachments"] + fetchable
        left = (f"[{each['name']}, not opened]" for each in attachments if each not in fetchable)
        lines += filter(None, (_named(text, item.get("mentions") or []), *left))
    if lines:
        found["quoted"] = "\n".join([found["quoted"], f"{heading}:", *lines]).strip()


def _open_id(mention: dict[str, Any]) -> str:
    id_ = mention.get("id")
    return str(id_.get("open_id") if isinstance(id_, dict) else id_)


def _named(text: str, mentions: list[dict[str, Any]], me: str = "") -> str:
    """Replaces the placeholders of mentions with names, and removes the bot's own."""
    names = {m.get("key"): "" if _open_id(m) == me else f"@{m.get('name', '')}" for m in mentions}

    def name(found: re.Match[str]) -> str:
        shown = names.get(found[1], found[1])
        return shown and shown + found[2]

    return re.sub(r"(@_user_\d+)([,:，：]? *)", name, text).strip()


def _content(id_: str, kind: str, raw: str, *, own: bool) -> tuple[str, list[Attachment]]:
    if kind == "merge_forward":
        return "", []
    try:
        content = dict(json.loads(raw))
    except (ValueError, TypeError):
        return "", [attachment("other", "message")]
    if kind == "text":
        return content.get("text", ""), []
    if kind == "post":
        return _post(id_, content)
    if kind == "image":
        return "", [_picture(id_, content)]
    if kind in ("file", "media"):
        return "", [_file(id_, content)]
    if kind == "audio":
        ref, seconds = f"{id_} {content.get('file_key')} file", content.get("duration", 0) / 1000
        return "", [attachment("voice" if own else "file", "voice clip", ref, seconds=seconds)]
    if kind == "location":
        return "Location: " + ", ".join(
            str(content.get(key, "")) for key in ("name", "latitude", "longitude")
        ), []
    return "", [attachment("other", _NAMES.get(kind, kind))]


def _picture(id_: str, content: dict[str, Any]) -> Attachment:
    return attachment("picture", "picture", f"{id_} {content.get('image_key')} image")


def _file(id_: str, content: dict[str, Any]) -> Attachment:
    name, ref = content.get("file_name") or "file", f"{id_} {content.get('file_key')} file"
    return attachment("other", name) if content.get("is_folder") else attachment("file", name, ref)


def _post(id_: str, post: dict[str, Any]) -> tuple[str, list[Attachment]]:
    """Reads rich text: rows of pieces, which may be wrapped in a language."""
    page = post if "content" in post else next((p for p in post.values() if isinstance(p, dict)), {})
    lines, attachments = [page.get("title") or ""], []
    for row in page.get("content") or []:
        lines.append("".join(map(_piece, row)))
        attachments += [_picture(id_, piece) for piece in row if piece.get("tag") == "img"]
    return "\n".join(lines).strip(), attachments + [_file(id_, file) for file in post.get("files") or []]


def _piece(piece: dict[str, Any]) -> str:
    tag, text = piece.get("tag"), str(piece.get("text", ""))
    if tag == "at":
        return str(piece.get("user_id", ""))
    if tag == "a" and piece.get("href", text) != text:
        return f"{text} ({piece['href']})"
    if tag == "code_block":
        return f"```{piece.get('language', '').lower()}\n{text.rstrip()}\n```"
    return "[video, not opened]" if tag == "media" else text
