"""compose.yml as Compose itself reads it, and the Dockerfile's steps as far as they go with no engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import click
import pytest

from jingu.cli import main
from tests.support import ROOT, missing

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def services(folder, *options):
    """Reads a copy, so that the `.env` beside it is the test's own."""
    path = f"{os.environ.get('PATH', '')}{os.pathsep}{ROOT / '.tools/bin'}"
    if not (compose := shutil.which("docker-compose", path=path)):
        missing("docker-compose is not on PATH (conda-forge's `docker-compose` package has it)")
    shutil.copy(ROOT / "compose.yml", folder)
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    command = [compose, *options, "config", "--format", "json"]
    done = subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_with_no_settings_it_is_jingu_on_loopback_and_a_mongodb_that_nobody_else_reaches(tmp_path):
    found = services(tmp_path)
    assert found.keys() == {"jingu", "mongodb"}
    assert found["jingu"]["environment"]["JINGU_MONGODB_URL"] == "mongodb://mongodb:27017/jingu"
    assert [(port["host_ip"], port["target"]) for port in found["jingu"]["ports"]] == [("127.0.0.1", 8640)]
    assert "ports" not in found["mongodb"]
    assert found["mongodb"]["networks"].keys() == {"store"}
    assert [volume["target"] for volume in found["jingu"]["volumes"]] == ["/data"]


def test_the_lab_gets_its_two_tokens_and_no_other_setting(tmp_path):
    lines = ("JINGU_TOKEN=owners", "JUPYTER_TOKEN=labs", "OPENAI_API_KEY=sk-1", "JINGU_HOME=/elsewhere")
    (tmp_path / ".env").write_text("\n".join(lines))
    found = services(tmp_path, "--profile", "lab")
    server, lab = found["jingu"]["environment"], found["lab"]["environment"]
    assert lab == {"JINGU_URL": "http://jingu:8640", "JINGU_TOKEN": "owners", "JUPYTER_TOKEN": "labs"}
    assert (server["JINGU_TOKEN"], server["OPENAI_API_KEY"], server["JINGU_HOME"]) == (
        "owners",
        "sk-1",
        "/data",
    )
    assert "store" not in found["lab"]["networks"]
    for name in ("jingu", "lab"):
        assert f" AS {found[name]['build']['target']}\n" in DOCKERFILE


def test_the_cluster_profile_gives_its_servers_one_token_and_one_key(tmp_path):
    (tmp_path / ".env").write_text("JINGU_TOKEN=owners\nJINGU_VAULT_KEY=shared\n")
    found = services(tmp_path, "--profile", "cluster")
    for name in ("jingu-a", "jingu-b"):
        given = found[name]["environment"]
        assert (given["JINGU_TOKEN"], given["JINGU_VAULT_KEY"]) == ("owners", "shared")


@pytest.mark.parametrize("target", ["server", "lab"])
def test_each_image_runs_a_real_command_and_not_as_root(target):
    stages = {stage.split()[2]: stage for stage in re.split(r"^FROM ", DOCKERFILE, flags=re.MULTILINE)[1:]}
    steps = stages[stages[target].split()[0]] + stages[target]
    assert int(re.findall(r"^USER (\d+)", steps, re.MULTILINE)[-1]) != 0
    name, *arguments = json.loads(re.findall(r"^CMD (.*)", steps, re.MULTILINE)[-1])
    parsed = main.get_command(click.Context(main), name).make_context(name, arguments)
    assert f"EXPOSE {parsed.params['port']}\n" in steps


def test_the_files_that_the_image_copies_are_enough_to_build_the_wheel(tmp_path):
    admitted = (ROOT / ".dockerignore").read_text().split()
    for *sources, target in map(str.split, re.findall(r"^COPY (?!--)(.*)", DOCKERFILE, re.MULTILINE)):
        for source in sources:
            assert f"!{source.rstrip('/')}" in admitted
            if source.endswith("/"):
                shutil.copytree(
                    ROOT / source, tmp_path / target, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(ROOT / source, tmp_path / target)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert any(name.endswith(".ipynb") for name in wheel.namelist())
