"""Kills, starves and misleads real servers under load, then checks that nothing acknowledged was lost."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.faulting import single
from benchmarks.faulting.api import api
from benchmarks.faulting.cluster import cluster
from tests.standins.mongod import find_mongod, mongod
from tests.support import ROOT

SCENARIOS = ("kills", "mongodb-kills", "disk", "sqlite-outage", "mongodb-outage", "model", "cluster", "api")
_UNSHARE = ["unshare", "--user", "--map-root-user"]
_ON_TMPFS = ["--mount", "sh", "-c", 'mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@"']


def can_unshare(*arguments):
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run([*_UNSHARE, *arguments, "true"], capture_output=True).returncode
    )


def apart(name, folder, unshare, *options):
    """Runs the scenario in a process with namespaces of its own."""
    command = [sys.executable, "-m", "benchmarks.faulting", name, "--inside", str(folder), *options]
    path = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(ROOT))))
    done = subprocess.run(
        [*_UNSHARE, *unshare, *command],
        env={**os.environ, "PYTHONPATH": path},
        cwd=folder,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def run(name, folder, given):
    if name in ("mongodb-kills", "mongodb-outage", "cluster") and not find_mongod():
        return {"problems": ["not run: mongod is not on PATH"]}
    match name:
        case "kills":
            return single.kills(folder, given.kills, given.seed)
        case "mongodb-kills":
            with mongod(folder / "mongod") as url:
                return single.kills(folder, given.kills, given.seed, JINGU_MONGODB_URL=f"{url}/jingu")
        case "disk" if given.inside:
            return single.disk(folder, folder / "small")
        case "disk":
            (folder / "small").mkdir()
            on_tmpfs = [*_ON_TMPFS, str(folder / "small")]
            return apart(name, folder, on_tmpfs) if can_unshare(*on_tmpfs) else single.disk(folder)
        case "cluster":
            return cluster(folder, given.rounds)
        case "api" if given.inside:
            return api(folder, given.examples, given.seed)
        case "api" if can_unshare("--net"):
            return apart(name, folder, ["--net"], f"--examples={given.examples}", f"--seed={given.seed}")
        case "api":
            return {"problems": ["not run: it needs `unshare --user --net`, to keep it off the network"]}
    return {
        "sqlite-outage": single.sqlite_outage,
        "mongodb-outage": single.mongodb_outage,
        "model": single.model,
    }[name](folder)


def main():
    parser = argparse.ArgumentParser(prog="benchmarks/faults", description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}; all by default"
    )
    parser.add_argument("--kills", type=int, default=200, help="how often a server is killed (200)")
    parser.add_argument("--rounds", type=int, default=3, help="failovers of each kind in `cluster` (3)")
    parser.add_argument("--examples", type=int, default=100, help="requests of each kind to each route (100)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    # The servers must see none of the user's settings, keys or data.
    for name in list(os.environ):
        if name.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_", "TAVILY_")) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    os.environ["JINGU_EMBEDDINGS"] = "off"  # It would download a model.
    if given.inside:
        print(json.dumps(run(given.scenarios[0], given.inside, given)))
        return 0
    failed = False
    for name in given.scenarios or SCENARIOS:
        folder, started = Path(tempfile.mkdtemp(prefix=f"jingu-{name}-")), time.monotonic()
        os.chdir(folder)
        result = run(name, folder, given)
        problems = result.pop("problems")
        print(f"{name}: {'FAILED' if problems else 'passed'} in {time.monotonic() - started:.0f} s")
        print(*(f"  {key}: {value}" for key, value in result.items()), *problems, sep="\n", flush=True)
        if problems:
            failed = True
            print(f"  Its data and logs are in {folder}")
        else:
            shutil.rmtree(folder)
    return int(failed)
