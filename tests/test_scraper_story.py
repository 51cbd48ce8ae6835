"""The main job on real input: an ordinary scraper is pushed, breaks, is repaired, pulled and reverted."""

import difflib
import json
import shutil
import subprocess
import sys

from tests.improver.scripts import Script, edit
from tests.standins import bookshop
from tests.support import ROOT, wait_for

OLD = '        price = card.select_one("span.price").get_text()'
NEW = '        price = card.select_one("span.price, .offer__amount").get_text()'


def test_a_scraper_is_repaired_when_its_site_changes(make_server, shared_cache, model, bot, web, tmp_path):
    folder = shutil.copytree(ROOT / "examples/scraper", tmp_path / "scraper")
    helper = folder / "listing.py"
    helper.write_bytes(helper.read_bytes().replace(b"\n", b"\r\n"))
    written = {path: path.read_bytes() for path in folder.glob("*.py")}
    assert not any(b"jingu" in text.lower() for text in written.values())
    script = Script(model, [edit("listing.py", OLD, NEW, "The price moved to a new element.")])
    server = make_server(**shared_cache, **model.settings(), **bot.settings())

    def jingu(*args, status=0):
        command = [sys.executable, "-m", "jingu", *args]
        done = subprocess.run(
            command, env=server.env, cwd=folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stderr

    def scrape(status=0):
        return jingu("run", "book-prices", f"url={web.url}/books", status=status)

    web.routes["/books"] = bookshop.page()
    jingu("push", "book_prices.py", "--host", web.host)
    assert json.loads(scrape()) == bookshop.cheapest()

    web.routes["/books"] = bookshop.page(1, redesigned=True)
    assert "AttributeError" in scrape(status=1)
    scrape(status=1)
    (change,) = wait_for(lambda: server.call("GET", "/changes")["items"], 180)
    assert (change["state"], len(web.requests)) == ("trial", 3), change["reason"]
    assert json.loads(scrape()) == bookshop.cheapest(1)

    (prompt,) = script.asked
    assert web.routes["/books"].index("offer__amount") > 100_000 > 40_000 > len(prompt)
    cheapest_before = bookshop.cheapest()[0]["title"]
    for shown in (
        "offer__amount",
        '<span class=\\"price\\">',
        cheapest_before,
        "of listing.py",
        "pandas==",
        OLD,
    ):
        assert shown in prompt
    assert f"${bookshop.cheapest(1)[0]['price']:.2f}" in "".join(script.judged)

    digest = jingu("digest")
    for shown in (
        "book-prices: rewritten, live on trial",
        "Wrong: ",
        "AttributeError",
        "Fix: The price moved",
        "after:  [{",
    ):
        assert shown in digest
    assert NEW not in digest and "begun to fail" not in digest and "recovered" not in digest
    assert len(digest.splitlines()) <= 14 and len(digest) < 1000
    bot.say("details")
    wait_for(lambda: any("listing.py:" in sent.text and f"+{NEW}" in sent.text for sent in bot.sent))

    jingu("pull", "book-prices")
    lines = [text.decode().splitlines(keepends=True) for text in (written[helper], helper.read_bytes())]
    assert [line for line in difflib.ndiff(*lines) if line[0] in "+-"] == [f"- {OLD}\r\n", f"+ {NEW}\r\n"]
    assert (folder / "book_prices.py").read_bytes() == written[folder / "book_prices.py"]

    bot.say("revert")
    wait_for(lambda: any("Reverted" in message.text for message in bot.sent))
    jingu("pull", "book-prices")
    assert {path: path.read_bytes() for path in folder.glob("*.py")} == written
    assert "Traceback" not in server.log.read_text()
