"""Validates a new or edited trigger. Nothing here is stored or run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from jingu.agent.task_store import TaskStore
from jingu.agent.tools.presets import Presets
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import Conflict, Invalid, NotFound, TooLarge
from jingu.platform.language import tr
from jingu.platform.schedules import format_time
from jingu.platform.values import clip, dumps
from jingu.sandbox.signature import mismatch
from jingu.skills.library import Library
from jingu.skills.sources.code import input_schema
from jingu.triggers.actions import irreversible_effects, uses_event
from jingu.triggers.conditions import parse_condition
from jingu.triggers.records import TIMED, Rule
from jingu.triggers.rules import Rules
from jingu.triggers.thresholds import check_watchable

ACTIONS = ("prompt", "skill", "say")
_NAME = re.compile(r"\w[\w-]{0,63}")
_MAX_CHARS = {"prompt": 20_000, "say": 4000, "match": 200, "input": 100_000}


class Validator:
    def __init__(self, platform: Platform, library: Library, presets: Presets) -> None:
        self._platform, self._store, self._library, self._presets = platform, platform.store, library, presets
        self._rules = Rules(platform.store)

    def blank(self, id_: str, author: str) -> Rule:
        now = self._platform.clock.now()
        empty = ("name", "when", "match", *ACTIONS, "route", "project", "follows", "arming", "problem")
        rule: Any = {
            "id": id_,
            "kind": "once",
            **dict.fromkeys(empty, ""),
            "condition": {},
            "input": {},
            "approved": [],
            "shared": False,
            "private": False,
            "author": author,
            "state": "active",
            "created": now,
            "updated": now,
            "order": self._platform.clock.new_id(),
            "checked": now,
            "memory": {},
            "next": None,
            "failures": 0,
        }
        return rule  # type: ignore[no-any-return]

    async def apply(self, old: Rule, given: Mapping[str, Any]) -> Rule:
        """Returns `old` with the `given` fields applied. `arming` is new if checking must start afresh."""
        now, rule = self._platform.clock.now(), old.copy()
        rule["updated"] = now
        self._set_text(rule, given)
        if "when" in given or not old["when"]:
            await self._set_condition(rule, given.get("when", ""), now)
        moved = (rule["kind"], rule["condition"]) != (old["kind"], old["condition"])
        if moved and old["state"] == "finished":
            rule["state"] = "active"
        if "paused" in given and rule["state"] != "finished":
            rule["state"] = "paused" if given["paused"] else "active"
        if moved or (old["state"], rule["state"]) == ("paused", "active"):
            rule["arming"], rule["checked"], rule["memory"] = self._platform.clock.new_id(), now, {}
            rule["next"], rule["failures"], rule["problem"] = None, 0, ""
            folder = rule["condition"].get("folder")
            if folder and folder == old["condition"].get("folder") and old["state"] == "active":
                # Only its interval has changed, so mail since the last check must not be skipped.
                rule["checked"], rule["memory"] = old["checked"], old["memory"]
        if rule["kind"] in TIMED and not any(rule.get(action) for action in ACTIONS):
            raise Invalid("Say what it is to do: give a `prompt`, a `skill` or a text to `say`.")
        if rule["kind"] in TIMED and (rule["match"] or uses_event(rule["input"])):
            raise Invalid("A trigger by time has no event, so it takes neither `match` nor {event}.")
        if rule["name"] and rule["state"] != "finished" and await self._rules.name_is_taken(rule):
            raise Conflict(f"There is a trigger named {rule['name']} already.")
        if rule["skill"] and (rule["skill"], rule["input"]) != (old["skill"], old["input"]):
            await self._check_input(rule["skill"], rule["input"], playbook=True)
        # An approval is for one skill, with one input, on one condition.
        if moved or any(rule.get(name) != old.get(name) for name in ("skill", "input", "match")):
            rule["approved"] = []
        return rule

    async def unapproved(self, rule: Rule) -> list[str]:
        effects = await irreversible_effects(self._library.ledger, rule["skill"]) if rule["skill"] else []
        return [effect for effect in effects if effect not in rule["approved"]]

    async def watches_private_skill(self, rule: Rule) -> bool:
        if rule["condition"].get("watch") != "skill":
            return False
        skill = await self._library.ledger.find(rule["condition"]["subject"].partition(".")[0])
        return bool(skill and skill["private"])

    def _set_text(self, rule: Any, given: Mapping[str, Any]) -> None:
        chosen = [action for action in ACTIONS if given.get(action, "").strip()]
        if len(chosen) > 1:
            raise Invalid(f"Give only one of {' and '.join(f'`{action}`' for action in chosen)}.")
        skill = rule["skill"]
        if chosen:
            rule |= dict.fromkeys(ACTIONS, "")
        rule |= {name: given[name].strip() for name in ("name", "match", *ACTIONS) if name in given}
        rule |= {"name": rule["name"].lower(), "skill": rule["skill"].lower()}
        rule["input"] = given.get("input", rule["input"] if rule["skill"] == skill else {})
        for name, longest in _MAX_CHARS.items():
            rule[name] = self._platform.mask(rule[name])
            if len(dumps(rule[name]) if name == "input" else rule[name]) > longest:
                raise TooLarge(f"`{name}` has at most {longest:,} characters.")
        if rule["name"] and not _NAME.fullmatch(rule["name"]):
            raise Invalid("A trigger's name is up to 64 letters, digits and hyphens, with no space.")
        if rule["input"] and not rule["skill"]:
            raise Invalid("`input` is for a skill. Give `skill` too.")

    async def _set_condition(self, rule: Rule, text: str, now: float) -> None:
        if text == rule["when"] != "":
            return
        kind, rule["when"], values, rule["note"] = parse_condition(text, now, self._platform.zone)
        if kind == "once" and values["at"] < now - MINUTE:
            then, present = (format_time(moment, self._platform.zone) for moment in (values["at"], now))
            raise Invalid(
                tr(
                    "{then} has passed. It is now {now} ({zone}).",
                    then=then,
                    now=present,
                    zone=self._platform.zone.key,
                )
            )
        if kind == "calendar" and (
            re.search(r"://[^/]*@", values["source"]) or self._platform.mask(rule["when"]) != rule["when"]
        ):
            raise Invalid(
                "This address holds a password. Store it as a secret, and write: calendar secret:NAME"
            )
        rule["follows"] = ""
        if kind == "after":
            rule["follows"], task = await self._target(rule, values["target"])
            values = {"target": rule["follows"], "task": task}
        elif values.get("watch") == "skill":
            name = values["subject"].partition(".")[0]
            await self._check_input(name, values["input"], playbook=False)
            await check_watchable(self._library, name)
        elif values.get("watch") == "preset":
            name, known = values["subject"].split()[0], self._presets.names()
            if not {name.lower(), name.lower().rpartition(".")[0]} & {each.lower() for each in known}:
                raise NotFound(
                    f"There is no preset {clip(name, 60)!r}. There are: {', '.join(known) or 'none'}."
                )
        rule["kind"], rule["condition"] = kind, values

    async def _target(self, rule: Rule, reference: str) -> tuple[str, bool]:
        """Returns the id of the trigger or task to wait on, and whether it is a task."""
        if target := await self._rules.find(reference):
            link: Rule | None = target
            while link:
                if link["id"] == rule["id"]:
                    raise Invalid("That would have the trigger wait on itself.")
                link = await self._rules.get(link["follows"]) if link["follows"] else None
            return target["id"], False
        tasks = TaskStore(self._store)
        if task := await tasks.find(reference.lower()):
            return task["id"], True
        if traced := await tasks.of_trace(reference.lower()):
            return traced[0]["id"], True
        raise NotFound(f"There is no trigger or task {clip(reference, 60)!r}.")

    async def _check_input(self, name: str, given: dict[str, Any], *, playbook: bool) -> None:
        skill = await self._library.ledger.get(name)
        signature = (await self._library.ledger.version(skill))["signature"]
        if signature is None:
            if not playbook:
                raise Invalid(f"{name} is a playbook, which has no value to watch.")
            if skill["private"] or uses_event(given):
                raise Invalid(
                    "A trigger's playbook is given the whole event, not {event}, and cannot be private."
                )
            return
        # What comes from the event can be checked only when there is one.
        schema = input_schema(signature, given)
        properties: dict[str, Any] = {
            key: {} if uses_event(given.get(key)) else kind for key, kind in schema["properties"].items()
        }
        if problem := mismatch({**schema, "properties": properties}, given):
            raise Invalid(f"The input does not fit {skill['name']}: {problem}")
