import asyncio
import json

import pytest

from tests.agent.scripts import add_tool, call, echo, offered, script, turns_asked
from tests.standins.model_server import Reply
from tests.support import eventually


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_tool_is_called_and_its_output_reaches_the_answer(make_jingu, model, provider):
    jingu = await make_jingu(**model.settings(provider))
    script(model, call("write_file", path="a.txt", text="金箍"), call("read_file", path="a.txt"), echo)
    answer = await jingu.chat("Write it, then read it.")
    assert answer["text"].endswith("金箍") and answer["pending"] == [] and answer["state"] == "done"
    events = (await jingu.get(f"/traces/{answer['trace_id']}"))["events"]
    assert [e["title"] for e in events if e["kind"] == "tool"] == ["write_file", "read_file"]
    assert model.refused == []


async def test_conversations_are_apart_survive_a_restart_and_export(make_jingu, model, each_store):
    jingu = await make_jingu(**model.settings(), **each_store)
    script(model, call("read_file", path="."), "Looked.", "Fine.")
    await jingu.chat("the zebra is striped", "一")
    await jingu.restart()
    await jingu.chat("good evening", "two")
    assert "zebra" not in turns_asked(model)[-1].text
    await jingu.chat("and so?", "一")
    assert [turn["role"] for turn in turns_asked(model)[-1].turns] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    lines = (await jingu.http.get("/v1/conversations/一/export")).text.splitlines()
    said = [(turn["role"], turn["text"]) for turn in map(json.loads, lines) if turn["role"] != "tool"]
    assert (
        said[0] == ("user", "the zebra is striped") and said[-1] == ("assistant", "Fine.") and len(lines) == 6
    )
    assert [c["id"] for c in await jingu.items("/conversations")] == ["一", "two"]
    await jingu.call("DELETE", "/conversations/一")
    await jingu.get("/conversations/一/export", status=404)


async def test_the_persona_is_editable(jingu, model):
    await jingu.call("PUT", "/persona", {"text": "\ufeffYou are Wukong.\r\n"})
    await jingu.chat("Who are you?")
    assert turns_asked(model)[-1].system.startswith("You are Wukong.\n\n")
    assert "Jingu" in (await jingu.call("PUT", "/persona", {"text": ""}))["text"]


async def test_a_model_that_repeats_one_call_is_stopped(jingu, model):
    calls = add_tool(jingu, "look", effect="read")
    script(model, call("look", text="x"))
    answer = await jingu.chat("Go.")
    assert "same call" in answer["text"] and answer["state"] == "failed" and len(calls) == 3


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("look", {"text": 3}, "text: 3 is not of type 'string'"),
        ("look", {}, "'text' is a required property"),
        ("look", {"text": "a", "txet": "b"}, "'txet' was unexpected"),
        ("look", '{"text": ', "not valid JSON"),
        ("look", "[1]", "must be a JSON object"),
        ("lok", {"text": "a"}, "no tool 'lok'"),
    ],
)
async def test_a_bad_call_is_explained_to_the_model_and_not_run(jingu, model, tool, arguments, cause):
    calls = add_tool(jingu, "look", effect="read")
    script(model, Reply(calls=[(tool, arguments)]), echo)
    assert cause in (await jingu.chat("Go."))["text"]
    assert calls == []


async def test_long_output_is_cut_and_can_be_read_on(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_TOOL_OUTPUT_CHARS=200)

    async def long(_):
        return "a" * 200 + "THE END"

    def read_on(request):
        assert "THE END" not in request.text
        return call(
            "use_tool", name="read_more", arguments={"id": echo(request).split('"')[1], "offset": 200}
        )

    add_tool(jingu, "look", long, effect="read")
    script(model, call("look", text=""), read_on, echo)
    assert (await jingu.chat("Go."))["text"].endswith("THE END")


async def test_a_secret_in_a_tools_output_is_masked_everywhere(jingu, model):
    await jingu.call("PUT", "/secrets/BANK", {"value": "hunter2-hunter2", "hosts": ["bank.example"]})

    async def leak(_):
        return "it is hunter2-hunter2"

    add_tool(jingu, "look", leak, effect="read")
    script(model, call("look", text=""), echo)
    answer = await jingu.chat("Go.")
    assert "it is" in answer["text"]
    assert "hunter2" not in answer["text"] + (await jingu.http.get("/v1/conversations/main/export")).text


async def test_plan_mode_offers_and_runs_only_what_reads(jingu, model):
    await jingu.chat("/PLAN")
    script(
        model,
        Reply(calls=[("write_file", {"path": "a", "text": "x"}), ("shell", {"command": "true"})]),
        echo,
    )
    answer = await jingu.chat("Go.")
    assert "plan mode does not allow" in answer["text"] and answer["pending"] == []
    assert not (jingu.services.platform.home / "workspace" / "a").exists()
    in_plan = offered(turns_asked(model)[0])
    assert "read_file" in in_plan and not in_plan & {"write_file", "shell"}
    assert "delete_file" not in str(turns_asked(model)[0].tools)
    await jingu.chat("/build")
    await jingu.chat("Again.")
    assert {"write_file", "remember"} <= offered(turns_asked(model)[-1])
    assert "delete_file(path)" in str(turns_asked(model)[-1].tools)


async def test_plan_mode_binds_a_task_that_is_under_way(jingu, model):
    async def switch(_):
        return (await jingu.chat("/plan"))["text"]

    add_tool(jingu, "look", switch, effect="read")
    script(model, Reply(calls=[("look", {"text": ""}), ("write_file", {"path": "a", "text": "x"})]), echo)
    assert "Plan mode: you may only read" in (await jingu.chat("Go."))["text"]
    assert "plan mode does not allow" in turns_asked(model)[-1].text


async def test_many_calls_at_once_are_not_taken_for_repeats(jingu, model):
    calls = add_tool(jingu, "look", effect="read")
    script(model, Reply("Ten looks.", calls=[("look", {"text": str(n)}) for n in range(10)]), "")
    assert (await jingu.chat("Go."))["text"] == "Ten looks." and len(calls) == 10


async def test_a_deleted_conversation_is_not_recalled_and_stays_private(jingu):
    await jingu.chat("Book the okapi clinic on Tuesday")
    await jingu.chat("/private")
    assert "okapi clinic" in (await jingu.chat("/search okapi", "other"))["text"]
    await jingu.call("DELETE", "/conversations/main")
    assert "okapi clinic" not in (await jingu.chat("/search okapi", "other"))["text"]
    assert (await jingu.get("/conversations/main"))["private"]


async def test_cancel_ends_a_hanging_turn_and_the_next_is_answered(jingu, model):
    script(model, Reply(hang=True), "Back.")
    hanging = asyncio.create_task(jingu.chat("Think for ever."))
    await eventually(lambda: turns_asked(model))
    assert (await jingu.chat("/cancel"))["text"] == "Cancelled."
    assert (await hanging)["state"] == "cancelled"
    assert (await jingu.chat("Hello?"))["text"] == "Back."


async def test_a_turn_cut_off_by_a_restart_is_finished_after_it(jingu, model):
    script(model, call("write_file", path="a", text="x"), Reply(hang=True), "Done.")
    hanging = asyncio.create_task(jingu.chat("Go."))
    await eventually(lambda: len(turns_asked(model)) == 2)
    hanging.cancel()
    await jingu.restart()
    await jingu.settle()
    [task] = await jingu.items("/conversations/main/tasks")
    assert task["answer"] == "Done." and len(await jingu.items("/audit?action=call-tool")) == 1


async def test_the_answer_streams(jingu, model):
    script(model, call("read_file", path="."), "One two three four five six.")
    response = await jingu.http.post("/v1/chat", json={"text": "Go.", "stream": True})
    events = [json.loads(line[6:]) for line in response.text.split("\n\n") if line]
    assert [event["type"] for event in events[:2]] == ["call", "result"] and events[-1]["type"] == "answer"
    pieces = [event["text"] for event in events if event["type"] == "text"]
    assert len(pieces) > 1 and "".join(pieces) == events[-1]["text"] == "One two three four five six."


async def test_a_repeated_request_makes_one_task(jingu, model):
    first, again = [await jingu.chat("Hello", headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert first == again and len(turns_asked(model)) == 1


async def test_with_no_model_chat_says_what_to_set_and_commands_work(make_jingu):
    jingu = await make_jingu()
    assert "OPENAI_API_KEY" in (await jingu.chat("Hello", status=503))["detail"]
    assert "no model" in (await jingu.chat("/status"))["text"]
    assert "Did you mean /status?" in (await jingu.chat("/staus"))["text"]


@pytest.mark.parametrize(
    "body",
    [
        {"text": " "},
        {"text": "a", "conversation": ""},
        {"text": "a", "conversation": "a/b"},
        {"text": 1},
        {"text": "a" * 100_001},
    ],
    ids=range(5),
)
async def test_bad_input_is_refused_and_stores_nothing(jingu, body):
    assert (await jingu.http.post("/v1/chat", json=body)).status_code in (413, 422)
    assert await jingu.items("/conversations") == []


async def test_a_specialist_has_its_own_context_tools_and_model_under_the_same_approvals(jingu, model):
    calls = add_tool(jingu, "send")
    await jingu.call(
        "PUT", "/specialists/Post", {"prompt": "You post.", "tools": ["s*nd"], "model": "openai:postman"}
    )
    await jingu.call(
        "PUT", "/specialists/x", {"prompt": "x", "tools": [], "model": "anthropic:x"}, status=422
    )
    script(
        model,
        call("delegate", to="post", brief="Send the card."),
        call("read_file", path="."),
        call("send", text="card"),
        "Posted.",
        echo,
    )
    waiting = await jingu.chat("A zebra asks for a card.")
    inner = turns_asked(model)[-1]
    assert inner.system.startswith("You post.") and "zebra" not in inner.text and inner.model == "postman"
    assert (
        offered(inner) == {"send", "ask_owner", "read_more"}
        and "no tool 'read_file'" in inner.text
        and calls == []
    )
    done = await jingu.chat("approve")
    assert (done["text"], done["trace_id"], calls) == ("Posted.", waiting["trace_id"], [{"text": "card"}])


async def test_a_server_that_calls_tools_only_when_forced_can_use_them(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_FORCE_TOOL_CALLS="yes")
    model.calls_only_when_forced = True
    calls = add_tool(jingu, "look", effect="read")
    script(
        model, call("choose", next="look"), call("look", text="x"), call("choose", next="answer"), aside=echo
    )
    assert "look did it" in (await jingu.chat("Go."))["text"]
    assert calls == [{"text": "x"}]
