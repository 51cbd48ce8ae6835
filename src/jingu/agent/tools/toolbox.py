"""Which tools a task is offered, and the few that belong to the loop itself."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.outputs import Outputs
from jingu.agent.tools.base import Arguments, Question, Result, Scene, Source, Tool, parameters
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
        self._sources: list[Source] = []
        choices = {"type": "array", "items": {"type": "string"}}
        offset = {"type": "integer", "minimum": 0}
        self._own = [
            Tool(
                ASK_OWNER,
                "Ask the owner and wait for the answer.",
                parameters("question", question="string", choices=choices),
                _ask,
                "read",
            ),
            Tool(
                FIND_TOOLS,
                "Find more skills and tools.",
                parameters("query", query="string"),
                self._find,
                "read",
            ),
            Tool(
                READ_MORE,
                "Read on in a text that was cut.",
                parameters("id", "offset", id="string", offset=offset),
                self._read_more,
                "read",
                outside=True,
                optional=True,
            ),
        ]

    def add(self, source: Source) -> None:
        self._sources.append(source)

    async def suggest(self, scene: Scene) -> list[str]:
        """The best few skills and optional tools for the task's message."""
        skills = [PREFIX + skill["name"] for skill in await self._skills.match(scene.text, scene)]
        return skills + [tool.name for tool in _suiting(scene.text, await self._provided(scene))]

    async def offer(self, scene: Scene, unlocked: Sequence[str]) -> list[Tool]:
        provided = await self._provided(scene)
        # A handful cost less than looking for them would.
        few = sum(tool.optional for tool in provided) <= _FEW
        tools = [tool for tool in self._own if not tool.optional or tool.name in unlocked]
        tools += [tool for tool in provided if not tool.optional or few or tool.name in unlocked]
        tools += await self._skills.offer(unlocked, scene)
        return [tool for tool in tools if scene.mode == "build" or tool.effect == "read"]

    async def find(self, name: str, scene: Scene, unlocked: Sequence[str]) -> Tool | None:
        """The tool of this name, whether or not it was offered."""
        if name == LOAD_PLAYBOOK:
            return self._skills.loader([])
        if name == RUN_SCRIPT:
            return self._skills.script_runner()
        if name.startswith(PREFIX):
            # A long name is cut to fit the providers' limit.
            candidates = await self._skills.offer([name, *(n for n in unlocked if n.startswith(name))], scene)
        else:
            candidates = [*self._own, *await self._provided(scene)]
        return next((tool for tool in candidates if tool.name == name), None)

    async def _provided(self, scene: Scene) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for source in self._sources:
            try:
                tools = {tool.name: tool for tool in await source(scene)} | tools
            except Exception as error:  # noqa: BLE001 - one part's fault must not silence the agent
                report("Listing tools", error)
        reserved = {LOAD_PLAYBOOK, RUN_SCRIPT, *(tool.name for tool in self._own)}
        return [tools[name] for name in sorted(tools) if name not in reserved and not name.startswith(PREFIX)]

    async def _find(self, arguments: Arguments, scene: Scene) -> Result:
        skills = await self._skills.match(arguments["query"], scene, _FEW)
        tools = _suiting(arguments["query"], await self._provided(scene))
        lines = [f"{tool.name}: {clip(tool.description, 200)}" for tool in tools]
        for skill in skills:
            name = PREFIX + skill["name"] if skill["kind"] == "code" else f"playbook {skill['name']}"
            lines.append(f"{name}: {about(skill)}")
        unlocks = [*(tool.name for tool in tools), *(PREFIX + skill["name"] for skill in skills)]
        return Result("\n".join(lines) or "No skill or tool fits.", unlocks=unlocks)

    async def _read_more(self, arguments: Arguments, scene: Scene) -> str:
        return await self._outputs.read(arguments["id"], scene.conversation, int(arguments["offset"]))


def _suiting(text: str, tools: Sequence[Tool]) -> list[Tool]:
    optional = {tool.name: tool for tool in tools if tool.optional}
    texts = {name: f"{name.replace('_', ' ')} {tool.description}" for name, tool in optional.items()}
    return [optional[name] for name in best(text, texts, _FEW)] if texts else []


async def _ask(arguments: Arguments, scene: Scene) -> str:
    choices = list(dict.fromkeys(filter(None, map(str.strip, arguments.get("choices", [])))))
    if not arguments["question"].strip() or len(choices) > _MOST_CHOICES:
        raise Invalid(f"Give a question, and at most {_MOST_CHOICES} choices.")
    raise Question(arguments["question"].strip(), choices)
