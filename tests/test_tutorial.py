"""Every command in the README and the tutorial, typed into one shell as it is written there.

Only the ports differ. A `text` block holds what the command before it must print, and `# fails` marks a failure.
"""

import difflib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.improver.scripts import Script, edit
from tests.standins import bookshop
from tests.standins.model_server import Reply
from tests.support import ROOT, free_port, wait_for

# These install from an index. CI does that in scripts/check-install, and in scripts/_env, which both scripts use.
INSTALLING = {
    "scripts/start",
    "scripts/test",
    "python3 -m venv .venv",
    ". .venv/bin/activate",
    "pip install .",
}
OLD = '        price = card.select_one("span.price").get_text()'
NEW = '        price = card.select_one("span.price, span.amount").get_text()'


def steps(page):
    """Returns each command of a page, with the lines that it is shown to print."""
    found = []
    for language, block in re.findall(
        r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL
    ):
        assert language in ("sh", "text"), f"nothing would check this block of {page.name}: {block}"
        if language == "sh":
            found += [(line, []) for line in block.splitlines()]
        else:
            found[-1][1].extend(block.splitlines())
    return found


class Terminal:
    """One bash, in a checkout where Jingu is installed already."""

    def __init__(self, checkout, settings):
        programs, self.port = Path(sys.executable).parent, free_port()
        (checkout / ".venv").mkdir()
        (checkout / ".venv/bin").symlink_to(programs)
        self.printed, self.background = checkout.with_name("printed"), checkout.with_name("background")
        self.background.touch()
        self.bash = subprocess.Popen(
            ["bash"],
            cwd=checkout,
            env={**os.environ, **settings, "PATH": f"{programs}:{os.environ['PATH']}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def follow(self, page):
        """Yields each command once it has run, with what it printed."""
        for line, shown in steps(page):
            command, _, comment = (part.strip() for part in line.partition(" # "))
            if command in INSTALLING:
                continue
            status, printed = self._type(command)
            assert status == (1 if comment == "fails" else 0), f"{command}\n{printed}"
            assert all(part.strip() in printed for part in shown), f"{command}\n{printed}"
            yield command, printed

    def _type(self, command):
        command = command.replace("8001", str(self.port)).replace("jingu serve", "jingu serve --port 0")
        output = f">>'{self.background}'" if command.endswith("&") else f">'{self.printed}'"
        print(f"{{ {command}\n}} </dev/null {output} 2>&1; echo $?", file=self.bash.stdin, flush=True)
        status = int(self.bash.stdout.readline())
        if "jingu serve" in command:
            wait_for(lambda: "Jingu is serving" in self.background.read_text(), 180)
        elif "http.server" in command:
            wait_for(self._shop_listens)
        return status, "" if command.endswith("&") else self.printed.read_text()

    def _shop_listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def terminal(tmp_path, shared_cache, model):
    shutil.copytree(ROOT / "examples", tmp_path / "checkout/examples")
    opened = Terminal(tmp_path / "checkout", {**shared_cache, **model.settings()})
    with opened.bash:
        yield opened
        with suppress(ProcessLookupError):
            os.killpg(opened.bash.pid, signal.SIGKILL)


def test_the_readme(terminal):
    assert list(terminal.follow(ROOT / "README.md"))


def answer(request):
    """Plays the model that `init` tries, the prompt's model and the agent."""
    tools, last = [tool["name"] for tool in request.tools], request.turns[-1]
    if "call_id" in last:
        return f"The skill says {last['text']}"
    if "skill_triage" in tools:
        return Reply(calls=[("skill_triage", {"text": "I was charged twice"})])
    if "Which team" in last["text"]:
        return "billing" if "charged" in last["text"] else "other"
    return Reply(calls=[(name, {}) for name in tools[:1]])


def test_the_tutorial(terminal, model, tmp_path):
    # As in real life, the helper has Windows line ends, and the books are far down a large page.
    original, copy = tmp_path / "checkout/examples", tmp_path / "jingu-tutorial"
    helper = (original / "scraper/listing.py").read_bytes().replace(b"\n", b"\r\n")
    (original / "scraper/listing.py").write_bytes(helper)
    page = bookshop.page().partition("<main")[0] + (original / "shop/index.html").read_text()
    (original / "shop/index.html").write_text(page)
    script = Script(model, [edit("listing.py", OLD, NEW, "The price moved to a new element.")], other=answer)

    said, pulled = {}, []
    for command, printed in terminal.follow(ROOT / "docs/tutorial.md"):
        said[command.removeprefix("jingu ").split()[0]] = printed
        if command.startswith("jingu pull"):
            pulled.append((copy / "scraper/listing.py").read_bytes())

    assert "A Field Guide to Ferns" in said["run"]
    log = terminal.background.read_text()
    assert log.count('"GET / ') == 3 and "Traceback" not in log

    (prompt,) = script.asked
    assert len(page) > 80_000 > 40_000 > len(prompt)
    assert all(shown in prompt for shown in ('\\"amount\\"', '\\"price\\"', "of listing.py", "pandas==", OLD))
    assert all(shown in said["digest"] for shown in ("AttributeError", "Fix: The price moved", "after:  [{"))
    assert "begun to fail" not in said["digest"] and len(said["digest"].splitlines()) <= 14

    fixed, reverted = pulled
    lines = [text.decode().splitlines(keepends=True) for text in (helper, fixed)]
    assert [line for line in difflib.ndiff(*lines) if line[0] in "+-"] == [f"- {OLD}\r\n", f"+ {NEW}\r\n"]
    assert reverted == helper
    assert "passes 3 of 6 cases" in said["eval"] and "billing" in said["chat"]
