"""Triggers in a conversation: the `schedule` tool, and `/schedule`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from jingu.agent.records import Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.skills import PREFIX
from jingu.platform.base import Platform
from jingu.platform.errors import Forbidden, Invalid, NotFound
from jingu.platform.language import mark, tr
from jingu.platform.messaging.outbox import LOCAL
from jingu.platform.values import clip, fingerprint, show
from jingu.triggers.conditions import FORMS, describe_condition
from jingu.triggers.records import TIMED, WEBHOOKS, Rule
from jingu.triggers.service import Triggers
from jingu.triggers.validation import ACTIONS

_VERBS = ("pause", "resume", "run", "delete")
_DOING = {
    "set": mark("Set a trigger"),
    "pause": mark("Pause a trigger"),
    "resume": mark("Resume a trigger"),
    "run": mark("Run a trigger"),
    "delete": mark("Delete a trigger"),
}
_MAX_LISTED = 30
_DESCRIPTION = (
    "Reminders, timers, event triggers. when: like 'in 5m', 'weekdays at 9am', ISO time or cron. "
    "say: a fixed text. prompt: a task for you. set with an id changes that one. Tell the owner the confirmed time."
)
_USAGE = mark(
    "/schedule lists them. Also: /schedule add WHEN: TEXT, /schedule ask WHEN: PROMPT, "
    "/schedule move ID WHEN, and /schedule pause, resume, run or delete ID"
)
_SEPARATOR = re.compile(r"(?<!\d)[:：]|[:：](?!\d\d)|\|")
"""Ends WHEN. The colon of 9:30 does not."""


class TriggerChat:
    def __init__(self, triggers: Triggers, platform: Platform, agent: Agent) -> None:
        self._triggers, self._platform, self._agent = triggers, platform, agent
        fields: dict[str, Any] = dict.fromkeys(("id", "when", *ACTIONS), "string")
        schema = parameters("do", do={"enum": ["set", "list", "help", *_VERBS]}, **fields, input="object")
        self._tools = [Tool("schedule", _DESCRIPTION, schema, self._call, "read", self._rate)]

    async def tools(self, scope: ToolScope) -> Sequence[Tool]:
        return self._tools

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        if (do := arguments["do"]) in ("list", "help"):
            return Risk("read")
        if scope.mode == "plan":
            raise Forbidden("That would change something, which plan mode does not allow.")
        validator, old = self._triggers.validator, await self._target(arguments, scope)
        rule = await validator.apply(old, _fields(arguments)) if do == "set" else old
        if do == "set" and rule["kind"] in WEBHOOKS and rule["kind"] != old["kind"]:
            raise Invalid(
                "A webhook's secret cannot pass through a chat. The owner can use: jingu triggers add"
            )
        reasons = []
        if scope.tainted:
            reasons.append(tr("text from outside may have asked for it"))
        elif not scope.from_owner:
            reasons.append(tr("you did not start this"))
        if do in ("set", "resume", "run") and rule["skill"]:
            effects = sorted({*rule["approved"], *await validator.unapproved(rule)})
            if effects:
                reasons.append(tr("it will use {effects} without asking again", effects=", ".join(effects)))
        if do == "set" and (rule["condition"] != old["condition"] or rule["kind"] != old["kind"]):
            if rule["kind"] == "calendar":
                reasons.append(tr("it will read that calendar"))
            # A few thresholds would be enough to learn the value.
            if await validator.watches_private_skill(rule):
                reasons.append(tr("it will tell of a private skill's value"))
            if rule["shared"] and rule["kind"] not in TIMED:
                reasons.append(tr("the group will see what it finds"))
        if not reasons:
            return Risk("reversible")
        what = f"{clip(describe_condition(rule, self._platform.zone), 100)}, {_describe_action(rule)}"
        return Risk("irreversible", f"{tr(_DOING[do])} ({'; '.join(reasons)}): {what}")

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        if arguments["do"] == "help":
            return f'{FORMS}\n`say` sends a fixed text. In `input`, "{{event.NAME}}" is a part of the event.'
        if arguments["do"] == "list":
            return await self._listing(scope)
        rule = await self._target(arguments, scope)
        if arguments["do"] != "set":
            return await self._apply(arguments["do"], rule, "agent", scope.call_id)
        # Whatever there is to approve, `_rate` has put to the owner.
        return await self._save(rule, {**_fields(arguments), "approve": True}, "agent")

    async def _save(self, rule: Rule, given: dict[str, Any], actor: str) -> str:
        if rule["when"]:
            saved = await self._triggers.edit(rule["id"], given, actor=actor)
        else:
            saved = await self._triggers.create(given, actor=actor, blank=rule)
        return tr("Set. {trigger}", trigger=self._describe(await self._triggers.get(saved["id"])))

    async def _target(self, arguments: Arguments, scope: ToolScope) -> Rule:
        """Returns the trigger that the call names, or a blank one if it creates a trigger."""
        if arguments["do"] != "set" or arguments.get("id"):
            rule = await self._get_visible(arguments.get("id", ""), scope)
            if arguments["do"] == "set" and scope.private and not rule["private"]:
                raise Invalid(
                    "That trigger is not private, so it cannot be changed from a private conversation."
                )
            return rule
        return self._blank(scope, scope.call_id, "agent")

    def _blank(self, scope: ToolScope, key: str, author: str) -> Rule:
        rule = self._triggers.validator.blank("k" + fingerprint(key)[:7], author)
        rule["route"] = scope.route or (LOCAL + scope.conversation if scope.from_owner else "")
        rule["shared"] = scope.shared
        rule["private"], rule["project"] = scope.private, scope.project
        return rule

    async def command(self, argument: str, trigger: Trigger) -> str:
        context, route = await self._agent.context_for(trigger), next(iter(trigger.routes), "")
        scope = ToolScope(context, trigger.conversation, shared=trigger.shared, route=route)
        verb, rest = [*argument.split(None, 1), "", ""][:2]
        verb = verb.lower()
        if verb in ("", "list"):
            return await self._listing(scope)
        if verb in _VERBS and rest:
            return await self._apply(verb, await self._get_visible(rest, scope), trigger.actor, trigger.key)
        if verb == "move" and len(parts := rest.split(None, 1)) == 2:
            return await self._set_by_command(await self._get_visible(parts[0], scope), parts[1], {}, trigger)
        if len(parts := _SEPARATOR.split(rest if verb in ("add", "ask") else argument, 1)) < 2:
            raise Invalid(tr(_USAGE))
        rule = self._blank(scope, trigger.key or self._platform.clock.new_id(), trigger.actor)
        rule["project"] = (await self._agent.conversations.peek(trigger.conversation))["project"]
        return await self._set_by_command(
            rule, parts[0], {"prompt" if verb == "ask" else "say": parts[1]}, trigger
        )

    async def _set_by_command(self, rule: Rule, when: str, action: dict[str, str], trigger: Trigger) -> str:
        given = {"when": when, **action}
        if (await self._triggers.validator.apply(rule, given))["kind"] not in TIMED:
            raise Invalid(tr("/schedule takes times. For an event, ask me, or use: jingu triggers add"))
        return await self._save(rule, given, trigger.actor)

    async def _apply(self, verb: str, rule: Rule, actor: str, key: str) -> str:
        if verb == "delete":
            return tr(
                "Deleted {trigger}", trigger=_summary(await self._triggers.delete(rule["id"], actor=actor))
            )
        if verb == "run":
            await self._triggers.run(rule["id"], actor=actor, key=key)
            return tr("Started. Its result will be sent as usual.")
        await self._triggers.edit(rule["id"], {"paused": verb == "pause"}, actor=actor)
        return self._describe(await self._triggers.get(rule["id"]))

    async def _get_visible(self, reference: str, scope: ToolScope) -> Rule:
        rule = await self._triggers.get(reference)
        if _is_visible(rule, scope):
            return rule
        raise NotFound(tr("There is no trigger {name!r} here.", name=clip(reference, 60)))

    async def _listing(self, scope: ToolScope) -> str:
        rules = [rule for rule in (await self._triggers.page(limit=1000)).items if _is_visible(rule, scope)]
        lines = [self._describe(rule) for rule in rules[:_MAX_LISTED]]
        if len(rules) > _MAX_LISTED:
            lines.append(tr("There are more: jingu triggers"))
        return "\n".join(lines) or tr("No triggers.")

    def _describe(self, rule: Rule) -> str:
        line = f"{_summary(rule)} {self._triggers.confirmation(rule)}"
        return f"{line} {tr('It cannot be checked just now.')}" if rule["problem"] else line


def _summary(rule: Rule) -> str:
    return f"{rule['name'] or rule['id']}: {_describe_action(rule)}."


def _is_visible(rule: Rule, scope: ToolScope) -> bool:
    return (scope.private or not rule["private"]) and (not scope.shared or rule["route"] == scope.route)


def _fields(arguments: Arguments) -> dict[str, Any]:
    given = {name: arguments[name] for name in ("when", *ACTIONS, "input") if arguments.get(name)}
    if "skill" in given:
        given["skill"] = given["skill"].removeprefix(PREFIX)
    return given


def _describe_action(rule: Rule) -> str:
    if rule["skill"]:
        return tr("run {skill}", skill=rule["skill"])
    if rule["prompt"]:
        return tr("ask {prompt}", prompt=show(rule["prompt"], 120))
    if rule["say"]:
        return tr("say {text}", text=show(rule["say"], 120))
    return tr("report it")
