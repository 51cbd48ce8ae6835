"""The vendors' real SDKs, as a skill uses them, onto the `llm` call and on to the stand-in."""

import json

import anthropic
import httpx2
import openai
import pytest
from pydantic import BaseModel

from jingu.platform.context import CallContext
from jingu.sandbox.types import Answer, Failure
from jingu.skills.execution.replay import RecordedCalls
from jingu.skills.outside_calls.capabilities import Capabilities, Session
from jingu.skills.outside_calls.model_api import ENVIRONMENT, serving_models
from tests.standins.model_server import Reply

HELLO = [{"role": "user", "content": "Hello"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
PHOTO = {"media_type": "image/png", "data": "cGhvdG8="}
PHOTO_URL = "data:image/png;base64,cGhvdG8="


class Place(BaseModel):
    city: str


class Skill:
    """Both SDKs, set up from the environment, with their requests going to `serve`."""

    def __init__(self, serve):
        self.serve, self.requests = serve, 0
        transport = httpx2.MockTransport(self._send)
        self.openai = openai.AsyncOpenAI(http_client=httpx2.AsyncClient(transport=transport))
        self.anthropic = anthropic.AsyncAnthropic(http_client=httpx2.AsyncClient(transport=transport))

    async def _send(self, request):
        self.requests += 1
        args = {"method": request.method, "url": str(request.url), "headers": dict(request.headers)}
        value = (await serving_models(self.serve)("http", {**args, "data": request.content.decode()})).value
        return httpx2.Response(value["status"], headers=value["headers"], content=value["text"].encode())

    async def chat(self, messages=HELLO, **more):
        return await self.openai.chat.completions.create(**{"model": "gpt-4o", "messages": messages, **more})

    async def respond(self, input="Hello", **more):
        return await self.openai.responses.create(model="gpt-4o", input=input, **more)

    async def message(self, messages=HELLO, **more):
        return await self.anthropic.messages.create(model="claude", max_tokens=50, messages=messages, **more)


@pytest.fixture
def make_skill(make_models, server, monkeypatch):
    async def make(provider="openai", llm=True, private=False, **settings):
        models = await make_models(**{**server.settings(provider), **settings})
        for name, value in ENVIRONMENT.items():
            monkeypatch.setenv(name, value)
        record = {"name": "asker", "kind": "code", "permissions": {"llm": llm}, "private": private}
        capabilities, session = (
            Capabilities(models.platform, models, None),
            Session((record,), CallContext("owner", "skill", private=record["private"])),
        )
        skill = Skill(lambda capability, args: capabilities.serve(session, capability, args))
        skill.record, skill.calls = record, session.calls
        return skill

    return make


async def test_a_simple_request_is_the_call_that_ctx_llm_makes_and_a_written_case_fits_it(make_skill, server):
    async def ask_every_way():
        system = [{"role": "system", "content": "Be brief."}]
        chat = await skill.chat(system + HELLO, max_tokens=50, temperature=0, model="strong-model")
        response = await skill.respond(instructions="Be brief.", max_output_tokens=50)
        message = await skill.message(system="Be brief.")
        assert chat.usage.total_tokens > 0 and chat.choices[0].finish_reason == "stop"
        return [chat.choices[0].message.content, response.output_text, message.content[0].text]

    skill = await make_skill()
    server.script("你好")
    assert await ask_every_way() == ["你好"] * 3
    args = {"prompt": "Hello", "system": "Be brief.", "max_tokens": 50}
    assert [(c["capability"], c["args"], c["value"]) for c in skill.calls] == [("llm", args, "你好")] * 3
    assert [request.model for request in server.requests] == ["strong-model", "cheap-model", "cheap-model"]
    skill.serve = RecordedCalls(
        skill.record, {"calls": [{"capability": "llm", "args": args, "value": "Hi"}] * 3}, 9
    ).serve
    assert await ask_every_way() == ["Hi"] * 3 and len(server.requests) == 3


async def test_streams_and_parsed_answers(make_skill, server, provider):
    skill = await make_skill(provider)
    server.script('```json\n{"city": "Oslo"}\n```')
    chat, responses, messages = (
        skill.openai.chat.completions,
        skill.openai.responses,
        skill.anthropic.messages,
    )
    ways = [
        (chat, {"messages": HELLO, "response_format": Place}),
        (responses, {"input": "Hello", "text_format": Place}),
        (messages, {"messages": HELLO, "output_format": Place, "max_tokens": 50}),
    ]
    whole = [await api.parse(model="m", **given) for api, given in ways]
    streamed = []
    for (api, given), final in zip(ways, ("completion", "response", "message"), strict=True):
        async with api.stream(model="m", **given) as stream:
            streamed.append(await getattr(stream, f"get_final_{final}")())
    for first, second, third in (whole, streamed):
        parsed = [first.choices[0].message.parsed, second.output_parsed, third.parsed_output]
        assert parsed == [Place(city="Oslo")] * 3
    assert all("json_schema" in json.dumps(request.raw) for request in server.requests)
    server.script(Reply('Sure: {"a": 1}', usage=(11, 4)))
    options = {"stream_options": {"include_usage": True}, "response_format": {"type": "json_object"}}
    *chunks, last = [chunk async for chunk in await skill.chat(stream=True, **options)]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == '{"a":1}'
    assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (11, 4)


async def test_a_tool_loop_with_an_image_reaches_the_model_alike_from_each_api(make_skill, server, provider):
    skill = await make_skill(provider)
    call = Reply("Looking.", [("weather", {"city": "杭州"})], thinking="A tool is needed.")
    server.reply = lambda request: "Rain." if request.turns[-1]["role"] == "tool" else call

    tools = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
    turns = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": PHOTO_URL}}]}]
    async with skill.openai.chat.completions.stream(model="m", messages=turns, tools=tools) as stream:
        [choice] = (await stream.get_final_completion()).choices
    assert choice.finish_reason == "tool_calls"
    turns += [
        choice.message,
        {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "wet"},
    ]
    assert (await skill.chat(turns, tools=tools)).choices[0].message.content == "Rain."

    tools = [{"type": "function", "name": "weather", "parameters": CITY}]
    turns = [{"role": "user", "content": [{"type": "input_image", "image_url": PHOTO_URL}]}]
    async with skill.openai.responses.stream(
        model="m", input=turns, tools=tools, tool_choice="required"
    ) as s:
        output = (await s.get_final_response()).output
    turns += [*output, {"type": "function_call_output", "call_id": output[1].call_id, "output": "wet"}]
    assert (await skill.respond(turns, tools=tools)).output_text == "Rain."

    tools = [{"name": "weather", "input_schema": CITY}]
    turns = [{"role": "user", "content": [{"type": "image", "source": {"type": "base64", **PHOTO}}]}]
    forced = {"tools": tools, "tool_choice": {"type": "tool", "name": "weather"}}
    async with skill.anthropic.messages.stream(model="m", max_tokens=50, messages=turns, **forced) as stream:
        content = (await stream.get_final_message()).content
    result = {"type": "tool_result", "tool_use_id": content[1].id, "content": "wet"}
    turns += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    assert (await skill.message(turns, tools=tools)).content[0].text == "Rain."

    assert [request.force_tool for request in server.requests[::2]] == [None, "*", "weather"]
    for request in server.requests[1::2]:
        asked, said, told = request.turns
        assert (asked["images"], said["text"], told["text"]) == ([PHOTO], "Looking.", "wet")
        assert json.loads(said["calls"][0]["arguments"]) == {"city": "杭州"}
        assert "A tool is needed." in json.dumps(request.raw)


async def test_an_answer_that_ends_early_says_why(make_skill, server):
    skill = await make_skill()
    server.script(Reply("One. Two. Thr", stop="length"))
    assert (await skill.chat()).choices[0].finish_reason == "length"
    assert (await skill.respond()).incomplete_details.reason == "max_output_tokens"
    assert (await skill.message()).stop_reason == "max_tokens"
    stopped = await skill.message(stop_sequences=["Thr", " Two"])
    assert (stopped.content[0].text, stopped.stop_reason) == ("One.", "stop_sequence")
    for serve in (
        skill.serve,
        serving_models(RecordedCalls(skill.record, {"calls": skill.calls[:1]}, 9).serve),
    ):
        assert (await serve("llm", {"prompt": "Hello"})).value == "One. Two. Thr"


async def test_embeddings_come_from_the_owners_embedding_model(make_skill):
    skill = await make_skill(JINGU_EMBEDDINGS="openai:embedder")
    answer = await skill.openai.embeddings.create(model="text-embedding-3-small", input=["a", "bcd"])
    assert [row.embedding for row in answer.data] == [[1, 1], [1, 3]]


async def test_what_is_unsupported_or_malformed_is_a_400_that_says_so(make_skill, server):
    skill = await make_skill()
    with pytest.raises(openai.PermissionDeniedError, match="JINGU_EMBEDDINGS"):
        await skill.openai.embeddings.create(model="m", input="a")
    linked = [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]
    for request, words in [
        (skill.chat(n=2), "`n`"),
        (skill.chat(logprobs=True), "logprobs"),
        (skill.chat([{"role": "user", "content": linked}]), "base64"),
        (skill.chat([{"content": "Hello"}]), "lacks `role`"),
        (skill.chat([7]), "not of the shape"),
        (skill.chat([]), "no message"),
        (skill.chat([*HELLO, {"role": "tool", "tool_call_id": "a", "content": "x"}]), "answers no call"),
        (skill.chat(max_tokens="many"), "max_tokens"),
        (skill.chat(tool_choice={"type": "function", "function": {"name": "absent"}}), "absent"),
        (skill.respond(previous_response_id="resp_1"), "previous_response_id"),
        (skill.respond(tools=[{"type": "web_search"}]), "web_search"),
        (skill.openai.images.generate(prompt="A cat"), "/v1/images/generations"),
        (skill.message([*HELLO, {"role": "assistant", "content": "{"}]), "prefill"),
        (skill.message([{"role": "user", "content": [{"type": "document", "source": {}}]}]), "document"),
    ]:
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=words):
            await request
    assert server.requests == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"llm": False}, "Add `llm`"),
        ({"JINGU_DAILY_CAP_TOKENS": 0}, "JINGU_DAILY_CAP_TOKENS"),
        ({"private": True, "JINGU_LOCAL_PROVIDERS": "none"}, "only to a local model"),
        ({"OPENAI_API_KEY": "sk-wrong-key"}, "OPENAI_API_KEY"),
    ],
)
async def test_a_refusal_names_its_cause_and_is_not_retried(make_skill, settings, words):
    skill = await make_skill(**settings)
    for ask, error in ((skill.chat, openai.APIStatusError), (skill.message, anthropic.APIStatusError)):
        with pytest.raises(error, match=words):
            await ask()
    assert skill.requests == 2 and {call["error"]["cause"] for call in skill.calls} == {"environment"}


async def test_other_calls_and_fatal_answers_pass_through():
    fatal, seen = Answer(failure=Failure("skill", "TooManyCalls", "Too many."), fatal=True), []

    async def serve(capability, args):
        seen.append(capability)
        return fatal

    request = {
        "method": "POST",
        "url": "https://api.openai.com/v1/responses",
        "json": {"model": "m", "input": "Hi"},
    }
    for key in (ENVIRONMENT["OPENAI_API_KEY"], "the-skills-own"):
        assert (
            await serving_models(serve)("http", {**request, "headers": {"Authorization": f"Bearer {key}"}})
            is fatal
        )
    for url in (None, "http://[", "https://example.com/v1/responses"):
        assert await serving_models(serve)("http", {**request, "url": url}) is fatal
    assert seen == ["llm", *["http"] * 4]


ASKER = """
import asyncio

from anthropic import AsyncAnthropic
from openai import OpenAI


async def ask_claude(text):
    turns = [{"role": "user", "content": text}]
    async with AsyncAnthropic().messages.stream(model="claude", max_tokens=50, messages=turns) as stream:
        return await stream.get_final_text()


def run(text: str) -> list[str]:
    client = OpenAI(base_url="https://api.openai.com/v1")
    chat = client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": text}])
    return [chat.choices[0].message.content, asyncio.run(ask_claude(text))]
"""


async def test_a_published_skill_uses_both_sdks_unedited(make_jingu, shared_cache, server):
    jingu = await make_jingu(**server.settings(), **shared_cache)
    server.reply = lambda request: request.text.upper()
    await jingu.publish("asker", ASKER)
    refused = (await jingu.invoke("asker", text="hello"))["error"]
    assert refused["cause"] == "environment" and "Add `llm`" in refused["message"]
    await jingu.publish("asker", ASKER, permissions={"llm": True})
    run = await jingu.invoke("asker", text="hello")
    assert run.get("output") == ["HELLO", "HELLO"], run
    calls = (await jingu.get(f"/runs/{run['id']}"))["calls"]
    assert [(call["capability"], call["args"], call["value"]) for call in calls] == [
        ("llm", {"prompt": "hello"}, "HELLO"),
        ("llm", {"prompt": "hello", "max_tokens": 50}, "HELLO"),
    ]
    case = {"input": {"text": "hi"}, "expected": ["a", "b"]}
    case["calls"] = [
        {"capability": "llm", "args": {**call["args"], "prompt": "hi"}, "value": value}
        for call, value in zip(calls, case["expected"], strict=True)
    ]
    await jingu.publish("asker", f"# Asks twice.{ASKER}", permissions={"llm": True}, cases=[case])
    assert len(server.requests) == 2
