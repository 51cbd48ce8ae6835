"""How often the fact that an indirect question needs is in the request that the model gets, among 500 facts."""

import argparse
import asyncio
import resource
import statistics
import tempfile
from pathlib import Path

import httpx

from jingu.app import create_app, open_services
from jingu.platform.settings import Environment
from tests.standins.model_server import ModelServer

HERE = Path(__file__).parent


def lines(name):
    return [line for line in (HERE / name).read_text("utf-8").splitlines() if not line.startswith("#")]


def facts(with_topics):
    shared = ""
    for line in lines("facts.txt"):
        if line.startswith("== "):
            shared = line[3:]
            continue
        said, topics = line.split(" | ")
        kind, _, text = said.rpartition(": ")
        yield {"text": text, "kind": kind or "fact", "topics": f"{topics}, {shared}" if with_topics else ""}


async def ask_all(embeddings, with_topics, questions):
    """Stores the facts and asks each question in a new conversation. Returns a row for each question."""
    stored = list(facts(with_topics))
    with tempfile.TemporaryDirectory() as home, ModelServer() as model:
        settings = Environment({"JINGU_HOME": home, "JINGU_EMBEDDINGS": embeddings, **model.settings()})
        async with (
            open_services(settings, background=False) as services,
            httpx.AsyncClient(
                transport=httpx.ASGITransport(create_app(services)),
                base_url="http://127.0.0.1/v1",
                headers={"Authorization": f"Bearer {services.library.keys.owner_token}"},
            ) as api,
        ):
            for fact in stored:
                (await api.post("/memory", json=fact)).raise_for_status()
            profile = [fact["text"] for fact in (await api.get("/memory/profile")).json()["items"]]
            rows = []
            for number, (language, question, start) in enumerate(questions):
                await services.search.settle()
                (
                    await api.post("/chat", json={"conversation": f"c{number}", "text": question})
                ).raise_for_status()
                if services.search.problem:
                    raise SystemExit(services.search.describe())
                (needed,) = (fact["text"] for fact in stored if fact["text"].startswith(start))
                request = model.requests[-1].text
                shown = [fact["text"] for fact in stored if fact["text"] in request]
                rows.append(
                    {
                        "question": question,
                        "needed": needed,
                        "found": needed in shown,
                        "english": language == "en",
                        "in_profile": needed in profile,
                        "facts": len(shown),
                    }
                )
    return rows


def share(rows):
    return f"{sum(row['found'] for row in rows)}/{len(rows)}"


def table_row(label, rows):
    cells = [
        label,
        share(rows),
        share([row for row in rows if row["english"]]),
        share([row for row in rows if not row["english"]]),
        share([row for row in rows if not row["in_profile"]]),
        f"{statistics.mean(row['facts'] for row in rows):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


async def main():
    parser = argparse.ArgumentParser(prog="benchmarks/recall", description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="ask only the tuning half, and list its misses")
    parser.add_argument("--embeddings", nargs="+", default=["off", "multilingual"], help="JINGU_EMBEDDINGS")
    parser.add_argument("--no-topics", action="store_true", help="store the facts without search words")
    options = parser.parse_args()
    questions = [line.split(" | ") for line in lines("questions.txt")]
    tuning, held = questions[0::2], [] if options.tuning else questions[1::2]
    print(
        "| Embeddings, half | In the prompt | English | Other languages | Outside the profile | Facts shown |"
    )
    print("|---|---|---|---|---|---|")
    for embeddings in options.embeddings:
        rows = await ask_all(embeddings, not options.no_topics, tuning + held)
        print(table_row(f"{embeddings}, tuning", rows[: len(tuning)]))
        if held:
            print(table_row(f"{embeddings}, held aside", rows[len(tuning) :]), flush=True)
        for row in rows if options.tuning else ():
            if not row["found"]:
                print(f"    {row['question']} ({row['needed']})")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    asyncio.run(main())
