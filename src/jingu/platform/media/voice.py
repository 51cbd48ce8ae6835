"""Voice to text through an OpenAI-compatible transcription endpoint, under the daily spending cap."""

from __future__ import annotations

import asyncio
import ipaddress
import math
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.media.isolation import Unreadable
from jingu.platform.models.settings import Endpoint, Lineup, ModelSettings
from jingu.platform.models.spend import ModelCall, Spend
from jingu.platform.network.hosts import Host, is_address
from jingu.platform.settings import setting
from jingu.platform.values import clip, printable

if TYPE_CHECKING:
    import httpx2

PURPOSE = "transcription"
DEADLINE_S = 300
TOKENS_PER_S = 20
"""What a second counts against the token cap when the server reports no tokens."""
BYTES_PER_S = 2000
"""16 kbit/s. Recordings are rarely thinner, so a length reckoned from this errs on the long side."""
_FORMATS = {
    "ogg": rb"OggS\0",
    "wav": rb"RIFF.{4}WAVE",
    "flac": rb"fLaC[\0\x80]",
    "mp3": rb"ID3[\2-\4]\0|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "m4a": rb"\0{3}.ftyp(M4A |mp4[12]|iso[m2]|3gp)",
    "webm": rb"\x1a\x45\xdf\xa3",
}


@dataclass(frozen=True)
class VoiceSettings:
    """Voice"""

    model: str = setting(
        "JINGU_TRANSCRIPTION_MODEL", "gpt-transcribe", "The model that turns voice into text."
    )
    url: str = setting(
        "JINGU_TRANSCRIPTION_URL",
        "",
        "An OpenAI-compatible server for it, such as `http://localhost:8000/v1`. By default, OpenAI's settings.",
    )
    key: str = setting("JINGU_TRANSCRIPTION_API_KEY", "", "That server's key, if it wants one.", secret=True)
    usd_per_minute: float = setting(
        "JINGU_TRANSCRIPTION_USD_PER_MINUTE",
        0.0,
        "The model's price. If unset, clips count against `JINGU_DAILY_CAP_TOKENS` and not the cap in dollars.",
    )


def audio_format(data: bytes) -> str:
    """Returns the file extension by which transcription servers know these bytes, or ''."""
    return next((name for name, start in _FORMATS.items() if re.match(start, data, re.DOTALL)), "")


class Transcriber:
    def __init__(self, platform: Platform, spend: Spend) -> None:
        self._platform, self._spend = platform, spend
        self._settings = platform.env.load(VoiceSettings)
        platform.mask.add(self._settings.key)
        platform.mask.add(self._settings.url if "@" in self._settings.url else "")

    async def transcribe(self, context: CallContext, name: str, data: bytes, *, seconds: float = 0.0) -> str:
        """Transcribes a clip of `seconds`, if known. A private clip goes only to a local server.

        Raises `Unreadable`, `Misconfigured`, `CapReached`, or `Unavailable` if another try may work.
        """
        endpoint = self._endpoint()
        if context.private and not endpoint.local:
            raise Misconfigured(
                "This conversation is private, so the clip went to no transcription service. "
                "Type it, or set JINGU_TRANSCRIPTION_URL to a server of your own."
            )
        if not (extension := audio_format(data)):
            raise Unreadable(name, "its format is not supported. I hear ogg, mp3, m4a, wav, flac and webm.")
        client = await asyncio.to_thread(_client, endpoint)
        async with client:
            text = await self._metered(client, endpoint, name, (f"voice.{extension}", data), seconds)
        if not text:
            raise Unreadable(name, "I heard no words in it.")
        return text

    async def _metered(
        self,
        client: httpx2.AsyncClient,
        endpoint: Endpoint,
        name: str,
        file: tuple[str, bytes],
        seconds: float,
    ) -> str:
        """Sends one request. Its cost is reserved before, and recorded after, however it ends."""
        import httpx2

        seconds = max(1.0, seconds or len(file[1]) / BYTES_PER_S)
        reservation = await self._spend.reserve(PURPOSE, _tokens(seconds), self._cost(seconds))
        usage: dict[str, Any] = {}
        started, problem = time.monotonic(), "The call was cancelled."
        try:
            async with asyncio.timeout(DEADLINE_S):
                response = await client.post(
                    f"{endpoint.url}/audio/transcriptions",
                    headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
                    data={"model": self._settings.model, "response_format": "json"},
                    files={"file": file},
                )
            answer = _object(response)
            if not response.is_success or not isinstance(answer.get("text"), str):
                refusal = self._refusal(name, response.status_code, answer)
                seconds, problem = 0.0, str(refusal)
                raise refusal
            usage, problem = answer["usage"] if isinstance(answer.get("usage"), dict) else {}, ""
            return printable(answer["text"]).strip()
        except (httpx2.HTTPError, TimeoutError) as error:
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                seconds = 0.0
            cause = self._platform.mask(str(error)) or "no answer in time"
            problem = f"Cannot reach the transcription server ({cause}). Check JINGU_TRANSCRIPTION_URL."
            raise Unavailable(problem) from None
        finally:
            call = self._record(reservation.id, endpoint, seconds, usage, problem, started)
            # In a task of its own, so that a cancellation loses nothing.
            await asyncio.wait(
                [self._platform.tasks.spawn("recording spend", self._spend.settle(reservation, call))]
            )

    def _endpoint(self) -> Endpoint:
        settings, models = self._settings, self._platform.env.load(ModelSettings)
        known = Lineup(models).endpoints
        if not (settings.key.isascii() and settings.key.isprintable()):
            raise Misconfigured("JINGU_TRANSCRIPTION_API_KEY holds a character that no key has.")
        if not settings.url:
            if not (openai := known.get("openai")):
                raise Misconfigured(
                    "I cannot hear voice clips yet. Type it, or set OPENAI_API_KEY or JINGU_TRANSCRIPTION_URL."
                )
            return Endpoint("openai", openai.url, settings.key or openai.key, openai.local)
        url = settings.url.rstrip("/").removesuffix("/audio/transcriptions")
        try:
            parts = urlsplit(url)
            host = (parts.hostname or "").rstrip(".")
            if parts.scheme not in ("http", "https") or not host or parts.port == 0 or re.search(r"\s", url):
                raise ValueError
        except ValueError:
            raise Misconfigured(
                "JINGU_TRANSCRIPTION_URL must be a URL such as http://localhost:8000/v1."
            ) from None
        # What the owner has said of a model server holds here too: a local address may be a gateway.
        same = [each.local for each in known.values() if urlsplit(each.url).netloc == parts.netloc]
        if same:
            local = all(same)
        else:
            near = (
                not ipaddress.ip_address(host).is_global
                if is_address(host)
                else Host(host).names_a_private_host
            )
            local = near and "none" not in map(str.lower, models.local_providers)
        return Endpoint(PURPOSE, url, settings.key, local)

    def _refusal(self, name: str, status: int, answer: dict[str, Any]) -> Exception:
        error = answer.get("error") or answer.get("detail") or "no transcript"
        detail = str(error.get("message", error) if isinstance(error, dict) else error)
        detail = clip(" ".join(printable(self._platform.mask(detail)).split()), 200).rstrip(".")
        said = f"transcription server answered {status} ({detail})."
        if status in (408, 409, 429) or status >= 500:
            return Unavailable(f"The {said}")
        if status in (401, 403):
            return Misconfigured(f"The {said} Check JINGU_TRANSCRIPTION_API_KEY or OPENAI_API_KEY.")
        if status in (400, 413, 415, 422) and "model" not in detail.lower():
            return Unreadable(name, f"the {said}")
        return Misconfigured(f"The {said} Check JINGU_TRANSCRIPTION_MODEL and JINGU_TRANSCRIPTION_URL.")

    def _cost(self, seconds: float) -> float | None:
        return self._settings.usd_per_minute * seconds / 60 if self._settings.usd_per_minute else None

    def _record(
        self, id_: str, endpoint: Endpoint, seconds: float, usage: dict[str, Any], error: str, started: float
    ) -> ModelCall:
        told = {
            key: value for key, value in usage.items() if type(value) in (int, float) and 0 <= value < 1e9
        }
        seconds = told.get("seconds", seconds)
        heard, written = int(told.get("input_tokens", _tokens(seconds))), int(told.get("output_tokens", 0))
        return {
            "id": id_,
            "at": self._platform.clock.now(),
            "tier": "voice",
            "model": f"{endpoint.provider}:{self._settings.model}",
            "purpose": PURPOSE,
            "skill": "",
            "trace_id": "",
            "input_tokens": heard,
            "output_tokens": written,
            "tokens": heard + written,
            "estimated": bool(seconds) and "input_tokens" not in told,
            "cost": self._cost(seconds),
            "strong_cost": None,
            "seconds": time.monotonic() - started,
            "error": error,
        }


def _tokens(seconds: float) -> int:
    return math.ceil(seconds * TOKENS_PER_S)


def _client(endpoint: Endpoint) -> httpx2.AsyncClient:
    from jingu.platform.models.transport import http_client

    return http_client(endpoint)


def _object(response: httpx2.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
