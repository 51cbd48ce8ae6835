"""Reads from a stored task what the agent did: its calls, playbooks, runs and earlier turns."""

from __future__ import annotations

from typing import Any

from jingu.agent.conversations import find_conversation
from jingu.agent.records import QUOTED, Step, Task, is_write, steps_of
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.skills import LOAD_PLAYBOOK, PREFIX, RUN_SCRIPT
from jingu.agent.tools.toolbox import FIND_TOOLS, READ_MORE
from jingu.improver.playbooks.records import Action, Grade, Performance, Use, use_id
from jingu.learning.records import review_of
from jingu.platform.errors import JinguError
from jingu.platform.store import Range, Store
from jingu.platform.values import loads

LEARN_SKILL = "learn_skill"
MARK_RUN, MARK_ANSWER, EDIT_SKILL, DECIDE_CHANGE = "mark_run", "mark_answer", "edit_skill", "decide_change"
FEEDBACK_TOOLS = (MARK_RUN, MARK_ANSWER, EDIT_SKILL, DECIDE_CHANGE)
"""Tools that pass on what the owner said of earlier work."""
HELPER_TOOLS = (LOAD_PLAYBOOK, FIND_TOOLS, READ_MORE, LEARN_SKILL, *FEEDBACK_TOOLS)
"""Tools that lead to the work and do none of it."""
_LOOKED_BACK = 20


def work_of(task: Task) -> list[Step]:
    return [step for step in steps_of(task) if step["state"] == "done" and step["tool"] not in HELPER_TOOLS]


def tools_used(task: Task) -> list[str]:
    return list(dict.fromkeys(step["tool"] for step in work_of(task) if "effect" in step))


def playbooks_of(task: Task) -> dict[str, int]:
    """Returns the playbooks that it loaded, with their versions."""
    refs = [step.get("ref", "").partition("@") for step in steps_of(task) if step["tool"] == LOAD_PLAYBOOK]
    return {name: int(version) for name, _, version in refs if version}


def runs_of(task: Task) -> list[Step]:
    """Returns the steps that ran a skill or a script. Each one's `ref` is its run."""
    return [step for step in work_of(task) if step["tool"].startswith((PREFIX, RUN_SCRIPT)) and "ref" in step]


def parsed(arguments: str) -> Any:
    try:
        return loads(arguments.strip() or "{}")
    except JinguError:
        return arguments


def performance_of(task: Task) -> Performance:
    actions = [
        Action(
            tool=s["tool"], arguments=parsed(s["arguments"]), output=s.get("output", ""), write=is_write(s)
        )
        for s in work_of(task)
    ]
    return Performance(actions, task["answer"])


def describe_tool_choice(task: Task) -> str:
    """Compares the tools that a task used with those that it needed. Returns '' if they agree."""
    used = tools_used(task)
    needed = review_of(task).get("needed", used)
    missed, needless = [t for t in needed if t not in used], [t for t in used if t not in needed]
    said = []
    if missed:
        said.append(f"It needed {', '.join(missed)}, which it did not use.")
    if needless:
        said.append(f"It used {', '.join(needless)}, which it did not need.")
    return " ".join(said)


async def load_task(store: Store, id_: str) -> Task | None:
    """Returns a task, marked private if its conversation has become private since."""
    if (task := await TaskStore(store).find(id_)) is None:
        return None
    conversation = await find_conversation(store, task["conversation"])
    return {**task, "private": True} if conversation and conversation["private"] else task


async def earlier_than(store: Store, task: Task) -> list[Task]:
    """Returns the turns that the task could see, latest first."""
    if not task["from_owner"]:
        return []
    order, conversation = task["order"], await find_conversation(store, task["conversation"])
    since = conversation["since"] if conversation and conversation["since"] < order else ""
    found = await TaskStore(store).within(
        task["conversation"], Range(gt=since, lt=order), _LOOKED_BACK, latest=True
    )
    return [earlier for earlier in found if earlier["private"] <= task["private"] and "joined" not in earlier]


async def answers_before(store: Store, id_: str) -> list[Task]:
    """Returns the tasks that the owner's message may comment on, latest first. A report that it replies to leads."""
    if (message := await load_task(store, id_)) is None:
        return []
    turns = await earlier_than(store, message)
    quotes = message["from_owner"] and message["material"].startswith(QUOTED)
    has_reports = quotes or any(turn.get("unasked") for turn in turns)
    reports = await TaskStore(store).latest_in_background() if has_reports else []

    def author_of(text: str) -> Task | None:
        return next((task for task in reports if task["answer"] and task["answer"][:500] in text), None)

    # An unasked message stands for the task that wrote it. A digest or a plain reminder has none.
    found = [author_of(turn["answer"]) if turn.get("unasked") else turn for turn in turns]
    found[:0] = [author_of(message["material"])] if quotes else []
    tasks = {task["id"]: task for task in found if task and task["private"] <= message["private"]}
    return [task for task in tasks.values() if task["answer"] and not task.get("forgotten")]


def is_tainted(task: Task, earlier: list[Task]) -> bool:
    return any(each["tainted"] for each in (task, *earlier))


def use_of(task: Task, name: str, version: int) -> Use:
    verdict = task["verdict"]
    grade: Grade = "unknown"
    if verdict["score"] == 1:
        grade = "good"
    elif verdict["score"] == 0 and review_of(task).get("blame") not in ("skill", "environment"):
        grade = "bad"
    return {
        "id": use_id(name, task["id"]),
        "skill": name,
        "version": version,
        "task": task["id"],
        "order": task["order"],
        "at": task["at"],
        "grade": grade,
        "source": verdict["source"],
        "checked": False,
    }
