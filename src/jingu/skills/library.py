"""The skill services, built once."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.models import Models
from jingu.platform.network.web import Web
from jingu.sandbox.pool import Sandbox
from jingu.skills.dependencies.environments import Environments
from jingu.skills.execution.invoker import Invoker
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
    def __init__(self, platform: Platform, sandbox: Sandbox, models: Models, web: Web) -> None:
        capabilities = Capabilities(platform, models, web)
        self.sandbox = sandbox
        self.run_files = RunFiles(platform)
        self.environments = Environments(platform)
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
