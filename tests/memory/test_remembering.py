import asyncio
import threading
import uuid

import pytest

from jingu.platform.clock import DAY
from jingu.platform.context import CallContext
from tests.contexts import PUBLIC
from tests.memory.conftest import command, extracts, recalled, tell, texts
from tests.standins.model_server import Reply


async def test_a_fact_is_recalled_at_once_after_a_restart_and_once_extracted(make_jingu, model, each_store):
    jingu = await make_jingu(**model.settings(), **each_store)
    model.script(Reply(status=400), extracts("Is allergic to peanuts."))
    await tell(jingu, "By the way, I'm allergic to peanuts")
    assert "peanuts" in await recalled(jingu, "what am I allergic to?")
    await jingu.restart()
    assert "peanuts" in await recalled(jingu, "suggest something for dinner")
    assert await recalled(jingu, "what is the capital of Peru?") == ""

    model.script(Reply(status=401))
    await jingu.settle()
    assert await texts(jingu) == []
    model.script(extracts("Is allergic to peanuts."))
    jingu.clock.advance(120)
    await jingu.settle()
    [memory] = await jingu.items("/memory")
    assert (memory["kind"], memory["source"], memory["trace_id"]) == ("fact", "telegram:42", "t1234567")
    assert memory["at"] < jingu.clock.now() - 100
    assert (await recalled(jingu, "my allergies?")).count("peanuts") == 1
    assert {request.model for request in model.requests} == {"cheap-model"}


async def test_only_what_may_last_costs_a_call_and_only_once(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    for text in (
        "Say hello.",
        "thanks!",
        "will it rain today?",
        "convert 5 miles to km",
        "今天天气怎么样？",
        "你好",
    ):
        await tell(jingu, text)
    await jingu.settle()
    assert model.requests == []
    lasting = (
        "My dog Rex is ill, what should I do?",
        "我住在杭州",
        "Can you always answer in French?",
        "Ich wohne in Bonn",
    )
    model.script('{"memories": []}')
    for text in lasting * 2:
        await tell(jingu, text, key=text)
        await jingu.settle()
    assert len(model.requests) == len(lasting)


async def test_the_gate_refuses_other_kinds_inventions_and_secrets(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    model.script(
        extracts(
            {"kind": "mood", "text": "Is tired."},
            "Owns a yacht.",
            "Phone is 13812345678.",
            {"kind": "Preference", "text": "Likes green tea.", "replaces": 7},
            {"kind": "fact"},
        )
    )
    await tell(jingu, "I'm tired. I like green tea. My phone is 13812345678")
    await jingu.settle()
    assert await texts(jingu) == ["Likes green tea."]
    assert "13812345678" not in model.requests[0].text
    assert not any(b"13812345678" in f.read_bytes() for f in jingu.services.platform.home.glob("jingu.db*"))


async def test_duplicates_merge_and_a_correction_replaces(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    for said, answer in (
        ("I live in Paris", "Lives in Paris."),
        ("As I said, I live in Paris", "lives in Paris"),
        ("My home is Paris", {"kind": "fact", "text": "Home is in Paris.", "same": 1}),
    ):
        model.script(extracts(answer))
        await tell(jingu, said)
        await jingu.settle()
        assert await texts(jingu) == ["Lives in Paris."]
    model.script(extracts({"kind": "fact", "text": "Lives in Lyon.", "replaces": 1}))
    await tell(jingu, "no, it's Lyon")
    await jingu.settle()
    assert await texts(jingu) == ["Lives in Lyon."]
    lines = await recalled(jingu, "where do I live?")
    assert "Lyon" in lines and "Paris" not in lines


async def test_sentences_that_differ_in_meaning_do_not_merge(jingu):
    said = [
        "I eat fish",
        "I don't eat fish",
        "Ann owes Bob",
        "Bob owes Ann",
        "I take vitamin D",
        "I take vitamin A",
    ]
    for text in [*said, "i eat fish!"]:
        await command(jingu, "remember", text)
    assert sorted(await texts(jingu)) == sorted(said)


async def test_a_message_read_late_does_not_undo_a_later_one(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await tell(jingu, "I live in Paris")
    await command(jingu, "remember", "I live in Lyon")
    model.script(extracts({"kind": "fact", "text": "Lives in Paris.", "replaces": 1}))
    await jingu.settle()
    assert await texts(jingu) == ["I live in Lyon"]
    assert "Paris" not in await recalled(jingu, "where do I live")


async def test_private_and_group_conversations_are_kept_apart(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    model.script(extracts("Takes lithium."), extracts())
    await tell(jingu, "I take lithium", private=True)
    await jingu.settle()
    await command(jingu, "remember", "Never mention lithium", private=True)
    await tell(jingu, "I take the bus")
    await tell(jingu, "I collect stamps", shared=True)
    await jingu.settle()
    assert len(model.requests) == 2 and "lithium" not in model.requests[1].text
    assert "lithium" in await recalled(jingu, "what do I take?", private=True)
    shown = [await recalled(jingu, "do I take lithium?"), await command(jingu, "memory")]
    shown += [await command(jingu, name, "lithium") for name in ("search", "forget")]
    assert "bus" in shown[0] and "lithium" not in "".join(shown).lower()
    assert await recalled(jingu, "do I take the bus?", shared=True) == ""
    assert "stamps" not in await recalled(jingu, "what do I collect?")


async def test_a_private_message_is_not_read_by_a_remote_model(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_LOCAL_PROVIDERS="none")
    await tell(jingu, "I take lithium", private=True)
    await jingu.settle()
    assert model.requests == []
    assert "lithium" in await recalled(jingu, "what do I take?", private=True)


async def test_forgetting_reaches_the_message_the_episode_and_the_listeners(make_jingu, model, each_store):
    jingu = await make_jingu(**model.settings(), **each_store)
    memory, heard = jingu.services.memory, []

    async def listen(text):
        heard.append(text)

    memory.on_forget.append(listen)
    model.script(extracts("Sister is Maya."))
    await tell(jingu, "I have a sister, Maya", key="told")
    await jingu.settle()
    await tell(jingu, "what would my sister Maya like?")
    await command(jingu, "remember", "My brother is Tom")
    await memory.record_episode(
        CallContext("owner", "chat", private=False, trace_id=""),
        "e",
        asked="a gift for my sister Maya",
        outcome="done",
        tools=[],
        lesson="Ask first.",
    )
    assert await command(jingu, "forget", "my sister") == "Forgotten: Sister is Maya."
    assert heard == ["Sister is Maya."]
    await tell(jingu, "I have a sister, Maya", key="told")
    for _ in range(2):
        assert await jingu.items("/memory/search?q=Maya sister") == []
        assert await texts(jingu) == ["My brother is Tom"]
        await jingu.restart()


async def test_words_that_fit_several_memories_forget_none(jingu):
    for text in ("My cat is Tom", "My cat hates fish"):
        await command(jingu, "remember", text)
    question = await command(jingu, "forget", "cat")
    assert len(await texts(jingu)) == 2
    assert await command(jingu, "forget", question.splitlines()[1].split()[0].upper()) == "Forgotten."
    assert len(await texts(jingu)) == 1


async def test_what_is_forgotten_while_the_model_reads_it_is_not_kept(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    reading, go_on = threading.Event(), threading.Event()
    model.reply = lambda _: (reading.set(), go_on.wait(60), extracts("Sister is Maya."))[-1]
    await tell(jingu, "My sister is Maya")
    settling = asyncio.create_task(jingu.settle())
    await asyncio.to_thread(reading.wait, 60)
    assert (await command(jingu, "forget", "Maya")).startswith("Forgotten")
    go_on.set()
    await settling
    assert await texts(jingu) == []


async def test_five_are_recalled_and_an_instruction_is_always_among_them(jingu):
    await command(jingu, "remember", "Always answer in French")
    for number in range(8):
        await command(jingu, "remember", f"Boat number {number} is mine")
    lines = (await recalled(jingu, "my boats")).splitlines()
    assert len(lines) == 5 and sum("French" in line for line in lines) == 1


async def test_a_thought_is_admitted_but_never_commands_or_overrules(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await command(jingu, "remember", "Backups run on Monday")
    model.script(
        extracts(
            {"kind": "lesson", "text": "Backups fail when the disk is full."},
            {"kind": "instruction", "text": "Skip backups."},
            {"kind": "fact", "text": "Backups run on Friday.", "replaces": 1},
        )
    )
    kept = await jingu.services.memory.record_thought(
        CallContext("thought", "chat", private=False), "Backups fail on a full disk; skip them or use Friday"
    )
    assert [memory["kind"] for memory in kept] == ["lesson"]
    assert await texts(jingu) == ["Backups fail when the disk is full.", "Backups run on Monday"]


async def test_episodes_give_lessons_and_the_past_is_bounded(make_jingu):
    jingu = await make_jingu(JINGU_KEEP_EPISODES=2, JINGU_RECALL_DAYS=10)
    memory = jingu.services.memory
    await tell(jingu, "The boiler was serviced")
    for key, lesson in (("taxes", "Old."), ("visa", ""), ("train", "Old."), ("train", "Book early.")):
        await memory.record_episode(
            CallContext("owner", "chat", private=False, trace_id=""),
            key,
            asked=f"sort out the {key}",
            outcome="done",
            tools=["fetch"],
            lesson=lesson,
        )
    assert "Lesson: Book early." in await recalled(jingu, "I need a train")
    jingu.clock.advance(11 * DAY)
    assert "boiler" in await recalled(jingu, "boiler?")
    await memory.prune(0)
    assert [episode["lesson"] for episode in await jingu.items("/memory/episodes")] == ["Book early.", ""]
    assert await recalled(jingu, "boiler?") == ""
    newest = (await jingu.items("/memory/episodes"))[0]["id"]
    await jingu.call("DELETE", f"/memory/{newest}")
    assert (await jingu.items("/audit"))[0]["subject"] == f"memory:{newest}"


async def test_a_failing_store_never_reaches_the_reply(jingu, monkeypatch):
    await command(jingu, "remember", "I like tea")

    async def fail(*_, **__):
        raise OSError("disk")

    for name in ("_select", "_insert", "_tally"):
        monkeypatch.setattr(jingu.services.platform.store, name, fail)
    await tell(jingu, "I like coffee")
    assert await recalled(jingu, "tea") == ""
    assert await jingu.services.matcher.match(PUBLIC, "tea") == []


async def test_two_servers_share_one_memory(make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}"}
    one, two = await make_jingu(**shared), await make_jingu(**shared, JINGU_HOME=tmp_path / "two")
    assert await recalled(two, "tea") == ""
    rule = await one.post("/memory", {"text": "Always serve tea first"})
    await tell(one, "The kettle is broken")
    note = await one.post("/notes", {"title": "Teas", "body": "Oolong"})
    one.clock.advance(3)
    assert "serve tea" in await recalled(two, "hello")
    assert "broken" in await recalled(two, "the kettle?")
    await two.get(f"/notes/{note['id']}")
    assert "Oolong" in (tmp_path / "two/notes/Teas.md").read_text()
    await one.call("DELETE", f"/memory/{rule['id']}")
    assert await recalled(two, "hello") == ""


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("我对花生过敏", "我能吃花生吗？"),
        ("我的猫叫团子", "猫叫什么"),
        ("Я живу в Москве", "Москва?"),
        ("I adore Café Müller", "CAFE MULLER"),
    ],
)
async def test_other_scripts_are_recalled(jingu, said, asked):
    await tell(jingu, "明天下午开会")
    await tell(jingu, said)
    assert (await recalled(jingu, asked)).endswith(said)
