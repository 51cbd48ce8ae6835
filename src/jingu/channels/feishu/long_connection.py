"""The WebSocket over which Feishu sends events, in the frames of its SDK.

The SDK's own client is not used. It blocks on an event loop of its own, cannot be stopped, and calls
handlers synchronously, so an event could not be stored before it is acknowledged.
"""

from __future__ import annotations

import asyncio
import base64
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import parse_qs, urlsplit

from jingu.channels.feishu.api import Api, FeishuError
from jingu.platform.background.tasks import report
from jingu.platform.errors import Misconfigured

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

Take = Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]
CONTROL, DATA = 0, 1
STEADY_S = 2.0
"""A connection counts as made once it has lasted this long, so one that keeps dropping is an outage."""
MOST_UNFINISHED = 16

# It logs the address at debug level, and the address holds a key.
_quiet = logging.getLogger(f"{__name__}.socket")
_quiet.setLevel(logging.WARNING)


def load_frames() -> Any:
    """Returns the SDK's frame class. Raises `Misconfigured` without the extra."""
    try:
        from lark_channel.ws import client
        from lark_channel.ws.pb.pbbp2_pb2 import Frame
    except ImportError:
        raise Misconfigured(
            "Feishu's long connection needs an extra. In Jingu's checkout: pip install '.[feishu]'. "
            "Or set JINGU_FEISHU_WEBHOOK=true."
        ) from None
    # Importing it makes an event loop for that client.
    if not client.loop.is_running():
        client.loop.close()
    return Frame


async def listen(api: Api, take: Take, steady: Callable[[], Awaitable[None]]) -> NoReturn:
    """Hands each event to `take`, and acknowledges it once that returns. Raises `FeishuError` when the line drops."""
    frame = await asyncio.to_thread(load_frames)
    from websockets.asyncio.client import connect
    from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException

    address = await api.socket_address()
    url = address.get("URL", "")
    try:
        async with connect(url, close_timeout=1, max_size=4 << 20, logger=_quiet) as socket:
            service = parse_qs(urlsplit(url).query).get("service_id", ["0"])[0]
            line = _Connection(socket, frame, int(service), take)
            line.configure(address.get("ClientConfig"))
            await line.run(steady)
    except InvalidStatus as error:
        said = error.response.headers.get("handshake-msg") or f"HTTP {error.response.status_code}"
        raise FeishuError(0, f"it refused the long connection ({said})") from None
    except InvalidURI:
        raise FeishuError(0, "it gave no address for the long connection") from None
    except (WebSocketException, OSError, ImportError) as error:
        raise FeishuError(0, f"the long connection broke ({str(error) or 'no answer in time'})") from None


class _Connection:
    def __init__(self, socket: ClientConnection, frame: Any, service: int, take: Take) -> None:
        self._socket, self._frame, self._service, self._take = socket, frame, service, take
        self._ping_s = 120.0
        self._pieces: dict[str, dict[int, bytes]] = {}

    def configure(self, config: Any) -> None:
        if (
            isinstance(config, dict)
            and isinstance(seconds := config.get("PingInterval"), int)
            and seconds > 0
        ):
            self._ping_s = seconds

    async def run(self, steady: Callable[[], Awaitable[None]]) -> NoReturn:
        now = asyncio.get_running_loop().time
        ping_at, steady_at = now(), now() + STEADY_S
        while True:
            if now() >= steady_at:
                steady_at = float("inf")
                await steady()
            if now() >= ping_at:
                ping_at = now() + self._ping_s
                ping = self._frame(SeqID=0, LogID=0, service=self._service, method=CONTROL)
                ping.headers.add(key="type", value="ping")
                await self._socket.send(ping.SerializeToString())
            try:
                async with asyncio.timeout_at(min(ping_at, steady_at)):
                    data = await self._socket.recv(decode=False)
            except TimeoutError:
                continue
            if reply := await self._handle(data):
                await self._socket.send(reply)

    async def _handle(self, data: bytes) -> bytes:
        """Returns the acknowledgement, if one is due. Feishu sends an event again unless it gets a 200."""
        frame, answer = self._frame(), dict[str, Any](code=200)
        try:
            frame.ParseFromString(data)
            headers = {header.key: header.value for header in frame.headers}
            if headers.get("type") == "pong":
                with suppress(ValueError):
                    self.configure(json.loads(frame.payload))
            if frame.method != DATA or headers.get("type") != "event":
                return b""
            if (payload := self._assemble(headers, frame.payload)) is None:
                return b""
            if result := await self._take(json.loads(payload)):
                answer["data"] = base64.b64encode(json.dumps(result).encode()).decode()
        except Exception as error:  # noqa: BLE001 - one event must not cost the connection
            report("feishu:event", error)
            answer["code"] = 500
        frame.payload = json.dumps(answer).encode()
        return bytes(frame.SerializeToString()) if frame.IsInitialized() else b""

    def _assemble(self, headers: dict[str, str], payload: bytes) -> bytes | None:
        if (total := int(headers.get("sum", 1))) <= 1:
            return payload
        pieces = self._pieces.setdefault(headers["message_id"], {})
        pieces[int(headers["seq"])] = payload
        if len(pieces) < total:
            if len(self._pieces) > MOST_UNFINISHED:
                del self._pieces[next(iter(self._pieces))]
            return None
        del self._pieces[headers["message_id"]]
        return b"".join(pieces[number] for number in range(total))
