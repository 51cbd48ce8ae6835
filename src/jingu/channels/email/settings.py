"""The mail settings, and reading the server and the addresses from them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from jingu.platform.errors import Misconfigured
from jingu.platform.network.hosts import is_loopback
from jingu.platform.settings import setting

PORTS = {"smtps": 465, "smtp+starttls": 587, "smtp": 25}


@dataclass(frozen=True)
class EmailSettings:
    """Email"""

    url: str = setting(
        "JINGU_SMTP_URL",
        "",
        "`smtps://`, `smtp+starttls://` or plain `smtp://`, then `user:password@host:port`.",
        secret=True,
    )
    owner: tuple[str, ...] = setting("JINGU_OWNER_EMAIL", (), "The addresses that reports go to.")
    sender: str = setting(
        "JINGU_SMTP_FROM", "", "The From address. By default the SMTP user, or else the first owner address."
    )
    ca_file: str = setting(
        "JINGU_SMTP_CA_FILE", "", "A PEM file of certificates to trust, for a private mail server."
    )


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)


def server_of(settings: EmailSettings) -> Server:
    """Parses the SMTP URL. Raises `Misconfigured`, without quoting the URL, which holds a password."""
    scheme, _, rest = settings.url.partition("://")
    if (scheme := scheme.lower()) not in PORTS:
        raise Misconfigured("Set JINGU_SMTP_URL, starting with smtps://, smtp+starttls:// or smtp://.")
    # Split by hand, because people paste user names and passwords with @, / and # in them.
    credentials, _, where = rest.rpartition("@")
    user, _, password = credentials.partition(":")
    try:
        url = urlsplit(f"//{where}")
        host, port = (url.hostname or "").encode("idna").decode(), url.port or PORTS[scheme]
        if not re.fullmatch(r"[\w.:-]+", host) or url.path.strip("/") or url.query:
            raise ValueError
    except ValueError:
        raise Misconfigured("JINGU_SMTP_URL must end in a host name, with a port or without.") from None
    if user and not password:
        raise Misconfigured("JINGU_SMTP_URL has a user but no password. Write user:password@host.")
    if scheme == "smtp" and password and not is_loopback(host):
        raise Misconfigured(
            "smtp:// would send the password unencrypted. Use smtp+starttls:// or smtps:// in JINGU_SMTP_URL."
        )
    return Server(scheme, host, port, unquote(user), unquote(password))


def address_in(text: str) -> str:
    """Returns the address in `a@b` or `Name <a@b>`, with its domain in ASCII, or ''."""
    local, _, domain = parseaddr(text)[1].partition("@")
    try:
        domain = domain.encode("idna").decode().lower()
    except UnicodeError:
        return ""
    valid = re.fullmatch(r"[\w.!#$%&'*+/=^`{|}~-]+", local) and re.fullmatch(r"[\w-]+(\.[\w-]+)*", domain)
    return f"{local}@{domain}" if valid else ""


def sender_of(settings: EmailSettings) -> tuple[str, str]:
    """Returns the name and address that mail comes from."""
    if not settings.sender:
        for text in (server_of(settings).user, *settings.owner):
            if address := address_in(text):
                return "Jingu", address
        raise Misconfigured("Set JINGU_OWNER_EMAIL to the address that reports go to.")
    if not (address := address_in(settings.sender)):
        raise Misconfigured(f"JINGU_SMTP_FROM must be an email address, not {settings.sender!r}.")
    return parseaddr(settings.sender)[0] or "Jingu", address


def check(settings: EmailSettings) -> None:
    """Raises `Misconfigured` if a setting is missing or malformed."""
    server_of(settings)
    if not settings.owner:
        raise Misconfigured("Set JINGU_OWNER_EMAIL to the address that reports go to.")
    for text in settings.owner:
        if not address_in(text):
            raise Misconfigured(f"JINGU_OWNER_EMAIL holds {text!r}, which is not an email address.")
    sender_of(settings)
