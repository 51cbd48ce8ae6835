import json
import subprocess
from pathlib import Path

import pytest

from jingu.agent.tools.base import ToolScope
from tests.contexts import PUBLIC


class Tools:
    """Calls the tools as the loop finds them."""

    def __init__(self, jingu):
        self.jingu, self.home = jingu, jingu.services.platform.home
        self.workspace = self.home / "workspace"
        self.workspace.mkdir(exist_ok=True)

    @property
    def standard(self):
        return self.jingu.services.tools

    async def offered(self):
        return {tool.name: tool for tool in await self.standard.offer(ToolScope(PUBLIC, "c"))}

    async def call(self, tool, scope=None, /, **arguments):
        return await (await self.offered())[tool].run(arguments, scope or ToolScope(PUBLIC, "c"))

    async def rate(self, tool, scope=None, /, **arguments):
        tool = (await self.offered())[tool]
        return (
            (await tool.rate(arguments, scope or ToolScope(PUBLIC, "c"))).effect if tool.rate else tool.effect
        )

    def configure(self, file, document):
        """Saves it as Notepad would."""
        text = json.dumps(document, indent=1, ensure_ascii=False)
        (self.home / file).write_text(text, encoding="utf-8-sig", newline="\r\n")

    async def secret(self, name, value, *hosts):
        await self.jingu.services.platform.vault.set(name, value, list(hosts), actor="owner")


def running(pid):
    if Path("/proc/self").exists():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.fixture
def make_tools(make_jingu):
    async def make(**settings):
        return Tools(await make_jingu(**settings))

    return make


@pytest.fixture
async def tools(make_tools):
    return await make_tools()
