"""Installing, starting, idling and chatting, beside the peers and with the optional parts."""

import itertools
import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from statistics import median

from benchmarks.footprints.peers import PEERS, count_tokens
from benchmarks.footprints.scenario import (
    ANSWER,
    MESSAGES,
    PATIENCE_S,
    jingu_for,
    reply,
    scenario,
    until_polling,
)
from benchmarks.measuring import processes
from benchmarks.measuring.bench import Unmeasured
from benchmarks.measuring.filling import fill
from benchmarks.measuring.servers import mongodb
from benchmarks.recalling.__main__ import facts
from jingu.platform.models import estimate_tokens
from tests.standins.feishu import OpenPlatform
from tests.standins.model_server import ModelServer
from tests.standins.telegram import BotApi
from tests.support import wait_for

_FETCH_EMBEDDER = (
    "import sys, huggingface_hub as hub; print(hub.snapshot_download('Xenova/all-MiniLM-L6-v2', "
    "local_dir=sys.argv[1], allow_patterns=['tokenizer.json', 'onnx/model.onnx']))"
)


def peers(bench):
    return () if bench.options.alone else PEERS


def messages(bench):
    return itertools.islice(itertools.cycle(MESSAGES), bench.options.turns)


def size(bench):
    """What an installation with no extras takes: the whole environment, with programs such as uv."""
    pythons = {"Jingu": bench.python()} | {p.name: bench.install(p.name, p.package) for p in peers(bench)}
    for name, python in pythons.items():
        folder, most = python.parent.parent, 200 if name == "Jingu" else None
        bench.record(
            f"{name}, files without bytecode", processes.folder_size(folder, leave_out=[".pyc"]), "MiB"
        )
        bench.record(f"{name}, files", processes.folder_size(folder), "MiB", at_most=most)
        bench.record(f"{name}, disk blocks", processes.folder_size(folder, blocks=True), "MiB", at_most=most)


@contextmanager
def side_by_side(bench):
    """Jingu, then the peers that will start, all running."""
    with ModelServer(reply) as model, BotApi() as bot, ExitStack() as stack:
        servers = [stack.enter_context(jingu_for(bench, model, bot))]
        until_polling(bot)
        for peer in peers(bench):
            try:
                servers.append(stack.enter_context(peer(bench, model)))
            except Unmeasured as error:
                bench.unmeasured(peer.name, error)
        yield servers


def start(bench):
    """From starting the process to the first 200 from /health."""
    with side_by_side(bench) as servers:
        for server in servers:
            bench.record(f"{server.name}, first start", server.start_s, "s")
            server.stop()
        times = {server.name: [] for server in servers}
        for _, server in itertools.product(range(bench.options.starts), servers):
            server.start()
            server.stop()
            times[server.name].append((server.start_s, server.start_processor_s))
    for name, pairs in times.items():
        most = 2 if name == "Jingu" else None
        bench.record(f"{name}, start", median(seconds for seconds, _ in pairs), "s", at_most=most)
        bench.record(f"{name}, CPU to start", median(cpu for _, cpu in pairs), "s")


def turn_ms(server, text):
    started = time.perf_counter()
    answer = server.say(text)
    seconds = time.perf_counter() - started
    assert ANSWER in answer, f"{server.name} said {answer!r}"
    return 1000 * seconds


def first_token_ms(server, text):
    started = time.perf_counter()
    with server.stream(text) as response:
        times = [time.perf_counter() for line in response.iter_lines() if ANSWER[:5] in line]
    return 1000 * (times[0] - started)


def in_turn(servers, measure, texts):
    """Each server's times. They take each message in turn, with a pause for what follows an answer."""
    times = {server.name: [] for server in servers}
    for text, server in itertools.product(texts, servers):
        times[server.name].append(measure(server, text))
        server.settle(0.05)
    return times


def chat(bench):
    """Idle, then a conversation over HTTP with a model that answers at once."""
    with side_by_side(bench) as servers:

        def each(label, unit, measure, at_most=None):
            for server in servers:
                most = at_most if server.name == "Jingu" else None
                bench.record(f"{server.name}, {label}", measure(server), unit, at_most=most)

        def used():
            for server in servers:
                server.settle(min(1.0, bench.options.idle))
            return {server.name: server.processor_seconds() for server in servers}

        before = used()
        time.sleep(idle := bench.options.idle)
        each("idle CPU", "%", lambda s: 100 * (s.processor_seconds() - before[s.name]) / idle)
        each("idle", "MiB", lambda s: s.memory(), 100)
        each("idle, RSS", "MiB", lambda s: s.memory("Rss"))
        each("idle processes", "", lambda s: len(processes.tree(s.pid)), 1)

        first, *rest = messages(bench)
        each("first turn", "ms", lambda s: turn_ms(s, first))
        before, turns = used(), in_turn(servers, turn_ms, rest)
        after = used()
        each("turn", "ms", lambda s: median(turns[s.name]))
        each(
            "CPU for a turn and what follows it",
            "ms",
            lambda s: 1000 * (after[s.name] - before[s.name]) / len(rest),
        )
        if "nanobot" in turns:
            bench.record(
                "turn, against nanobot", median(turns["Jingu"]) / median(turns["nanobot"]), "x", at_most=0.2
            )
        each("after the turns", "MiB", lambda s: s.memory(), 100)
        each("after the turns, RSS", "MiB", lambda s: s.memory("Rss"))
        firsts = in_turn(servers, first_token_ms, rest[:9])
        each("first token", "ms", lambda s: median(firsts[s.name]))


def prompt(bench):
    """The tokens that "Say hello." sends to the model, tools included. Jingu holds 500 facts."""

    def greet(server, model, label, at_most=None):
        server.settle(3)  # The judge first scores the run that filled the store.
        model.requests.clear()
        turn_ms(server, "Say hello.")
        server.settle()
        sent = [request.text + json.dumps(request.raw.get("tools", "")) for request in model.requests]
        tokens = sum(
            estimate_tokens(text) if bench.options.alone else count_tokens(bench, text) for text in sent
        )
        bench.record(label, tokens, "tokens", at_most=at_most)
        bench.record(f"{label}, model calls", len(sent))

    with ModelServer(reply) as model, BotApi() as bot:
        for skills in (10, 1000):
            jingu = jingu_for(bench, model, bot)
            fill(jingu.home, skills)
            with jingu:
                for fact in facts(with_topics=True):
                    jingu.call("POST", "/memory", fact)
                greet(jingu, model, f"Jingu with {skills:,} skills", 2000)
        for peer in peers(bench):
            with peer(bench, model) as server:
                greet(server, model, peer.name)


@contextmanager
def _with_anthropic(bench):
    with scenario(bench, "anthropic") as there:
        yield there, 0


@contextmanager
def _with_mongodb(bench):
    with mongodb(bench.folder()) as (pid, settings), scenario(bench, **settings) as there:
        yield there, pid


@contextmanager
def _with_embedder(bench):
    fetch = [bench.python("semantic"), "-c", _FETCH_EMBEDDER, folder := bench.keep / "embedder"]
    if (done := subprocess.run(fetch, capture_output=True, text=True)).returncode:
        raise Unmeasured(f"The embedding model could not be downloaded: {done.stderr[-300:]}")
    with scenario(
        bench, extra="semantic", JINGU_EMBEDDINGS="builtin", JINGU_BUILTIN_EMBEDDER=folder
    ) as there:
        yield there, 0
        assert any((there.jingu.home / "cache/index").iterdir()), "No vector was stored"


@contextmanager
def _with_feishu(bench):
    with OpenPlatform() as feishu, scenario(bench, extra="feishu", **feishu.settings()) as there:
        wait_for(lambda: feishu.sockets, PATIENCE_S)
        yield there, 0
        feishu.push(feishu.say("Say hello."))
        wait_for(lambda: feishu.sent, PATIENCE_S)


@contextmanager
def _with_openai(bench):
    with scenario(bench) as there:
        yield there, 0


VARIANTS = {
    "OpenAI": (_with_openai, 100),
    "Anthropic": (_with_anthropic, 150),
    "MongoDB": (_with_mongodb, None),
    "Embedder": (_with_embedder, None),
    "Feishu": (_with_feishu, None),
}


def variants(bench):
    """The conversation over Telegram, with each provider and with MongoDB, the embedder and Feishu."""
    for name, (opening, most) in VARIANTS.items():
        try:
            with opening(bench) as (there, database):
                jingu = there.jingu
                jingu.settle()
                bench.record(f"{name}, first start", jingu.start_s, "s")
                bench.record(f"{name}, idle", jingu.memory(), "MiB")
                before = jingu.processor_seconds()
                time.sleep(idle := bench.options.idle)
                bench.record(f"{name}, idle CPU", 100 * (jingu.processor_seconds() - before) / idle, "%")
                for text in messages(bench):
                    there.tell(text)
                jingu.settle()
                bench.record(f"{name}, after the turns", jingu.memory(), "MiB", at_most=most)
                if database:
                    bench.record(f"{name}, mongod besides", processes.memory(database), "MiB")
                for label, measure in (("turn", turn_ms), ("first token", first_token_ms)):
                    bench.record(
                        f"{name}, {label}", median(in_turn([jingu], measure, MESSAGES)["Jingu"]), "ms"
                    )
        except Unmeasured as error:
            bench.unmeasured(name, error)
