"""How often the right skill is offered, by keyword and by meaning, and what a look-up costs."""

import argparse
import ast
import asyncio
import random
import resource
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from jingu.app import open_services
from jingu.memory.facts import Labels
from jingu.platform.context import CallContext
from jingu.platform.settings import Environment
from jingu.starters import find_starter

DATA = yaml.safe_load(Path(__file__).with_name("data.yaml").read_text("utf-8"))
CONTEXT = CallContext("benchmark", "chat", private=False)


@asynccontextmanager
async def opened(home, embeddings):
    settings = Environment({"JINGU_HOME": home, "JINGU_EMBEDDINGS": embeddings})
    async with open_services(settings, background=False) as services:
        yield services


def described(name):
    if description := DATA["skills"][name][0]:
        return description
    functions = ast.parse(find_starter(name).source).body
    return next(ast.get_docstring(f) for f in functions if getattr(f, "name", "") == "run")


async def publish(services, name, description):
    body = {
        "markdown": f"---\nname: {name}\ndescription: A skill.\n---\nSteps.\n",
        "description": description,
    }
    await services.library.publisher.publish(name, body, actor="owner")


async def quality(embeddings, half, misses):
    with tempfile.TemporaryDirectory() as home:
        async with opened(home, embeddings) as services:
            for name in DATA["skills"]:
                await publish(services, name, described(name))
            await services.matcher.match(CONTEXT, "warm up")
            await services.search.settle()

            async def offered(text):
                return [skill["name"] for skill in await services.matcher.match(CONTEXT, text)]

            asked = [
                (n, text, await offered(text))
                for n, row in DATA["skills"].items()
                for text in row[1:][half::2]
            ]
            idle = [("nothing", text, await offered(text)) for text in DATA["none"][half::2]]
            if services.search.problem:
                raise SystemExit(services.search.describe())
    first = sum(got[:1] == [name] for name, _, got in asked)
    among = sum(name in got for name, _, got in asked)
    wrong = sum(other != name for name, _, got in asked for other in got) / len(asked)
    needless = sum(bool(got) for _, _, got in idle)
    label = "keyword" if embeddings == "off" else embeddings
    print(f"| {label} | {among}/{len(asked)} | {first}/{len(asked)} | {wrong:.2f} | {needless}/{len(idle)} |")
    for name, text, got in asked + idle if misses else ():
        if name not in (got or ["nothing"]):
            print(f"    {text!r}: wanted {name}, got {got}")


async def speed(embeddings, skills, messages):
    dice = random.Random(1)
    asked = [text for row in DATA["skills"].values() for text in row[1:]] + DATA["none"]
    # The set's own words are the commonest, before a long tail of made-up ones.
    vocabulary = sorted({word for text in asked for word in text.split()})
    dice.shuffle(vocabulary)
    vocabulary += ["".join(dice.choices("abcdefghilmnoprstu", k=7)) for _ in range(10_000)]
    reach = [0.0]
    for rank in range(1, len(vocabulary)):
        reach.append(reach[-1] + 1 / (rank + 10))

    def sentence():
        return " ".join(dice.choices(vocabulary, cum_weights=reach, k=14))

    with tempfile.TemporaryDirectory() as home:
        async with opened(home, "off") as services:
            for start in range(0, skills, 50):
                await asyncio.gather(
                    *(publish(services, f"s{n}", sentence()) for n in range(start, start + 50))
                )
            for start in range(0, messages, 100):
                said = (
                    services.memory.record_message(
                        CONTEXT, str(n), sentence(), conversation="old", shared=False
                    )
                    for n in range(start, start + 100)
                )
                await asyncio.gather(*said)
            for _ in range(500):
                await services.memory.remember(CONTEXT, sentence(), Labels())
        async with opened(home, embeddings) as services:
            before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
            await services.matcher.match(CONTEXT, "warm up")
            await services.memory.find(CONTEXT, "warm up")
            await services.search.settle()
            loading, times = time.perf_counter() - started, []
            cpu = time.process_time()
            for number, text in enumerate(asked):
                started = time.perf_counter()
                await services.memory.recall(CONTEXT, text, conversation="new")
                await services.matcher.match(CONTEXT, text)
                await services.memory.record_message(
                    CONTEXT, f"new{number}", text, conversation="new", shared=False
                )
                times.append(1000 * (time.perf_counter() - started))
            cpu = 1000 * (time.process_time() - cpu) / len(asked)
            grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(
        f"{skills:,} skills, {messages:,} messages, 500 memories: recall + match + absorb take a median "
        f"{statistics.median(times):.1f} ms (95th percentile {statistics.quantiles(times, n=20)[-1]:.1f}), "
        f"and {cpu:.1f} ms of processor time. "
        f"Loading took {loading:.1f} s, and peak memory grew by {grown:.0f} MiB."
    )


async def main():
    parser = argparse.ArgumentParser(prog="benchmarks/matching", description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning half, and list its misses")
    parser.add_argument(
        "--speed", choices=["off", "builtin"], help="time a turn with these embeddings instead"
    )
    parser.add_argument("--skills", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=36_500)
    options = parser.parse_args()
    if options.speed:
        return await speed(options.speed, options.skills, options.messages)
    print("| Matching | Offered | Offered first | Other skills a message | Offers when none fits |")
    print("|---|---|---|---|---|")
    for embeddings in ("off", "builtin"):
        await quality(embeddings, 0 if options.tuning else 1, options.tuning)
    return None


if __name__ == "__main__":
    asyncio.run(main())
