"""Whether a skill's live version passes each of its cases, found without a model call.

Cases are replayed in the background and the results kept in memory, so that a slow skill cannot hold up its page.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jingu.dashboard.error_places import Place, place_in_version
from jingu.evaluation.evaluator import may_use_models
from jingu.platform.errors import JinguError
from jingu.platform.store.blobs import Blobs
from jingu.platform.values import clip, fingerprint
from jingu.services import Services
from jingu.skills.files.run_files import brief
from jingu.skills.publishing.case_checks import expectation, runs_script
from jingu.skills.records import Case, Skill
from jingu.skills.sources.code import Code
from jingu.skills.test_cases.sent_cases import demand

_WAIT_S = 1.0
_SKILLS_KEPT = 20


class Row(NamedTuple):
    """A case's result as a page shows it."""

    id: str
    input: str
    wanted: str
    passed: bool | None
    got: str
    """The output, the error, or why it is not known."""
    place: Place | None


class _Result(NamedTuple):
    passed: bool | None
    got: str
    file: str = ""
    line: int | None = None


@dataclass
class _Check:
    subject: str
    """A hash of the version and of the settings that bear on its runs."""
    results: dict[str, _Result] = field(default_factory=dict)
    task: asyncio.Task[None] | None = None


class Tally:
    """The results that are in so far."""

    def __init__(self, code: Code, total: int, results: dict[str, _Result]) -> None:
        self._code, self._results = code, results
        self.total, self.pending = total, total - len(results)

    def count(self, passed: bool | None) -> int:
        return sum(result.passed is passed for result in self._results.values())

    def passed(self, case: Case) -> bool | None:
        return result.passed if (result := self._results.get(case["id"])) else None

    async def row(self, blobs: Blobs, case: Case) -> Row | None:
        if not (result := self._results.get(case["id"])):
            return None
        place = None
        if result.passed is False and result.line:
            place = await place_in_version(
                blobs, self._code.text, self._code.folder, result.file, result.line
            )
        return Row(case["id"], brief(case["input"]), expectation(case), result.passed, result.got, place)


class CaseChecks:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._checks: dict[str, _Check] = {}

    async def results(self, skill: Skill, code: Code, cases: Sequence[Case]) -> Tally:
        """Starts on the cases that have no lasting result, and returns what is known within a second."""
        check = self._check_of(skill)
        keyed = {f"{case['id']} {demand(case)} {case['at']}": case for case in cases}
        if check.task is None or check.task.done():
            known = check.results = {key: result for key, result in check.results.items() if key in keyed}
            due = {key: case for key, case in keyed.items() if key not in known}
            # An evaluation may have stored a model's answer since, and a busy machine may have calmed down.
            due |= {key: keyed[key] for key in known if known[key].passed is None or may_use_models(skill)}
            if due:
                work = self._run(check, skill, code, due)
                check.task = self._services.platform.tasks.spawn(f"checking {skill['name']}", work)
        if check.task:
            await asyncio.wait([check.task], timeout=_WAIT_S)
        results = {case["id"]: check.results[key] for key, case in keyed.items() if key in check.results}
        return Tally(code, len(cases), results)

    def _check_of(self, skill: Skill) -> _Check:
        subject = fingerprint(
            skill["version"], skill["permissions"], skill["timeout_s"], skill["description"]
        )
        check = self._checks.pop(skill["name"], None)
        self._checks[skill["name"]] = check if check and check.subject == subject else _Check(subject)
        if len(self._checks) > _SKILLS_KEPT:
            del self._checks[next(iter(self._checks))]
        return self._checks[skill["name"]]

    async def _run(self, check: _Check, skill: Skill, code: Code, cases: dict[str, Case]) -> None:
        for key, case in cases.items():
            if self._checks.get(skill["name"]) is not check:
                return
            check.results[key] = await self._result(skill, code, case)

    async def _result(self, skill: Skill, code: Code, case: Case) -> _Result:
        if code.is_scripts and not runs_script(case, code.folder):
            return _Result(None, "It is a task for the agent, and runs no script.")
        try:
            result = await self._services.evaluator.check(skill, code, case)
        except JinguError as error:
            return _Result(None, clip(str(error), 400))
        return _Result(
            result.passed, clip(result.error, 400) or brief(result.output), result.file, result.line
        )
