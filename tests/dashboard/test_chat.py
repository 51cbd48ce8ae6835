"""The chat page and the list of conversations."""

from playwright.sync_api import expect

from tests.agent.scripts import call, script
from tests.dashboard.browser import chromium, find_chromium, log_in
from tests.dashboard.visitor import Visitor
from tests.media.files import picture
from tests.support import missing

ANSWER = "**Made** <img src=x> ![a](/b) [c](javascript:alert(1))\n\n| Item | Sum |\n|---|--:|\n| Tea | 5 |"
SVG = b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"


def test_the_owner_chats_with_files_denies_a_call_and_deletes_on_a_phone(make_server, model):
    if not find_chromium():
        missing("Chromium is not on PATH")
    server = make_server(**model.settings())
    script(model, "line\n" * 60)
    server.call("POST", "/chat", {"conversation": "dashboard", "text": "A long one."})
    script(model, call("shell", command="touch made"), call("send_file", path="uploads/a.png"), ANSWER)
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 700})
        log_in(page, server, "/chat")
        expect(page.get_by_role("link", name="Trace")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
        page.evaluate("main.insertAdjacentHTML('afterbegin', '<p class=message>Unread</p>')")
        expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
        files = {"a.png": picture(), "fake.png": SVG}
        page.get_by_label("Attach files").set_input_files(
            [{"name": name, "mimeType": "image/svg+xml", "buffer": data} for name, data in files.items()]
        )
        page.locator("#compose textarea").fill("Make <i>it</i>.")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Deny")).to_be_visible()
        assert page.evaluate("scrollY") == 0
        page.get_by_role("button", name="Deny").click()
        expect(page.locator(".answer strong")).to_have_text("Made")
        expect(page.locator(".asked").last).to_have_text("Make <i>it</i>.")
        expect(page.locator(".step .badge")).to_have_text("Denied")
        expect(page.get_by_role("cell", name="5")).to_have_css("text-align", "right")
        assert page.locator(".answer img, #turns a[href^=javascript]").count() == 0
        expect(page.get_by_alt_text("a.png").last).to_have_js_property("naturalWidth", 8)
        expect(page.get_by_alt_text("a.png").last).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert (
            page.request.get(server.url + page.get_by_alt_text("fake.png").get_attribute("src")).status == 404
        )
        with page.expect_download() as download:
            page.locator("a.file", has_text="fake.png").click()
        assert download.value.path().read_bytes() == SVG

        page.locator("#compose textarea").fill("/status")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Build mode")
        page.get_by_text("Delete…").click()
        expect(page.get_by_text("Delete this conversation for good?")).to_be_visible()
        page.get_by_role("button", name="Yes, delete it").click()
        expect(page.get_by_text("Nothing said yet")).to_be_visible()
    assert not (server.home / "workspace/made").exists()


async def test_every_conversation_is_listed_and_an_old_message_is_found(make_jingu, model, monkeypatch):
    monkeypatch.setattr("jingu.dashboard.pages.chat._LISTED", 2)
    for module in ("dashboard.pages.chat", "agent.conversation_search"):
        monkeypatch.setattr(f"jingu.{module}.TASKS_IN_A_PAGE", 1)
    jingu = await make_jingu(**model.settings())
    script(model, "Noted.")
    for name, text in (
        ("a", "Hi"),
        ("a", "The <b>Lease</b> ends 五月"),
        ("a", "Bye"),
        ("b", "Lease"),
        ("c", "C"),
    ):
        await jingu.chat(text, name)
    owner = await Visitor(jingu).logged_in()

    def found(page):
        return [link for link in page.links if link.startswith("/chat?c=")]

    first = await owner.open("/chat/conversations")
    assert found(first) + found(await owner.open(first.next)) == [f"/chat?c={name}" for name in "cba"]
    [link] = found(page := await owner.open("/chat/conversations?q=五月+lease"))
    assert "The <b>Lease</b> ends" in page.text and "ends 五月" in (await owner.open(link)).text
    assert "No conversations match" in (await owner.open("/chat/conversations?q=.*")).text
