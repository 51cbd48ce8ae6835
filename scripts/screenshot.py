"""Publishes a skill with a bug, reports one wrong answer, and photographs the fix that Jingu makes."""

import os
import sys
import tempfile
from pathlib import Path

from tests.dashboard.browser import chromium, find_chromium, log_in
from tests.harness import ServerProcess, cases
from tests.support import ROOT, wait_for

PICTURE = ROOT / "docs/images/change.png"
MOST_BYTES = 200_000
SOURCE = '''\
def run(total: float, express: bool = False) -> float:
    """Shipping is 4.90, or free from a total of 50."""
    fee = 4.9
    if total > 50:
        fee = 0.0
    if express:
        fee += 7.5
    return round(fee, 2)
'''
CASES = cases(
    ({"total": 10}, 4.9),
    ({"total": 49.99}, 4.9),
    ({"total": 80}, 0),
    ({"total": 20, "express": True}, 12.4),
    ({"total": 120, "express": True}, 7.5),
)


def make_change(server):
    def invoke(**given):
        return server.call("POST", "/skills/shipping/invoke", {"input": given})

    server.call("PUT", "/skills/shipping", {"source": SOURCE, "cases": CASES})
    for total in range(7, 140, 6):
        invoke(total=total, express=total % 5 == 0)
    server.call("POST", f"/runs/{invoke(total=50)['id']}/feedback", {"ok": False, "expected": 0})
    return wait_for(lambda: server.call("GET", "/changes?skill=shipping&state=trial")["items"])[0]


def main():
    if not find_chromium():
        sys.exit("Chromium is not on PATH. Install it, for example with `apt-get install chromium`.")
    # The throwaway server must find none of the user's keys, stores or channels.
    for name in [name for name in os.environ if name.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with ServerProcess(Path(folder, "home")) as server, chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.25)
            log_in(page, server, f"/changes/{make_change(server)['id']}")
            picture = page.screenshot()
    if len(picture) > MOST_BYTES:
        sys.exit(f"The picture is {len(picture):,} bytes, and may be {MOST_BYTES:,}.")
    PICTURE.write_bytes(picture)
    print(f"Wrote {PICTURE.relative_to(ROOT)} ({len(picture):,} bytes).")


if __name__ == "__main__":
    main()
