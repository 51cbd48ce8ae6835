"""Host patterns, as skills and secrets declare them: `api.example.com`, `*.example.com`, `localhost:8080`."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from jingu.platform.errors import Invalid

_LABELS = re.compile(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_LOCAL_ENDINGS = (".localhost", ".local", ".lan", ".internal", ".home.arpa")


@dataclass(frozen=True)
class Host:
    name: str
    port: int | None = None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port is None else f"{name}:{self.port}"

    def matches(self, name: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        return name.endswith(self.name[1:]) if self.name.startswith("*") else name == self.name

    @property
    def names_a_private_host(self) -> bool:
        """Returns whether the name plainly means an address on the owner's own machine or network."""
        if self.name.startswith("*"):
            return False
        return is_address(self.name) or "." not in self.name or self.name.endswith(_LOCAL_ENDINGS)


def is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def is_loopback(name: str) -> bool:
    return ipaddress.ip_address(name).is_loopback if is_address(name) else name.lower() == "localhost"


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def parse_host(text: str) -> Host:
    """Reads a pattern, or the host of a pasted URL, in any letter case or script."""
    text = text.strip()
    try:
        if is_address(text):
            return Host(str(ipaddress.ip_address(text)))
        parts = urlsplit(text if "://" in text else f"//{text}")
        name, port = (parts.hostname or "").rstrip("."), parts.port
        if is_address(name):
            return Host(str(ipaddress.ip_address(name)), port)
        if _LABELS.fullmatch(name := name.encode("idna").decode()):
            return Host(name, port)
    except ValueError:
        pass
    raise Invalid(f"{text!r} is not a host. Write api.example.com, *.example.com or localhost:8080.")
