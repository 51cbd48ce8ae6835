"""Controls routines and thinking from a chat, by command or in plain words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from jingu.agent.records import Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.base import Arguments, Result, Risk, Tool, ToolScope, parameters
from jingu.memory.sentences import one_line
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.language import mark, tr
from jingu.platform.messaging.messages import Message, Origin, card
from jingu.platform.values import clip
from jingu.proactive.choices import MAX_THRIFT, THINKING, load_choices
from jingu.proactive.text import section
from jingu.routines.service import Overview, Routines
from jingu.thinking.service import Thinking

ASKED = "routine-asked"
_SYNTAX = (
    "NAME on|off|run, NAME at WHEN|default, quiet 22:00-07:00|off, checklist add|remove TEXT, topics add|remove TEXT, "
    "thinking less|more|normal, thinking about QUESTION"
)
_VERBS = {"开": "on", "开启": "on", "关": "off", "关闭": "off", "now": "run", "stop": "off", "start": "on"}
_NOT_IN_GROUPS = mark("That is not done in a group. Ask me in our own chat.")
_DESCRIPTION = (
    "Jingu's own routines: brief, nudges, heartbeat, nightly, review, thinking. command: list | NAME on/off/run | "
    "NAME at WHEN | quiet 22-7 | checklist/topics add/remove TEXT | thinking less/more/about Q | draft FROM_NOTES"
)


class RoutineChat:
    def __init__(self, platform: Platform, agent: Agent, routines: Routines, thinking: Thinking) -> None:
        self._platform, self._agent, self._routines, self._thinking = platform, agent, routines, thinking

    async def command(self, subject: str, argument: str, trigger: Trigger) -> str:
        if trigger.shared:
            return tr(_NOT_IN_GROUPS)
        subject, verb, rest = _parse(f"{subject} {argument}")
        if verb == "run" and not rest:
            return await self._answer_or_defer({"run": self._routines.resolve_name(subject)}, trigger)
        private = await self._agent.is_private(trigger.conversation)
        reply = await self._apply(subject, verb, rest, actor=trigger.actor, private=private)
        return "\n".join(
            [reply, *(await self._thinking_status() if subject == THINKING and not verb else ())]
        )

    async def draft_command(self, argument: str, trigger: Trigger) -> str:
        if trigger.shared:
            return tr(_NOT_IN_GROUPS)
        if not argument:
            return tr("Say what to draft, as in: /draft a blog post from my notes on sourdough")
        private = await self._agent.is_private(trigger.conversation)
        return await self._answer_or_defer(
            {"draft": self._platform.mask(argument), "private": private}, trigger
        )

    async def _answer_or_defer(self, work: dict[str, Any], trigger: Trigger) -> str:
        """Runs a request. In a channel, slow ones go to a job, so that later messages need not wait."""
        key = trigger.key or self._platform.clock.new_id()
        if not trigger.routes:
            return await self._run_request(key, work)
        await self._platform.jobs.fire(ASKED, key, {**work, "routes": list(trigger.routes)})
        return tr("Working on it.")

    async def answer_later(self, key: str, work: dict[str, Any]) -> None:
        text = await self._run_request(key, work)
        message: Message = {"cards": [card({"style": "markdown", "text": text})]}
        origin = Origin(source=work.get("run", "draft"), private=work.get("private", False), outside=True)
        await self._platform.outbox.post(f"asked:{key}", message, work["routes"], origin=origin)

    async def _run_request(self, key: str, work: dict[str, Any]) -> str:
        try:
            if "run" in work:
                return await self._routines.run(work["run"])
            context = CallContext("owner", "routine", private=work["private"])
            note = await self._routines.draft(context, work["draft"], key=key)
        except JinguError as error:
            return str(error)
        return note["body"] + "\n\n" + tr("Saved as the note “{title}”.", title=note["title"])

    async def _apply(self, subject: str, verb: str, rest: str, *, actor: str, private: bool) -> str:
        configure = partial(self._routines.configure, actor=actor)
        choices = await load_choices(self._platform.store)
        if subject in ("", "list", "help"):
            return _listing(await self._routines.overview())
        if subject == "quiet":
            hours = f"{verb} {rest}".removeprefix("hours").strip()
            overview = await (configure({"quiet_hours": hours}) if hours else self._routines.overview())
            return _describe_quiet_hours(overview)
        if private and verb in ("add", "about"):
            raise Invalid(
                tr("That would reach a remote model, and this conversation is private. Send it in another.")
            )
        if subject in ("checklist", "topics"):
            lines: list[str] = choices[subject]  # type: ignore[literal-required]
            if verb:
                lines = (await configure({subject: _edited(lines, verb, rest)}))[subject]  # type: ignore[literal-required]
            listing = "\n".join(f"{n}. {line}" for n, line in enumerate(lines, 1))
            return listing or tr("Empty. Try: /routines {subject} add TEXT", subject=subject)
        name = self._routines.resolve_name(subject)
        if name == THINKING and verb == "about":
            queued = await self._thinking.questions.add(rest, "owner")
            hint = "" if name in choices["on"] else tr("Thinking is off: /thinking on")
            return f"{tr('Queued: {text}', text=queued['text'])} {hint}".strip()
        if name == THINKING and verb in ("less", "more", "normal"):
            thrift = {"less": choices["thrift"] + 1, "more": choices["thrift"] - 1, "normal": 0}[verb]
            return _describe_spending(await configure({"thrift": max(0, min(MAX_THRIFT, thrift))}))
        if verb not in ("", "on", "off") or rest:
            return await self._set_time(name, verb, rest, actor)
        overview = await (
            configure({"switches": {name: verb == "on"}}) if verb else self._routines.overview()
        )
        return _describe_switch(name, overview)

    async def _set_time(self, name: str, verb: str, rest: str, actor: str) -> str:
        """Runs `NAME at WHEN`, `NAME WHEN` or `NAME on WHEN`. Each also switches the routine on."""
        when = rest if verb in ("at", "on") else f"{verb} {rest}"
        if not when:
            raise Invalid(_usage())
        try:
            overview = await self._routines.configure(
                {"times": {name: when}, "switches": {name: True}}, actor=actor
            )
        except Invalid as error:
            raise Invalid(f"{error}\n{_usage()}") from None
        return _describe_switch(name, overview)

    async def _thinking_status(self) -> list[str]:
        queue, thoughts = await self._thinking.queue(), (await self._thinking.journal.page(limit=3)).items
        parts = [
            section(tr("Open questions"), [clip(question["text"], 120) for question in queue[:5]]),
            section(
                tr("Latest thoughts"), [f"{thought['title']}: {thought['action']}" for thought in thoughts]
            ),
        ]
        return [part for part in parts if part]

    async def tools(self, scope: ToolScope) -> Sequence[Tool]:
        if scope.shared or not scope.from_owner:
            return []
        return [
            Tool("routines", _DESCRIPTION, parameters("command", command="string"), self._call, "read", _rate)
        ]

    async def _call(self, arguments: Arguments, scope: ToolScope) -> Result:
        subject, verb, rest = _parse(arguments["command"])
        # A draft or a routine's result may quote a page or a calendar.
        if subject == "draft":
            work = {"draft": arguments["command"].partition(" ")[2], "private": scope.private}
            return Result(await self._run_request(scope.call_id, work), outside=True)
        if verb == "run":
            return Result(await self._routines.run(subject), outside=True)
        return Result(await self._apply(subject, verb, rest, actor="agent", private=scope.private))


async def _rate(arguments: Arguments, scope: ToolScope) -> Risk:
    """Rates a call. A change prompted by outside text needs approval, since routines trust these settings."""
    subject, verb, _ = _parse(arguments["command"])
    summary = tr("Routines: {command}", command=clip(one_line(arguments["command"]), 400))
    if not verb:
        return Risk("read", summary)
    harmless = subject == "draft" or verb in ("less", "run")
    return Risk("irreversible" if scope.tainted and not harmless else "reversible", summary)


def _parse(text: str) -> tuple[str, str, str]:
    first, second, rest = [*re.sub(r"^\s*/?routines\b", "", text).split(None, 2), "", "", ""][:3]
    first, second = (_VERBS.get(word.lower(), word.lower()) for word in (first, second))
    if first in ("on", "off", "run"):
        first, second = second, first
    return {"topic": "topics", "nudge": "nudges"}.get(first, first), second, rest.strip()


def _edited(lines: list[str], verb: str, text: str) -> list[str]:
    if verb == "clear":
        return []
    if verb == "add" and text:
        return [*lines, *text.splitlines()]
    if verb != "remove" or not text:
        raise Invalid(tr("Say add TEXT, remove NUMBER or clear."))
    left = [line for n, line in enumerate(lines, 1) if text.casefold() not in (str(n), line.casefold())]
    if left == lines:
        raise Invalid(tr("No line is {text!r}. Give its number or all of its text.", text=clip(text, 60)))
    return left


def _describe_switch(name: str, overview: Overview) -> str:
    switch = next(switch for switch in overview["switches"] if switch["name"] == name)
    lines = [switch["summary"]]
    if name == "heartbeat" and switch["on"] and not overview["checklist"]:
        lines.append(tr("Its checklist is empty: /routines checklist add TEXT"))
    if name == THINKING:
        lines.append(_describe_spending(overview))
    return "\n".join(lines)


def _describe_quiet_hours(overview: Overview) -> str:
    return tr("Quiet hours: {hours}.", hours=overview["quiet_hours"] or tr("none"))


def _describe_spending(overview: Overview) -> str:
    today, thrift = overview["thinking_today"], overview["thrift"]
    caps = tr(
        "Thinking may spend ${cap_usd:.2f} a day, or {cap_tokens:,} tokens where the price is unknown. "
        "Today: ${cost:.2f} and {tokens:,} such tokens.",
        cap_usd=today["cap_usd"],
        cap_tokens=today["cap_tokens"],
        cost=today["cost"],
        tokens=today["unpriced_tokens"],
    )
    pace = tr("It runs at 1/{n} of its usual cap and pace; /thinking normal undoes that.", n=2**thrift)
    return f"{caps} {pace}" if thrift else caps


def _listing(overview: Overview) -> str:
    lines = [
        f"{s['name']}: {tr('on') if s['on'] else tr('off')}. {s['about']}: {s['when']}."
        for s in overview["switches"]
    ]
    return "\n".join([*lines, _describe_quiet_hours(overview), "", _usage()])


def _usage() -> str:
    return tr("Say /routines and one of: {commands}", commands=_SYNTAX)
