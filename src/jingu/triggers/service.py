"""Creates, edits, lists, runs and deletes triggers, and receives their webhooks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jingu.agent.service import Agent
from jingu.agent.tools.standard import StandardTools
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, short_id
from jingu.platform.errors import Conflict, Invalid, Misconfigured, NotFound, Overloaded, Unavailable
from jingu.platform.language import tr
from jingu.platform.network.web import Web
from jingu.platform.schedules import format_time
from jingu.platform.values import clip
from jingu.skills.library import Library
from jingu.triggers import webhooks
from jingu.triggers.checker import Checker
from jingu.triggers.conditions import MAX_LEAD_S, describe_condition
from jingu.triggers.firings import MAX_PENDING, Firings, matches
from jingu.triggers.records import (
    TIMED,
    WEBHOOKS,
    Firing,
    FiringState,
    Occurrence,
    Rule,
    RuleFields,
    Upcoming,
    title_of,
)
from jingu.triggers.rules import Rules
from jingu.triggers.settings import TriggerSettings
from jingu.triggers.todos import Todos
from jingu.triggers.validation import Validator

_EDIT_LEASE = "triggers"


class TriggerView(RuleFields):
    """A trigger as the owner sees it."""

    title: str
    understood: str
    """How `when` was read, with anything that was assumed, and the next firing."""
    last_at: float | None
    last_state: FiringState | None
    path: str
    """Where a webhook is posted to, or ''."""
    secret: NotRequired[str]
    """Only in the answer that made it."""


class Receipt(TypedDict):
    status: Literal["accepted", "duplicate", "ignored"]
    firing: str | None


class Triggers:
    def __init__(
        self, platform: Platform, agent: Agent, library: Library, tools: StandardTools, todos: Todos, web: Web
    ) -> None:
        self._platform, self._clock, self._rules = platform, platform.clock, Rules(platform.store)
        self._settings = settings = platform.env.load(TriggerSettings)
        self.validator = Validator(platform, library, tools.presets)
        self.runner = Firings(platform, settings, agent, library, todos)
        self.checker = Checker(platform, settings, self.runner, library, tools.presets, web)
        self.page, self.firings = self._rules.page, self.runner.page

    async def get(self, reference: str) -> Rule:
        """Returns the trigger with this id or name."""
        if rule := await self._rules.find(reference):
            return rule
        raise NotFound(tr("There is no trigger {name!r}.", name=clip(reference, 60)))

    async def show(self, rule: Rule, secret: str = "") -> TriggerView:
        last = next(iter((await self.firings(rule, limit=1)).items), None)
        view: Any = {name: value for name, value in rule.items() if name in RuleFields.__annotations__} | {
            "title": title_of(rule),
            "understood": self.confirmation(rule),
            "next": rule["next"] if rule["state"] == "active" else None,
            "last_at": last["at"] if last else None,
            "last_state": last["state"] if last else None,
            "path": f"/hooks/{rule['id']}" if rule["kind"] in WEBHOOKS else "",
        }
        return view | ({"secret": secret} if secret else {})  # type: ignore[no-any-return]

    def confirmation(self, rule: Rule) -> str:
        """Says how a trigger's `when` was understood, and when it fires next."""
        zone = self._platform.zone
        parts = [tr("When: {when}.", when=clip(describe_condition(rule, zone), 200)), rule.get("note", "")]
        if rule["state"] != "active":
            parts.append(tr("It is paused.") if rule["state"] == "paused" else tr("It is finished."))
        elif rule["next"] is not None:
            parts.append(tr("Next: {time}.", time=format_time(rule["next"], zone)))
        return " ".join(filter(None, parts))

    async def upcoming(self, until: float) -> list[Upcoming]:
        """Lists timers' next firings and calendars' entries up to `until`, soonest first, without private ones."""
        found: list[Upcoming] = []
        async for rule in self._rules.active():
            if rule["next"] is not None and not rule["private"]:
                lead = rule["condition"].get("lead", 0)
                coming = rule["memory"].get("coming") or [{"at": rule["next"], "title": title_of(rule)}]
                outside = rule["kind"] == "calendar"
                found += [
                    Upcoming(at=c["at"] + lead, trigger=rule["id"], title=c["title"], outside=outside)
                    for c in coming
                ]
        return sorted((item for item in found if item["at"] <= until), key=lambda item: item["at"])

    async def create(self, given: Mapping[str, Any], *, actor: str, blank: Rule | None = None) -> TriggerView:
        """Creates a trigger from `when`, `name`, `match`, its action, `input`, `paused`, `secret` and `approve`."""
        async with self._platform.leases.hold(_EDIT_LEASE):
            if blank and (made := await self._rules.get(blank["id"])):
                return await self.show(made)
            if await self._rules.count_unfinished() >= self._settings.most:
                raise Conflict(
                    f"There are {self._settings.most} triggers (JINGU_MAX_TRIGGERS). Delete one first."
                )
            return await self._save(blank or self.validator.blank(short_id(), actor), given, actor)

    async def edit(self, reference: str, given: Mapping[str, Any], *, actor: str) -> TriggerView:
        """Changes the given fields of a trigger, and keeps the others."""
        async with self._platform.leases.hold(_EDIT_LEASE):
            return await self._save(await self.get(reference), given, actor)

    async def delete(self, reference: str, *, actor: str) -> Rule:
        async with self._platform.leases.hold(_EDIT_LEASE):
            rule = await self.get(reference)
            if followers := await self._rules.followers(rule["id"]):
                raise Conflict(
                    f"The trigger {followers[0]['id']} waits on this one. Change or delete that first."
                )
            await self.runner.cancel_pending(rule, actor=actor)
            await self._rules.delete(rule["id"])
            await self.runner.delete_all(rule)
            await self._delete_secret(rule, actor)
            await self._platform.audit.record(actor, "delete-trigger", rule["id"], when=rule["when"])
            return rule

    async def run(
        self, reference: str, *, actor: str, key: str = "", event: dict[str, Any] | None = None
    ) -> Firing:
        """Fires a trigger now, even if it is paused. Its schedule does not change."""
        rule = await self.get(reference)
        await self._check_backlog(rule)
        if event is not None or rule["kind"] not in TIMED:
            event = {"summary": "Run by hand.", **(event or {})}
            event["summary"] = str(event["summary"])
        slot = f"by hand:{key or self._clock.new_id()}"
        firing, claimed = await self.runner.claim(rule, Occurrence(slot, event))
        if claimed:
            await self._platform.audit.record(actor, "run-trigger", rule["id"])
        return firing

    async def hook(self, id_: str) -> Rule:
        rule = await self._rules.get(id_.lower())
        if rule is None or rule["kind"] not in WEBHOOKS:
            raise NotFound("There is no such webhook.")
        return rule

    async def receive(self, rule: Rule, headers: Mapping[str, str], body: bytes) -> Receipt:
        """Verifies a webhook's delivery and stores its firing."""
        if (secret := await self._platform.vault.get(webhooks.secret_name(rule))) is None:
            raise Misconfigured("This webhook's secret was deleted. Its owner must give it a new one.")
        key = self._platform.vault.reveal(secret)
        occurrence = webhooks.parse_delivery(rule, key, headers, body, self._clock.now())
        if occurrence is None or rule["state"] != "active" or not matches(rule, occurrence.event):
            return {"status": "ignored", "firing": None}
        await self._check_backlog(rule)
        firing, claimed = await self.runner.claim(rule, occurrence)
        return {"status": "accepted" if claimed else "duplicate", "firing": firing["id"]}

    async def prune(self, before: float) -> None:
        """Deletes old firings and finished triggers, and queues again the jobs that a crash lost."""
        # A firing is also the record that an occurrence was claimed, so it outlives the longest lead.
        before = min(before, self._clock.now() - MAX_LEAD_S - DAY)
        await self.runner.prune(before)
        await self._rules.prune(before)
        await self.runner.resume()
        await self.checker.resume()

    async def _check_backlog(self, rule: Rule) -> None:
        if await self.runner.count_pending(rule) >= MAX_PENDING:
            raise Overloaded(f"{MAX_PENDING} firings of this trigger are waiting. Try again later.")

    async def _save(self, old: Rule, given: Mapping[str, Any], actor: str) -> TriggerView:
        rule = await self.validator.apply(old, given)
        if effects := await self.validator.unapproved(rule):
            if given.get("approve"):
                rule["approved"] = sorted({*rule["approved"], *effects})
            elif not rule["approved"] and (rule["skill"] != old["skill"] or old["approved"]):
                raise Conflict(
                    f"{rule['skill']} may use {', '.join(effects)}, which cannot be undone. "
                    "To let it run unattended, give `approve`.",
                    effects=effects,
                )
        armed = rule["arming"] != old["arming"]
        if armed:
            await self._first_check(rule)
        secret = await self._store_secret(rule, given.get("secret"), actor)

        def merge(stored: Rule | None) -> Any:
            if stored is None or armed:
                return rule
            # A check may have changed other fields meanwhile.
            return stored | {name: value for name, value in rule.items() if value != old[name]}  # type: ignore[literal-required]

        rule = await self._rules.modify(rule["id"], merge) or rule
        if armed:
            await self.checker.schedule(rule)
        if (old["state"], rule["state"]) == ("active", "paused"):
            await self.runner.cancel_pending(rule, actor=actor)
        detail: dict[str, Any] = {key: rule.get(key) for key in ("when", "skill", "state", "approved")}
        action = "edit-trigger" if old["when"] else "create-trigger"
        await self._platform.audit.record(actor, action, rule["id"], **detail)
        return await self.show(rule, secret)

    async def _first_check(self, rule: Rule) -> None:
        """Checks the condition once, so that a wrong password or address is reported at once."""
        if rule["state"] == "active" and rule["kind"] in (*TIMED, "mail", "calendar") and not rule["memory"]:
            try:
                result = await self.checker.check(rule)
            except Unavailable as error:
                raise Invalid(str(error)) from error
            rule["memory"], rule["next"] = result.memory, result.next

    async def _store_secret(self, rule: Rule, secret: str | None, actor: str) -> str:
        """Stores the secret given, or a new one for '' or where there is none. Returns one that it made."""
        if rule["kind"] not in WEBHOOKS:
            if secret:
                raise Invalid("Only a webhook has a secret.")
            await self._delete_secret(rule, actor)
            return ""
        if secret is None and await self._platform.vault.get(webhooks.secret_name(rule)):
            return ""
        value = secret or webhooks.new_secret()
        webhooks.check_secret(value)
        await self._platform.vault.set(webhooks.secret_name(rule), value, [], actor=actor)
        return "" if secret else value

    async def _delete_secret(self, rule: Rule, actor: str) -> None:
        if await self._platform.vault.get(webhooks.secret_name(rule)):
            await self._platform.vault.delete(webhooks.secret_name(rule), actor=actor)
