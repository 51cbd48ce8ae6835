"""The morning brief, the nudges and the weekly review."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from jingu.memory import Memory
from jingu.memory.sentences import one_line
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import as_text
from jingu.platform.models import ModelError, Models
from jingu.platform.values import clip
from jingu.proactive.owner_messages import recent_messages, unresolved
from jingu.proactive.text import DATA_RULE, section, text_blocks, titled_message
from jingu.routines.notes import NIGHTLY
from jingu.routines.records import ROUTINE_CONTEXT, Run
from jingu.triggers.todos import DEFAULT_RANK, Todo, Todos

Upcoming = Callable[[float], Awaitable[Sequence[Mapping[str, Any]]]]

REVIEW = "review"
_WEEK = 7 * DAY
_STALE_S = 3 * DAY
_MAX_NUDGES = 5
_MAX_TODOS = 1000
_REVIEW_PROMPT = (
    "Write the owner's weekly review in Markdown, in under 250 words: what got done, what stalled, "
    f"and a plan of at most five points for next week. Use only the facts given. {DATA_RULE}"
)


class Agenda:
    def __init__(
        self, platform: Platform, models: Models, memory: Memory, todos: Todos, upcoming: Upcoming
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._models, self._notes, self._todos, self._upcoming = models, memory.notes, todos, upcoming

    async def brief(self, run: Run) -> str:
        now = self._clock.now()
        today = self._platform.local_time(now)
        midnight = self._platform.midnight(today.date() + timedelta(1))
        todos = await self._todos.open(_MAX_TODOS, private=False)
        due = [todo for todo in todos if todo["due"] is not None and todo["due"] < midnight]
        filed = [n for n in await self._notes.changed_since(now - DAY) if n["source"] == NIGHTLY]
        blocks = text_blocks(
            _section("Today", await self._upcoming_lines(midnight, "%H:%M"), 10),
            _section("Due", [self._line(todo) for todo in due], 10),
            _section("To do", [self._line(todo) for todo in todos if todo not in due], 10),
            _section("Waiting for your answer", [_question(d) for d in await self._decisions()], 5),
            _section("New notes", [note["title"] for note in filed], 5),
        )
        if not blocks:
            return "Nothing is due, open or coming today."
        brief = titled_message(f"Morning brief, {today:%A %Y-%m-%d}", *blocks)
        await run.send(brief)
        return as_text(brief)

    async def nudges(self, run: Run) -> str:
        """Reminds the owner of each open item once. A to-do with a new due time counts as a new item."""
        now, open_items = self._clock.now(), {}
        for todo in await self._todos.open(_MAX_TODOS, private=False):
            stale = todo["rank"] <= DEFAULT_RANK and now - todo["created"] > _STALE_S
            overdue = stale if todo["due"] is None else todo["due"] < now
            if overdue:
                open_items[f"{todo['id']}:{todo['due']}"] = self._line(todo)
        for decision in await self._decisions():
            if now - decision["at"] > DAY:
                open_items[decision["id"]] = _question(decision)
        for message in unresolved(await recent_messages(self._store, now - _WEEK)):
            if message.text and now - message.at > 3 * HOUR:
                open_items[message.id] = (
                    f"{'Not answered' if message.failed else 'Put off'}: {message.line(160)}"
                )
        # One that drops out of sight for a while is still remembered for a month.
        stored: dict[str, float] = (await run.progress.get()).get("nudged", {})
        nudged = {
            key: now if key in open_items else at
            for key, at in stored.items()
            if key in open_items or now - at < 30 * DAY
        }
        new = [key for key in open_items if key not in nudged][:_MAX_NUDGES]
        text = "\n".join(f"- {open_items[key]}" for key in new)
        if new:
            await run.send(titled_message("Still open", *text_blocks(text)))
        await run.progress.set(nudged=nudged | dict.fromkeys(new, now))
        return text or "Nothing new is left open."

    async def review(self, run: Run) -> str:
        now = self._clock.now()
        notes = [note for note in await self._notes.changed_since(now - _WEEK) if note["source"] != REVIEW]
        done = await self._todos.closed_since(now - _WEEK)
        todos = await self._todos.open(_MAX_TODOS, private=False)
        lists = [
            _section("Done", [clip(todo["text"], 160) for todo in done], 15),
            _section("Notes", [clip(note["title"], 100) for note in reversed(notes)], 15),
            _section("Still to do", [self._line(todo) for todo in todos], 15),
            _section("Next week", await self._upcoming_lines(now + _WEEK, "%a %H:%M"), 10),
        ]
        messages = await recent_messages(self._store, now - _WEEK, 200)
        lines = [message.line(160) for message in messages if message.text]
        sample = section("Some of the owner's messages", lines[:: len(lines) // 25 + 1])
        facts = "\n\n".join(filter(None, lists))
        written = await self._write_review(f"{facts}\n\n{sample}".strip()) if any(lists[:2]) or sample else ""
        if not (written or any(lists[:3])):
            return "There is nothing to review."
        title = f"Week to {self._platform.local_time(now):%Y-%m-%d}: review and plan"
        await self._notes.save(
            "Reviews", title, written or facts, ["review"], source=REVIEW, key=run.key, private=False
        )
        await run.send(
            titled_message(title, {"style": "markdown" if written else "text", "text": written or facts})
        )
        return written or facts

    async def _write_review(self, facts: str) -> str:
        """Asks a model to write the review. Returns '' if none answers, and the plain lists are sent."""
        try:
            return (await self._models.ask(ROUTINE_CONTEXT, "strong", _REVIEW_PROMPT, facts)).text.strip()
        except ModelError:
            return ""

    async def _decisions(self) -> list[Decision]:
        """Returns the open decisions that a digest may show. The others may belong to a private chat."""
        found = await self._platform.decisions.oldest_open(50)
        return [decision for decision in found if await self._platform.notices.has_decision(decision["id"])]

    async def _upcoming_lines(self, until: float, shown: str) -> list[str]:
        return [
            f"{self._platform.local_time(i['at']):{shown}} {clip(one_line(i['title']), 120)}"
            for i in await self._upcoming(until)
        ]

    def _line(self, todo: Todo) -> str:
        return self._todos.line({**todo, "text": clip(todo["text"], 300)})


def _question(decision: Decision) -> str:
    return f"{clip(one_line(decision['question']), 160)} (jingu decisions {decision['id']})"


def _section(heading: str, lines: list[str], most: int) -> str:
    if len(lines) > most:
        lines = [*lines[:most], f"and {len(lines) - most:,} more"]
    return section(heading, lines)
