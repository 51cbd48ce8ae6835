"""The one loop: ask the model, carry out its calls, and ask again until it answers.

All of its state is in the stored task, so it picks up after a wait or a restart where it left off.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial

from jingu.agent.calling import Caller
from jingu.agent.forcing import as_plain, forced_call
from jingu.agent.history import NO_PAST, SUMMARISE, History, Past, opening, size_of, turns_of
from jingu.agent.outputs import was_cut
from jingu.agent.personas import Personas, Specialist
from jingu.agent.prompts import system_prompt
from jingu.agent.records import Conversation, Move, Step, Task, steps_of, thread_of
from jingu.agent.routing import next_tier
from jingu.agent.settings import AgentSettings
from jingu.agent.tools.base import Arguments, Scene, Tool, parameters
from jingu.agent.tools.skills import PREFIX
from jingu.agent.tools.toolbox import ASK_OWNER, READ_MORE, Toolbox
from jingu.agent.work import Halted, Work
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.models import Completion, Models, Turn
from jingu.platform.models import Tool as ToolSpec

DELEGATE = "delegate"
_MOST_CALLS_IN_A_MOVE = 16
_SILENCES = {
    "refusal": "The model declined to answer that.",
    "length": "The model ran out of room before it answered.",
}


@dataclass(frozen=True)
class _Frame:
    """One speaker's view of a task: the agent's own, or that of a specialist within one step."""

    within: str
    system: str
    turns: list[Turn]
    specialist: Specialist | None = None

    def allows(self, name: str) -> bool:
        if self.specialist is None:
            return True
        return any(
            fnmatchcase(name, pattern) for pattern in (READ_MORE, ASK_OWNER, *self.specialist["tools"])
        )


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
        caller: Caller,
    ) -> None:
        self._platform, self._models, self._settings, self._memory = platform, models, settings, memory
        self._history, self._personas, self._toolbox, self._caller = history, personas, toolbox, caller

    async def run(self, work: Work, conversation: Conversation) -> str:
        """The task's answer. Raises `Parked`, `Halted`, `Dropped` or `ModelError`."""
        task = work.task
        past = await self._history.before(task, conversation)
        if past.crowded:
            await self._platform.jobs.enqueue(SUMMARISE, conversation["id"])
        work.scene = scene = scene_of(task, conversation, past)
        if not task["moves"]:
            work.unlock(*_carried_over(task, past), *await self._toolbox.suggest(scene))
        memories = await self._memory.recall(
            scene.context,
            task["text"],
            conversation=thread_of(conversation),
            project=scene.project,
            shared=scene.shared,
        )
        system = system_prompt(await self._personas.persona(), scene, past, memories, self._began(task))
        asked: Turn = {"role": "user", "text": opening(task), "images": task["images"]}
        return await self._converse(work, _Frame("", system, [*past.turns, asked]))

    async def _converse(self, work: Work, frame: _Frame) -> str:
        task = work.task
        delegate = [] if frame.specialist else [await self._delegation(work)]
        while True:
            moves = [move for move in task["moves"] if move["within"] == frame.within]
            if moves and not moves[-1]["steps"]:
                return moves[-1]["text"]
            for step in moves[-1]["steps"] if moves else ():
                if step["state"] == "done":
                    continue
                await work.follow_switches()
                if nested := bool(delegate) and step["tool"] == DELEGATE:
                    tool: Tool | None = delegate[0]
                else:
                    found = await self._toolbox.find(step["tool"], work.scene_for(), task["unlocked"])
                    tool = found if frame.allows(step["tool"]) else None
                await self._caller.perform(work, step, tool, nested=nested)
            if len(task["moves"]) >= task["most_moves"]:
                raise Halted(
                    f"I stopped after {len(task['moves'])} steps (JINGU_AGENT_STEPS). Tell me if I should go on."
                )
            if moves:
                await work.follow_switches()
            offered = await self._toolbox.offer(work.scene_for(), task["unlocked"])
            tools = [tool for tool in offered if frame.allows(tool.name)] + delegate
            completion = await self._think(work, frame, moves, tools)
            task["moves"].append(self._move(task, frame, completion))
            if completion.calls:
                await work.save()

    async def _think(self, work: Work, frame: _Frame, moves: list[Move], tools: Sequence[Tool]) -> Completion:
        task, turns = work.task, [*frame.turns, *self._turns_so_far(moves)]
        specs = [ToolSpec(name=t.name, description=t.description, parameters=t.parameters) for t in tools]
        ask = partial(
            self._models.chat,
            work.scene.context,
            frame.specialist["tier"] if frame.specialist else next_tier(task),
            prefer=frame.specialist.get("model", "") if frame.specialist else "",
            background=not task["from_owner"],
            max_tokens=self._settings.reply_tokens,
        )

        async def show(piece: str) -> None:
            work.tell({"type": "text", "text": piece})

        if self._settings.force_tools:
            turns = as_plain(turns)
            used = {step["tool"] for move in moves for step in move["steps"] if step.get("ok")}
            unused = [spec for spec in specs if spec["name"] not in used]
            if called := await forced_call(ask, frame.system, turns, unused):
                return called
            specs = []
        streams = work.listeners and not frame.specialist
        return await ask(frame.system, turns, tools=specs, on_text=show if streams else None)

    def _turns_so_far(self, moves: list[Move]) -> list[Turn]:
        """The oldest outputs are shortened if the task's own turns outgrow twice the budget."""
        whole = [turns_of(move, shorten=False) for move in moves]
        for position, move in enumerate(moves[:-1]):
            if sum(map(size_of, whole)) <= 2 * self._settings.context_tokens:
                break
            whole[position] = turns_of(move, shorten=True)
        return [turn for turns in whole for turn in turns]

    def _move(self, task: Task, frame: _Frame, completion: Completion) -> Move:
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
            said = [move["text"] for move in task["moves"] if move["within"] == frame.within][-1:]
            text = _SILENCES.get(completion.stop) or "".join(said) or "The model gave an empty answer."
        elif completion.stop == "length":
            text += "\n\n(Cut off at JINGU_REPLY_TOKENS.)"
        move: Move = {
            "within": frame.within,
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

    async def _delegation(self, work: Work) -> Tool:
        """A specialist works inside the task, so it shares the task's approvals, mode, caps and trace."""
        specialists = await self._personas.specialists()

        async def hand_over(arguments: Arguments, scene: Scene) -> str:
            specialist = specialists[arguments["to"]]
            system = system_prompt(specialist["prompt"], scene, NO_PAST, [], self._began(work.task))
            brief: Turn = {"role": "user", "text": arguments["brief"]}
            return await self._converse(work, _Frame(scene.call_id, system, [brief], specialist))

        schema = parameters("to", "brief", to={"type": "string", "enum": list(specialists)}, brief="string")
        return Tool(
            DELEGATE,
            "Hand a larger task to a specialist, who sees only the brief.",
            schema,
            hand_over,
            "read",
        )

    def _began(self, task: Task) -> datetime:
        return datetime.fromtimestamp(task["at"], self._platform.zone)


def scene_of(task: Task, conversation: Conversation, past: Past = NO_PAST) -> Scene:
    return Scene(
        CallContext(
            "agent",
            task["purpose"],
            private=task["private"] or conversation["private"],
            trace_id=task["trace_id"],
        ),
        conversation=task["conversation"],
        task=task["id"],
        mode="plan" if task["read_only"] else conversation["mode"],
        shared=task["shared"],
        project=task["project"],
        route=next(iter(task["routes"]), ""),
        text=task["text"],
        from_owner=task["from_owner"],
        tainted=bool(past.summary and conversation["tainted"])
        or any(earlier["tainted"] for earlier in past.tasks),
        folder=conversation.get("folder", ""),
        mcp_servers=tuple(conversation.get("mcp_servers", ())),
    )


def _carried_over(task: Task, past: Past) -> list[str]:
    """A follow-up such as "and tomorrow?" needs what the last turns used."""
    names = []
    for earlier in past.tasks[-2:]:
        for step in steps_of(earlier):
            playbook = step.get("ref", "").partition("@")
            names += (
                [PREFIX + playbook[0]]
                if playbook[1]
                else [step["tool"]] * (step["tool"] in earlier["unlocked"])
            )
    cut = any(was_cut(turn["text"]) for turn in past.turns) or was_cut(task["material"])
    return names + [READ_MORE] * cut
