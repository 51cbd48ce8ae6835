import pytest

from jingu.agent.records import Trigger
from jingu.platform.models import estimate_tokens
from jingu.platform.values import dumps
from tests.agent.scripts import add_tool, call, echo, offered, script, turns_asked
from tests.standins.model_server import ModelServer, Reply
from tests.support import eventually

CHATTER = "so the talk went on and on about nothing much at all " * 6
TOLD = [
    "No, the meeting is on Thursday.",
    "Her name is Mei Lin.",
    "Let's go with the blue one.",
    "The invoice is for 4,711.50 euros.",
    "不对，应该是三楼。",
]
WEATHER = 'def run(city: str) -> str:\n    """Weather forecast: rain and temperature."""\n    return f"wet in {city}"\n'


@pytest.fixture
async def tight(make_jingu, model):
    return await make_jingu(**model.settings(), JINGU_CONTEXT_TOKENS=400)


async def test_the_summariser_is_given_the_owners_exact_words_and_its_summary_replaces_them(tight, model):
    script(model, "Right.", aside="They chatted.")
    for text in [*TOLD, *[CHATTER] * 6, "Well?"]:
        await tight.chat(text)
        await tight.settle()
    last, summarised = (
        turns_asked(model)[-1],
        [r.text for r in model.requests if "running summary" in r.system],
    )
    assert "They chatted." in last.system and all(text in "".join(summarised) for text in TOLD)
    assert sum(estimate_tokens(turn["text"]) for turn in last.turns) <= 400
    assert [turn["text"] for turn in last.turns[-3:]] == [CHATTER, "Right.", "Well?"]


async def test_turns_stay_word_for_word_until_they_are_summarised(tight, model):
    script(model, "Right.", aside=Reply("down", status=400))
    for text in ["it was a dark and stormy night", *[CHATTER] * 6]:
        await tight.chat(text)
        await tight.settle()
    assert turns_asked(model)[-1].turns[0]["text"] == "it was a dark and stormy night"


async def test_what_is_forgotten_reaches_neither_the_model_nor_the_summary(tight, model):
    script(model, "Right.", aside=echo)
    await tight.chat("My lawyer is called Zebulon.")
    await tight.chat("/forget lawyer Zebulon")
    model.requests.clear()
    for text in [CHATTER] * 6:
        await tight.chat(text)
        await tight.settle()
    conversation = await tight.get("/conversations/main")
    assert conversation["summary"] and "Zebulon" not in dumps(
        [conversation, *(r.text for r in model.requests)]
    )


async def test_text_from_outside_still_counts_as_such_once_summarised(tight, model):
    scenarios = []

    async def source(scenario):
        scenarios.append(scenario)
        return []

    tight.services.agent.toolbox.add(source)
    script(model, call("read_file", path="."), "Right.", aside="They chatted.")
    for text in [CHATTER] * 8:
        await tight.settle()
        await tight.chat(text)
    assert "tool" not in {turn["role"] for turn in turns_asked(model)[-1].turns}
    assert scenarios[-1].tainted and not scenarios[0].tainted


async def test_new_starts_afresh_and_keeps_the_transcript(jingu, model):
    for text in ("so it goes", "/new", "hello"):
        await jingu.chat(text)
    assert len(turns_asked(model)[-1].turns) == 1
    assert len(await jingu.items("/conversations/main/tasks")) == 2


async def test_a_fact_is_recalled_in_a_new_conversation_after_a_restart_until_forgotten(
    make_jingu, model, each_store
):
    jingu = await make_jingu(**model.settings(), **each_store)
    await jingu.chat("My dog is called Biscuit.", "first")
    await jingu.restart()
    await jingu.chat("What is my dog called?", "second")
    assert "Biscuit" in turns_asked(model)[-1].text
    await jingu.chat("/forget dog Biscuit", "second")
    await jingu.chat("What is my dog called?", "third")
    assert "Biscuit" not in turns_asked(model)[-1].text


async def test_the_strong_model_takes_over_for_a_while_when_asked_and_spend_shows_the_saving(
    make_jingu, model, clock
):
    prices = "openai:cheap-model=1/2,openai:strong-model=10/20"
    jingu = await make_jingu(**model.settings(), JINGU_LOCAL_PROVIDERS="none", JINGU_MODEL_PRICES=prices)
    script(model, "Hi.", call("use_strong_model"), "So.")
    for text in ("Analyse why hello is said.", "Hva bør jeg velge?", "and the other one?"):
        await jingu.chat(text)
    clock.advance(601)
    await jingu.chat("and the other one?")
    assert [r.model.split("-")[0] for r in turns_asked(model)] == [
        "cheap",
        "cheap",
        "strong",
        "strong",
        "cheap",
    ]
    assert (await jingu.get("/spend"))["today"]["saving"] > 0


async def test_a_private_conversation_reaches_only_the_local_model(make_jingu, model):
    with ModelServer() as local:
        both = {"JINGU_MODEL_CHEAP": "openai:far,local:near", "JINGU_MODEL_STRONG": "openai:far,local:near"}
        settings = model.settings() | local.settings("local") | both
        jingu = await make_jingu(**settings, JINGU_LOCAL_PROVIDERS="local", JINGU_CONTEXT_TOKENS=200)
        await jingu.publish("weather", WEATHER)
        script(local, call("skill_weather", city="Xanadu"), "Wet in Xanadu.", aside="Xanadu")
        for text in ("/private", "I live in Xanadu. Will it rain?", CHATTER, CHATTER, CHATTER):
            await jingu.chat(text)
            await jingu.settle()
        await jingu.chat("/private off")
        await jingu.chat("Where do I live?")
        await jingu.settle()
    assert "wet in Xanadu" in turns_asked(local)[1].text and turns_asked(model)
    assert not any("Xanadu" in request.text for request in model.requests)


async def test_the_owner_goes_ahead_of_background_tasks(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_LOCAL_PROVIDERS="none")
    script(model, lambda request: "Hi." if echo(request) == "Hello" else Reply(hang=True))
    for number in range(6):
        await jingu.services.agent.submit(Trigger(f"errand-{number}", "Work.", from_owner=False))
    await eventually(lambda: len(turns_asked(model)) == 2)
    assert (await jingu.chat("Hello"))["text"] == "Hi."


async def test_only_skills_that_suit_are_offered_and_a_follow_up_keeps_them(jingu, model):
    await jingu.publish("weather", WEATHER)
    await jingu.publish("work-weather", WEATHER, project="work")
    await jingu.publish("secret-weather", WEATHER, private=True)
    script(model, "Hello.", call("skill_weather", city="Oslo"), echo)
    await jingu.chat("Say hello.")
    assert (await jingu.chat("will it rain today?"))["text"] == "wet in Oslo"
    for text in ("and the day after?", "/project Work", "will it rain today?"):
        await jingu.chat(text)
    skills = [
        {name for name in offered(request) if name.startswith("skill_")} for request in turns_asked(model)
    ]
    assert skills == [set(), *[{"skill_weather"}] * 3, {"skill_weather", "skill_work-weather"}]


async def test_a_greeting_costs_one_call_of_under_2000_tokens_with_a_full_profile(jingu, model):
    for number in range(25):
        await jingu.post(
            "/memory",
            {"text": f"Always put the letters of club {number} in tray {number}.", "kind": "preference"},
        )
    await jingu.post("/memory", {"text": "Say hello to the porter.", "kind": "fact", "topics": "hello"})
    await jingu.publish("say-hello", WEATHER.replace("Weather forecast", "Say hello"))
    await jingu.settle()
    model.requests.clear()
    await jingu.chat("Say hello.")
    await jingu.settle()
    [hello] = model.requests
    assert 10 < hello.system.count("in tray") < 25
    # A real tokenizer counts about 14% more than the estimate.
    assert estimate_tokens(hello.text + dumps(hello.raw["tools"])) < 1700


async def test_no_stronger_model_is_offered_where_a_private_task_has_only_one(make_jingu, model):
    tiers = {"JINGU_MODEL_CHEAP": "openai:small,local:near", "JINGU_MODEL_STRONG": "openai:big,local:near"}
    settings = model.settings() | model.settings("local") | tiers
    jingu = await make_jingu(**settings, JINGU_LOCAL_PROVIDERS="local")
    script(model, "Hi.")
    for text in ("Hello", "/private", "Hello"):
        await jingu.chat(text)
    assert ["use_strong_model" in offered(request) for request in turns_asked(model)] == [True, False]


async def test_a_playbooks_body_loads_on_demand(jingu, model):
    markdown = "---\nname: standup\ndescription: Write the standup report.\n---\nBegin with blockers.\n"
    await jingu.call("PUT", "/skills/standup", {"markdown": markdown})
    script(model, call("load_playbook", name="standup"), echo)
    assert (await jingu.chat("My standup report, please."))["text"] == "Begin with blockers."
    first = dumps(turns_asked(model)[0].raw)
    assert "Write the standup report." in first and "blockers" not in first


async def test_of_many_optional_tools_the_model_finds_the_one_it_needs(jingu, model):
    for name in ("apples", "pears", "plums", "figs", "dates", "limes", "quinces"):
        add_tool(jingu, name, about=f"Counts {name}", optional=True, effect="read")
    script(
        model, call("find_tools", query="figs"), call("use_tool", name="figs", arguments={"text": "x"}), echo
    )
    assert (await jingu.chat("Have we any pears?"))["text"] == "figs did it"
    first, second, _ = turns_asked(model)
    assert offered(first) & {"pears", "figs", "limes"} == {"pears"} and "limes" in dumps(first.tools)
    assert 'figs: Counts figs\nArguments: {"type"' in echo(second)
