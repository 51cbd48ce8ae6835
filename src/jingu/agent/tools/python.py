"""The `run_python` tool: the model's own code, in the `full` sandbox, on copies of the files that it names."""

from __future__ import annotations

import asyncio
import itertools
import os
import secrets
from pathlib import Path, PurePosixPath
from typing import Any, cast

from packaging.requirements import Requirement

from jingu.agent.tools.base import Arguments, Result, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.paths import AllowedPath, folder_detail, read_whole
from jingu.agent.tools.saved_files import DOWNLOADS, OUTPUTS, UPLOADS, SavedFiles, safe_name
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.base import Platform
from jingu.platform.errors import Forbidden, Invalid, Overloaded, TooLarge
from jingu.platform.language import tr
from jingu.sandbox.types import Answer, Busy, Failure, Outcome
from jingu.skills.dependencies.requirements import UnknownImport, requirements_of
from jingu.skills.dependencies.well_known import is_well_known
from jingu.skills.library import Library
from jingu.skills.records import RunFile, Skill, SkillFile
from jingu.skills.sources.code import SCRIPTS, Code
from jingu.skills.sources.folders import empty_folder, with_files

_DESCRIPTION = (
    "Run Python in a fresh sandbox with no network. It sees only copies of `files` (files or folders): "
    "open uploads/a.csv as uploads/a.csv, and /x/b.csv as b.csv. Well-known libraries (pandas, openpyxl, "
    "matplotlib, python-docx...) install on import. Returns what it prints. Files it writes go to outputs/."
)
_SCRIPT = "main.py"
_MOST_FILES, _LISTED = 500, 40
_TOTAL_FACTOR = 5
"""How many files of the largest size one run may be given."""
_NO_NETWORK = Failure("skill", "PermissionError", "There is no network here. Use the fetch tool first.")


class Python:
    def __init__(self, platform: Platform, library: Library, saved: SavedFiles) -> None:
        self._platform, self._library, self._saved, self._paths = platform, library, saved, saved.paths
        self._timeout_s = platform.env.load(ToolSettings).python_s
        schema = parameters("code", code="string", files={"type": "array", "items": {"type": "string"}})
        self.tool = Tool("run_python", _DESCRIPTION, schema, self._run, "read", self._rate, outside=True)

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        sandbox = self._library.sandbox
        if problem := sandbox.full_problem():
            if not sandbox.limits.unwalled:
                raise Forbidden(
                    f"Python cannot run here: its sandbox needs seccomp and Landlock, which are down ({problem}). "
                    "Use the other tools, or tell the owner. With JINGU_UNWALLED_RUNS=true they can approve each run."
                )
            return Risk("irreversible", tr("Run Python without the sandbox's walls"), folder_detail(scope))
        named = [str(self._paths.find(path, scope)) for path in arguments.get("files", ())]
        if named and scope.shared:
            summary = tr("Run {name} on {files}", name="Python", files=", ".join(named))
            return Risk("irreversible", tr("{action} in a group chat", action=summary), folder_detail(scope))
        return Risk("read")

    async def _run(self, arguments: Arguments, scope: ToolScope) -> Result:
        await asyncio.to_thread(_check_imports, arguments["code"])
        files = await self._inputs(arguments.get("files", []), scope)
        source = arguments["code"].encode("utf-8", "replace")
        sha256 = await self._platform.blobs.put(source)
        script = SkillFile(path=_SCRIPT, size=len(source), sha256=sha256, executable=False)
        try:
            outcome = await self._library.runner.run(
                [cast(Skill, {"name": "run_python", "permissions": {}})],
                Code("", SCRIPTS, with_files(empty_folder("playbook"), [script])),
                {"script": _SCRIPT, "files": files},
                serve=_refuse,
                now=self._platform.clock.now(),
                seed=secrets.randbits(32),
                timeout_s=self._timeout_s,
            )
        except Busy as error:
            raise Overloaded(f"The code was not run: {error}.") from error
        return await self._result(outcome, scope)

    async def _inputs(self, paths: list[str], scope: ToolScope) -> list[RunFile]:
        """Stores the named files, each under the path that the code will open it by."""
        limit, total, files = self._platform.limits.attachment_bytes, 0, []
        for name, target in (await asyncio.to_thread(self._named, paths, scope)).items():
            data = await asyncio.to_thread(read_whole, target, limit)
            if (total := total + len(data)) > _TOTAL_FACTOR * limit:
                raise TooLarge(f"The files are over {_TOTAL_FACTOR * limit:,} bytes in all. Give fewer.")
            files.append(await self._library.run_files.put(name, data, from_caller=True))
        return files

    def _named(self, paths: list[str], scope: ToolScope) -> dict[str, AllowedPath]:
        named: dict[str, AllowedPath] = {}
        for text in paths:
            target, place = self._paths.find(text, scope), _place(text)
            inside = self._paths.walk(target, scope) if target.path.is_dir() else [target.path]
            for path in itertools.islice(inside, _MOST_FILES + 1):
                name, file = (
                    (place / path.relative_to(target.path)).as_posix(),
                    self._paths.find(str(path), scope),
                )
                if named.setdefault(name, file) != file:
                    raise Invalid(f"Two of the files would be {name} in the working directory. Give one.")
        if len(named) > _MOST_FILES:
            raise TooLarge(f"A run takes at most {_MOST_FILES} files.")
        return named

    async def _result(self, outcome: Outcome, scope: ToolScope) -> Result:
        output, failure = outcome.output or {}, outcome.failure
        stdout, stderr = output.get("stdout", ""), output.get("stderr", "")
        lines = []
        if failure and failure.type == "Timeout":
            lines.append("[Stopped at the time limit, JINGU_PYTHON_TIMEOUT_S.]")
        elif failure and not (failure.traceback and stderr):
            lines.append(f"[{failure.type}: {failure.message}]")
        elif output["exit_code"]:
            lines.append(f"[Exit code {output['exit_code']}.]")
        if failure and failure.type == "FileNotFoundError":
            lines.append("[The code sees only what `files` names, by relative path.]")
        ok = not lines
        # These come first, since a long output is cut.
        saved = [await self._save(file, scope) for file in output.get("files", ())]
        lines += saved[:_LISTED] + ([f"[And {len(saved) - _LISTED} more.]"] if len(saved) > _LISTED else [])
        text = "\n".join(filter(None, [*lines, stdout.rstrip(), stderr.rstrip()]))
        return Result(text or "[It printed and wrote nothing.]", ok=ok)

    async def _save(self, file: RunFile, scope: ToolScope) -> str:
        """Saves a written file in the task's own folder, where a later run of the task may replace it."""
        own, (*folders, name) = scope.task[-6:] or "python", file["name"].split("/")
        if folders[:1] in ([UPLOADS], [DOWNLOADS], [OUTPUTS]):
            folders = folders[2:] if folders[1:2] == [own] else folders[1:]
        folder = "/".join([OUTPUTS, own, *map(safe_name, folders)])
        data = await self._library.run_files.read(file)
        path = await self._saved.save(scope, folder, name, data, replace=safe_name(name) == name)
        return f"Saved {path} ({len(data):,} bytes)"


def _place(text: str) -> PurePosixPath:
    """Returns where a file goes in the working directory: at its path, or by its name if that leads outside."""
    path = Path(os.path.normpath(os.path.expanduser(text)))
    return PurePosixPath(path.name if path.is_absolute() or ".." in path.parts else path)


def _check_imports(code: str) -> None:
    """Refuses code that needs a package which is not well known. A model cannot vouch for one in a header."""
    try:
        packages = [
            Requirement(text).name for text in requirements_of({_SCRIPT: code}, _SCRIPT, [], script=True)
        ]
        unknown = [package for package in packages if not is_well_known(package)]
    except UnknownImport as error:
        unknown = error.modules
    if unknown:
        raise Invalid(f"Only well-known libraries are installed, and not {', '.join(unknown)}. Use another.")


async def _refuse(capability: str, args: dict[str, Any]) -> Answer:
    return Answer(failure=_NO_NETWORK)
