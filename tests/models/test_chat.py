"""Both SDKs against the stand-in."""

import json

import pytest

from jingu.platform.errors import Invalid
from jingu.platform.models import ModelError, settings
from tests.contexts import PUBLIC
from tests.standins.model_server import KEY, Reply

HELLO = [{"role": "user", "text": "Hello"}]
WEATHER = {
    "name": "weather",
    "description": "Today's weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
CLOCK = {"name": "clock", "description": "The time.", "parameters": {}}


@pytest.fixture(params=["compatible", "responses", "anthropic"])
def provider(request, server, monkeypatch):
    """For `responses`, the stand-in has the address of OpenAI itself."""
    if request.param == "responses":
        monkeypatch.setitem(settings._VENDOR_URLS, "openai", server.url)
        server.imitates = "openai"
    return "anthropic" if request.param == "anthropic" else "openai"


class Screen(list):
    async def __call__(self, piece):
        self.append(piece)


@pytest.fixture(params=["whole", "streamed"])
def screen(request):
    return Screen() if request.param == "streamed" else None


async def test_an_answer_comes_with_its_model_and_tokens(models, server, provider, screen):
    server.script(Reply("你好, and good morning", usage=(120, 7), cached=100))
    answer = await models.chat(PUBLIC, "strong", "Be brief.", HELLO, max_tokens=50, on_text=screen)
    assert (answer.text, answer.stop) == ("你好, and good morning", "end")
    assert answer.model == f"{provider}:strong-model"
    assert (answer.input_tokens, answer.output_tokens, answer.cost) == (120, 7, None)
    [request] = server.requests
    assert (request.system, request.turns, request.max_tokens) == ("Be brief.", HELLO, 50)
    assert screen is None or (len(screen) > 1 and "".join(screen) == answer.text)


async def test_a_tool_loop_goes_round_with_the_thinking_sent_back(models, server, screen):
    calls = [("weather", {"city": "杭州"}), ("clock", {})]
    server.script(Reply("Looking.", calls, thinking="Two tools are needed."), "Rain at noon.")
    options = {"tools": [WEATHER, CLOCK], "on_text": screen}
    first = await models.chat(PUBLIC, "cheap", "", HELLO, **options)
    assert first.stop == "tools"
    assert [(call["name"], json.loads(call["arguments"])) for call in first.calls] == calls
    results = [{"role": "tool", "call_id": c["id"], "text": f"of {c['name']}"} for c in first.calls]
    turns = json.loads(json.dumps([*HELLO, first.turn(), *results]))
    assert (await models.chat(PUBLIC, "cheap", "", turns, **options)).text == "Rain at noon."
    assert server.requests[1].turns[2:] == results
    assert "Two tools are needed." in json.dumps(server.requests[1].raw)
    await models.chat(PUBLIC, "strong", "", turns, **options)
    assert "Two tools are needed." not in json.dumps(server.requests[2].raw)


async def test_a_cancelled_or_trimmed_conversation_is_mended(models, server):
    calls = [
        {"id": "functions.weather:0" * 4, "name": "weather", "arguments": '{"city": '},
        {"id": "b", "name": "weather", "arguments": '{"city": "\\ud800"}'},
    ]
    turns = [
        {"role": "tool", "call_id": "gone", "text": "an orphan"},
        {"role": "assistant", "text": " ", "calls": calls},
        {"role": "user", "text": "Stop that."},
        {"role": "tool", "call_id": calls[0]["id"], "text": "rain"},
        {"role": "assistant", "text": ""},
        {"role": "assistant", "text": "Stopped."},
    ]
    await models.chat(PUBLIC, "cheap", "", turns, tools=[WEATHER])
    seen = server.requests[0].turns
    assert [turn["role"] for turn in seen] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "user",
        "assistant",
        "user",
    ]
    assert (seen[2]["text"], seen[4]["text"]) == ("rain", "Stop that.")


async def test_images_reach_the_model_from_the_user_and_from_tools(models, server):
    photo, chart = ({"media_type": "image/png", "data": data} for data in ("cGhvdG8=", "Y2hhcnQ="))
    turns = [
        {"role": "user", "text": "", "images": [photo]},
        {"role": "assistant", "text": "", "calls": [{"id": "a", "name": "clock", "arguments": "{}"}]},
        {"role": "tool", "call_id": "a", "text": "", "images": [chart]},
    ]
    await models.chat(PUBLIC, "cheap", "", turns, tools=[CLOCK])
    assert [image for turn in server.requests[0].turns for image in turn.get("images", ())] == [photo, chart]


async def test_secrets_and_unencodable_text_never_reach_the_model(models, server):
    models.platform.mask.add("hunter2-hunter2")
    call = {"id": "a", "name": "clock", "arguments": '{"key": "hunter2-hunter2"}'}
    turns = [
        {"role": "user", "text": f"{KEY} \ud800 \0"},
        {"role": "assistant", "text": "", "calls": [call]},
        {"role": "tool", "call_id": "a", "text": "hunter2-hunter2"},
    ]
    await models.chat(PUBLIC, "cheap", KEY, turns, tools=[{**CLOCK, "description": KEY}])
    sent = json.dumps(server.requests[0].raw)
    assert KEY not in sent and "hunter2" not in sent
    assert server.requests[0].turns[0]["text"] == "[secret] \\ud800 \\x00"


async def test_a_call_that_was_cut_short_or_declined_is_not_handed_on(models, server, provider, screen):
    stops = {"openai": ("length", "content_filter"), "anthropic": ("max_tokens", "refusal")}[provider]
    for theirs, ours in zip(stops, ("length", "refusal"), strict=True):
        server.script(Reply("So", [("weather", '{"city": "Ha')], stop=theirs))
        answer = await models.chat(PUBLIC, "cheap", "", HELLO, tools=[WEATHER], on_text=screen)
        assert (answer.stop, answer.calls) == (ours, [])


async def test_an_unknown_stop_reason_is_a_failure(models, server):
    server.script(Reply("x", [("clock", {})], stop="schema_enforcement_failed"))
    with pytest.raises(ModelError, match="schema_enforcement_failed"):
        await models.chat(PUBLIC, "cheap", "", HELLO, tools=[CLOCK])


async def test_a_web_page_in_place_of_an_answer_points_at_the_base_url(models, server, provider):
    server.script(Reply(body="<html>Welcome</html>"))
    with pytest.raises(ModelError, match=f"{provider.upper()}_BASE_URL"):
        await models.ask(PUBLIC, "cheap", "", "Hello")


async def test_a_stream_that_breaks_off_is_not_repeated(models, server):
    server.script(Reply("word " * 20, cut=True))
    screen = Screen()
    with pytest.raises(ModelError, match="broke off"):
        await models.chat(PUBLIC, "cheap", "", HELLO, on_text=screen)
    assert len(screen) > 0 and len(server.requests) == 1


async def test_the_callers_own_error_is_not_taken_for_the_models(models):
    async def fail(piece):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        await models.chat(PUBLIC, "cheap", "", HELLO, on_text=fail)
    assert (await models.spend.today())["reserved_tokens"] == 0


async def test_impossible_requests_are_refused_before_any_call(models, server):
    for options in ({"max_tokens": 0}, {"force_tool": "weather"}):
        with pytest.raises(Invalid):
            await models.chat(PUBLIC, "cheap", "", HELLO, **options)
    assert server.requests == []


async def test_think_tags_are_left_out(models, server, screen):
    server.script("\n<think>Is it {1}?</think>\n\nIt is <think>two</think>.")
    answer = await models.chat(PUBLIC, "cheap", "", HELLO, on_text=screen)
    assert answer.text == "It is <think>two</think>."
    assert screen is None or "".join(screen) == answer.text


async def test_a_model_that_thinks_its_cap_away_gets_room_from_then_on(models, server, screen):
    server.thinking_tokens = 500
    for _ in range(2):
        assert (await models.chat(PUBLIC, "cheap", "", HELLO, max_tokens=20, on_text=screen)).text == "OK"
    assert [request.max_tokens > 500 for request in server.requests] == [False, True, True]


async def test_a_context_too_small_for_more_thinking_leaves_the_model_usable(models, server):
    server.thinking_tokens = 500
    server.reply = lambda request: (
        Reply("past the context", status=400) if request.max_tokens > 2000 else "OK"
    )
    assert (await models.ask(PUBLIC, "cheap", "", "Hello", max_tokens=20)).stop == "length"
    assert (await models.ask(PUBLIC, "cheap", "", "Hello", max_tokens=1000)).text == "OK"


async def test_missing_usage_is_estimated(models, server, screen):
    server.reports_usage = False
    server.script("word " * 80)
    answer = await models.chat(PUBLIC, "cheap", "rule " * 160, HELLO, on_text=screen)
    assert 200 <= answer.input_tokens < 220 and answer.output_tokens == 100
    assert (await models.spend.calls()).items[0]["estimated"]


@pytest.mark.parametrize(
    ("provider", "field", "status", "options"),
    [
        ("openai", "max_tokens", 400, {}),
        ("openai", "response_format", 500, {"json": True}),
        ("openai", "stream_options", 422, {"on_text": Screen()}),
        ("openai", "tool_choice", 400, {"tools": [CLOCK], "force_tool": "clock"}),
        ("anthropic", "tool_choice", 400, {"tools": [CLOCK], "force_tool": "clock"}),
        ("anthropic", "cache_control", 400, {"tools": [CLOCK]}),
    ],
)
async def test_a_refused_field_is_sent_only_once(models, server, field, status, options):
    server.refuses = {field: status}
    for _ in range(2):
        assert (await models.chat(PUBLIC, "cheap", "", HELLO, max_tokens=9, **options)).text == "OK"
    assert len(server.refused) == 1
    assert [request.max_tokens for request in server.requests] == [9, 9]


@pytest.mark.parametrize("provider", ["openai"])
async def test_a_guess_at_a_quirk_that_did_not_help_is_forgotten(models, server):
    server.script(Reply("too long", status=400), Reply("too long", status=400), "{}")
    with pytest.raises(ModelError, match="too long"):
        await models.chat(PUBLIC, "cheap", "", HELLO, json=True)
    await models.chat(PUBLIC, "cheap", "", HELLO, json=True)
    assert server.requests[-1].raw["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize("provider", ["openai"])
async def test_a_server_that_ignores_the_cap_gets_it_by_the_other_name(models, server):
    server.script("word " * 400)
    for _ in range(2):
        await models.ask(PUBLIC, "cheap", "", "Hello", max_tokens=10)
    assert server.requests[0].raw["max_tokens"] == server.requests[1].raw["max_completion_tokens"] == 10


@pytest.mark.parametrize("provider", ["openai"])
async def test_reasoning_is_turned_off_only_where_it_rules_out_tools(models, server):
    server.script(Reply("Function tools with reasoning_effort are not supported", status=400), "OK")
    for tools in ([CLOCK], [], [CLOCK]):
        await models.chat(PUBLIC, "cheap", "", HELLO, tools=tools)
    assert [request.raw.get("reasoning_effort") for request in server.requests] == [
        None,
        "none",
        None,
        "none",
    ]


async def test_a_tool_can_be_forced(models, server):
    server.calls_only_when_forced = True
    server.script(Reply(calls=[("clock", {})]))
    answer = await models.chat(PUBLIC, "cheap", "", HELLO, tools=[WEATHER, CLOCK], force_tool="clock")
    assert [call["name"] for call in answer.calls] == ["clock"]


@pytest.mark.parametrize("provider", ["openai"])
@pytest.mark.parametrize(
    ("text", "forced", "cities"),
    [
        ('<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>' * 2, None, ["Oslo"] * 2),
        ('{"name": "weather", "parameters": {"city": "Oslo"}}', None, ["Oslo"]),
        ('Here: {"city": "Oslo"}', "weather", ["Oslo"]),
        ('The page says {"name": "weather", "arguments": {"city": "Oslo"}}', None, []),
        ('{"name": "shell", "arguments": {}}', None, []),
    ],
)
async def test_a_call_written_as_the_whole_reply_counts_as_one(models, server, text, forced, cities):
    server.script(text)
    answer = await models.chat(PUBLIC, "cheap", "", HELLO, tools=[WEATHER], force_tool=forced)
    assert [json.loads(call["arguments"])["city"] for call in answer.calls] == cities
    assert len({call["id"] for call in answer.calls}) == len(cities)
