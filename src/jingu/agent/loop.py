"""Runs the agent loop: calls the model, runs its tool calls, and repeats until it answers.

All state is in the stored task, so the loop resumes after a wait or a restart.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial

from jingu.agent.forced_tools import calls_as_text, forced_call
from jingu.agent.history import (
    NO_EARLIER_TURNS,
    SUMMARISE,
    EarlierTurns,
    History,
    count_tokens,
    request_text,
    turns_of,
)
from jingu.agent.outputs import was_cut
from jingu.agent.personas import Personas, Specialist
from jingu.agent.prompts import system_prompt
from jingu.agent.records import Conversation, ModelReply, Step, Task, steps_of, thread_of
from jingu.agent.routing import next_tier
from jingu.agent.running_task import LimitReached, RunningTask
from jingu.agent.settings import AgentSettings
from jingu.agent.tool_runner import ToolRunner
from jingu.agent.tools.base import Arguments, Tool, ToolScope, parameters
from jingu.agent.tools.skills import PREFIX
from jingu.agent.tools.toolbox import ASK_OWNER, READ_MORE, Toolbox
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.models import Completion, Models, Turn
from jingu.platform.models import Tool as ToolSpec

DELEGATE = "delegate"
_MOST_CALLS_IN_A_MOVE = 16
_EMPTY_ANSWERS = {
    "refusal": "The model declined to answer that.",
    "length": "The model ran out of room before it answered.",
}


@dataclass(frozen=True)
class _Speaker:
    """The prompt and turns of the agent itself, or of a specialist within one step."""

    within: str
    system: str
    turns: list[Turn]
    specialist: Specialist | None = None

    def allows(self, name: str) -> bool:
        if self.specialist is None:
            return True
        patterns = (READ_MORE, ASK_OWNER, *self.specialist["tools"])
        return any(fnmatchcase(name, pattern) for pattern in patterns)


class Loop:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        settings: AgentSettings,
        *,
        memory: Memory,
        history: History,
        personas: Personas,
        toolbox: Toolbox,
        tool_runner: ToolRunner,
    ) -> None:
        self._platform, self._models, self._settings, self._memory = platform, models, settings, memory
        self._history, self._personas, self._toolbox, self._tool_runner = (
            history,
            personas,
            toolbox,
            tool_runner,
        )

    async def run(self, running: RunningTask, conversation: Conversation) -> str:
        """Returns the task's answer. Raises `NeedsOwner`, `LimitReached`, `TaskGone` or `ModelError`."""
        task = running.task
        past = await self._history.before(task, conversation)
        if past.needs_summary:
            await self._platform.jobs.enqueue(SUMMARISE, conversation["id"])
        running.scope = scope = scope_of(task, conversation, past)
        if not task["moves"]:
            running.unlock(*_recently_used(task, past), *await self._toolbox.suggest(scope))
        memories = await self._memory.recall(
            scope.context,
            task["text"],
            conversation=thread_of(conversation),
            project=scope.project,
            shared=scope.shared,
        )
        system = system_prompt(await self._personas.persona(), scope, past, memories, self._began(task))
        asked: Turn = {"role": "user", "text": request_text(task), "images": task["images"]}
        return await self._run_until_answer(running, _Speaker("", system, [*past.turns, asked]))

    async def _run_until_answer(self, running: RunningTask, speaker: _Speaker) -> str:
        task = running.task
        delegate = [] if speaker.specialist else [await self._delegation(running)]
        while True:
            moves = [move for move in task["moves"] if move["within"] == speaker.within]
            if moves and not moves[-1]["steps"]:
                return moves[-1]["text"]
            for step in moves[-1]["steps"] if moves else ():
                if step["state"] == "done":
                    continue
                await running.reload_settings()
                nested = bool(delegate) and step["tool"] == DELEGATE
                if nested:
                    tool: Tool | None = delegate[0]
                else:
                    found = await self._toolbox.find(step["tool"], running.scope_for(), task["unlocked"])
                    tool = found if speaker.allows(step["tool"]) else None
                await self._tool_runner.perform(running, step, tool, nested=nested)
            if len(task["moves"]) >= task["most_moves"]:
                raise LimitReached(
                    f"I stopped after {len(task['moves'])} steps (JINGU_AGENT_STEPS). Tell me if I should go on."
                )
            if moves:
                await running.reload_settings()
            offered = await self._toolbox.offer(running.scope_for(), task["unlocked"])
            tools = [tool for tool in offered if speaker.allows(tool.name)] + delegate
            completion = await self._call_model(running, speaker, moves, tools)
            task["moves"].append(self._move(task, speaker, completion))
            if completion.calls:
                await running.save()

    async def _call_model(
        self, running: RunningTask, speaker: _Speaker, moves: list[ModelReply], tools: Sequence[Tool]
    ) -> Completion:
        task, turns = running.task, [*speaker.turns, *self._turns_so_far(moves)]
        specs = [ToolSpec(name=t.name, description=t.description, parameters=t.parameters) for t in tools]
        ask = partial(
            self._models.chat,
            running.scope.context,
            speaker.specialist["tier"] if speaker.specialist else next_tier(task),
            prefer=speaker.specialist.get("model", "") if speaker.specialist else "",
            background=not task["from_owner"],
            max_tokens=self._settings.reply_tokens,
        )

        async def show(piece: str) -> None:
            running.emit({"type": "text", "text": piece})

        if self._settings.force_tools:
            turns = calls_as_text(turns)
            used = {step["tool"] for move in moves for step in move["steps"] if step.get("ok")}
            unused = [spec for spec in specs if spec["name"] not in used]
            if called := await forced_call(ask, speaker.system, turns, unused):
                return called
            specs = []
        streams = running.listeners and not speaker.specialist
        return await ask(speaker.system, turns, tools=specs, on_text=show if streams else None)

    def _turns_so_far(self, moves: list[ModelReply]) -> list[Turn]:
        """Converts moves to turns, shortening the oldest outputs if they outgrow twice the budget."""
        whole = [turns_of(move, shorten=False) for move in moves]
        for position, move in enumerate(moves[:-1]):
            if sum(map(count_tokens, whole)) <= 2 * self._settings.context_tokens:
                break
            whole[position] = turns_of(move, shorten=True)
        return [turn for turns in whole for turn in turns]

    def _move(self, task: Task, speaker: _Speaker, completion: Completion) -> ModelReply:
        now, text, number = self._platform.clock.now(), completion.text.strip(), len(task["moves"])
        steps: list[Step] = [
            {
                "id": f"{task['id']}-{number}-{position}",
                "call_id": call["id"],
                "tool": call["name"],
                "arguments": call["arguments"],
                "state": "new",
                "at": now,
            }
            for position, call in enumerate(completion.calls[:_MOST_CALLS_IN_A_MOVE])
        ]
        if not steps and not text:
            # Models often give the answer beside their last call, and then have nothing to add.
            said = [move["text"] for move in task["moves"] if move["within"] == speaker.within][-1:]
            text = _EMPTY_ANSWERS.get(completion.stop) or "".join(said) or "The model gave an empty answer."
        elif completion.stop == "length":
            text += "\n\n(Cut off at JINGU_REPLY_TOKENS.)"
        move: ModelReply = {
            "within": speaker.within,
            "at": now,
            "model": completion.model,
            "text": text,
            "steps": steps,
        }
        if completion.stop == "length" or completion.stop == "refusal":
            move["stop"] = completion.stop
        if steps and (opaque := completion.turn().get("opaque")):
            move["opaque"] = opaque
        return move

    async def _delegation(self, running: RunningTask) -> Tool:
        """Builds the `delegate` tool. A specialist shares the task's approvals, mode, limits and trace."""
        specialists = await self._personas.specialists()

        async def hand_over(arguments: Arguments, scope: ToolScope) -> str:
            specialist = specialists[arguments["to"]]
            system = system_prompt(
                specialist["prompt"], scope, NO_EARLIER_TURNS, [], self._began(running.task)
            )
            brief: Turn = {"role": "user", "text": arguments["brief"]}
            return await self._run_until_answer(running, _Speaker(scope.call_id, system, [brief], specialist))

        schema = parameters("to", "brief", to={"type": "string", "enum": list(specialists)}, brief="string")
        description = "Hand a larger task to a specialist, who sees only the brief."
        return Tool(DELEGATE, description, schema, hand_over, "read")

    def _began(self, task: Task) -> datetime:
        return datetime.fromtimestamp(task["at"], self._platform.zone)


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


def _recently_used(task: Task, past: EarlierTurns) -> list[str]:
    """Returns the tools of the last two tasks, which a follow-up such as "and tomorrow?" needs."""
    names = []
    for earlier in past.tasks[-2:]:
        for step in steps_of(earlier):
            playbook, at, _ = step.get("ref", "").partition("@")
            if at:
                names.append(PREFIX + playbook)
            elif step["tool"] in earlier["unlocked"]:
                names.append(step["tool"])
    cut = any(was_cut(turn["text"]) for turn in past.turns) or was_cut(task["material"])
    return [*names, READ_MORE] if cut else names
