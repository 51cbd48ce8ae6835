"""The skill services, built once."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.models import Models
from jingu.platform.network.web import Web
from jingu.platform.settings import MIB, LimitSettings
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import Limits
from jingu.skills.dependencies.environments import Environments
from jingu.skills.execution.invoker import CALL_DEPTH, Invoker
from jingu.skills.execution.replay import Replayer
from jingu.skills.execution.runner import Runner
from jingu.skills.files.run_files import RunFiles
from jingu.skills.keys import Keys
from jingu.skills.outside_calls.capabilities import Capabilities
from jingu.skills.publishing.builder import Builder
from jingu.skills.publishing.catalog import Catalog
from jingu.skills.publishing.publisher import Publisher
from jingu.skills.store.change_store import ChangeStore
from jingu.skills.store.ledger import Ledger
from jingu.skills.store.runs import Runs
from jingu.skills.store.stats import Stats
from jingu.skills.test_cases.cases import Cases
from jingu.skills.test_cases.feedback import Feedback


class Library:
    def __init__(
        self,
        platform: Platform,
        sandbox: Sandbox,
        models: Models,
        web: Web,
        environments: Environments | None = None,
    ) -> None:
        capabilities = Capabilities(platform, models, web)
        self.sandbox = sandbox
        self.run_files = RunFiles(platform)
        self.environments = environments or Environments(platform)
        self.runner = Runner(platform, sandbox, self.environments, self.run_files)
        self.builder = Builder(platform, sandbox, self.environments, self.runner)
        self.ledger = Ledger(platform)
        self.catalog = Catalog(platform, self.ledger)
        self.cases = Cases(platform, self.ledger)
        self.runs = Runs(platform)
        self.changes = ChangeStore(platform.store)
        self.stats = Stats(platform, self.runs)
        self.keys = Keys(platform, self.ledger)
        self.replayer = Replayer(platform, self.runner, capabilities)
        self.invoker = Invoker(platform, self.ledger, self.runs, self.runner, capabilities)
        self.feedback = Feedback(platform, self.ledger, self.cases, self.runs, self.stats)
        self.publisher = Publisher(
            platform, self.ledger, self.catalog, self.cases, self.runs, self.builder, self.replayer
        )

    async def remove_abandoned(self) -> None:
        """Removes the scratch files of runs and installs whose server was killed."""
        await self.sandbox.remove_abandoned()
        await self.environments.remove_abandoned()


def sandbox_limits(limits: LimitSettings) -> Limits:
    return Limits(
        timeout_s=limits.timeout_s,
        wall_s=max(limits.wall_s, limits.timeout_s),
        memory_bytes=limits.memory_mb * MIB or Limits().memory_bytes,
        full_memory_bytes=limits.memory_mb * MIB or Limits().full_memory_bytes,
        output_bytes=limits.output_bytes,
        json_depth=limits.json_depth,
        workers=limits.workers,
        open_runs=limits.open_runs,
        warm_workers=limits.warm_workers,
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
