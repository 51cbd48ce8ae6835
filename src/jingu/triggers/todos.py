"""The owner's to-do list, with its tool and its command."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from typing_extensions import TypedDict

from jingu.agent.records import Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.errors import Invalid, NotFound, TooLarge
from jingu.platform.language import mark, tr
from jingu.platform.schedules import format_time, parse_time
from jingu.platform.store import Collection, Page, Range
from jingu.platform.values import clip, fingerprint

RANKS = range(1, 6)
DEFAULT_RANK = 3
_MAX_CHARS = 1000
_MAX_LISTED = 30
_SEARCHED = 1000
_NEVER = 10**11
_USAGE = mark(
    "/todo lists them. Also: /todo add TEXT, /todo done 2, /todo top 2, /todo rank 2 5, /todo due 2 friday"
)


class Todo(TypedDict):
    id: str
    text: str
    rank: int
    """1 is the most urgent, and 5 the least."""
    due: float | None
    state: Literal["open", "closed"]
    created: float
    closed: float
    """0 while it is open."""
    source: str
    private: bool
    """It was added in a private conversation, so it reaches no remote model."""
    tainted: bool
    """Its text may come from outside, so to a model it is data."""
    order: str


TODOS = Collection[Todo](
    "todos",
    ("state", "order", "closed", "source", "private", "tainted"),
    (("state", "order"), ("state", "closed"), ("state", "tainted")),
)


class Todos:
    def __init__(self, platform: Platform, agent: Agent) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._agent = agent

    async def add(
        self,
        text: str,
        *,
        rank: int = DEFAULT_RANK,
        key: str = "",
        source: str = "owner",
        due: float | str | None = None,
        private: bool,
        tainted: bool = False,
    ) -> Todo:
        """Adds a to-do. Calls with the same `key` add only one, even after it is closed."""
        todo: Any = {
            "id": "d" + fingerprint("todo", key)[:9] if key else short_id(),
            **self._validate({"text": text, "rank": rank, "due": due}),
            "state": "open",
            "created": self._clock.now(),
            "closed": 0.0,
            "source": source,
            "private": private,
            "tainted": tainted,
        }
        await self._store.insert(TODOS, _with_sort_key(todo))
        return await self.get(todo["id"])

    async def get(self, id_: str) -> Todo:
        if todo := await self._store.get(TODOS, id_.strip().lower()):
            return todo
        raise NotFound(tr("There is no to-do {id!r}.", id=clip(id_, 60)))

    async def open(self, limit: int = _MAX_LISTED, *, private: bool) -> list[Todo]:
        """Lists open to-dos by rank, due time and age. Private ones are included only with `private`."""
        where: dict[str, Any] = {"state": "open"} | ({} if private else {"private": False})
        return await self._store.find(TODOS, where, order="order", limit=limit)

    async def closed_since(self, moment: float, limit: int = 100) -> list[Todo]:
        """Lists the to-dos closed since a moment, latest first, without private ones."""
        where: dict[str, Any] = {"state": "closed", "closed": Range(gte=moment), "private": False}
        return await self._store.find(TODOS, where, order="closed", descending=True, limit=limit)

    async def page(self, state: str = "open", *, cursor: str | None = None, limit: int = 50) -> Page[Todo]:
        return await self._store.page(
            TODOS, {"state": state}, cursor=cursor, order="order", descending=state == "closed", limit=limit
        )

    async def has_open(self, source: str) -> bool:
        return bool(await self._store.count(TODOS, {"state": "open", "source": source}))

    async def edit(self, id_: str, changes: Mapping[str, Any]) -> Todo:
        """Changes a to-do's `text`, `rank`, `due` or `state`."""
        values, id_ = self._validate(changes), (await self.get(id_))["id"]

        def change(todo: Any) -> Todo | None:
            if todo is None:
                return None
            closed = values.get("state", todo["state"]) == "closed"
            return _with_sort_key(
                {**todo, **values, "closed": (todo["closed"] or self._clock.now()) * closed}
            )

        return await self._store.modify(TODOS, id_, change) or await self.get(id_)

    async def close(self, id_: str) -> Todo:
        return await self.edit(id_, {"state": "closed"})

    async def delete(self, id_: str) -> None:
        await self._store.delete(TODOS, {"id": (await self.get(id_))["id"]})

    async def prune(self, before: float) -> None:
        await self._store.delete(TODOS, {"state": "closed", "closed": Range(lt=before)})

    def line(self, todo: Todo) -> str:
        notes = [tr("rank {rank}", rank=todo["rank"])] * (todo["rank"] != DEFAULT_RANK)
        if todo["due"] is not None:
            notes.append(tr("due {due}", due=format_time(todo["due"], self._platform.zone)))
        return f"{todo['text']} ({', '.join(notes)})" if notes else todo["text"]

    def _validate(self, given: Mapping[str, Any]) -> dict[str, Any]:
        values = dict(given)
        if "text" in values:
            values["text"] = self._platform.mask(" ".join(values["text"].split()))
            if not values["text"]:
                raise Invalid(tr("A to-do needs some text."))
            if len(values["text"]) > _MAX_CHARS:
                raise TooLarge(
                    tr(
                        "A to-do has at most {max_chars:,} characters. Keep a longer text as a note.",
                        max_chars=_MAX_CHARS,
                    )
                )
        if "rank" in values:
            if values["rank"] not in RANKS:
                raise Invalid(tr("A rank is 1 (the most urgent) to 5."))
            values["rank"] = int(values["rank"])
        if "due" in values:
            values["due"] = self._parse_due(values["due"])
        return values

    def _parse_due(self, due: float | str | None) -> float | None:
        if due is None or str(due).strip().lower() in ("", "none"):
            return None
        moment = parse_time(due, self._clock.now(), self._platform.zone) if isinstance(due, str) else due
        if moment is None or not 0 < moment < _NEVER:
            raise Invalid(
                tr("{due!r} is not a time. Try 2027-03-01 09:00, friday or in 2h.", due=clip(str(due), 60))
            )
        return moment

    async def _find_open(self, words: str, private: bool) -> Todo:
        """Finds one open to-do by its id, its place in the list, or words in its text."""
        todos, wanted = await self.open(_SEARCHED, private=private), words.strip().casefold()
        if wanted.isdecimal() and len(wanted) < 5:
            found = todos[int(wanted) - 1 : int(wanted)]
        else:
            found = [todo for todo in todos if wanted in (todo["id"], todo["text"].casefold())][:1]
            found = found or [todo for todo in todos if wanted and wanted in todo["text"].casefold()]
        if len(found) > 1:
            raise Invalid(
                tr("{n} to-dos have those words. Say more, or give its place in the list.", n=len(found))
            )
        if not found:
            raise NotFound(tr("No open to-do matches {words!r}.", words=clip(words, 60)))
        return found[0]

    async def _listing(self, private: bool, *, ids: bool) -> str:
        todos = await self.open(_MAX_LISTED + 1, private=private)
        lines = [
            f"{todo['id'] if ids else n}. {self.line(todo)}" for n, todo in enumerate(todos[:_MAX_LISTED], 1)
        ]
        if len(todos) > _MAX_LISTED:
            lines.append(tr("There are more: jingu todos"))
        return "\n".join(lines) or tr("Nothing to do.")

    async def command(self, argument: str, trigger: Trigger) -> str:
        if trigger.shared:
            return tr("To-dos are not shown in a group. Ask me in our own chat.")
        private = await self._agent.is_private(trigger.conversation)
        verb, rest = [*argument.split(None, 1), "", ""][:2]
        verb = verb.lower()
        if verb in ("", "list", "help") and not rest:
            return tr(_USAGE) if verb == "help" else await self._listing(private, ids=False)
        if verb in ("done", "close", "完成"):
            places = re.findall(r"\d+", rest) if re.fullmatch(r"[\d\s,，、]+", rest) else [rest]
            picked = [await self._find_open(place, private) for place in dict.fromkeys(places)]
            reply = "\n".join(
                [tr("Closed: {text}", text=(await self.close(todo["id"]))["text"]) for todo in picked]
            )
        elif verb in ("top", "rank", "due"):
            which, value = (rest, "1") if verb == "top" else [*rest.split(None, 1), "", ""][:2]
            if not value or (verb != "due" and not (value.isdecimal() and len(value) == 1)):
                raise Invalid(tr(_USAGE))
            changes = {"due": value} if verb == "due" else {"rank": int(value)}
            reply = tr(
                "Now: {line}",
                line=self.line(await self.edit((await self._find_open(which, private))["id"], changes)),
            )
        else:
            text = rest if verb == "add" else argument
            todo = await self.add(text, key=trigger.key, source=trigger.source, private=private)
            return tr("Added: {text}", text=todo["text"])
        # The places have moved, and the next command will name one.
        return f"{reply}\n\n{await self._listing(private, ids=False)}"

    async def tools(self, scope: ToolScope) -> Sequence[Tool]:
        if scope.shared:
            return []
        outside = bool(await self._store.outline(TODOS, {"state": "open", "tainted": True}, limit=1))
        do = {"enum": ["add", "list", "edit", "close"]}
        schema = parameters("do", do=do, id="string", text="string", rank="integer", due="string")
        about = "The owner's to-dos. rank: 1 urgent to 5."
        return [Tool("todo", about, schema, self._call, "read", _rate, outside)]

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        given = {name: arguments[name] for name in ("text", "rank", "due") if arguments.get(name)}
        if arguments["do"] == "list":
            return await self._listing(scope.private, ids=True)
        if arguments["do"] == "add":
            text = given.pop("text", "")
            todo = await self.add(
                text, **given, key=scope.call_id, source="agent", private=scope.private, tainted=scope.tainted
            )
            return f"Added {todo['id']}: {self.line(todo)}"
        todo = await self._find_open(arguments.get("id") or given.pop("text", ""), scope.private)
        if arguments["do"] == "close":
            return tr("Closed: {text}", text=(await self.close(todo["id"]))["text"])
        if "text" in given:
            given |= {"private": todo["private"] or scope.private, "tainted": scope.tainted}
        return tr("Now: {line}", line=self.line(await self.edit(todo["id"], given)))


async def _rate(arguments: Arguments, scope: ToolScope) -> Risk:
    return Risk("read" if arguments["do"] == "list" else "reversible")


def _with_sort_key(todo: Any) -> Todo:
    if todo["state"] == "closed":
        head = f"{todo['closed']:018.6f}"
    else:
        head = f"{todo['rank']}{int(todo['due'] or _NEVER):012d}{todo['created']:018.6f}"
    return cast(Todo, {**todo, "order": head + todo["id"]})
