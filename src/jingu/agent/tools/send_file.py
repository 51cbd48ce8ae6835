"""The `send_file` tool. The file goes with the task's answer, so the model never names a recipient."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Result, Tool, ToolScope, parameters
from jingu.agent.tools.paths import AllowedPaths, read_whole
from jingu.platform.base import Platform
from jingu.platform.errors import Forbidden, Invalid
from jingu.skills.files.run_files import RunFiles
from jingu.skills.records import RunFile


def send_file_tool(platform: Platform, files: RunFiles, paths: AllowedPaths) -> Tool:
    async def send(arguments: Arguments, scope: ToolScope) -> Result:
        target = paths.find(arguments["path"], scope)
        data = await asyncio.to_thread(read_whole, target, platform.limits.attachment_bytes)
        if not data:
            raise Invalid(f"{target} is empty, so it is not sent.")
        file = await files.put(target.path.name, data)
        if file["name"] != platform.mask(target.path.name):
            raise Forbidden(f"{target} holds one of the installation's secrets, so it is not sent.")
        await files.hold(scope.task, [file["sha256"]])
        where = "to the owner's own chat, not to this group" if scope.shared else "to the owner"
        return Result(f"{file['name']} goes {where}, with your answer. Give no link to it.", files=[file])

    description = "Send the owner a file or picture. They get none unless you do"
    return Tool("send_file", description, parameters("path", path="string"), send, "read")


def with_files(earlier: Sequence[RunFile], added: Sequence[RunFile]) -> list[RunFile]:
    """Returns the files of an answer. One that is sent again, with the same name and content, goes once."""
    return list({(file["name"], file["sha256"]): file for file in (*earlier, *added)}.values())
