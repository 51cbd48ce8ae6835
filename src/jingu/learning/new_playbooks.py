"""Writes a success of several steps up as a playbook."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from jingu.agent.records import Task, context_of
from jingu.agent.task_store import TaskStore
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.judge.judge import Judge
from jingu.judge.prompts import DATA_RULE, quote
from jingu.learning.learned_skills import LearnedSkills, tidy_name
from jingu.learning.records import LearningSettings, WriteUp, review_of
from jingu.learning.tasks import (
    earlier_than,
    is_tainted,
    load_task,
    performance_of,
    playbooks_of,
    use_of,
    work_of,
)
from jingu.memory.scrub import scrub
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE
from jingu.platform.errors import Conflict
from jingu.platform.language import tr
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.models import BadAnswer, ModelError, Models
from jingu.platform.search.keywords import likeness
from jingu.platform.store import Collection, Range
from jingu.platform.values import clip, dumps
from jingu.skills import playbook
from jingu.skills.library import Library
from jingu.skills.records import Skill

WRITE_UP, KEEP = "write-up", "keep-playbook"
WRITE_UPS = Collection[WriteUp]("write_ups", ("at",), (("at",),))
GRACE_S = 10 * MINUTE
"""The owner's time to say that the task went wrong."""
_LEAST_STEPS, _MOST_STEPS = 3, 10
_STEP_CHARS = 240
_SAME_STEPS = 0.8
_CHOICES: list[Choice] = [{"key": "keep", "label": "Keep"}, {"key": "discard", "label": "Discard"}]
_WRITE = (
    "You turn a task that an assistant did well into a playbook for every task of its kind. Name the tools, in "
    "order, and what to check. Leave out this task's own values and all personal details. "
    f"{DATA_RULE} Reply with JSON only: "
    '{"name": "few-words-with-hyphens", "description": "what it does and when to use it", "steps": ["...", "..."]}, '
    f"with at most {_MOST_STEPS} short steps. "
    'If an existing playbook covers such tasks, give its name as "same_as". If none will come again, give no steps.'
)


@dataclass
class _Draft:
    """Either a playbook, or the name of one that exists, or nothing."""

    name: str = ""
    description: str = ""
    steps: list[str] = field(default_factory=list)
    same_as: str = ""


class NewPlaybooks:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        settings: LearningSettings,
        *,
        library: Library,
        judge: Judge,
        learned: LearnedSkills,
        uses: PlaybookUses,
    ) -> None:
        self._platform, self._store, self._models, self._settings = platform, platform.store, models, settings
        self._library, self._judge, self._learned, self._uses = library, judge, learned, uses

    async def consider(self, task: Task) -> None:
        """Queues a task that deserves a playbook, and takes back the playbook of one that the owner calls wrong."""
        if self._is_worth_a_playbook(task):
            await self._platform.jobs.enqueue(WRITE_UP, task["id"], delay_s=GRACE_S)
        elif task["verdict"]["score"] == 0 and (write_up := await self._store.get(WRITE_UPS, task["id"])):
            await self._withdraw(task, write_up)

    async def request(self, task: Task) -> str:
        """Writes up a task that the owner picked. Says what will happen."""
        if not self._settings.learn:
            return tr("Learning is off (JINGU_LEARN).")
        if not self._models.available(private=task["private"]):
            return tr("There is no model to write a playbook with. Run `jingu init`.")
        if task["verdict"]["source"] == "owner" and task["verdict"]["score"] == 0:
            return tr("You said that task went wrong, so I will not make a playbook of it.")
        await self._platform.jobs.enqueue(WRITE_UP, task["id"], {"asked": True})
        return tr("I will write that task up as a playbook. The next digest says what came of it.")

    async def prune(self, before: float) -> None:
        """Drops old write-ups. Those of the last day stay, since they count toward the daily limit."""
        await self._store.delete(WRITE_UPS, {"at": Range(lt=min(before, self._platform.clock.now() - DAY))})

    def _is_worth_a_playbook(self, task: Task) -> bool:
        steps = [step for step in work_of(task) if step.get("ok")]
        return (
            self._settings.learn
            and task["verdict"]["score"] == 1
            and review_of(task).get("reusable", False)
            and task["from_owner"]
            and not (task["shared"] or playbooks_of(task))
            and len(steps) >= _LEAST_STEPS
            and len({step["tool"] for step in steps}) > 1
        )

    async def write_up(self, id_: str, payload: dict[str, Any]) -> float | None:
        task, asked, now = await load_task(self._store, id_), "asked" in payload, self._platform.clock.now()
        if task is None or not (asked or self._is_worth_a_playbook(task)):
            return None
        write_up = await self._store.get(WRITE_UPS, id_)
        if write_up is None or (asked and not (write_up["markdown"] or write_up["same_as"])):
            today = await self._store.count(WRITE_UPS, {"at": Range(gt=now - DAY)})
            if today >= self._settings.playbooks_a_day and not asked:
                return None
            try:
                write_up = await self._write(task)
            except ModelError:
                return HOUR if now - task["updated"] < DAY else None
            await self._store.put(WRITE_UPS, write_up)
        if write_up["same_as"]:
            await self._merge(task, await self._library.ledger.get(write_up["same_as"]))
        elif not write_up["markdown"]:
            if asked:
                await self._platform.notices.tell(
                    f"write-up:{id_}", "The model found no playbook in that task"
                )
        elif why := await self._needs_consent(task, asked):
            await self._ask(write_up, why)
        else:
            await self._keep(write_up)
        return None

    async def _write(self, task: Task) -> WriteUp:
        context, project = context_of(task).for_purpose("learn"), task["project"]
        similar = await self._learned.similar(context, "playbook", "", task["text"][:1000], project=project)
        lines = [
            quote("The task", task["text"], 2000),
            quote("What was done", performance_of(task).outline(), 6000),
        ]
        if similar:
            lines.append(
                quote("Existing playbooks", {s["name"]: clip(s["description"], 300) for s in similar})
            )
        try:
            reply = await self._models.ask_for(
                context, _Draft, "strong", _WRITE, "\n".join(lines), max_tokens=1200
            )
        except BadAnswer:
            reply = _Draft()
        mask = self._platform.mask
        write_up: WriteUp = {
            "id": task["id"],
            "at": self._platform.clock.now(),
            "name": "",
            "markdown": "",
            "same_as": next((s["name"] for s in similar if s["name"] == reply.same_as), ""),
            "private": context.private,
            "project": project,
            "trace_id": task["trace_id"],
        }
        description = _line(mask(reply.description), 300)
        steps = [_line(mask(step), _STEP_CHARS) for step in reply.steps[:_MOST_STEPS]]
        if write_up["same_as"] or not description or len(steps := list(filter(None, steps))) < 2:
            return write_up
        name = tidy_name(_line(mask(reply.name), 100) or description)
        body = "".join(f"{number}. {step}\n" for number, step in enumerate(steps, 1))
        for skill in await self._learned.similar(context, "playbook", name, description, project=project):
            theirs = playbook.body((await self._library.ledger.version(skill))["text"])
            if skill["name"] == name or likeness(body, theirs[:20_000]) >= _SAME_STEPS:
                return {**write_up, "same_as": skill["name"]}
        name = await self._learned.free_name(name)
        return {
            **write_up,
            "name": name,
            "markdown": f"---\nname: {name}\ndescription: {dumps(description)}\n---\n\n{body}",
        }

    async def _merge(self, task: Task, skill: Skill) -> None:
        """Adds the task to those that an existing playbook's edits are tried on."""
        if task["private"] > skill["private"] or not await self._learned.restore_if_retired(skill):
            return
        await self._uses.note(skill, use_of(task, skill["name"], 0))
        await self._platform.notices.tell(
            f"twin:{skill['name']}",
            f"No second playbook was learned beside {skill['name']}",
            "A task did the same job without it, and is kept among the tasks that its edits are tried on.",
            skill=skill["name"],
        )

    async def _needs_consent(self, task: Task, asked: bool) -> str:
        if is_tainted(task, await earlier_than(self._store, task)):
            return "The task had read text from outside, which may have steered it."
        if task["shared"]:
            return "It comes from a group chat."
        if self._settings.ask:
            return "JINGU_LEARN_ASK is on."
        vouched = asked or task["verdict"]["source"] == "owner" or (await self._judge.agreement())["trusted"]
        return (
            "" if vouched else "Only the judge, who often disagrees with you, says that the task went well."
        )

    async def _ask(self, write_up: WriteUp, why: str) -> None:
        decision = await self._platform.decisions.ask(
            KEEP,
            write_up["id"],
            f"Keep the new playbook {write_up['name']}? {why}",
            _CHOICES,
            detail=write_up["markdown"].rstrip(),
            trace_id=write_up["trace_id"],
            payload={"write_up": write_up},
            in_digest=not write_up["private"],
        )
        if write_up["private"]:
            await self._platform.notices.tell(
                f"write-up:{decision['id']}",
                "A playbook from a private conversation awaits your decision",
                f"See: jingu decisions {decision['id']}",
            )

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        if reply.choice == "discard":
            return "Discarded."
        write_up: WriteUp = decision["payload"]["write_up"]
        if await self._keep(write_up):
            return f"Kept the playbook {write_up['name']}."
        return f"Another skill took the name {write_up['name']} meanwhile, so this one was not kept."

    async def _keep(self, write_up: WriteUp) -> bool:
        name = write_up["name"]
        given = {
            "markdown": write_up["markdown"],
            "private": write_up["private"],
            "project": write_up["project"],
        }
        try:
            skill = await self._learned.add(name, given)
        except Conflict:
            return False
        if task := await TaskStore(self._store).find(write_up["id"]):
            await self._uses.note(skill, use_of(task, name, 0))
        await self._platform.notices.tell(
            f"learned:{name}",
            f"Learned the playbook {name}",
            f"{skill['description']}\n{playbook.body(write_up['markdown'])}",
            skill=name,
        )
        return True

    async def _withdraw(self, task: Task, write_up: WriteUp) -> None:
        why, name = "You said that the task it came from went wrong.", write_up["name"]
        if task["verdict"]["source"] != "owner":
            return
        await self._platform.decisions.close(self._platform.decisions.id_for(KEEP, task["id"]), why)
        known = await self._library.ledger.find(write_up["same_as"] or name)
        if known and known["kind"] == "playbook":
            await self._uses.note(known, use_of(task, known["name"], 0))
        skill = await self._learned.find_with_text(name, write_up["markdown"])
        if skill and skill["status"] == "active" and skill["version"] == 1:
            await self._library.catalog.configure(name, {"status": "archived"}, actor="jingu")
            await self._platform.notices.tell(
                f"unlearned:{name}", f"Archived the playbook {name}", why, skill=name
            )


def _line(value: str, limit: int) -> str:
    """Returns the text as one line, without personal numbers or invisible characters."""
    text = " ".join(value.split())
    return clip(scrub("".join(filter(str.isprintable, text))), limit)
