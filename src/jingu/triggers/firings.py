"""Stores each firing once, runs it, retries it, and delivers its result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jingu.agent.records import FAULT, OPEN, Task, Trigger, files_of, steps_of
from jingu.agent.service import Agent
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE, short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict, JinguError, NotFound, Overloaded, Unavailable
from jingu.platform.language import mark, tr, tr_count
from jingu.platform.messaging.messages import Block, Message, Origin, StoredFile, card
from jingu.platform.messaging.outbox import LOCAL
from jingu.platform.monitoring.logs import tracing
from jingu.platform.schedules import format_time, parse_time
from jingu.platform.store import Collection, In, Page, Range
from jingu.platform.values import clip, dumps, fingerprint, printable, show
from jingu.skills.library import Library
from jingu.triggers.actions import fill_placeholders, irreversible_effects
from jingu.triggers.records import PENDING, Firing, Occurrence, Rule, title_of
from jingu.triggers.rules import Rules
from jingu.triggers.settings import TriggerSettings
from jingu.triggers.silence import silence_of
from jingu.triggers.todos import Todos

FIRINGS = Collection[Firing](
    "firings", ("trigger", "order", "state", "at"), (("trigger", "order"), ("state", "trigger"), ("at",))
)
FIRE, MORNING = "fire-trigger", "trigger-to-do"
WATCHDOG = "stuck-trigger"
"""The source of tasks about stuck tasks, which are themselves never reported as stuck."""
RETRIES = 3
MAX_PENDING = 200
_OUTPUT_CHARS = 100_000
"""How much of a skill's output is sent and kept. An answer of the agent's is never cut."""
_LATE_S = 5 * MINUTE
_UNKNOWN = mark("It was interrupted, and its outcome is unknown. It was not run again: check what it did.")


class _Outcome(NamedTuple):
    ok: bool
    text: str
    private: bool
    """The text came from a private skill."""
    final: bool = False
    """A failure that another attempt must not follow."""
    output: Any = None
    outside: bool = True
    """The text may come from outside."""
    silent: bool = False
    files: Sequence[StoredFile] = ()


def _firing_id(rule: Rule, slot: str) -> str:
    return "f" + fingerprint(rule["id"], slot)


def _conversation_of(rule: Rule) -> str:
    return f"trigger:{rule['id']}"


class Firings:
    def __init__(
        self, platform: Platform, settings: TriggerSettings, agent: Agent, library: Library, todos: Todos
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._settings, self._agent, self._library, self._todos = settings, agent, library, todos
        self._rules = Rules(platform.store)

    async def page(self, rule: Rule, *, cursor: str | None = None, limit: int = 50) -> Page[Firing]:
        """Lists a trigger's firings, newest first."""
        where = {"trigger": rule["id"]}
        return await self._store.page(
            FIRINGS, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    async def is_claimed(self, rule: Rule, slot: str) -> bool:
        return await self._store.get(FIRINGS, _firing_id(rule, slot)) is not None

    async def delete_all(self, rule: Rule) -> None:
        await self._store.delete(FIRINGS, {"trigger": rule["id"]})

    async def prune(self, before: float) -> None:
        ended = In(("done", "failed", "skipped", "cancelled"))
        await self._store.delete(FIRINGS, {"at": Range(lt=before), "state": ended})

    def retry_delay(self, failures: int) -> float:
        return float(self._settings.retry_s * 4 ** (failures - 1))

    async def count_pending(self, rule: Rule) -> int:
        return await self._store.count(FIRINGS, {"state": In(PENDING), "trigger": rule["id"]})

    async def claim(self, rule: Rule, occurrence: Occurrence) -> tuple[Firing, bool]:
        """Stores the occurrence's firing, once. Returns it, and whether this call stored it."""
        now = self._clock.now()
        # A slow or failing job must not pile up behind its own schedule.
        repeating = rule["kind"] in ("interval", "cron") and occurrence.due is not None
        skipped = repeating and await self.count_pending(rule) > 0
        firing: Firing = {
            "id": _firing_id(rule, occurrence.slot),
            "trigger": rule["id"],
            "slot": occurrence.slot,
            "order": self._clock.new_id(),
            "at": now,
            "due": occurrence.due or now,
            "state": "skipped" if skipped else "waiting",
            "attempts": 0,
            "not_before": 0.0,
            "event": self._platform.mask(occurrence.event),
            "result": "The firing before it was still under way." if skipped else "",
            "trace_id": "",
            "task": "",
        }
        claimed = await self._store.insert(FIRINGS, firing)
        if not claimed:
            firing = await self._store.get(FIRINGS, firing["id"]) or firing
        if firing["state"] in PENDING:
            await self._platform.jobs.enqueue(FIRE, firing["id"])
        return firing, claimed

    async def resume(self) -> None:
        """Queues again the firings whose job was lost in a crash, or whose task was deleted."""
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
        await self._agent.cancel(_conversation_of(rule), actor=actor)

    async def report_failure(self, rule: Rule, key: str, what: str, why: str) -> None:
        """Adds a to-do about the failure for the morning, unless the trigger has an open one."""
        source, now = _conversation_of(rule), self._clock.now()
        if await self._todos.has_open(source):
            return
        due = parse_time(f"{self._settings.morning % 24:02d}:00", now, self._platform.zone) or now
        reason = "" if rule["private"] else f": {clip(why, 400).rstrip('.')}"
        text = tr(
            "The trigger “{title}” {what}{reason}. See: jingu triggers show {id}",
            title=title_of(rule),
            what=what,
            reason=reason,
            id=rule["id"],
        )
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
            await self._platform.notices.tell(f"todo:{todo_id}", tr("To do"), todo["text"])

    async def task_ended(self, task: Task) -> None:
        if task["key"].startswith("firing:"):
            await self._platform.jobs.enqueue(FIRE, task["key"].split(":")[1])

    async def advance(self, id_: str, _: dict[str, Any]) -> float | None:
        """Runs the firing's next step. A step is safe to repeat after a crash."""
        firing = await self._store.get(FIRINGS, id_)
        if firing is None or firing["state"] not in PENDING:
            return None
        if (rule := await self._rules.get(firing["trigger"])) is None:
            await self._store.delete(FIRINGS, {"id": id_})
            return None
        resumed = firing["state"] == "running"
        if not resumed:
            if (wait := firing["not_before"] - self._clock.now()) > 0:
                return wait
            attempts = firing["attempts"] + 1
            begun = {"state": "running", "attempts": attempts, "trace_id": short_id(), "task": ""}
            firing = await self._store.update(FIRINGS, id_, begun, only_if={"state": firing["state"]})
            if firing is None:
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
            outcome = _Outcome(False, tr(_UNKNOWN) if interrupted else str(error), private=False, final=True)
        except Exception as error:  # noqa: BLE001 - left running, it would hold up the trigger for good
            report(f"The firing {id_}", error)
            outcome = _Outcome(False, tr(FAULT), private=False, final=True)
        return await self._record_outcome(rule, firing, outcome) if outcome else None

    async def _attempt(self, rule: Rule, firing: Firing, resumed: bool) -> _Outcome | None:
        """Runs the trigger's action. Returns None if the agent is still working, or its task was cancelled."""
        if firing["task"] or rule["prompt"]:
            return await self._ask_agent(rule, firing, rule["prompt"])
        if not rule["skill"]:
            summary = (firing["event"] or {}).get("summary", "")
            return _Outcome(True, f"{rule['say']}\n\n{summary}".strip(), private=False, outside=bool(summary))
        skill = await self._library.ledger.get(rule["skill"])
        if skill["kind"] == "playbook":
            text = f"Load the playbook {skill['name']} and follow it."
            if rule["input"]:
                text += f" Input: {dumps(rule['input'])}"
            return await self._ask_agent(rule, firing, text)
        effects = await irreversible_effects(self._library.ledger, skill["name"])
        if resumed and (effects or rule["approved"]):
            return _Outcome(False, tr(_UNKNOWN), private=False, final=True)
        new = [effect for effect in effects if effect not in rule["approved"]]
        if new:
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
        text = self._platform.mask(_as_text(run["output"]))
        if len(text) > _OUTPUT_CHARS:
            rest = tr("(Cut off. For all of it: jingu runs {run})", run=run["id"])
            text = f"{text[:_OUTPUT_CHARS]}\n\n{rest}"
        return _Outcome(True, text, private=skill["private"], output=run["output"])

    async def _ask_agent(self, rule: Rule, firing: Firing, text: str) -> _Outcome | None:
        if firing["task"]:
            task = await self._agent.tasks.find(firing["task"])
        else:
            name = _conversation_of(rule)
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
                routes=tuple(r for r in self._routes(rule) if _may_show(rule, r) and not r.startswith(LOCAL)),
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
            task["state"] == "done",
            task["answer"],
            private=False,
            final=acted,
            output=task["answer"],
            outside=task["tainted"],
            silent=silence_of(task) is not None,
            files=files_of(task),
        )

    async def _record_outcome(self, rule: Rule, firing: Firing, outcome: _Outcome) -> float | None:
        values: dict[str, Any] = {"result": self._platform.mask(outcome.text)}
        pause = None
        if outcome.ok:
            await self._deliver(rule, firing, outcome._replace(text=values["result"]))
            await self._fire_followers(rule, firing, outcome)
            values["state"] = "done"
        elif outcome.final or firing["attempts"] > RETRIES:
            why = (
                tr("its skill is private, so the error is not shown here")
                if outcome.private
                else outcome.text
            )
            await self.report_failure(
                rule,
                firing["id"],
                tr_count(firing["attempts"], "failed after {n} attempt", "failed after {n} attempts"),
                why,
            )
            values["state"] = "failed"
        else:
            pause = self.retry_delay(firing["attempts"])
            values |= {"state": "retrying", "not_before": self._clock.now() + pause}
        await self._store.update(FIRINGS, firing["id"], values)
        return pause

    def _routes(self, rule: Rule) -> list[str]:
        """Returns the chat that made the trigger, or else the owner's.

        Nobody may be looking at a conversation that is in no chat app, so the owner's channels are told too.
        """
        outbox, route = self._platform.outbox, rule["route"]
        if route.startswith(LOCAL):
            return [route, *outbox.owner_routes()]
        name, _, chat = route.partition(":")
        channel = outbox.channels.get(name)
        allowed = channel is not None and (rule["shared"] or chat in channel.owner_chats())
        return [route] if allowed else outbox.unasked_routes()

    async def _deliver(self, rule: Rule, firing: Firing, outcome: _Outcome) -> None:
        has_action = rule["say"] or rule["skill"] or rule["prompt"]
        if outcome.silent or (has_action and not outcome.text):
            return
        # The owner chose the very moment of a one-off, or of a firing by hand.
        chosen = rule["kind"] == "once" or firing["slot"].startswith("by hand:")
        for route in self._routes(rule):
            shown = _may_show(rule, route) and not outcome.private
            origin = Origin(
                source="trigger", private=shown and rule["private"], outside=shown and outcome.outside
            )
            if shown:
                origin["cause"], origin["task"] = _cause(rule), firing["task"]
                origin["material"] = clip(_event_text(firing["event"]), 1500)
            await self._platform.outbox.post(
                f"firing:{firing['id']}",
                self._message(rule, firing, outcome if shown else None),
                [route],
                unprompted=not chosen,
                quotable=not rule["private"],
                origin=origin,
            )

    def _message(self, rule: Rule, firing: Firing, result: _Outcome | None) -> Message:
        blocks: list[Block] = []
        if rule["name"] or rule["skill"]:
            blocks.append({"style": "title", "text": title_of(rule)})
        if result is None:
            hidden = tr("The result is private. See: jingu triggers show {id}", id=rule["id"])
            blocks.append({"style": "text", "text": hidden})
        else:
            blocks.append(
                {"style": "markdown" if firing["task"] else "text", "text": result.text or tr("It fired.")}
            )
        if firing["at"] - firing["due"] > _LATE_S:
            due = format_time(firing["due"], self._platform.zone)
            blocks.append({"style": "text", "text": tr("(Late: this was due {due}.)", due=due)})
        message: Message = {"cards": [card(*blocks)], "subject": title_of(rule)}
        if firing["task"]:
            message["about"] = f"task:{firing['task']}"
        if result and result.files:
            message["files"] = list(result.files)
        return message

    async def _fire_followers(self, rule: Rule, firing: Firing, outcome: _Outcome) -> None:
        """Fires the triggers that wait on this one."""
        event: dict[str, Any] = {"summary": tr("“{title}” is done.", title=title_of(rule))}
        if not (outcome.private or rule["private"]):
            event["result"] = outcome.text if outcome.output is None else outcome.output
        for follower in await self._rules.followers(rule["id"]):
            if follower["state"] == "active" and matches(follower, event):
                await self.claim(follower, Occurrence(f"after:{firing['id']}", event))


def _may_show(rule: Rule, route: str) -> bool:
    """Returns whether a route may see the result. A private trigger's is shown only where it was made."""
    return not rule["private"] or route == rule["route"]


def _cause(rule: Rule) -> str:
    """Says why a message was sent, so that the agent can answer "what was that about?"."""
    # A calendar's address may be a secret one.
    when = "calendar" if rule["kind"] == "calendar" else clip(rule["when"], 120)
    asks = f" It asks: {clip(rule['prompt'], 500)}" if rule["prompt"] else ""
    return f"The trigger {rule['id']} fired ({when}).{asks}"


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
    """Formats a result as text. Returns '' for an empty one."""
    if value is None or value == [] or value == {}:
        return ""
    return printable(value).strip() if isinstance(value, str) else show(value, 1 << 24)
