from datetime import datetime
from zoneinfo import ZoneInfo

from jingu.platform.clock import Clock
from jingu.platform.messaging.messages import Incoming, as_text

NEW_YORK = ZoneInfo("America/New_York")
POSTER = """
    def run(url: str, ctx) -> int:
        status = ctx.http.post(url, json={}).status
        assert status == 200
        return status
"""


def at(text, zone=NEW_YORK):
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


class StillClock(Clock):
    """Stands where it is put, so that a slow machine changes nothing."""

    moment = at("2027-01-04 08:00")

    def now(self):
        return self.moment

    def advance(self, seconds):
        self.moment += seconds

    def set(self, moment):
        self.moment = at(moment) if isinstance(moment, str) else moment


class Phone:
    """A chat channel that keeps what it is sent."""

    name, interactive = "phone", True

    def __init__(self):
        self.sent, self._said = [], 0

    @property
    def texts(self):
        return [text for _, text in self.sent]

    async def say(self, jingu, text, chat="owner", **more):
        self._said += 1
        await jingu.services.agent.receive(Incoming(str(self._said), self.name, chat, "owner", text, **more))
        await jingu.settle()
        return self.texts[-1]

    def owner_chats(self):
        return ["owner"]

    def parts(self, message):
        return 1

    async def send(self, chat, message, part):
        self.sent.append((chat, as_text(message)))
        return str(len(self.sent))

    async def typing(self, chat):
        pass

    def status(self):
        return "ok"


async def add(jingu, when, status=201, **members):
    return await jingu.post("/triggers", {"when": when, **members}, status=status)


async def firings(jingu, trigger):
    """Oldest first."""
    return (await jingu.items(f"/triggers/{trigger['id']}/firings?limit=1000"))[::-1]


async def later(jingu, *steps):
    """Moves the clock on by each number of seconds, or to each local time, and does what is due."""
    for step in steps:
        jingu.clock.set(step) if isinstance(step, str) else jingu.clock.advance(step)
        await jingu.settle()
