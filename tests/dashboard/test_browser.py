"""The dashboard in a real browser, against a real server. The stories share both, since they are slow to start."""

import base64

from playwright.sync_api import expect

from tests.dashboard.browser import chromium, find_chromium, log_in
from tests.dashboard.visitor import EXAMPLES, SHIPPING
from tests.improver.scripts import Script, edit
from tests.standins.index import PackageIndex
from tests.support import missing, wait_for

POSTAGE = '''\
import tariffs


def run(total: float) -> float:
    """Postage is free from a total of 50."""
    if total > 50:
        return 0.0
    return tariffs.LETTER
'''
FIXED = SHIPPING.replace("> 50", ">= 50")


def test_skills_are_written_corrected_and_reverted_in_a_browser(make_server, bot, model):
    if not find_chromium():
        missing("Chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with PackageIndex() as index, chromium() as browser:
        server = make_server(
            PIP_INDEX_URL=index.simple, UV_DEFAULT_INDEX=index.simple, **bot.settings(), **model.settings()
        )
        page, complaints = browser.new_context(base_url=server.url).new_page(), []
        page.context.on("console", lambda message: complaints.append(message.text))
        page.context.on("weberror", lambda failure: complaints.append(str(failure.error)))
        log_in(page, server)
        a_newcomer_writes_a_skill_and_adopts_its_fix(page, server, index, model)
        a_draft_outlives_everything(page, server)
        nothing_is_replaced_unasked(page, server)
        an_older_change_is_reverted_on_a_phone(page, server)
        the_report_is_sent_once(page, bot)
        prompts_and_playbooks_are_written_without_javascript(browser, server, model)
    assert [text for text in complaints if "responded with a status of 4" not in text] == []
    assert "Traceback" not in server.log.read_text()


def press(page, name, twice=False):
    page.get_by_role("button", name=name, exact=True).click(click_count=1 + twice)


def editor(page, path="skill.py"):
    return page.locator(f'.cm-content[aria-label="{path}"]')


def write(page, text, path="skill.py"):
    editor(page, path).press("ControlOrMeta+a")
    page.keyboard.press("Backspace")
    page.keyboard.insert_text(text)


def says(page, role, text):
    expect(page.get_by_role(role).filter(has_text=text)).to_be_visible()


def try_input(page, **given):
    for name, text in given.items():
        page.get_by_label(name).fill(text)
    with page.expect_navigation():
        press(page, "Run", twice=True)


def mark_wrong(page, label, text):
    if not page.get_by_label(label).is_visible():
        page.get_by_text("Wrong…").click()
    page.get_by_label(label).fill(text)
    press(page, "Mark wrong")


def demands(server, name):
    return [case.get("expected") for case in server.call("GET", f"/skills/{name}/cases")["items"]]


def adopt_fix(server, name, source, **free):
    server.call("POST", f"/skills/{name}/cases", {"cases": [{"input": free, "expected": 0}]})
    change = server.call("POST", f"/skills/{name}/changes", {"source": source})
    return server.call("POST", f"/changes/{change['id']}/adopt")["id"]


def a_newcomer_writes_a_skill_and_adopts_its_fix(page, server, index, model):
    Script(model, [edit("skill.py", "    if total > 50:", "    if total >= 50:")])
    index.add("tariffs", "1.0", files={"tariffs.py": "LETTER = 4.9\n"})
    page.get_by_role("link", name="Write one here").click()
    page.get_by_label("Name lowercase").fill("postage")
    write(page, POSTAGE)
    press(page, "Publish")
    says(page, "alert", "declare its package in requirements.txt or in “Dependencies”")
    page.get_by_label("Dependencies").fill("tariffs")
    index.flowing.clear()
    press(page, "Publish", twice=True)
    says(page, "log", "tariffs")
    index.flowing.set()
    says(page, "status", "Published version 1.")

    try_input(page, total="50")
    mark_wrong(page, "It should have answered", "0,00")
    says(page, "alert", "The skill returns a number")
    mark_wrong(page, "It should have answered", "0")
    says(page, "region", "What is failing")
    says(page, "article", "Wanted 0 but got 4.9")
    wait_for(lambda: server.call("GET", "/skills/postage")["proposal"])
    page.reload()
    page.get_by_role("link", name="Review the proposal").click()
    press(page, "Adopt", twice=True)
    says(page, "heading", "postage Adopted")
    page.goto("/skills/postage")
    says(page, "region", "Passes 1 of 1 case")
    assert len(server.call("GET", "/runs?skill=postage")["items"]) == 1
    page.goto("/")
    says(page, "heading", "Nothing needs you")
    says(page, "listitem", "None failing")
    page.goto("/audit?action=adopt")
    says(page, "row", "Version 2")


def a_draft_outlives_everything(page, server):
    files = {"rates.csv": "\ufeffa,b\r\n1,2\r\n", "mixed.txt": "\na\r\nb\n", "logo.png": {"base64": "AP8="}}
    server.call(
        "PUT", "/skills/shipping", {"source": SHIPPING, "cases": EXAMPLES, "files": files, "policy": "off"}
    )
    crashing = SHIPPING.replace("return 4.9", "return 1 / 0")
    tab = page.context.new_page()
    tab.goto("/skills/shipping/edit")
    write(tab, crashing)
    tab.get_by_role("heading", name="rates.csv").click()
    write(tab, "a,b\n1,3\n", "rates.csv")
    tab.get_by_label("Another file").fill("notes.md")
    press(tab, "Add the file")
    write(tab, "Mine\n", "notes.md")
    tab.close()

    page.goto("/skills/shipping/edit")
    says(page, "status", "This is your unpublished draft.")
    editor(page).press("ControlOrMeta+Enter")
    says(page, "heading", "The draft passes 1 of 3 cases")
    expect(page.locator(".line.at").first).to_have_text("return 1 / 0")
    page.context.clear_cookies()
    press(page, "Publish")
    page.get_by_label("Owner’s token").fill(server.token)
    press(page, "Log in")
    expect(editor(page)).to_contain_text("1 / 0")
    press(page, "Publish")
    says(page, "alert", "press “Publish anyway”")

    # A fix goes live meanwhile. An edit of its line is a conflict, and any other is merged.
    fix = adopt_fix(server, "shipping", FIXED, total=50)
    write(page, SHIPPING.replace("> 50", "> 60"))
    page.reload()
    expect(editor(page)).to_contain_text("> 60")
    press(page, "Publish")
    expect(page.get_by_label("What went live since version 1")).to_contain_text("+    if total >= 50:")
    expect(page.get_by_label("What your draft changes")).to_contain_text("+    if total > 60:")
    says(page, "button", "Overwrite version 2")
    write(page, SHIPPING + "# Mine\n")
    press(page, "Publish")
    says(page, "note", f"Kept fix {fix}")
    skill = server.call("GET", "/skills/shipping")
    assert skill["source"] == FIXED + "# Mine\n"
    assert {
        f["path"]: server.http.get(f"/v1/skills/shipping/files/{f['path']}").content for f in skill["files"]
    } == {
        "rates.csv": "\ufeffa,b\r\n1,3\r\n".encode(),
        "mixed.txt": b"\na\r\nb\n",
        "logo.png": base64.b64decode("AP8="),
        "notes.md": b"Mine\n",
    }
    assert page.evaluate("localStorage.length") == 0


def nothing_is_replaced_unasked(page, server):
    examples = [{"input": {"n": n}, "expected": 2} for n in (0, 50)]
    source = "def run(n: float) -> float:\n    return 100 / n\n"
    server.call("PUT", "/skills/share", {"source": source, "cases": examples, "force": True, "policy": "off"})
    page.goto("/skills/share")
    expect(page.get_by_label("Results").locator(".line.at")).to_have_text("return 100 / n")
    try_input(page, **{"n a number": "0"})
    press(page, "Right")
    says(page, "alertdialog", "a trusted case asks for 2")
    press(page, "Mark the run, keep the case")
    says(page, "status", "Marked right.")
    try_input(page, **{"n a number": "50"})
    mark_wrong(page, "Or say what is wrong", "Too small")
    page.get_by_role("link", name="Cancel").click()
    assert demands(server, "share") == [2, 2]

    page.goto("/skills/share/cases")
    page.get_by_label("Input").fill('{"n": 50.0}')
    page.get_by_label("Value, error or criteria").fill("3")
    press(page, "Add case")
    press(page, "Replace the case", twice=True)
    says(page, "heading", "Passes 0 of 2 cases")
    page.get_by_role("row").filter(has_text="return 3").get_by_role("link", name="Edit").click()
    page.get_by_label("Input").fill('{"n": 0}')
    press(page, "Save case")
    says(page, "alertdialog", "a trusted case asks for 2")
    press(page, "Restore")
    says(page, "status", "The earlier value holds again.")
    assert demands(server, "share") == [2, 2]

    server.call("PUT", "/skills/zip", {"source": "def run(code: str):\n    return code\n"})
    page.goto("/skills/zip/cases")
    page.get_by_role("heading", name="Import cases").click()
    upload = {"name": "zip.csv", "mimeType": "text/csv", "buffer": b"code,expected\r\n12345,12345\r\n"}
    page.get_by_label("File CSV").set_input_files(upload)
    press(page, "Import")
    says(page, "heading", "Passes 1 of 1 case")


def an_older_change_is_reverted_on_a_phone(page, server):
    server.call("PUT", "/skills/fee", {"source": SHIPPING, "cases": EXAMPLES, "policy": "off"})
    later = FIXED.replace(">= 50", ">= 50 or total <= 0")
    changes = [adopt_fix(server, "fee", FIXED, total=50), adopt_fix(server, "fee", later, total=0)]
    page.goto(f"/changes/{changes[0]}")
    old, new = page.get_by_role("deletion").last, page.get_by_role("insertion").last
    expect(new).to_have_text("if total >= 50:")
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert old.bounding_box()["x"] == new.bounding_box()["x"]

    page.get_by_text("Revert…").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("Fifty is not enough")
    press(page, "Revert this change")
    says(page, "alertdialog", f"would also undo the later fix {changes[1]}")
    press(page, "Revert anyway")
    says(page, "status", "Reverted. fee runs version 1.")
    expect(page.get_by_text("Reverted by the owner: Fifty is not enough")).to_be_visible()
    page.goto("/skills/fee/versions/2")
    press(page, "Restore")
    says(page, "note", f"Brought back fix {changes[0]}")
    page.goto(f"/changes/{changes[0]}")
    says(page, "heading", "fee Adopted")

    page.goto("/skills/fee")
    expect(page.get_by_role("link", name="Settings")).to_be_in_viewport(ratio=1)
    page.goto("/skills/fee/edit")
    editor(page).wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("link", name="Weekly report")).to_be_hidden()
    page.get_by_role("button", name="Menu").press("Enter")
    for link in page.get_by_role("navigation", name="Sections").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=1)


def the_report_is_sent_once(page, bot):
    page.goto("/report")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("postage")
    before = len(bot.sent)
    bot.fail("sendMessage", 502, times=100, description="Bad Gateway")
    press(page, "Send now", twice=True)
    says(page, "status", "It is queued")
    bot.fail("sendMessage", 502, times=0)
    wait_for(lambda: len(bot.sent) > before)
    page.reload()
    assert len(bot.sent) == before + 1


def prompts_and_playbooks_are_written_without_javascript(browser, server, model):
    page = browser.new_context(base_url=server.url, java_script_enabled=False).new_page()
    log_in(page, server, "/skills/_new?kind=prompt")
    page.get_by_label("Name lowercase").fill("postage")
    page.get_by_label("prompt.md").fill("Greet\n{{ name }}\n")
    page.context.clear_cookies()
    press(page, "Publish")
    page.get_by_label("Owner’s token").fill(server.token)
    press(page, "Log in")
    press(page, "Publish")
    says(page, "alert", "There is a skill named postage already.")
    page.get_by_label("Name lowercase").fill("greet")
    press(page, "Publish")
    says(page, "status", "Published version 1.")
    assert server.call("GET", "/skills/greet")["prompt"] == "Greet\n{{ name }}\n"

    server.call("PATCH", "/skills/greet", {"policy": "off"})
    server.call("POST", "/skills/greet/cases", {"cases": [{"input": {"name": "Zed"}, "expected": "Hello"}]})
    page.goto("/skills/greet/cases")
    wait_for(lambda: page.reload() and page.get_by_role("row", name="It needs a model call").count())
    assert not any("Zed" in str(request.turns) for request in model.requests)

    page.goto("/skills/_new?kind=playbook")
    page.get_by_label("Name lowercase").fill("book")
    page.get_by_label("Another file").fill("scripts/")
    page.get_by_label("Upload optional").set_input_files(
        {"name": "a.py", "mimeType": "text/plain", "buffer": b"1\r\n"}
    )
    page.get_by_role("heading", name="Permissions").click()
    page.get_by_label("Keep state").check()
    press(page, "Publish")
    says(page, "row", "scripts/a.py")
    assert server.call("GET", "/skills/book")["permissions"] == {"state": True}
