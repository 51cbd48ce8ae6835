"""An IMAP server on loopback, with TLS and a password. It does as much of RFC 3501 as a reader needs."""

import base64
import imaplib
import re
import socketserver
import ssl
import tempfile
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from tests.standins.smtp import _certify

USER, PASSWORD = "owner@example.test", 'p@ss/w#rd: "x"'
_STRING = r'"((?:[^"\\]|\\.)*)"'


@dataclass
class Stored:
    uid: int
    data: bytes
    arrived: float
    seen: bool = False


class ImapServer:
    """`scheme` is how it is reached: `imaps`, `imap+starttls` or plain `imap`."""

    def __init__(self, scheme="imaps", password=PASSWORD, now=time.time):
        self.scheme, self.password, self._now = scheme, password, now
        self.folders = {"INBOX": []}
        """By name as it travels, in IMAP's UTF-7."""
        self.validity, self.next_uid = 1000, 1
        self.commands = []
        self.away = False
        self.tells_next_uid = True
        self.oauth_only = False
        """Refuses every password, as Outlook does."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file, key_file = Path(self._folder.name, "cert.pem"), Path(self._folder.name, "key.pem")
        _certify(self.ca_file, key_file)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(self.ca_file, key_file)
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session)
        self._server.standin, self.port = self, self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._folder.cleanup()

    def settings(self, password=None):
        login = f"{quote(USER, safe='')}:{quote(password or self.password, safe='')}"
        url = f"{self.scheme}://{login}@127.0.0.1:{self.port}"
        return {"JINGU_IMAP_URL": url, "JINGU_IMAP_CA_FILE": str(self.ca_file)}

    def deliver(self, data, folder="INBOX"):
        self.folders.setdefault(folder, []).append(Stored(self.next_uid, data, self._now()))
        self.next_uid += 1

    def renumber(self):
        """As after a move to another server: the same mail under other UIDs."""
        self.validity, self.next_uid = self.validity + 1, 1
        for stored in (stored for folder in self.folders.values() for stored in folder):
            stored.uid, self.next_uid = self.next_uid, self.next_uid + 1


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        self.standin, self.file = self.server.standin, self.request.makefile("rb")
        self.secure, self.known, self.folder, self.writable = (
            self.standin.scheme == "imap",
            False,
            None,
            False,
        )
        try:
            if self.standin.scheme == "imaps":
                self.upgrade()
            self.send("* BYE Down for maintenance" if self.standin.away else "* OK IMAP4rev1 ready")
            while not self.standin.away and (line := self.file.readline().decode().rstrip("\r\n")):
                tag, name, rest = [*line.split(" ", 2), ""][:3]
                self.standin.commands.append(f"{name} {rest}".strip())
                self.send(f"{tag} {getattr(self, f'do_{name.upper()}', lambda _: 'BAD Unknown')(rest)}")
                if name.upper() == "STARTTLS":
                    self.upgrade()
        except OSError:
            pass
        finally:
            self.file.close()
            self.request.close()

    def upgrade(self):
        self.file.close()
        self.request = self.standin.tls.wrap_socket(self.request, server_side=True)
        self.file, self.secure = self.request.makefile("rb"), True

    def send(self, line):
        self.request.sendall((line if isinstance(line, bytes) else line.encode()) + b"\r\n")

    def do_CAPABILITY(self, _):
        self.send("* CAPABILITY IMAP4rev1 " + ("AUTH=PLAIN" if self.secure else "STARTTLS LOGINDISABLED"))
        return "OK Done"

    def do_STARTTLS(self, _):
        return "OK Begin"

    def do_LOGIN(self, rest):
        return self.admit([re.sub(r"\\(.)", r"\1", text) for text in re.findall(_STRING, rest)])

    def do_AUTHENTICATE(self, _):
        self.send("+ ")
        return self.admit(base64.b64decode(self.file.readline()).decode().split("\0")[1:])

    def admit(self, login):
        if self.standin.oauth_only:
            return "NO LOGIN failed."
        self.known = self.secure and login == [USER, self.standin.password]
        return "OK Welcome" if self.known else "NO [AUTHENTICATIONFAILED] Invalid credentials"

    def do_SELECT(self, rest):
        self.writable = True
        return self.do_EXAMINE(rest)

    def do_EXAMINE(self, rest):
        self.folder = self.standin.folders.get(rest.strip('"')) if self.known else None
        if self.folder is None:
            return "NO No such mailbox"
        self.send(f"* {len(self.folder)} EXISTS")
        self.send(f"* OK [UIDVALIDITY {self.standin.validity}] Valid")
        if self.standin.tells_next_uid:
            self.send(f"* OK [UIDNEXT {self.standin.next_uid}] Next")
        return f"OK [READ-{'WRITE' if self.writable else 'ONLY'}] Done"

    def do_UID(self, rest):
        if found := re.fullmatch(r"SEARCH UID (?:(\d+):)?\*(?: SINCE (\d\d?-\w{3}-\d{4}))?", rest):
            last = max((stored.uid for stored in self.folder), default=0)
            since = datetime.strptime(found[2] or "1-Jan-1971", "%d-%b-%Y").replace(tzinfo=UTC).timestamp()
            first = min(int(found[1] or last), last)
            uids = [
                str(stored.uid) for stored in self.folder if stored.uid >= first and stored.arrived >= since
            ]
            self.send(" ".join(["* SEARCH", *uids]))
        elif found := re.fullmatch(r"FETCH (\d+) \(INTERNALDATE BODY(\.PEEK)?\[\]<0\.(\d+)>\)", rest):
            for number, stored in enumerate(self.folder, 1):
                if stored.uid == int(found[1]):
                    stored.seen |= self.writable and not found[2]
                    data, arrived = stored.data[: int(found[3])], imaplib.Time2Internaldate(stored.arrived)
                    self.send(f"* {number} FETCH (UID {stored.uid} BODY[]<0> {{{len(data)}}}")
                    self.send(data + f" INTERNALDATE {arrived})".encode())
        else:
            return "BAD Unknown"
        return "OK Done"

    def do_LOGOUT(self, _):
        self.send("* BYE Goodbye")
        return "OK Done"
