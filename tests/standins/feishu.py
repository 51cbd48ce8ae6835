"""Feishu's open platform on loopback: its HTTP API, its long connection, and its calls to a webhook."""

import base64
import hashlib
import itertools
import json
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.standins.forms import Upload, picture_size, read_multipart
from tests.support import missing

APP_ID, SECRET, ENCRYPT_KEY = "cli_standin", "stand-in-app-secret-0123456789", "stand-in-encrypt-key"
BOT, OWNER, GROUP = "ou_bot", "ou_owner", "oc_group"
MENTION = {"key": "@_user_1", "id": {"open_id": BOT}, "name": "Jingu"}


def _frame_type():
    from lark_channel.ws import client

    client.loop.close()
    return client.Frame


def walk(value):
    """Every element of a card, nested ones too."""
    if isinstance(value, dict) and "tag" in value:
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from walk(child)


def card_faults(content):
    card = json.loads(content)
    if len(json.dumps(content, ensure_ascii=False).encode()) > 29_000:
        yield "the card is over 30 KB"
    if card["schema"] != "2.0" or not 0 < len([*walk(card)]) <= 200:
        yield "the card has no elements, or too many"
    for element in walk(card):
        if element["tag"] == "button" and not isinstance(element["behaviors"][0]["value"], dict):
            yield "a button's value is not an object"


@dataclass
class Sent:
    id: str
    chat: str
    card: dict
    """For an image or a file, its key."""
    kind: str = "interactive"

    @property
    def text(self):
        shown = (e for e in self.card["body"]["elements"] if e["tag"] in ("div", "markdown"))
        return "\n".join(e.get("text", e)["content"] for e in shown)

    @property
    def buttons(self):
        return {
            e["text"]["content"]: e["behaviors"][0]["value"] for e in walk(self.card) if e["tag"] == "button"
        }


class Refusal(Exception):
    def __init__(self, code, message="refused", status=400):
        self.status, self.body = status, {"code": code, "msg": message}


class OpenPlatform:
    """`say` and `press` make events. `push` sends one down the long connection; `signed` wraps it for a webhook."""

    def __init__(self):
        self.sent, self.violations, self.acks, self.sockets = [], [], [], []
        self.files, self.messages, self.reactions, self.failures = {}, {}, {}, {}
        self.uploads = {}
        self.tokens = self.pings = self.connections = 0
        self._uuids, self._ids, self._lock = {}, itertools.count(1), threading.Lock()

    def __enter__(self):
        try:
            from websockets.sync.server import serve

            # In a thread, because importing the SDK gives the thread an event loop.
            with ThreadPoolExecutor(1) as thread:
                self._frame = thread.submit(_frame_type).result()
        except ImportError:
            missing("the extra `feishu` is not installed")
        self._ws = serve(self._talk, "127.0.0.1", 0, close_timeout=0.2)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.api, self._http.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.drop()
        self._ws.shutdown()
        self._http.shutdown()
        self._http.server_close()
        assert kind or not self.violations, self.violations

    def settings(self, *, webhook=False):
        return {
            "JINGU_FEISHU_APP_ID": APP_ID,
            "JINGU_FEISHU_APP_SECRET": SECRET,
            "JINGU_FEISHU_API_URL": self.url,
            "JINGU_FEISHU_ALLOWED_USER_IDS": OWNER,
            **({"JINGU_FEISHU_WEBHOOK": "true", "JINGU_FEISHU_ENCRYPT_KEY": ENCRYPT_KEY} if webhook else {}),
        }

    def event(self, kind, body):
        header = {
            "event_id": f"e{next(self._ids)}",
            "event_type": kind,
            "token": "verify-me",
            "app_id": APP_ID,
        }
        return {
            "schema": "2.0",
            "header": {**header, "create_time": str(int(time.time() * 1000))},
            "event": body,
        }

    def say(self, content, kind="text", user=OWNER, chat=None, **fields):
        id_, content = f"om_{next(self._ids)}", json.dumps({"text": content} if kind == "text" else content)
        self.messages[id_] = [
            {"message_id": id_, "msg_type": kind, "body": {"content": content}, "sender": {"id": user}}
        ]
        where = {"chat_id": chat or f"oc_with_{user}", "chat_type": "group" if chat else "p2p"}
        message = {"message_id": id_, "message_type": kind, "content": content, **where, **fields}
        sender = {"sender_id": {"open_id": user}, "sender_type": "user"}
        return self.event("im.message.receive_v1", {"sender": sender, "message": message})

    def press(self, sent, label, user=OWNER):
        chat = sent.chat if sent.chat.startswith("oc_") else f"oc_with_{sent.chat}"
        body = {
            "operator": {"open_id": user},
            "action": {"tag": "button", "value": sent.buttons[label]},
            "context": {"open_message_id": sent.id, "open_chat_id": chat},
        }
        return self.event("card.action.trigger", body)

    def file(self, data):
        self.files[key := f"key_{next(self._ids)}"] = data
        return key

    def push(self, event, pieces=1):
        data, id_ = json.dumps(event).encode(), str(next(self._ids))
        size = len(data) // pieces + 1
        for seq in reversed(range(pieces)):
            frame = self._frame(
                SeqID=0, LogID=0, service=7, method=1, payload=data[seq * size : (seq + 1) * size]
            )
            for key, value in {
                "type": "event",
                "message_id": id_,
                "trace_id": id_,
                "sum": pieces,
                "seq": seq,
            }.items():
                frame.headers.add(key=key, value=str(value))
            self.sockets[-1].send(frame.SerializeToString())
        return event

    def drop(self):
        for socket in list(self.sockets):
            socket.close()

    def signed(self, event, key=ENCRYPT_KEY, at=None):
        """The arguments for a POST to the webhook."""
        from Crypto.Cipher import AES
        from Crypto.Util.Padding import pad

        cipher = AES.new(hashlib.sha256(key.encode()).digest(), AES.MODE_CBC, iv := os.urandom(16))
        sealed = base64.b64encode(iv + cipher.encrypt(pad(json.dumps(event).encode(), 16))).decode()
        body, stamp = json.dumps({"encrypt": sealed}), str(int(at or time.time()))
        signature = hashlib.sha256(f"{stamp}nonce{key}{body}".encode()).hexdigest()
        headers = {
            "X-Lark-Request-Timestamp": stamp,
            "X-Lark-Request-Nonce": "nonce",
            "X-Lark-Signature": signature,
        }
        return {"content": body, "headers": headers}

    def fail(self, ending, code, times=1, status=400):
        """Refuses the next requests whose path ends so. `times=0` ends that."""
        self.failures[ending] = (times, code, status)

    def _listen(self):
        with suppress(OSError, ValueError):  # a short test closes it before it has begun
            self._ws.serve_forever()

    def _talk(self, socket):
        from websockets.exceptions import ConnectionClosed

        self.sockets.append(socket)
        self.connections += 1
        with suppress(ConnectionClosed):
            for data in socket:
                frame = self._frame.FromString(data)
                if frame.method == 1:
                    self.acks.append(json.loads(frame.payload))
                elif frame.service == 7 and frame.headers[0].value == "ping":
                    self.pings += 1
                    frame.headers[0].value, frame.payload = "pong", b'{"PingInterval": 90}'
                    socket.send(frame.SerializeToString())
        self.sockets.remove(socket)

    def serve(self, method, path, query, authorization, body):
        for ending, (times, code, status) in list(self.failures.items()):
            if times and path.endswith(ending):
                self.failures[ending] = (times - 1, code, status)
                raise Refusal(code, status=status)
        if path == "/callback/ws/endpoint":
            if body != {"AppID": APP_ID, "AppSecret": SECRET}:
                raise Refusal(514, "auth failed", 200)
            url = f"ws://127.0.0.1:{self._ws.socket.getsockname()[1]}/ws?device_id=1&service_id=7"
            return {"data": {"URL": url, "ClientConfig": {"PingInterval": 90}}}
        if path == "/open-apis/auth/v3/tenant_access_token/internal":
            if body != {"app_id": APP_ID, "app_secret": SECRET}:
                raise Refusal(10014, "app secret invalid", 200)
            self.tokens += 1
            return {"tenant_access_token": f"t-{self.tokens}", "expire": 7200}
        if authorization != f"Bearer t-{self.tokens}":
            raise Refusal(99991663, "Invalid access token")
        if path == "/open-apis/bot/v3/info":
            return {"bot": {"open_id": BOT, "app_name": "Jingu"}}
        return self._im(method, path, query, body)

    def _im(self, method, path, query, body):
        match method, re.sub("^/open-apis/im/v1/", "", path).split("/"):
            case "POST", ["messages"]:
                return {"data": {"message_id": self._send(query, body)}}
            case "POST", ["images"] if body["image_type"] == "message":
                return self._upload("image", Upload("", body["image"].data), 10 << 20)
            case "POST", ["files"] if body["file_type"] in (
                "opus",
                "mp4",
                "pdf",
                "doc",
                "xls",
                "ppt",
                "stream",
            ):
                return self._upload("file", Upload(body["file_name"], body["file"].data), 30 << 20)
            case "GET", ["messages", id_] if id_ in self.messages:
                return {"data": {"items": self.messages[id_]}}
            case "GET", ["messages", id_, "resources", key] if key in self.files and key in str(
                self.messages[id_]
            ):
                return self.files[key]
            case "POST", ["messages", id_, "reactions"]:
                self.reactions[id_] = body["reaction_type"]["emoji_type"]
                return {"data": {"reaction_id": "r1"}}
            case "DELETE", ["messages", id_, "reactions", "r1"]:
                del self.reactions[id_]
                return {}
        raise Refusal(234003, "not found")

    def _upload(self, kind, upload, most_bytes):
        if not 0 < len(upload.data) <= most_bytes:
            raise Refusal(234006 if upload.data else 234010, "the file's size is not allowed")
        if kind == "image" and not picture_size(upload.data):
            raise Refusal(234011, "can't recognize the image format")
        self.uploads[key := f"{kind}_{next(self._ids)}"] = upload
        return {"data": {f"{kind}_key": key}}

    def _send(self, query, body):
        if (kind := body["msg_type"]) == "interactive":
            faults = [*card_faults(body["content"])]
        else:
            key = json.loads(body["content"]).get(f"{kind}_key", "")
            faults = [] if key in self.uploads and key.startswith(kind) else ["the key is not an upload's"]
        if query["receive_id_type"] != {"ou_": "open_id", "oc_": "chat_id"}[body["receive_id"][:3]]:
            faults.append("the id is not of the type given")
        if len(body["uuid"]) > 50:
            faults.append("the uuid is too long")
        if faults:
            self.violations += faults
            raise Refusal(230001, faults[0])
        if body["uuid"] not in self._uuids:
            self._uuids[body["uuid"]] = id_ = f"om_{next(self._ids)}"
            self.messages[id_] = [{"message_id": id_, "msg_type": "interactive", "sender": {"id": APP_ID}}]
            self.sent.append(Sent(id_, body["receive_id"], json.loads(body["content"]), kind))
        return self._uuids[body["uuid"]]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        api, url, status = self.server.api, urlsplit(self.path), 200
        data, kind = (
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
            self.headers.get("Content-Type", ""),
        )
        body = read_multipart(kind, data) if "multipart" in kind else json.loads(data or "{}")
        try:
            with api._lock:
                answer = api.serve(
                    self.command, url.path, dict(parse_qsl(url.query)), self.headers["Authorization"], body
                )
        except Refusal as refusal:
            status, answer = refusal.status, refusal.body
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps({"code": 0, **answer}).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass
