"""Turns a skill's HTTP request to a model vendor into an `llm` call, and the answer into a response."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from jingu.platform.errors import Invalid, JinguError
from jingu.platform.values import clip, dumps, loads
from jingu.sandbox.types import Answer, Serve
from jingu.skills.outside_calls.llm import sdk_model, standard_llm_args
from jingu.skills.outside_calls.model_api import chat_completions, embeddings, messages, responses
from jingu.skills.outside_calls.model_api.conversation import Api, Body

_HOST = "models.jingu.invalid"
_VENDOR_HOSTS = ("api.openai.com", "api.anthropic.com")
_KEY = "sk-jingu-placeholder"
ENVIRONMENT = {
    "OPENAI_API_KEY": _KEY,
    "OPENAI_BASE_URL": f"http://{_HOST}/v1",
    "ANTHROPIC_API_KEY": _KEY,
    "ANTHROPIC_BASE_URL": f"http://{_HOST}",
}
_APIS: dict[str, Api] = {
    "/v1/chat/completions": chat_completions,
    "/v1/responses": responses,
    "/v1/embeddings": embeddings,
    "/v1/messages": messages,
}
_ERROR_TYPES = {400: "invalid_request_error", 403: "permission_error", 503: "api_error"}
_STATUSES = {"PermissionError": 403, "CapReached": 403, "NoModel": 403, "Invalid": 400, "ValueError": 400}


def is_model_host(host: str) -> bool:
    """Returns whether a request to this host may be one for the owner's models."""
    return host.lower().rstrip(".") in (_HOST, *_VENDOR_HOSTS)


def serving_models(serve: Serve) -> Serve:
    """Wraps `serve` so that the SDKs' `http` calls reach it as `llm` calls."""

    async def serve_models(capability: str, args: dict[str, Any]) -> Answer:
        if capability == "http" and _is_for_models(args):
            try:
                return await _answer(serve, args)
            except JinguError as error:
                return Answer(_error(args["url"], 400, str(error)))
        answer = await serve(capability, args)
        # `ctx.llm` gives text, also when it replays what an SDK recorded.
        if capability == "llm" and isinstance(answer.value, dict) and "stop" in answer.value:
            return replace(answer, value=answer.value.get("text", ""))
        return answer

    return serve_models


def _is_for_models(args: dict[str, Any]) -> bool:
    url, headers = args.get("url"), args.get("headers")
    try:
        host = (urlsplit(url).hostname or "").rstrip(".") if isinstance(url, str) else ""
    except ValueError:
        return False
    given = headers.values() if isinstance(headers, dict) else ()
    return host == _HOST or (host in _VENDOR_HOSTS and any(key in (_KEY, f"Bearer {_KEY}") for key in given))


async def _answer(serve: Serve, args: dict[str, Any]) -> Answer:
    url, method = args["url"], str(args.get("method", "GET")).upper()
    path = urlsplit(url).path
    if method != "POST" or (api := _APIS.get(path.rstrip("/"))) is None:
        raise Invalid(
            f"Jingu does not support {clip(f'{method} {path}', 100)}, only POST {', '.join(_APIS)}."
        )
    try:
        body = _body(args)
        call = standard_llm_args(api.read(body))
    except KeyError as error:
        raise Invalid(f"The request lacks `{error.args[0]}`.") from error
    except (TypeError, AttributeError, ValueError) as error:
        raise Invalid(f"The request is not of the shape that {path} takes: {error}.") from error
    naming = sdk_model.set(body["model"])
    try:
        answer = await serve("llm", call)
    finally:
        sdk_model.reset(naming)
    if answer.fatal:
        return answer
    if failure := answer.failure:
        value = _error(url, _STATUSES.get(failure.type, 503), failure.message)
    elif body.get("stream"):
        value = _response(url, 200, "text/event-stream", "".join(api.stream(body, call, answer.value)))
    else:
        value = _response(url, 200, "application/json", dumps(api.write(body, call, answer.value)))
    return Answer(value, seconds=answer.seconds)


def _body(args: dict[str, Any]) -> Body:
    data = base64.b64decode(args["base64"]) if args.get("base64") else args.get("data") or ""
    body = args.get("json") or loads(data, what="The request")
    if not isinstance(body, dict) or not isinstance(body.get("model"), str):
        raise Invalid("The request must be a JSON object with `model` as text.")
    return {name: value for name, value in body.items() if value is not None}


def _error(url: str, status: int, message: str) -> dict[str, Any]:
    """Makes an error in a shape that both vendors' SDKs read."""
    error = {"type": _ERROR_TYPES[status], "message": message, "param": None, "code": None}
    return _response(url, status, "application/json", dumps({"type": "error", "error": error}))


def _response(url: str, status: int, content_type: str, text: str) -> dict[str, Any]:
    # The server has already retried whatever was worth retrying.
    headers = {"content-type": f"{content_type}; charset=utf-8", "x-should-retry": "false"}
    return {"status": status, "headers": headers, "text": text, "url": url}
