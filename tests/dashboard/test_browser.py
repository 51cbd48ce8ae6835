"""The dashboard in a real browser, against a real server."""

from playwright.sync_api import expect

from tests.dashboard.browser import chromium, find_chromium, log_in
from tests.dashboard.visitor import EXAMPLES, SHIPPING
from tests.support import missing, wait_for


def test_the_owner_logs_in_opens_a_change_reverts_it_and_sees_the_old_version_live(make_server):
    if not find_chromium():
        missing("Chromium is not on PATH")
    server = make_server()
    server.call("PUT", "/skills/shipping", {"source": SHIPPING, "cases": EXAMPLES})
    run = server.call("POST", "/skills/shipping/invoke", {"input": {"total": 50}})
    server.call("POST", f"/runs/{run['id']}/feedback", {"ok": False, "expected": 0})
    wait_for(lambda: server.call("GET", "/skills/shipping")["version"] == 2)
    expect.set_options(timeout=60_000)

    with chromium() as browser:
        page, complaints = browser.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        log_in(page, server)
        page.get_by_role("link", name="shipping").click()
        old, new = page.get_by_role("deletion").last, page.get_by_role("insertion").last
        expect(old).to_have_text("if total > 50:")
        expect(new).to_have_text("if total >= 50:")
        assert old.bounding_box()["y"] == new.bounding_box()["y"]

        page.set_viewport_size({"width": 360, "height": 700})
        assert old.bounding_box()["x"] == new.bounding_box()["x"]
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.get_by_text("Revert…").press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.type("Fifty is not enough")
        page.get_by_role("button", name="Revert to version 1").click()
        expect(page.get_by_role("status")).to_have_text("Reverted. shipping runs version 1.")
        expect(page.get_by_text("Reverted by the owner: Fifty is not enough")).to_be_visible()

        page.get_by_role("link", name="shipping").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("Version 1 is live")
        page.get_by_label("total").fill("50")
        page.get_by_role("button", name="Run").click()
        expect(page.locator(".result pre")).to_have_text("4.9")
        assert complaints == []

        expect(page.get_by_role("link", name="Weekly report")).to_be_hidden()
        page.get_by_role("button", name="Menu").press("Enter")
        for link in page.get_by_role("navigation", name="Sections").get_by_role("link").all():
            expect(link).to_be_in_viewport(ratio=1)
        page.get_by_role("link", name="Weekly report").click()
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("shipping")
    assert "Traceback" not in server.log.read_text()
