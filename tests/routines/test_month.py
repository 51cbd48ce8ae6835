"""A month with everything on, on an injected clock, with seeded restarts and a change of the clocks."""

import random
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from jingu.platform.clock import HOUR
from jingu.platform.models import estimate_tokens
from tests.routines.home import kind_of, thought

ZONE, DAYS, CAP = ZoneInfo("America/New_York"), 30, 16_000
WORDS = [
    "roof",
    "boiler",
    "garden",
    "bicycle",
    "cellar",
    "piano",
    "taxes",
    "rye",
    "pump",
    "attic",
    "fence",
    "window",
    "ladder",
    "kettle",
]


async def test_a_month_fires_each_slot_once_within_the_cap_and_prompts_do_not_grow(make_home, mind):
    dice, start = random.Random(6), datetime(2027, 3, 1, tzinfo=ZONE)

    # Drawn first, so that they do not depend on how much the model is asked.
    restarts = {day: (dice.uniform(0, 18), dice.uniform(0, 3)) for day in dice.sample(range(DAYS), 10)}

    def prose(size):
        return " ".join(dice.choices(WORDS, k=size))

    mind.replies["thought"] = mind.replies["deep"] = lambda _: thought(
        title=prose(4), thought=prose(300), question=f"{prose(5)}?", worth=dice.randint(1, 5)
    )
    mind.replies["explore"] = lambda _: prose(200)
    mind.replies["nightly"] = lambda _: {
        "notes": [{"title": prose(3), "summary": prose(200), "fragments": [1]}]
    }
    home = await make_home(
        start.timestamp(),
        JINGU_TIMEZONE=ZONE.key,
        JINGU_THINKING_CAP_TOKENS=2 * CAP,
        JINGU_HEARTBEAT_MINUTES=1440,
        # The spring change skips this time.
        JINGU_NIGHTLY_AT="02:30",
    )
    everything = ("heartbeat", "nudges", "brief", "nightly", "review", "thinking")
    await home.set(
        *everything, checklist=["Is the disk full?"], topics=["pumps"], quiet_hours="22-7", thrift=1
    )
    asked_by_day = []
    for day in range(DAYS):
        before = len(mind.model.requests)
        await home.jingu.chat(f"I wonder about the {prose(6)}")
        await home.jingu.post("/todos", {"text": f"chore-{day}-", "due": "in 1h"})
        if day in restarts:
            await home.live(restarts[day][0])
            await home.restart(down_s=restarts[day][1] * HOUR)
        await home.live(((start + timedelta(day + 1)).timestamp() - home.clock.now()) / HOUR)
        asked_by_day.append(mind.model.requests[before:])

    dates = [f"{start + timedelta(day):%m-%d}" for day in range(DAYS)]
    for title in ("Morning brief", "Still open", "While you were away"):
        assert home.times(title, "%m-%d") == dates, title
    assert home.times("review and plan", "%m-%d") == dates[6::7]
    assert home.times("Morning brief", "%H:%M").count("08:00") >= DAYS - len(restarts)
    assert all("07" <= hour < "22" for hour in home.times("", "%H"))
    assert all("".join(home.texts("Still open")).count(f"chore-{day}-") == 1 for day in range(DAYS))
    counted = Counter(map(kind_of, mind.model.requests))
    assert (counted["nightly"], counted["heartbeat"]) == (DAYS, 2 * DAYS)

    days = await home.jingu.services.models.spend.days(DAYS + 1)
    spent = [day["by_purpose"]["thinking"]["unpriced_tokens"] for day in days[:DAYS]]
    assert CAP / 2 < min(spent) <= max(spent) <= CAP

    def largest(span, kind):
        return max(estimate_tokens(r.text) for day in asked_by_day[span] for r in day if kind_of(r) == kind)

    for kind in ("thought", "deep", "explore", "heartbeat", "nightly", "weekly"):
        assert largest(slice(-9, None), kind) <= 1.25 * largest(slice(14), kind) < 3000, kind
