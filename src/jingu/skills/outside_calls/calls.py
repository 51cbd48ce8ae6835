"""Calls through `ctx` in one standard form, whether a worker made them or an owner wrote them in a case."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import shlex
from typing import Any
from urllib.parse import parse_qsl

import httpx

from jingu.platform.errors import Invalid
from jingu.platform.network.web import WebError, parse_url
from jingu.platform.values import dumps, fingerprint
from jingu.sandbox.types import Answer, Cause, Failure
from jingu.skills.outside_calls.permissions import READ_METHODS, MissingGrant, grants, missing_http_grant
from jingu.skills.outside_calls.placeholders import PREFIX
from jingu.skills.records import Call, Error, Permissions

CAPABILITIES = ("http", "state", "files", "llm", "notify", "call")
_OPERATIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "state": {"get": ("key",), "set": ("key",), "delete": ("key",), "keys": ()},
    "files": {
        "read": ("path",),
        "write": ("path", "text"),
        "delete": ("path",),
        "exists": ("path",),
        "list": (),
    },
}
_TEXT_ARGUMENTS: dict[str, tuple[str, ...]] = {
    "http": ("url",),
    "llm": ("prompt",),
    "notify": ("text",),
    "call": ("skill",),
}
_RESPONSE_MEMBERS = {"status", "headers", "text", "json", "base64", "url"}
_INCIDENTAL = re.compile(
    r"(cookie|content-type|date|idempotency-key|traceparent|x-request-id|x-stainless-[\w-]+): "
    r"|accept: \*/\*$|user-agent: .*python",
    re.IGNORECASE,
)


class CallFailed(Exception):
    """Raised in the skill as an exception of this type."""

    def __init__(self, cause: Cause, type_: str, message: str) -> None:
        super().__init__(message)
        self.error: Error = {"cause": cause, "type": type_, "message": message, "line": None}


def misuse(message: str) -> CallFailed:
    return CallFailed("skill", "ValueError", message)


def standard_args(capability: str, args: dict[str, Any]) -> dict[str, Any]:
    """Checks a call's arguments. They come from a worker, which is not trusted."""
    if capability not in CAPABILITIES:
        raise misuse(f"{capability!r} is not a capability. There are: {', '.join(CAPABILITIES)}.")
    texts = _TEXT_ARGUMENTS.get(capability)
    if texts is None and (texts := _OPERATIONS[capability].get(str(args.get("op")))) is None:
        raise misuse(f"ctx.{capability} takes the op {', '.join(_OPERATIONS[capability])}.")
    for name in texts:
        if not isinstance(args.get(name), str):
            raise misuse(f"ctx.{capability} needs `{name}` as text.")
    args = {name: value for name, value in args.items() if value is not None or name == "value"}
    if isinstance(pair := args.get("timeout"), list) and all(isinstance(s, int | float) for s in pair):
        # `requests` takes one limit for connecting and one for reading.
        args["timeout"] = sum(min(seconds, 1e6) for seconds in pair[:2] if seconds > 0)
    kinds: dict[str, Any] = {"timeout": int | float, "max_tokens": int, "input": dict, "headers": dict}
    for name, kind in {**kinds, "system": str, "secret": str, "base64": str}.items():
        if name in args and not isinstance(args[name], kind):
            raise misuse(f"`{name}` of ctx.{capability} cannot be {type(args[name]).__name__}.")
    if capability == "call":
        return {"skill": args["skill"].lower(), "input": args.get("input", {})}
    return _standard_request(args) if capability == "http" else args


def _standard_request(args: dict[str, Any]) -> dict[str, Any]:
    try:
        url = parse_url(args["url"])
        if params := args.pop("params", None):
            url = url.copy_merge_params(params if isinstance(params, str) else form_pairs(params, "params"))
        if not isinstance(args.get("data", ""), str):
            form_pairs(args["data"], "data")
        base64.b64decode(args.get("base64", ""))
    except (WebError, httpx.InvalidURL, ValueError) as error:
        raise misuse(str(error)) from error
    if "headers" in args:
        args["headers"] = {name.lower(): str(value) for name, value in args["headers"].items()}
    return {**args, "method": str(args.get("method", "GET")).upper(), "url": str(url)}


def form_pairs(given: Any, what: str) -> list[tuple[str, Any]]:
    """Returns `params` or `data` as pairs, as `requests` does: a list repeats its name, and None omits it."""
    pairs = list(given.items()) if isinstance(given, dict) else given
    if not isinstance(pairs, list) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        raise misuse(f"`{what}` of ctx.http is text, a dict, or a list of pairs.")
    return [
        (str(name), item)
        for name, value in pairs
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


def is_write(capability: str, args: dict[str, Any]) -> bool:
    if capability == "http":
        return args["method"] not in READ_METHODS
    return capability == "notify" or args.get("op") in ("set", "write", "delete")


def missing_grant(permissions: Permissions, capability: str, args: dict[str, Any]) -> MissingGrant | None:
    """Returns the grant that the call lacks, if any."""
    if capability == "http":
        url = parse_url(args["url"])
        port = url.port or (443 if url.scheme == "https" else 80)
        host = url.raw_host.decode().rstrip(".")
        return missing_http_grant(permissions, args["method"], host, port, args.get("secret", ""))
    if capability == "call":
        callee = args["skill"]
        needed = MissingGrant(f"the skill {callee} in `call`", f"--call {shlex.quote(callee)}")
        return None if callee in permissions.get("call", ()) else needed
    return (
        None if grants(permissions, capability) else MissingGrant(f"`{capability}`", f"--allow {capability}")
    )


def matches(recorded: Call, capability: str, args: dict[str, Any]) -> bool:
    """Returns whether a recorded call answers this one. A recording without headers matches any headers."""
    if recorded["capability"] != capability:
        return False
    if capability == "http":
        was = recorded["args"]
        same_request = _request_key(was) == _request_key(args)
        return same_request and (
            "headers" not in was or _significant_headers(was) == _significant_headers(args)
        )
    return fingerprint(recorded["args"]) == fingerprint(args)


def _request_key(args: dict[str, Any]) -> tuple[Any, ...]:
    url = parse_url(args["url"])
    return args["method"], url.scheme, url.netloc, url.path, sorted(url.params.multi_items()), _body(args)


def _body(args: dict[str, Any]) -> Any:
    """Returns a request's body in one form, whether `ctx.http` was given it as a value or a library sent it."""
    data, kind = args.get("data", ""), args.get("headers", {}).get("content-type", "")
    if "json" in args:
        return args["json"]
    if not isinstance(data, str):
        return sorted((name, str(value)) for name, value in form_pairs(data, "data"))
    if "urlencoded" in kind:
        return sorted(parse_qsl(data, keep_blank_values=True))
    if "json" in kind:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(data)
    return args.get("base64", data)


def _significant_headers(args: dict[str, Any]) -> dict[str, str]:
    """Returns a request's headers, without those that a library adds by itself or changes every time."""
    headers: dict[str, str] = args.get("headers", {})
    if not args.get("raw"):
        return headers
    return {name: value for name, value in headers.items() if not _INCIDENTAL.match(f"{name}: {value}")}


def without_cookies(call: Call) -> Call:
    """Returns a library's call as it is stored. A replay needs no cookie that only a browser may read."""
    if not call["args"].get("raw"):
        return call
    headers = {name: value for name, value in call["args"].get("headers", {}).items() if name != "cookie"}
    call = {**call, "args": {**call["args"], "headers": headers}}
    if cookies := "value" in call and call["value"]["headers"].get("set-cookie"):
        blanked = re.sub(r"(?mi)^([^=;\n]*=)[^;\n]*(?=;.*httponly)", r"\1recorded", cookies)
        call["value"] = {**call["value"], "headers": {**call["value"]["headers"], "set-cookie": blanked}}
    return call


def as_answer(call: Call) -> Answer:
    error = call.get("error")
    failure = Failure(error["cause"], error["type"], error["message"]) if error else None
    return Answer(call.get("value"), failure, call.get("seconds", 0.0))


def as_error(failure: Failure) -> Error:
    error: Error = {
        "cause": failure.cause,
        "type": failure.type,
        "message": failure.message,
        "line": failure.line,
    }
    if failure.refusal:
        error["refusal"] = True
    if failure.file:
        error["file"] = failure.file
    if failure.traceback:
        error["traceback"] = failure.traceback
    return error


def outside_trouble(calls: list[Call]) -> str:
    """Returns what went wrong outside the skill during these calls, or ''."""
    for call in calls:
        if (error := call.get("error")) and error["cause"] == "environment":
            return error["message"]
        if call["capability"] == "http" and "value" in call:
            status = call["value"]["status"]
            if status in (401, 403, 407, 408, 429) or status >= 500:
                hint = status in (401, 403) and PREFIX in dumps(call["args"])
                return f"{parse_url(call['args']['url']).host} answered HTTP {status}." + (
                    " A secret goes only to the hosts that it was set with, over https." if hint else ""
                )
    return ""


def scenario_id(
    skill: str, input_: dict[str, Any], calls: list[Call], now: float | None, seed: int | None
) -> str:
    """Returns a hash of an input and its recording. Timings and response headers are left out."""
    heard = [
        (c["capability"], _significant_args(c["args"]), c.get("error"), _without_headers(c))
        for c in calls
        if not c.get("write")
    ]
    return fingerprint(skill, input_, heard, now, seed)


def _significant_args(args: dict[str, Any]) -> dict[str, Any]:
    return {**args, "headers": _significant_headers(args)} if args.get("raw") else args


def _without_headers(call: Call) -> Any:
    value = call.get("value")
    return (
        (value["status"], value.get("base64", value["text"]))
        if call["capability"] == "http" and value
        else value
    )


def read_call(given: Any) -> Call:
    """Checks a call as written in a case. An HTTP answer may give `json` in place of `text`."""
    if not isinstance(given, dict) or not isinstance(given.get("args"), dict):
        raise Invalid("each call is an object with `capability`, `args`, and `value` or `error`.")
    if unknown := given.keys() - Call.__annotations__.keys():
        raise Invalid(
            f"a call has no member {min(unknown)!r}; it has `capability`, `args`, and `value` or `error`."
        )
    capability = str(given.get("capability"))
    try:
        args = standard_args(capability, given["args"])
    except CallFailed as error:
        raise Invalid(str(error)) from error
    call: Call = {"capability": capability, "args": args}
    if isinstance(seconds := given.get("seconds"), int | float) and 0 < seconds < 1e6:
        call["seconds"] = seconds
    if given.get("write") or is_write(capability, args):
        call["write"] = True
    if error_ := given.get("error"):
        error_ = error_ if isinstance(error_, dict) else {"message": error_}
        cause: Cause = "skill" if error_.get("cause") == "skill" else "environment"
        call["error"] = CallFailed(
            cause, str(error_.get("type", "ConnectionError")), str(error_.get("message"))
        ).error
    else:
        call["value"] = _read_value(capability, args, given.get("value"))
    return call


def _read_value(capability: str, args: dict[str, Any], value: Any) -> Any:
    if capability == "state" and args["op"] == "get":
        return (
            value
            if isinstance(value, dict) and "found" in value
            else {"found": value is not None, "value": value}
        )
    if capability != "http":
        return value
    if not isinstance(value, dict) or not value.keys() <= _RESPONSE_MEMBERS:
        raise Invalid(
            "the `value` of an http call is an object with `status`, `headers`, and `text` or `json`."
        )
    status, headers = value.get("status", 200), value.get("headers", {})
    text = dumps(value["json"]) if "json" in value else value.get("text", "")
    if not (isinstance(status, int) and isinstance(headers, dict) and isinstance(text, str)):
        raise Invalid(
            "in the `value` of an http call, `status` is a number, `headers` an object and `text` text."
        )
    headers = {name.lower(): str(item) for name, item in headers.items()}
    exact = {"base64": str(value["base64"])} if "base64" in value else {}
    return {
        "status": status,
        "headers": headers,
        "text": text,
        "url": str(value.get("url", args["url"])),
        **exact,
    }
