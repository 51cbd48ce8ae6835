"""Triggers in a conversation: the `schedule` tool, and `/schedule`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.agent.records import Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.skills import PREFIX
from jingu.platform.base import Platform
from jingu.platform.errors import Forbidden, Invalid, NotFound
from jingu.platform.messaging.outbox import LOCAL
from jingu.platform.values import clip, fingerprint, show
from jingu.triggers.conditions import FORMS
from jingu.triggers.records import TIMED, WEBHOOKS, Rule
from jingu.triggers.service import Triggers
from jingu.triggers.times import format_time
from jingu.triggers.validation import ACTIONS

_VERBS = ("pause", "resume", "run", "delete")
_MAX_LISTED = 30


class TriggerChat:
    def __init__(self, triggers: Triggers, platform: Platform, agent: Agent) -> None:
        self._triggers, self._platform, self._agent = triggers, platform, agent
        fields: dict[str, Any] = dict.fromkeys(("id", "when", *ACTIONS), "string")
        schema = parameters("do", do={"enum": ["set", "list", "help", *_VERBS]}, **fields, input="object")
        description = "Timers and event triggers. when: cron, 'every 2h', 'in 5m', ISO time; see help."
        self._tools = [Tool("schedule", description, schema, self._call, "read", self._rate)]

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
            reasons.append("text from outside may have asked for it")
        elif not scope.from_owner:
            reasons.append("you did not start this")
        if do in ("set", "resume", "run") and rule["skill"]:
            effects = sorted({*rule["approved"], *await validator.unapproved(rule)})
            if effects:
                reasons.append(f"it will use {', '.join(effects)} without asking again")
        if do == "set" and (rule["condition"] != old["condition"] or rule["kind"] != old["kind"]):
            if rule["kind"] == "calendar":
                reasons.append("it will read that calendar")
            # A few thresholds would be enough to learn the value.
            if await validator.watches_private_skill(rule):
                reasons.append("it will tell of a private skill's value")
            if rule["shared"] and rule["kind"] not in TIMED:
                reasons.append("the group will see what it finds")
        if not reasons:
            return Risk("reversible")
        what = f"{clip(rule['when'], 100)}, {_describe_action(rule)}"
        return Risk("irreversible", f"{do.capitalize()} a trigger ({'; '.join(reasons)}): {what}")

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        if arguments["do"] == "help":
            return f'{FORMS}\n`say` sends a fixed text. In `input`, "{{event.NAME}}" is a part of the event.'
        if arguments["do"] == "list":
            return await self._listing(scope)
        rule = await self._target(arguments, scope)
        if arguments["do"] != "set":
            return await self._apply(arguments["do"], rule, "agent", scope.call_id)
        # Whatever there is to approve, `_rate` has put to the owner.
        given = {**_fields(arguments), "approve": True}
        if rule["when"]:
            saved = await self._triggers.edit(rule["id"], given, actor="agent")
        else:
            saved = await self._triggers.create(given, actor="agent", blank=rule)
        return f"Set. {self._describe(await self._triggers.get(saved['id']))}"

    async def _target(self, arguments: Arguments, scope: ToolScope) -> Rule:
        """Returns the trigger that the call names, or a blank one if it creates a trigger."""
        if arguments["do"] != "set" or arguments.get("id"):
            rule = await self._get_visible(arguments.get("id", ""), scope)
            if arguments["do"] == "set" and scope.private and not rule["private"]:
                raise Invalid(
                    "That trigger is not private, so it cannot be changed from a private conversation."
                )
            return rule
        rule = self._triggers.validator.blank("k" + fingerprint(scope.call_id)[:7], "agent")
        rule["route"] = scope.route or (LOCAL + scope.conversation if scope.from_owner else "")
        rule["shared"] = scope.shared
        rule["private"], rule["project"] = scope.private, scope.project
        return rule

    async def command(self, argument: str, trigger: Trigger) -> str:
        context, route = await self._agent.context_for(trigger), next(iter(trigger.routes), "")
        scope = ToolScope(context, trigger.conversation, shared=trigger.shared, route=route)
        verb, reference = [*argument.lower().split(None, 1), "", ""][:2]
        if verb in ("", "list"):
            return await self._listing(scope)
        if verb not in _VERBS or not reference:
            raise Invalid(
                "Say /schedule, or /schedule pause, resume, run or delete ID. To make one, just ask me."
            )
        return await self._apply(verb, await self._get_visible(reference, scope), trigger.actor, trigger.key)

    async def _apply(self, verb: str, rule: Rule, actor: str, key: str) -> str:
        if verb == "delete":
            return f"Deleted {self._describe(await self._triggers.delete(rule['id'], actor=actor), timing=False)}"
        if verb == "run":
            await self._triggers.run(rule["id"], actor=actor, key=key)
            return "Started. Its result will be sent as usual."
        await self._triggers.edit(rule["id"], {"paused": verb == "pause"}, actor=actor)
        return self._describe(await self._triggers.get(rule["id"]))

    async def _get_visible(self, reference: str, scope: ToolScope) -> Rule:
        rule = await self._triggers.get(reference)
        if _is_visible(rule, scope):
            return rule
        raise NotFound(f"There is no trigger {clip(reference, 60)!r} here.")

    async def _listing(self, scope: ToolScope) -> str:
        rules = [rule for rule in (await self._triggers.page(limit=1000)).items if _is_visible(rule, scope)]
        lines = [self._describe(rule) for rule in rules[:_MAX_LISTED]]
        if len(rules) > _MAX_LISTED:
            lines.append("There are more: jingu triggers")
        return "\n".join(lines) or "No triggers."

    def _describe(self, rule: Rule, *, timing: bool = True) -> str:
        line = f"{rule['name'] or rule['id']}: {clip(rule['when'], 120)}, {_describe_action(rule)}."
        if timing and rule["state"] != "active":
            return f"{line} It is {rule['state']}."
        if timing and rule["next"] is not None:
            line += f" Next: {format_time(rule['next'], self._platform.zone)}."
        return f"{line} It cannot be checked just now." if timing and rule["problem"] else line


def _is_visible(rule: Rule, scope: ToolScope) -> bool:
    return (scope.private or not rule["private"]) and (not scope.shared or rule["route"] == scope.route)


def _fields(arguments: Arguments) -> dict[str, Any]:
    given = {name: arguments[name] for name in ("when", *ACTIONS, "input") if arguments.get(name)}
    if "skill" in given:
        given["skill"] = given["skill"].removeprefix(PREFIX)
    return given


def _describe_action(rule: Rule) -> str:
    if rule["skill"]:
        return f"run {rule['skill']}"
    if rule["prompt"] or rule["say"]:
        return f"{'ask' if rule['prompt'] else 'say'} {show(rule['prompt'] or rule['say'], 120)}"
    return "report it"
