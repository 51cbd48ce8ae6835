"""Runs read-only agent tasks for the heartbeat and for explorations."""

from __future__ import annotations

from jingu.agent.records import Task, Trigger, routine_conversation
from jingu.agent.service import Agent
from jingu.platform.language import tr

_STEPS = 6


async def run_read_only_task(
    agent: Agent, key: str, text: str, material: str, *, source: str, purpose: str
) -> Task:
    """Runs a read-only task, once for each `key`, in the conversation named like its `source`.

    Nobody is there to answer a question, so a task that comes back `waiting` has been ended,
    and its answer says why.
    """
    trigger = Trigger(
        routine_conversation(source),
        text,
        source=source,
        key=key,
        actor="jingu",
        from_owner=False,
        material=material,
        deliver=False,
        read_only=True,
        tier="cheap",
        purpose=purpose,
        steps=_STEPS,
    )
    task = await agent.wait((await agent.submit(trigger))["id"])
    if task["state"] == "waiting":
        await agent.cancel(trigger.conversation, actor="jingu")
        if (asking := task["asking"]) and asking["kind"] == "approval":
            call = asking["text"].removeprefix(tr("Approve this?")).strip()
            task["answer"] = tr(
                "It stopped at a call that needs approval, which a routine cannot ask for: {call}", call=call
            )
    return task
