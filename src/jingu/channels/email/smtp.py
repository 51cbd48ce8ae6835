"""The one module that talks SMTP."""

from __future__ import annotations

import asyncio
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.message import EmailMessage
from pathlib import Path
from typing import TYPE_CHECKING

from jingu.channels.email.settings import EmailSettings, Server, address_in, check, sender_of, server_of
from jingu.platform.errors import Misconfigured
from jingu.platform.messaging.messages import Undelivered
from jingu.platform.security.masking import Mask
from jingu.platform.values import clip, printable

if TYPE_CHECKING:
    from aiosmtplib import SMTP, SMTPResponseException

TIMEOUT_S = 30
SESSION_LIMIT_S = 180
_ACCOUNT_PROBLEM = re.compile(r"5\.7\.|5\.2\.2|relay|authenticat|sender|quota", re.IGNORECASE)
"""Refusals of a recipient that are really about the account or a full mailbox."""


async def probe(settings: EmailSettings) -> None:
    """Logs in and has the addresses accepted, but sends nothing. Raises `Misconfigured` or `Unavailable`."""
    check(settings)
    sender, recipients = sender_of(settings)[1], [address_in(text) for text in settings.owner]
    wide = not "".join([sender, *recipients]).isascii()
    try:
        async with _session(settings) as smtp:
            await smtp.mail(sender, options=["SMTPUTF8"] if wide else [], encoding="utf-8")
            for recipient in recipients:
                await smtp.rcpt(recipient, encoding="utf-8")
    except Undelivered as error:
        if error.permanent:
            raise Misconfigured(str(error)) from None
        raise


async def deliver(settings: EmailSettings, mail: EmailMessage, to: str) -> None:
    """Sends a mail. Raises `Undelivered`, or `Misconfigured` if a change of settings would get the mail through."""
    async with _session(settings) as smtp:
        # With one recipient a refusal is raised, never returned.
        await smtp.send_message(mail, sender=sender_of(settings)[1], recipients=[to])


@asynccontextmanager
async def _session(settings: EmailSettings) -> AsyncIterator[SMTP]:
    import aiosmtplib

    server = server_of(settings)
    smtp = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        use_tls=server.scheme == "smtps",
        # Left to itself the library upgrades only if the server offers to.
        start_tls=server.scheme == "smtp+starttls",
        tls_context=None
        if server.scheme == "smtp"
        else await asyncio.to_thread(_tls_context, settings.ca_file),
        timeout=TIMEOUT_S,
    )
    try:
        async with asyncio.timeout(SESSION_LIMIT_S):
            await smtp.connect()
            if server.user:
                await smtp.login(server.user, server.password)
            yield smtp
    except (aiosmtplib.SMTPException, OSError) as error:
        raise _explain(error, server) from None
    else:
        # The mail is accepted by now, and a failure here must not send it again.
        with suppress(aiosmtplib.SMTPException, OSError):
            await smtp.quit(timeout=5)
    finally:
        smtp.close()


def _tls_context(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=Path(ca_file).expanduser() if ca_file else None)
    except OSError as error:
        raise Misconfigured(f"JINGU_SMTP_CA_FILE must be a readable PEM file: {error}") from None


def _explain(error: Exception, server: Server) -> Misconfigured | Undelivered:
    import aiosmtplib

    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = error.recipients[0]
    mask, where = Mask(), f"{server.host}:{server.port}"
    mask.add(server.password)
    said = f"{error.code} {error.message}" if isinstance(error, aiosmtplib.SMTPResponseException) else error
    detail = clip(" ".join(printable(mask(str(said))).split()), 300).rstrip(".") or "no answer in time"
    if isinstance(error, aiosmtplib.SMTPResponseException) and error.code >= 400:
        return _refusal(error, where, detail)
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return Misconfigured(
            f"The certificate of {where} is not trusted ({detail}). "
            "Check the host in JINGU_SMTP_URL or, for a private server, set JINGU_SMTP_CA_FILE."
        )
    remedy = "Check JINGU_SMTP_URL: port 465 takes smtps://, and 587 takes smtp+starttls://."
    if isinstance(error, OSError):
        return Undelivered(f"Cannot reach the mail server {where} ({detail}). {remedy}")
    return Misconfigured(f"Cannot use the mail server {where} ({detail}). {remedy}")


def _refusal(error: SMTPResponseException, where: str, detail: str) -> Misconfigured | Undelivered:
    import aiosmtplib

    if error.code < 500:
        return Undelivered(f"The mail server {where} says to try later ({detail}).")
    if isinstance(error, aiosmtplib.SMTPAuthenticationError):
        return Misconfigured(
            f"{where} refused the user name or password ({detail}). "
            "Correct them in JINGU_SMTP_URL; many providers want an app password. "
            "Outlook and Microsoft 365 may accept only OAuth, which Jingu lacks: send through another provider."
        )
    if error.code in (530, 534, 535, 538):
        return Misconfigured(f"{where} wants encryption or a login ({detail}). Check JINGU_SMTP_URL.")
    if isinstance(error, aiosmtplib.SMTPRecipientRefused):
        if _ACCOUNT_PROBLEM.search(detail):
            return Misconfigured(
                f"{where} takes no mail for {error.recipient} ({detail}). "
                "Check that mailbox, JINGU_SMTP_FROM and the login in JINGU_SMTP_URL."
            )
        return Undelivered(
            f"{where} refused the address {error.recipient} ({detail}). Check JINGU_OWNER_EMAIL.",
            permanent=True,
        )
    # A server that is told the size in advance refuses a large mail at the sender's step.
    if isinstance(error, aiosmtplib.SMTPDataError) or error.code == 552:
        return Undelivered(f"{where} refused the mail ({detail}).", permanent=True)
    if isinstance(error, aiosmtplib.SMTPSenderRefused):
        return Misconfigured(f"{where} refused the sender {error.sender} ({detail}). Set JINGU_SMTP_FROM.")
    return Misconfigured(f"{where} refused the connection ({detail}). Check JINGU_SMTP_URL.")
