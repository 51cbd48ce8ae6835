"""Skills as tools: a code skill is called, and a playbook is loaded when the model asks for it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from jingu.agent.tools.base import Arguments, Effect, Result, Scene, Tool, parameters
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.values import clip, dumps
from jingu.skills import playbook
from jingu.skills.library import Library
from jingu.skills.matching import Matcher
from jingu.skills.permissions import grants, irreversible
from jingu.skills.records import Skill
from jingu.skills.transfer.files import SkillFiles

PREFIX = "skill_"
LOAD_PLAYBOOK = "load_playbook"
_DESCRIPTION_CHARS = 240
_LONGEST_TOOL_NAME = 64
_FILES_LISTED = 40


def about(skill: Skill) -> str:
    return clip(" ".join(skill["description"].split()), _DESCRIPTION_CHARS)


def visible(skill: Skill, scene: Scene) -> bool:
    """A private skill's data may reach neither a remote model nor a message."""
    in_reach = skill["project"].casefold() in ("", scene.project.casefold())
    return (
        skill["status"] == "active" and in_reach and skill["private"] <= (scene.private and not scene.route)
    )


class SkillTools:
    def __init__(self, platform: Platform, library: Library, matcher: Matcher) -> None:
        self._library, self._matcher, self._files = library, matcher, SkillFiles(platform)

    async def match(self, text: str, scene: Scene, limit: int = 3) -> list[Skill]:
        found = await self._matcher.match(text, project=scene.project, private=scene.private, limit=limit)
        return [skill for skill in found if visible(skill, scene)]

    async def offer(self, names: Iterable[str], scene: Scene) -> list[Tool]:
        """The tools for those of `names` that are `skill_NAME`."""
        found = [
            await self._library.ledger.find(n.removeprefix(PREFIX)) for n in names if n.startswith(PREFIX)
        ]
        skills = [skill for skill in found if skill and visible(skill, scene)]
        tools = [await self._caller(skill) for skill in skills if skill["kind"] == "code"]
        if playbooks := [skill for skill in skills if skill["kind"] == "playbook"]:
            tools.append(self.loader(playbooks))
        return tools

    def loader(self, playbooks: list[Skill]) -> Tool:
        listed = "".join(f"\n{skill['name']}: {about(skill)}" for skill in playbooks)
        description = f"Load a playbook, then follow it. `file` reads one of its files.{listed}"
        return Tool(
            LOAD_PLAYBOOK, description, parameters("name", name="string", file="string"), self._load, "read"
        )

    async def _caller(self, skill: Skill) -> Tool:
        signature, permissions = (
            (await self._library.ledger.version(skill))["signature"],
            skill["permissions"],
        )
        assert signature is not None
        effect: Effect = "reversible" if permissions.get("state") or permissions.get("files") else "read"
        return Tool(
            (PREFIX + skill["name"])[:_LONGEST_TOOL_NAME],
            about(skill),
            signature["input"],
            partial(self._call, skill["name"]),
            "irreversible" if irreversible(permissions) else effect,
            outside=grants(permissions, "http"),
        )

    async def _call(self, name: str, arguments: Arguments, scene: Scene) -> Result:
        run = await self._library.invoker.invoke(
            name, arguments, caller="agent", trace_id=scene.trace_id, private=scene.private
        )
        if error := run.get("error"):
            return Result(f"{error['type']}: {error['message']}", ok=False, ref=run["id"])
        output = run["output"]
        return Result(output if isinstance(output, str) else dumps(output), ref=run["id"])

    async def _load(self, arguments: Arguments, scene: Scene) -> Result:
        skill = await self._library.ledger.find(arguments["name"].strip().lower().removeprefix(PREFIX))
        if skill is None or skill["kind"] != "playbook" or not visible(skill, scene):
            raise NotFound(f"There is no playbook {clip(arguments['name'], 80)!r}.")
        if path := arguments.get("file"):
            return Result(await self._files.read_text(skill["name"], path))
        text = playbook.body((await self._library.ledger.version(skill))["text"]).strip()
        if files := await self._files.list(skill["name"]):
            text += "\n\nIts files: " + ", ".join(file["path"] for file in files[:_FILES_LISTED])
        return Result(text, ref=f"{skill['name']}@{skill['version']}")
