"""Wiring: builds the services from the settings, and the web application from the services."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from fastapi import FastAPI

from jingu.agent.service import Agent
from jingu.agent.timeline import task_events
from jingu.agent.tools.notes import note_tools
from jingu.agent.tools.standard import StandardTools
from jingu.api.application import create_api
from jingu.channels.attach import attach_channels, mount_channels
from jingu.dashboard import mount_dashboard
from jingu.improver.service import Improver
from jingu.improver.watch import Watch
from jingu.judge.judge import Judge
from jingu.learning.service import Learning
from jingu.memory import Memory
from jingu.platform.base import Platform, open_platform
from jingu.platform.clock import Clock
from jingu.platform.models import Models
from jingu.platform.network.web import Web
from jingu.platform.search import Search
from jingu.platform.settings import MIB, Environment, LimitSettings
from jingu.platform.values import MAX_DIGITS
from jingu.reports.checkup import Checkup
from jingu.reports.digest import Digests
from jingu.reports.replies import Replies
from jingu.reports.traces import Traces
from jingu.reports.upkeep import Upkeep
from jingu.reports.weekly import Weekly
from jingu.routines.service import Routines
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import Limits
from jingu.services import Services
from jingu.skills.invoker import CALL_DEPTH
from jingu.skills.library import Library
from jingu.skills.matching import Matcher
from jingu.thinking.service import Thinking
from jingu.triggers.service import Triggers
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
                _sandbox_limits(platform.limits),
                platform.cache / "runs",
                [platform.home, platform.cache, Path.cwd() / ".env"],
            )
        )
        services = _build(platform, models, sandbox)
        upkeep = Upkeep(platform, services.library)
        keepers = (
            models.spend,
            services.memory,
            services.agent,
            services.todos,
            services.triggers,
            services.routines,
            services.thinking,
            services.learning,
            services.library.environments,
        )
        upkeep.pruners += [keeper.prune for keeper in keepers]
        stack.push_async_callback(services.search.close)
        stack.push_async_callback(services.tools.close)
        starters = attach_channels(
            services, services.agent.receive, services.agent.commands.menu(), upkeep, stack
        )
        starters.append(services.tools.start)
        # Background work stops first, so that none of it sees the sandbox close and takes that for a result.
        stack.push_async_callback(platform.tasks.close)
        stack.callback(platform.schedule.stop)
        if background:
            for start in (*starters, platform.jobs.start, platform.schedule.start):
                start()
            platform.tasks.keep("outbox", platform.outbox.resume)
            platform.tasks.keep("watch", services.watch.follow)
            platform.tasks.keep("agent", services.agent.follow)
        yield services


def create_app(services: Services) -> FastAPI:
    app = create_api(services)
    mount_channels(app, services)
    mount_dashboard(app, services)
    return app


def _build(platform: Platform, models: Models, sandbox: Sandbox) -> Services:
    web, search = Web(), Search(platform, models)
    library = Library(platform, sandbox, models, web)
    judge = Judge(platform, models)
    improver = Improver(platform, library, models, judge)
    watch = Watch(platform, library, models, judge, improver)
    digests = Digests(platform, library, improver.changes, watch)
    replies = Replies(platform, library, improver.changes, digests)
    matcher, memory = Matcher(platform, library, search), Memory(platform, models, search)
    agent = Agent(platform, models, library, matcher, memory, replies.handle)
    tools, todos = StandardTools(platform, web), Todos(platform, agent)
    triggers = Triggers(platform, agent, library, tools, todos, web)
    thinking = Thinking(platform, models, memory, agent)
    routines = Routines(platform, models, memory, agent, todos, triggers.upcoming, tools.pages, thinking)
    for source in (tools.offer, note_tools(memory)):
        agent.toolbox.add(source)

    def other_parts() -> dict[str, str]:
        states = {f"tools: {name}": state for name, state in tools.status().items()}
        return {"memory index": search.problem or "ok", **states}

    checkup = Checkup(platform, sandbox, models)
    checkup.parts.append(other_parts)
    agent.commands.parts.append(other_parts)
    platform.mask.add(library.keys.owner_token)
    return Services(
        platform=platform,
        models=models,
        library=library,
        judge=judge,
        improver=improver,
        watch=watch,
        digests=digests,
        replies=replies,
        weekly=Weekly(platform, library, models, improver.changes, watch),
        traces=Traces(platform, models, partial(task_events, platform.store)),
        checkup=checkup,
        search=search,
        matcher=matcher,
        memory=memory,
        tools=tools,
        agent=agent,
        todos=todos,
        triggers=triggers,
        routines=routines,
        thinking=thinking,
        learning=Learning(platform, models, library, matcher, memory, judge, improver, agent),
    )


def _sandbox_limits(limits: LimitSettings) -> Limits:
    return Limits(
        timeout_s=limits.timeout_s,
        wall_s=max(limits.wall_s, limits.timeout_s),
        memory_bytes=limits.memory_mb * MIB or Limits().memory_bytes,
        full_memory_bytes=limits.memory_mb * MIB or Limits().full_memory_bytes,
        output_bytes=limits.output_bytes,
        json_depth=limits.json_depth,
        workers=limits.workers,
        call_depth=CALL_DEPTH,
        queue=limits.queue,
        idle_s=limits.worker_idle_s,
        extra_modules=limits.extra_modules,
        file_bytes=limits.attachment_bytes,
        disk_bytes=limits.disk_mb * MIB,
        processes=limits.processes,
        parents=limits.parents,
        unwalled=limits.unwalled_runs,
    )
