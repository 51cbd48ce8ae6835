"""Gives an assistant everyday jobs of two or three turns, each in a fresh installation, and checks the outcomes.

Each result is saved as it ends, and a rerun does only the jobs that have none or could not be measured.
The key, if the model needs one, is read from OPENAI_API_KEY.
"""

import argparse
import json
import shutil
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from queue import SimpleQueue

import benchmarks.assisting.jobs  # noqa: F401 - fills JOBS
from benchmarks.assisting.checks import JOBS, ZONES, Failed
from benchmarks.assisting.loopback import Meter, Site
from benchmarks.assisting.owners import OWNERS


def attempt(options, assistant, job, base_url):
    """`passed` is None if the model or the benchmark broke down."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Meter(base_url, options.model) as meter,
        Site() as site,
    ):
        owner = OWNERS[assistant](options, Path(folder), ZONES[job.language], meter, site)
        try:
            with owner.server:
                owner.server.http.timeout = None
                job.play(owner)
                meter.settle(1)
            passed, why = True, ""
        except Failed as failure:
            passed, why = False, str(failure)
        except Exception as error:  # noqa: BLE001 - the other jobs are still worth having
            passed, why = None, "".join(traceback.format_exception_only(error)).strip()
        if meter.outages and not passed:
            passed, why = None, f"The model did not answer: {meter.outages[0]}"
        if not passed and owner.server.log.exists():
            shutil.copy(owner.server.log, options.out / f"{assistant}-{job.name}.log")
    return {
        "assistant": assistant,
        "job": job.name,
        "passed": passed,
        "why": why,
        "calls": len(meter.calls),
        "tokens_in": sum(sent for sent, _ in meter.calls),
        "tokens_out": sum(got for _, got in meter.calls),
        "tokens_between_conversations": owner.tokens_between,
        "approvals": owner.approvals,
        "go_ons": owner.go_ons,
        "base_url": base_url,
        "transcript": owner.transcript,
    }


def saved(options, assistant, job):
    path = options.out / f"{assistant}-{job.name}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {"passed": None, "why": "Not run."}


def run(options, chosen):
    free = SimpleQueue()
    for base_url in islice(cycle(options.base_urls), max(options.at_once, len(options.base_urls))):
        free.put(base_url)

    def one(pair):
        base_url = free.get()
        try:
            result = attempt(options, *pair, base_url)
        finally:
            free.put(base_url)
        part = options.out / f"{result['assistant']}-{result['job']}.part"
        part.write_text(json.dumps(result, ensure_ascii=False, indent=1), "utf-8")
        part.replace(part.with_suffix(".json"))
        print(f"Ended: {part.stem}", flush=True)

    with ThreadPoolExecutor(options.at_once) as pool:
        list(pool.map(one, [pair for pair in chosen if saved(options, *pair)["passed"] is None]))


def report(options, chosen):
    def line(title, outcome, results):
        columns = ("calls", "tokens_in", "tokens_out", "tokens_between_conversations", "approvals")
        print(f"{title:36}{outcome:>10}", *(f"{sum(r[c] for r in results):10,}" for c in columns))

    print(f"{'':46}", *(f"{name:>10}" for name in ("calls", "tokens in", "out", "between", "approvals")))
    results = {pair: saved(options, *pair) for pair in chosen}
    measured = {pair: result for pair, result in results.items() if result["passed"] is not None}
    for (assistant, job), result in results.items():
        outcome = {True: "done", False: "FAILED", None: "UNMEASURED"}[result["passed"]]
        line(f"{assistant} {job.name}", outcome, [result] if "calls" in result else [])
        if result["why"]:
            print("   ", " ".join(result["why"].split())[:200])
    both = [job for job in JOBS.values() if all((assistant, job) in measured for assistant in OWNERS)]
    groups = {
        "Jingu": [("jingu", job) for job in JOBS.values()],
        "Jingu, not in English": [("jingu", job) for job in JOBS.values() if job.language != "en"],
        "Jingu, on the jobs of both": [("jingu", job) for job in both],
        "nanobot, on the jobs of both": [("nanobot", job) for job in both],
    }
    print()
    for title, pairs in groups.items():
        if group := [measured[pair] for pair in pairs if pair in measured]:
            line(title, f"{sum(result['passed'] for result in group)} of {len(group)}", group)
    print("'between' is the part of the tokens that went on memory between conversations.")
    return int(len(measured) < len(results))


def main():
    def absolute(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        "benchmarks/jobs", description=__doc__, epilog=f"jobs: {', '.join(JOBS)}"
    )
    add = parser.add_argument
    add("base_urls", nargs="*", metavar="URL", help="OpenAI-compatible addresses; with none, it only reports")
    add("--out", type=absolute, required=True, metavar="FOLDER", help="for the results")
    add("--model", default="strong")
    add("--at-once", type=int, default=4, help="jobs, each with a server")
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB")
    add("--only", choices=OWNERS, help="one assistant")
    add("--nanobot", type=absolute, metavar="VENV", help="has nanobot-ai==0.3.5 and aiohttp, to compare with")
    add(
        "--cache", type=absolute, metavar="FOLDER", help="for libraries; `cache` among the results by default"
    )
    add("--package-host", action="append", default=[], help="a host that Jingu may install libraries from")
    options = parser.parse_args()
    if options.only == "nanobot" and not options.nanobot:
        parser.error("--only nanobot needs --nanobot")
    options.cache = options.cache or options.out / "cache"
    options.out.mkdir(parents=True, exist_ok=True)
    chosen = [("jingu", JOBS[name]) for name in options.jobs]
    chosen += [("nanobot", job) for _, job in chosen if job.compared and options.nanobot]
    chosen = [pair for pair in dict.fromkeys(chosen) if options.only in (None, pair[0])]
    if options.base_urls:
        run(options, chosen)
    return report(options, chosen)


if __name__ == "__main__":
    raise SystemExit(main())
