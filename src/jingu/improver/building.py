"""Turns a candidate's folder into code that can be tested. It installs only well-known packages."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping

from jingu.improver.candidate import Report
from jingu.improver.packages import NewPackages, all_requirements, new_packages
from jingu.improver.syntax import parse
from jingu.judge.reflection import Findings, sources_of
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.sandbox.signature import read_signature
from jingu.sandbox.types import Refused
from jingu.skills.dependencies.errors import DependencyUnavailable, InstallFailed
from jingu.skills.dependencies.imports import imported_modules
from jingu.skills.library import Library
from jingu.skills.records import Folder
from jingu.skills.sources.code import SCRIPTS, Code
from jingu.skills.sources.folders import is_python, playbook_runtime


def changed_paths(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Returns the text files that were edited or added."""
    return [path for path, text in new.items() if old.get(path) != text]


class CandidateBuilder:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._library = platform, library

    async def build(self, found: Findings, report: Report) -> Code:
        """Returns the candidate's code, and fills in the report's sources and needs.

        Raises `Invalid` or `TooLarge` if the candidate is at fault, and `Unavailable` if the machine is.
        """
        live, folder = found.live, report.candidate.folder
        text = self._library.builder.check_text(report.candidate.source)
        report.sources = sources = await sources_of(self._platform.blobs, text, folder)
        changed = changed_paths(found.sources, sources)
        await to_thread(_check_syntax, sources, [path for path in changed if path != folder["main"]])
        starts = _scripts(sources, changed) if live.is_scripts else [folder["main"]]
        packages = await to_thread(new_packages, found.sources, live.folder, sources, starts)
        if packages.unknown:
            why = (
                f"{', '.join(packages.unknown)} is not a well-known package, so it is not installed unasked."
            )
            return self._uninstalled(found, report, packages, why)
        try:
            code = await self._install(found, text, folder, sources, starts if packages.requirements else [])
        except InstallFailed as error:
            if not packages.requirements:
                raise
            return self._uninstalled(found, report, packages, str(error))
        except DependencyUnavailable as error:
            if packages.requirements:
                raise
            raise InstallFailed(str(error)) from error
        added = set(code.folder["requirements"]) - set(live.folder["requirements"])
        report.needs["dependencies"] = packages.requirements if live.is_scripts else sorted(added)
        report.needs["full"] = (live.folder["runtime"], code.folder["runtime"]) == ("plain", "full")
        return code

    async def _install(
        self, found: Findings, text: str, folder: Folder, sources: Mapping[str, str], scripts: list[str]
    ) -> Code:
        if not found.live.is_scripts:
            entry = found.live.signature["entry"]
            return await self._library.builder.build(found.skill, text, entry, folder, previous=folder)
        for script in scripts:
            requirements = await to_thread(all_requirements, sources, [script], folder["declared"])
            await self._library.environments.for_requirements(requirements)
        return Code(text, SCRIPTS, {**folder, "runtime": playbook_runtime(folder["files"])})

    def _uninstalled(self, found: Findings, report: Report, packages: NewPackages, why: str) -> Code:
        """Returns code that cannot run until the change is adopted, which installs its packages."""
        live, sources = found.live, report.sources
        folder: Folder = {**report.candidate.folder, "runtime": "full"}
        text = sources[folder["main"]]
        helpers = [sources[path] for path in imported_modules(sources, folder["main"]).local]
        try:
            signature = SCRIPTS if live.is_scripts else read_signature(text, live.signature["entry"], helpers)
        except Refused as error:
            raise Invalid(str(error)) from error
        if packages.undeclared:
            starts = list(filter(is_python, sources)) if live.is_scripts else [folder["main"]]
            folder["declared"] = sorted(
                {*all_requirements(sources, starts, live.folder["declared"]), *packages.undeclared}
            )
        report.needs["dependencies"] = packages.requirements
        report.needs["uninstalled"] = packages.unknown or packages.requirements
        report.needs["full"] = live.folder["runtime"] == "plain"
        report.untested = f"It has not been run: {why}"
        return Code(text, signature, folder)


def _scripts(sources: Mapping[str, str], changed: list[str]) -> list[str]:
    """Returns the scripts whose requirements may have changed."""
    return list(filter(is_python, changed if changed and all(map(is_python, changed)) else sources))


def _check_syntax(sources: Mapping[str, str], paths: list[str]) -> None:
    for path in filter(is_python, paths):
        try:
            parse(sources[path])
        except SyntaxError as error:
            raise Invalid(f"{path}, line {error.lineno}: SyntaxError: {error.msg}") from error
