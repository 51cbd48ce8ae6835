"""Faults that strike one server. Each scenario returns its figures, with `problems` empty if it passed."""

import errno
import os
import random
import resource
import signal
import sys
import time
from contextlib import ExitStack, contextmanager, nullcontext

from benchmarks.faulting import long_work
from benchmarks.faulting.checks import answers, ask, broken_promises, get, half_made, verdict
from benchmarks.faulting.forked import ForkedServer
from benchmarks.faulting.leftovers import Leftovers
from benchmarks.faulting.load import PATIENCE_S, Load
from tests.harness import ServerProcess
from tests.samples import PRICE, PRICE_CASES, PRICE_FAILING, PRICE_FIXED, fenced
from tests.standins.index import PackageIndex
from tests.standins.model_server import ModelServer, Reply
from tests.standins.mongod import Mongod
from tests.standins.telegram import BotApi
from tests.support import wait_for


def kills(folder, number=200, seed=1, **settings):
    """SIGKILL under load, and every tenth time once more while the server starts.

    Four kills in five are also aimed at an install, a `full` run, an upload or an evaluation.
    """
    chance, problems, promises, skills, early = random.Random(seed), [], 0, 0, 0
    with ExitStack() as stack:
        bot, index, standin = (stack.enter_context(s()) for s in (BotApi, PackageIndex, ModelServer))
        settings |= bot.settings() | long_work.settings(folder, index, standin)
        server = stack.enter_context(ForkedServer(folder / "home", **settings))
        leftovers = stack.enter_context(Leftovers(server.home, folder / "tmp"))
        stack.callback(server.kill)
        load = stack.enter_context(Load([server]))
        work = long_work.LongWork(server, index, load.promises)
        load.wait_for_every_kind()
        took, asked = 0.0, []
        for kill in range(number):
            asked.append(ask(bot))
            load.running.set()
            load.wait(chance.randint(1, 30))
            aim = (*long_work.KINDS, None)[kill % 5]
            with work.under_way(aim, kill, chance) if aim else nullcontext():
                time.sleep(0 if aim else chance.uniform(0, 0.05))
                load.running.clear()
                server.kill()
            if kill % 10 == 9:
                server.launch()
                time.sleep(chance.uniform(0, took))
                server.kill()
                early += 1
            problems += leftovers.after_kill()
            started = time.monotonic()
            server.start()
            took = time.monotonic() - started
            # Checked before any caller repeats its request, which could mend what the kill broke.
            new, promises = load.promises[promises:], len(load.promises)
            touched, skills = set(load.skills[max(0, skills - 8) :]), len(load.skills)
            problems += broken_promises(server, new)
            problems += [fault for name in touched for fault in half_made(server, name)]
            problems += leftovers.after_restart()
            work.repeat()
            if kill % 10 == 9:
                print(
                    f"  {kill + 1} kills, {promises} acknowledged writes checked", file=sys.stderr, flush=True
                )
            if problems or load.problems:
                number = kill + 1
                break
        wait_for(lambda: not bot.pending and _settled(server), PATIENCE_S)
        result = verdict(load, [server], kills=number, kills_while_starting=early)
        result["cut off"] = dict(work.cut_off)
        result["cleared away"] = {"processes": leftovers.orphans, "scratch": leftovers.folders}
        counts = answers(bot, asked)
        result["messages"] = {"asked": number, "answered": sum(counts)}
        # A kill can catch only one message between its sending and the note of that.
        if 0 in counts or sum(counts) - number > number + early:
            problems.append(f"{number} messages got {sum(counts)} answers, and {counts.count(0)} got none")
    return {**result, "problems": problems + result["problems"]}


def _settled(server):
    lines = server.http.get("/metrics").text.splitlines()
    return "jingu_messages_waiting 0.0" in lines and not any(s.startswith("jingu_jobs_due") for s in lines)


def disk(folder, small_disk=None, refusals=40):
    """The disk fills and is cleared. Without a `small_disk` to fill, a limit on file size stands in."""
    server = ForkedServer((small_disk or folder) / "home")
    server.log = folder / "server.log"
    with server, Load([server]) as load:
        load.wait_for_every_kind()
        with _filled(small_disk) if small_disk else _limited(server.process.pid):
            load.wait(refusals, "refused")
            # Reading needs no room.
            problems = broken_promises(server, [p for p in load.promises if p.kind == "run"])
        load.wait(refusals)
        with _filled(small_disk) if small_disk else _limited(server.process.pid):
            load.wait(refusals, "refused")
            server.kill()
        server.start()
        load.wait_for_every_kind()
        result = verdict(load, [server], by="tmpfs" if small_disk else "file size limit")
    return {**result, "problems": problems + result["problems"]}


@contextmanager
def _filled(small_disk):
    if not os.path.ismount(small_disk) or os.statvfs(small_disk).f_blocks > 65536:
        raise ValueError(f"{small_disk} is not a small disk of its own.")
    ballast = small_disk / "ballast"
    try:
        with ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    yield
    ballast.unlink()


@contextmanager
def _limited(pid):
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, before[1]))
    yield
    if os.path.exists(f"/proc/{pid}"):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


def sqlite_outage(folder):
    """The database file is taken away and put back, under one running server."""
    with ServerProcess(folder / "home") as server, Load([server]) as load:
        load.wait_for_every_kind()
        (server.home / "jingu.db").rename(folder / "away.db")
        load.wait(20, "refused")
        health = server.http.get("/health").status_code
        (folder / "away.db").rename(server.home / "jingu.db")
        load.wait_for_every_kind()
        return _with_health(verdict(load, [server]), [health])


def mongodb_outage(folder):
    """A lone mongod is killed and started again, then frozen and thawed, under one running server."""
    with Mongod(folder / "mongod") as mongod:
        url = f"mongodb://{mongod.address}/jingu?serverSelectionTimeoutMS=3000"
        with ServerProcess(folder / "home", JINGU_MONGODB_URL=url) as server, Load([server]) as load:
            load.wait_for_every_kind()
            mongod.kill()
            load.wait(12, "refused")
            health = [server.http.get("/health").status_code]
            mongod.start()
            load.wait_for_every_kind()
            mongod.process.send_signal(signal.SIGSTOP)
            load.wait(4, "refused")
            health.append(server.http.get("/health").status_code)
            mongod.process.send_signal(signal.SIGCONT)
            load.wait_for_every_kind()
            return _with_health(verdict(load, [server]), health)


def _with_health(result, statuses):
    wrong = [f"/health said {status} with the store away" for status in statuses if status != 503]
    return {**result, "problems": result["problems"] + wrong}


NONSENSE = {
    "hangs": Reply(hang=True),
    "prose": Reply("As a teapot, I decline. \u202e\0 {{{ ```"),
    "empty": Reply(""),
    "json of another shape": Reply('{"score": "yes", "verdict": [null], "reason": {"a": 1}}'),
    "code that does not parse": Reply(fenced("def run(text:\n")),
    "code that never ends": Reply(fenced("def run(text: str) -> float:\n    while True:\n        pass\n")),
    "code that is wrong": Reply(fenced("def run(text: str) -> float:\n    return 1200.5\n")),
    "a call of no tool": Reply(calls=[("launch", "{not json")]),
    "a web page": Reply(body="<html>Sign in to the network</html>"),
    "errors": Reply(status=500),
}


def model(folder, faults=tuple(NONSENSE)):
    """The model misbehaves as judge, reviewer and proposer, then recovers."""
    settings = {"JINGU_MODEL_DEADLINE_S": 2, "JINGU_RUN_TIMEOUT_S": 2, "JINGU_DAILY_CAP_TOKENS": 10**9}
    problems = []
    with (
        ModelServer() as standin,
        ForkedServer(folder / "home", **standin.settings(), **settings) as server,
        Load([server], pause_s=0.1) as load,
    ):

        def try_to_improve(name):
            body = {"source": PRICE, "cases": PRICE_CASES + PRICE_FAILING, "force": True}
            server.call("PUT", f"/skills/{name}", body)
            asked = len(standin.requests)

            def reached():
                response = server.http.post(f"/v1/skills/{name}/improve")
                assert response.status_code in (200, 503), response.text
                return any(PRICE.splitlines()[-1] in r.text for r in standin.requests[asked:])

            wait_for(lambda: reached() or time.sleep(1), PATIENCE_S)
            return get(server, f"/skills/{name}")["source"]

        for number, fault in enumerate(faults):
            standin.script(NONSENSE[fault])
            if try_to_improve(f"price-{number}") != PRICE:
                problems.append(f"a rewrite went live while the model's fault was: {fault}")
            load.wait(10)
            if server.http.get("/health").status_code != 200:
                problems.append(f"/health failed while the model's fault was: {fault}")
        approval = '{"coincidence": false}'
        standin.reply = lambda request: approval if "coincidence" in request.system else fenced(PRICE_FIXED)
        wait_for(lambda: try_to_improve("price") == PRICE_FIXED, PATIENCE_S)
        result = verdict(load, [server], faults=len(faults), model_calls=len(standin.requests))
    return {**result, "problems": problems + result["problems"]}
