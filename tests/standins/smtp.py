"""A real SMTP server on loopback, with TLS and a password."""

import datetime
import email
import email.policy
import ipaddress
import logging
import ssl
import tempfile
from pathlib import Path
from urllib.parse import quote

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import free_port

USER, PASSWORD, OWNER = "jingu@example.test", "p@ss/w#rd:密码", "owner@example.test"


class Mailbox:
    """`scheme` is how it is reached: `smtp+starttls`, `smtps` or plain `smtp`."""

    def __init__(self, scheme="smtp+starttls"):
        self.scheme, self.port = scheme, free_port()
        self.messages = []
        """What was accepted, as `EmailMessage`s."""
        self.offered = []
        """The same, with what was refused after it was read."""
        self.logins = []
        self.refused = {}
        """An SMTP reply for each recipient that is to be refused."""
        self.replies = []
        """SMTP replies to give the next mails in place of accepting them."""
        self._controller = None

    def __enter__(self):
        logging.getLogger("mail.log").setLevel(logging.CRITICAL)
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file, key_file = Path(self._folder.name, "cert.pem"), Path(self._folder.name, "key.pem")
        _certify(self.ca_file, key_file)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(self.ca_file, key_file)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def settings(self, owner=OWNER, password=PASSWORD):
        login = f"{quote(USER, safe='')}:{quote(password, safe='')}"
        return {
            "JINGU_SMTP_URL": f"{self.scheme}://{login}@127.0.0.1:{self.port}",
            "JINGU_OWNER_EMAIL": owner,
            "JINGU_SMTP_CA_FILE": str(self.ca_file),
        }

    def start(self):
        upgrade = self.scheme == "smtp+starttls"
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="mail.example.test",
            ready_timeout=30,
            ssl_context=self._tls if self.scheme == "smtps" else None,
            tls_context=self._tls if upgrade else None,
            require_starttls=upgrade,
            auth_require_tls=upgrade,
            authenticator=self._authenticate,
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def _authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login.login.decode())
        return AuthResult(success=tuple(login) == (USER.encode(), PASSWORD.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address in self.refused:
            return self.refused[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        data = envelope.content.replace(b"\r\n", b"\n")
        self.offered.append(mail := email.message_from_bytes(data, policy=email.policy.default))
        if self.replies:
            return self.replies.pop(0)
        self.messages.append(mail)
        return "250 OK"


def _certify(cert_file, key_file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Jingu's tests")])
    day = datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    cert_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
