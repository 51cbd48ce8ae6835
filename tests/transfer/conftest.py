import json
import os
import uuid
from contextlib import ExitStack, contextmanager

import pytest
from click.testing import CliRunner

from jingu.cli import main
from tests.harness import ServerProcess


@contextmanager
def shared_server(tmp_path_factory, **settings):
    """It starts before any one test's isolation does, so it hides the user's settings itself."""
    folder = tmp_path_factory.mktemp("jingu")
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            for variable in [v for v in os.environ if v.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_"))]:
                patch.delenv(variable)
            patch.chdir(folder)
            server = stack.enter_context(ServerProcess(folder / "home", **settings))
        yield server


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    """Two installations, shared by these tests. Each test names its skills with `name`."""
    settings = {
        "JINGU_MAX_ATTACHMENT_BYTES": 100_000,
        "JINGU_MAX_REQUEST_BYTES": 600_000,
        "JINGU_SWEEP_S": 60,
    }
    with (
        shared_server(tmp_path_factory, **settings) as first,
        shared_server(tmp_path_factory, **settings) as second,
    ):
        yield first, second


@pytest.fixture
def server(servers):
    return servers[0]


@pytest.fixture
def name():
    return fresh_name()


def fresh_name():
    return f"s{uuid.uuid4().hex[:10]}"


def run(server, *arguments, status=0):
    result = CliRunner().invoke(
        main, list(map(str, arguments)), env={"JINGU_HOME": str(server.home)}, catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def report(server, *arguments, status=0):
    return json.loads(run(server, *arguments, "--json", status=status).stdout)


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def skill_md(name, text="Do it."):
    return f"---\nname: {name}\ndescription: A test.\n---\n{text}\n"
