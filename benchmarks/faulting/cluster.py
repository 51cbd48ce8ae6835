"""Two servers, each with a data folder of its own, on a three-member replica set."""

import base64
import json
import os
import time
from contextlib import ExitStack

from pymongo import MongoClient

from benchmarks.faulting.checks import answers, ask, get, verdict
from benchmarks.faulting.forked import ForkedServer
from benchmarks.faulting.load import PATIENCE_S, Load
from jingu.platform.home import server_name
from tests.samples import SHIPPING, SHIPPING_CASES
from tests.standins.mongod import replica_set
from tests.standins.telegram import BotApi
from tests.support import wait_for


def cluster(folder, rounds=3, lone_url=""):
    """Each round kills the primary, then the server that polls Telegram, under load on both servers.

    `lone_url`, a database on a lone mongod, makes it quick: only the server is killed, and its leases end with it.
    """
    with ExitStack() as stack:
        replicas = None if lone_url else stack.enter_context(replica_set(folder))
        bot = stack.enter_context(BotApi())
        shared = {
            "JINGU_MONGODB_URL": lone_url or replicas.url("jingu"),
            "JINGU_TOKEN": os.urandom(16).hex(),
            "JINGU_VAULT_KEY": base64.b64encode(os.urandom(32)).decode(),
            **bot.settings(),
        }
        servers = [stack.enter_context(ForkedServer(folder / name, **shared)) for name in "ab"]
        leases = stack.enter_context(MongoClient(shared["JINGU_MONGODB_URL"])).get_database().leases

        def poller():
            lease = json.loads((leases.find_one({"_id": "telegram"}) or {"body": "{}"})["body"])
            return next((s for s in servers if server_name(s.home) == lease.get("holder")), None)

        problems = _in_calm(servers, bot)
        load, elections, takeovers = stack.enter_context(Load(list(servers))), [], []
        for _ in range(rounds):
            load.wait_for_every_kind()
            if replicas:
                elections.append(_fail_over(replicas, load))
            victim, started = wait_for(poller, PATIENCE_S), time.monotonic()
            victim.kill()
            if lone_url:
                leases.delete_many({"holder": server_name(victim.home)})
            _answered(bot, 1)
            takeovers.append(round(time.monotonic() - started, 1))
            if poller() in (victim, None):
                problems.append("the other server did not take Telegram over")
            load.wait_for_every_kind()
            if lone_url:
                servers.remove(victim)
            else:
                victim.start()
        result = verdict(load, servers, rounds=rounds, writes_again_s=elections, telegram_again_s=takeovers)
    return {**result, "problems": problems + result["problems"]}


def _fail_over(replicas, load):
    """Kills the primary, and returns the seconds until writes went on."""
    primary, started = replicas.primary(), time.monotonic()
    primary.kill()
    written = len(load.promises) + 8  # More than can have been under way.
    wait_for(lambda: load.problems or len(load.promises) > written, PATIENCE_S)
    seconds = round(time.monotonic() - started, 1)
    primary.start()
    load.wait_for_every_kind()
    return seconds


def _answered(bot, number):
    asked = [ask(bot) for _ in range(number)]
    wait_for(lambda: all(answers(bot, asked)), PATIENCE_S)
    return asked


def _in_calm(servers, bot):
    """With no fault, nothing is done twice, and what one server acknowledges holds on the other at once."""
    a, b = servers
    problems = []
    asked = _answered(bot, 5)

    a.call("PUT", "/secrets/SHARED", {"value": "known-to-both", "hosts": ["api.example.com"]})
    if any(f["name"] == "vault" and f["state"] != "ok" for f in b.call("POST", "/doctor")["items"]):
        problems.append("one server cannot open the other's secret")

    def outputs(name):
        return [s.call("POST", f"/skills/{name}/invoke", {"input": {"total": 50}})["output"] for s in servers]

    for name, first, second in (("shared-a", a, b), ("shared-b", b, a)):
        first.call("PUT", f"/skills/{name}", {"source": SHIPPING, "cases": SHIPPING_CASES})
        for server in servers:  # So both are asked for the same background job.
            run = server.call("POST", f"/skills/{name}/invoke", {"input": {"total": 50}, "version": 1})
            server.call("POST", f"/runs/{run['id']}/feedback", {"ok": False, "expected": 0})
        change = wait_for(lambda s=first, n=name: get(s, f"/skills/{n}")["change"], PATIENCE_S)
        fixed = outputs(name)
        second.call("POST", f"/changes/{change}/revert", {})
        if (fixed, outputs(name)) != ([0, 0], [4.9, 4.9]):
            problems.append(f"the fix or the revert of {name} did not hold on both servers at once")
        if len(get(first, f"/changes?skill={name}")["items"]) != 1:
            problems.append(f"{name} was improved twice")
    if (answered := sum(answers(bot, asked))) != 5 or bot.conflicts:
        problems.append(f"5 messages got {answered} answers, with {bot.conflicts} clashes of polls")
    return problems
