"""A package index on loopback, with tiny wheels built on the spot."""

import base64
import io
import threading
import zipfile

from tests.standins.web import WebService


class PackageIndex(WebService):
    """`simple` is the index's URL. With `ca_file` it speaks HTTPS, and writes its authority's certificate there.

    Downloads wait while `flowing` is clear. With `login` (`user:password`), other requests get 401.
    """

    def __init__(self, ca_file=None, login=""):
        super().__init__(ca_file)
        self.flowing, self._login, self._links = threading.Event(), login, {}
        self.flowing.set()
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
