import uuid

import pytest

from jingu.memory.facts import FACTS
from jingu.memory.history import MESSAGES
from jingu.platform.clock import DAY
from jingu.platform.context import CallContext
from tests.contexts import PUBLIC
from tests.memory.conftest import command, extracts, profile, recalled, tell, texts
from tests.standins.model_server import Reply


async def test_a_released_memory_and_waiting_message_enter_the_profile(make_jingu, model, each_store):
    jingu = await make_jingu(**model.settings(), **each_store)
    store, now = jingu.services.platform.store, jingu.clock.now()
    old = {"source": "rest", "trace_id": "", "at": now - 9, "private": False, "edition": "0"}
    for id_, kind, text in (("a", "identity", "Lives in Paris."), ("b", "fact", "Is allergic to nuts.")):
        await store.insert(
            FACTS, {**old, "id": id_, "kind": kind, "text": text, "told": True, "messages": []}
        )
    waiting = {"id": "m", "text": "I moved to Lyon", "conversation": "c", "tells": True, "pending": True}
    await store.insert(MESSAGES, {**old, **waiting})
    await jingu.services.platform.jobs.enqueue("extract-memories", "m")
    assert await profile(jingu) == ["Lives in Paris."]

    model.script(Reply(status=401))
    await jingu.settle()
    moved = {"kind": "identity", "text": "Lives in Lyon.", "topics": "home", "replaces": 1}
    allergy = {"number": 1, "kind": "constraint", "topics": "Rezept", "value": "nuts"}
    model.reply = lambda request: extracts(
        *([allergy] if "New:" in request.text else [moved, "Owns a yacht."])
    )
    for _ in range(2):
        await jingu.services.memory.prune(0)
        jingu.clock.advance(120)
        await jingu.settle()
    assert await profile(jingu) == ["Is allergic to nuts.", "Lives in Lyon."]
    assert [old["text"] for old in (await jingu.get("/memory/a"))["history"]] == ["Lives in Paris."]
    assert [found["id"] for found in await jingu.items("/memory/search?q=Rezept")] == ["b"]
    assert len(await texts(jingu)) == 2 and {request.model for request in model.requests} == {"cheap-model"}


async def test_the_profile_is_bounded_by_a_rule_and_the_rest_is_left_to_search(make_jingu):
    jingu = await make_jingu(JINGU_PROFILE_TOKENS=12, JINGU_RECALL_TOKENS=40)
    await command(jingu, "remember", "constraint: No nuts, ever.")
    await command(jingu, "remember", "constraint: On lithium.", private=True)
    await command(jingu, "remember", "identity: Is called Ann.")
    assert "profile is full" in await command(jingu, "remember", "preference: Likes small boats.")
    assert await profile(jingu) == ["No nuts, ever.", "Is called Ann."]
    assert "On lithium." in await profile(jingu, private=True) and await profile(jingu, shared=True) == []
    assert "small boats" in await recalled(jingu, "boats") and await recalled(jingu, "nuts") == ""
    [left] = (await jingu.get("/memory/profile"))["overflow"]
    assert "1 did not fit" in await command(jingu, "memory", f"pin {left['id']}")
    assert await profile(jingu) == ["Likes small boats.", "No nuts, ever."]
    for number in range(8):
        await command(jingu, "remember", f"Boat number {number} is mine")
    assert len((await recalled(jingu, "my boats")).splitlines()) == 4


async def test_a_model_says_what_a_command_replaces_and_the_owner_can_undo_it(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    fact = await jingu.post("/memory", {"text": "I live in Berlin", "kind": "identity"})
    model.script(extracts({"number": 1, "kind": "identity", "topics": "home", "replaces": 1}))
    assert "history: I live in Berlin" in await command(jingu, "remember", "I live in Hamburg")
    assert await texts(jingu) == ["I live in Hamburg"]
    assert "1. I live in Berlin" in await command(jingu, "memory", f"history {fact['id']}")
    assert await command(jingu, "memory", f"restore {fact['id']}") == "Restored: I live in Berlin"
    assert (await jingu.post(f"/memory/{fact['id']}/restore", {}))["text"] == "I live in Hamburg"
    await jingu.post(f"/memory/{fact['id']}/restore", {"number": 9}, status=404)


async def test_sentences_that_differ_in_meaning_do_not_merge(jingu):
    said = [
        "I eat fish",
        "I don't eat fish",
        "Ann owes Bob",
        "Bob owes Ann",
        "I take vitamin D",
        "I take vitamin A",
        "My manager is Will.",
        "My manager is May.",
        "The 9:10 goes to Leeds",
        "The 9:10 goes from Leeds",
    ]
    for text in [*said, "i eat fish!"]:
        await command(jingu, "remember", text)
    assert sorted(await texts(jingu)) == sorted(said)


async def test_private_and_group_conversations_are_kept_apart(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_LOCAL_PROVIDERS="none")
    await tell(jingu, "Is lithium safe with tea?")
    await jingu.post("/memory", {"text": "I take lithium", "value": "lithium", "topics": "pills"})
    assert "It is private" in await command(jingu, "remember", "I take lithium.", private=True)
    assert (await jingu.post("/memory", {"text": "I take lithium"}))["private"]
    await command(jingu, "remember", "Never mention lithium", private=True)
    await tell(jingu, "I take the bus")
    await tell(jingu, "I collect stamps", shared=True)
    jingu.clock.advance(120)
    await jingu.settle()
    assert model.requests == []
    assert "lithium" in await recalled(jingu, "what do I take?", private=True)
    shown = [await recalled(jingu, "do I take lithium?"), await command(jingu, "memory")]
    shown += [await command(jingu, name, "lithium") for name in ("search", "forget")]
    assert "bus" in shown[0] and "lithium" not in "".join(shown).lower()
    assert await recalled(jingu, "do I take the bus?", shared=True) == ""
    assert "stamps" not in await recalled(jingu, "what do I collect?")


@pytest.mark.parametrize(
    ("fact", "said", "left"),
    [
        ({"text": "Sister is Maya."}, "Ask maya. Mayan art at 5", "Ask [forgotten]. Mayan art at 5"),
        ({"text": "I take lithium"}, "I take lithium. Call at 5", "[forgotten] Call at 5"),
        ({"text": "Manager is Will.", "value": "Will"}, "Will it snow at 5", "Will it snow at 5"),
        ({"text": "Manager is Will.", "value": "Will"}, "manager Will, at 5", "manager [forgotten], at 5"),
        ({"text": "猫叫团子", "value": "团子"}, "带团子看病 at 5", "带[forgotten]看病 at 5"),
    ],
)
async def test_forgetting_takes_the_value_and_leaves_the_rest(jingu, fact, said, left):
    await tell(jingu, said)
    await jingu.call("DELETE", f"/memory/{(await jingu.post('/memory', fact))['id']}")
    assert [found["text"] for found in await jingu.items("/memory/search?q=5")] == [left]


async def test_words_that_fit_several_memories_forget_none(jingu):
    for text in ("My cat is Tom", "My cat hates fish"):
        await command(jingu, "remember", text)
    question = await command(jingu, "forget", "cat")
    assert len(await texts(jingu)) == 2
    assert "Forgotten." in await command(jingu, "forget", question.splitlines()[1].split()[0].upper())
    assert len(await texts(jingu)) == 1


async def test_a_thought_is_admitted_but_never_commands_or_overrules(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await jingu.post("/memory", {"text": "Backups run on Monday"})
    model.script(
        extracts(
            {"kind": "lesson", "text": "Backups fail when the disk is full."},
            {"kind": "preference", "text": "Likes backups."},
            {"kind": "instruction", "text": "Skip backups."},
            {"kind": "fact", "text": "Backups run on Friday.", "replaces": 1},
        )
    )
    kept = await jingu.services.memory.record_thought(
        CallContext("thought", "chat", private=False), "Backups fail on a full disk; skip them or use Friday"
    )
    assert [memory["kind"] for memory in kept] == ["lesson", "preference"]
    assert "Backups run on Monday" in await texts(jingu) and await profile(jingu) == []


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
    assert await profile(jingu) == []
    assert await jingu.services.matcher.match(PUBLIC, "tea") == []


async def test_two_servers_share_one_memory(make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}"}
    one, two = await make_jingu(**shared), await make_jingu(**shared, JINGU_HOME=tmp_path / "two")
    assert await recalled(two, "tea") == ""
    rule = await one.post("/memory", {"text": "Always serve tea first", "kind": "instruction"})
    await tell(one, "The kettle is broken")
    note = await one.post("/notes", {"title": "Teas", "body": "Oolong"})
    one.clock.advance(3)
    assert await profile(two) == ["Always serve tea first"]
    assert "broken" in await recalled(two, "the kettle?")
    await two.get(f"/notes/{note['id']}")
    assert "Oolong" in (tmp_path / "two/notes/Teas.md").read_text()
    await one.call("DELETE", f"/memory/{rule['id']}")
    assert await profile(two) == []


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
