"""The static files: the dashboard's own, and the code editor's from the package that ships them."""

from __future__ import annotations

import hashlib
from importlib import metadata, resources
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_EDITOR = {
    "codemirror.js": "spaday_codemirror/extension/cdn/index.js",
    "codemirror.css": "spaday_codemirror/extension/css/index.css",
}


class Asset(NamedTuple):
    data: bytes
    media_type: str


class Assets:
    def __init__(self) -> None:
        folder = resources.files("jingu.dashboard") / "static"
        self._files = {
            file.name: file for file in folder.iterdir() if PurePosixPath(file.name).suffix in _TYPES
        }
        for package in metadata.distributions(name="spaday-codemirror"):
            self._files |= {name: Path(str(package.locate_file(path))) for name, path in _EDITOR.items()}
        digest = hashlib.sha256()
        for name in sorted(self._files):
            digest.update(self._files[name].read_bytes())
        self.stamp = digest.hexdigest()[:10]
        """Changes with any file, so that browsers can cache them for good."""

    def find(self, name: str) -> Asset | None:
        file = self._files.get(name)
        return Asset(file.read_bytes(), _TYPES[PurePosixPath(name).suffix]) if file else None
