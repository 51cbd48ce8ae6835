"""The fault benchmark's scenarios, small."""

import sqlite3
import sys
from contextlib import closing

import pytest

from benchmarks.faulting import single
from benchmarks.faulting.checks import verdict
from benchmarks.faulting.cluster import cluster
from benchmarks.faulting.load import Load


def test_kills(tmp_path):
    assert single.kills(tmp_path, 2)["problems"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a process that is running")
def test_a_full_disk(tmp_path):
    assert single.disk(tmp_path)["problems"] == []


def test_a_model_that_hangs_or_talks_nonsense(tmp_path):
    assert single.model(tmp_path, ["hangs", "prose"])["problems"] == []


def test_two_servers_on_a_replica_set(tmp_path, mongodb):
    assert cluster(tmp_path, rounds=1, election_ms=4000, quick=True)["problems"] == []


def test_the_checks_notice_what_is_lost_or_half_made(make_server):
    server = make_server()
    with Load([server]) as load:
        load.wait_for_every_kind()
        load.stop()
        with closing(sqlite3.connect(server.home / "jingu.db", timeout=60)) as connection, connection:
            connection.execute("DELETE FROM runs WHERE skill = 'double'")
            connection.execute("UPDATE changes SET body = json_set(body, '$.state', 'trial')")
        problems = "\n".join(verdict(load, [server])["problems"])
    for expected in ("lost run", "lost feedback", "lost change", "half-made shipping-0"):
        assert expected in problems
