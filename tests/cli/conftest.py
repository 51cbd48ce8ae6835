import json
import os
import uuid

import pytest
from click.testing import CliRunner

from jingu.cli import main
from tests.harness import ServerProcess


class Cli:
    """Runs `jingu` in this process, and fails unless it exits with `status`."""

    def __call__(self, *args, status=0, stdin=None, env=None):
        result = CliRunner().invoke(main, list(map(str, args)), input=stdin, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)


@pytest.fixture
def cli():
    return Cli()


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    # This is set up before `isolated`, so it keeps the user's settings out by itself.
    with pytest.MonkeyPatch.context() as patch:
        for name in [n for n in os.environ if n.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_"))]:
            patch.delenv(name)
        patch.chdir(folder)
        server = ServerProcess(folder / "home").start()
    yield server
    server.kill()


@pytest.fixture
def server(shared_server, monkeypatch):
    """A real server that the commands find through JINGU_HOME. Tests share it, so each uses its own `name`."""
    monkeypatch.setenv("JINGU_HOME", str(shared_server.home))
    return shared_server


@pytest.fixture
def name():
    return f"s{uuid.uuid4().hex[:8]}"
