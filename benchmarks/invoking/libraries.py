"""A skill that uses pandas: a warm call against a new interpreter, and what ten such skills hold."""

import json
import os
import subprocess
import time
from statistics import median

from benchmarks.measuring import processes
from benchmarks.measuring.servers import Jingu

SOURCE = """import pandas as pd

def run(rows: list[dict]) -> dict:
    return pd.DataFrame(rows).groupby("kind")["amount"].sum().to_dict()
"""
INPUT = {"rows": [{"kind": "abc"[number % 3], "amount": number} for number in range(100)]}
IDLE_S = 5


def _timed_ms(call):
    started = time.perf_counter()
    result = call()
    return result, 1000 * (time.perf_counter() - started)


def libraries(bench):
    """A warm pandas skill against a new interpreter, and ten skills with one lock."""
    # It installs pandas, so it gets the machine's own way to a package index.
    index = {"HTTP_PROXY": "", "HTTPS_PROXY": ""} | {
        name: value
        for name, value in os.environ.items()
        if name.upper().startswith(("PIP_", "UV_", "SSL_CERT", "HTTP_PROXY", "HTTPS_PROXY")) or name == "HOME"
    }
    with Jingu(bench.python(), bench.folder(), JINGU_WORKER_IDLE_S=IDLE_S, **index) as jingu:
        names = [f"sums-{number}" for number in range(10)]
        for name in names:
            jingu.publish(name, f"{SOURCE}# {name}\n")
        installed = list(jingu.home.glob("cache/environments/*/lib/*/site-packages/pandas"))
        command = [
            installed[0].parents[3] / "bin/python",
            "-c",
            f"{SOURCE}import json; print(json.dumps(run(**{INPUT})))",
        ]

        def invoke(name):
            return jingu.call("POST", f"/skills/{name}/invoke", {"input": INPUT})["output"]

        warm, cold = [], []
        for _ in range(bench.options.rounds):
            printed, ms = _timed_ms(lambda: subprocess.check_output(command))
            cold.append(ms)
            for name in names:
                output, ms = _timed_ms(lambda name=name: invoke(name))
                assert output == json.loads(printed), output
                warm.append(ms)
        bench.record("A new interpreter", median(cold), "ms")
        bench.record("A warm call over REST, stored", median(warm), "ms")
        bench.record("The warm call is faster by", median(cold) / median(warm), "times", at_least=10)
        bench.record("Environments with pandas, for ten skills", len(installed), at_most=1)
        parents = [
            pid for pid in processes.children(jingu.pid) if "full.parent" in processes.read(pid, "cmdline")
        ]
        bench.record("Warm parents", len(parents), at_most=1)
        bench.record("Memory while the parent is warm", jingu.memory(), "MiB")
        time.sleep(2 * IDLE_S)
        jingu.settle()
        bench.record("Processes once idle", len(processes.family(jingu.pid)), at_most=1)
        bench.record("Memory once idle", jingu.memory(), "MiB", at_most=100)
