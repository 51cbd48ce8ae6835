"""The footprint benchmark runs, and its instruments read true. Its figures are not judged here."""

import json
import subprocess
import sys

import pytest

from benchmarks.footprints.__main__ import main
from benchmarks.measuring import processes
from benchmarks.measuring.bench import Unmeasured, parser_for, run_sections

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def test_a_short_conversation_is_measured(tmp_path):
    results = tmp_path / "results.json"
    main(["chat", "--here", "--alone", "--idle=0.1", "--turns=2", f"--json={results}"])
    chat = json.loads(results.read_text())["sections"]["chat"]
    assert not chat["unmeasured"]
    assert chat["figures"]["Jingu, idle processes"]["value"] == 1
    assert chat["figures"]["Jingu, after the turns"]["value"] > chat["figures"]["Jingu, idle"]["value"] > 0


def test_a_grandchild_counts_towards_memory_and_processor_time():
    child = (
        "import time; held = b'x' * (64 << 20)\n"
        "while time.process_time() < 0.2: pass\n"
        "print(flush=True); input()"
    )
    parent = [
        sys.executable,
        "-c",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])",
    ]
    with subprocess.Popen([*parent, child], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert len(processes.tree(process.pid)) == 2
        assert 64 < processes.memory(process.pid) < 128
        assert processes.processor_seconds(process.pid) >= 0.2
        process.communicate(b"\n")


@pytest.mark.parametrize(("name", "status"), [("met", 0), ("missed", 1), ("absent", 1)])
def test_a_miss_or_a_figure_not_taken_fails_the_run(name, status):
    def met(bench):
        """Within the target."""
        bench.record("size", 1, at_most=1)

    def missed(bench):
        """Short of it."""
        bench.record("speed", 1, at_least=2)

    def absent(bench):
        """Not taken."""
        raise Unmeasured("There is no such tool.")

    sections = {"met": met, "missed": missed, "absent": absent}
    assert run_sections(parser_for("test", "", sections), sections, [name]) == status
