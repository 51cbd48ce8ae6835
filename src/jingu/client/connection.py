"""Finding the server, and plain REST calls to it."""

from __future__ import annotations

import io
import ipaddress
import json
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from dotenv import dotenv_values

from jingu.client.errors import ApiError, ClientError, Unreachable
from jingu.client.files import read_local
from jingu.client.values import clip, dumps, loads, printable

DEFAULT_URL = "http://127.0.0.1:8640"
_TIMEOUT = httpx.Timeout(600, connect=5)
_LONG_TIMEOUT = httpx.Timeout(3600, connect=5)
"""For routes that wait on a model, perhaps a slow local one."""
_SLOW_ROUTES = ("/improve", "/changes", "/chat", "/doctor", "/answer")
UNTIL_DONE = httpx.Timeout(600, connect=5, read=None)
"""For requests that may install dependencies or run a skill. The server has its own limits for both."""
Json = dict[str, Any]
"""A resource as its route returns it. The server's /docs page lists the members."""


def route(*parts: object) -> str:
    """Return a path under /v1 in which each part stays one segment."""
    for part in map(str, parts):
        if "/" in part or not part.strip("."):
            detail = f"{part!r} cannot name one of the {parts[0]}."
            raise ApiError(422, detail, {"title": "Unprocessable Entity", "status": 422, "detail": detail})
    return "".join("/" + quote(str(part), safe="", errors="backslashreplace") for part in parts)


def find_settings() -> tuple[dict[str, str], Path]:
    """Returns the settings and the data folder: the process's variables, then `.env` here, then `.env` there."""
    here, exported = _read_env_file(Path(".env")), _given(os.environ)
    near = here | exported
    home = Path(near.get("JINGU_HOME", "~/.jingu")).expanduser().absolute()
    settings = _read_env_file(home / ".env") | near
    # The working folder may be a stranger's project, whose `.env` must not draw your token to their server.
    url, token = here.get("JINGU_URL"), here.get("JINGU_TOKEN")
    if url and "JINGU_URL" not in exported and not is_loopback(_parse_url(url).host):
        if not token:
            raise ClientError(
                f"./.env sets JINGU_URL to {url} and no JINGU_TOKEN, so your own token would go there. "
                "Put both in that file, or export JINGU_URL."
            )
        settings["JINGU_TOKEN"] = token
    return settings, home


def _given(values: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value.strip() for name, value in values.items() if value and value.strip()}


def _read_env_file(path: Path) -> dict[str, str]:
    return _given(dotenv_values(stream=io.StringIO(_read(path)), interpolate=False))


def _read(path: Path) -> str:
    try:
        data = path.read_bytes() if path.is_file() else b""
        return data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise ClientError(f"Cannot read {path}: {error}") from error


def announced_url(home: Path) -> str:
    """Returns the address that the server using this data folder wrote down, or ''."""
    try:
        return str(json.loads(_read(home / "server.json"))["url"])
    except (ValueError, KeyError, TypeError):
        return ""


def _parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL((text if "://" in text else f"http://{text}").strip().rstrip("/").removesuffix("/v1"))
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url
    except httpx.InvalidURL:
        pass
    raise ClientError(f"{text!r} is not a server's address. JINGU_URL looks like {DEFAULT_URL}.")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


class Connection:
    """`url` is the server's root. `http` is an httpx client with that root and the token."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        settings, self.home = find_settings()
        root = _parse_url(url or settings.get("JINGU_URL") or announced_url(self.home) or DEFAULT_URL)
        token = (token or settings.get("JINGU_TOKEN") or _read(self.home / "token")).strip()
        if not token.isprintable():
            raise ClientError("The token holds a line break or a control character. Check JINGU_TOKEN.")
        self.url = str(root).rstrip("/")
        self.http = httpx.Client(
            base_url=self.url,
            headers={b"Authorization": f"Bearer {token}".encode()} if token else {},
            timeout=_TIMEOUT,
            # A transport of our own keeps HTTP_PROXY away from this machine's own addresses.
            transport=httpx.HTTPTransport() if is_loopback(root.host) else None,
            auth=httpx.Auth(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Jingu at {self.url}>"

    def close(self) -> None:
        self.http.close()

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Any:
        """Returns the JSON answer of a route under /v1, or None if it has none. Params that are None are left out."""
        response = self.send(
            method,
            path,
            content=None if body is None else dumps(body),
            params=params,
            headers={**({} if body is None else {"Content-Type": "application/json"}), **(headers or {})},
            **options,
        )
        try:
            return loads(response.content) if response.content else None
        except ValueError:
            raise ClientError(f"{self.url} did not answer with JSON. Is it a Jingu server?") from None

    def send(
        self, method: str, path: str, *, params: Mapping[str, Any] | None = None, **options: Any
    ) -> httpx.Response:
        """Sends a request whose body or answer is not JSON. `options` go to httpx."""
        slow = method.upper() == "POST" and path.endswith(_SLOW_ROUTES)
        options.setdefault("timeout", _LONG_TIMEOUT if slow else _TIMEOUT)
        try:
            url = httpx.URL(f"/v1/{path.lstrip('/')}")
            query = {name: value for name, value in (params or {}).items() if value is not None}
            if query:
                url = url.copy_merge_params(query)
            response = self.http.request(method, url, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(
                f"No Jingu server answers at {self.url} ({error}). "
                "Start one with `jingu serve`, or set JINGU_URL to where it runs."
            ) from None
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeEncodeError) as error:
            raise ClientError(f"The request cannot be sent: {error}") from None
        except httpx.HTTPError as error:
            raise Unreachable(
                f"The server at {self.url} stopped answering ({str(error) or type(error).__name__}), so the request "
                "may or may not have taken effect. If the server is down, start it with `jingu serve`."
            ) from None
        if not response.is_success:
            raise api_error(self, response)
        return response

    def upload(self, content: bytes | str | os.PathLike[str], name: str = "") -> dict[str, Any]:
        """Stores bytes or a local file, and returns `{id, name, size, sha256, url}`."""
        if isinstance(content, bytes):
            name, data = name or "file", content
        else:
            name, data = name or Path(content).name, read_local(content)
        try:
            return dict(self.request("POST", "/files", files={"file": (printable(name), data)}))
        except ApiError as error:
            error.detail = f"Cannot upload {printable(name)}: {error.detail}"
            raise

    def items(self, path: str, **params: Any) -> Iterator[Any]:
        """Yields every item of a list route, fetching pages as they are needed. `limit` is a page's size."""
        while True:
            page = self.request("GET", path, params=params)
            yield from page["items"]
            if not page.get("next"):
                return
            params["cursor"] = page["next"]

    def _list(self, path: str, limit: int | None = None, /, **filters: object) -> list[Json]:
        """Return up to `limit` items of a list route. Filters that are None are left out."""
        params: Json = {name: printable(str(value)) for name, value in filters.items() if value is not None}
        return list(islice(self.items(path, limit=min(limit or 200, 200), **params), limit))

    def _json(self, method: str, path: str, body: Mapping[str, Any] | None = None, **params: Any) -> Json:
        """Return the one resource that a route answers with."""
        return dict(self.request(method, path, body, params=params))


def api_error(connection: Connection, response: httpx.Response) -> ApiError:
    """Returns the error for an answer that is no success."""
    try:
        problem = loads(response.content)
        detail = str(problem["detail"])
    except (ValueError, KeyError, TypeError):
        said = printable(clip(" ".join(response.text.split()), 200))
        detail = f"{connection.url} answered {response.status_code} {response.reason_phrase}. {said}".strip()
        problem = {"status": response.status_code, "detail": detail}
    if response.status_code == 401:
        lead = (
            "The server refused the token"
            if "authorization" in connection.http.headers
            else "There is no token"
        )
        detail = f"{lead}. Set JINGU_TOKEN to the server's, or JINGU_HOME (now {connection.home}) to its data folder."
    return ApiError(response.status_code, detail, problem)
