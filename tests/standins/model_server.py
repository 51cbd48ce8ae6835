"""A loopback stand-in for OpenAI's Chat Completions and Responses, and Anthropic's Messages.

    with ModelServer() as server:
        server.reply = lambda request: "Hello" if "hi" in request.text else Reply(status=500)
        platform = await make_platform(**server.settings())

It runs in threads of its own, and `reply` is called there. It refuses with a 400 the requests that the
vendors refuse for their shape. Being on loopback, it counts as a local model of unknown price that takes
one call at a time: JINGU_LOCAL_PROVIDERS=none makes it remote, and JINGU_MODEL_PRICES gives it a price.
"""

import hashlib
import json
import re
import socket
import threading
import traceback
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-standin-0123456789"


@dataclass
class Request:
    provider: str
    model: str
    system: str
    turns: list
    """Shaped like Jingu's turns: role, text, and calls, call_id or images where there are any."""
    tools: list
    """Each with name, description and parameters."""
    force_tool: str | None
    max_tokens: int | None
    stream: bool
    raw: dict
    headers: dict
    situation: str = ""
    """The agent's note of the time and of recalled facts, taken off the front of the message that it precedes."""

    def __post_init__(self):
        for turn in self.turns:
            if turn["role"] == "user" and turn["text"].startswith("<context>\nNow: "):
                self.situation, _, rest = turn["text"].partition("</context>")
                turn["text"] = rest.lstrip("\n")
                if not rest and "images" not in turn:
                    self.turns = [other for other in self.turns if other is not turn]

    @property
    def text(self):
        return "\n".join(filter(None, [self.system, self.situation, *(turn["text"] for turn in self.turns)]))


@dataclass
class Reply:
    text: str = ""
    """With a `status` other than 200, the error's message."""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments, as a dict or as raw text."""
    status: int = 200
    hang: bool = False
    """Never answers."""
    stop: str | None = None
    """A stop reason in the vendor's own words."""
    thinking: str = ""
    usage: tuple | None = None
    """Input and output tokens. By default, a token for every four characters."""
    cached: int = 0
    """How many of the input tokens were read from the cache."""
    signature: str = ""
    """Gemini's, on the first call."""
    cut: bool = False
    """A stream ends half-way."""
    headers: dict = field(default_factory=dict)
    body: str | None = None
    """Sent as a web page, in place of an answer."""


class Refused(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def need(condition, message):
    if not condition:
        raise Refused(message)


class ModelServer:
    def __init__(self, reply=None, *, port=0):
        self.reply = reply or (lambda request: "OK")
        self.requests = []
        """The well-formed requests, oldest first."""
        self.embed = lambda text: [1.0, float(len(text))]
        """Gives a text's vector, or a `Reply` to fail with."""
        self.embedded = []
        """Every text sent for embedding, oldest first."""
        self.refused = []
        """Why each of the others was refused."""
        self.key = KEY
        """None admits any key."""
        self.refuses = {}
        """Top-level fields to refuse, each with the status to refuse it with."""
        self.reports_usage = True
        self.calls_only_when_forced = False
        self.thinking_tokens = 0
        """Spent out of the output cap before any text."""
        self.imitates = ""
        """`openai`, `deepseek`, `gemini` or `ollama`: adds that service's own rules to Chat Completions."""
        self.port = port
        self.stopping = threading.Event()

    def __enter__(self):
        self.stopping.clear()
        self._http = _Server(("127.0.0.1", self.port), _Handler)
        self._http.standin, self._http.open = self, set()
        self.port = self._http.server_address[1]
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()
        for connection in list(self._http.open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def settings(self, provider="openai"):
        """The variables that point Jingu here, as `openai`, `anthropic` or `local`."""
        prefix = "JINGU_LOCAL" if provider == "local" else provider.upper()
        return {
            f"{prefix}_BASE_URL": self.url if provider == "anthropic" else f"{self.url}/v1",
            f"{prefix}_API_KEY": self.key or KEY,
            "JINGU_MODEL_CHEAP": f"{provider}:cheap-model",
            "JINGU_MODEL_STRONG": f"{provider}:strong-model",
        }

    def script(self, *replies):
        """Gives these replies in order, and the last from then on."""
        left = list(replies)
        self.reply = lambda request: left.pop(0) if len(left) > 1 else left[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.open.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.server.open.discard(self.connection)

    def do_POST(self):
        standin = self.server.standin
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/v1/embeddings":
            return self._embed(standin, json.loads(data))
        try:
            request = self._read(standin, data)
        except (Refused, KeyError, TypeError, ValueError) as error:
            standin.refused.append(str(error))
            return self._error(getattr(error, "status", 400), str(error))
        standin.requests.append(request)
        try:
            reply = standin.reply(request)
        except Exception:  # noqa: BLE001 - a test's mistake must show
            traceback.print_exc()
            return self._error(400, f"The stand-in's reply raised: {traceback.format_exc(limit=-1)}")
        return self._answer(standin, request, Reply(reply) if isinstance(reply, str) else reply)

    def _embed(self, standin, raw):
        if standin.key not in (None, self.headers.get("Authorization", "").removeprefix("Bearer ")):
            return self._error(401, "Incorrect API key provided")
        if not (raw.get("model") and raw.get("input") and all(raw["input"])):
            return self._error(400, "model and input are required, and no input may be empty")
        standin.embedded += raw["input"]
        vectors = [standin.embed(text) for text in raw["input"]]
        if failure := next((vector for vector in vectors if isinstance(vector, Reply)), None):
            return self._answer(standin, None, failure)
        rows = [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        tokens = sum(len(text) // 4 + 1 for text in raw["input"])
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return self._send(
            200, "application/json", json.dumps({"object": "list", "data": rows, "usage": usage})
        )

    def _read(self, standin, data):
        readers = {
            "/v1/chat/completions": _read_openai,
            "/v1/responses": _read_responses,
            "/v1/messages": _read_anthropic,
        }
        if not (reader := readers.get(self.path.partition("?")[0])):
            raise Refused(f"No route {self.path}", 404)
        headers = {name.lower(): value for name, value in self.headers.items()}
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if standin.key not in (None, key):
            raise Refused(f"Incorrect API key provided: {key}", 401)
        raw = json.loads(data.decode())
        for name in standin.refuses.keys() & raw.keys():
            raise Refused(f"Unsupported parameter: '{name}'", standin.refuses[name])
        need(raw["model"] and (raw.get("messages") or raw.get("input")), "model and messages are required")
        request = reader(raw, headers)
        _check(request)
        if reader is _read_openai:
            _check_as(standin, request)
        return request

    def _answer(self, standin, request, reply):
        if reply.hang:
            standin.stopping.wait()
            self.close_connection = True
            return None
        if reply.body is not None:
            return self._send(reply.status, "text/html", reply.body)
        if reply.status != 200:
            return self._error(reply.status, reply.text or "The stand-in was told to fail", reply.headers)
        write = _write_openai if request.provider == "openai" else _write_anthropic
        write = _write_responses if "input" in request.raw else write
        whole, events = write(request, _outcome(standin, request, reply))
        if not request.stream:
            return self._send(200, "application/json", json.dumps(whole))
        events = events[: len(events) // 2] if reply.cut else events
        return self._send(200, "text/event-stream", "".join(events))

    def _error(self, status, message, headers=None):
        body = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._send(status, "application/json", json.dumps(body), headers)

    def _send(self, status, kind, text, headers=None):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _check(request):
    """The rules that both vendors have."""
    names = [tool["name"] for tool in request.tools]
    need(all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names), "invalid tool name")
    need(len(set(names)) == len(names), "tool names must be unique")
    need(all(t["parameters"].get("type") == "object" for t in request.tools), "a schema must be of an object")
    need(request.force_tool in (None, "*", *names), "the forced tool is not among the tools")
    need(request.max_tokens is None or request.max_tokens >= 1, "the output cap must be at least 1")
    for tool in request.tools:
        _check_arrays(tool["parameters"])
    unanswered = set()
    for turn in request.turns:
        if turn["role"] == "tool":
            need(turn["call_id"] in unanswered, "a tool result must answer a call of the turn before")
            unanswered.remove(turn["call_id"])
        else:
            need(not unanswered, "each tool call must be followed by its result")
            unanswered = {call["id"] for call in turn.get("calls", ())}
            need(all(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", id_) for id_ in unanswered), "invalid call id")
    need(not unanswered, "each tool call must be followed by its result")


def _check_arrays(schema):
    if isinstance(schema, dict):
        need(
            schema.get("type") != "array" or isinstance(schema.get("items"), dict),
            "array schema missing items",
        )
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _check_arrays(inner)


def _check_strict(schema):
    if isinstance(schema, dict) and schema.get("type") == "object":
        need(
            schema.get("additionalProperties") is False, "Invalid schema: additionalProperties must be false"
        )
        need(set(schema.get("required", ())) == set(schema["properties"]), "Invalid schema: all are required")
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _check_strict(inner)


def _check_as(standin, request):
    """The rules of the service that the stand-in imitates."""
    calling = [message for message in request.raw["messages"] if message.get("tool_calls")]
    if standin.imitates == "openai":
        need(
            "reasoning_effort" not in request.raw,
            "Unsupported value: 'reasoning_effort' does not support 'none'",
        )
        need(not request.tools, "Function tools with reasoning_effort are not supported. Use /v1/responses.")
        need(
            standin.thinking_tokens < request.max_tokens,
            "Could not finish the message because max_tokens or model output limit was reached.",
        )
    if standin.imitates == "deepseek":
        need(all("reasoning_content" in m for m in calling), "The `reasoning_content` must be passed back")
    if standin.imitates == "gemini":
        for message in calling:
            signature = message["tool_calls"][0].get("extra_content", {}).get("google", {})
            need(signature.get("thought_signature"), "Function call is missing a thought_signature")


def _signature(raw, before):
    """Anthropic binds a thinking block to the model and to all that came before it."""
    prefix = [raw["model"], raw.get("system"), raw.get("tools"), raw["messages"][:before]]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _turn(role, text, **more):
    return {"role": role, "text": text, **{name: value for name, value in more.items() if value}}


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content):
    return "\n".join(part["text"] for part in _parts(content) if part["type"] == "text")


def _read_openai(raw, headers):
    need(raw.get("tools") != [], "tools must not be empty")
    need(raw.get("stream") or "stream_options" not in raw, "stream_options needs stream")
    need(not {"max_tokens", "max_completion_tokens"} <= raw.keys(), "give only one output cap")
    system, turns = [], []
    for message in raw["messages"]:
        role, content = message["role"], message.get("content")
        need(role in ("system", "developer", "user", "assistant", "tool"), f"unknown role {role}")
        need(content is not None or message.get("tool_calls"), "content is required")
        need(message.get("tool_calls") != [], "tool_calls must not be empty")
        urls = [part["image_url"]["url"] for part in _parts(content) if part["type"] == "image_url"]
        need(role == "user" or not urls, "only a user's message can hold an image")
        images = [_image(url) for url in urls]
        calls = [{"id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
        if role in ("system", "developer"):
            system.append(_text(content))
        else:
            turns.append(
                _turn(role, _text(content), calls=calls, images=images, call_id=message.get("tool_call_id"))
            )
    choice = raw.get("tool_choice")
    request = Request(
        provider="openai",
        model=raw["model"],
        system="\n".join(system),
        turns=turns,
        tools=[tool["function"] for tool in raw.get("tools", ())],
        force_tool=choice["function"]["name"] if isinstance(choice, dict) else choice and "*",
        max_tokens=raw.get("max_tokens", raw.get("max_completion_tokens")),
        stream=bool(raw.get("stream")),
        raw=raw,
        headers=headers,
    )
    if raw.get("response_format", {}).get("type") == "json_object":
        need("json" in request.text.lower(), "the messages must contain the word JSON")
    if (shape := raw.get("response_format", {}).get("json_schema", {})).get("strict"):
        _check_strict(shape["schema"])
    return request


def _read_responses(raw, headers):
    need(
        not raw.keys() & {"messages", "max_tokens", "response_format", "stream_options"}, "Unknown parameter"
    )
    need(raw["max_output_tokens"] >= 16, "max_output_tokens must be at least 16")
    system, turns = [], []
    for item in raw["input"]:
        kind = item.get("type", "message")
        if kind == "reasoning":
            need(raw.get("store", True) or item.get("encrypted_content") == raw["model"], "Item not found")
        elif kind == "function_call":
            if turns[-1]["role"] != "assistant":
                turns.append(_turn("assistant", ""))
            call = {"id": item["call_id"], "name": item["name"], "arguments": item["arguments"]}
            turns[-1].setdefault("calls", []).append(call)
        else:
            role = "tool" if kind == "function_call_output" else item["role"]
            parts = _parts(item["output" if role == "tool" else "content"])
            text = "\n".join(part["text"] for part in parts if "text" in part)
            images = [_image(part["image_url"]) for part in parts if part["type"] == "input_image"]
            if role == "developer":
                system.append(text)
            else:
                turns.append(_turn(role, text, images=images, call_id=item.get("call_id")))
    shape, choice = raw.get("text", {}).get("format", {}), raw.get("tool_choice")
    if shape.get("strict"):
        _check_strict(shape["schema"])
    need(shape.get("type") != "json_object" or "json" in str(raw["input"]).lower(), "input must say JSON")
    return Request(
        provider="openai",
        model=raw["model"],
        system="\n".join(system),
        turns=turns,
        tools=[{key: t[key] for key in ("name", "description", "parameters")} for t in raw.get("tools", ())],
        force_tool=choice["name"] if isinstance(choice, dict) else choice and "*",
        max_tokens=raw["max_output_tokens"],
        stream=bool(raw.get("stream")),
        raw=raw,
        headers=headers,
    )


def _image(url):
    return re.fullmatch(r"data:(?P<media_type>.+);base64,(?P<data>.*)", url).groupdict()


def _read_anthropic(raw, headers):
    need("anthropic-version" in headers, "the anthropic-version header is required")
    need(
        not raw.keys() & {"temperature", "response_format", "stream_options"},
        "extra inputs are not permitted",
    )
    need(raw["messages"][0]["role"] == raw["messages"][-1]["role"] == "user", "begin and end with the user")
    for name in (
        name for tool in raw.get("tools", ()) for name in tool["input_schema"].get("properties", ())
    ):
        need(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name), "Property keys should match the pattern")
    _check_strict(raw.get("output_config"))
    turns = []
    for position, message in enumerate(raw["messages"]):
        blocks = _parts(message["content"])
        need(message["role"] in ("user", "assistant") and blocks, "a message needs a role and content")
        need(all(b["text"].strip() for b in blocks if b["type"] == "text"), "text blocks must not be blank")
        for block in (block for block in blocks if block["type"] == "thinking"):
            need(block["signature"] == _signature(raw, position), "Invalid `signature` in `thinking` block")
        need(all(isinstance(b["input"], dict) for b in blocks if b["type"] == "tool_use"), "invalid input")
        while blocks and blocks[0]["type"] == "tool_result":
            result, *blocks = blocks
            content = _parts(result.get("content"))
            turns.append(
                _turn("tool", _text(content), call_id=result["tool_use_id"], images=_images(content))
            )
        need(all(block["type"] != "tool_result" for block in blocks), "tool results must come first")
        calls = [
            {"id": block["id"], "name": block["name"], "arguments": json.dumps(block["input"])}
            for block in blocks
            if block["type"] == "tool_use"
        ]
        if blocks:
            turns.append(_turn(message["role"], _text(blocks), calls=calls, images=_images(blocks)))
    return Request(
        provider="anthropic",
        model=raw["model"],
        system=_text(raw.get("system")),
        turns=turns,
        tools=[
            {"name": t["name"], "description": t.get("description", ""), "parameters": t["input_schema"]}
            for t in raw.get("tools", ())
        ],
        force_tool=raw["tool_choice"].get("name", "*") if "tool_choice" in raw else None,
        max_tokens=raw["max_tokens"],
        stream=bool(raw.get("stream")),
        raw=raw,
        headers=headers,
    )


def _images(blocks):
    sources = [block["source"] for block in blocks if block["type"] == "image"]
    return [{"media_type": source["media_type"], "data": source["data"]} for source in sources]


def _outcome(standin, request, reply):
    """The reply with the quirks applied, its calls as (id, name, JSON text) and its usage filled in."""
    calls = [
        (
            f"call_{uuid.uuid4().hex[:20]}",
            name,
            arguments if isinstance(arguments, str) else json.dumps(arguments),
        )
        for name, arguments in reply.calls
        if request.force_tool or not standin.calls_only_when_forced
    ]
    text, stop, thinking = reply.text, reply.stop, reply.thinking or "Hmm." * bool(standin.thinking_tokens)
    output = (len(text) + sum(len(call[2]) for call in calls)) // 4 + 1 + standin.thinking_tokens
    if request.max_tokens and standin.thinking_tokens >= request.max_tokens:
        text, calls, output = "", [], request.max_tokens
        stop = "length" if request.provider == "openai" else "max_tokens"
    usage = reply.usage or ((len(request.text) + len(json.dumps(request.tools))) // 4 + 1, output)
    if standin.imitates == "ollama" and usage[0] > 4096:
        usage = (2050, usage[1])
    usage = usage if standin.reports_usage else None
    return Reply(
        text, calls, stop=stop, thinking=thinking, usage=usage, cached=reply.cached, signature=reply.signature
    )


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _write_openai(request, reply):
    head = {"id": "chatcmpl-1", "created": 1, "model": request.model}
    finish = reply.stop or ("tool_calls" if reply.calls else "stop")
    message, deltas = {"role": "assistant", "content": reply.text or None}, [{"role": "assistant"}]
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
        deltas.append({"reasoning_content": reply.thinking})
    deltas += [{"content": piece} for piece in _pieces(reply.text)]
    for index, (id_, name, arguments) in enumerate(reply.calls):
        call = {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
        if reply.signature and index == 0:
            call["extra_content"] = {"google": {"thought_signature": reply.signature}}
        message.setdefault("tool_calls", []).append(call)
        deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in _pieces(arguments)
        ]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice]}
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if reply.usage:
        whole["usage"] = {
            "prompt_tokens": reply.usage[0],
            "completion_tokens": reply.usage[1],
            "total_tokens": sum(reply.usage),
            "prompt_tokens_details": {"cached_tokens": reply.cached},
        }
        if request.raw.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": whole["usage"]})
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return whole, [f"data: {line}\n\n" for line in (*lines, "[DONE]")]


def _write_responses(request, reply):
    output = []
    if reply.thinking:
        output.append(
            {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": reply.thinking}]}
        )
        if "reasoning.encrypted_content" in request.raw.get("include", ()):
            output[0]["encrypted_content"] = request.model
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for id_, name, arguments in reply.calls:
        output.append(
            {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name, "arguments": arguments}
        )
    whole = {
        "id": "resp_1",
        "status": "incomplete" if reply.stop else "completed",
        "output": output,
        "error": None,
    }
    if reply.stop:
        whole["incomplete_details"] = {"reason": reply.stop.replace("length", "max_output_tokens")}
    if reply.usage:
        read, written = reply.usage
        details = {"cached_tokens": reply.cached}
        whole["usage"] = {"input_tokens": read, "output_tokens": written, "input_tokens_details": details}
    events = [
        {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}},
        *({"type": "response.output_text.delta", "delta": piece} for piece in _pieces(reply.text)),
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def _write_anthropic(request, reply):
    blocks = []  # Each as it ends, as it starts, and the deltas between.

    if reply.thinking:
        block = {"type": "thinking", "thinking": reply.thinking, "signature": _signature(request.raw, None)}
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in ("thinking", "signature")]
        blocks.append((block, {**block, "thinking": "", "signature": ""}, deltas))
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(reply.text)]
        blocks.append(({"type": "text", "text": reply.text}, {"type": "text", "text": ""}, deltas))
    for id_, name, arguments in reply.calls:
        start = block = {"type": "tool_use", "id": id_, "name": name, "input": {}}
        with suppress(ValueError):
            block = {**start, "input": json.loads(arguments)}
        blocks.append(
            (block, start, [{"type": "input_json_delta", "partial_json": p} for p in _pieces(arguments)])
        )
    read, written = reply.usage or (0, 0)
    usage = {"input_tokens": read - reply.cached, "cache_read_input_tokens": reply.cached, "output_tokens": 0}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.model}
    end = {"stop_reason": reply.stop or ("tool_use" if reply.calls else "end_turn"), "stop_sequence": None}
    events = [{"type": "message_start", "message": {**head, "content": [], "usage": usage}}, {"type": "ping"}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": written}},
        {"type": "message_stop"},
    ]
    whole = {**head, **end, "content": [b[0] for b in blocks], "usage": {**usage, "output_tokens": written}}
    return whole, [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
