"""The triggers' settings."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.platform.settings import setting


@dataclass(frozen=True)
class TriggerSettings:
    """Triggers"""

    most: int = setting("JINGU_MAX_TRIGGERS", 200, "How many triggers may be active or paused.", least=1)
    retry_s: float = setting(
        "JINGU_TRIGGER_RETRY_S",
        60.0,
        "The pause before a failed firing's first retry. Each of the two after it is four times as long.",
        least=0.01,
    )
    morning: int = setting(
        "JINGU_TRIGGER_MORNING_HOUR",
        8,
        "The hour at which a failed trigger's to-do is due, and at which an all-day calendar entry begins.",
    )
    imap_url: str = setting(
        "JINGU_IMAP_URL",
        "",
        "The mailbox that `mail` triggers read: `imaps://` or `imap+starttls://`, then `user:password@host:port`. "
        "Plain `imap://` is taken only for this machine.",
        secret=True,
    )
    imap_ca_file: str = setting(
        "JINGU_IMAP_CA_FILE", "", "A PEM file of certificates to trust, for a private IMAP server."
    )
