"""Chooses the tools that a task is offered, and defines the tools for asking, finding and reading on.

A task's tool list never changes. A tool found later is described in an output, and called through `use_tool`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from jingu.agent.outputs import Outputs
from jingu.agent.tools.base import (
    Arguments,
    GuidanceSource,
    Question,
    Result,
    Tool,
    ToolScope,
    ToolSource,
    parameters,
)
from jingu.agent.tools.listing import BRIEFLY_LISTED
from jingu.agent.tools.listing import USE_TOOL as USE_TOOL
from jingu.agent.tools.skills import LOAD_PLAYBOOK, PREFIX, RUN_SCRIPT, SkillTools, about
from jingu.platform.background.tasks import report
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.search.keywords import best
from jingu.platform.values import clip, dumps, loads

READ_MORE, FIND_TOOLS, ASK_OWNER = "read_more", "find_tools", "ask_owner"
_FIND = "Search the owner's skills, playbooks and tools, by purpose or name."
_FEW = 5
_MOST_CHOICES = 8


class Toolbox:
    def __init__(self, skills: SkillTools, outputs: Outputs) -> None:
        self._skills, self._outputs = skills, outputs
        self._sources: list[ToolSource] = []
        self.guidance: list[GuidanceSource] = []
        choices = {"type": "array", "items": {"type": "string"}}
        offset = {"type": "integer", "minimum": 0}
        ask = parameters("question", question="string", choices=choices)
        find = parameters("query", query="string")
        read = parameters("id", "offset", id="string", offset=offset)
        use = parameters("name", "arguments", name="string", arguments="object")
        self._own = [
            Tool(ASK_OWNER, "Ask the owner and wait for the answer.", ask, _ask, "read"),
            Tool(FIND_TOOLS, _FIND, find, self._find, "read"),
            Tool(USE_TOOL, "Call a tool that is not in this list.", use, _misused, "read"),
            Tool(READ_MORE, "Read on in a text that was cut.", read, self._read_more, "read", outside=True),
        ]

    def add(self, source: ToolSource) -> None:
        self._sources.append(source)

    async def suggest(self, scope: ToolScope) -> list[str]:
        """Names the best few skills and optional tools for the task's message."""
        skills = [PREFIX + skill["name"] for skill in await self._skills.match(scope.text, scope)]
        return skills + [tool.name for tool in _matching_tools(scope.text, await self._provided(scope))]

    async def offer(self, scope: ToolScope, unlocked: Sequence[str]) -> list[Tool]:
        provided = await self._provided(scope)
        # A handful of MCP tools cost less than looking for them would.
        few = sum(bool(tool.server) for tool in provided) <= _FEW
        skills = await self._skills.offer(unlocked, scope)

        def is_listed(tool: Tool) -> bool:
            usual = bool(skills) if tool.with_skills else not tool.optional or (few and bool(tool.server))
            return usual or tool.name in unlocked

        finding = _FIND + _further([tool for tool in provided if tool.optional or tool.with_skills], few)
        tools = [
            replace(tool, description=finding) if tool.name == FIND_TOOLS else tool for tool in self._own
        ]
        tools += [*filter(is_listed, provided), *skills]
        return [tool for tool in tools if scope.mode == "build" or tool.effect == "read"]

    async def describe(self, names: Sequence[str], scope: ToolScope, listed: Sequence[str]) -> str:
        """Tells the model how to call the tools that `names` unlock, except those `listed` in its request."""
        lines = [
            f"{tool.name}: {tool.description}\nArguments: {dumps(tool.parameters)}"
            for tool in await self.offer(scope, names)
            if tool.name not in listed and (tool.name in names or tool.name not in BRIEFLY_LISTED)
        ]
        return "\n".join([f"Call these through {USE_TOOL}:", *lines]) if lines else ""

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
        provided = await self._provided(scope)
        named = [tool for tool in provided if tool.name in re.findall(r"[\w-]+", arguments["query"])]
        findable = [
            replace(t, optional=True) if t.with_skills or t.name in BRIEFLY_LISTED else t for t in provided
        ]
        tools = named or _matching_tools(arguments["query"], findable)
        lines = [f"Found {', '.join(tool.name for tool in tools)}."] if tools else []
        for skill in skills:
            name = PREFIX + skill["name"] if skill["kind"] != "playbook" else f"playbook {skill['name']}"
            lines.append(f"{name}: {about(skill)}")
        unlocks = [*(tool.name for tool in tools), *(PREFIX + skill["name"] for skill in skills)]
        return Result("\n".join(lines) or "No skill or tool fits.", unlocks=unlocks)

    async def _read_more(self, arguments: Arguments, scope: ToolScope) -> str:
        return await self._outputs.read(arguments["id"], scope.conversation, int(arguments["offset"]))


def unwrap(name: str, arguments: str) -> tuple[str, str] | None:
    """Returns the tool and the arguments inside a well-formed call of `use_tool`."""
    try:
        given = loads(arguments) if name == USE_TOOL else None
    except JinguError:
        return None
    if not isinstance(given, dict) or not isinstance(given.get("name"), str):
        return None
    if given.keys() - {"name", "arguments"}:
        return None
    inner = given.get("arguments") or {}
    return given["name"], inner if isinstance(inner, str) else dumps(inner)


async def _misused(arguments: Arguments, scope: ToolScope) -> str:
    raise Invalid(f"Give {USE_TOOL} the name of another tool, and that tool's arguments.")


def _further(optional: Sequence[Tool], few: bool) -> str:
    """Names what can be found, so that the model knows what it can do."""
    servers = Counter(tool.server for tool in optional if tool.server and not few)
    names = [tool.name for tool in optional if not tool.server]
    names += [f"{tools} of the MCP server {server}" for server, tools in servers.items()]
    return f" Further tools: {clip(', '.join(names), 1000)}." if names else ""


def _matching_tools(text: str, tools: Sequence[Tool]) -> list[Tool]:
    optional = {tool.name: tool for tool in tools if tool.optional}
    texts = {name: f"{name.replace('_', ' ')} {tool.description}" for name, tool in optional.items()}
    return [optional[name] for name in best(text, texts, _FEW)] if texts else []


async def _ask(arguments: Arguments, scope: ToolScope) -> str:
    choices = list(dict.fromkeys(filter(None, map(str.strip, arguments.get("choices", [])))))
    if not arguments["question"].strip() or len(choices) > _MOST_CHOICES:
        raise Invalid(f"Give a question, and at most {_MOST_CHOICES} choices.")
    raise Question(arguments["question"].strip(), choices)
