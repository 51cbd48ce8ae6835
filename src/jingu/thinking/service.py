"""Schedules thinking, limits its spending, and interrupts it when the owner writes."""

from __future__ import annotations

import asyncio
import random
from collections import Counter
from collections.abc import Coroutine
from datetime import timedelta
from typing import Any

from typing_extensions import TypedDict

from jingu.agent.records import EXPLORATION, Task, routine_conversation
from jingu.agent.service import Agent
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE, first_id_at, time_of
from jingu.platform.language import tr, tr_count
from jingu.platform.messaging.messages import Origin
from jingu.platform.models import CapReached, ModelError, Models
from jingu.platform.models.spend import Unit
from jingu.platform.store import Range
from jingu.platform.values import clip, fingerprint
from jingu.proactive.choices import THINKING, Choices, Progress, load_choices
from jingu.proactive.day import Day
from jingu.proactive.settings import RoutineSettings
from jingu.proactive.text import section, text_blocks, titled_message
from jingu.proactive.timetable import RoutineTime, read_routine_time, read_setting
from jingu.thinking.journal import Journal, Thought
from jingu.thinking.questions import Question, Questions
from jingu.thinking.thinker import NOTHING_NEW, Thinker

THINK = "think"
_IDLE_S, _THOUGHT_S, _REVIEW_S = 30 * MINUTE, (15 * MINUTE, 30 * MINUTE), 3 * HOUR
_IDLE_TO_EXPLORE_S, _EXPLORE_S = HOUR, 2 * HOUR
_SHARE_OF_THE_GENERAL_CAP = 0.5
_POLL_S = 1.0
"""How often a thought under way looks whether the owner has written to another server."""


class Allowance(TypedDict):
    cost: float
    unpriced_tokens: int
    cap_usd: float
    cap_tokens: int


class Thinking:
    def __init__(self, platform: Platform, models: Models, memory: Memory, agent: Agent, day: Day) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._models, self._agent, self._settings = models, agent, platform.env.load(RoutineSettings)
        self._summary_at = read_setting(platform, "JINGU_THINKING_SUMMARY_AT", self._settings.summary_at)
        self.journal, self.questions = Journal(platform), Questions(platform)
        self._thinker = Thinker(platform, models, memory, agent, self.journal, self.questions, day)
        self._progress = Progress(platform.store, THINKING)
        self._interrupted_at = 0.0
        self._active: asyncio.Task[Any] | None = None

    async def allowance(self) -> Allowance:
        """Returns today's spending and caps."""
        spent = (await self._models.spend.days(1))[0]["by_purpose"].get(THINKING)
        caps = await self.daily_caps()
        return {
            "cost": spent["cost"] if spent else 0.0,
            "unpriced_tokens": spent["unpriced_tokens"] if spent else 0,
            "cap_usd": caps["cost"],
            "cap_tokens": int(caps["unpriced_tokens"]),
        }

    async def queue(self) -> list[Question]:
        return await self.questions.open()

    def summary_time(self, choices: Choices) -> RoutineTime:
        chosen = choices.get("times", {}).get(THINKING)
        return read_routine_time(self._platform, chosen) if chosen else self._summary_at

    async def think_now(self) -> str:
        """Produces one short thought on request. It counts against thinking's cap."""
        async with self._platform.leases.hold("thinking:now"):
            thought = await self._thinker.think(self._clock.now())
        result = tr("There is nothing to think about.")
        if thought:
            result = "\n".join(
                [thought["title"], thought["text"], tr("What to do: {action}", action=thought["action"])]
            )
        await self._progress.set(ran=self._clock.now(), result=result)
        return result

    async def reschedule(self) -> None:
        """Queues thinking's jobs if it is on, and interrupts it if it is off."""
        if THINKING in (await load_choices(self._store))["on"]:
            for key in ("next", "summary"):
                await self._platform.jobs.enqueue(THINK, key)
        else:
            self.interrupt()

    async def prune(self, before: float) -> None:
        """Deletes old thoughts and questions, and queues the jobs again in case a crash lost one."""
        await self.journal.prune(self._clock.now() - self._settings.thought_days * DAY)
        await self.questions.prune()
        await self.reschedule()

    async def daily_caps(self) -> dict[Unit, float]:
        own, general, share = self._settings, self._models.settings, _SHARE_OF_THE_GENERAL_CAP
        part = 0.5 ** (await load_choices(self._store))["thrift"]
        return {
            "cost": part * min(own.cap_usd, share * general.cap_usd),
            "unpriced_tokens": part * min(own.cap_tokens, share * general.cap_tokens),
        }

    def interrupt(self) -> None:
        self._interrupted_at = self._clock.now()
        if self._active:
            self._active.cancel()

    async def on_message(self, _: Task) -> None:
        self.interrupt()

    async def _idle_since(self, choices: Choices) -> float:
        """Returns when the owner last wrote to any server, or now if thinking is off."""
        last = await self._agent.tasks.from_owner(Range(), 1, latest=True)
        written = min(time_of(last[0]["order"]), last[0]["updated"]) if last else 0.0
        return max(self._interrupted_at, written, choices["on"].get(THINKING, self._clock.now()))

    async def think_when_due(self, key: str, _: dict[str, Any]) -> float | None:
        choices, stored = await load_choices(self._store), await self._progress.get()
        if key == "summary":
            due = await self._summarise(choices, stored)
        elif stored.get("exploring"):
            # The server restarted during an exploration.
            await self._explore(**stored["exploring"])
            return 0.0
        else:
            due = await self._step(choices, stored) if THINKING in choices["on"] else None
        return None if due is None else max(0.0, due - self._clock.now())

    async def _step(self, choices: Choices, stored: dict[str, Any]) -> float:
        """Does the piece of work that is most overdue, and returns when to run again.

        The next time is stored before the work, so that neither a failure nor a crash repeats it at once.
        """
        now, slower, idle = self._clock.now(), 2 ** choices["thrift"], await self._idle_since(choices)
        if not self._models.available(private=False):
            await self._progress.set(result="Thinking needs a model. Run `jingu init` to set one up.")
            return now + HOUR
        today = self._platform.local_time(now).date()
        if stored.get("refused") == await self._budget_key():
            return self._platform.midnight(today + timedelta(1))
        week = self._platform.midnight(today - timedelta(today.weekday()))
        due = {
            "thought": stored.get("thought_at", 0) + stored.get("pause", 0) * slower,
            "review": stored.get("review_at", choices["on"][THINKING]) + _REVIEW_S * slower,
            "distil": stored.get("distil_at", 0) + HOUR
            if stored.get("week", 0) < week
            else week + 7 * DAY + HOUR,
        }
        if choices["topics"]:
            due["explore"] = max(stored.get("explore_at", 0) + _EXPLORE_S * slower, idle + _IDLE_TO_EXPLORE_S)
        what = min(due, key=due.__getitem__)
        if (start := max(due[what], idle + _IDLE_S)) > now:
            return start
        values: dict[str, Any] = {f"{what}_at": now}
        if what == "explore":
            turn = stored.get("turn", 0)
            topic = choices["topics"][turn % len(choices["topics"])]
            exploring = {"key": f"explore:{self._clock.new_id()}", "topic": topic, "began": now}
            await self._progress.set(**values, turn=turn + 1, exploring=exploring)
            await self._explore(exploring["key"], topic, now)
        elif what == "distil":
            await self._progress.set(**values)
            if await self._run_interruptibly(self._thinker.distil(week), now):
                await self._progress.set(week=week)
        elif what == "review":
            await self._progress.set(**values)
            await self._run_interruptibly(self._thinker.review(), now)
        else:
            await self._progress.set(**values, pause=random.uniform(*_THOUGHT_S))
            await self._run_interruptibly(self._think(choices["on"][THINKING]), now)
        return now

    async def _budget_key(self) -> str:
        """Identifies the day and its caps. After a cap is reached, thinking pauses until this changes."""
        today, general = self._platform.today(), self._models.settings
        return fingerprint(f"{today:%F}", await self.daily_caps(), general.cap_usd, general.cap_tokens)

    async def _think(self, since: float) -> Thought | None:
        budget = await self._budget_key()
        try:
            return await self._thinker.think(since)
        except CapReached:
            await self._progress.set(refused=budget)
            raise

    async def _explore(self, key: str, topic: str, began: float) -> None:
        if not await self._run_interruptibly(self._thinker.explore(key, topic), began):
            await self._agent.cancel(routine_conversation(EXPLORATION), actor="jingu")
            await self._thinker.record_no_finding(key, topic, "It stopped because you came back.")
        await self._progress.set(exploring=None)

    async def _run_interruptibly(self, work: Coroutine[Any, Any, Thought | None], began: float) -> bool:
        """Runs the work unless the owner writes or switches thinking off. Returns whether it finished."""
        if await self._idle_since(await load_choices(self._store)) > began:
            work.close()
            return False
        self._active = active = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([active], timeout=_POLL_S))[0]:
                if await self._idle_since(await load_choices(self._store)) > began:
                    active.cancel()
        finally:
            self._active = None
            active.cancel()
            await asyncio.wait([active])
        if active.cancelled():
            return False
        try:
            if thought := active.result():
                await self._progress.set(ran=self._clock.now(), result=thought["title"])
        except ModelError as error:
            await self._progress.set(ran=self._clock.now(), result=str(error))
            return False
        return True

    async def _summarise(self, choices: Choices, stored: dict[str, Any]) -> float | None:
        """Sends the daily summary when it is due. It uses no model, so it works with the cap used up."""
        now, since = self._clock.now(), choices["on"].get(THINKING)
        time = self.summary_time(choices)
        thoughts = await self.journal.after(stored.get("summarised", first_id_at(0)), 500)
        if since is None and not thoughts:
            return None
        if thoughts and time.next_after(thoughts[-1]["at"]) <= now:
            if any(thought["worth"] for thought in thoughts):
                blocks = text_blocks(*_summary(thoughts, await self.allowance()))
                await self._platform.outbox.post(
                    f"thinking:{thoughts[-1]['id']}",
                    titled_message(tr("While you were away"), *blocks),
                    quotable=True,
                    origin=Origin(
                        source=THINKING, private=False, outside=any(t["tainted"] for t in thoughts)
                    ),
                )
            await self._progress.set(summarised=thoughts[0]["order"])
        return time.next_after(now)


def _summary(thoughts: list[Thought], today: Allowance) -> list[str]:
    own = sorted((t for t in thoughts if t["worth"] and t["kind"] != EXPLORATION), key=lambda t: -t["worth"])
    outcomes = Counter((t["question"], _outcome(t)) for t in reversed(thoughts) if t["kind"] == EXPLORATION)
    explored = [
        f"{clip(topic, 60)}: {how}" + tr(" ({n} times)", n=n) * (n > 1)
        for (topic, how), n in outcomes.items()
    ]
    spent = [f"${today['cost']:.2f}"] if today["cost"] else []
    if today["unpriced_tokens"]:
        spent.append(tr("{n:,} tokens", n=today["unpriced_tokens"]))
    best = [f"{thought['title']}: {clip(thought['action'], 160)}" for thought in own[:3]]
    return [
        section(tr_count(len(own), "{n} thought", "{n} thoughts"), best),
        section(tr("Explored"), explored),
        tr(
            "Spent today: {spent}. Read on with `jingu thoughts`, or say /thinking less.",
            spent=" + ".join(spent) or "$0",
        ),
    ]


def _outcome(exploration: Thought) -> str:
    if exploration["worth"]:
        return tr("reported")
    return tr("nothing new") if exploration["text"] == NOTHING_NEW else tr("did not finish")
