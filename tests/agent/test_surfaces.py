"""The same agent through Telegram, the terminal and the dashboard."""

import json

import pytest
from click.testing import CliRunner

from jingu.cli import main
from tests.agent.scripts import add_tool, call, echo, script, turns_asked
from tests.dashboard.visitor import Visitor
from tests.standins.model_server import Reply
from tests.support import eventually


@pytest.fixture
async def told(make_jingu, model, bot, monkeypatch):
    """Jingu on Telegram. `await told(words)` is the bot's first message that holds them."""
    monkeypatch.setattr("jingu.channels.telegram.channel.PACE_S", 0.01)

    async def find(words):
        return await eventually(lambda: next((sent for sent in bot.sent if words in sent.text), None))

    find.jingu = await make_jingu(background=True, **model.settings(), **bot.settings())
    return find


async def test_on_telegram_a_button_approves_and_the_task_goes_on(told, bot, model):
    calls = add_tool(told.jingu, "send")
    script(model, call("send", text="<b>*card*</b>"), "It is **sent**.")
    bot.say("Send the card.")
    card = await told("Approve this?")
    assert "<b>*card*</b>" in card.text and calls == []
    bot.press(card, "Approve")
    bot.press(card, "Approve")
    await told("It is sent.")
    assert calls == [{"text": "<b>*card*</b>"}]


async def test_on_telegram_typing_shows_and_cancel_gets_through(told, bot, model):
    script(model, Reply(hang=True))
    bot.say("Think for ever.")
    await eventually(lambda: bot.called("sendChatAction") and turns_asked(model))
    bot.say("/cancel")
    assert await told("Cancelled.")


async def test_a_sentence_that_begins_like_a_digest_command_reaches_the_agent(jingu, model):
    script(model, echo)
    for text in ("Adopt a dog or a cat?", "revert my edit to notes.txt"):
        assert (await jingu.chat(text))["text"] == text
    assert "no change to revert" in (await jingu.chat("revert"))["text"]


def test_the_terminal_streams_asks_and_exports(make_server, model, tmp_path):
    make_server(**model.settings())

    def jingu(*arguments, **options):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    script(model, call("shell", command="echo 猴王"), echo)
    assert '"command": "echo 猴王"' in jingu("chat", "Run", "it.")
    assert jingu("chat", input="approve\n").count("猴王") == 1
    (tmp_path / "gbk.txt").write_bytes("花果山水帘洞\x1b[2J".encode("gbk"))
    assert "花果山水帘洞" in (shown := jingu("chat", "-f", "gbk.txt", "Read.")) and "\x1b" not in shown
    turns = [json.loads(line) for line in jingu("conversations", "terminal", "--export").splitlines()]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "tool", "assistant", "user", "assistant"]
    script(model, call("send_file", path="uploads/gbk.txt"), "Here.")
    jingu("chat", "--save", "back", "Send it.")
    assert (tmp_path / "back/gbk.txt").read_bytes() == (tmp_path / "gbk.txt").read_bytes()
    assert jingu("persona", "-", input="Be terse.") == jingu("persona") == "Be terse.\n"


async def test_the_approvals_page_shows_the_whole_call_and_takes_the_answer(jingu, model):
    calls, text = add_tool(jingu, "send"), "x" * 9000 + "<script>END"
    script(model, call("send", text=text), "Sent.")
    await jingu.chat("Go.")
    owner = await Visitor(jingu).logged_in()
    assert text in (await owner.open("/approvals")).text
    page = await owner.submit("/approvals", "answer", choice="approve")
    await jingu.settle()
    assert "Nothing is waiting" in page.text and calls == [{"text": text}]


async def test_the_rest_reference_lists_every_route_and_runs_no_script(jingu):
    page = (await jingu.http.get("/docs")).text
    paths = (await jingu.http.get("/openapi.json")).json()["paths"]
    assert all(f" {path}</code>" in page for path in paths) and "<script" not in page
