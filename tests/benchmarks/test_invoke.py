"""The invocation benchmark runs, and its filled stores are true ones. Its figures are not judged here."""

import asyncio
import json
import sys

import pytest

from benchmarks.invoking.__main__ import main
from benchmarks.measuring.filling import fill, in_process, skill_name
from jingu.platform.clock import HOUR
from jingu.skills.store.runs import RUNS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def test_the_gate_is_measured(tmp_path):
    results = tmp_path / "results.json"
    main(["gate", "--replays=10", "--rounds=1", f"--json={results}"])
    gate = json.loads(results.read_text())["sections"]["gate"]
    assert not gate["unmeasured"]
    assert gate["figures"]["10 runs, CPU"]["value"] > 0


async def test_a_filled_store_serves_like_any_other(tmp_path):
    await asyncio.to_thread(fill, tmp_path / "home", 5, 100)
    async with in_process(tmp_path / "home") as jingu:
        runs = await jingu.items("/runs?limit=1000")
        assert len({run["trace_id"] for run in runs}) == 100
        assert {run["skill"] for run in runs} == {skill["name"] for skill in await jingu.items("/skills")}
        assert await jingu.items(f"/runs?skill={skill_name(4)}") == [
            r for r in runs if r["skill"] == skill_name(4)
        ]
        assert (await jingu.invoke(skill_name(4), total=60))["output"] == 0


async def test_hourly_upkeep_holds_the_disk_cap_by_its_running_total(each_store, make_jingu):
    jingu = await make_jingu(JINGU_KEEP_RUNS_MB=0.03, **each_store)
    await jingu.publish("echo", "def run(pad):\n    return 1\n", policy="off")
    made = []
    for hours in (1, 1, 0, 1, 1, 25, 1):
        made.append((await jingu.invoke("echo", pad="x" * 12_000))["id"])
        jingu.clock.advance(hours * HOUR)
        await jingu.services.library.runs.prune()
        assert [run["id"] for run in await jingu.services.platform.store.find(RUNS)] == made[-2:]
