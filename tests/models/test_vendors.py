"""What particular services refuse or do silently, and the typed `ask_for`."""

import json
from dataclasses import dataclass, field

import pytest

from jingu.platform.context import CallContext
from jingu.platform.models import BadAnswer, ModelError
from tests.contexts import PUBLIC
from tests.standins.model_server import Reply

CLOCK = {"name": "clock", "description": "The time.", "parameters": {}}
HELLO = [{"role": "user", "text": "Hello"}]
openai_only = pytest.mark.parametrize("provider", ["openai"])


async def after_a_call(models, turns, system="", tier="cheap", tools=(CLOCK,)):
    answer = await models.chat(PUBLIC, tier, system, turns, tools=list(tools))
    return [
        *turns,
        answer.turn(),
        *({"role": "tool", "call_id": c["id"], "text": "noon"} for c in answer.calls),
    ]


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_signed_thinking_goes_back_only_after_the_prompt_that_it_was_signed_for(models, server):
    server.reply = lambda request: Reply("", [("clock", {})], thinking=f"thought {len(server.requests)}")

    def thoughts():
        blocks = [block for message in server.requests[-1].raw["messages"] for block in message["content"]]
        return [block["thinking"] for block in blocks if block["type"] == "thinking"]

    turns = await after_a_call(models, await after_a_call(models, HELLO))
    await after_a_call(models, turns)
    assert thoughts() == ["thought 1", "thought 2"]
    await after_a_call(models, [*turns[:2], {**turns[2], "text": "shortened"}, *turns[3:]])
    assert thoughts() == ["thought 1"]
    await after_a_call(models, turns, tools=[CLOCK, {**CLOCK, "name": "unlocked"}])
    assert thoughts() == []
    await after_a_call(models, await after_a_call(models, turns, "Changed."), "Changed.")
    assert thoughts() == ["thought 6"] and server.refused == []


@openai_only
@pytest.mark.parametrize(("service", "proof"), [("deepseek", "thinking"), ("gemini", "signature")])
async def test_reasoning_goes_back_and_another_models_calls_are_accepted_too(models, server, service, proof):
    server.imitates = service
    server.script(Reply("", [("clock", {})], **{proof: "my own"}))
    turns = await after_a_call(models, await after_a_call(models, HELLO))
    assert "my own" in json.dumps(server.requests[-1].raw) and server.refused == []
    await after_a_call(models, await after_a_call(models, turns, tier="strong"), tier="strong")
    assert json.dumps(server.requests[-1].raw).count("my own") == 1 and len(server.refused) == 1


@openai_only
async def test_a_gateway_to_openai_gets_room_to_reason_and_responses_for_tools(models, server):
    server.imitates, server.thinking_tokens = "openai", 2000
    assert (await models.ask(PUBLIC, "cheap", "", "Hello")).text == "OK"
    server.script(Reply(calls=[("ping", {})]))
    assert [(check["error"], check["called_tool"]) for check in await models.check()] == [("", True)] * 2
    assert "input" in server.requests[-1].raw


@openai_only
async def test_a_prompt_that_ollama_cut_is_an_error_with_the_remedy(models, server):
    server.imitates = "ollama"
    for fits in ("the owner said " * 1000, "-" * 30_000):
        assert (await models.ask(PUBLIC, "cheap", "", fits)).text == "OK"
    with pytest.raises(ModelError, match=r"only 2,050 tokens.*OLLAMA_CONTEXT_LENGTH"):
        await models.ask(PUBLIC, "cheap", "", "the owner said " * 1200)


async def test_tuples_and_any_parameter_name_work_in_tools(models, server):
    pair = {"type": "array", "prefixItems": [{"type": "number"}, {"type": "string"}]}
    members = {"城市": {"type": "string"}, "at": {"anyOf": [pair, {"type": "array"}]}}
    tool = {**CLOCK, "parameters": {"properties": members, "required": ["城市"]}}
    server.reply = lambda r: Reply(
        "", [("clock", {r.tools[0]["parameters"]["required"][0]: "杭州", "at": [1, "a"]})]
    )
    turns = await after_a_call(models, await after_a_call(models, HELLO, tools=[tool]), tools=[tool])
    assert json.loads(turns[1]["calls"][0]["arguments"]) == {"城市": "杭州", "at": [1, "a"]}
    request = server.requests[1]
    assert "城市" in request.tools[0]["description"] and "城市" in tool["parameters"]["properties"]
    assert list(json.loads(request.turns[1]["calls"][0]["arguments"])) == list(
        request.tools[0]["parameters"]["properties"]
    )


@openai_only
async def test_the_check_finds_a_model_that_refuses_tools_or_does_not_call_them(models, server):
    assert [(check["ok"], check["called_tool"]) for check in await models.check()] == [(True, False)] * 2
    server.refuses = {"tools": 400}
    assert all("tools" in check["error"] for check in await models.check())


@dataclass
class Verdict:
    title: str
    scores: list[int] = field(default_factory=list)
    worth: int = 1


async def test_a_typed_answer_uses_structured_output_and_is_asked_for_once_more(models, server):
    async def ask(*replies):
        server.requests.clear()
        server.script(*replies)
        return await models.ask_for(
            CallContext("owner", "judge", private=False), Verdict, "cheap", "Judge.", "Hello"
        )

    assert await ask("```json\n{'title': 'Fine', 'scores': ['2'],}\n```") == Verdict("Fine", [2])
    [request] = server.requests
    assert "json_schema" in json.dumps(request.raw.get("response_format") or request.raw["output_config"])
    assert await ask('{"worth": 2}', '{"title": "Fine"}') == Verdict("Fine")
    assert "title: Field required" in server.requests[1].turns[-1]["text"]
    assert await ask('{"title": "Fine", "scores": [1, "x"], "worth": "much"}') == Verdict("Fine", [1])
    cut = Reply('{"title": "Fi', stop="length" if request.provider == "openai" else "max_tokens")
    for reply in ("Sorry.", '{"title": 3}', cut):
        with pytest.raises(BadAnswer):
            await ask(reply)
        assert len(server.requests) == 2


@openai_only
async def test_a_server_without_json_schemas_gets_json_mode_and_the_schema_in_words(models, server):
    server.reply = lambda r: (
        Reply(status=500) if "json_schema" in r.raw["response_format"] else '{"title": "Fine"}'
    )
    for _ in range(2):
        assert await models.ask_for(
            CallContext("owner", "judge", private=False), Verdict, "cheap", "", "Hello"
        ) == Verdict("Fine")
    assert [r.raw["response_format"]["type"] for r in server.requests] == [
        "json_schema",
        *["json_object"] * 2,
    ]
    assert '"scores"' in server.requests[-1].system
