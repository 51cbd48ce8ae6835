"""Stores thoughts, and mirrors them to one Markdown file a day and an index."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal, get_args

from typing_extensions import TypedDict

from jingu.memory.erasure import Erasure
from jingu.memory.mirror import MarkdownFile, Mirror
from jingu.memory.sentences import one_line
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.search.keywords import best
from jingu.platform.store import Collection, Page, Range
from jingu.platform.values import clip, fingerprint

Kind = Literal["thought", "review", "exploration"]
State = Literal["watching", "to_distil", "distilled"]
STATES: tuple[State, ...] = get_args(State)
_INDEX = "index"
_INDEXED = 100
_RECENT = 100


class Thought(TypedDict):
    id: str
    order: str
    at: float
    day: str
    kind: Kind
    source: str
    """What prompted it."""
    question: str
    title: str
    text: str
    action: str
    """What to do about it."""
    tags: list[str]
    links: list[str]
    """Earlier thoughts."""
    worth: int
    """1 to 5, by the model's own account. 0 if it had nothing to say."""
    state: State
    tainted: bool
    """It may hold text from outside, so it never goes to long-term memory."""
    trace_id: str


THOUGHTS = Collection[Thought](
    "thoughts",
    ("order", "at", "day", "kind", "state"),
    (("order",), ("day", "state"), ("state", "order"), ("kind", "order")),
)


def thought_id(key: str) -> str:
    """Derives a thought's id from its subject's key, so that a subject is thought about only once."""
    return "h" + fingerprint("thought", key)[:9]


class Journal:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self.folder = platform.home / "thoughts"
        self.sync = Mirror(self.folder, self).sync

    async def add(self, key: str, **values: Any) -> Thought:
        now = self._clock.now()
        day = self._platform.local_time(now).date().isoformat()
        thought: Any = {"id": thought_id(key), "order": self._clock.new_id(), "at": now, "day": day}
        thought |= self._platform.mask(values)
        thought["state"] = "to_distil" if thought["worth"] >= 4 and not thought["tainted"] else "watching"
        if not thought["links"]:
            thought["links"] = [last["id"] for last in (await self.page(limit=1)).items]
        await self._store.insert(THOUGHTS, thought)
        await self.sync()
        return await self.get(thought["id"])

    async def has(self, key: str) -> bool:
        return bool(await self._store.count(THOUGHTS, {"id": thought_id(key)}))

    async def get(self, id_: str) -> Thought:
        if thought := await self._store.get(THOUGHTS, id_.strip().lower()):
            return thought
        raise NotFound(f"There is no thought {clip(id_, 40)!r}.")

    async def page(self, state: str = "", *, cursor: str | None = None, limit: int = 50) -> Page[Thought]:
        """Lists thoughts, latest first."""
        if state and state not in STATES:
            raise Invalid(f"A thought's state is one of {', '.join(STATES)}.")
        where = {"state": state} if state else {}
        return await self._store.page(
            THOUGHTS, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    async def after(self, order: str, limit: int, **where: Any) -> list[Thought]:
        """Returns the thoughts made after `order`, latest first."""
        where["order"] = Range(gt=order)
        return await self._store.find(THOUGHTS, where, order="order", descending=True, limit=limit)

    async def related(self, text: str, parent: str, *, tainted: bool) -> list[Thought]:
        """Returns up to three recent thoughts on the subject. Tainted ones are included only if `tainted`."""
        recent = {
            t["id"]: t for t in await self.after("", _RECENT) if t["worth"] and (tainted or not t["tainted"])
        }
        about = {id_: " ".join([t["title"], t["question"], *t["tags"]]) for id_, t in recent.items()}
        found = [parent] * (parent in recent) + (best(text, about, 3) if about else [])
        return [recent[id_] for id_ in dict.fromkeys(found)][:3]

    async def set_state(self, id_: str, state: State) -> None:
        await self._store.update(THOUGHTS, id_, {"state": state})

    async def forget(self, erasure: Erasure) -> None:
        async for thought in self._store.scan(THOUGHTS):
            parts = (thought["question"], f"{thought['title']} {thought['text']}")
            if any(erasure.found_in(part) for part in parts):
                await self._store.delete(THOUGHTS, {"id": thought["id"]})
        await self.sync()

    async def prune(self, before: float) -> None:
        day = self._platform.local_time(before).date().isoformat()
        await self._store.delete(THOUGHTS, {"day": Range(lt=day)})
        await self.sync()

    async def versions(self) -> Mapping[str, str]:
        days: defaultdict[str, list[Any]] = defaultdict(list)
        for group in await self._store.tally(THOUGHTS, {}, by=["day", "state"]):
            days[group.key[0]].append([group.key[1], group.size])
        # A day's file does not show states, so distilling leaves it alone.
        versions = {day: str(sum(size for _, size in states)) for day, states in days.items()}
        return versions | ({_INDEX: fingerprint({day: sorted(s) for day, s in days.items()})} if days else {})

    async def render(self, id_: str) -> MarkdownFile | None:
        if id_ == _INDEX:
            parts = ["# Thoughts"]
            for state in STATES:
                listed = (await self.page(state, limit=_INDEXED)).items
                lines = [f"- {t['day']} {_link(t)} {_tags(t)}".rstrip() for t in listed if t["worth"]]
                parts += [f"## {state.replace('_', ' ').capitalize()}", "\n".join(lines) or "None."]
        else:
            parts = [f"# Thoughts of {id_}"]
            for thought in await self._store.find(THOUGHTS, {"day": id_}, order="order", limit=1000):
                parts += await self._render_thought(thought)
        return MarkdownFile("", id_, "\n\n".join(filter(None, parts)) + "\n")

    async def take(self, id_: str | None, sheet: MarkdownFile) -> tuple[str, str] | None:
        """Ignores the owner's edit of a file. The file is left alone, and the journal continues in a new one."""
        return None

    async def _render_thought(self, thought: Thought) -> list[str]:
        linked = [await self._store.get(THOUGHTS, id_) for id_ in thought["links"]]
        earlier = [found for found in linked if found]
        local = self._platform.local_time(thought["at"])
        return [
            f'<a id="{thought["id"]}"></a>',
            f"## {local:%H:%M} {_escape_markdown(thought['title'])}",
            f"{thought['kind'].capitalize()}, from {thought['source']}. {_tags(thought)}".rstrip(),
            f"> {_escape_markdown(thought['question'])}",
            *(_escape_markdown(paragraph) for paragraph in thought["text"].split("\n")),
            f"Earlier: {', '.join(map(_link, earlier))}" if earlier else "",
            f"**What to do:** {_escape_markdown(thought['action'])}",
        ]


def _escape_markdown(text: str) -> str:
    """Escapes a model's text into one line with no heading, picture or HTML."""
    return re.sub(r"[\\<\[\]]|^[#`~]", r"\\\g<0>", one_line(text))


def _link(thought: Thought) -> str:
    return f"[{_escape_markdown(thought['title'])}]({thought['day']}.md#{thought['id']})"


def _tags(thought: Thought) -> str:
    return " ".join(f"#{tag}" for tag in thought["tags"])
