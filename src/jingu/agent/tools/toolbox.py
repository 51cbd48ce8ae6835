"""Chooses the tools that a task is offered, and defines `ask_owner`, `find_tools` and `read_more`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jingu.agent.outputs import Outputs
from jingu.agent.tools.base import Arguments, Question, Result, Tool, ToolScope, ToolSource, parameters
from jingu.agent.tools.skills import LOAD_PLAYBOOK, PREFIX, RUN_SCRIPT, SkillTools, about
from jingu.platform.background.tasks import report
from jingu.platform.errors import Invalid
from jingu.platform.search.keywords import best
from jingu.platform.values import clip

READ_MORE, FIND_TOOLS, ASK_OWNER = "read_more", "find_tools", "ask_owner"
_FEW = 5
_MOST_CHOICES = 8


class Toolbox:
    def __init__(self, skills: SkillTools, outputs: Outputs) -> None:
        self._skills, self._outputs = skills, outputs
        self._sources: list[ToolSource] = []
        choices = {"type": "array", "items": {"type": "string"}}
        offset = {"type": "integer", "minimum": 0}
        ask = parameters("question", question="string", choices=choices)
        find = parameters("query", query="string")
        read = parameters("id", "offset", id="string", offset=offset)
        read_more = Tool(READ_MORE, "Read on in a text that was cut.", read, self._read_more, "read")
        self._own = [
            Tool(ASK_OWNER, "Ask the owner and wait for the answer.", ask, _ask, "read"),
            Tool(FIND_TOOLS, "Find more skills and tools.", find, self._find, "read"),
            replace(read_more, outside=True, optional=True),
        ]

    def add(self, source: ToolSource) -> None:
        self._sources.append(source)

    async def suggest(self, scope: ToolScope) -> list[str]:
        """Names the best few skills and optional tools for the task's message."""
        skills = [PREFIX + skill["name"] for skill in await self._skills.match(scope.text, scope)]
        return skills + [tool.name for tool in _matching_tools(scope.text, await self._provided(scope))]

    async def offer(self, scope: ToolScope, unlocked: Sequence[str]) -> list[Tool]:
        provided = await self._provided(scope)
        # A handful cost less than looking for them would.
        few = sum(tool.optional for tool in provided) <= _FEW
        tools = [tool for tool in self._own if not tool.optional or tool.name in unlocked]
        tools += [tool for tool in provided if not tool.optional or few or tool.name in unlocked]
        skills = await self._skills.offer(unlocked, scope)
        tools = [tool for tool in tools if skills or not tool.with_skills] + skills
        return [tool for tool in tools if scope.mode == "build" or tool.effect == "read"]

    async def find(self, name: str, scope: ToolScope, unlocked: Sequence[str]) -> Tool | None:
        """Returns the tool of this name, whether or not it was offered."""
        if name == LOAD_PLAYBOOK:
            return self._skills.loader([])
        if name == RUN_SCRIPT:
            return self._skills.script_runner()
        if name.startswith(PREFIX):
            # A long name is cut to fit the providers' limit.
            candidates = await self._skills.offer([name, *(n for n in unlocked if n.startswith(name))], scope)
        else:
            candidates = [*self._own, *await self._provided(scope)]
        return next((tool for tool in candidates if tool.name == name), None)

    async def _provided(self, scope: ToolScope) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for source in self._sources:
            try:
                tools = {tool.name: tool for tool in await source(scope)} | tools
            except Exception as error:  # noqa: BLE001 - one part's fault must not silence the agent
                report("Listing tools", error)
        reserved = {LOAD_PLAYBOOK, RUN_SCRIPT, *(tool.name for tool in self._own)}
        return [tools[name] for name in sorted(tools) if name not in reserved and not name.startswith(PREFIX)]

    async def _find(self, arguments: Arguments, scope: ToolScope) -> Result:
        skills = await self._skills.match(arguments["query"], scope, _FEW)
        tools = _matching_tools(arguments["query"], await self._provided(scope))
        lines = [f"{tool.name}: {clip(tool.description, 200)}" for tool in tools]
        for skill in skills:
            name = PREFIX + skill["name"] if skill["kind"] != "playbook" else f"playbook {skill['name']}"
            lines.append(f"{name}: {about(skill)}")
        unlocks = [*(tool.name for tool in tools), *(PREFIX + skill["name"] for skill in skills)]
        return Result("\n".join(lines) or "No skill or tool fits.", unlocks=unlocks)

    async def _read_more(self, arguments: Arguments, scope: ToolScope) -> str:
        return await self._outputs.read(arguments["id"], scope.conversation, int(arguments["offset"]))


def _matching_tools(text: str, tools: Sequence[Tool]) -> list[Tool]:
    optional = {tool.name: tool for tool in tools if tool.optional}
    texts = {name: f"{name.replace('_', ' ')} {tool.description}" for name, tool in optional.items()}
    return [optional[name] for name in best(text, texts, _FEW)] if texts else []


async def _ask(arguments: Arguments, scope: ToolScope) -> str:
    choices = list(dict.fromkeys(filter(None, map(str.strip, arguments.get("choices", [])))))
    if not arguments["question"].strip() or len(choices) > _MOST_CHOICES:
        raise Invalid(f"Give a question, and at most {_MOST_CHOICES} choices.")
    raise Question(arguments["question"].strip(), choices)
