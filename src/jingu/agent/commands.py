"""Runs slash commands. They work the same in every chat, and need no model."""

from __future__ import annotations

import difflib
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple

from jingu.agent.queue import Queue
from jingu.agent.records import Trigger
from jingu.agent.tools.base import ToolScope
from jingu.agent.tools.skills import SkillTools, about, visible
from jingu.memory import Memory
from jingu.memory.commands import run_command
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.language import mark, tr, tr_count
from jingu.platform.models import Models
from jingu.skills.store.ledger import Ledger

Handler = Callable[[str, Trigger], Awaitable[str]]
"""Takes what follows the command's name, and returns the answer as plain text."""

_COMMAND = re.compile(r"\s*[/／]([a-z]+)(?:@\w+)?(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_ALIASES = {"start": "help", "stop": "cancel"}
_MODES = {
    "plan": mark("Plan mode: I only read and run your presets."),
    "build": mark("Build mode: I use every tool."),
}
_LISTED = 20
_DIGEST_HELP = mark(
    "Each hour that there is news, I send a digest. Answer with its buttons, or type adopt (采纳) "
    "or revert (撤回) with a number, a skill's name or all, as in: revert 2 it drops the cents"
)


def _parse(text: str) -> tuple[str, str]:
    if not (typed := _COMMAND.fullmatch(text)):
        return "", ""
    name = typed[1].lower()
    return _ALIASES.get(name, name), (typed[2] or "").strip()


class Command(NamedTuple):
    help: str
    handler: Handler


class Commands:
    def __init__(
        self, platform: Platform, models: Models, memory: Memory, skills: SkillTools, queue: Queue
    ) -> None:
        self._queue, self._conversations, self._store = queue, queue.conversations, platform.store
        self._platform, self._models, self._memory, self._skills = platform, models, memory, skills
        self.parts: list[Callable[[], Mapping[str, str]]] = []
        """Each gives the state of further parts by name, for `/status`."""
        self._known = {
            "new": Command(mark("Start afresh; the transcript is kept"), self._new),
            "cancel": Command(mark("Stop what I am doing here"), self._cancel),
            "plan": Command(mark("Only read and plan"), partial(self._set_mode, "plan")),
            "build": Command(mark("Use every tool"), partial(self._set_mode, "build")),
            "private": Command(mark("on or off: use only a local model here"), self._private),
            "project": Command(mark("NAME or none: work in a project"), self._project),
            "skills": Command(mark("List the skills, or those that suit some words"), self._list_skills),
            "remember": Command(mark("Keep something for good"), partial(self._memory_command, "remember")),
            "memory": Command(mark("Show what I remember"), partial(self._memory_command, "memory")),
            "forget": Command(
                mark("Drop something that I remember"), partial(self._memory_command, "forget")
            ),
            "search": Command(
                mark("Search memory, notes and past conversations"), partial(self._memory_command, "search")
            ),
            "status": Command(mark("Mode, models, spend and what is under way"), self._status),
            "help": Command(mark("What I understand"), self._help),
        }

    def add(self, name: str, help: str, handler: Handler) -> None:
        self._known[name] = Command(help, handler)

    def menu(self) -> list[tuple[str, str]]:
        own = [(name, command.help) for name, command in self._known.items()]
        return [*own, ("adopt", "Keep a change to a skill"), ("revert", "Undo a change to a skill")]

    def named_in(self, text: str) -> str:
        """Returns the name of the known command in the text, or ''."""
        name, _ = _parse(text)
        return name if name in self._known else ""

    async def run(self, trigger: Trigger) -> str | None:
        """Runs the message as a command and returns the answer, or None if it is not a command."""
        name, argument = _parse(trigger.text)
        if not name:
            return None
        if command := self._known.get(name):
            return await command.handler(argument, trigger)
        if close := difflib.get_close_matches(name, list(self._known), 1, 0.75):
            return tr("There is no /{name}. Did you mean /{close}?", name=name, close=close[0])
        # "/tmp is full" is a sentence.
        return None if argument else tr("There is no /{name}. /help lists the commands.", name=name)

    async def _help(self, argument: str, trigger: Trigger) -> str:
        lines = [f"/{name}: {tr(command.help)}" for name, command in self._known.items()]
        return "\n".join(
            [
                tr("Just write to me. I ask before I do what cannot be undone."),
                "",
                *lines,
                "",
                tr(_DIGEST_HELP),
            ]
        )

    async def _new(self, argument: str, trigger: Trigger) -> str:
        cancelled = await self._queue.cancel(trigger.conversation, actor=trigger.actor)
        await self._conversations.reset(trigger.conversation)
        if cancelled:
            return tr_count(
                len(cancelled),
                "Starting afresh. I cancelled {n} open task.",
                "Starting afresh. I cancelled {n} open tasks.",
            )
        return tr("Starting afresh.")

    async def _cancel(self, argument: str, trigger: Trigger) -> str:
        cancelled = await self._queue.cancel(trigger.conversation, actor=trigger.actor)
        return "\n".join(dict.fromkeys(task["answer"] for task in cancelled)) or tr(
            "Nothing is under way here."
        )

    async def _set_mode(self, mode: str, argument: str, trigger: Trigger) -> str:
        await self._conversations.configure(trigger.conversation, {"mode": mode}, actor=trigger.actor)
        said = tr(_MODES[mode])
        return tr("{said} Send the request as a message of its own.", said=said) if argument else said

    async def _private(self, argument: str, trigger: Trigger) -> str:
        if (word := argument.lower() or "on") not in ("on", "off"):
            raise Invalid(tr("Say /private on or /private off."))
        was = await self._conversations.is_private(trigger.conversation)
        await self._conversations.configure(
            trigger.conversation, {"private": word == "on"}, actor=trigger.actor
        )
        if word == "off" and was:
            return tr("No longer private. I start afresh, so that nothing said so far leaves.")
        if word == "off":
            return tr("Not private.")
        said = tr("Private: from now on, only a local model sees this conversation.")
        if not self._models.available(private=True):
            said += tr(" None is set up, so I cannot answer until one is.")
        return said

    async def _project(self, argument: str, trigger: Trigger) -> str:
        settings = {"project": "" if argument.lower() == "none" else argument} if argument else {}
        conversation = await self._conversations.configure(
            trigger.conversation, settings, actor=trigger.actor
        )
        return tr("Project: {project}.", project=conversation["project"] or "none")

    async def _list_skills(self, argument: str, trigger: Trigger) -> str:
        conversation = await self._conversations.peek(trigger.conversation)
        scope = ToolScope(
            await self._conversations.context_for(trigger),
            conversation["id"],
            project=conversation["project"],
            route=next(iter(trigger.routes), ""),
        )
        if argument:
            skills = await self._skills.match(argument, scope, _LISTED)
        else:
            skills = [
                s for s in (await Ledger(self._platform).page("active", limit=200)).items if visible(s, scope)
            ]
        lines = [f"{skill['name']}: {about(skill)[:100]}" for skill in skills[:_LISTED]]
        if len(skills) > _LISTED:
            lines.append(tr("There are more. Add words to find one, as in: /skills weather"))
        return "\n".join(lines) or (
            tr("No skill suits that.") if argument else tr("No skills yet. Try: jingu starters")
        )

    async def _memory_command(self, name: str, argument: str, trigger: Trigger) -> str:
        context = await self._conversations.context_for(trigger)
        return await run_command(self._memory, context, name, argument, shared=trigger.shared)

    async def _status(self, argument: str, trigger: Trigger) -> str:
        conversation = await self._conversations.peek(trigger.conversation)
        today = await self._models.spend.today()

        project = f", project {conversation['project']}" if conversation["project"] else ""
        lines = [f"{conversation['mode'].capitalize()} mode{', private' * conversation['private']}{project}"]
        for tier, names in self._models.describe().items():
            lines.append(f"{tier.capitalize()}: {', '.join(names) or 'no model'}")
        lines.append(
            tr(
                "Today: ${cost:.2f} and {tokens:,} tokens; routing saved ${saving:.2f}",
                cost=today["cost"],
                tokens=today["tokens"],
                saving=today["saving"],
            )
        )
        for name, channel in self._platform.outbox.channels.items():
            lines.append(f"{name.capitalize()}: {channel.status()}")
        lines += [f"{name.capitalize()}: {state}" for part in self.parts for name, state in part().items()]
        for task in await self._queue.tasks.open_in(conversation["id"], limit=5):
            lines.append(f"{task['state'].capitalize()}: {(task['answer'] or task['text'])[:200]}")
        return "\n".join(lines)
