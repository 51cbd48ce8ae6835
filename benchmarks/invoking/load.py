"""Load from wrk, which leaves more of a small machine to the server than a client in Python would."""

import json
import shutil
import signal
import subprocess
from statistics import median
from typing import NamedTuple

from benchmarks.measuring.bench import Unmeasured
from benchmarks.measuring.servers import TOKEN

_SCRIPT = """
local requests, sent = {}, 0
function init(paths)
  for n, path in ipairs(paths) do
    for total = 1, math.ceil(100 / #paths) do
      local headers = {Authorization = "Bearer %s", ["Content-Type"] = "application/json"}
      requests[#requests + 1] = wrk.format("POST", path, headers, '{"input": {"total": ' .. total .. '}}')
    end
  end
end
function request()
  sent = sent + 1
  return requests[sent %% #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(string.format("[%%d, %%d, %%d, %%d, %%d]", summary.requests, failed,
    summary.duration, latency:percentile(50), latency:percentile(99)))
end
"""


class Burst(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float
    processor_ms: float
    """For one request, over the server's whole tree."""
    answered: int


def burst(server, skills, connections, seconds):
    """Invokes the skills in rotation. Every answer must be a success."""
    if not shutil.which("wrk"):
        raise Unmeasured("wrk is not on PATH.")
    (script := server.folder / "load.lua").write_text(_SCRIPT % TOKEN)
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", "-s", script, server.url]
    before = server.processor_seconds()
    paths = [f"/v1/skills/{skill}/invoke" for skill in skills]
    said = subprocess.run([*command, "--", *paths], capture_output=True, text=True, check=True).stdout
    answered, failed, duration_us, median_us, p99_us = json.loads(said.splitlines()[-1])
    assert answered and not failed, said
    server.settle(0.1)
    used = server.processor_seconds() - before
    return Burst(
        answered / duration_us * 1e6, median_us / 1000, p99_us / 1000, 1000 * used / answered, answered
    )


def interleaved(bench, servers, skills, connections):
    """Each server's bursts. They take turns, after a second's warm-up, so that both meet the same machine."""
    lengths = [1, *[bench.options.seconds] * bench.options.rounds]
    rounds = [[_alone(s, servers, skills, connections, seconds) for s in servers] for seconds in lengths]
    return list(zip(*rounds[1:], strict=True))


def _alone(server, servers, *load):
    """The others are stopped meanwhile, so that a server's sweeps count against its own bursts."""
    others = [other.process for other in servers if other is not server]
    try:
        for process in others:
            process.send_signal(signal.SIGSTOP)
        return burst(server, *load)
    finally:
        for process in others:
            process.send_signal(signal.SIGCONT)


def typical(bursts):
    return Burst(*map(median, zip(*bursts, strict=True)))


def share(bursts, of):
    """The median of each round's ratio of throughput."""
    return median(one.rate / other.rate for one, other in zip(bursts, of, strict=True))
