import random
from itertools import islice

import pytest

from jingu.judge.drift.detector import DriftDetector
from tests.improver.scripts import Script
from tests.judge import drift_data as data

SCRAPER = '''
import re

def run(ctx, url: str) -> list:
    """List the prices on a page."""
    return [float(price) for price in re.findall(r'class="price">([0-9.]+)', ctx.http.get(url).text)]
'''


@pytest.mark.parametrize("stream", [data.one_page, data.search, data.weekly, data.new_kinds_of_input])
def test_faults_are_noticed_within_ten_runs_and_ordinary_variety_is_not(stream):
    assert [fault for fault in data.FAULTS if not data.is_noticed(stream, 1, fault, history=30)] == []
    assert not data.raises_false_alarm(stream, 1, runs=250)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (
            {"a": {"price": 4.5}},
            {"a": {"price": 450}},
            "`a.price` is now about 100 times larger than before.",
        ),
        ({"price": "$450.00"}, {"price": "$4.50"}, "`price` is now about 100 times smaller than before."),
        ({"a": 1, "b": 2}, {"a": 1}, "`b` is now empty, where it used to be a number."),
        ([["tea", 3]], [["tea", "3"]], "`[][1]` is now text, where it used to be a number."),
        (12.5, 0, "The answer is now zero, where it used to be a number."),
        (["x"] * 40, ["x"], "The answer is now about 40 times shorter than before."),
    ],
)
def test_the_reason_says_what_changed(before, after, reason):
    detector = DriftDetector()
    found = [detector.observe({}, output, str(at)) for at, output in enumerate([before] * 20 + [after] * 10)]
    assert not any(found[:-1])
    assert (found[-1]["reason"], found[-1]["last_good"], found[-1]["first_bad"]) == (reason, "19", "20")


def test_one_broken_site_of_several_is_a_drift_and_a_repeated_fruitless_query_is_not():
    detector = DriftDetector()
    for at in range(90):
        site = "abc"[at % 3]
        drift = detector.observe({"site": site}, [] if at >= 60 and site == "c" else [at], site)
    assert drift["bad"] == ["c"] * 10
    detector = DriftDetector()
    pairs = [*islice(data.search(random.Random(1)), 40), *[({"q": "zzzz"}, {"hits": []})] * 30]
    assert not any(detector.observe(*pair) for pair in pairs)


async def scrape(jingu, web, times, name="price"):
    for at in range(times):
        web.routes["/p"] = f'<b class="{name}">{at + 3}.5</b><b class="{name}">20</b>'
        await jingu.invoke("prices", url=f"{web.url}/p")
    await jingu.settle()


async def start(make_jingu, web, good=12, **settings):
    jingu = await make_jingu(**settings)
    await jingu.publish("prices", SCRAPER, permissions={"private_hosts": [web.host]})
    await scrape(jingu, web, good)
    return jingu


async def bad_runs(jingu):
    return await jingu.items("/runs?skill=prices&grade=bad")


async def test_a_drift_is_put_to_the_owner_whose_fine_undoes_it_and_is_learned(make_jingu, each_store, web):
    jingu = await start(make_jingu, web, **each_store)
    await scrape(jingu, web, 9, "cost")
    assert await jingu.items("/decisions") == []
    await scrape(jingu, web, 3, "cost")
    (question,) = await jingu.items("/decisions")
    assert question["detail"].splitlines()[1:] == ["was: [14.5, 20.0]", "now: []"]
    assert [run["verdict"]["source"] for run in await bad_runs(jingu)] == ["drift"] * 12
    assert "nothing to fix" not in str(await jingu.post("/skills/prices/improve"))
    await jingu.decide(question, "fine")
    for times, name in ((11, "cost"), (6, "price"), (11, "cost")):
        await scrape(jingu, web, times, name)
    assert (await bad_runs(jingu), await jingu.items("/decisions")) == ([], [])


async def test_a_drift_ends_when_the_answers_come_back_or_the_owner_publishes(make_jingu, web):
    jingu = await start(make_jingu, web)
    await scrape(jingu, web, 10, "cost")
    await scrape(jingu, web, 5)
    assert (await bad_runs(jingu), await jingu.items("/decisions")) == ([], [])
    await scrape(jingu, web, 10, "cost")
    assert len(await jingu.items("/decisions")) == 1
    await jingu.publish("prices", SCRAPER.replace("[0-9.]", "[0-9.,]"))
    await scrape(jingu, web, 11, "cost")
    assert await jingu.items("/decisions") == []
    assert "latest answer is []" in (await jingu.post("/skills/prices/improve"))["reason"]


@pytest.mark.parametrize(("good", "bad"), [(12, 10), (1, 1)])
async def test_a_fix_for_a_drift_reaches_the_owner(make_jingu, web, model, good, bad):
    """The judge passes even `[]`. With few runs, it takes `improve` to start the repair."""
    script = Script(model, [SCRAPER.replace('"price"', '"(?:price|cost)"')])
    jingu = await start(make_jingu, web, good, **model.settings())
    await scrape(jingu, web, bad, "cost")
    if bad == 1:
        await jingu.post("/skills/prices/improve")
    (change,) = await jingu.changes("prices")
    assert change["state"] in ("proposed", "trial")
    assert "now empty" in script.asked[0] and "20.0]" in script.asked[0]
    digest = await jingu.digest()
    assert "before: []" in digest and "now empty" in digest
    await jingu.post(f"/changes/{change['id']}/adopt")
    await scrape(jingu, web, 1, "cost")
    assert (await jingu.invoke("prices", url=f"{web.url}/p"))["output"] == [3.5, 20.0]
    assert "is drifting" not in str(await jingu.items("/decisions"))


async def test_a_publish_of_comments_and_formatting_keeps_the_profile_and_the_drift(make_jingu, web):
    jingu = await start(make_jingu, web)
    await jingu.publish("prices", "# Prices.\n" + SCRAPER.replace("ctx, url", "ctx,\n  url"))
    await scrape(jingu, web, 10, "cost")
    (question,) = await jingu.items("/decisions")
    await jingu.publish("prices", SCRAPER.replace("List the", "Give the"))
    await scrape(jingu, web, 1, "cost")
    assert (await jingu.items("/decisions"), len(await bad_runs(jingu))) == ([question], 11)
    await jingu.decide(question, "fine")
    assert await bad_runs(jingu) == []
