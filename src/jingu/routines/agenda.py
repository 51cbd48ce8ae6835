"""The morning brief, the nudges and the weekly review."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from jingu.memory import Memory
from jingu.memory.sentences import one_line
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR
from jingu.platform.language import tr
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import as_text
from jingu.platform.models import ModelError, Models
from jingu.platform.schedules import format_time
from jingu.platform.values import clip
from jingu.proactive.day import Day
from jingu.proactive.loose_ends import BATCH, find_loose_ends
from jingu.proactive.owner_messages import OwnerMessage, last_messages, recent_messages
from jingu.proactive.text import DATA_RULE, section, text_blocks, titled_message
from jingu.routines.notes import NIGHTLY
from jingu.routines.records import ROUTINE_CONTEXT, Run
from jingu.triggers.todos import DEFAULT_RANK, Todo

REVIEW = "review"
_WEEK = 7 * DAY
_STALE_S = 3 * DAY
_MAX_NUDGES = 5
_MAX_TODOS = 1000
_REVIEW_PROMPT = (
    "Write the owner's weekly review in Markdown, in under 250 words: what got done, what stalled, "
    f"and a plan of at most five points for next week. Use only the facts given. {DATA_RULE}"
)
_BRIEF_PROMPT = (
    "Open the owner's morning brief. The lists of today's events and to-dos are sent below your words, so do not "
    "repeat them. `lead` is at most three sentences on what matters most today: a clash, a deadline, or something "
    "from yesterday's messages or alerts that needs a follow-up. Use only the facts given, with no greeting or "
    "filler, and leave it empty if you have nothing to add. `worth_sending` is false if nothing here needs the "
    f"owner today. {DATA_RULE}"
)


@dataclass
class _Brief:
    worth_sending: bool
    lead: str = ""


class Agenda:
    def __init__(self, platform: Platform, models: Models, memory: Memory, day: Day) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._models, self._notes, self._day, self._todos = models, memory.notes, day, day.todos

    async def brief(self, run: Run) -> str:
        """Sends the day's lists under a model's lead. Only what is not due today can be judged not worth it."""
        now = self._clock.now()
        midnight = self._platform.midnight(self._platform.today() + timedelta(1))
        todos = await self._todos.open(_MAX_TODOS, private=False)
        due = [todo for todo in todos if todo["due"] is not None and todo["due"] < midnight]
        filed = [n for n in await self._notes.changed_since(now - DAY) if n["source"] == NIGHTLY]
        coming, waiting = await self._upcoming_lines(midnight, "%H:%M"), await self._decisions()
        lists = text_blocks(
            _section(tr("Today"), coming, 10),
            _section(tr("Due"), [self._line(todo) for todo in due], 10),
            _section(tr("To do"), [self._line(todo) for todo in todos if todo not in due], 10),
            _section(tr("Waiting for your answer"), [_question(decision) for decision in waiting], 5),
            _section(tr("New notes"), [note["title"] for note in filed], 5),
        )
        day, written = await self._day.describe(), _Brief(worth_sending=True)
        if (lists or day.eventful) and self._models.available(private=False):
            facts = "\n\n".join(
                [day.text, section("New notes", [clip(note["title"], 100) for note in filed[:5]])]
            )
            with suppress(ModelError):
                written = await self._models.ask_for(
                    ROUTINE_CONTEXT, _Brief, "cheap", _BRIEF_PROMPT, facts.strip(), max_tokens=400
                )
        blocks = text_blocks(written.lead.strip()) + lists
        if not blocks or not (coming or due or waiting or written.worth_sending or run.asked):
            return tr("Nothing needs you today.")
        today = format_time(now, self._platform.zone).rpartition(" ")[0]
        brief = titled_message(tr("Morning brief, {day}", day=today), *blocks)
        outside = [
            day.outside,
            *filed,
            *waiting,
            *(todo["tainted"] for todo in todos),
            await self._has_calendar(midnight),
        ]
        await run.send(brief, any(outside))
        return as_text(brief)

    async def nudges(self, run: Run) -> str:
        """Reminds the owner of each open item once. A to-do with a new due time counts as a new item."""
        now, open_items, outside = self._clock.now(), {}, set()
        for todo in await self._todos.open(_MAX_TODOS, private=False):
            stale = todo["rank"] <= DEFAULT_RANK and now - todo["created"] > _STALE_S
            overdue = stale if todo["due"] is None else todo["due"] < now
            if overdue:
                open_items[f"{todo['id']}:{todo['due']}"] = line = self._line(todo)
                outside.update([line] if todo["tainted"] else [])
        for decision in await self._decisions():
            if now - decision["at"] > DAY:
                open_items[decision["id"]] = _question(decision)
                outside.add(_question(decision))
        last = last_messages(await recent_messages(self._store, now - _WEEK))
        ended = [message for message in last if message.text and now - message.at > 3 * HOUR]
        for message in ended:
            if message.failed:
                open_items[message.id] = tr("Not answered: {text}", text=message.line(160))
        for message in await self._put_off(run, [message for message in ended if not message.failed]):
            open_items[message.id] = tr("Put off: {text}", text=message.line(160))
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
            await run.send(
                titled_message(tr("Still open"), *text_blocks(text)),
                any(open_items[key] in outside for key in new),
            )
        await run.progress.set(nudged=nudged | dict.fromkeys(new, now))
        return text or tr("Nothing new is left open.")

    async def _put_off(self, run: Run, messages: list[OwnerMessage]) -> list[OwnerMessage]:
        """Returns the messages that put something off. A model is asked once about each."""
        stored: dict[str, bool] = (await run.progress.get()).get("put_off", {})
        known = {message.id: stored[message.id] for message in messages if message.id in stored}
        new = [message for message in messages if message.id not in known][:BATCH][::-1]
        with suppress(ModelError):
            found = await find_loose_ends(self._models, ROUTINE_CONTEXT, new)
            known |= {message.id: message in found.put_off for message in new}
            await run.progress.set(put_off=known)
        return [message for message in messages if known.get(message.id)]

    async def review(self, run: Run) -> str:
        now = self._clock.now()
        notes = [note for note in await self._notes.changed_since(now - _WEEK) if note["source"] != REVIEW]
        done = await self._todos.closed_since(now - _WEEK)
        todos = await self._todos.open(_MAX_TODOS, private=False)
        lists = [
            _section(tr("Done"), [clip(todo["text"], 160) for todo in done], 15),
            _section(tr("Notes"), [clip(note["title"], 100) for note in reversed(notes)], 15),
            _section(tr("Still to do"), [self._line(todo) for todo in todos], 15),
            _section(tr("Next week"), await self._upcoming_lines(now + _WEEK, "%a %H:%M"), 10),
        ]
        messages = await recent_messages(self._store, now - _WEEK, 200)
        lines = [message.line(160) for message in messages if message.text]
        sample = section("Some of the owner's messages", lines[:: len(lines) // 25 + 1])
        facts = "\n\n".join(filter(None, lists))
        written = await self._write_review(f"{facts}\n\n{sample}".strip()) if any(lists[:2]) or sample else ""
        if not (written or any(lists[:3])):
            return tr("There is nothing to review.")
        title = tr("Week to {day}: review and plan", day=self._platform.today())
        await self._notes.save(
            "Reviews", title, written or facts, ["review"], source=REVIEW, key=run.key, private=False
        )
        await run.send(
            titled_message(title, {"style": "markdown" if written else "text", "text": written or facts}),
            True,
        )
        return written or facts

    async def _write_review(self, facts: str) -> str:
        """Asks a model to write the review. Returns '' if none answers, and the plain lists are sent."""
        prompt = "\n\n".join([await self._day.introduce(), facts])
        try:
            return (await self._models.ask(ROUTINE_CONTEXT, "strong", _REVIEW_PROMPT, prompt)).text.strip()
        except ModelError:
            return ""

    async def _decisions(self) -> list[Decision]:
        """Returns the open decisions that a digest may show. The others may belong to a private chat."""
        found = await self._platform.decisions.oldest_open(50)
        return [decision for decision in found if await self._platform.notices.has_decision(decision["id"])]

    async def _upcoming_lines(self, until: float, shown: str) -> list[str]:
        return [
            f"{self._platform.local_time(i['at']):{shown}} {clip(one_line(i['title']), 120)}"
            for i in await self._day.upcoming(until)
        ]

    async def _has_calendar(self, until: float) -> bool:
        return any(item["outside"] for item in await self._day.upcoming(until))

    def _line(self, todo: Todo) -> str:
        return self._todos.line({**todo, "text": clip(todo["text"], 300)})


def _question(decision: Decision) -> str:
    return f"{clip(one_line(decision['question']), 160)} (jingu decisions {decision['id']})"


def _section(heading: str, lines: list[str], most: int) -> str:
    if len(lines) > most:
        lines = [*lines[:most], tr("and {n:,} more", n=len(lines) - most)]
    return section(heading, lines)
