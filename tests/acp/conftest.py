"""The official SDK's client, a real `jingu acp`, and one real server for all of these tests."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import pytest
import pytest_asyncio
from acp import PROTOCOL_VERSION, schema, spawn_agent_process

from tests.harness import ServerProcess
from tests.standins.model_server import ModelServer


def choose(option):
    return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=option))


class Editor:
    def __init__(self):
        self.reset()

    def reset(self):
        self.updates, self.asked = [], []
        self.on_permission = None

    async def session_update(self, session_id, update, **_):
        self.updates.append((session_id, update))

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        return await self.on_permission(session_id)

    def always(self, option):
        async def answer(session):
            return choose(option)

        self.on_permission = answer

    def seen(self, session, *kinds):
        return [update for to, update in self.updates if to == session and update.session_update in kinds]

    def text(self, session):
        return "".join(chunk.content.text for chunk in self.seen(session, "agent_message_chunk"))

    def statuses(self, session):
        return [call.status for call in self.seen(session, "tool_call", "tool_call_update")]

    async def open(self, folder, *servers):
        return (await self.agent.new_session(cwd=str(folder), mcp_servers=list(servers))).session_id

    async def say(self, session, *blocks):
        prompt = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        response = await asyncio.wait_for(self.agent.prompt(session_id=session, prompt=prompt), 180)
        return response.stop_reason


@asynccontextmanager
async def start_editor(cwd, **settings):
    editor = Editor()
    env = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    async with spawn_agent_process(
        editor,
        sys.executable,
        *("-m", "jingu", "acp"),
        env=env | {name: str(value) for name, value in settings.items()},
        cwd=cwd,
        transport_kwargs={"stderr": None, "shutdown_timeout": 30},
    ) as (editor.agent, editor.process):
        editor.hello = await editor.agent.initialize(protocol_version=PROTOCOL_VERSION)
        yield editor


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    root = tmp_path_factory.mktemp("acp")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_", "TAVILY_")):
                patch.delenv(name)
        patch.chdir(root)
        quiet = {"JINGU_EMBEDDINGS": "off", "JINGU_JUDGE_TASKS": "false", "JINGU_LEARN": "false"}
        process = ServerProcess(
            root / "home", JINGU_AGENT_STEPS=4, JINGU_SWEEP_S=30, **quiet, **model.settings()
        ).start()
    yield process
    process.kill()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(server, tmp_path_factory):
    # The project's own `.env` must not choose the server.
    project = tmp_path_factory.mktemp("project")
    (project / ".env").write_text("JINGU_URL=not an address\nJINGU_TOKEN=the-projects-own\n")
    async with start_editor(project, JINGU_HOME=server.home) as editor:
        yield editor


@pytest.fixture
def editor(running, model):
    running.reset()
    model.requests.clear()
    return running
