"""A Bot API on loopback that checks what it is sent. Its threads serve sync and async tests alike."""

import functools
import itertools
import json
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from tests.standins.forms import Upload, picture_size, read_multipart
from tests.support import SHARED

TOKEN = "7000001:AAE-stand-in_token-0123456789abcdefg"
ME = {"id": 7000001, "is_bot": True, "first_name": "Jingu", "username": "jingu_test_bot"}
DESCRIPTIONS = {
    400: "Bad Request: can't parse entities",
    401: "Unauthorized",
    403: "Forbidden: bot can't initiate conversation with a user",
    409: "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
    429: "Too Many Requests: retry later",
    500: "Internal Server Error",
}
TEXT_FIELDS = {"text", "action", "callback_query_id", "parse_mode", "language_code", "file_id"}
SCALARS = {
    "String": (str,),
    "Integer": (int,),
    "Float": (int, float),
    "Boolean": (bool,),
    "InputFile": (Upload,),
}


@dataclass
class Sent:
    message_id: int
    chat: int
    text: str
    entities: list = field(default_factory=list)
    markup: dict = field(default_factory=dict)
    photo: Upload | None = None
    document: Upload | None = None

    @property
    def rows(self):
        rows = self.markup.get("inline_keyboard", [])
        return [[(button["text"], button.get("callback_data")) for button in row] for row in rows]

    @property
    def buttons(self):
        return [button for row in self.rows for button in row]

    @property
    def force_reply(self):
        return self.markup.get("force_reply", False)

    @property
    def styled(self):
        """Each entity's type and the text that it covers."""
        data = self.text.encode("utf-16-le")
        return [
            (e["type"], data[2 * e["offset"] : 2 * (e["offset"] + e["length"])].decode("utf-16-le"))
            for e in self.entities
        ]


class Refusal(Exception):
    def __init__(self, status, description=None, retry_after=None):
        self.body = {"ok": False, "error_code": status, "description": description or DESCRIPTIONS[status]}
        if status == 429:
            self.body["parameters"] = {"retry_after": retry_after or 1}


class BotApi:
    """`longest_poll` caps a long poll, in seconds. `violations` must be empty at the end."""

    def __init__(self, longest_poll=50):
        self.longest_poll = longest_poll
        self.sent, self.violations, self.commands, self.answered = [], [], [], []
        self.calls = []
        """(method, parameters) of every request, refused ones too."""
        self.pending = []
        """The updates that are not yet confirmed."""
        self.files, self.downloads = {}, []
        self.next_update_id = 1000
        self.conflicts = 0
        """Long polls that a later one ended."""
        self._message_ids = itertools.count(1)
        self._failures = {}
        self._kinds = []
        self._poll = 0
        self._open = True
        self._changed = threading.Condition()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        with self._changed:
            self._open = False
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()
        assert kind or not self.violations, self.violations

    def settings(self, allowed=(42,)):
        return {
            "JINGU_TELEGRAM_TOKEN": TOKEN,
            "JINGU_TELEGRAM_API_URL": self.url,
            "JINGU_TELEGRAM_ALLOWED_USER_IDS": ",".join(map(str, allowed)),
        }

    def say(self, text, user=42, reply_to=None, chat=None, **fields):
        """A user's message. A negative `chat` is a group; `fields` are more of the Message's own."""
        chat = chat or (reply_to.chat if reply_to else user)
        message = {**_message(next(self._message_ids), chat, _user(user), text), **fields}
        for each in spec()["types"]["Message"]["fields"] if spec() else ():
            if each["name"] in {"rich_message", "forward_origin", "external_reply", "quote", "via_bot"} & {
                *fields
            }:
                self.violations += _one_of(each["types"], fields[each["name"]], each["name"])
        if reply_to:
            message["reply_to_message"] = _message(reply_to.message_id, chat, ME, reply_to.text)
        return self.push({"message": message})

    def file(self, data, **fields):
        """Keeps the bytes, and returns the object by which a message refers to them."""
        id_ = f"file{len(self.files)}"
        self.files[id_] = data
        return {"file_id": id_, "file_unique_id": id_, "file_size": len(data), **fields}

    def press(self, message, label_or_data, user=42):
        """Presses the button with this label. Any other text is sent as the data, as a client may."""
        matches = [data for label, data in message.buttons if label == label_or_data]
        assert len(matches) < 2, f"several buttons are labelled {label_or_data!r}"
        query = {
            "id": f"q{next(self._message_ids)}",
            "from": _user(user),
            "chat_instance": str(message.chat),
            "message": _message(message.message_id, message.chat, ME, message.text),
            "data": matches[0] if matches else label_or_data,
        }
        return self.push({"callback_query": query})

    def push(self, update):
        """Queues any update and returns it. With its `update_id` given, it is a repeat."""
        with self._changed:
            update = {"update_id": self.next_update_id, **update}
            self.next_update_id += 1
            if not self._kinds or any(kind in update for kind in self._kinds):
                self.pending.append(update)
            self._changed.notify_all()
        return update

    def fail(self, method, status, times=1, retry_after=None, description=None):
        """Refuses the next calls of `method`, a poll that is waiting included. `times=0` ends that."""
        with self._changed:
            self._failures[method] = (times, (status, description, retry_after))
            self._changed.notify_all()

    def called(self, method):
        return [parameters for name, parameters in self.calls if name == method]

    def serve(self, token, method, parameters):
        if token != TOKEN:
            raise Refusal(401)
        faults = [*_against_spec(method, parameters)] or [*_against_limits(method, parameters)]
        handler = getattr(self, f"_{method}", None)
        with self._changed:
            self.calls.append((method, parameters))
            if faults or not handler:
                faults = faults or ["the stand-in lacks this method"]
                self.violations += [f"{method}: {fault}" for fault in faults]
                raise Refusal(400, f"Bad Request: {faults[0]}")
            self._maybe_fail(method)
            return handler(parameters)

    def _maybe_fail(self, method):
        times, how = self._failures.get(method, (0, ()))
        if times:
            self._failures[method] = (times - 1, how)
            raise Refusal(*how)

    def _getMe(self, _):
        return ME

    def _getUpdates(self, parameters):
        self._kinds = parameters.get("allowed_updates", self._kinds)
        offset = parameters.get("offset", 0)
        self._poll = poll = self._poll + 1
        self._changed.notify_all()
        deadline = time.monotonic() + min(parameters.get("timeout", 0), self.longest_poll)
        while True:
            kept = [update for update in self.pending if update["update_id"] >= offset]
            self.pending = kept[offset:] if offset < 0 else kept
            if self.pending or not self._open or time.monotonic() >= deadline:
                return self.pending[: parameters.get("limit", 100)]
            self._changed.wait(deadline - time.monotonic())
            if self._poll != poll:
                self.conflicts += 1
                raise Refusal(409)
            self._maybe_fail("getUpdates")

    def _sendMessage(self, parameters):
        entities, markup = parameters.get("entities", []), parameters.get("reply_markup", {})
        sent = Sent(next(self._message_ids), int(parameters["chat_id"]), parameters["text"], entities, markup)
        self.sent.append(sent)
        return _message(sent.message_id, sent.chat, ME, sent.text)

    def _sendPhoto(self, parameters):
        if len((photo := parameters["photo"]).data) > 10 << 20:
            raise Refusal(400, "Bad Request: file is too big for a photo")
        if not (size := picture_size(photo.data)):
            raise Refusal(400, "Bad Request: IMAGE_PROCESS_FAILED")
        if sum(size) > 10_000 or max(size) > 20 * min(size):
            raise Refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")
        return self._send_file(parameters, photo=photo)

    def _sendDocument(self, parameters):
        if not (document := parameters["document"]).data:
            raise Refusal(400, "Bad Request: file must be non-empty")
        if len(document.data) > 50 << 20:
            raise Refusal(413, "Request Entity Too Large")
        return self._send_file(parameters, document=document)

    def _send_file(self, parameters, **file):
        self.sent.append(sent := Sent(next(self._message_ids), int(parameters["chat_id"]), "", **file))
        return _message(sent.message_id, sent.chat, ME, None)

    def _getFile(self, parameters):
        if (id_ := parameters["file_id"]) not in self.files:
            raise Refusal(400, "Bad Request: invalid file_id")
        return {"file_id": id_, "file_unique_id": id_, "file_path": f"documents/{id_}"}

    def _answerCallbackQuery(self, parameters):
        self.answered.append(parameters["callback_query_id"])
        return True

    def _sendChatAction(self, _):
        return True

    def _setMyCommands(self, parameters):
        self.commands = [(command["command"], command["description"]) for command in parameters["commands"]]
        return True


def _user(id_):
    return {"id": id_, "is_bot": False, "first_name": f"User {id_}"}


def _message(id_, chat, sender, text):
    where = {"id": chat, "type": "private" if chat > 0 else "supergroup"}
    message = {"message_id": id_, "date": int(time.time()), "chat": where, "from": sender}
    return message if text is None else {**message, "text": text}


@functools.cache
def spec():
    path = SHARED / "telegram-bot-api.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None


def _against_spec(method, parameters):
    if spec() and method not in spec()["methods"]:
        yield "no such method"
    elif spec():
        yield from _fields(spec()["methods"][method], parameters, "")


def _fields(shape, value, path):
    fields = {each["name"]: each for each in shape.get("fields", [])}
    yield from (f"{path}{name} is unknown" for name in value if name not in fields)
    for name, each in fields.items():
        if name in value:
            yield from _one_of(each["types"], value[name], path + name)
        elif each["required"]:
            yield f"{path}{name} is missing"


def _one_of(kinds, value, path):
    return min(([*_typed(kind, value, path)] for kind in kinds), key=len)


def _typed(kind, value, path):
    if kind.startswith("Array of ") and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _typed(kind.removeprefix("Array of "), item, f"{path}[{index}]")
    elif kind == "RichText" and not isinstance(value, dict):
        yield from _one_of(["String", "Array of RichText"], value, path)
    elif (shape := spec()["types"].get(kind)) and isinstance(value, dict):
        subtypes = shape.get("subtypes")
        yield from _one_of(subtypes, value, path) if subtypes else _fields(shape, value, f"{path}.")
    elif type(value) not in SCALARS.get(kind, ()):
        yield f"{path} is not {kind}"


def _against_limits(method, parameters):
    if method == "sendMessage":
        yield from message_faults(parameters)
    if method == "answerCallbackQuery" and len(parameters.get("text", "")) > 200:
        yield "the answer is too long"
    for command in parameters.get("commands", []):
        if (
            not re.fullmatch("[a-z0-9_]{1,32}", command["command"])
            or not 0 < len(command["description"]) <= 256
        ):
            yield f"bad command {command}"


def message_faults(parameters):
    text, entities = parameters.get("text", ""), parameters.get("entities", [])
    if not text.strip() or re.search("[\0\ud800-\udfff]", text):
        yield "the text is empty or not clean UTF-8"
        return
    edges = {0, *itertools.accumulate(1 + (ord(character) > 0xFFFF) for character in text)}
    if max(edges) > 4096 or len((text + "".join(e.get("url", "") for e in entities)).encode()) > 32768:
        yield "message is too long"
    if len(entities) > 100:
        yield "too many entities"
    for entity in entities:
        if entity["length"] < 1 or not {entity["offset"], entity["offset"] + entity["length"]} <= edges:
            yield f"{entity} is outside the text or splits a character"
        if entity["type"] == "text_link" and not entity.get("url"):
            yield "a link has no URL"
    rows = parameters.get("reply_markup", {}).get("inline_keyboard", [])
    if sum(map(len, rows)) > 100 or any(len(row) > 8 for row in rows):
        yield "too many buttons"
    for button in itertools.chain(*rows):
        if not button["text"].strip() or not 1 <= len(button.get("callback_data", "").encode()) <= 64:
            yield f"BUTTON_DATA_INVALID {button}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def server_bind(self):
        # The base class looks up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    def setup(self):
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def handle(self):
        with suppress(ConnectionError):  # a client may stop in the middle of a long poll
            super().handle()

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        try:
            if not (path := re.fullmatch(r"/bot([^/]+)/(\w+)", self.path)):
                raise Refusal(404, "Not Found")
            answer = {"ok": True, "result": self.server.api.serve(*path.groups(), self._parameters(body))}
        except Refusal as refusal:
            answer = refusal.body
        data = json.dumps(answer).encode()
        self.send_response(answer.get("error_code", 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        api, id_ = self.server.api, unquote(self.path).removeprefix(f"/file/bot{TOKEN}/documents/")
        api.downloads.append(id_)
        self.send_response(200 if id_ in api.files else 404)
        self.end_headers()
        self.wfile.write(api.files.get(id_, b""))

    def _parameters(self, body):
        if "json" in (kind := self.headers.get("Content-Type", "")):
            return json.loads(body)
        # In a form, everything but text is JSON.
        parameters = (
            read_multipart(kind, body)
            if "multipart" in kind
            else dict(parse_qsl(body.decode(), keep_blank_values=True))
        )
        for name in parameters.keys() - TEXT_FIELDS:
            with suppress(ValueError, TypeError):
                parameters[name] = json.loads(parameters[name])
        return parameters

    def log_message(self, *_):
        pass
