"""Runs the agent loop: calls the model, runs its tool calls, and repeats until it answers.

All state is in the stored task, so the loop resumes after a wait or a restart. Each request begins with the
whole of the one before, until `_compact`, which keeps providers' caches and signed thinking valid.
"""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from jingu.agent import steering
from jingu.agent.budget import exhausted
from jingu.agent.forced_tools import calls_as_text, forced_call
from jingu.agent.history import aside_turns, count_tokens, is_shortened, request_text, turns_of
from jingu.agent.openings import Openings, spec_of
from jingu.agent.openings import scope_of as scope_of
from jingu.agent.outputs import Outputs
from jingu.agent.personas import Personas, Specialist
from jingu.agent.records import Conversation, ModelReply, Opening, Step, Task
from jingu.agent.routing import Routing, next_tier
from jingu.agent.running_task import OutOfBudget, RunningTask
from jingu.agent.settings import AgentSettings
from jingu.agent.tool_runner import ToolRunner
from jingu.agent.tools.base import Arguments, Tool, ToolScope, parameters
from jingu.agent.tools.toolbox import ASK_OWNER, FIND_TOOLS, READ_MORE, USE_TOOL, Toolbox, unwrap
from jingu.platform.base import Platform
from jingu.platform.language import mark, tr
from jingu.platform.models import Completion, Models, ToolCall, Turn

DELEGATE = "delegate"
_MOST_CALLS_IN_A_MOVE = 64
_EMPTY_ANSWERS = {
    "refusal": mark("The model declined to answer that."),
    "length": mark("The model ran out of room before it answered."),
}


@dataclass(frozen=True)
class _Speaker:
    """The agent itself, or a specialist within one step."""

    opening: Opening
    asked: Turn
    own_tools: list[Tool]
    """Those that the loop itself carries out."""
    specialist: Specialist | None = None

    @property
    def within(self) -> str:
        return self.opening["within"]

    def moves(self, task: Task) -> list[ModelReply]:
        return [move for move in task["moves"] if move["within"] == self.within]

    def turns(self, task: Task) -> list[Turn]:
        """Returns the turns since the message: its own moves, with each aside where it came."""
        turns: list[Turn] = []
        for number in range(self.opening["start"], len(task["moves"]) + 1):
            turns += aside_turns([aside for aside in task.get("asides", ()) if aside["after"] == number])
            for move in task["moves"][number : number + 1]:
                if move["within"] == self.within:
                    turns += turns_of(move, shorten=move.get("compacted", False))
        return turns


def _allows(specialist: Specialist | None, name: str) -> bool:
    if specialist is None:
        return True
    patterns = [READ_MORE, ASK_OWNER, *specialist["tools"]]
    return any(fnmatchcase(name, p) for p in patterns) or (
        name == USE_TOOL and _allows(specialist, FIND_TOOLS)
    )


class Loop:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        settings: AgentSettings,
        *,
        openings: Openings,
        routing: Routing,
        outputs: Outputs,
        personas: Personas,
        toolbox: Toolbox,
        tool_runner: ToolRunner,
    ) -> None:
        self._platform, self._models, self._settings = platform, models, settings
        self._openings, self._routing, self._outputs = openings, routing, outputs
        self._personas, self._toolbox, self._tool_runner = personas, toolbox, tool_runner

    async def run(self, running: RunningTask, conversation: Conversation) -> str:
        """Returns the task's answer. Raises `NeedsOwner`, `LimitReached`, `TaskGone` or `ModelError`."""
        task = running.task
        own = [await self._delegation(running), self._routing.tool(running)]
        offered = own if self._routing.can_move_up(task) else own[:1]
        opening = await self._openings.of_agent(running, conversation, offered)
        asked: Turn = {"role": "user", "text": request_text(task), "images": task["images"]}
        return await self._run_until_answer(running, _Speaker(opening, asked, own))

    async def _run_until_answer(self, running: RunningTask, speaker: _Speaker) -> str:
        task, listed = running.task, [spec["name"] for spec in speaker.opening["tools"]]
        find = partial(self._find, running, speaker)
        while True:
            moves = speaker.moves(task)
            if moves and not moves[-1]["steps"]:
                return moves[-1]["text"]
            for step in moves[-1]["steps"] if moves else ():
                if step["state"] != "done":
                    await running.reload_settings()
                    await steering.take_messages(running)
                    await self._tool_runner.perform(
                        running, step, find, listed, nested=step["tool"] == DELEGATE
                    )
            if task["moves"]:
                await running.reload_settings()
                await steering.note_mode(running)
                await steering.take_messages(running)
            if limit := exhausted(task, self._settings):
                raise OutOfBudget(limit)
            await self._compact(running, moves)
            completion = await self._call_model(running, speaker)
            task["moves"].append(self._move(running, speaker, completion))
            if completion.calls:
                await running.save()

    async def _find(self, running: RunningTask, speaker: _Speaker, name: str) -> Tool | None:
        if own := next((tool for tool in speaker.own_tools if tool.name == name), None):
            return own
        if not _allows(speaker.specialist, name):
            return None
        return await self._toolbox.find(name, running.scope_for(), running.task["unlocked"])

    async def _call_model(self, running: RunningTask, speaker: _Speaker) -> Completion:
        task, system, tools = running.task, speaker.opening["system"], speaker.opening["tools"]
        turns = [*speaker.opening["turns"], speaker.asked, *speaker.turns(task)]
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
            # Such a model picks from a new list each time, so what it has found goes on the list.
            found = [
                *speaker.own_tools[:1],
                *await self._toolbox.offer(running.scope_for(), task["unlocked"]),
            ]
            specs = {
                s["name"]: s for s in (*tools, *map(spec_of, found)) if _allows(speaker.specialist, s["name"])
            }
            used = {step["tool"] for move in speaker.moves(task) for step in move["steps"] if step.get("ok")}
            unused = [spec for name, spec in specs.items() if name not in (USE_TOOL, *used)]
            turns, tools = calls_as_text(turns), []
            if called := await forced_call(ask, system, turns, unused):
                return called
        streams = running.listeners and not speaker.specialist
        return await ask(system, turns, tools=tools, on_text=show if streams else None)

    async def _compact(self, running: RunningTask, moves: list[ModelReply]) -> None:
        """Shortens the oldest outputs once they outgrow twice the budget. They can still be read in full.

        It frees a good deal at once or nothing, since each compaction costs the provider's cache.
        """
        task, budget = running.task, self._settings.context_tokens
        sizes = [count_tokens(turns_of(move, shorten=move.get("compacted", False))) for move in moves]
        if sum(sizes) <= 2 * budget:
            return
        chosen, freed = [], 0
        for move, size in zip(moves[:-1], sizes, strict=False):
            if sum(sizes) - freed > budget and not move.get("compacted"):
                chosen.append(move)
                freed += size - count_tokens(turns_of(move, shorten=True))
        if freed < budget // 4:
            return
        for move in chosen:
            for step in filter(is_shortened, move["steps"]):
                await self._outputs.keep(step["id"], task["conversation"], step["output"])
            move["compacted"] = True
        await running.save()

    def _move(self, running: RunningTask, speaker: _Speaker, completion: Completion) -> ModelReply:
        task, now, text = running.task, self._platform.clock.now(), completion.text.strip()
        steps = [
            _step(f"{task['id']}-{len(task['moves'])}-{position}", call, now, running.scope_for())
            for position, call in enumerate(completion.calls[:_MOST_CALLS_IN_A_MOVE])
        ]
        if not steps and not text:
            # Models often give the answer beside their last call, and then have nothing to add.
            said = [move["text"] for move in task["moves"] if move["within"] == speaker.within][-1:]
            text = (
                tr(_EMPTY_ANSWERS.get(completion.stop, ""))
                or "".join(said)
                or tr("The model gave an empty answer.")
            )
        elif completion.stop == "length":
            text += tr("\n\n(Cut off at JINGU_REPLY_TOKENS.)")
        move: ModelReply = {
            "within": speaker.within,
            "at": now,
            "model": completion.model,
            "text": text,
            "steps": steps,
            "tokens": completion.input_tokens + completion.output_tokens,
            "cost": completion.cost or 0.0,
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
            opening = await self._openings.of_specialist(
                running, scope, specialist, partial(_allows, specialist)
            )
            brief: Turn = {"role": "user", "text": arguments["brief"]}
            return await self._run_until_answer(running, _Speaker(opening, brief, [], specialist))

        schema = parameters("to", "brief", to={"type": "string", "enum": list(specialists)}, brief="string")
        description = "Hand a larger task to a specialist, who sees only the brief."
        return Tool(DELEGATE, description, schema, hand_over, "read")


def _step(id_: str, call: ToolCall, now: float, scope: ToolScope) -> Step:
    """Records a call. One made through `use_tool` is rated, approved and shown as the call inside it."""
    step: Step = {
        "id": id_,
        "call_id": call["id"],
        "tool": call["name"],
        "arguments": call["arguments"],
        "state": "new",
        "at": now,
        "trusted": scope.trusted,
    }
    if inner := unwrap(call["name"], call["arguments"]):
        step["wrapped"] = call["arguments"]
        step["tool"], step["arguments"] = inner
    return step
