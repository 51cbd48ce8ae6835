"""The fault benchmark's scenarios, small. A replica set's failover is left to the benchmark."""

import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from benchmarks.faulting import single
from benchmarks.faulting.checks import verdict
from benchmarks.faulting.cluster import cluster
from benchmarks.faulting.forked import ForkedServer
from benchmarks.faulting.leftovers import Leftovers
from benchmarks.faulting.load import Load

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and prlimit")


@on_linux
def test_kills_during_an_install_and_a_full_run(tmp_path):
    result = single.kills(tmp_path, 2)
    assert result["problems"] == []
    assert all(result["cleared away"].values())


@on_linux
def test_a_full_disk(tmp_path):
    assert single.disk(tmp_path, refusals=8)["problems"] == []


def test_a_model_that_talks_nonsense(tmp_path):
    assert single.model(tmp_path, ["prose"])["problems"] == []


def test_a_server_takes_over_from_another(tmp_path, mongodb):
    assert cluster(tmp_path, rounds=1, lone_url=f"{mongodb}/t{uuid.uuid4().hex}")["problems"] == []


def test_the_checks_notice_what_is_lost_or_half_made(tmp_path):
    with ForkedServer(tmp_path / "home") as server, Load([server]) as load:
        load.wait_for_every_kind()
        load.stop()
        with closing(sqlite3.connect(server.home / "jingu.db", timeout=60)) as connection, connection:
            connection.execute("DELETE FROM runs WHERE skill = 'double'")
            connection.execute("UPDATE changes SET body = json_set(body, '$.state', 'trial')")
        problems = "\n".join(verdict(load, [server])["problems"])
    for expected in ("lost run", "lost feedback", "lost change", "half-made shipping-0"):
        assert expected in problems


@on_linux
def test_the_checks_notice_what_is_left_behind(tmp_path):
    (tmp_path / "tmp/scratch").mkdir(parents=True)
    with Leftovers(tmp_path / "home", tmp_path / "tmp", grace_s=0) as leftovers:
        subprocess.run(["sh", "-c", "sleep 60 &"], check=True)
        (process,), (scratch,) = leftovers.after_kill(), leftovers.after_restart()
    assert process.startswith("a process was left behind")
    assert scratch.endswith("tmp/scratch")
