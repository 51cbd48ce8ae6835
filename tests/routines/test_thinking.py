import asyncio
from itertools import count, pairwise

import pytest

from jingu.platform.clock import DAY, HOUR
from tests.agent.scripts import add_tool, call
from tests.routines.home import MONDAY, Home, silent, thought
from tests.standins.model_server import Reply
from tests.support import eventually

TREES = [
    "oak",
    "elm",
    "ash",
    "yew",
    "fir",
    "pine",
    "birch",
    "beech",
    "maple",
    "larch",
    "cedar",
    "alder",
    "hazel",
    "willow",
    "poplar",
    "rowan",
]


def minutes(thoughts, kind):
    return [round((each["at"] - MONDAY) / 60) for each in thoughts if each["kind"] == kind]


async def test_it_is_off_until_switched_on_and_then_keeps_its_rhythm(home, mind):
    for tree in TREES:
        await home.ask(f"Should I plant {tree}?")
    await home.set(topics=["pumps", "rye"])
    await home.live(1)
    assert not mind.asked()
    home.clock.set(MONDAY)
    await home.restart()
    await home.set("thinking")
    await home.live(6.5)
    thoughts = await home.thoughts()
    short = minutes(thoughts, "thought")
    gaps = [later - earlier for earlier, later in pairwise(short)]
    assert short[0] == 30 and min(gaps) >= 15 and max(gaps) <= 31 and len(set(gaps)) > 2
    assert (minutes(thoughts, "review"), minutes(thoughts, "exploration")) == ([180, 360], [60, 180, 300])
    assert [text.splitlines()[0] for text in home.texts()] == [
        f"Explored: {t}" for t in ("pumps", "rye", "pumps")
    ]
    assert all(each["action"] for each in thoughts) and all(each["links"] for each in thoughts[1:])
    assert {request.model for request in mind.asked("deep")} == {"strong-model"}


async def test_conversations_and_thoughts_feed_the_queue_and_a_chain_ends(home, mind):
    trees = iter(TREES)
    mind.replies["thought"] = lambda _: thought(question=f"What about {next(trees)}?")
    await home.set("thinking")
    await home.say("I wonder whether heat pumps work in old houses")
    await home.say("Thanks, good night")
    assert not mind.asked("loose")
    await home.live(2.5)
    first, second, third = await home.thoughts()
    assert (first["source"], third["question"]) == ("a conversation", "What about elm?")
    assert second["links"] == [first["id"]] and "Heat pumps pay off" in mind.asked("thought")[1].text
    assert await home.jingu.items("/thoughts/questions") == []


async def test_with_an_empty_queue_it_looks_in_order_and_then_rests(home, mind):
    add_tool(home.jingu, "tidy", effect="reversible")
    await home.jingu.chat("Garden beds need compost", "a")
    home.clock.advance(DAY)
    await home.jingu.chat("Compost smells", "b")
    await home.jingu.chat("Bought compost", "c")
    await home.jingu.chat("Let's decide on the boiler later", "d")
    mind.replies["chat"] = lambda r: "Done" if r.turns[-1]["role"] == "tool" else call("tidy", text="x")
    await home.jingu.chat("Tidy up", "e")
    for title in ("Roof", "Walls"):
        await home.jingu.post("/notes", {"title": title, "body": "It leaks."})
    await home.set("thinking", topics=["pumps"])
    await home.live(1.1)
    await home.set(topics=[])
    await home.live(9)
    assert [each["source"] for each in await home.thoughts() if each["kind"] == "thought"] == [
        "a conversation",
        "a recent decision",
        "a changed note",
        "a changed note",
        "an exploration",
        "a recurring theme",
    ]
    asked = len(mind.asked())
    await home.live(6)
    assert len(mind.asked()) == asked


async def test_exploration_only_reads_and_each_is_reported_in_one_summary_a_day(home, mind):
    changes = add_tool(home.jingu, "tidy", effect="reversible")
    (presets := home.platform.home / "presets").mkdir()
    (presets / "restart.sh").write_text("#!/bin/sh\n")
    (presets / "restart.sh").chmod(0o755)
    answers = iter(
        [
            call("tidy", text="x"),
            call("stay_silent"),
            "Nothing.",
            call("ask_owner", question="May I?"),
            "It is cheap.",
        ]
    )
    mind.replies["explore"] = lambda r: next(answers, None) or silent(r)
    await home.set("thinking", topics=["pumps"])
    await home.live(15)
    await home.restart()
    await home.live(3)
    assert not changes and not await home.jingu.items("/decisions")
    assert "run_preset" not in {tool["name"] for tool in mind.asked("explore")[0].tools}
    assert home.times("While you were away") == ["Mon 20:00"] and len(home.texts()) == 2
    summary = home.texts()[-1]
    for line in ("pumps: nothing new (5 times)", "pumps: did not finish", "pumps: reported", "Get a quote."):
        assert line in summary
    assert {
        request.tools != [] for request in mind.model.requests if request not in mind.asked("thought", "deep")
    } == {True}


@pytest.mark.parametrize(
    ("kind", "text"), [("thought", "hello"), ("thought", "/status"), ("explore", "hello")]
)
async def test_it_yields_the_moment_the_owner_writes(home, mind, kind, text):
    usual, mind.replies[kind] = mind.replies[kind], Reply(hang=True)
    await home.ask("Should I plant oak?")
    await home.set("thinking", topics=["pumps"])
    home.clock.advance(HOUR + 1 if kind == "explore" else HOUR / 2 + 1)
    busy = asyncio.create_task(home.jingu.settle())
    await eventually(lambda: mind.asked(kind))
    # The model takes one call at a time, so an answer shows that thinking let go.
    assert (await home.jingu.chat(text))["state"] == "done"
    await busy
    mind.replies[kind], asked = usual, len(mind.asked())
    await home.live(0.45)
    assert len(mind.asked()) == asked and not home.texts()
    await home.live(0.1)
    assert [each["question"] for each in await home.thoughts() if each["kind"] == "thought"] == [
        "Should I plant oak?"
    ]


async def test_it_yields_to_a_message_that_another_server_took(
    make_home, make_jingu, mind, mongodb, tmp_path
):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/thinking_shared", "JINGU_VAULT_KEY": "A" * 43 + "="}
    home, other = (
        await make_home(**shared),
        Home(await make_jingu(**shared, **mind.model.settings(), JINGU_HOME=tmp_path / "other")),
    )
    mind.replies["thought"] = Reply(hang=True)
    await home.ask("Should I plant oak?")
    await home.set("thinking")
    home.clock.advance(HOUR)
    busy = asyncio.create_task(home.platform.jobs.drain())
    await eventually(lambda: mind.asked("thought"))
    await other.jingu.chat("hello")
    await asyncio.wait_for(busy, 60)
    assert await home.thoughts() == [] and len(await home.jingu.items("/thoughts/questions")) == 1


async def test_a_restart_in_an_exploration_reports_it_once(home, mind):
    usual, mind.replies["explore"] = mind.replies["explore"], Reply(hang=True)
    await home.set("thinking", topics=["pumps"])
    home.clock.advance(HOUR + 1)
    busy = home.platform.tasks.spawn("test", home.platform.jobs.drain())
    await eventually(lambda: mind.asked("explore"))
    mind.replies["explore"] = usual
    await home.restart()
    await home.live(1)
    assert busy.cancelled() and len(home.texts("Explored: pumps")) == 1
    assert (await home.thoughts())[0]["action"] == "Ask for a quote."


@pytest.mark.parametrize(
    ("settings", "unit", "cap"),
    [
        ({"JINGU_THINKING_CAP_TOKENS": 3500}, "unpriced_tokens", 3500),
        (
            {
                "JINGU_DAILY_CAP_USD": 0.07,
                "JINGU_MODEL_PRICES": "openai:cheap-model=10/10,openai:strong-model=10/10",
            },
            "cost",
            0.035,
        ),
    ],
)
async def test_its_cap_holds_across_a_restart_and_starts_afresh_at_midnight(
    make_home, mind, settings, unit, cap
):
    home = await make_home(MONDAY + 13 * HOUR, **settings)
    mind.replies["thought"] = Reply('{"thought": "Yes."}', usage=(300, 400))
    for tree in TREES:
        await home.ask(f"Should I plant {tree}?")
    await home.set("thinking", topics=["pumps"])
    await home.live(2.5)
    await home.restart()
    await home.live(2.4)
    assert cap / 2 < (await home.jingu.get("/routines"))["thinking_today"][unit] <= cap
    assert len(mind.asked()) == 3 and not (await home.jingu.services.models.spend.today())["reached"]
    await home.live(0.7)
    assert len(mind.asked()) > 3


async def test_spending_less_slows_it_too(home):
    for tree in TREES[:4]:
        await home.ask(f"Should I plant {tree}?")
    for text in ("on", "less", "less"):
        await home.say(f"/thinking {text}")
    await home.live(5)
    short = minutes(await home.thoughts(), "thought")
    assert len(short) > 2 and all(60 <= later - earlier <= 121 for earlier, later in pairwise(short))


async def test_files_hold_each_day_with_an_index_and_an_edit_is_never_lost(home, mind):
    mind.replies["thought"] = thought(thought="# Pumps ![x](http://example.org/x.png) <img src=x>", worth=5)
    await home.ask("Do pumps pay?")
    await home.jingu.post("/routines/thinking/run")
    mind.replies["thought"] = "No JSON here."
    await home.ask("Do pumps hum?")
    await home.jingu.post("/routines/thinking/run")
    first, second = await home.thoughts()
    day, index = (home.platform.home / "thoughts" / name for name in ("2027-01-04.md", "index.md"))
    text, link = day.read_text(), f"[Pumps](2027-01-04.md#{first['id']})"
    assert r"\# Pumps !\[x\](http://example.org/x.png) \<img" in text and "#heat-pumps" in text
    assert f"No JSON here.\n\nEarlier: {link}\n\n**What to do:** Nothing yet" in text
    _, watching, waiting, distilled = index.read_text().split("\n## ")
    assert second["id"] in watching and link in waiting and distilled == "Distilled\n\nNone.\n"
    day.write_text(text + "My remark")
    await home.ask("Do pumps last?")
    await home.jingu.post("/routines/thinking/run")
    assert (
        day.read_text().endswith("My remark") and "pumps last" in day.with_name("2027-01-04 2.md").read_text()
    )


async def test_the_weeks_best_go_through_the_gate_and_nothing_from_a_page_does(make_home, mind):
    home, numbers = await make_home(MONDAY + 6 * DAY + 10 * HOUR), count()
    mind.replies["thought"] = lambda r: thought(
        thought="A page says so." if "finding" in r.text else f"Planting {TREES[next(numbers)]} needs shade.",
        worth=5,
    )
    mind.replies["gate"] = lambda r: {
        "memories": [
            {
                "kind": "instruction" if "elm" in r.text.split("own thought")[1] else "lesson",
                "text": r.turns[0]["text"].splitlines()[-1],
            }
        ]
    }
    for tree in TREES[:2]:
        await home.ask(f"Should I plant {tree}?")
    await home.set("thinking", topics=["pumps"])
    await home.live(7.9)
    assert not mind.asked("gate") and any(each["text"] == "A page says so." for each in await home.thoughts())
    await home.live(2)
    assert len(mind.asked("gate")) == 2
    (kept,) = await home.jingu.items("/memory")
    assert (kept["text"], kept["told"]) == ("Planting oak needs shade.", False)
    assert [each["text"] for each in await home.jingu.items("/thoughts?state=distilled")] == [kept["text"]]
    assert (await home.jingu.services.models.spend.days(1))[0]["by_purpose"].keys() == {"thinking", "memory"}
    await home.jingu.call("DELETE", f"/memory/{kept['id']}")
    assert not any(
        "oak needs shade" in file.read_text() for file in (home.platform.home / "thoughts").glob("*.md")
    )
