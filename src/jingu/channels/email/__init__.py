"""The email channel. aiosmtplib is loaded only when mail is first sent."""

from jingu.channels.email.channel import Email
from jingu.channels.email.settings import EmailSettings
from jingu.channels.email.smtp import probe

__all__ = ["Email", "EmailSettings", "probe"]
