"""The platform's parts, built once and handed to the services above."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

from jingu.platform.background.clock_watch import ClockWatch
from jingu.platform.background.jobs import Jobs
from jingu.platform.background.leases import Leases
from jingu.platform.background.schedule import Schedule
from jingu.platform.background.tasks import Tasks
from jingu.platform.clock import Clock
from jingu.platform.home import occupy, server_name
from jingu.platform.language import OwnerLanguage
from jingu.platform.memory_budget import MemoryBudget
from jingu.platform.messaging.decisions import Decisions
from jingu.platform.messaging.notices import Notices
from jingu.platform.messaging.outbox import Outbox
from jingu.platform.monitoring.metrics import Metrics
from jingu.platform.security.audit import Audit
from jingu.platform.security.masking import Mask
from jingu.platform.security.vault import Vault
from jingu.platform.settings import Environment, LimitSettings, Settings
from jingu.platform.store import Store, open_store
from jingu.platform.store.blobs import Blobs
from jingu.platform.store.marks import Marks


@dataclass(frozen=True)
class Platform:
    env: Environment
    """The settings, with the credentials from the vault among them."""
    home: Path
    cache: Path
    """The folder for files that can be rebuilt. It may not exist yet, and other servers may share it."""
    settings: Settings
    limits: LimitSettings
    zone: ZoneInfo
    language: OwnerLanguage
    clock: Clock
    clock_watch: ClockWatch
    store: Store
    blobs: Blobs
    marks: Marks
    tasks: Tasks
    leases: Leases
    jobs: Jobs
    schedule: Schedule
    outbox: Outbox
    notices: Notices
    decisions: Decisions
    audit: Audit
    vault: Vault
    mask: Mask
    metrics: Metrics
    request_memory: MemoryBudget = field(default_factory=MemoryBudget)
    owner_memory: MemoryBudget = field(default_factory=MemoryBudget)
    """For the routes that only the owner may use, which must not wait for callers."""
    storing_memory: MemoryBudget = field(default_factory=MemoryBudget)
    """For outputs and uploads, which wait only for the store and must not wait for slow runs."""

    def local_time(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def today(self) -> date:
        return self.local_time(self.clock.now()).date()

    def midnight(self, day: date) -> float:
        """Returns the moment at which the day begins in the owner's time zone."""
        return datetime.combine(day, time(), self.zone).timestamp()


@asynccontextmanager
async def open_platform(env: Environment, clock: Clock | None = None) -> AsyncIterator[Platform]:
    """Opens the data folder and the store. Nothing runs in the background until it is started."""
    clock, settings, limits = clock or Clock(), env.load(Settings), env.load(LimitSettings)
    cache = settings.cache(env.home)
    zone, mask, tasks = settings.zone(), Mask(), Tasks()

    async def upgrade(store: Store) -> None:
        from jingu.platform.backups import formats

        await formats.upgrade(env, store)

    with occupy(env.home):
        holder = server_name(env.home)
        store = await open_store(env.home, settings.mongodb_url, upgrade)
        leases = Leases(store, clock, holder, seconds=settings.lease_s)
        jobs = Jobs(store, clock, leases, tasks)
        schedule = Schedule(jobs, tasks, clock, zone)
        try:
            audit, notices = Audit(store, clock), Notices(store, clock)
            vault = Vault(store, clock, audit, mask, env.home, settings.vault_key)
            credentials, _ = await vault.unlock()
            language = OwnerLanguage(Marks(store), settings.language)
            await language.load()
            yield Platform(
                env=env.backed_by(credentials),
                home=env.home,
                cache=cache,
                settings=settings,
                limits=limits,
                zone=zone,
                language=language,
                clock=clock,
                clock_watch=ClockWatch(clock, Marks(store)),
                store=store,
                blobs=Blobs(store, clock),
                marks=Marks(store),
                tasks=tasks,
                leases=leases,
                jobs=jobs,
                schedule=schedule,
                outbox=Outbox(store, clock, jobs, leases, mask, zone),
                notices=notices,
                decisions=Decisions(store, clock, leases, notices, audit),
                audit=audit,
                vault=vault,
                mask=mask,
                metrics=Metrics(),
            )
        finally:
            schedule.stop()
            await tasks.close()
            await store.close()
