"""Large stores, made cheaply: one skill is published and run for real, and the rest are copies."""

import asyncio
import itertools
import sqlite3
from contextlib import asynccontextmanager, closing

from benchmarks.measuring.servers import settings_for
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.settings import Environment
from jingu.platform.store.marks import MARKS, Mark
from jingu.skills.records import version_id
from jingu.skills.store.ledger import SKILLS, VERSIONS
from jingu.skills.store.runs import RUNS
from tests.harness import Harness
from tests.support import MovableClock

TINY = '''def run(total: float) -> float:
    """Shipping is free from 50."""
    return 0.0 if total >= 50 else 4.95
'''
DAYS = 28
_VERBS = [
    "Sums",
    "Checks",
    "Converts",
    "Sorts",
    "Forecasts",
    "Rounds",
    "Lists",
    "Compares",
    "Splits",
    "Prices",
]
_THINGS = ["invoices", "parcels", "recipes", "bookings", "payslips", "tickets", "meters", "loans", "seeds"]
_WAYS = ["by month", "for a customer", "in euros", "from a table", "before tax", "by region", "for a week"]


def skill_name(number):
    return f"skill-{number:04}"


@asynccontextmanager
async def in_process(home, **settings):
    """The whole product in this process, with a clock that can be moved. It works only in `settle()`."""
    environment = Environment({**settings_for(home), **settings})
    jingu = await Harness(lambda: environment, MovableClock(), background=False).start()
    try:
        yield jingu
    finally:
        await jingu.stop()


async def _add_skills(jingu, number):
    store = jingu.services.platform.store
    await jingu.publish(skill_name(0), TINY)
    (skill,), (version,) = await store.find(SKILLS), await store.find(VERSIONS)
    # Three of them answer to a greeting, which is as many as a message is ever offered.
    texts = [f"Says hello to a customer in {language}." for language in ("French", "German", "Chinese")]
    others = (" ".join(words) + "." for words in itertools.product(_VERBS, _THINGS, _WAYS))
    described = list(
        zip(map(skill_name, range(1, number)), itertools.chain(texts, itertools.cycle(others)), strict=False)
    )
    await store.load(
        SKILLS,
        [{**skill, "id": n, "name": n, "description": text, "described": True} for n, text in described],
    )
    await store.load(VERSIONS, [{**version, "id": version_id(n, 1), "skill": n} for n, _ in described])


_COPY_RUNS = """
WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < :runs),
own AS MATERIALIZED (
    SELECT printf('%014x%06x', CAST((:first + n * :gap) * 1e6 AS INTEGER), n) AS id, :first + n * :gap AS at,
        printf('skill-%04d', iif(n % 5 = 0, 0, n * 7919 / 5 % :skills)) AS skill, n % 997 AS total,
        char(97 + abs(random()) % 26) || substr(lower(hex(randomblob(4))), 2) AS trace_id
    FROM counted
),
made AS (
    SELECT *, json_set(:body, '$.id', id, '$.at', at, '$.skill', skill, '$.trace_id', trace_id,
        '$.input.total', total, '$.scene_id', skill || ':' || total) AS body
    FROM own
)
INSERT INTO runs (id, skill, version, status, grade, source, trace_id, scene_id, private, stamp, bytes, body)
SELECT id, skill, 1, 'ok', 'unknown', 'none', trace_id, skill || ':' || total, 0, 0, length(body), body FROM made
"""


def fill(home, skills, runs=0):
    """The runs are spread evenly over four weeks, and the first skill has a fifth of them. SQLite only."""

    async def seed():
        async with in_process(home) as jingu:
            await _add_skills(jingu, skills)
            await jingu.invoke(skill_name(0), total=1)
            await jingu.settle()
            platform = jingu.services.platform
            await platform.store.put(MARKS, Mark(id="swept", value=first_id_at(platform.clock.now())))
            return (await platform.store.find(RUNS))[0]["at"]

    now = asyncio.run(seed())
    if runs > 1:
        path = home / "jingu.db"
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -400000")
            (body,) = database.execute("SELECT body FROM runs").fetchone()
            spread = {"first": now - DAYS * DAY, "gap": DAYS * DAY / runs}
            database.execute(_COPY_RUNS, {"runs": runs - 1, "skills": skills, "body": body, **spread})
