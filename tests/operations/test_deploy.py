import json
import os
import shutil
import subprocess
import sys

import pytest

from jingu.sandbox.syscalls import NUMBERS
from tests.support import ROOT, missing


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = (ROOT / "deploy/jingu.service").read_text().replace("/opt/jingu/bin/jingu", sys.executable)
    (tmp_path / "jingu.service").write_text(unit)
    done = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "jingu.service"], capture_output=True, text=True
    )
    assert (done.returncode, [line for line in done.stderr.splitlines() if "jingu" in line]) == (0, [])

    settings = {line.partition("=")[0] for line in unit.splitlines()}
    assert not settings & {
        "SystemCallFilter",
        "MemoryDenyWriteExecute",
        "NoExecPaths",
        "ProcSubset",
        "ProtectProc",
    }
    # PrivateDevices, ProtectClock and ProtectKernelModules each refuse a group of calls.
    command = ["systemd-analyze", "syscall-filter", "@raw-io", "@clock", "@module"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    refused = {line.strip() for line in listed.splitlines()}
    assert "init_module" in refused and not refused & NUMBERS.keys()


def test_the_clusters_servers_share_a_store_and_will_not_start_without_shared_keys(tmp_path):
    path = f"{os.environ['PATH']}{os.pathsep}{ROOT / '.tools/bin'}"
    if not (compose := shutil.which("docker-compose", path=path)):
        missing("docker-compose is not on PATH")
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    command = [
        compose,
        "-f",
        "deploy/compose.cluster.yml",
        "--profile",
        "cluster",
        "config",
        "--format",
        "json",
    ]
    services = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]
    a, b = services["jingu-a"], services["jingu-b"]
    assert a["environment"] == b["environment"] and a["volumes"] != b["volumes"]
    for name in ("mongodb-1", "mongodb-2", "mongodb-3"):
        assert name in a["environment"]["JINGU_MONGODB_URL"] and "ports" not in services[name]
        assert services[name]["environment"] == {"GLIBC_TUNABLES": "glibc.pthread.rseq=1"}
    chroma = services["chroma"]
    assert a["environment"]["JINGU_CHROMA_URL"] == "http://chroma:8000" and "ports" not in chroma
    assert chroma["networks"].keys() <= a["networks"].keys() and a["build"]["args"]["EXTRAS"] == "semantic"
    assert chroma["image"].replace("chromadb/chroma:", "chromadb==") in (ROOT / "constraints.txt").read_text()

    def start(**settings):
        entrypoint = [part.replace("$$", "$") for part in a["entrypoint"]]
        env = {"PATH": f"{os.path.dirname(sys.executable)}{os.pathsep}{os.defpath}", **settings}
        return subprocess.run([*entrypoint, "--version"], env=env, capture_output=True, text=True)

    assert "JINGU_VAULT_KEY" in start(JINGU_TOKEN="t").stderr
    assert start(JINGU_TOKEN="t", JINGU_VAULT_KEY="k").stdout.startswith("jingu")
