"""Offers skills as tools: calls code skills, loads playbooks, and runs their scripts."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from jingu.agent.records import Effect
from jingu.agent.tools.base import Arguments, Result, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.paths import folder_detail
from jingu.agent.tools.skill_files import WorkspaceFiles, with_paths
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.language import tr
from jingu.platform.values import clip, dumps
from jingu.sandbox.schema import Schema, holds_files
from jingu.skills import playbook
from jingu.skills.execution.scripts import listed, scripts_of
from jingu.skills.library import Library
from jingu.skills.matching import Matcher
from jingu.skills.outside_calls.permissions import grants, irreversible
from jingu.skills.records import Permissions, Run, Skill
from jingu.skills.sources.code import SCRIPTS
from jingu.skills.transfer.files import SkillFiles

PREFIX = "skill_"
LOAD_PLAYBOOK = "load_playbook"
RUN_SCRIPT = "run_script"
_DESCRIPTION_CHARS = 240
_LONGEST_TOOL_NAME = 64
_FILES_LISTED = 40


def about(skill: Skill) -> str:
    return clip(" ".join(skill["description"].split()), _DESCRIPTION_CHARS)


def visible(skill: Skill, scope: ToolScope) -> bool:
    """Checks that a skill may be offered. A private one must reach neither a remote model nor a chat."""
    in_project = skill["project"].casefold() in ("", scope.project.casefold())
    private_ok = scope.private and not scope.route
    return skill["status"] == "active" and in_project and (private_ok or not skill["private"])


def _effect(permissions: Permissions) -> Effect:
    """Derives a skill's effect from its permissions, which the sandbox enforces."""
    if irreversible(permissions):
        return "irreversible"
    return "reversible" if permissions.get("state") or permissions.get("files") else "read"


def _reads_outside(permissions: Permissions) -> bool:
    """Returns whether others' text can reach the output: from a page, another skill, or what a caller stored.

    Any other skill's output follows from the owner's code and the model's own arguments.
    """
    return any(grants(permissions, capability) for capability in ("http", "call", "state", "files"))


class SkillTools:
    def __init__(self, platform: Platform, library: Library, matcher: Matcher) -> None:
        self._library, self._matcher, self._files = library, matcher, SkillFiles(platform)
        self._workspace = WorkspaceFiles(platform, library.run_files)

    async def match(self, text: str, scope: ToolScope, limit: int = 3) -> list[Skill]:
        found = await self._matcher.match(scope.context, text, project=scope.project, limit=limit)
        return [skill for skill in found if visible(skill, scope)]

    async def offer(self, names: Iterable[str], scope: ToolScope) -> list[Tool]:
        """Returns the tools for those of `names` that are `skill_NAME`."""
        wanted = [name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)]
        found = [await self._library.ledger.find(name) for name in wanted]
        skills = [skill for skill in found if skill and visible(skill, scope)]
        tools = [await self._code_tool(skill) for skill in skills if skill["kind"] != "playbook"]
        if playbooks := [skill for skill in skills if skill["kind"] == "playbook"]:
            tools.append(self.loader(playbooks))
            versions = [await self._library.ledger.version(skill) for skill in playbooks]
            if any(scripts_of(version["folder"]) for version in versions):
                tools.append(self.script_runner())
        return tools

    def loader(self, playbooks: list[Skill]) -> Tool:
        lines = "".join(f"\n{skill['name']}: {about(skill)}" for skill in playbooks)
        description = f"Load a playbook, then follow it. `file` reads one of its files.{lines}"
        return Tool(
            LOAD_PLAYBOOK, description, parameters("name", name="string", file="string"), self._load, "read"
        )

    def script_runner(self) -> Tool:
        schema = parameters(
            "playbook", "script", playbook="string", **with_paths(SCRIPTS["input"])["properties"]
        )
        description = (
            "Run a playbook's Python script in a sandbox. `files` are copied by name to its working folder."
        )
        return Tool(
            RUN_SCRIPT, description, schema, self._run_script, "read", self._rate_script, outside=True
        )

    async def _code_tool(self, skill: Skill) -> Tool:
        signature = (await self._library.ledger.version(skill))["signature"]
        assert signature is not None
        schema, name = signature["input"], (PREFIX + skill["name"])[:_LONGEST_TOOL_NAME]
        return Tool(
            name,
            about(skill),
            with_paths(schema),
            partial(self._call, skill["name"], schema),
            _effect(skill["permissions"]),
            partial(self._rate, skill, schema) if holds_files(schema) else None,
            outside=_reads_outside(skill["permissions"]) or holds_files(schema),
        )

    async def _rate(self, skill: Skill, schema: Schema, arguments: Arguments, scope: ToolScope) -> Risk:
        paths = self._workspace.named(schema, arguments, scope).values()
        name, files = skill["name"], ", ".join(map(str, paths))
        summary = (
            tr("Run {name} on {files}", name=name, files=files) if paths else tr("Run {name}", name=name)
        )
        if paths and scope.shared:
            # As for `read_file`: others would see what the files hold.
            return Risk("irreversible", tr("{action} in a group chat", action=summary), folder_detail(scope))
        return Risk(_effect(skill["permissions"]), summary, folder_detail(scope))

    async def _rate_script(self, arguments: Arguments, scope: ToolScope) -> Risk:
        skill = await self._playbook(arguments["playbook"], scope)
        return await self._rate(skill, SCRIPTS["input"], arguments, scope)

    async def _call(self, name: str, schema: Schema, arguments: Arguments, scope: ToolScope) -> Result:
        input_ = await self._workspace.attach(schema, arguments, scope)
        run = await self._library.invoker.invoke(scope.context, name, input_)
        return await self._result(run, scope)

    async def _run_script(self, arguments: Arguments, scope: ToolScope) -> Result:
        given = dict(await self._workspace.attach(SCRIPTS["input"], arguments, scope))
        name, path = (await self._playbook(given.pop("playbook"), scope))["name"], given.pop("script")
        run = await self._library.invoker.run_script(scope.context, name, path, given)
        return await self._result(run, scope)

    async def _result(self, run: Run, scope: ToolScope) -> Result:
        if "output" not in run:
            return Result(f"{run['error']['type']}: {run['error']['message']}", ok=False, ref=run["id"])
        output = await self._workspace.save_output(run, scope)
        lines = [output if isinstance(output, str) else dumps(output), *run.get("notes", ())]
        return Result("\n".join(lines), ok="error" not in run, ref=run["id"])

    async def _playbook(self, name: str, scope: ToolScope) -> Skill:
        skill = await self._library.ledger.find(name.strip().lower().removeprefix(PREFIX))
        if skill is None or skill["kind"] != "playbook" or not visible(skill, scope):
            raise NotFound(f"There is no playbook {clip(name, 80)!r}.")
        return skill

    async def _load(self, arguments: Arguments, scope: ToolScope) -> Result:
        skill = await self._playbook(arguments["name"], scope)
        if path := arguments.get("file"):
            return Result(await self._files.read_text(skill["name"], path))
        version = await self._library.ledger.version(skill)
        text = playbook.body(version["text"]).strip()
        if files := await self._files.list(skill["name"]):
            text += "\n\nIts files: " + ", ".join(file["path"] for file in files[:_FILES_LISTED])
        scripts = scripts_of(version["folder"])
        if scripts:
            text += f"\n\nRun its scripts with {RUN_SCRIPT}, not the shell: {listed(scripts)}"
        unlocks = [PREFIX + skill["name"]] if scripts else []
        return Result(text, ref=f"{skill['name']}@{skill['version']}", unlocks=unlocks)
