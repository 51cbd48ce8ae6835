"""The route on which Feishu delivers events, signed and encrypted with the app's Encrypt Key."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from jingu.channels.feishu.channel import Feishu
from jingu.channels.feishu.settings import FeishuSettings
from jingu.platform.clock import HOUR, Clock
from jingu.platform.errors import TooLarge, Unauthorized
from jingu.platform.network.bodies import read_body
from jingu.platform.settings import MIB

PATH = "/channels/feishu"
MOST_BYTES = MIB
FRESH_S = 12 * HOUR
"""Longer than Feishu goes on retrying, and shorter than the inbox remembers, so a replay changes nothing."""
_REFUSAL = "This is not a request from Feishu with the key in JINGU_FEISHU_ENCRYPT_KEY."


def mount_webhook(app: FastAPI, clock: Clock, channel: Feishu) -> None:
    async def feishu(request: Request) -> Response:
        event = _verify(channel.settings, request.headers, await _body(request), clock.now())
        if event.get("type") == "url_verification":
            return JSONResponse({"challenge": event.get("challenge")})
        return JSONResponse(await channel.take(event))

    if channel.settings.webhook:
        app.add_api_route(PATH, feishu, methods=["POST"], include_in_schema=False)


async def _body(request: Request) -> bytes:
    if (body := await read_body(request, MOST_BYTES)) is None:
        raise TooLarge(f"An event is at most {MOST_BYTES:,} bytes.")
    return body


def _verify(settings: FeishuSettings, headers: Mapping[str, str], body: bytes, now: float) -> dict[str, Any]:
    """Returns the event. Until its sender is known, every refusal reads the same, so that none helps to guess."""
    key, stamp = settings.encrypt_key.encode(), headers.get("x-lark-request-timestamp", "")
    signed = (stamp + headers.get("x-lark-request-nonce", "")).encode() + key + body
    genuine = _same(hashlib.sha256(signed).hexdigest(), headers.get("x-lark-signature", ""))
    try:
        event = json.loads(_decrypt(key, json.loads(body)["encrypt"]))
        header = event.get("header") or event
        token, created = str(header.get("token", "")), str(header.get("create_time", ""))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unauthorized(_REFUSAL) from None
    # Feishu does not sign the challenge. Only a holder of the key can have encrypted it.
    challenge = event.get("type") == "url_verification"
    if not key or not (genuine or challenge):
        raise Unauthorized(_REFUSAL)
    if settings.verification_token and not _same(settings.verification_token, token):
        raise Unauthorized(
            "The request's token is not JINGU_FEISHU_VERIFICATION_TOKEN." if genuine else _REFUSAL
        )
    # Times come in seconds, milliseconds or microseconds.
    seconds = next((int(text[:10]) for text in (stamp, created) if text.isdecimal()), 0)
    if not challenge and abs(now - seconds) > FRESH_S:
        raise Unauthorized("The request is stale, or this server's clock is wrong.")
    return dict(event)


def _same(expected: str, given: str) -> bool:
    return hmac.compare_digest(expected.encode(), given.encode("utf-8", "replace"))


def _decrypt(key: bytes, text: str) -> bytes:
    from cryptography.hazmat.primitives import padding
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    data = base64.b64decode(text)
    cipher = Cipher(algorithms.AES(hashlib.sha256(key).digest()), modes.CBC(data[:16])).decryptor()
    unpad = padding.PKCS7(128).unpadder()
    return unpad.update(cipher.update(data[16:]) + cipher.finalize()) + unpad.finalize()
