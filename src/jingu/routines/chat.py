"""Controls routines and thinking from a chat, by command or in plain words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from jingu.agent.records import Task, Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.memory.sentences import one_line
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.messaging.messages import Message, card, plain
from jingu.platform.values import clip
from jingu.proactive.choices import MAX_THRIFT, THINKING, load_choices
from jingu.proactive.text import section
from jingu.routines.service import Overview, Routines
from jingu.thinking.service import Thinking

ASKED = "routine-asked"
_SYNTAX = (
    "NAME on|off|run, quiet 22:00-07:00|off, checklist add|remove TEXT, topics add|remove TEXT, "
    "thinking less|more|normal, thinking about QUESTION"
)
_VERBS = {"开": "on", "开启": "on", "关": "off", "关闭": "off", "now": "run", "stop": "off", "start": "on"}
_NOT_IN_GROUPS = "That is not done in a group. Ask me in our own chat."
_ABOUT_ROUTINES = re.compile(
    r"\b(routines?|heartbeat|checklist|nudg\w+|(morning|daily) brief\w*|nightly|weekly review|quiet hours?|disturb|"
    r"(your|background|the|start|stop|off|on) (thinking|thoughts|exploring)|think (about|over|less|more)|"
    r"(while|when) i(\W?m| am) (away|gone|asleep)|(spend|cost)\w* (less|more|too much)|too expensive|topics?)\b|"
    r"心跳|晨报|早报|周报|免打扰|勿扰|别打扰|思考|探索|少花|省点|太贵",
    re.IGNORECASE,
)
_ABOUT_DRAFTS = re.compile(
    r"(?=.*(\bnotes?\b|笔记))(?=.*(\b(draft|write|turn)\b|稿|写|整理))", re.IGNORECASE | re.DOTALL
)
# A whole sentence, so that "I should spend less on coffee" is not one.
_LESS = re.compile(
    r"(?:(?:hey|ok|please|jingu|(?:can|could|would) you|try to|you should|i want you to)\W+)*"
    r"(?:(?:think|spend)(?: a (?:bit|little|lot))? less(?: money| often)?|(?:use|burn|spend) (?:fewer|less) tokens|"
    r"save (?:some )?tokens|(?:don\W?t|do not) (?:think|spend) (?:so|as|too) much|"
    r"you(?:\W?re| are) (?:thinking|spending|costing) too much|you (?:think|spend|cost) too much|"
    r"(?:cut|slow) (?:down|back)(?: on)? (?:your |the )?thinking)"
    r"(?:\W+(?:on thinking|on tokens|(?:while|when) i(?:\W?m| am) (?:away|gone)|from now on|please|thanks))*|"
    r"(?:请|你|以后)*(?:少想一?点|少思考一?点?|少花一?点钱?|省着?一?点(?:钱|用|花|\s*tokens?)|别想那么多|(?:思考)?花得?太多了)吧?",
    re.IGNORECASE,
)


class RoutineChat:
    def __init__(self, platform: Platform, agent: Agent, routines: Routines, thinking: Thinking) -> None:
        self._platform, self._agent, self._routines, self._thinking = platform, agent, routines, thinking

    async def command(self, subject: str, argument: str, trigger: Trigger) -> str:
        if trigger.shared:
            return _NOT_IN_GROUPS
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
            return _NOT_IN_GROUPS
        if not argument:
            return "Say what to draft, as in: /draft a blog post from my notes on sourdough"
        private = await self._agent.is_private(trigger.conversation)
        return await self._answer_or_defer(
            {"draft": self._platform.mask(argument), "private": private}, trigger
        )

    async def _answer_or_defer(self, work: dict[str, Any], trigger: Trigger) -> str:
        """Runs a request. In a channel, slow ones go to a job, so that later messages need not wait."""
        key = trigger.key or self._platform.clock.new_id()
        if not trigger.routes or work.get("run") in ("brief", "nudges"):
            return await self._run_request(key, work)
        await self._platform.jobs.fire(ASKED, key, {**work, "routes": list(trigger.routes)})
        return "Working on it."

    async def answer_later(self, key: str, work: dict[str, Any]) -> None:
        text = await self._run_request(key, work)
        message: Message = {"cards": [card({"style": "markdown", "text": text})]}
        await self._platform.outbox.post(f"asked:{key}", message, work["routes"])

    async def _run_request(self, key: str, work: dict[str, Any]) -> str:
        try:
            if "run" in work:
                return await self._routines.run(work["run"])
            context = CallContext("owner", "routine", private=work["private"])
            note = await self._routines.draft(context, work["draft"], key=key)
        except JinguError as error:
            return str(error)
        return f"{note['body']}\n\nSaved as the note “{note['title']}”."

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
                "That would reach a remote model, and this conversation is private. Send it in another."
            )
        if subject in ("checklist", "topics"):
            lines: list[str] = choices[subject]  # type: ignore[literal-required]
            if verb:
                lines = (await configure({subject: _edited(lines, verb, rest)}))[subject]  # type: ignore[literal-required]
            listing = "\n".join(f"{n}. {line}" for n, line in enumerate(lines, 1))
            return listing or f"Empty. Try: /routines {subject} add TEXT"
        name = self._routines.resolve_name(subject)
        if name == THINKING and verb == "about":
            queued = await self._thinking.questions.add(rest, "owner")
            hint = "" if name in choices["on"] else " Thinking is off: /thinking on"
            return f"Queued: {queued['text']}{hint}"
        if name == THINKING and verb in ("less", "more", "normal"):
            thrift = {"less": choices["thrift"] + 1, "more": choices["thrift"] - 1, "normal": 0}[verb]
            return _describe_spending(await configure({"thrift": max(0, min(MAX_THRIFT, thrift))}))
        if verb not in ("", "on", "off") or rest:
            raise Invalid(f"Say /routines and one of: {_SYNTAX}")
        overview = await (
            configure({"switches": {name: verb == "on"}}) if verb else self._routines.overview()
        )
        return _describe_switch(name, overview)

    async def _thinking_status(self) -> list[str]:
        queue, thoughts = await self._thinking.queue(), (await self._thinking.journal.page(limit=3)).items
        parts = [
            section("Open questions", [clip(question["text"], 120) for question in queue[:5]]),
            section("Latest thoughts", [f"{thought['title']}: {thought['action']}" for thought in thoughts]),
        ]
        return [part for part in parts if part]

    async def on_message(self, task: Task) -> None:
        """Lowers thinking's budget when the owner says to spend less. This needs no model."""
        if task["shared"] or not _asks_to_spend_less(task["text"]):
            return
        if THINKING in (await load_choices(self._platform.store))["on"]:
            reply = await self._apply(THINKING, "less", "", actor=task["actor"], private=False)
            await self._platform.outbox.post(f"thrift:{task['id']}", plain(reply), task["routes"])

    async def tools(self, scope: ToolScope) -> Sequence[Tool]:
        """Offers the routines' tools only if the message mentions them, so that other turns cost no more."""
        tools: list[Tool] = []
        if scope.shared or not scope.from_owner:
            return tools
        text = scope.text[:2000]
        if _ABOUT_ROUTINES.search(text) and not _asks_to_spend_less(text):
            about = f"Set Jingu's own routines ({', '.join(self._routines.names)}). command: list, {_SYNTAX}"
            schema = parameters("command", command="string")
            tools.append(Tool("routines", about, schema, self._call, "read", _rate))
            # A tool of its own, since a result may quote a page or a calendar.
            schema = parameters("name", name={"enum": list(self._routines.names)})
            tools.append(
                Tool("run_routine", "Run a routine now.", schema, self._call_run, "reversible", outside=True)
            )
        if _ABOUT_DRAFTS.match(text):
            about = "Write and save a draft from the owner's notes."
            schema = parameters("request", request="string")
            tools.append(
                Tool("draft_from_notes", about, schema, self._call_draft, "reversible", outside=True)
            )
        return tools

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        subject, verb, rest = _parse(arguments["command"])
        if verb == "run":
            raise Invalid("Use run_routine for that.")
        return await self._apply(subject, verb, rest, actor="agent", private=scope.private)

    async def _call_run(self, arguments: Arguments, scope: ToolScope) -> str:
        return await self._routines.run(arguments["name"])

    async def _call_draft(self, arguments: Arguments, scope: ToolScope) -> str:
        return await self._run_request(
            scope.call_id, {"draft": arguments["request"], "private": scope.private}
        )


async def _rate(arguments: Arguments, scope: ToolScope) -> Risk:
    """Rates a call. A change prompted by outside text needs approval, since routines trust these settings."""
    _, verb, _ = _parse(arguments["command"])
    summary = f"Routines: {clip(one_line(arguments['command']), 400)}"
    if not verb:
        return Risk("read", summary)
    return Risk("irreversible" if scope.tainted and verb != "less" else "reversible", summary)


def _parse(text: str) -> tuple[str, str, str]:
    first, second, rest = [*re.sub(r"^\s*/?routines\b", "", text).split(None, 2), "", "", ""][:3]
    first, second = (_VERBS.get(word.lower(), word.lower()) for word in (first, second))
    if first in ("on", "off", "run"):
        first, second = second, first
    return {"topic": "topics", "nudge": "nudges"}.get(first, first), second, rest.strip()


def _asks_to_spend_less(text: str) -> bool:
    sentences = re.split(r"[.!?;\n。！？；，]|,(?= (?:so|and|it|you)\b)", text) if len(text) < 300 else []
    return any(_LESS.fullmatch(sentence.strip()) for sentence in sentences)


def _edited(lines: list[str], verb: str, text: str) -> list[str]:
    if verb == "clear":
        return []
    if verb == "add" and text:
        return [*lines, *text.splitlines()]
    if verb != "remove" or not text:
        raise Invalid("Say add TEXT, remove NUMBER or clear.")
    left = [line for n, line in enumerate(lines, 1) if text.casefold() not in (str(n), line.casefold())]
    if left == lines:
        raise Invalid(f"No line is {clip(text, 60)!r}. Give its number or all of its text.")
    return left


def _describe_switch(name: str, overview: Overview) -> str:
    switch = next(switch for switch in overview["switches"] if switch["name"] == name)
    lines = [f"{name} is on, {switch['when']}." if switch["on"] else f"{name} is off."]
    if name == "heartbeat" and switch["on"] and not overview["checklist"]:
        lines.append("Its checklist is empty: /routines checklist add TEXT")
    if name == THINKING:
        lines.append(_describe_spending(overview))
    return "\n".join(lines)


def _describe_quiet_hours(overview: Overview) -> str:
    return f"Quiet hours: {overview['quiet_hours'] or 'none'}."


def _describe_spending(overview: Overview) -> str:
    today, thrift = overview["thinking_today"], overview["thrift"]
    pace = f" It runs at 1/{2**thrift} of its usual cap and pace; /thinking normal undoes that."
    return (
        f"Thinking may spend ${today['cap_usd']:.2f} a day, or {today['cap_tokens']:,} tokens where the price is "
        f"unknown. Today: ${today['cost']:.2f} and {today['unpriced_tokens']:,} such tokens.{pace if thrift else ''}"
    )


def _listing(overview: Overview) -> str:
    lines = [
        f"{s['name']}: {'on' if s['on'] else 'off'}. {s['about']} ({s['when']})."
        for s in overview["switches"]
    ]
    return "\n".join([*lines, _describe_quiet_hours(overview), "", f"Say /routines and one of: {_SYNTAX}"])
