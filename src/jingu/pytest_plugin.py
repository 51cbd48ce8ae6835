"""Makes pytest collect each case of a `jingu-skill.json` as a test, which runs as under `jingu test`.

Every pytest run in an environment that has Jingu imports this, so it imports nothing more until it finds a manifest.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from jingu.cli.offline import Built, Suite, Tester

_TESTER: pytest.StashKey[Tester] = pytest.StashKey()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> SkillCases | None:
    return SkillCases.from_parent(parent, path=file_path) if file_path.name == "jingu-skill.json" else None


class SkillCases(pytest.File):
    suite: Suite
    built: Built

    def collect(self) -> Iterator[SkillCase]:
        from jingu.cli.offline import Suite
        from jingu.client import ClientError
        from jingu.platform.errors import JinguError
        from jingu.platform.values import fingerprint
        from jingu.skills.files.run_files import brief

        try:
            self.suite = Suite.read(self.path)
        except (JinguError, ClientError) as error:
            raise self.CollectError(str(error)) from error
        for at, case in enumerate(self.suite.cases):
            label = brief(case.get("input"), 60).replace("::", ":").encode("unicode_escape").decode()
            yield SkillCase.from_parent(
                self, name=f"{self.suite.place.name}[{fingerprint(case)[:6]} {label}]", at=at
            )

    def setup(self) -> None:
        from jingu.platform.errors import JinguError

        try:
            self.built = _tester(self.config).build(self.suite)
        except JinguError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None


class SkillCase(pytest.Item):
    def __init__(self, *, at: int, **options: Any) -> None:
        super().__init__(**options)
        self._at = at

    def runtest(self) -> None:
        from jingu.platform.errors import JinguError

        assert isinstance(self.parent, SkillCases)
        built = self.parent.built
        try:
            result = _tester(self.config).run(built, built.cases[self._at])
        except JinguError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if result.result == "unproven":
            raise pytest.skip.Exception(f"Could not be told: {result.explain()}.", _use_item_location=True)
        if result.result == "failed":
            pytest.fail(f"For {result.input} it {result.explain()}.", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _tester(config: pytest.Config) -> Tester:
    from jingu.cli.offline import Tester

    if _TESTER not in config.stash:
        config.add_cleanup((stack := ExitStack()).close)
        config.stash[_TESTER] = stack.enter_context(Tester())
    return config.stash[_TESTER]
