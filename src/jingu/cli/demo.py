"""`jingu demo`: the whole loop, through the real parts, in a throwaway data folder."""

from __future__ import annotations

import asyncio
import tempfile
import time
from typing import TYPE_CHECKING, Any

import click

from jingu.cli import views
from jingu.cli.common import emit_json, json_option, program, say, working
from jingu.platform.context import CallContext
from jingu.platform.errors import JinguError
from jingu.platform.messaging.messages import Incoming, Message, as_text
from jingu.platform.settings import Environment
from jingu.platform.values import show

if TYPE_CHECKING:
    from jingu.services import Services
    from jingu.skills.records import Run

NAME = "shipping"
SOURCE = '''\
def run(total: float) -> float:
    """Shipping costs 4.90, and is free from a total of 50."""
    if total > 50:
        return 0.0
    return 4.9
'''
EXAMPLES = ((10, 4.9), (49.99, 4.9), (80, 0))


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """Watch a skill answer wrongly, get fixed, and be reverted.

    It needs no key and no server, and neither reads your settings nor touches your data.

    \b
    Example:
      jingu demo
    """
    started, story = time.monotonic(), _Story(quiet=as_json)
    with tempfile.TemporaryDirectory(prefix="jingu-demo-") as home:
        asyncio.run(story.tell(Environment({"JINGU_HOME": home})))
    seconds = time.monotonic() - started
    if as_json:
        emit_json({"steps": story.steps, "seconds": round(seconds, 2)})
    else:
        say(f"\nThat took {seconds:.1f} s, with no model. Nothing was kept.", "bold")
        say(f"Next: {program()} serve, then {program()} push FILE.py")


class _Terminal:
    """The channel through which the demo's owner is reached, where Telegram would be."""

    name, interactive = "terminal", True

    def __init__(self) -> None:
        self.received: list[Message] = []

    def owner_chats(self) -> list[str]:
        return ["owner"]

    def parts(self, message: Message) -> int:
        return 1

    async def send(self, chat: str, message: Message, part: int) -> str:
        self.received.append(message)
        return str(len(self.received))

    async def typing(self, chat: str) -> None:
        """Does nothing, since a terminal has no typing indicator."""

    def status(self) -> str:
        return "ok"


class _Story:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self.steps: list[dict[str, Any]] = []

    async def tell(self, env: Environment) -> None:
        from jingu.app import open_services

        async with open_services(env, background=False) as services:
            await self._fail_and_mend(services)
            await self._report_and_revert(services)

    async def _fail_and_mend(self, services: Services) -> None:
        library = services.library
        self._step("You publish a Python function as a skill, with three examples.")
        cases = [{"input": {"total": total}, "expected": cost} for total, cost in EXAMPLES]
        await library.publisher.publish(NAME, {"source": SOURCE, "cases": cases}, actor="owner")
        self._show(SOURCE, "cyan")
        self._show(",  ".join(f"{total} -> {cost}" for total, cost in EXAMPLES))

        self._step("You call it, and it answers wrongly: an order of 50 should ship free.")
        run = await self._call(services, version=1, output=4.9)

        self._step("You say what it should have answered.")
        self._show("$ jingu feedback last wrong --expected 0", "dim")
        await library.feedback.give(run["id"], {"ok": False, "expected": 0}, actor="owner", trusted=True)

        self._step("With no further word from you, it is rewritten and tested, and the fix goes live.")
        with working("Repairing"):
            await services.settle()
        changes = (await services.improver.changes.page(skill=NAME)).items
        self._expect(
            [c["state"] for c in changes] == ["trial"], "one change on trial", [c["reason"] for c in changes]
        )
        self._show(f"The gate's checks: {', '.join(c['name'] for c in changes[0]['evidence']['checks'])}.")
        await self._call(services, version=2, output=0)

    async def _report_and_revert(self, services: Services) -> None:
        self._step("Within the hour, the digest tells you what changed and why.")
        services.platform.outbox.attach(terminal := _Terminal())
        sent = await services.digests.send()
        self._expect(sent["sent"] and "`>=`" in sent["text"], "a digest that shows the fix", sent)
        for card in terminal.received[0]["cards"]:
            for block in card["blocks"]:
                for line in block["text"].split("\n"):
                    self._show(f"| {line}", "bold" if block["style"] == "title" else None)
            if card["buttons"]:
                self._show("| " + " ".join(f"[{button['label']}]" for button in card["buttons"]), "cyan")

        self._step('You reply "revert".')
        reply = await services.replies.handle(Incoming("1", terminal.name, "owner", "owner", "revert"))
        self._show(f"| {as_text(reply) if reply else ''}")
        states = [change["state"] for change in (await services.improver.changes.page(skill=NAME)).items]
        self._expect(states == ["reverted"], "the change to be reverted", states)

        self._step("The next call runs the old version. Jingu tries again, and the old version stays.")
        with working("Trying again"):
            await services.settle()
            await services.improver.improve(NAME)
        await self._call(services, version=1, output=4.9)

    async def _call(self, services: Services, *, version: int, output: float) -> Run:
        run = await services.library.invoker.invoke(
            CallContext("owner", "skill", private=False), NAME, {"total": 50}
        )
        self._show(f"$ jingu run {NAME} total=50", "dim")
        self._show(f"{views.outcome(run)}  (version {run['version']})")
        came = (run["version"], run.get("output", run.get("error")))
        self._expect(came == (version, output), f"{output} from version {version}", came)
        return run

    def _step(self, title: str) -> None:
        self.steps.append({"title": title, "shown": []})
        if not self._quiet:
            say(f"\n{len(self.steps)}. {title}", "bold")

    def _show(self, text: str, style: str | None = None) -> None:
        for line in text.removesuffix("\n").split("\n"):
            self.steps[-1]["shown"].append(line)
            if not self._quiet:
                say(f"   {line}", style)

    def _expect(self, holds: bool, wanted: str, got: object) -> None:
        if not holds:
            raise JinguError(
                f"The demo failed at step {len(self.steps)}: it expected {wanted}, and got {show(got, 600)}. "
                "`jingu doctor` may say why."
            )
