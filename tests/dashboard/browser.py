"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    """A browser that can reach only this machine's loopback address."""
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=quiet)
        try:
            yield browser
        finally:
            browser.close()


def log_in(page, server, path="/"):
    page.set_default_timeout(60_000)
    page.goto(server.url + path)
    page.get_by_label("Owner’s token").fill(server.token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Log out").wait_for()
