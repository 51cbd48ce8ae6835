"""The HTTP stack that both SDKs use. Imported with the first of them."""

from __future__ import annotations

import httpx2

from jingu.platform.models.adapter import CONNECT_S, Failure
from jingu.platform.models.settings import Endpoint

TIMEOUT = httpx2.Timeout(None, connect=CONNECT_S)
"""The call's deadline is the only other limit."""
TransportError = httpx2.HTTPError


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    # Private data must not leave by way of the machine's proxy or a redirect.
    remote = not endpoint.local
    return httpx2.AsyncClient(timeout=TIMEOUT, trust_env=remote, follow_redirects=remote)


def lost(error: BaseException) -> Failure:
    """Tells a request that never left from one that broke off, and so may be charged for."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, httpx2.HTTPError):
        cause = cause.__cause__
    unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    return Failure("unreachable" if unsent else "broken", str(cause or error) or type(cause).__name__)
