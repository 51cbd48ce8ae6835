"""`jingu lab` as a real process, and a browser that stays on this machine."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx

from tests.support import free_port, missing, wait_for


@contextmanager
def jingu_lab(folder):
    """Yields the process, and a function that gives a notebook's address."""
    port, log = free_port(), folder / "lab.log"
    places = ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")
    env = {**os.environ, **{name: str(folder / name) for name in places}, "JUPYTER_TOKEN": "for-this-test"}
    command = [
        sys.executable,
        "-m",
        "jingu",
        "lab",
        "--no-browser",
        "--port",
        str(port),
        "--server-port",
        "0",
    ]

    def answers():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/api", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with log.open("wb") as out, subprocess.Popen(command, env=env, stdout=out, stderr=out) as process:
        try:
            wait_for(answers, 120)
            yield process, lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}?token=for-this-test"
        finally:
            process.terminate()


@contextmanager
def browser_page(**options):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not on PATH (Debian's `chromium` package has it)")
    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=offline) as browser,
    ):
        page = browser.new_page(**options)
        page.set_default_timeout(120_000)
        yield page


def run_all(page, url):
    page.goto(url)
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
