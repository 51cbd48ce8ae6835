"""An owner with a chat, a clock that jumps from one due job to the next, and a model that knows each prompt."""

import json
from datetime import UTC, datetime

from jingu.platform.background.jobs import JOBS
from jingu.platform.clock import HOUR
from jingu.platform.messaging.messages import Incoming, Undelivered, as_text
from tests.agent.scripts import call

MONDAY = datetime(2027, 1, 4, 6, tzinfo=UTC).timestamp()
ROUTE = "chat:1"
_CUES = {
    "thought": "thinking while your owner is away",
    "deep": "reviewing your recent thoughts",
    "explore": "Look for what is new",
    "heartbeat": "Go through the owner's checklist",
    "nightly": "numbered fragments",
    "weekly": "weekly review in Markdown",
    "draft": "Write the draft",
    "brief": "Open the owner's morning brief",
    "loose": "Find the loose ends",
    "gate": "The assistant's own thought",
}


class Mind:
    """`replies` maps a kind of prompt to its answer, or to a function of the request."""

    def __init__(self, model):
        self.model, model.reply = model, self._reply
        self.replies = {
            "thought": thought(),
            "deep": thought(title="Overall"),
            "explore": "A new pump is out: https://example.org/pump\n\n**What to do:** Ask for a quote.",
            "heartbeat": silent,
            "brief": {"worth_sending": True},
            "loose": loose_ends,
            "nightly": {"notes": []},
            "weekly": "A good week. Next: rest.",
            "draft": "# Bread\n\nIt rises.",
            "chat": "OK",
        }

    def asked(self, *kinds):
        """The requests of these kinds; by default, all that routines and thinking made."""
        return [request for request in self.model.requests if kind_of(request) in (kinds or _CUES)]

    def _reply(self, request):
        reply = self.replies.get(kind_of(request), {})
        reply = reply(request) if callable(reply) else reply
        return json.dumps(reply) if isinstance(reply, dict) else reply


def silent(request, **given):
    return "Nothing." if request.turns[-1]["role"] == "tool" else call("stay_silent", **given)


def loose_ends(request):
    lines = request.turns[0]["text"].splitlines()[1:]
    cues = {"put_off": "later", "undecided": "wonder"}
    return {kind: [n for n, line in enumerate(lines, 1) if cue in line] for kind, cue in cues.items()}


def kind_of(request):
    opening = request.system + request.turns[0]["text"]
    return next((kind for kind, cue in _CUES.items() if cue in opening), "chat" if request.tools else "other")


def thought(**given):
    usual = {"title": "Pumps", "thought": "Heat pumps pay off.", "action": "Get a quote.", "worth": 2}
    return {**usual, "tags": ["Heat Pumps"], **given}


class Chat:
    name, interactive = "chat", True

    def __init__(self, clock):
        self.clock, self.sent, self.down = clock, [], False

    def owner_chats(self):
        return ["1"]

    def parts(self, message):
        return 1

    async def send(self, chat, message, part):
        if self.down:
            raise Undelivered("The chat is away.")
        self.sent.append((self.clock.now(), as_text(message)))
        return str(len(self.sent))

    async def typing(self, chat):
        pass

    def status(self):
        return "ok"


class Home:
    def __init__(self, jingu):
        self.jingu, self.clock, self.chat = jingu, jingu.clock, Chat(jingu.clock)
        self.platform.outbox.attach(self.chat)

    @property
    def platform(self):
        return self.jingu.services.platform

    def texts(self, having=""):
        return [text for _, text in self.chat.sent if having in text]

    def times(self, having, shown="%a %H:%M"):
        zone = self.platform.zone
        return [
            f"{datetime.fromtimestamp(at, zone):{shown}}" for at, text in self.chat.sent if having in text
        ]

    async def restart(self, down_s=0, **settings):
        await self.jingu.stop()
        self.clock.advance(down_s)
        await self.jingu.start(**settings)
        self.platform.outbox.attach(self.chat)

    async def set(self, *on, status=None, **choices):
        body = {"switches": dict.fromkeys(on, True), **choices}
        return await self.jingu.call("PATCH", "/routines", body, status=status)

    async def say(self, text, chat="1", **more):
        """Writes through the channel, and returns the last thing that Jingu sent."""
        await self.jingu.services.agent.receive(
            Incoming(self.clock.new_id(), "chat", chat, "7", text, **more)
        )
        await self.jingu.settle()
        return self.texts()[-1]

    async def ask(self, text):
        return await self.jingu.post("/thoughts/questions", {"text": text})

    async def thoughts(self):
        """The oldest first."""
        return (await self.jingu.items("/thoughts?limit=200"))[::-1]

    async def live(self, hours):
        """Lets time pass as a running server would see it."""
        end = self.clock.now() + hours * HOUR
        while True:
            # The agent's work too, or the clock would jump while it is under way.
            await self.jingu.settle()
            jobs = await self.platform.store.find(JOBS, order="due", limit=1)
            if not jobs or jobs[0]["due"] >= end:
                break
            self.clock.advance(max(0, jobs[0]["due"] - self.clock.now()) + 0.01)
        self.clock.advance(max(0, end - self.clock.now()))
        await self.jingu.settle()
