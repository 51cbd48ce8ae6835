"""Jingu as the targets have it: on SQLite, with Telegram and one remote provider. Both are stand-ins."""

import json
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.measuring.servers import Jingu
from tests.standins.model_server import ModelServer, Reply
from tests.standins.telegram import BotApi
from tests.support import wait_for

ANSWER = "Certainly. Here is a short answer, which is about as long as most are."
PATIENCE_S = 120
CALL = "Please call "
MESSAGES = (
    "Say hello.",
    "I prefer short answers, and I live in Lyon.",
    "What is a good name for a grey cat?",
    "The boiler was serviced on 3 March and it cost 140 euros.",
    "How long do I boil an egg?",
    "Compare renting a flat with buying one, over ten years.",
    "明天上午提醒我什么比较好？",
    "Thanks!",
    "Translate 'the parcel has arrived' into French.",
    "When was the boiler serviced?",
)


def reply(request):
    """A model that answers at once. It calls a tool when a message is made by `calling`."""
    if not request.tools:
        return "{}" if "json" in request.text.lower() else ANSWER
    last = request.turns[-1]
    if last["role"] == "tool":
        return f"It gave: {last['text'][:200]}"
    if CALL in last["text"]:
        name, _, arguments = last["text"].rpartition(CALL)[2].partition(" with ")
        return Reply(calls=[(name, json.JSONDecoder().raw_decode(arguments)[0])])
    return ANSWER


def calling(tool, **arguments):
    return f"{CALL}{tool} with {json.dumps(arguments)}"


def jingu_for(bench, model, bot, provider="openai", extra="", **settings):
    remote = {"JINGU_LOCAL_PROVIDERS": "none", "JINGU_DAILY_CAP_TOKENS": 10**12}
    given = {**model.settings(provider), **remote, **bot.settings(), **settings}
    return Jingu(bench.python(extra), bench.folder(), **given)


def until_polling(bot, polls=0):
    wait_for(lambda: len(bot.called("getUpdates")) > polls, PATIENCE_S)


class Scenario(NamedTuple):
    jingu: Jingu
    model: ModelServer
    bot: BotApi

    def told(self, words, since):
        """The first message on Telegram after the first `since` that has these words."""
        return wait_for(
            lambda: next((sent for sent in self.bot.sent[since:] if words in sent.text), None), PATIENCE_S
        )

    def tell(self, text, expecting=ANSWER, **fields):
        since = len(self.bot.sent)
        self.bot.say(text, **fields)
        return self.told(expecting, since)


@contextmanager
def scenario(bench, provider="openai", extra="", **settings):
    with (
        ModelServer(reply) as model,
        BotApi() as bot,
        jingu_for(bench, model, bot, provider, extra, **settings) as jingu,
    ):
        until_polling(bot)
        yield Scenario(jingu, model, bot)
