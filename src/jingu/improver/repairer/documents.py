"""The texts that the repairer can read and search: the version's files, and each part of a visible example."""

from __future__ import annotations

import json
import re
from base64 import b64decode
from collections.abc import Mapping
from itertools import islice
from typing import Any

from jingu.improver.repairer.examples import Examples
from jingu.judge.prompts import fenced, page_of, quote_page
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.media import Unreadable, read_document
from jingu.platform.store.blobs import Blobs
from jingu.platform.values import clip, show
from jingu.skills.execution.replay import Replay
from jingu.skills.files.run_files import files_in
from jingu.skills.records import Call, Folder

READ_CHARS, MOST_READ_CHARS = 6000, 30_000
_FILE_CHARS = 50_000_000
_MOST_MATCHES, _MATCHES_EACH, _CONTEXT_CHARS = 12, 4, 200

Document = str | bytes | Mapping[str, Any]
"""A text, a binary HTTP body, or a stored file. The last two become text when they are first read."""


class Documents:
    def __init__(self, blobs: Blobs, sources: Mapping[str, str], folder: Folder, examples: Examples) -> None:
        self._blobs, self._sources, self._examples = blobs, sources, examples
        self._documents: dict[str, Document] = {file["path"]: file for file in folder["files"]}
        self._documents.update(sources)
        self._indexed: set[str] = set()

    def keep_try(self, replay: Replay) -> None:
        """Makes the last try's result readable under `try/`."""
        self._documents = {
            name: item for name, item in self._documents.items() if not name.startswith("try/")
        }
        self._add_result("try", replay)

    async def read(self, name: str, offset: int, length: int) -> str:
        """Returns a part of a text. For an example's name, lists its texts."""
        names = self._names(name)
        if name not in names and len(names) > 1:
            return f"Read one of these: {show(names, 4000)}"
        name = name if name in names else names[0]
        text = await self._text(name)
        start = max(0, offset if offset >= 0 else len(text) + offset)
        part = text[start : start + max(1, min(length, MOST_READ_CHARS))]
        label = f"{show(name)}, characters {start} to {start + len(part)} of {len(text)}"
        return f"{label}:\n{fenced(part, '')}" if name in self._sources else quote_page(label, part)

    async def search(self, wanted: str, within: str) -> str:
        """Returns the places where a text occurs, in any letter case."""
        if not wanted:
            raise Invalid("Give the `text` to find.")
        names, pattern = self._names(within), re.compile(re.escape(wanted), re.IGNORECASE)
        lines, room = [], _MOST_MATCHES
        for name in names:
            text = await self._text(name)
            if not (total := sum(1 for _ in pattern.finditer(text))):
                continue
            lines.append(f"{show(name)}: {total} found.")
            for match in islice(pattern.finditer(text), min(room, _MATCHES_EACH) if names[1:] else room):
                around = text[max(0, match.start() - _CONTEXT_CHARS) : match.end() + _CONTEXT_CHARS]
                lines.append(quote_page(f"At offset {match.start()}", around))
                room -= 1
        return "\n".join(lines[: 5 * _MOST_MATCHES]) or "Not found."

    def _names(self, prefix: str) -> list[str]:
        for example in self._examples.by_name.values():
            if example.name not in self._indexed:
                self._indexed.add(example.name)
                self._add_value(f"{example.name}/input", example.scenario["input"])
                if example.case and "expected" in example.case:
                    self._add_value(f"{example.name}/expected", example.case["expected"])
                self._add_result(example.name, example.before)
                for number, call in enumerate(example.scenario["calls"], 1):
                    self._add_call(example.name, number, call)
        folder = f"{prefix.rstrip('/')}/"
        names = [name for name in self._documents if not prefix or name == prefix or name.startswith(folder)]
        if not names:
            known = [*self._examples.by_name, *self._sources]
            raise Invalid(f"There is no {show(prefix)}. Start from one of these: {show(known, 2000)}")
        return names

    def _add_result(self, prefix: str, replay: Replay) -> None:
        if failure := replay.outcome.failure:
            self._documents[f"{prefix}/error"] = f"{failure.type}: {failure.message}\n{failure.traceback}"
        else:
            self._add_value(f"{prefix}/output", replay.outcome.output)
        if replay.outcome.printed:
            self._documents[f"{prefix}/printed"] = replay.outcome.printed

    def _add_value(self, name: str, value: Any) -> None:
        self._documents[name] = _as_text(value)
        for file in files_in(value):
            self._documents[f"{name}/{file['name']}"] = file

    def _add_call(self, prefix: str, number: int, call: Call) -> None:
        answer = call.get("value", call.get("error"))
        request = {"capability": call["capability"], **call["args"]}
        body: Document = _as_text(answer)
        if call["capability"] == "http" and "value" in call:
            request["response"] = {key: call["value"].get(key) for key in ("status", "headers", "url")}
            page = page_of(call)
            body = b64decode(call["value"].get("base64", "")) if page is None else page
        self._documents[f"{prefix}/request/{number}"] = _as_text(request)
        self._documents[f"{prefix}/response/{number}"] = body

    async def _text(self, name: str) -> str:
        document = self._documents[name]
        if isinstance(document, str):
            return document
        try:
            data = document if isinstance(document, bytes) else await self._blobs.read(document["sha256"])
            text = await read_document(name, data, _FILE_CHARS)
        except (Unreadable, NotFound) as error:
            text = f"({clip(str(error), 300)} Open it in a snippet, with the tool `try`.)"
        self._documents[name] = text
        return text


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
