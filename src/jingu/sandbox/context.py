"""The `ctx` that a skill sees. Every method is a question to the server."""

from __future__ import annotations

import builtins
import datetime
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jingu.sandbox.types import Cause, Failure

Ask = Callable[[str, dict[str, Any]], tuple[Any, float]]
"""Gives the answer's value and how long it took, or raises its failure."""


class Outside(Exception):
    """A failure that knows whose fault it is, should the skill not catch it."""

    _cause: Cause = "environment"


class HTTPError(Outside, OSError):
    def __init__(self, response: Response) -> None:
        super().__init__(f"HTTP {response.status} from {response.url}")
        self.response = response
        passing = response.status in (401, 403, 408, 429) or response.status >= 500
        self._cause = "environment" if passing else "skill"


def exception_for(failure: Failure) -> Outside:
    """An exception named as the failure is, which `except` on the built-in of that name catches."""
    base = getattr(builtins, failure.type, None)
    # Unicode errors and groups cannot be made from a message alone.
    usable = isinstance(base, type) and issubclass(base, Exception)
    if not usable or issubclass(base, UnicodeError | ExceptionGroup):  # type: ignore[arg-type]
        base = ValueError if failure.type.startswith("Unicode") else RuntimeError
    members = {"_cause": failure.cause, "__str__": lambda _: failure.message}
    error: Outside = type(failure.type, (Outside, base), members)(failure.message)  # type: ignore[arg-type]
    return error


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


class Headers(Mapping[str, str]):
    def __init__(self, lowercase: dict[str, str]) -> None:
        self._values = lowercase

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Response:
    def __init__(self, value: dict[str, Any], seconds: float) -> None:
        self.status = self.status_code = int(value["status"])
        self.ok = self.status < 400
        self.text: str = value.get("text", "")
        self.url: str = value.get("url", "")
        self.headers = Headers({name.lower(): text for name, text in value.get("headers", {}).items()})
        self.elapsed = datetime.timedelta(seconds=seconds)

    def json(self, **options: Any) -> Any:
        return json.loads(self.text.removeprefix("\ufeff"), **options)

    def raise_for_status(self) -> Response:
        if not self.ok:
            raise HTTPError(self)
        return self

    def __repr__(self) -> str:
        return f"<Response [{self.status}]>"


class _Capability:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask


def _verb(method: str) -> Callable[..., Response]:
    def send(self: Http, url: str, **options: Any) -> Response:
        return self.request(method, url, **options)

    send.__qualname__ = f"ctx.http.{method.lower()}"
    return send


class Http(_Capability):
    HTTPError = HTTPError
    get, head, post, put, patch, delete = map(_verb, ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"))

    def __call__(self, url: str, method: str = "GET", **options: Any) -> Response:
        return self.request(method, url, **options)

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Any = None,
        headers: Any = None,
        json: Any = None,
        data: Any = None,
        secret: Any = None,
        timeout: float | None = None,
    ) -> Response:
        options = _given(params=params, headers=headers, json=json, data=data, secret=secret, timeout=timeout)
        return Response(*self._ask("http", {"method": method.upper(), "url": url, **options}))


class State(_Capability):
    def _do(self, op: str, **args: Any) -> Any:
        return self._ask("state", {"op": op, **args})[0]

    def get(self, key: str, default: Any = None) -> Any:
        answer = self._do("get", key=key)
        return answer["value"] if answer["found"] else default

    def set(self, key: str, value: Any) -> None:
        self._do("set", key=key, value=value)

    def delete(self, key: str) -> None:
        self._do("delete", key=key)

    def keys(self) -> Any:
        return self._do("keys")

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key, self)) is self:
            raise KeyError(key)
        return value

    def __contains__(self, key: str) -> bool:
        return self.get(key, self) is not self

    def __iter__(self) -> Iterator[str]:
        yield from self.keys()

    __setitem__ = set
    __delitem__ = delete


class Files(_Capability):
    def _do(self, op: str, **args: Any) -> Any:
        return self._ask("files", {"op": op, **args})[0]

    def read(self, path: str) -> Any:
        return self._do("read", path=path)

    def write(self, path: str, text: str) -> None:
        self._do("write", path=path, text=text)

    def delete(self, path: str) -> None:
        self._do("delete", path=path)

    def list(self) -> Any:
        return self._do("list")

    def exists(self, path: str) -> Any:
        return self._do("exists", path=path)


class Ctx(_Capability):
    def __init__(self, ask: Ask) -> None:
        super().__init__(ask)
        self.http, self.state, self.files = Http(ask), State(ask), Files(ask)

    def llm(self, prompt: str, *, system: str | None = None, max_tokens: int | None = None) -> Any:
        return self._ask("llm", {"prompt": prompt, **_given(system=system, max_tokens=max_tokens)})[0]

    def notify(self, text: str) -> None:
        self._ask("notify", {"text": text})

    def call(self, name: str, input: Mapping[str, Any] | None = None, /, **kwargs: Any) -> Any:
        return self._ask("call", {"skill": name, "input": {**(input or {}), **kwargs}})[0]
