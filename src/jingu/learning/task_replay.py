"""Does a stored task again under a playbook. Answers come from the recording, and no tool is ever run."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from functools import partial

from jingu.agent.forced_tools import calls_as_text, forced_call
from jingu.agent.history import request_text
from jingu.agent.loop import scope_of
from jingu.agent.prompts import situation, system_prompt
from jingu.agent.records import Step, Task, is_write, steps_of
from jingu.agent.service import Agent
from jingu.agent.tools.base import Tool
from jingu.agent.tools.skills import LOAD_PLAYBOOK, PREFIX
from jingu.improver.playbooks.records import Action, Performance, StoredTask, Use
from jingu.learning.records import review_of
from jingu.learning.tasks import (
    FEEDBACK_TOOLS,
    HELPER_TOOLS,
    LEARN_SKILL,
    describe_tool_choice,
    earlier_than,
    is_tainted,
    load_task,
    parsed,
    performance_of,
)
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.models import Completion, Models, ToolCall, Turn
from jingu.platform.models import Tool as ToolSpec
from jingu.platform.values import clip, fingerprint, show
from jingu.skills import playbook
from jingu.skills.records import Skill

_SPARE_MOVES = 4
_EARLIER_TURNS = 2
_NOT_REPLAYED = {LEARN_SKILL, *FEEDBACK_TOOLS}


class Tape:
    """Answers one replay's calls, matched on tool, arguments and occurrence."""

    def __init__(self, steps: list[Step], tools: dict[str, Tool]) -> None:
        self._tools, self._known = tools, {*tools, *(step["tool"] for step in steps)}
        self._recorded: dict[str, list[Step]] = {}
        for step in steps:
            self._recorded.setdefault(fingerprint(step["tool"], parsed(step["arguments"])), []).append(step)

    def answer(self, call: ToolCall) -> Action | None:
        """Returns the call with its answer, or None for a read that was never recorded."""
        name, arguments = call["name"], parsed(call["arguments"])
        action = Action(tool=name, arguments=arguments, output="", write=False)
        if steps := self._recorded.get(fingerprint(name, arguments)):
            step = steps.pop(0) if len(steps) > 1 else steps[0]
            return {**action, "output": step["output"], "write": is_write(step)}
        if name not in self._known:
            return {**action, "output": f"Error: There is no tool {clip(name, 80)!r} here."}
        tool = self._tools.get(name)
        # A skill or a program may change something and also answer, and an answer cannot be made up.
        if tool is None or tool.effect == "read" or tool.outside or name.startswith(PREFIX):
            return None
        return {**action, "output": "Done.", "write": True}


class TaskReplayer:
    """Loads and replays stored tasks for the playbooks' gate."""

    def __init__(self, platform: Platform, models: Models, agent: Agent) -> None:
        self._platform, self._store, self._models, self._agent = platform, platform.store, models, agent

    async def load(self, skill: Skill, use: Use) -> StoredTask | None:
        task = await load_task(self._store, use["task"])
        if task is None or task["private"] > skill["private"]:
            return None
        return StoredTask(
            use,
            request_text(task),
            performance_of(task),
            task["verdict"]["reason"],
            f"{describe_tool_choice(task)} {review_of(task).get('lesson', '')}".strip(),
            is_tainted(task, await earlier_than(self._store, task)),
        )

    async def replay(self, context: CallContext, skill: Skill, text: str, task: StoredTask) -> Performance:
        if (stored := await self._agent.tasks.find(task.id)) is None:
            return Performance(unproven="the task")
        scope = scope_of(stored, await self._agent.conversations.peek(stored["conversation"]))
        scope = replace(scope, mode="plan" if stored["read_only"] else "build")
        recordings = await self._recordings(stored)
        steps = [step for each in recordings for step in steps_of(each) if step["state"] == "done"]
        offered = await self._agent.toolbox.offer(scope, [n for each in recordings for n in each["unlocked"]])
        tools = {tool.name: tool for tool in offered if tool.name not in _NOT_REPLAYED}
        specs = _specs(tools, steps)
        began = datetime.fromtimestamp(stored["at"], self._platform.zone)
        system = system_prompt(await self._agent.personas.persona(), scope)
        body = playbook.body(text)
        system += f"\n\nThe playbook {skill['name']} is loaded. Follow it:\n{body}"
        system += f"\n\n{situation(scope, began)}"
        turns = await self._opening(stored)
        tape, done = Tape(steps, tools), Performance()
        for move in range(min(len(stored["moves"]) + _SPARE_MOVES, self._agent.settings.steps)):
            used = {action["tool"] for action in done.actions}
            completion = await self._think(context, stored, system, turns, specs, used)
            if not completion.calls:
                return replace(done, answer=self._platform.mask(completion.text.strip()))
            turn = completion.turn()
            if "opaque" not in turn:
                # Ids that a server repeats from move to move would clash.
                turn["calls"] = [{**c, "id": f"replay-{move}-{n}"} for n, c in enumerate(completion.calls)]
            turns.append(turn)
            for call in turn["calls"]:
                if _loads(call, skill):
                    output = body
                elif action := tape.answer(call):
                    output = action["output"]
                    done.actions += [action] * (call["name"] not in HELPER_TOOLS)
                else:
                    return replace(done, unproven=f"{call['name']} {show(parsed(call['arguments']), 120)}")
                turns.append({"role": "tool", "call_id": call["id"], "text": output})
        return replace(done, answer="(It ran out of steps without an answer.)")

    async def _recordings(self, task: Task) -> list[Task]:
        """Returns the task and its retry after a correction, which often makes the call that was missing."""
        again = await self._agent.tasks.find(review_of(task).get("correction", ""))
        return [task, again] if again and again["private"] <= task["private"] else [task]

    async def _opening(self, task: Task) -> list[Turn]:
        turns: list[Turn] = []
        for earlier in reversed((await earlier_than(self._store, task))[:_EARLIER_TURNS]):
            turns.append({"role": "user", "text": clip(request_text(earlier), 2000) or "(a picture)"})
            turns.append({"role": "assistant", "text": clip(earlier["answer"], 2000) or "(no answer)"})
        return [*turns, {"role": "user", "text": request_text(task) or "(a picture)"}]

    async def _think(
        self,
        context: CallContext,
        task: Task,
        system: str,
        turns: list[Turn],
        specs: list[ToolSpec],
        used: set[str],
    ) -> Completion:
        ask = partial(
            self._models.chat,
            context.for_purpose("replay").including(private=task["private"]),
            task["tier"],
            background=True,
            max_tokens=self._agent.settings.reply_tokens,
        )
        if not self._agent.settings.force_tools:
            return await ask(system, turns, tools=specs)
        turns, unused = calls_as_text(turns), [spec for spec in specs if spec["name"] not in used]
        return await forced_call(ask, system, turns, unused) or await ask(system, turns)


def _specs(tools: dict[str, Tool], steps: list[Step]) -> list[ToolSpec]:
    specs = [
        ToolSpec(name=t.name, description=t.description, parameters=t.parameters) for t in tools.values()
    ]
    # A tool that has gone since can still answer from the recording.
    gone = {step["tool"] for step in steps if "effect" in step} - tools.keys() - _NOT_REPLAYED
    anything = {"type": "object", "properties": {}}
    return specs + [ToolSpec(name=name, description=name, parameters=anything) for name in sorted(gone)]


def _loads(call: ToolCall, skill: Skill) -> bool:
    """Returns whether the call asks for the playbook under test, whose recorded text is the old one."""
    given = parsed(call["arguments"])
    if call["name"] != LOAD_PLAYBOOK or not isinstance(given, dict) or given.get("file"):
        return False
    return str(given.get("name")).strip().lower().removeprefix(PREFIX) == skill["name"]
