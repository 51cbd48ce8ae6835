"""Builds the services from the settings, and connects them.

Every job, decision, schedule, tool source, command, listener, proposer and channel is listed here.
Constructors register nothing.
"""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from jingu.agent.approvals import APPROVAL, QUESTION, WAKE
from jingu.agent.history import SUMMARISE
from jingu.agent.service import Agent
from jingu.agent.tools.base import ToolSource
from jingu.agent.tools.memory import memory_tools
from jingu.agent.tools.notes import note_tools
from jingu.agent.tools.standard import StandardTools
from jingu.agent.traces import task_events
from jingu.api.application import create_api
from jingu.channels.attach import mount_channels
from jingu.channels.attachments import Attachments
from jingu.channels.chat import ChatChannel
from jingu.channels.email import Email, EmailSettings
from jingu.channels.telegram import Telegram, TelegramSettings
from jingu.dashboard import mount_dashboard
from jingu.evaluation.answers import prune_answers
from jingu.evaluation.evaluator import Evaluator
from jingu.evaluation.rechecks import RECHECK, Rechecks
from jingu.evaluation.service import Evaluations
from jingu.improver.candidate import CodeProposer
from jingu.improver.clarifications import CLARIFY
from jingu.improver.code_kind import CodeKind
from jingu.improver.edit_proposer import EditProposer
from jingu.improver.playbooks.kind import PlaybookKind
from jingu.improver.playbooks.proposer import PlaybookEditor
from jingu.improver.playbooks.task_cases import TaskCases
from jingu.improver.prompts.candidate import PromptProposer
from jingu.improver.prompts.cheaper import CheaperModel
from jingu.improver.prompts.kind import PromptKind
from jingu.improver.prompts.proposer import PromptEditor
from jingu.improver.questions import KIND as RIGHT_ANSWER
from jingu.improver.repairer.proposer import ModelProposer
from jingu.improver.service import IMPROVE, IMPROVE_PLAYBOOK, Improver
from jingu.improver.watch import Watch
from jingu.judge.drift.watch import DRIFT
from jingu.judge.judge import Judge
from jingu.judge.refusals import REFUSALS
from jingu.judge.scoring import JUDGE, VERDICT
from jingu.learning.learned_skills import RETIRED
from jingu.learning.new_playbooks import KEEP, WRITE_UP
from jingu.learning.reviews import HEAR_VERDICT, REVIEW_TASK
from jingu.learning.service import Learning
from jingu.learning.task_replay import TaskReplayer
from jingu.memory import Memory
from jingu.memory.labelling import EXTRACT, LABEL
from jingu.platform.background.jobs import Handler
from jingu.platform.background.schedule import hourly
from jingu.platform.base import Platform, open_platform
from jingu.platform.clock import Clock
from jingu.platform.language import mark
from jingu.platform.media import Transcriber
from jingu.platform.messaging.decisions import Resolver
from jingu.platform.messaging.messages import Receiver
from jingu.platform.messaging.outbox import DELIVER
from jingu.platform.models import Models
from jingu.platform.network.web import Web
from jingu.platform.search import Search
from jingu.platform.settings import Environment
from jingu.platform.values import MAX_DIGITS
from jingu.proactive.choices import THINKING
from jingu.proactive.day import Day
from jingu.reports.checkup import Checkup
from jingu.reports.digest import DIGEST, Digests
from jingu.reports.replies import Replies
from jingu.reports.traces import Traces
from jingu.reports.upkeep import UPKEEP, Upkeep
from jingu.reports.weekly.service import WEEKLY, Weekly
from jingu.routines.chat import ASKED, RoutineChat
from jingu.routines.service import ROUTINE, Routines
from jingu.sandbox.pool import Sandbox
from jingu.services import Services
from jingu.skills.library import Library, sandbox_limits
from jingu.skills.matching import Matcher
from jingu.skills.store.ledger import REVIEW
from jingu.thinking.service import THINK, Thinking
from jingu.triggers.chat import TriggerChat
from jingu.triggers.checker import POLL, TICK
from jingu.triggers.firings import FIRE, MORNING
from jingu.triggers.service import Triggers
from jingu.triggers.silence import silence_tools
from jingu.triggers.todos import Todos


@asynccontextmanager
async def open_services(
    env: Environment, *, clock: Clock | None = None, background: bool = True
) -> AsyncIterator[Services]:
    """Without `background`, nothing happens unasked: call `Services.settle` to do the work that is due."""
    sys.set_int_max_str_digits(MAX_DIGITS)
    async with AsyncExitStack() as stack:
        platform = await stack.enter_async_context(open_platform(env, clock))
        models = Models(platform)
        stack.push_async_callback(models.close)
        sandbox = await stack.enter_async_context(
            Sandbox(
                sandbox_limits(platform.limits),
                platform.cache / "runs",
                [platform.home, platform.cache, Path.cwd() / ".env"],
            )
        )
        services = _build(platform, models, sandbox)
        for wire in (_skill_kinds, _jobs, _schedule, _decisions, _tools, _commands, _listeners, _pruners):
            wire(services)
        stack.push_async_callback(services.search.close)
        stack.push_async_callback(services.tools.close)
        chats = _attach_channels(services)
        for chat in chats:
            stack.push_async_callback(chat.close)
        # Background work stops first, so that none of it sees the sandbox close and takes that for a result.
        stack.push_async_callback(platform.tasks.close)
        stack.callback(platform.schedule.stop)
        # A routine's time may have been changed in the settings.
        await services.routines.reschedule()
        if background:
            for chat in chats:
                chat.start()
            services.tools.start()
            platform.jobs.start()
            platform.schedule.start()
            platform.tasks.keep("clock", platform.clock_watch.follow)
            platform.tasks.keep("secrets", platform.vault.keep_fresh)
            platform.tasks.keep("scratch", services.library.remove_abandoned)
            platform.tasks.keep("outbox", platform.outbox.resume)
            platform.tasks.keep("language", platform.language.keep_loading)
            platform.tasks.keep("rechecks", services.rechecks.notice_change)
            platform.tasks.keep("watch", services.watch.follow)
            platform.tasks.keep("agent", services.agent.keep_resuming)
        yield services


def create_app(services: Services) -> FastAPI:
    app = create_api(services)
    mount_channels(app, services)
    mount_dashboard(app, services)
    return app


def _build(platform: Platform, models: Models, sandbox: Sandbox) -> Services:
    web, search = Web(), Search(platform, models)
    library = Library(platform, sandbox, models, web)
    judge = Judge(platform, models, library.cases)
    evaluator = Evaluator(platform, library, models, judge)
    improver = Improver(platform, library, models)
    watch = Watch(platform, library, models, judge, improver)
    digests = Digests(platform, library, improver.changes, watch)
    replies = Replies(platform, library, models, improver.changes, digests)
    matcher, memory = Matcher(platform, library, search), Memory(platform, models, search)
    agent = Agent(platform, models, library, matcher, memory, replies.handle)
    tools, todos = StandardTools(platform, web, library), Todos(platform, agent)
    triggers = Triggers(platform, agent, library, tools, todos, web)
    day = Day(platform, memory, agent, todos, triggers)
    thinking = Thinking(platform, models, memory, agent, day)
    routines = Routines(platform, models, memory, agent, day, tools.pages, thinking)
    task_cases = TaskCases(platform, TaskReplayer(platform, models, agent), judge)
    evaluations = Evaluations(platform, library, models, evaluator, task_cases.load)
    platform.mask.add(library.keys.owner_token)
    return Services(
        platform=platform,
        models=models,
        library=library,
        judge=judge,
        evaluator=evaluator,
        evaluations=evaluations,
        rechecks=Rechecks(platform, library, models, evaluations),
        improver=improver,
        watch=watch,
        digests=digests,
        replies=replies,
        weekly=Weekly(platform, library, models, improver.changes, watch),
        traces=Traces(platform, library, models, partial(task_events, platform.store)),
        checkup=Checkup(platform, sandbox, models),
        upkeep=Upkeep(platform, library, judge, digests),
        search=search,
        matcher=matcher,
        memory=memory,
        tools=tools,
        agent=agent,
        todos=todos,
        triggers=triggers,
        trigger_chat=TriggerChat(triggers, platform, agent),
        routines=routines,
        routine_chat=RoutineChat(platform, agent, routines, thinking),
        thinking=thinking,
        learning=Learning(
            platform, models, library, matcher, memory, judge, agent, improver.changes, replies
        ),
    )


def _skill_kinds(s: Services) -> None:
    """Lists the kinds of skill that the improver works on, each with its proposers in the order they are asked."""
    platform, library, models, judge = s.platform, s.library, s.models, s.judge
    for_code: list[CodeProposer] = [
        EditProposer(library),
        ModelProposer(platform, library, models, judge.files),
    ]
    for_prompts: list[PromptProposer] = [PromptEditor(platform, models), CheaperModel()]
    for_playbooks = [PlaybookEditor(platform, models)]
    replayer = TaskReplayer(platform, models, s.agent)
    s.improver.kinds += [
        CodeKind(platform, library, judge, s.improver, for_code),
        PlaybookKind(platform, library, models, judge, s.improver.changes, replayer, for_playbooks),
        PromptKind(platform, library, models, s.evaluator, s.improver, for_prompts),
    ]


def _chat_channels(platform: Platform, receive: Receiver, files: Attachments) -> Iterator[ChatChannel[Any]]:
    """Yields the chat channels that are set up."""
    env = platform.env
    if (telegram := env.load(TelegramSettings)).token:
        yield Telegram(platform, telegram, receive, files)
    if env.get("JINGU_FEISHU_APP_ID"):
        from jingu.channels.feishu import Feishu, FeishuSettings

        yield Feishu(platform, env.load(FeishuSettings), receive, files)


def _attach_channels(s: Services) -> list[ChatChannel[Any]]:
    """Attaches email and the chat channels, and returns the chat channels."""
    platform = s.platform
    if (email := platform.env.load(EmailSettings)).url:
        platform.outbox.attach(Email(platform, email))
    files = Attachments(platform, Transcriber(platform, s.models.spend), s.agent.is_private)
    chats = list(_chat_channels(platform, s.agent.receive, files))
    for chat in chats:
        chat.commands = s.agent.commands.menu()
        platform.outbox.attach(chat)
        platform.jobs.handle(chat.name, chat.handle_messages, at_once=16)
        s.upkeep.pruners.append(chat.prune)
    return chats


def _jobs(s: Services) -> None:
    """Says what runs each kind of job, and how many run at once."""
    table: list[tuple[str, Handler, int]] = [
        (DELIVER, s.platform.outbox.deliver, 4),
        (IMPROVE, s.improver.improve_in_background, 2),
        (JUDGE, s.watch.scoring.score_runs, 1),
        (REVIEW, s.watch.review_skill, 2),
        (DIGEST, s.digests.send_hourly, 1),
        (EXTRACT, s.memory.labeller.extract, 1),
        (LABEL, s.memory.labeller.label, 1),
        (SUMMARISE, s.agent.history.summarise, 1),
        (WAKE, s.agent.approvals.wake_task, 1),
        (FIRE, s.triggers.runner.advance, 4),
        (MORNING, s.triggers.runner.mention_todo, 1),
        (TICK, s.triggers.checker.check_condition, 2),
        (POLL, s.triggers.checker.check_condition, 4),
        (THINK, s.thinking.think_when_due, 2),
        (ROUTINE, s.routines.run_when_due, len(s.routines.names)),
        (ASKED, s.routine_chat.answer_later, 2),
        (WEEKLY, s.weekly.send_weekly, 1),
        (IMPROVE_PLAYBOOK, s.improver.improve_in_background, 1),
        (WRITE_UP, s.learning.new_playbooks.write_up, 1),
        (REVIEW_TASK, s.learning.reviews.review_task, 1),
        (HEAR_VERDICT, s.learning.reviews.hear_verdict, 1),
        (RECHECK, s.rechecks.recheck, 1),
        (UPKEEP, s.upkeep.prune_all, 1),
    ]
    for kind, handler, at_once in table:
        s.platform.jobs.handle(kind, handler, at_once=at_once)


def _schedule(s: Services) -> None:
    """Says which jobs recur. Triggers, routines and thinking set their own next time."""
    s.platform.schedule.every(DIGEST, hourly)
    s.platform.schedule.every(WEEKLY, s.weekly.timetable.slot_at)
    s.platform.schedule.every(UPKEEP, hourly)


def _decisions(s: Services) -> None:
    """Says what carries out the owner's answer to each kind of question."""
    table: dict[str, Resolver] = {
        APPROVAL: s.agent.approvals.resolve,
        QUESTION: s.agent.approvals.resolve,
        CLARIFY: s.improver.clarifications.resolve,
        RIGHT_ANSWER: s.improver.questions.resolve,
        VERDICT: s.watch.scoring.resolve,
        DRIFT: s.improver.drift.resolve,
        REFUSALS: s.watch.refusals.resolve,
        KEEP: s.learning.new_playbooks.resolve,
        RETIRED: s.learning.skills.resolve,
    }
    for kind, resolver in table.items():
        s.platform.decisions.on(kind, resolver)


def _tools(s: Services) -> None:
    """Lists the agent's tools, beyond skills and the loop's own (`agent/tools/toolbox.py`)."""
    table: list[ToolSource] = [
        s.agent.withdrawal_tools,  # taking back a request for approval
        s.todos.tools,  # to-dos
        s.trigger_chat.tools,  # timers and event triggers
        silence_tools,  # a background task's way to report nothing
        s.routine_chat.tools,  # routines and thinking
        s.tools.offer,  # files, shell, fetch, web search, presets, webhooks and MCP servers
        memory_tools(s.memory),  # remembering, correcting and forgetting
        note_tools(s.memory),  # searching memory and saving notes
        s.learning.new_skills.offer,  # writing a new skill
        s.learning.skill_edits.offer,  # changing a skill's rule
        s.learning.run_marks.offer,  # marking a run right or wrong
        s.learning.answer_marks.offer,  # marking the agent's own answer
        s.learning.digest_answers.offer,  # adopting or reverting a digest's change
    ]
    for source in table:
        s.agent.toolbox.add(source)
    s.agent.toolbox.guidance += [s.tools.guidance]  # AGENTS.md and MCP servers' instructions


def _commands(s: Services) -> None:
    """Lists the slash commands, beyond the agent's own (`agent/commands.py`)."""
    add, routines = s.agent.commands.add, s.routine_chat
    add("grants", mark("List what needs no approval"), s.agent.grants.list_command)
    add("revoke", mark("ID or all: take a grant back"), s.agent.grants.revoke_command)
    add("todo", mark("List to-dos; add TEXT, done N or top N"), s.todos.command)
    add(
        "schedule",
        mark("List triggers; add WHEN: TEXT; move, pause, resume, run or delete ID"),
        s.trigger_chat.command,
    )
    add(
        "routines",
        mark("List routines; NAME on, off, run or at WHEN; quiet 22-7"),
        partial(routines.command, ""),
    )
    add("thinking", mark("on, off, less, more, or about QUESTION"), partial(routines.command, THINKING))
    add("draft", mark("Turn notes into a draft"), routines.draft_command)
    add("language", mark("en, zh or auto: the language of fixed messages"), s.platform.language.command)
    add("learn", mark("Write the last task up as a playbook"), s.learning.learn_command)
    add("learned", mark("What I have learned, and what I could not"), s.learning.learned_command)


def _listeners(s: Services) -> None:
    """Says who is told of each event, in order, and who is asked for a state or a cap."""
    agent, metrics, reviews = s.agent, s.platform.metrics, s.learning.reviews
    s.platform.outbox.record_message = agent.record_message
    agent.on_owner_active += [s.thinking.interrupt]
    agent.on_message += [s.thinking.on_message]
    agent.on_finished += [agent.eraser.task_ended, agent.grants.task_ended]
    agent.on_finished += [s.triggers.runner.task_ended, s.triggers.checker.task_ended, reviews.on_finished]
    s.memory.forgetting.listeners += [
        agent.eraser.erase,
        s.thinking.questions.forget,
        s.thinking.journal.forget,
    ]
    s.platform.clock_watch.on_set_back += [
        s.platform.leases.rewind,
        s.platform.jobs.rewind,
        s.platform.schedule.rewind,
        s.triggers.checker.resume,
    ]
    s.platform.store.observers |= {
        "runs": metrics.count_run,
        "model_calls": metrics.count_model_call,
        "audit": metrics.count_action,
    }
    s.models.spend.allowances[THINKING] = s.thinking.daily_caps

    def states() -> dict[str, str]:
        tools = {f"tools: {name}": state for name, state in s.tools.status().items()}
        return {"memory index": s.search.problem or "ok", **tools}

    wall = s.tools.shell_wall
    s.checkup.findings.append(
        {"name": "shell", "state": "off" if wall.missing else "ok", "detail": wall.describe()}
    )
    s.checkup.parts.append(states)
    agent.commands.parts.append(states)


def _pruners(s: Services) -> None:
    """Lists what drops its expired records in the hourly upkeep."""
    s.upkeep.pruners += [
        s.models.spend.prune,
        partial(prune_answers, s.platform),
        s.memory.prune,
        s.agent.prune,
        s.todos.prune,
        s.triggers.prune,
        s.routines.prune,
        s.thinking.prune,
        s.learning.prune,
        s.improver.clarifications.prune,
        s.library.environments.prune,
    ]
