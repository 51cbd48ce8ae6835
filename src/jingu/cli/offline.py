"""Runs local files on their cases as the gate does, with no server. `jingu test` and the pytest plugin use it."""

from __future__ import annotations

import asyncio
import dataclasses
import hashlib
import os
import sys
import tempfile
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from jingu.cli.gather import LocalSkill, gather
from jingu.cli.places import MAIN, Place, main_file
from jingu.cli.reading import decode_source
from jingu.client.folders import TEXT_MEMBER, kind_of
from jingu.platform.base import open_platform
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.models import Models
from jingu.platform.network.web import Web, parse_url
from jingu.platform.settings import Environment, LimitSettings, Settings
from jingu.platform.values import MAX_DIGITS
from jingu.sandbox.pool import Sandbox
from jingu.skills.dependencies.offline import OfflineEnvironments
from jingu.skills.execution.replay import brief_answer, result_of
from jingu.skills.execution.runner import UNRUNNABLE
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library, sandbox_limits
from jingu.skills.publishing.case_checks import expectation
from jingu.skills.records import Case, Skill
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import is_python
from jingu.skills.sources.paths import MANIFEST, is_skill_file
from jingu.skills.transfer.cases import case_files, read_packed
from jingu.skills.transfer.manifest import Manifest


@dataclass
class Result:
    input: str
    result: Literal["passed", "failed", "unproven"]
    expected: str = ""
    got: str = ""
    where: str = ""
    """The file and line of an error."""
    reason: str = ""
    """Why it could not be told."""

    def explain(self) -> str:
        return self.reason or f"gives {self.got}{self.where and f' ({self.where})'}, not {self.expected}"


@dataclass
class Suite:
    """A skill's files and cases, read and not yet run."""

    place: Place
    local: LocalSkill
    cases: list[dict[str, Any]]
    """Each trusted case, as it is written."""
    untrusted: int
    extra: list[Any] = field(default_factory=list)
    """Cases as `jingu push --cases` takes them."""

    @classmethod
    def read(cls, path: Path) -> Suite:
        """Reads a skill's folder, its manifest or its main file."""
        path = path.parent if path.name == MANIFEST else path
        is_known = path.is_dir() and (
            (path / MANIFEST).is_file() or any(map(is_skill_file, os.listdir(path)))
        )
        place = Place.of(main_file(path) if is_known else path)
        if is_known or place.tracked:
            local = gather(place.root, main=place.source, include=(), known_main="", known_files=())
            local.text = decode_source(place.read(MAIN) or b"", str(place.file), python=local.python)
        else:
            local = gather(path, main=None, include=(), known_main="", known_files=())
            place = Place(local.file, local.root, tracked=False)
        cases = place.cases()
        trusted = [case for case in cases if case.get("trusted") is not False]
        return cls(place, local, trusted, len(cases) - len(trusted))


@dataclass
class Built:
    suite: Suite
    skill: Skill
    code: Code
    cases: list[Case]


class Tester:
    """Holds a sandbox and a throwaway store. Of the data folder, only its cache of environments is used."""

    def __init__(self, *, install: bool = False) -> None:
        self._install, self._stack = install, AsyncExitStack()
        # With a factory, the thread's current loop is left alone, which other pytest plugins rely on.
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def __enter__(self) -> Self:
        sys.set_int_max_str_digits(max(MAX_DIGITS, sys.get_int_max_str_digits()))
        try:
            self._loop.run(self._open())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._loop:
            self._loop.run(self._stack.aclose())

    def build(self, suite: Suite) -> Built:
        """Raises `JinguError` if the skill or one of its cases is at fault, or it cannot run on this machine."""
        return self._loop.run(self._build(suite))

    def run(self, built: Built, case: Case) -> Result:
        """Raises `Invalid` if the code cannot be run on this machine."""
        return self._loop.run(self._run(built, case))

    @property
    def note(self) -> str:
        """Which libraries the last skill ran with, unless they are the server's own."""
        return self._environments.note

    async def _open(self) -> None:
        given, stack = Environment.discover(), self._stack
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jingu-test-")))
        limits = [limit.metadata["name"] for limit in dataclasses.fields(LimitSettings)]
        env = Environment({"JINGU_HOME": str(folder / "home"), **{name: given.get(name) for name in limits}})
        platform = self._platform = await stack.enter_async_context(open_platform(env))
        cache = Settings(cache_dir=given.get("JINGU_CACHE_DIR")).cache(given.home)
        hidden = [platform.home, given.home, cache, Path.cwd() / ".env"]
        sandbox = await stack.enter_async_context(
            Sandbox(sandbox_limits(platform.limits), folder / "runs", hidden)
        )
        self._environments = OfflineEnvironments(platform, cache, install=self._install)
        self._library = Library(platform, sandbox, Models(platform), Web(), self._environments)

    async def _build(self, suite: Suite) -> Built:
        place, local, blobs = suite.place, suite.local, self._platform.blobs
        manifest = place.manifest or Manifest(format=1, name="")
        kind = kind_of(local.main, local.text, "prompt" if manifest.source else "")
        given: dict[str, Any] = {TEXT_MEMBER[kind]: local.text, "cases": suite.extra}
        given |= {"permissions": manifest.permissions, "timeout_s": manifest.settings.timeout_s}
        if kind != "prompt":
            given["dependencies"] = manifest.dependencies
            given["files"] = {
                path: {"sha256": await blobs.put(file.read_bytes()), "executable": os.access(file, os.X_OK)}
                for path, file in local.listing.files.items()
            }
        if kind == "code":
            given |= {"entry": manifest.entry, "main": manifest.main or local.main}
        self._environments.pins, self._environments.note = manifest.lock, ""
        name = place.name or "skill"
        skill, code, extra = await self._library.publisher.build_draft(name, given, actor="owner")
        cases = []
        for number, case in enumerate(suite.cases, 1):
            cases.append(read_packed(self._library.cases, self._platform.mask, name, number, case, "owner"))
            for path, file in case_files(case).items():
                if (data := place.read(path)) is None or hashlib.sha256(data).hexdigest() != file["sha256"]:
                    raise NotFound(f"Case {number}: its file {place.path(path)} is missing, or was changed.")
                await blobs.put(data)
        return Built(suite, skill, code, cases + extra)

    async def _run(self, built: Built, case: Case) -> Result:
        code, result = built.code, Result(brief(case["input"]), "unproven", expectation(case))
        if code.is_scripts and not is_python(str(case["input"].get("script"))):
            result.reason = "it is a task for the agent, which needs a model"
            return result
        skill = built.skill if built.suite.place.manifest else _allowing_recorded(built.skill, case)
        replay = await self._library.replayer.run(skill, code, case)
        failure = replay.outcome.failure
        if failure and failure.cause == "environment" and failure.type in UNRUNNABLE:
            raise Invalid(failure.message)
        result.result, result.got = result_of(case, replay), brief_answer(replay)
        if failure and failure.line:
            result.where = f"{built.suite.place.path(failure.file or MAIN)}:{failure.line}"
        if result.result == "unproven" and code.is_prompt and replay.unproven.startswith("ctx.llm"):
            result.reason = "no model's answer to this prompt and input is recorded; `jingu eval` asks one"
        elif result.result == "unproven":
            result.reason = (
                replay.unproven or "its criteria need a model to judge them; `jingu eval` asks one"
            )
        return result


def _allowing_recorded(skill: Skill, case: Case) -> Skill:
    """Without a manifest nothing states the permissions, so a replay has those that its recording shows."""
    requests = [call["args"] for call in case["calls"] if call["capability"] == "http"]
    permissions: Any = dict.fromkeys(("state", "files", "llm", "notify"), True)
    permissions["hosts"] = sorted({parse_url(args["url"]).netloc.decode() for args in requests})
    permissions["methods"] = sorted({"GET", *(args["method"] for args in requests)})
    permissions["secrets"] = sorted({args["secret"] for args in requests if "secret" in args})
    permissions["call"] = [call["args"]["skill"] for call in case["calls"] if call["capability"] == "call"]
    return {**skill, "permissions": permissions}
