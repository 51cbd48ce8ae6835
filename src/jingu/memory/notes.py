"""Stores project notes, and mirrors them to Markdown files."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jingu.memory.erasure import Erasure
from jingu.memory.history import LAG_S
from jingu.memory.mirror import MarkdownFile, Mirror
from jingu.memory.records import Note, scope, visible_scopes
from jingu.memory.sentences import clean, one_line
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.search import IndexedCollection, Search, SearchEntry
from jingu.platform.store import Collection, Page, Range
from jingu.platform.values import clip, fingerprint

NOTES = Collection[Note](
    "notes", ("project", "updated", "edition"), (("project",), ("updated",), ("edition",))
)
MAX_BODY = 200_000
OWNER = "owner"
_FRONT = re.compile(r"\A---\n(.*?)\n---(?:\n|\Z)", re.DOTALL)


class Notes:
    def __init__(self, platform: Platform, search: Search) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self.indexed = IndexedCollection(platform, search, NOTES, _entry, lag_s=LAG_S)
        self.folder = platform.home / "notes"
        self._mirror = Mirror(self.folder, self)
        self._synced_at = 0.0

    async def save(
        self,
        project: str,
        title: str,
        body: str,
        tags: Sequence[str] = (),
        *,
        source: str,
        key: str | None = None,
        private: bool,
    ) -> Note:
        """Adds a note. The same `key` replaces the earlier one; an edit by the owner is kept beside it."""
        new = self._new(project, title, body, tags, source, private)
        if key is not None:
            new["id"] = fingerprint("note", key)[:12]
            await self.sync()
            if (old := await self.indexed.get(new["id"])) and old["edited"] and old["body"] != new["body"]:
                copy = fingerprint(old["id"], old["edition"])[:12]
                await self.indexed.insert({**old, "id": copy, "title": f"{old['title']} (your edit)"})

        def replace(old: Note | None) -> Note | None:
            if old and old == new | {
                "created": old["created"],
                "updated": old["updated"],
                "edition": old["edition"],
            }:
                return None
            return {**new, "created": (old or new)["created"]}

        written = await self.indexed.modify(new["id"], replace)
        await self.sync()
        return written or await self.get(new["id"])

    async def edit(self, id_: str, given: Mapping[str, Any]) -> Note:
        """Applies the owner's change to any of `title`, `body`, `tags` and `private`."""
        note = await self._revise((await self.get(id_))["id"], given)
        await self.sync()
        return note

    async def get(self, id_: str) -> Note:
        await self.sync()
        if note := await self.indexed.get(id_.strip().lower()):
            return note
        raise NotFound(f"There is no note {clip(id_, 40)!r}.")

    async def page(self, project: str = "", *, cursor: str | None = None, limit: int = 50) -> Page[Note]:
        """Lists the notes of one project or of all, the most recently changed first."""
        await self.sync()
        where = {"project": project} if project else {}
        return await self._store.page(
            NOTES, where, cursor=cursor, order="edition", descending=True, limit=limit
        )

    async def search(
        self, context: CallContext, text: str, *, project: str = "", limit: int = 5
    ) -> list[Note]:
        """Searches one project or all, best first. Private notes are found only in a private context."""
        await self.sync()
        found = await self.indexed.search(
            context,
            text,
            limit=limit * (10 if project else 1),
            scopes=visible_scopes(context.private),
            least=0.5,
        )
        wanted = [note for note, _ in found if project.casefold() in ("", note["project"].casefold())]
        return [for_model(note) for note in wanted[:limit]]

    async def delete(self, id_: str) -> None:
        await self.indexed.delete([(await self.get(id_))["id"]])
        await self.sync()

    async def changed_since(self, moment: float) -> list[Note]:
        """Returns the notes added or changed after `moment`, oldest first, without private ones."""
        await self.sync()
        found = await self._store.find(NOTES, {"updated": Range(gt=moment)}, order="updated", limit=1000)
        return [for_model(note) for note in found if not note["private"]]

    async def recent(self, limit: int) -> list[Note]:
        found = await self._store.find(NOTES, order="updated", descending=True, limit=limit)
        return [for_model(note) for note in found]

    async def hide(self, erasure: Erasure) -> None:
        """Hides a forgotten value from models. The notes are the owner's own, so their text is not edited."""

        def mark(note: Note | None) -> Note | None:
            if note and (
                found := erasure.passages_in("\n".join([note["title"], note["body"], *note["tags"]]))
            ):
                return {**note, "hidden": sorted({*note.get("hidden", []), *found})}
            return None

        await self.sync()
        for id_ in await self.versions():
            await self.indexed.modify(id_, mark)
        await self.sync()

    async def sync(self) -> None:
        self._synced_at = self._clock.now()
        await self._mirror.sync()

    def sync_soon(self) -> None:
        """Looks at the files in the background, at most once a minute."""
        if self._clock.now() - self._synced_at > 60:
            self._synced_at = self._clock.now()
            self._platform.tasks.spawn("mirroring notes", self.sync())

    async def versions(self) -> Mapping[str, str]:
        return {row["id"]: row["edition"] for row in await self._store.outline(NOTES, limit=1_000_000)}

    async def render(self, id_: str) -> MarkdownFile | None:
        if not (note := await self.indexed.get(id_)):
            return None
        front = f"tags: {json.dumps(note['tags'], ensure_ascii=False)}\n" if note["tags"] else ""
        front += "private: true\n" if note["private"] else ""
        text = (f"---\n{front}---\n" if front else "") + f"# {note['title']}\n\n{note['body']}\n"
        return MarkdownFile(note["project"], note["title"], text)

    async def take(self, id_: str | None, markdown: MarkdownFile) -> tuple[str, str] | None:
        # An editor may empty a file for a moment while it saves.
        if not markdown.text.strip():
            return None
        given = _parse(markdown)
        if id_:
            note = await self._revise(id_, given)
        else:
            new = self._new(markdown.folder, source=OWNER, **{"private": False, **given})
            note = await self.indexed.modify(new["id"], lambda _: new) or new
        return note["id"], note["edition"]

    async def _revise(self, id_: str, given: Mapping[str, Any]) -> Note:
        def change(old: Note | None) -> Note:
            if old is None:
                raise NotFound(f"There is no note {id_!r}.")
            now = {**old, **given}
            new = self._new("", now["title"], now["body"], now["tags"], old["source"], now["private"])
            new["hidden"] = old.get("hidden", [])
            return {**new, "id": id_, "project": old["project"], "created": old["created"], "edited": True}

        note = await self.indexed.modify(id_, change)
        assert note is not None
        return note

    def _new(
        self, project: str, title: str, body: str, tags: Sequence[str], source: str, private: bool
    ) -> Note:
        if len(body) > MAX_BODY:
            raise Invalid(f"A note has at most {MAX_BODY:,} characters.")
        if not title.strip():
            raise Invalid("A note needs a title.")
        mask, now = self._platform.mask, self._clock.now()
        labels = (clean(one_line(tag).lstrip("#"), mask, 60) for tag in tags)
        return {
            "id": short_id(),
            "project": clean(one_line(project), mask, 100),
            "title": clean(one_line(title), mask, 200),
            "body": clean(body.replace("\r\n", "\n"), mask, 2 * MAX_BODY),
            "tags": list(dict.fromkeys(filter(None, labels)))[:30],
            "source": source,
            "created": now,
            "updated": now,
            "private": private,
            "edited": source == OWNER,
            "edition": "",
        }


def for_model(note: Note) -> Note:
    """Returns a note without its forgotten passages."""
    hidden = note.get("hidden")
    return Erasure("", hidden).apply(note) if hidden else note


def _parse(markdown: MarkdownFile) -> dict[str, Any]:
    import yaml

    text, details = markdown.text, {}
    if front := _FRONT.match(text):
        try:
            read = yaml.load(front[1], yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            read = None
        if isinstance(read, dict):
            details = {name.lower(): value for name, value in read.items()}
            # Front matter that says more than this reads stays in the text.
            if details.keys() <= {"tags", "private", "title"}:
                text = text[front.end() :]
    tags, title = details.get("tags", []), details.get("title")
    if heading := re.match(r"\s*# +(\S.*)\n?", text):
        title, text = heading[1], text[heading.end() :]
    given: dict[str, Any] = {
        "title": title if isinstance(title, str) and title.strip() else markdown.name,
        "body": text,
        "tags": [tag for tag in (tags.split(",") if isinstance(tags, str) else tags) if isinstance(tag, str)],
    }
    if "private" in details:
        given["private"] = str(details["private"]).lower() not in ("false", "no", "off")
    return given


def _entry(note: Note) -> SearchEntry:
    head = " ".join([note["title"], note["project"], *note["tags"]])
    return SearchEntry(head, note["body"], scope(note["private"]), note["private"])
