"""Checks each trigger's condition when it is due, and claims the firings that it finds."""

from __future__ import annotations

import asyncio
import logging
from typing import Any

from jingu.agent.records import FAULT, OPEN, Task
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.presets import Presets
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, MINUTE, iso
from jingu.platform.errors import JinguError
from jingu.platform.language import tr
from jingu.platform.network.web import Web
from jingu.platform.schedules import Interval, format_duration
from jingu.platform.values import clip
from jingu.skills.library import Library
from jingu.triggers.calendars import Calendars
from jingu.triggers.conditions import timetable_of
from jingu.triggers.firings import MAX_PENDING, RETRIES, WATCHDOG, Firings, matches
from jingu.triggers.records import TIMED, WEBHOOKS, CheckResult, Occurrence, Rule
from jingu.triggers.rules import Rules
from jingu.triggers.settings import TriggerSettings
from jingu.triggers.thresholds import Thresholds

log = logging.getLogger(__name__)

TICK, POLL = "time-trigger", "poll-trigger"
"""Two kinds of job, so that a slow mail server cannot make a timer late."""
_STUCK_BATCH = 20


class Checker:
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
        self._settings, self._firings, self._rules = settings, firings, Rules(platform.store)
        self._thresholds = Thresholds(platform, library, presets)
        self._calendars = Calendars(platform, firings, web, settings.morning % 24)
        platform.mask.add(settings.imap_url)

    async def schedule(self, rule: Rule) -> None:
        """Queues a check of the condition now. The job then repeats as often as the condition needs."""
        if rule["state"] == "active" and rule["kind"] not in WEBHOOKS:
            await self._platform.jobs.enqueue(_job_kind(rule), rule["id"])

    async def resume(self) -> None:
        """Queues again the checks that were lost in a crash, or timed by another zone or a wrong clock."""
        async for rule in self._rules.active():
            if self._clock_changed(rule) or not await self._platform.jobs.pending(
                _job_kind(rule), rule["id"]
            ):
                await self.schedule(rule)

    async def task_ended(self, task: Task) -> None:
        for rule in await self._rules.followers(task["id"]):
            await self.schedule(rule)

    async def check(self, rule: Rule) -> CheckResult:
        """Evaluates the condition without claiming a firing. Raises a `JinguError` if it cannot."""
        now, kind = self._clock.now(), rule["kind"]
        if kind in TIMED:
            return self._check_timer(rule, now)
        if kind == "threshold":
            return await self._thresholds.check(rule)
        if kind == "calendar":
            return await self._calendars.check(rule)
        if kind == "mail":
            from jingu.triggers import mail

            return await asyncio.to_thread(mail.check, rule, self._settings, self._platform.env, now)
        if kind == "stuck":
            return await self._check_stuck_tasks(rule, now)
        if kind == "after" and rule["condition"]["task"]:
            return await self._check_awaited_task(rule)
        return CheckResult(None)

    async def check_condition(self, id_: str, _: dict[str, Any]) -> float | None:
        rule, began = await self._rules.get(id_), self._clock.now()
        if rule is None or rule["state"] != "active":
            return None
        if rule["kind"] not in TIMED and await self._firings.count_pending(rule) >= MAX_PENDING:
            return MINUTE
        try:
            result = await self.check(rule)
        except JinguError as error:
            return await self._record_failure(rule, self._platform.mask(str(error)))
        except Exception as error:  # noqa: BLE001 - the owner must hear of a trigger that cannot work
            report(f"Checking the trigger {id_}", error)
            return await self._record_failure(rule, tr(FAULT))
        if result.occurrences and not await self._rules.record_check(rule, {}):
            return None
        # Claims come first: after a crash the same occurrences are found again, and claimed no second time.
        for occurrence in result.occurrences:
            if matches(rule, occurrence.event):
                await self._firings.claim(rule, occurrence)
        values = {
            "checked": began,
            "memory": result.memory,
            "next": result.next,
            "failures": 0,
            "problem": "",
        }
        if result.finished:
            values |= {"state": "finished", "updated": began}
        await self._rules.record_check(rule, values)
        return None if result.wait is None else max(0.0, result.wait - (self._clock.now() - began))

    async def _record_failure(self, rule: Rule, problem: str) -> float:
        failures = rule["failures"] + 1
        log.warning("The trigger %s could not be checked: %s", rule["id"], problem)
        if failures == RETRIES + 1:
            key = f"look:{rule['id']}:{rule['checked']}"
            await self._firings.report_failure(rule, key, tr("cannot be checked"), problem)
        await self._rules.record_check(rule, {"failures": failures, "problem": problem})
        pause = self._firings.retry_delay(min(failures, RETRIES))
        return pause if failures <= RETRIES else max(pause, rule["condition"].get("every", 0))

    def _clock_changed(self, rule: Rule) -> bool:
        zone = self._platform.zone.key
        return rule["checked"] > self._clock.now() + DAY or rule["memory"].get("zone", zone) != zone

    def _check_timer(self, rule: Rule, now: float) -> CheckResult:
        """Checks a timer. `next` only moves forward, so a clock that is set back repeats nothing.

        The exception is a clock that was more than a day ahead, which would silence the trigger for as long.
        """
        condition, due = rule["condition"], rule["next"]
        if rule["kind"] == "once":
            due = condition["at"]
            if due > now:
                return CheckResult(due - now, next=due)
            return CheckResult(None, [Occurrence(iso(due), due=due)], finished=True)
        anchor = rule["memory"].get("anchor", int(now))
        occurrences = [Occurrence(iso(due), due=due)] if due is not None and due <= now else []
        if due is None or occurrences or self._clock_changed(rule):
            timetable, zone = timetable_of(rule), self._platform.zone
            if isinstance(timetable, Interval):
                due = timetable.next_after(now, zone, anchor)
            else:
                due = timetable.next_after(now, zone)
        return CheckResult(due - now, occurrences, {"anchor": anchor, "zone": self._platform.zone.key}, due)

    async def _check_stuck_tasks(self, rule: Rule, now: float) -> CheckResult:
        span = rule["condition"]["seconds"]
        # Only those that have become stuck since the last check.
        since = rule["memory"].get("until", 0)
        tasks = await TaskStore(self._store).open_updated_after(since, _STUCK_BATCH)
        result = CheckResult(span, memory={"until": since})
        for task in tasks:
            if task["updated"] + span > now:
                result.wait = task["updated"] + span - now
                break
            result.memory["until"] = task["updated"]
            result.wait = 0 if len(tasks) == _STUCK_BATCH else span
            if task["source"] != WATCHDOG:
                how = tr("waited for you") if task["asking"] else tr("made no progress")
                idle = format_duration((now - task["updated"]) // MINUTE * MINUTE)
                summary = tr("{task} has {how} for {idle}.", task=_describe_task(task), how=how, idle=idle)
                event = {"summary": summary, "task": task["id"], "trace_id": task["trace_id"]}
                result.occurrences.append(Occurrence(f"stuck:{task['id']}", event))
        return result

    async def _check_awaited_task(self, rule: Rule) -> CheckResult:
        task = await TaskStore(self._store).find(rule["follows"])
        if task and task["state"] in OPEN:
            return CheckResult(None)
        if task is None or task["state"] != "done":
            why = tr(
                "the task that it waited on ended as {value}", value=task["state"] if task else "deleted"
            )
            await self._firings.report_failure(
                rule, f"after:{rule['id']}:{rule['follows']}", tr("did not run"), why
            )
            return CheckResult(None, finished=True)
        event = {"summary": tr("{task} is done.", task=_describe_task(task))}
        if not task["private"]:
            event["result"] = task["answer"]
        return CheckResult(None, [Occurrence(f"after:{task['id']}", event)], finished=True)


def _job_kind(rule: Rule) -> str:
    return POLL if "every" in rule["condition"] else TICK


def _describe_task(task: Task) -> str:
    words = "" if task["private"] else f" “{clip(' '.join(task['text'].split()), 100)}”"
    return tr("The task{words} (trace {trace_id})", words=words, trace_id=task["trace_id"])
