"""What the editor's form holds, and the publish request that it stands for.

The form is the whole draft. A file is the field `file.PATH`, which names the stored content that it began
as, and `text.PATH` if it can be edited. A file whose text is untouched keeps its very bytes.
"""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from jingu.client.folders import TEXT_MEMBER
from jingu.dashboard import permission_fields
from jingu.dashboard.error_places import Place, place_in
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.store.blobs import Blobs
from jingu.platform.values import clip
from jingu.skills.records import Kind, Permissions, Version
from jingu.skills.sources.folders import DEFAULT_MAIN
from jingu.skills.sources.paths import why_not_allowed

_EDITABLE_FILES, _EDITABLE_BYTES = 100, 512 << 10
"""How much of a skill's other files one form holds."""
STARTERS: dict[Kind, str] = {
    "code": '''\
def run(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())
''',
    "prompt": """\
---
description: Say whether a review is positive or negative.
output: {enum: [positive, negative]}
---
Is this review positive or negative?

{{ review }}
""",
    "playbook": """\
---
description: Say here what it does, and when the agent should use it.
---
1. Write the first step.
""",
}


@dataclass
class DraftFile:
    sha256: str
    """Empty for a file that was begun in the editor."""
    executable: bool = False
    text: str | None = None
    """None if it is not UTF-8 text, or too large to edit."""
    removed: bool = False

    @property
    def origin(self) -> str:
        return f"{self.sha256} x" if self.executable else self.sha256


@dataclass
class Draft:
    name: str
    kind: Kind
    main: str
    base: int
    """The version that it began as, or 0 for a new skill."""
    text: str
    dependencies: str = ""
    files: dict[str, DraftFile] = field(default_factory=dict)
    permissions: Mapping[str, str] = field(default_factory=dict)
    permissions_before: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def blank(cls, kind: Kind) -> Draft:
        return cls("", kind, DEFAULT_MAIN[kind], 0, STARTERS[kind])

    @classmethod
    async def of_version(cls, blobs: Blobs, kind: Kind, version: Version, permissions: Permissions) -> Draft:
        folder, fields = version["folder"], permission_fields.fill(permissions)
        draft = cls(version["skill"], kind, folder["main"], version["number"], version["text"])
        draft.dependencies, draft.permissions, draft.permissions_before = (
            "\n".join(folder["declared"]),
            fields,
            fields,
        )
        draft.files = {
            file["path"]: DraftFile(file["sha256"], file["executable"]) for file in folder["files"]
        }
        room = _EDITABLE_BYTES
        for file in sorted(folder["files"], key=lambda file: file["size"])[:_EDITABLE_FILES]:
            if file["size"] <= room and (text := _editable(await blobs.read(file["sha256"]))) is not None:
                draft.files[file["path"]].text, room = text, room - file["size"]
        return draft

    @classmethod
    def of_form(cls, form: Mapping[str, str], name: str, kind: Kind, main: str) -> Draft:
        base, files = form.get("base", ""), {}
        for path, origin in _named(form, "file.").items():
            sha256, _, mode = origin.partition(" ")
            files[path] = DraftFile(sha256, mode == "x", form.get(f"text.{path}"), f"remove.{path}" in form)
        number = int(base) if base.isdecimal() and len(base) < 10 else 0
        text, dependencies = form.get("text", ""), form.get("dependencies", "")
        return cls(name, kind, main, number, text, dependencies, files, form, _named(form, "before."))

    async def add_file(self, blobs: Blobs, path: str, data: bytes | None) -> None:
        """Adds an uploaded file, in place of any at that path, or for None an empty one."""
        old = self.files.get(path)
        reason = why_not_allowed(path) or (
            "there is one already" if path == self.main or (old and data is None) else ""
        )
        if reason:
            raise Invalid(f"The file {clip(path, 200)!r} cannot be added: {reason}.")
        if data is None:
            self.files[path] = DraftFile("", text="")
        else:
            text = _editable(data) if len(data) <= _EDITABLE_BYTES else None
            self.files[path] = DraftFile(await blobs.put(data), bool(old and old.executable), text)

    async def request(self, blobs: Blobs, permitted: Permissions) -> dict[str, Any]:
        """Returns the body of a publish. Only the permissions that were edited change those now `permitted`."""
        given: dict[str, Any] = {TEXT_MEMBER[self.kind]: self.text, "base_version": self.base, "merge": True}
        if self.kind == "prompt":
            return given
        now, before = (
            permission_fields.read(self.permissions),
            permission_fields.read(self.permissions_before),
        )
        return given | {
            "permissions": {**permitted, **{name: now[name] for name in now if now[name] != before[name]}},
            "dependencies": self.dependencies.splitlines(),
            "files": {
                path: {"sha256": await _store(blobs, file), "executable": file.executable}
                for path, file in self.files.items()
                if not file.removed
            },
        }

    def place(self, path: str | None, line: int | None) -> Place | None:
        """Returns the line that an error names. No `path` means the main file."""
        if not path or path == self.main:
            return place_in(self.main, self.text, line)
        return place_in(path, self.files[path].text, line) if path in self.files else None


def _named(form: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in form.items() if name.startswith(prefix)}


def _editable(data: bytes) -> str | None:
    """Returns the text as a form will send it back, or None if a form cannot hold it."""
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        return None
    return None if "\r" in text or "\0" in text else text


async def _store(blobs: Blobs, file: DraftFile) -> str:
    """Stores an edited file with the line endings and the byte-order mark that it had. Returns its hash."""
    if file.text is None:
        return file.sha256
    old = b""
    with suppress(NotFound):
        old = await blobs.read(file.sha256) if file.sha256 else b""
    if old and _editable(old) == file.text:
        return file.sha256
    text = file.text.replace("\n", "\r\n") if 2 * old.count(b"\r\n") > old.count(b"\n") else file.text
    return await blobs.put(
        text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8", "replace")
    )
