"""Looks at each trigger's condition when that is due, and claims the firings that it finds."""

from __future__ import annotations

import asyncio
import logging
from typing import Any

from jingu.agent.records import FAULT, OPEN, TASKS, Task
from jingu.agent.tools.presets import Presets
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, MINUTE, iso
from jingu.platform.errors import JinguError
from jingu.platform.network.web import Web
from jingu.platform.store import In, Range
from jingu.platform.values import clip
from jingu.skills.library import Library
from jingu.triggers.calendars import Calendars
from jingu.triggers.firings import MOST_UNDER_WAY, RETRIES, WATCHDOG, Firings, matches
from jingu.triggers.records import RULES, SIGNED, TIMED, Occasion, Rule, Seen
from jingu.triggers.settings import TriggerSettings
from jingu.triggers.thresholds import Thresholds
from jingu.triggers.times import next_by_cron, show_span

log = logging.getLogger(__name__)

TICK, POLL = "time-trigger", "poll-trigger"
"""Two lanes, so that a slow mail server cannot make a timer late."""
_STUCK_AT_ONCE = 20


class Looks:
    def __init__(
        self,
        platform: Platform,
        settings: TriggerSettings,
        firings: Firings,
        library: Library,
        presets: Presets,
        web: Web,
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._settings, self._firings = settings, firings
        self._thresholds = Thresholds(platform, library, presets)
        self._calendars = Calendars(platform, web, settings.morning % 24)
        platform.mask.add(settings.imap_url)

    async def ask(self, rule: Rule) -> None:
        """Has the condition looked at now, and from then on as often as it needs."""
        if rule["state"] == "active" and rule["kind"] not in SIGNED:
            await self._platform.jobs.enqueue(_lane(rule), rule["id"])

    async def resume(self) -> None:
        """Picks up the triggers whose job was lost in a crash, or was timed by another zone or a wrong clock."""
        async for rule in self._store.scan(RULES, {"state": "active"}):
            if self._upset(rule) or not await self._platform.jobs.pending(_lane(rule), rule["id"]):
                await self.ask(rule)

    async def task_ended(self, task: Task) -> None:
        for rule in await self._store.find(RULES, {"follows": task["id"]}):
            await self.ask(rule)

    async def look(self, rule: Rule) -> Seen:
        """Claims nothing. Raises a `JinguError` that names what could not be reached or read."""
        now, kind = self._clock.now(), rule["kind"]
        if kind in TIMED:
            return self._by_time(rule, now)
        if kind == "threshold":
            return await self._thresholds.look(rule)
        if kind == "calendar":
            return await self._calendars.look(rule)
        if kind == "mail":
            from jingu.triggers import mail

            return await asyncio.to_thread(mail.look, rule, self._settings, self._platform.env, now)
        if kind == "stuck":
            return await self._stuck(rule, now)
        return await self._after(rule) if kind == "after" and rule["condition"]["task"] else Seen(None)

    async def check_condition(self, id_: str, _: dict[str, Any]) -> float | None:
        rule, began = await self._store.get(RULES, id_), self._clock.now()
        if rule is None or rule["state"] != "active":
            return None
        if rule["kind"] not in TIMED and await self._firings.under_way(rule) >= MOST_UNDER_WAY:
            return MINUTE
        still = {"arming": rule["arming"], "state": "active"}
        try:
            seen = await self.look(rule)
        except JinguError as error:
            return await self._failed(rule, self._platform.mask(str(error)), still)
        except Exception as error:  # noqa: BLE001 - the owner must hear of a trigger that cannot work
            report(f"Checking the trigger {id_}", error)
            return await self._failed(rule, FAULT, still)
        if seen.occasions and not await self._store.update(RULES, id_, {}, only_if=still):
            return None
        # Claims come first: after a crash the same occasions are found again, and claimed no second time.
        for occasion in seen.occasions:
            if matches(rule, occasion.event):
                await self._firings.claim(rule, occasion)
        values = {"checked": began, "memory": seen.memory, "next": seen.next, "failures": 0, "problem": ""}
        if seen.finished:
            values |= {"state": "finished", "updated": began}
        await self._store.update(RULES, id_, values, only_if=still)
        return None if seen.wait is None else max(0.0, seen.wait - (self._clock.now() - began))

    async def _failed(self, rule: Rule, problem: str, still: dict[str, Any]) -> float:
        failures = rule["failures"] + 1
        log.warning("The trigger %s could not be checked: %s", rule["id"], problem)
        if failures == RETRIES + 1:
            await self._firings.give_up(
                rule, f"look:{rule['id']}:{rule['checked']}", "cannot be checked", problem
            )
        await self._store.update(RULES, rule["id"], {"failures": failures, "problem": problem}, only_if=still)
        pause = self._firings.pause_after(min(failures, RETRIES))
        return pause if failures <= RETRIES else max(pause, rule["condition"].get("every", 0))

    def _upset(self, rule: Rule) -> bool:
        zone = self._platform.zone.key
        return rule["checked"] > self._clock.now() + DAY or rule["memory"].get("zone", zone) != zone

    def _by_time(self, rule: Rule, now: float) -> Seen:
        """`next` only moves forward, so a clock that is set back repeats nothing.

        The exception is a clock that was more than a day ahead, which would silence the trigger for as long.
        """
        condition, due = rule["condition"], rule["next"]
        if rule["kind"] == "once":
            due = condition["at"]
            if due > now:
                return Seen(due - now, next=due)
            return Seen(None, [Occasion(iso(due), due=due)], finished=True)
        anchor = rule["memory"].get("anchor", int(now))
        occasions = [Occasion(iso(due), due=due)] if due is not None and due <= now else []
        if due is None or occasions or self._upset(rule):
            if rule["kind"] == "cron":
                due = next_by_cron(condition["cron"], now, self._platform.zone)
            else:
                due = anchor + ((now - anchor) // condition["seconds"] + 1) * condition["seconds"]
        return Seen(due - now, occasions, {"anchor": anchor, "zone": self._platform.zone.key}, due)

    async def _stuck(self, rule: Rule, now: float) -> Seen:
        span = rule["condition"]["seconds"]
        # Only those that have become stuck since the last look.
        since = rule["memory"].get("until", 0)
        where: dict[str, Any] = {"state": In(OPEN), "updated": Range(gt=since)}
        tasks = await self._store.find(TASKS, where, order="updated", limit=_STUCK_AT_ONCE)
        seen = Seen(span, memory={"until": since})
        for task in tasks:
            if task["updated"] + span > now:
                seen.wait = task["updated"] + span - now
                break
            seen.memory["until"], seen.wait = task["updated"], 0 if len(tasks) == _STUCK_AT_ONCE else span
            if task["source"] != WATCHDOG:
                how = "waited for you" if task["asking"] else "made no progress"
                summary = (
                    f"{_named(task)} has {how} for {show_span((now - task['updated']) // MINUTE * MINUTE)}."
                )
                event = {"summary": summary, "task": task["id"], "trace_id": task["trace_id"]}
                seen.occasions.append(Occasion(f"stuck:{task['id']}", event))
        return seen

    async def _after(self, rule: Rule) -> Seen:
        task = await self._store.get(TASKS, rule["follows"])
        if task and task["state"] in OPEN:
            return Seen(None)
        if task is None or task["state"] != "done":
            why = f"the task that it waited on ended as {task['state'] if task else 'deleted'}"
            await self._firings.give_up(rule, f"after:{rule['id']}:{rule['follows']}", "did not run", why)
            return Seen(None, finished=True)
        event = {"summary": f"{_named(task)} is done."} | (
            {} if task["private"] else {"result": task["answer"]}
        )
        return Seen(None, [Occasion(f"after:{task['id']}", event)], finished=True)


def _lane(rule: Rule) -> str:
    return POLL if "every" in rule["condition"] else TICK


def _named(task: Task) -> str:
    words = "" if task["private"] else f" “{clip(' '.join(task['text'].split()), 100)}”"
    return f"The task{words} (trace {task['trace_id']})"
