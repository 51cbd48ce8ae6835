"""Builds the fixed beginning of a task's requests: the system prompt, the tools and the earlier turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from jingu.agent.history import NO_EARLIER_TURNS, SUMMARISE, EarlierTurns, History
from jingu.agent.personas import Personas, Specialist
from jingu.agent.prompts import situation, system_prompt
from jingu.agent.records import Conversation, Opening, Task, steps_of, thread_of
from jingu.agent.running_task import RunningTask
from jingu.agent.steering import note_meanwhile
from jingu.agent.tools.base import Tool, ToolScope
from jingu.agent.tools.listing import listed
from jingu.agent.tools.skills import PREFIX
from jingu.agent.tools.toolbox import Toolbox
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.models import Tool as ToolSpec


class Openings:
    def __init__(
        self, platform: Platform, memory: Memory, history: History, personas: Personas, toolbox: Toolbox
    ) -> None:
        self._platform, self._memory, self._history = platform, memory, history
        self._personas, self._toolbox = personas, toolbox

    async def of_agent(
        self, running: RunningTask, conversation: Conversation, own_tools: Sequence[Tool]
    ) -> Opening:
        """Returns the task's opening, which is built only the first time, and sets `running.scope`."""
        task = running.task
        past = await self._history.before(task, conversation)
        if past.needs_summary:
            await self._platform.jobs.enqueue(SUMMARISE, conversation["id"])
        running.scope = scope = scope_of(task, conversation, past)
        for opening in task.get("openings", ()):
            running.scope = replace(scope, tainted=scope.tainted or opening["tainted"])
            await note_meanwhile(running, past.tasks)
            return opening
        if not task["moves"]:
            running.unlock(*_recently_used(past), *await self._toolbox.suggest(scope))
        context, project, shared = scope.context, scope.project, scope.shared
        memories = await self._memory.recall(
            context, task["text"], conversation=thread_of(conversation), project=project, shared=shared
        )
        system = system_prompt(
            await self._personas.persona(),
            scope,
            guidance=await self._guidance(scope),
            profile=await self._memory.profile(context, project=project, shared=shared),
            summary=past.summary,
        )
        tools = listed([*own_tools, *await self._toolbox.offer(scope, task["unlocked"])], scope)
        opening = self._add(task, scope, system, tools, memories)
        opening["turns"][:0] = past.turns
        return opening

    async def of_specialist(
        self, running: RunningTask, scope: ToolScope, specialist: Specialist, allows: Callable[[str], bool]
    ) -> Opening:
        """Returns the opening of the specialist who works within the call `scope.call_id`."""
        task = running.task
        for opening in task["openings"]:
            if opening["within"] == scope.call_id:
                return opening
        system = system_prompt(
            specialist["prompt"], scope, guidance=await self._guidance(scope), specialist=True
        )
        # It cannot look for the optional tools that it is given by name.
        offered = await self._toolbox.offer(scope, [*task["unlocked"], *specialist["tools"]])
        return self._add(task, scope, system, [tool for tool in offered if allows(tool.name)], ())

    async def _guidance(self, scope: ToolScope) -> list[str]:
        return [text for source in self._toolbox.guidance for text in await source(scope)]

    def _add(
        self, task: Task, scope: ToolScope, system: str, tools: Sequence[Tool], memories: Sequence[str]
    ) -> Opening:
        began, within = datetime.fromtimestamp(task["at"], self._platform.zone), scope.call_id
        # A task that an earlier release began, or whose opening was dropped, has moves already.
        own = (number for number, move in enumerate(task["moves"]) if move["within"] == within)
        opening: Opening = {
            "within": within,
            "system": self._platform.mask(system),
            "tools": [spec_of(tool) for tool in tools],
            "turns": [{"role": "user", "text": situation(scope, began, memories)}],
            "start": next(own, len(task["moves"])),
            "mode": scope.mode,
            "order": task["order"],
            "tainted": scope.tainted,
        }
        task["openings"] = [*task.get("openings", ()), opening]
        return opening


def spec_of(tool: Tool) -> ToolSpec:
    return ToolSpec(name=tool.name, description=tool.description, parameters=tool.parameters)


def scope_of(task: Task, conversation: Conversation, past: EarlierTurns = NO_EARLIER_TURNS) -> ToolScope:
    private = task["private"] or conversation["private"]
    summary_tainted = bool(past.summary) and conversation["tainted"]
    return ToolScope(
        CallContext("agent", task["purpose"], private=private, trace_id=task["trace_id"]),
        conversation=task["conversation"],
        task=task["id"],
        mode="plan" if task["read_only"] else conversation["mode"],
        shared=task["shared"],
        project=task["project"],
        route=next(iter(task["routes"]), ""),
        text=task["text"],
        from_owner=task["from_owner"],
        tainted=summary_tainted or any(earlier["tainted"] for earlier in past.tasks),
        folder=conversation.get("folder", ""),
        mcp_servers=tuple(conversation.get("mcp_servers", ())),
    )


def _recently_used(past: EarlierTurns) -> list[str]:
    """Returns the tools of the last two tasks, which a follow-up such as "and tomorrow?" needs."""
    names = []
    for earlier in past.tasks[-2:]:
        for step in steps_of(earlier):
            playbook, at, _ = step.get("ref", "").partition("@")
            if at:
                names.append(PREFIX + playbook)
            elif step["tool"] in earlier["unlocked"] or step["tool"].startswith(PREFIX):
                names.append(step["tool"])
    return names
