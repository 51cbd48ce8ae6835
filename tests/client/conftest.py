import os
import uuid

import pytest

from jingu import Client
from tests.harness import ServerProcess


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server for many tests. It is made before `isolated` clears the user's settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_"))]:
            patch.delenv(name)
        patch.chdir(folder := tmp_path_factory.mktemp("server"))
        process = ServerProcess(folder / "home").start()
    yield process
    process.kill()


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("JINGU_HOME", str(server.home))
    monkeypatch.setenv("JINGU_URL", server.url)
    with Client() as client:
        yield client


@pytest.fixture
def name():
    """A skill's name that no other test uses."""
    return f"s-{uuid.uuid4().hex[:8]}"
