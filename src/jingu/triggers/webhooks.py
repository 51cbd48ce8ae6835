"""Checks an inbound webhook's signature, and reads the delivery."""

from __future__ import annotations

import base64
import hashlib
import hmac
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from jingu.platform.clock import MINUTE
from jingu.platform.errors import Forbidden, Invalid, JinguError
from jingu.platform.text import decode
from jingu.platform.values import clip, fingerprint, loads, printable
from jingu.triggers.records import Occurrence, Rule

MIN_SECRET_CHARS = 16
_MAX_AGE_S = 5 * MINUTE
_PREFIX = "whsec_"


def secret_name(rule: Rule) -> str:
    return f"TRIGGER_{rule['id'].upper()}"


def new_secret() -> str:
    return _PREFIX + base64.b64encode(os.urandom(24)).decode()


def check_secret(secret: str) -> None:
    if len(secret.strip()) < MIN_SECRET_CHARS:
        raise Invalid(f"A webhook's secret has at least {MIN_SECRET_CHARS} characters.")
    _signing_key(secret.strip())


def _signing_key(secret: str) -> bytes:
    if not secret.startswith(_PREFIX):
        return secret.encode("utf-8", "replace")
    try:
        return base64.b64decode(secret.removeprefix(_PREFIX) + "==")
    except ValueError:
        raise Invalid(f"What follows {_PREFIX} in a secret must be base64.") from None


def parse_delivery(
    rule: Rule, secret: str, headers: Mapping[str, str], body: bytes, now: float
) -> Occurrence | None:
    """Verifies and parses a delivery. Returns None for one to ignore, and raises `Forbidden` if forged."""
    if rule["kind"] == "github":
        return _github(rule, secret, headers, body)
    id_, stamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    if not (id_ and stamp.isascii() and stamp.isdigit() and len(stamp) < 20):
        raise Forbidden("Send webhook-id, webhook-timestamp (in seconds since 1970) and webhook-signature.")
    signed = f"{id_}.{stamp}.".encode("latin-1", "replace") + body
    expected = "v1," + base64.b64encode(hmac.digest(_signing_key(secret), signed, "sha256")).decode()
    if not any(_signatures_match(given, expected) for given in headers.get("webhook-signature", "").split()):
        raise Forbidden("webhook-signature does not match this trigger's secret.")
    if abs(now - int(stamp)) > _MAX_AGE_S:
        raise Forbidden("webhook-timestamp is more than five minutes from this server's clock.")
    summary = f"Webhook: {clip(printable(decode(body)).strip(), 1000)}"
    return Occurrence(f"delivery:{fingerprint(id_)}", {"summary": summary, "body": _parse_body(decode(body))})


def _github(rule: Rule, secret: str, headers: Mapping[str, str], body: bytes) -> Occurrence | None:
    expected = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    if not _signatures_match(headers.get("x-hub-signature-256", "").lower(), expected):
        raise Forbidden("X-Hub-Signature-256 is missing, or does not match this trigger's secret.")
    text = decode(body)
    content = _parse_body(dict(parse_qsl(text)).get("payload", "") if text.startswith("payload=") else text)
    name = clip(headers.get("x-github-event", "").lower(), 60)
    fields = content if isinstance(content, dict) else {}
    full = f"{name}.{clip(str(fields['action']), 60)}" if "action" in fields else name
    if name == "ping" or not {name, full} & set(rule["condition"]["events"] or [name]):
        return None
    repository = fields.get("repository")
    place = f" in {clip(str(repository.get('full_name')), 200)}" if isinstance(repository, dict) else ""
    # GitHub signs the body alone, so a replay under another delivery id must still count as a repeat.
    slot = f"delivery:{hashlib.sha256(body).hexdigest()[:32]}"
    return Occurrence(slot, {"summary": f"GitHub: {full}{place}", "name": name, "body": content})


def _signatures_match(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "replace"), expected.encode())


def _parse_body(text: str) -> Any:
    try:
        return loads(text, max_depth=48)
    except JinguError:
        return text
