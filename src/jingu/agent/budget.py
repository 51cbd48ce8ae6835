"""Limits what a task may spend before it asks the owner whether to go on."""

from __future__ import annotations

from collections import Counter

from jingu.agent.records import Task, is_write, steps_of
from jingu.agent.settings import AgentSettings
from jingu.platform.language import tr, tr_count
from jingu.platform.values import clip, count

_CHANGES_LISTED = 12


def exhausted(task: Task, settings: AgentSettings) -> str:
    """Names the limit that the task has reached since it began or was told to go on, or returns ''."""
    moves = task["moves"][task.get("budget_from", 0) :]
    tokens = sum(move.get("tokens", 0) for move in moves)
    dollars = sum(move.get("cost", 0.0) for move in moves)
    if len(moves) >= task["most_moves"]:
        return tr_count(len(moves), "{n} step (JINGU_AGENT_STEPS)", "{n} steps (JINGU_AGENT_STEPS)")
    if 0 < settings.task_tokens <= tokens:
        return tr("{tokens:,} tokens (JINGU_TASK_TOKENS)", tokens=tokens)
    if 0 < settings.task_dollars <= dollars:
        return f"${dollars:.2f} (JINGU_TASK_DOLLARS)"
    uses = Counter(tool for move in moves for tool in {step["tool"] for step in move["steps"]})
    for tool, times in uses.most_common(1):
        if 0 < settings.repeats <= times:
            return tr("calling {tool} {times} times (JINGU_AGENT_REPEATS)", tool=clip(tool, 80), times=times)
    return ""


def progress_report(task: Task) -> str:
    """Says what the task has done, from its record and with no model call."""
    done = [step for step in steps_of(task) if step.get("ok")]
    changes = [step for step in done if is_write(step)]
    reads = Counter(step["tool"] for step in done if not is_write(step))
    lines = [
        f"- {s['tool']} {clip(' '.join(s['arguments'].split()), 100)}" for s in changes[-_CHANGES_LISTED:]
    ]
    if len(changes) > _CHANGES_LISTED:
        lines.insert(0, f"- {count(len(changes) - _CHANGES_LISTED, 'earlier change')}")
    if reads:
        lines.insert(0, "- " + ", ".join(f"{tool} ({times})" for tool, times in reads.items()))
    remarks = [
        tr("My last note: {text}", text=clip(move["text"], 500)) for move in task["moves"] if move["text"]
    ]
    return "\n".join(
        [*([tr("Done so far:"), *lines] if lines else [tr("No call has worked yet.")]), *remarks[-1:]]
    )
