"""Runs code in its runtime. Live runs, replays and checks all go through here."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, NotFound, Unavailable
from jingu.platform.values import fingerprint, replace_in
from jingu.sandbox.full.execution import Request
from jingu.sandbox.full.parents import FullProgram
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import FILE_MARK, Answer, Failure, Outcome, Serve
from jingu.skills.dependencies.environments import Environments
from jingu.skills.dependencies.imports import imported_modules
from jingu.skills.dependencies.requirements import UnknownImport, requirements_of
from jingu.skills.files.run_files import RunFiles, files_in
from jingu.skills.outside_calls import model_api, placeholders
from jingu.skills.outside_calls.calls import CallFailed, missing_grant, standard_args
from jingu.skills.prompts.run import run_prompt
from jingu.skills.prompts.template import Prompt
from jingu.skills.records import RunFile, Skill
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import is_python, named_entries, read_sources, write_files

UNRUNNABLE = ("InstallFailed", "UnknownImport", "MissingFile", "NoWalls", "WorkerLost")
"""The failures that mean the code could not be tried here, and so say nothing about it."""
_CACHED_LAYOUTS = 128
_MODEL_SDKS = ("openai", "anthropic")


@dataclass(frozen=True)
class _Layout:
    """What reading a folder tells about running one module or script of it."""

    helpers: list[str]
    libraries: list[str]
    named: list[str]
    requirements: list[str]


class Runner:
    def __init__(
        self, platform: Platform, sandbox: Sandbox, environments: Environments, run_files: RunFiles
    ) -> None:
        self._platform, self._sandbox = platform, sandbox
        self._environments, self._run_files = environments, run_files
        self._layouts: OrderedDict[tuple[str, str], _Layout] = OrderedDict()

    async def run(
        self,
        chain: Sequence[Skill],
        code: Code,
        input_: dict[str, Any] | None,
        *,
        serve: Serve,
        now: float,
        seed: int,
        timeout_s: float | None = None,
        background: bool = False,
        mark: str = placeholders.RECORDED,
        sent_files: Mapping[tuple[str, str], bytes] | None = None,
    ) -> Outcome:
        """Runs the last skill of `chain`, which the others called, and stores the files that it returns.

        With no input, only a `full` module's top level is run. `mark` ends the placeholders of its secrets.
        `sent_files` stand in for the stored files of the input.
        Raises `Busy` when the queue is full; `background` runs wait instead.
        """
        if code.is_prompt:
            return await run_prompt(Prompt.parse(code.text), input_ or {}, serve, self._run_files.read)
        skill, depth = chain[-1], len(chain) - 1
        timeout_s = timeout_s or skill["timeout_s"] or self._platform.limits.timeout_s
        if code.folder["runtime"] == "plain" and not code.is_scripts:
            outcome = await self._sandbox.run(
                code.program(skill["name"]),
                input_ or {},
                now=now,
                seed=seed,
                timeout_s=timeout_s,
                serve=serve,
                depth=depth,
                background=background,
            )
            return await self._store_files(outcome) if outcome.files else outcome
        start = (input_ or {})["script"] if code.is_scripts else code.folder["main"]
        if code.is_scripts and not any(f["path"] == start and is_python(start) for f in code.folder["files"]):
            return Outcome(failure=Failure("caller", "InvalidInput", f"There is no Python script {start}."))
        if problem := self._sandbox.full_refusal():
            return Outcome(failure=Failure("environment", "NoWalls", problem))
        try:
            program = await self._program(skill["name"], code, start, input_ or {})
            read = partial(self._read_input, sent_files or {})
            request = Request(
                input_,
                partial(_serve_libraries, chain, model_api.serving_models(serve)),
                now,
                seed,
                timeout_s,
                waits=not background,
                files={(file["sha256"], file["name"]): partial(read, file) for file in files_in(input_)},
                environ=_environ(skill, program, mark),
            )
            outcome = await self._sandbox.run_full(program, request, depth=depth, background=background)
        except NotFound as error:
            return Outcome(failure=Failure("environment", "MissingFile", str(error)))
        except UnknownImport as error:
            return Outcome(failure=Failure("environment", "UnknownImport", str(error)))
        except (Invalid, Unavailable) as error:
            return Outcome(failure=Failure("environment", "InstallFailed", str(error)))
        if skill["permissions"].get("secrets"):
            outcome = replace(outcome, output=placeholders.as_recorded(outcome.output, mark))
        return await self._store_files(outcome) if outcome.files else outcome

    async def _read_input(
        self, sent_files: Mapping[tuple[str, str], bytes], file: RunFile
    ) -> AsyncIterator[bytes]:
        if unmasked := sent_files.get((file["sha256"], file["name"])):
            yield unmasked
            return
        async for part in self._platform.blobs.stream(file["sha256"]):
            yield part

    async def _program(self, name: str, code: Code, start: str, input_: dict[str, Any]) -> FullProgram:
        folder = code.folder
        folder_id = fingerprint(name, code.text, folder["main"], folder["files"], folder["declared"])
        layout = await self._layout(folder_id, code, start)
        named = layout.named
        if code.is_scripts:
            environment = await self._environments.for_requirements(layout.requirements)
            named = sorted({*named, *named_entries(folder, input_.get("args", []))})
        else:
            environment = await self._environments.ensure(folder["lock"])

        async def write_folder(directory: Path) -> None:
            await write_files(self._platform.blobs, folder, code.text, directory)

        entry = code.signature["entry"]
        return FullProgram(
            name, environment, folder_id, write_folder, start, entry, layout.helpers, layout.libraries, named
        )

    async def _layout(self, folder_id: str, code: Code, start: str) -> _Layout:
        layout = self._layouts.pop((folder_id, start), None)
        if layout is None:
            sources = {
                **await read_sources(self._platform.blobs, code.folder),
                code.folder["main"]: code.text,
            }
            layout = await asyncio.to_thread(_read_layout, code, sources, start)
        self._layouts[folder_id, start] = layout
        if len(self._layouts) > _CACHED_LAYOUTS:
            self._layouts.popitem(last=False)
        return layout

    async def _store_files(self, outcome: Outcome) -> Outcome:
        """Stores the returned files, and puts each in the output where its mark is."""
        stored = [await self._run_files.put(*file) for file in outcome.files]

        def is_mark(value: Any) -> bool:
            index = value.get(FILE_MARK) if isinstance(value, dict) else None
            return type(index) is int and 0 <= index < len(stored)

        output = replace_in(outcome.output, is_mark, lambda mark: stored[mark[FILE_MARK]])
        return replace(outcome, output=output, files=())


def _read_layout(code: Code, sources: dict[str, str], start: str) -> _Layout:
    imports = imported_modules(sources, start)
    requirements = (
        requirements_of(sources, start, code.folder["declared"], script=True) if code.is_scripts else []
    )
    # pandas imports these only when it first reads or writes such a format, which would be in every run.
    lock = " ".join(code.folder["lock"] + requirements)
    late = [module for module in ("openpyxl", "lxml.html") if module.partition(".")[0] in lock]
    # The vendors' SDKs do the same with their routes.
    late += [f"{sdk}.resources" for sdk in ("openai", "anthropic") if sdk in imports.third_party]
    texts = [sources.get(path, "") for path in (start, *imports.local)]
    return _Layout(
        helpers=imports.local,
        libraries=[*imports.standard, *imports.third_party, *late],
        named=named_entries(code.folder, code_texts=texts),
        requirements=requirements,
    )


def _environ(skill: Skill, program: FullProgram, mark: str) -> dict[str, str]:
    """Returns the placeholders. An SDK gets its key even without `llm`, so that the refusal names that grant."""
    permissions, environ = skill["permissions"], {}
    secrets = permissions.get("secrets", [])
    if permissions.get("llm") or any(name.partition(".")[0] in _MODEL_SDKS for name in program.libraries):
        # A skill with a vendor's key of its own talks to that vendor.
        own = tuple(name.removesuffix("API_KEY") for name in secrets if name.endswith("_API_KEY"))
        environ = {name: value for name, value in model_api.ENVIRONMENT.items() if not name.startswith(own)}
    return environ | {name: placeholders.placeholder(name, mark) for name in secrets}


async def _serve_libraries(
    chain: Sequence[Skill], serve: Serve, capability: str, args: dict[str, Any]
) -> Answer:
    """Adds `connect`, which a library asks before it sends anything, so that a refusal comes where it expects one."""
    if capability != "connect":
        return await serve(capability, args)
    host, port = str(args.get("host")), args.get("port")
    address = f"[{host}]" if ":" in host else host
    probe = {"method": "GET", "url": f"{'https' if port == 443 else 'http'}://{address}:{port}/"}
    try:
        checked = standard_args("http", probe)
    except CallFailed as failed:
        return Answer(failure=Failure("skill", "ValueError", str(failed)))
    if model_api.is_model_host(host) or not any(
        missing_grant(skill["permissions"], "http", checked) for skill in chain
    ):
        return Answer()
    return await serve("http", probe)  # which refuses it, and records that
