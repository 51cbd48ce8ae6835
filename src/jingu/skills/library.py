"""The skill services, built once."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.models import Models
from jingu.platform.network.web import Web
from jingu.sandbox.pool import Sandbox
from jingu.skills.builder import Builder
from jingu.skills.capabilities import Capabilities
from jingu.skills.cases import Cases
from jingu.skills.catalog import Catalog
from jingu.skills.change_store import ChangeStore
from jingu.skills.dependencies.environments import Environments
from jingu.skills.feedback import Feedback
from jingu.skills.invoker import Invoker
from jingu.skills.keys import Keys
from jingu.skills.ledger import Ledger
from jingu.skills.publisher import Publisher
from jingu.skills.replay import Replayer
from jingu.skills.run_files import RunFiles
from jingu.skills.runner import Runner
from jingu.skills.runs import Runs
from jingu.skills.stats import Stats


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
