"""Claims each firing once, carries it out, tries it again, and delivers what came of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from jingu.agent.records import FAULT, OPEN, Task, Trigger, steps_of
from jingu.agent.service import Agent
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE, short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict, JinguError, NotFound, Overloaded, Unavailable
from jingu.platform.messaging.messages import Block, Message
from jingu.platform.monitoring.logs import tracing
from jingu.platform.store import In
from jingu.platform.values import clip, count, dumps, fingerprint, printable, show
from jingu.skills.library import Library
from jingu.triggers.actions import fill_placeholders, irreversible_effects
from jingu.triggers.records import FIRINGS, PENDING, RULES, Firing, Occurrence, Rule, title_of
from jingu.triggers.settings import TriggerSettings
from jingu.triggers.times import format_time, parse_time
from jingu.triggers.todos import Todos

FIRE, MORNING = "fire-trigger", "trigger-to-do"
WATCHDOG = "stuck-trigger"
"""The source of tasks about stuck tasks, which are themselves never reported as stuck."""
RETRIES = 3
MAX_PENDING = 200
_RESULT_CHARS = 20_000
_LATE_S = 5 * MINUTE
_UNKNOWN = "It was interrupted, and its outcome is unknown. It was not run again: check what it did."


class _Outcome(NamedTuple):
    ok: bool
    text: str
    private: bool
    """The text came from a private skill."""
    final: bool = False
    """A failure that another attempt must not follow."""
    output: Any = None


def firing_id(rule: Rule, slot: str) -> str:
    return "f" + fingerprint(rule["id"], slot)


def conversation_of(rule: Rule) -> str:
    return f"trigger:{rule['id']}"


class Firings:
    def __init__(
        self, platform: Platform, settings: TriggerSettings, agent: Agent, library: Library, todos: Todos
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._settings, self._agent, self._library, self._todos = settings, agent, library, todos

    def retry_delay(self, failures: int) -> float:
        return float(self._settings.retry_s * 4 ** (failures - 1))

    async def count_pending(self, rule: Rule) -> int:
        return await self._store.count(FIRINGS, {"state": In(PENDING), "trigger": rule["id"]})

    async def claim(self, rule: Rule, occurrence: Occurrence) -> tuple[Firing, bool]:
        """The occasion's firing, stored, and whether this call is the one that claimed it."""
        now = self._clock.now()
        # A slow or failing job must not pile up behind its own schedule.
        repeating = rule["kind"] in ("interval", "cron") and occurrence.due is not None
        skipped = repeating and await self.count_pending(rule) > 0
        firing: Firing = {
            "id": firing_id(rule, occurrence.slot),
            "trigger": rule["id"],
            "slot": occurrence.slot,
            "order": self._clock.new_id(),
            "at": now,
            "due": occurrence.due or now,
            "state": "skipped" if skipped else "waiting",
            "attempts": 0,
            "not_before": 0.0,
            "event": self._platform.mask(occurrence.event),
            "result": "The firing before it was still under way." * skipped,
            "trace_id": "",
            "task": "",
        }
        if not (claimed := await self._store.insert(FIRINGS, firing)):
            firing = await self._store.get(FIRINGS, firing["id"]) or firing
        if firing["state"] in PENDING:
            await self._platform.jobs.enqueue(FIRE, firing["id"])
        return firing, claimed

    async def resume(self) -> None:
        """Picks up the firings whose job was lost in a crash, or whose task was deleted."""
        for row in await self._store.outline(FIRINGS, {"state": In(PENDING)}, limit=10_000):
            if not await self._platform.jobs.pending(FIRE, row["id"]):
                await self._platform.jobs.enqueue(FIRE, row["id"])

    async def cancel_pending(self, rule: Rule, *, actor: str) -> None:
        """Cancels the firings that have not ended. A skill that is running runs to its end."""
        where: dict[str, Any] = {"state": In(("waiting", "retrying")), "trigger": rule["id"]}
        for row in await self._store.outline(FIRINGS, where, limit=10_000):
            await self._store.update(
                FIRINGS, row["id"], {"state": "cancelled"}, only_if={"state": row["state"]}
            )
        await self._agent.cancel(conversation_of(rule), actor=actor)

    async def report_failure(self, rule: Rule, key: str, what: str, why: str) -> None:
        """Leaves a to-do for the morning, unless the trigger has an open one."""
        source, now = conversation_of(rule), self._clock.now()
        if await self._todos.has_open(source):
            return
        due = parse_time(str(self._settings.morning % 24), now, self._platform.zone) or now
        reason = "" if rule["private"] else f": {clip(why, 400).rstrip('.')}"
        text = f"The trigger “{title_of(rule)}” {what}{reason}. See: jingu triggers show {rule['id']}"
        todo = await self._todos.add(
            text, rank=2, key=key, source=source, due=due, private=False, tainted=True
        )
        await self._platform.jobs.enqueue(MORNING, todo["id"], delay_s=due - now)

    async def mention_todo(self, todo_id: str, _: dict[str, Any]) -> None:
        try:
            todo = await self._todos.get(todo_id)
        except NotFound:
            return
        if todo["state"] == "open":
            await self._platform.notices.tell(f"todo:{todo_id}", "To do", todo["text"])

    async def task_ended(self, task: Task) -> None:
        if task["key"].startswith("firing:"):
            await self._platform.jobs.enqueue(FIRE, task["key"].split(":")[1])

    async def advance(self, id_: str, _: dict[str, Any]) -> float | None:
        """Takes the firing one step on. Each step may be repeated after a crash, to no further effect."""
        firing = await self._store.get(FIRINGS, id_)
        if firing is None or firing["state"] not in PENDING:
            return None
        if (rule := await self._store.get(RULES, firing["trigger"])) is None:
            await self._store.delete(FIRINGS, {"id": id_})
            return None
        if not (resumed := firing["state"] == "running"):
            if (wait := firing["not_before"] - self._clock.now()) > 0:
                return wait
            begun = {
                "state": "running",
                "attempts": firing["attempts"] + 1,
                "trace_id": short_id(),
                "task": "",
            }
            if not (
                firing := await self._store.update(FIRINGS, id_, begun, only_if={"state": firing["state"]})
            ):
                return None
        try:
            with tracing(firing["trace_id"]):
                outcome = await self._attempt(rule, firing, resumed)
        except Overloaded:
            # Nothing was begun, so this was no attempt.
            await self._store.update(FIRINGS, id_, {"state": "waiting", "attempts": firing["attempts"] - 1})
            return MINUTE
        except Unavailable:
            raise
        except JinguError as error:
            interrupted = resumed and isinstance(error, Conflict)
            outcome = _Outcome(False, _UNKNOWN if interrupted else str(error), private=False, final=True)
        except Exception as error:  # noqa: BLE001 - left running, it would hold up the trigger for good
            report(f"The firing {id_}", error)
            outcome = _Outcome(False, FAULT, private=False, final=True)
        return await self._record_outcome(rule, firing, outcome) if outcome else None

    async def _attempt(self, rule: Rule, firing: Firing, resumed: bool) -> _Outcome | None:
        """None if there is no outcome to settle: the agent is at work, or its task was cancelled."""
        if firing["task"] or rule["prompt"]:
            return await self._ask_agent(rule, firing, rule["prompt"])
        if not rule["skill"]:
            return _Outcome(
                True, f"{rule['say']}\n\n{(firing['event'] or {}).get('summary', '')}".strip(), private=False
            )
        skill = await self._library.ledger.get(rule["skill"])
        if skill["kind"] == "playbook":
            text = f"Load the playbook {skill['name']} and follow it."
            return await self._ask_agent(
                rule, firing, text + f" Input: {dumps(rule['input'])}" * bool(rule["input"])
            )
        effects = await irreversible_effects(self._library.ledger, skill["name"])
        if resumed and (effects or rule["approved"]):
            return _Outcome(False, _UNKNOWN, private=False, final=True)
        if new := [effect for effect in effects if effect not in rule["approved"]]:
            raise Conflict(
                f"{skill['name']} may now use {', '.join(new)}. "
                f"To allow that: jingu triggers edit {rule['id']} --approve"
            )
        run = await self._library.invoker.invoke(
            CallContext("trigger", "skill", private=rule["private"], trace_id=firing["trace_id"]),
            skill["name"],
            fill_placeholders(rule["input"], firing["event"]),
            idempotency_key=f"{firing['id']}:{firing['attempts']}",
        )
        if error := run.get("error"):
            acted = bool(effects and run["calls"])
            return _Outcome(
                False, f"{error['type']}: {error['message']}", private=skill["private"], final=acted
            )
        return _Outcome(True, _as_text(run["output"]), private=skill["private"], output=run["output"])

    async def _ask_agent(self, rule: Rule, firing: Firing, text: str) -> _Outcome | None:
        if firing["task"]:
            task = await self._agent.tasks.find(firing["task"])
        else:
            name = conversation_of(rule)
            settings = {"private": rule["private"], "project": rule["project"]}
            await self._agent.conversations.configure(name, settings, actor="jingu")
            trigger = Trigger(
                name,
                text,
                source=WATCHDOG if rule["kind"] == "stuck" else "trigger",
                key=f"firing:{firing['id']}:{firing['attempts']}",
                actor=name,
                from_owner=False,
                material=_event_text(firing["event"]),
                routes=() if self._hides_result(rule) else self._routes(rule),
                deliver=False,
                shared=rule["shared"],
                purpose="trigger",
            )
            task = await self._agent.submit(trigger)
            firing["task"], firing["trace_id"] = task["id"], task["trace_id"]
            await self._store.update(
                FIRINGS, firing["id"], {"task": task["id"], "trace_id": task["trace_id"]}
            )
        if task is None or task["state"] == "cancelled":
            await self._store.update(FIRINGS, firing["id"], {"state": "cancelled"})
            return None
        if task["state"] in OPEN:
            return None
        steps = steps_of(task)
        acted = any(step.get("effect") == "irreversible" and not step.get("refused") for step in steps)
        return _Outcome(
            task["state"] == "done", task["answer"], private=False, final=acted, output=task["answer"]
        )

    async def _record_outcome(self, rule: Rule, firing: Firing, outcome: _Outcome) -> float | None:
        values: dict[str, Any] = {"result": clip(self._platform.mask(outcome.text), _RESULT_CHARS)}
        pause = None
        if outcome.ok:
            await self._deliver(rule, firing, outcome._replace(text=values["result"]))
            await self._fire_followers(rule, firing, outcome)
            values["state"] = "done"
        elif outcome.final or firing["attempts"] > RETRIES:
            why = "its skill is private, so the error is not shown here" if outcome.private else outcome.text
            await self.report_failure(
                rule, firing["id"], f"failed after {count(firing['attempts'], 'attempt')}", why
            )
            values["state"] = "failed"
        else:
            pause = self.retry_delay(firing["attempts"])
            values |= {"state": "retrying", "not_before": self._clock.now() + pause}
        await self._store.update(FIRINGS, firing["id"], values)
        return pause

    def _routes(self, rule: Rule) -> tuple[str, ...]:
        return (rule["route"],) if self._has_chat(rule) else tuple(self._platform.outbox.owner_routes())

    def _has_chat(self, rule: Rule) -> bool:
        """Whether a chat made it, and may still be written to: its user may have left the allow-list."""
        name, _, chat = rule["route"].partition(":")
        channel = self._platform.outbox.channels.get(name)
        return channel is not None and (rule["shared"] or chat in channel.owner_chats())

    def _hides_result(self, rule: Rule) -> bool:
        """What a private conversation started reaches its own chat, if it has one, and no other."""
        return rule["private"] and not self._has_chat(rule)

    async def _deliver(self, rule: Rule, firing: Firing, outcome: _Outcome) -> None:
        if not outcome.text and not (rule["say"] or rule["skill"] or rule["prompt"]):
            outcome = outcome._replace(text="It fired.")
        if not outcome.text:
            return
        blocks: list[Block] = (
            [{"style": "title", "text": title_of(rule)}] if rule["name"] or rule["skill"] else []
        )
        if outcome.private or self._hides_result(rule):
            blocks.append(
                {"style": "text", "text": f"The result is private. See: jingu triggers show {rule['id']}"}
            )
        else:
            blocks.append({"style": "markdown" if firing["task"] else "text", "text": outcome.text})
        if firing["at"] - firing["due"] > _LATE_S:
            due = format_time(firing["due"], self._platform.zone)
            blocks.append({"style": "text", "text": f"(Late: this was due {due}.)"})
        message: Message = {"cards": [{"blocks": blocks, "buttons": []}], "subject": title_of(rule)}
        if firing["task"]:
            message["about"] = f"task:{firing['task']}"
        # The owner chose the very moment of a one-off, or of a firing by hand.
        chosen = rule["kind"] == "once" or firing["slot"].startswith("by hand:")
        await self._platform.outbox.post(
            f"firing:{firing['id']}",
            message,
            self._routes(rule),
            unprompted=not chosen,
            quotable=not rule["private"],
        )

    async def _fire_followers(self, rule: Rule, firing: Firing, outcome: _Outcome) -> None:
        """Fires the triggers that wait on this one."""
        event: dict[str, Any] = {"summary": f"“{title_of(rule)}” is done."}
        if not (outcome.private or rule["private"]):
            event["result"] = outcome.text if outcome.output is None else outcome.output
        for follower in await self._store.find(RULES, {"follows": rule["id"], "state": "active"}, limit=1000):
            if matches(follower, event):
                await self.claim(follower, Occurrence(f"after:{firing['id']}", event))


def matches(rule: Rule, event: dict[str, Any] | None) -> bool:
    wanted = rule["match"].casefold()
    return not wanted or event is None or any(wanted in text.casefold() for text in _texts(event))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield value if isinstance(value, str) else dumps(value)


def _event_text(event: dict[str, Any] | None) -> str:
    return "\n".join(f"{name}: {_as_text(value)}" for name, value in (event or {}).items() if value != "")


def _as_text(value: Any) -> str:
    """Empty for a result with nothing in it."""
    if value is None or value == [] or value == {}:
        return ""
    return printable(value).strip() if isinstance(value, str) else show(value, 1 << 24)
