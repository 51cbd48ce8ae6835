"""Finds new mail over IMAP. The folder is opened read-only, so nothing is ever marked read."""

from __future__ import annotations

import base64
import email
import email.errors
import email.header
import hashlib
import imaplib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parseaddr, parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from jingu.platform.clock import DAY, MINUTE
from jingu.platform.errors import Invalid, Unavailable
from jingu.platform.network.hosts import is_loopback
from jingu.platform.settings import KIB, Environment
from jingu.platform.text import decode
from jingu.platform.values import clip, printable
from jingu.triggers.records import CheckResult, Occurrence, Rule
from jingu.triggers.settings import TriggerSettings

_PORTS = {"imaps": 993, "imap+starttls": 143, "imap": 143}
_TIMEOUT_S = 30
_BATCH = 20
_FETCHED_BYTES = 256 * KIB
_TEXT_CHARS = 20_000
_CLOCK_SKEW_S = 10 * MINUTE
_CHARSET_SUPERSETS = {
    "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949",
    "shift_jis": "cp932",
    "iso-8859-1": "cp1252",
}
_VAGUE_CHARSETS = ("us-ascii", "ascii", "unknown-8bit")


def check(rule: Rule, settings: TriggerSettings, env: Environment, now: float) -> CheckResult:
    """Fetches new mail, blocking. The first check only records where the folder ends."""
    folder, memory = rule["condition"]["folder"], dict(rule["memory"])
    with _connected(settings) as imap:
        validity, last = _examine(imap, folder)
        if not memory:
            return CheckResult(
                rule["condition"]["every"], memory={"validity": validity, "uid": last, "from": now}
            )
        if validity != memory["validity"]:
            # The server has numbered its messages anew. Go by the time of arrival, and know them by content.
            floor = max(memory["from"], rule["checked"] - _CLOCK_SKEW_S)
            memory |= {"validity": validity, "uid": 0, "floor": floor}
        uids = _search(imap, memory["uid"], memory.get("floor")) if last > memory["uid"] else []
        result = CheckResult(0 if len(uids) > _BATCH else rule["condition"]["every"], memory=memory)
        for uid in uids[:_BATCH]:
            arrived, data = _fetch(imap, uid)
            memory["uid"] = uid
            if data and arrived >= int(memory.get("floor", 0)) and (event := parse_mail(data, env)):
                result.occurrences.append(Occurrence(f"mail:{hashlib.sha256(data).hexdigest()[:32]}", event))
        if len(uids) <= _BATCH:
            memory["uid"] = max(memory["uid"], last)
            memory.pop("floor", None)
        return result


@contextmanager
def _connected(settings: TriggerSettings) -> Iterator[imaplib.IMAP4]:
    found = re.fullmatch(r"([\w+]+)://([^:]+):(.+)@([^@/]+)/?", settings.imap_url)
    try:
        address = urlsplit(f"//{found[4] if found else ''}")
        scheme = found[1].lower() if found else ""
        host, port = address.hostname or "", address.port or _PORTS[scheme]
    except (ValueError, KeyError):
        found = None
    if not found or not host or scheme not in _PORTS:
        raise Invalid("To watch mail, set JINGU_IMAP_URL to imaps://USER:PASSWORD@HOST, and restart.")
    if scheme == "imap" and not is_loopback(host):
        raise Invalid(
            "JINGU_IMAP_URL would send the password in the clear. Use imaps:// or imap+starttls://."
        )
    imap: Any = None
    try:
        tls = ssl.create_default_context(cafile=settings.imap_ca_file or None)
        if scheme == "imaps":
            imap = imaplib.IMAP4_SSL(host, port, ssl_context=tls, timeout=_TIMEOUT_S)
        else:
            imap = imaplib.IMAP4(host, port, timeout=_TIMEOUT_S)
        if scheme == "imap+starttls":
            imap.starttls(tls)
        _log_in(imap, unquote(found[2]), unquote(found[3]))
        yield imap
        with suppress(imaplib.IMAP4.error, OSError):
            imap.logout()
    except ssl.SSLCertVerificationError as error:
        raise Unavailable(
            f"The certificate of {host} is not trusted ({error.verify_message}). "
            "For a private server, set JINGU_IMAP_CA_FILE."
        ) from error
    except (imaplib.IMAP4.error, OSError, ValueError) as error:
        raise Unavailable(f"Could not read mail at {host}:{port}: {_reason(error)}") from error
    finally:
        if imap:
            with suppress(OSError):
                imap.shutdown()


def _reason(error: Exception) -> str:
    reply = error.args[0] if len(error.args) == 1 else error
    return clip(decode(reply) if isinstance(reply, bytes) else str(reply), 200)


def _log_in(imap: Any, user: str, password: str) -> None:
    try:
        if (user + password).isascii() and (user + password).isprintable():
            imap.login(_quoted(user), password)
        else:
            imap.authenticate("PLAIN", lambda _: f"\0{user}\0{password}".encode())
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        raise Unavailable(
            f"The mail server refused the login in JINGU_IMAP_URL ({_reason(error)}). Many providers want an "
            "app password. Outlook and Microsoft 365 accept only OAuth, which Jingu lacks: forward that mail "
            "to a mailbox elsewhere, and watch that one."
        ) from error
    if "ID" in imap.capabilities:
        # NetEase's servers open no folder for a client that has not named itself.
        with suppress(imaplib.IMAP4.error):
            imap.xatom("ID", '("name" "Jingu")')


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _examine(imap: Any, folder: str) -> tuple[int, int]:
    """Opens the folder read-only. Returns its UIDVALIDITY and the highest UID that it has given out."""

    def shifted(run: re.Match[str]) -> str:
        return "&" + base64.b64encode(run[0].encode("utf-16-be", "replace"), b"+,").decode().rstrip("=") + "-"

    # Folder names travel in IMAP's own form of UTF-7.
    status, reply = imap.select(
        _quoted(re.sub(r"[^ -~]+", shifted, folder.replace("&", "&-"))), readonly=True
    )
    if status != "OK":
        raise Invalid(f"The mail server cannot open the folder {folder!r}: {clip(decode(reply[0]), 200)}")
    validity, following = (imap.response(name)[1][-1] for name in ("UIDVALIDITY", "UIDNEXT"))
    if following:
        return int(validity or 0), int(following) - 1
    return int(validity or 0), max(_uids(imap, "UID", "*") if int(reply[0] or 0) else [], default=0)


def _uids(imap: Any, *criteria: str) -> list[int]:
    status, lines = imap.uid("SEARCH", *criteria)
    if status != "OK":
        raise imaplib.IMAP4.error(lines[0])
    return sorted(int(uid) for line in lines for uid in (line or b"").split())


def _search(imap: Any, after: int, floor: float | None) -> list[int]:
    criteria = ["UID", f"{after + 1}:*"]
    if floor:
        day = imaplib.Time2Internaldate(datetime.fromtimestamp(floor - DAY, UTC))[1:12]
        criteria += ["SINCE", day.strip()]
    # `N:*` always takes in the last message, even one below N.
    return [uid for uid in _uids(imap, *criteria) if uid > after]


def _fetch(imap: Any, uid: int) -> tuple[float, bytes]:
    """Returns a message's arrival time and first bytes. The bytes are empty if it was deleted."""
    status, parts = imap.uid("FETCH", str(uid), f"(INTERNALDATE BODY.PEEK[]<0.{_FETCHED_BYTES}>)")
    if status != "OK":
        raise imaplib.IMAP4.error(parts[0])
    reply = b" ".join(part[0] if isinstance(part, tuple) else part or b"" for part in parts)
    arrived = float("inf")
    if stamp := re.search(rb'INTERNALDATE " ?(\d+)-(\w+)-([^"]+)"', reply):
        with suppress(ValueError):
            arrived = parsedate_to_datetime(b" ".join(stamp.groups()).decode()).timestamp()
    return arrived, next((part[1] for part in parts if isinstance(part, tuple)), b"")


def parse_mail(data: bytes, env: Environment) -> dict[str, Any] | None:
    """Turns a message into an event. Returns None for Jingu's own mail and auto-replies, which could loop."""
    try:
        message = email.message_from_bytes(data)
        event: dict[str, Any] = {name: _header(message, name) for name in ("from", "to", "subject", "date")}
        automatic = _header(message, "auto-submitted").lower()
        if automatic.startswith("auto-replied") or (
            automatic == "auto-generated" and _is_ours(event["from"], env)
        ):
            return None
        filenames = (part.get_filename() for part in message.walk())
        names = [_decode_header(name) for name in filenames if name]
        event |= {"attachments": names[:50], "text": clip(_body(message), _TEXT_CHARS)}
    except Exception as error:  # noqa: BLE001 - one damaged message must not hold up those behind it
        text = clip(printable(decode(data)), _TEXT_CHARS)
        event = {"from": "", "to": "", "subject": f"(unreadable: {type(error).__name__})", "date": ""}
        event |= {"attachments": [], "text": text}
    summary = f"Mail from {event['from'] or 'nobody'}: {event['subject'] or '(no subject)'}"
    return {"summary": summary, **event}


def _is_ours(sender: str, env: Environment) -> bool:
    """Returns whether Jingu may send from this address."""
    given = " ".join(env.get(f"JINGU_{name}") for name in ("SMTP_FROM", "SMTP_URL", "OWNER_EMAIL"))
    return parseaddr(sender)[1].lower() in re.findall(r"[^\s,<>:/]+", unquote(given).lower())


def _header(message: Message, name: str) -> str:
    return _decode_header(next((value for key, value in message.raw_items() if key.lower() == name), ""))


def _decode_header(raw: str) -> str:
    """Decodes a header made of encoded words, raw bytes or both."""

    def words(run: re.Match[str]) -> str:
        try:
            parts = email.header.decode_header(run[0].strip())
        except email.errors.HeaderParseError:
            return run[0]
        return "".join(part if isinstance(part, str) else _text(part, charset) for part, charset in parts)

    word = r"=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?="
    text = re.sub(rf"{word}(?:\s*{word})*", words, decode(raw.encode("utf-8", "surrogateescape")))
    return clip(printable(" ".join(text.split())), 500)


def _html_text(html: str) -> str:
    from jingu.agent.tools.readable import readable

    return readable(html, "")[1]


def _text(data: bytes, charset: str | None) -> str:
    charset = (charset or "").lower().partition("*")[0]
    return decode(data, None if charset in _VAGUE_CHARSETS else _CHARSET_SUPERSETS.get(charset, charset))


def _body(message: Message) -> str:
    for kind in ("text/plain", "text/html"):
        for part in message.walk():
            if part.get_content_type() == kind and part.get_content_disposition() != "attachment":
                data = part.get_payload(decode=True)
                text = _text(data if isinstance(data, bytes) else b"", part.get_content_charset())
                if kind == "text/html":
                    text = _html_text(text)
                if text.strip():
                    return printable(text.strip().replace("\r\n", "\n"))
    return ""
