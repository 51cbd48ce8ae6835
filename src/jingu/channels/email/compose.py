"""Makes a mail of a message. Buttons are left out, because nobody reads the replies."""

from __future__ import annotations

import base64
import html
import mimetypes
from collections.abc import Sequence
from datetime import datetime
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage

from jingu.platform.messaging.messages import Block, Message, as_text
from jingu.platform.values import clip, printable

_PRE = '<pre style="background:#f6f8fa;color:#1f2328;padding:8px;white-space:pre-wrap">{}</pre>'
_DIFF_COLOURS = {"+": "#116329", "-": "#a40e26"}


def compose(
    message: Message,
    sender: tuple[str, str],
    to: str,
    id_: str,
    at: datetime,
    files: Sequence[tuple[str, bytes]] = (),
) -> EmailMessage:
    text = printable(as_text(message))
    mail = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    mail["From"] = Address(_one_line(sender[0]), *sender[1].split("@"))
    mail["To"] = Address("", *to.split("@"))
    first_line = clip(text.strip().partition("\n")[0], 78)
    mail["Subject"] = clip(_one_line(message.get("subject") or first_line), 200) or "Jingu"
    mail["Date"] = at
    mail["Message-ID"] = f"<{id_}@{sender[1].rpartition('@')[2]}>"
    # Keeps out-of-office replies away (RFC 3834).
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(text)
    mail.add_alternative(printable(message.get("html") or _html(message)), subtype="html")
    page = list(mail.iter_parts())[-1]
    assert isinstance(page, EmailMessage)
    for name, data in message.get("images", {}).items():
        image = base64.b64decode(data)
        page.add_related(image, "image", "png", cid=f"<{name}>", disposition="inline", filename=f"{name}.png")
    for name, content in files:
        kind, packing = mimetypes.guess_type(name)
        # A `message/` or `multipart/` part may not be base64.
        if not kind or packing or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"
        mail.add_attachment(content, *kind.split("/"), filename=_one_line(name))
    return mail


def _one_line(text: str) -> str:
    # The email package decodes "=?...?=" in a header that it is given, line breaks and all.
    words = "".join(c if c.isprintable() else " " for c in printable(text)).split()
    return " ".join(words).replace("=?", "= ?")


def _html(message: Message) -> str:
    cards = "<hr>".join("".join(map(_block, card["blocks"])) for card in message["cards"])
    return f'<!doctype html><html><body style="font-family:sans-serif">{cards}</body></html>'


def _block(block: Block) -> str:
    text, style = html.escape(block["text"]), block["style"]
    if style == "markdown":
        from markdown_it import MarkdownIt

        # A mail program would fetch an image from wherever the model pointed it.
        return str(MarkdownIt("js-default").disable("image").render(printable(block["text"])))
    if style == "diff":
        return _PRE.format("\n".join(map(_coloured, text.split("\n"))))
    if style == "code":
        return _PRE.format(text)
    return f"<h3>{text}</h3>" if style == "title" else "<p>" + text.replace("\n", "<br>") + "</p>"


def _coloured(line: str) -> str:
    colour = _DIFF_COLOURS.get(line[:1])
    return f'<span style="color:{colour}">{line}</span>' if colour else line
