"""A package index on loopback, with tiny wheels built on the spot."""

import base64
import datetime
import io
import ipaddress
import ssl
import threading
import zipfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.standins.web import WebService


class PackageIndex(WebService):
    """`simple` is the index's URL. With `ca_file` it speaks HTTPS, and writes its authority's certificate there.

    Downloads wait while `flowing` is clear. With `login` (`user:password`), other requests get 401.
    """

    def __init__(self, ca_file=None, login=""):
        super().__init__()
        self.flowing, self._login, self._links = threading.Event(), login, {}
        self.flowing.set()
        if ca_file:
            self._server.socket = _tls_context(ca_file).wrap_socket(self._server.socket, server_side=True)
        self.simple = f"http{'s' if ca_file else ''}://{login + '@' if login else ''}{self.host}/simple"

    def add(self, name, version, requires=(), files=None, tag="py3-none-any"):
        """Publishes a wheel. Without `files` it has one module, of the package's name, with `VERSION`."""
        stem, wheel = f"{name.replace('-', '_')}-{version}", io.BytesIO()
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        contents = {
            **(files or {f"{name.replace('-', '_')}.py": f"VERSION = {version!r}\n"}),
            f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        record = f"{stem}.dist-info/RECORD"
        contents[record] = "".join(f"{path},,\n" for path in [*contents, record])
        with zipfile.ZipFile(wheel, "w") as archive:
            for path, text in contents.items():
                archive.writestr(path, text)
        self.add_file(name, f"{stem}-{tag}.whl", wheel.getvalue(), contents[f"{stem}.dist-info/METADATA"])
        return wheel.getvalue()

    def add_file(self, name, filename, data, metadata=""):
        def download():
            self.flowing.wait(60)
            return data

        offer = ' data-core-metadata="true"' if metadata else ""
        self._links.setdefault(name, []).append(f'<a href="/files/{filename}"{offer}>{filename}</a>')
        self._serve(f"/simple/{name}/", lambda: "\n".join(self._links[name]))
        self._serve(f"/files/{filename}", download)
        self._serve(f"/files/{filename}.metadata", lambda: metadata)

    def withdraw(self, name):
        self._links[name].clear()

    def downloads(self):
        return [seen.path.rpartition("/")[2] for seen in self.requests if seen.path.endswith(".whl")]

    def stop(self):
        self.flowing.set()
        super().stop()

    def _serve(self, path, body):
        def answer(seen):
            wanted = f"Basic {base64.b64encode(self._login.encode()).decode()}"
            if self._login and seen.headers.get("authorization") != wanted:
                return 401, "", {}
            return 200, body(), {"Content-Type": "text/html", "Cache-Control": "no-cache"}

        self.routes[path] = answer


def _tls_context(ca_file):
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)

    def certificate(subject, subject_key, extension):
        names = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Private CA", subject))
        builder = x509.CertificateBuilder(
            *names, subject_key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        signed = builder.add_extension(extension, critical=True).sign(ca_key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    ca_file.write_bytes(certificate("Private CA", ca_key, x509.BasicConstraints(ca=True, path_length=None)))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    chain = ca_file.with_name("index.pem")
    chain.write_bytes(certificate("index", key, address) + secret)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(chain)
    return context
