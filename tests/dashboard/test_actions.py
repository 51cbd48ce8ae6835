"""Each form does what it says, and a refused one keeps what was typed."""

import asyncio

from tests.dashboard.visitor import EXAMPLES, SHIPPING, Visitor, mended
from tests.harness import cases
from tests.support import eventually

ECHO = """
from typing import Literal

def run(text: str, count: int, tags: list[str] = [], loud: bool = False, unit: Literal["kg", "g"] = "g",
        note: str | None = None) -> list:
    return [text, count, tags, loud, unit, note]
"""
SETTINGS = "/skills/shipping/settings"


async def test_a_trial_is_adopted_from_the_overview(jingu, owner):
    change = await mended(jingu)
    page = await owner.submit("/", "adopt")
    assert "Adopted. shipping runs version 2." in page.text and "Nothing needs you" in page.text
    assert (await jingu.get(f"/changes/{change['id']}"))["state"] == "adopted"
    assert "Adopted." not in (await owner.open("/")).text


async def test_a_change_shows_its_evidence_and_is_reverted_with_a_reason(jingu, owner):
    path = f"/changes/{(await mended(jingu))['id']}"
    page = await owner.open(path)
    for shown in ("if total > 50:", "if total >= 50:", "4 of 4", "3 before", "Live on trial", "1 of 1"):
        assert shown in page.text
    assert '{"total": 50} 4.90.0' in (await owner.open(f"{path}/affected")).text

    page = await owner.submit(path, "revert", {"reason": "x" * 3000}, status=422)
    assert "at most 2,000 characters" in page.text and page.form("revert")[1]["reason"] == "x" * 3000
    page = await owner.submit(path, "revert", {"reason": "满 50 不包邮"})
    assert "Reverted by the owner: 满 50 不包邮" in page.text
    assert (await jingu.invoke("shipping", total=50))["version"] == 1


async def test_a_stale_button_says_why_it_no_longer_applies(jingu, owner):
    change = await mended(jingu)
    address, fields = (await owner.open("/")).form("adopt")
    await jingu.post(f"/changes/{change['id']}/revert")
    page = await owner.request("POST", address, data=fields)
    assert page.status == 409 and "no longer applies" in page.text


async def test_questions_are_answered_in_place(jingu, owner):
    change = await mended(jingu, examples=[])
    assert change["state"] == "proposed"
    assert "needs a value" in (await owner.submit("/", "answer", choice="other", status=422)).text
    await owner.submit("/", "answer", {"value": "12.5"}, choice="other")
    page = await owner.submit(f"/changes/{change['id']}", "answer", choice="a")
    assert "Kept as a trusted case" in page.text
    expected = [case["expected"] for case in await jingu.items("/skills/shipping/cases")]
    assert len(expected) == 3 and 12.5 in expected


async def test_the_try_it_form_follows_the_signature(jingu, owner):
    await jingu.publish("echo", ECHO)
    typed = {"input.text": "42\r\nb", "input.count": " 3 ", "input.tags": "['a']", "input.loud": "true"}
    page = await owner.submit("/skills/echo", "try", {**typed, "input.unit": '"kg"', "input.note": "7"})
    assert '["42\\nb", 3, ["a"], true, "kg", "7"]' in page.text
    again = await owner.submit(str(page.url), "try")
    assert again.url != page.url and '["42\\nb", 3, ["a"], true, "kg", "7"]' in again.text
    assert (
        '["", 1, [], false, "g", null]'
        in (await owner.submit("/skills/echo", "try", {"input.count": "1"})).text
    )

    page = await owner.submit("/skills/echo", "try", {"input.text": "kept", "input.count": "x"}, status=422)
    assert "count must be an integer" in page.text and page.form("try")[1]["input.text"] == "kept"


async def test_feedback_on_a_try_makes_a_case(jingu, owner):
    await jingu.publish("shipping", SHIPPING)
    tried = str((await owner.submit("/skills/shipping", "try", {"input.total": "50"})).url)
    assert "Marked right" in (await owner.submit(tried, "feedback", verdict="right")).text
    page = await owner.submit(tried, "feedback", {"expected": "4.9"}, verdict="wrong", status=422)
    assert "contradict" in page.text
    await owner.submit(tried, "feedback", {"expected": "0"}, verdict="wrong")
    (case,) = await jingu.items("/skills/shipping/cases")
    assert (case["input"], case["expected"], case["trusted"]) == ({"total": 50}, 0, True)


async def test_cases_are_added_edited_retired_and_brought_back(jingu, owner):
    await jingu.publish("shipping", SHIPPING)
    path = "/skills/shipping/cases"
    page = await owner.submit(path, "add-case", {"input": '{"total": ', "demand": "1"}, status=400)
    assert "not valid JSON" in page.text and page.form("add-case")[1]["input"] == '{"total": '
    await owner.submit(path, "add-case", {"input": "{'total': 5}", "demand": "4.9"})
    (case,) = await jingu.items(path)
    assert (case["input"], case["expected"]) == ({"total": 5}, 4.9)

    await owner.submit(f"{path}/{case['id']}", "edit-case", {"outcome": "raises", "demand": "ValueError"})
    await owner.submit(path, "retire-case")
    assert await jingu.items(path) == []
    assert "ValueError" in (await owner.open(f"{path}?state=retired")).text
    await owner.submit(f"{path}/{case['id']}", "edit-case")
    assert [(c["id"], c["raises"]) for c in await jingu.items(path)] == [(case["id"], "ValueError")]


async def test_saving_a_case_unedited_changes_no_value(jingu, owner):
    await jingu.publish("same", "def run(x):\n    return x\n")
    values = ["42", " a\r\n", "\ud800", None, 1.0, True, {"“k”": [""]}]
    await jingu.post("/skills/same/cases", {"cases": cases(*(({"x": value}, value) for value in values))})
    for case in await jingu.items("/skills/same/cases"):
        await owner.submit(f"/skills/same/cases/{case['id']}", "edit-case")
    saved = await jingu.items("/skills/same/cases")
    assert repr([(case["input"]["x"], case["expected"]) for case in saved]) == repr([(v, v) for v in values])


async def test_settings_permissions_and_status_are_saved(jingu, owner):
    await jingu.publish("shipping", SHIPPING)
    await owner.submit(SETTINGS, "configure", {"policy": "ask", "private": "on", "timeout_s": "2.5"})
    await owner.submit(SETTINGS, "permit", {"hosts": "a.example.com，b.example.com", "state": "on"})
    page = await owner.submit(SETTINGS, "permit", {"methods": "fetch", "state": None}, status=422)
    assert "not an HTTP method" in page.text
    assert (page.form("permit")[1]["methods"], page.form("permit")[1]["state"]) == ("fetch", None)
    assert page.form("configure")[1]["timeout_s"] == "2.5"
    assert "seconds" in (await owner.submit(SETTINGS, "configure", {"timeout_s": "nan"}, status=422)).text

    skill = await jingu.publish("shipping", SHIPPING.replace("Shipping costs", "Post is"))
    assert (skill["policy"], skill["private"], skill["timeout_s"]) == ("ask", True, 2.5)
    assert skill["permissions"] == {"hosts": ["a.example.com", "b.example.com"], "state": True}
    assert skill["description"].startswith("Post is")
    for status in ("disabled", "archived", "active"):
        await owner.submit(SETTINGS, "status", {"status": status})
        assert (await jingu.get("/skills/shipping"))["status"] == status
        assert ("/skills/shipping" in (await owner.open("/skills")).links) == (status != "archived")


async def test_improve_now_leads_to_the_change_and_a_version_is_restored(jingu, owner):
    await jingu.publish("shipping", SHIPPING, cases=EXAMPLES)
    assert "nothing to fix" in (await owner.submit("/skills/shipping/improvement", "improve")).text
    await jingu.post("/skills/shipping/cases", {"cases": cases(({"total": 50}, 0))})
    page = await owner.submit("/skills/shipping/improvement", "improve")
    assert page.url.path.startswith("/changes/") and "Live on trial" in page.text
    assert "runs version 1" in (await owner.submit("/skills/shipping/versions", "restore", version="1")).text
    assert (await jingu.get("/skills/shipping"))["source"] == SHIPPING


async def test_the_weekly_report_is_framed_and_says_why_it_was_not_sent(jingu, owner):
    await mended(jingu)
    (frame,) = (attrs for tag, attrs in (await owner.open("/report")).tags if tag == "iframe")
    email = await owner.open(frame["src"])
    assert "sandbox" in frame and email.response.headers["content-security-policy"].startswith("sandbox;")
    assert "shipping" in email.text and "shipping" in (await owner.open("/report?as=text")).text
    images = [attrs["src"] for tag, attrs in email.tags if tag == "img"]
    assert images and all(image.startswith("data:image/png;base64,iVBOR") for image in images)
    reason = (await jingu.services.weekly.send())["reason"]
    assert reason in (await owner.submit("/report", "send-report", status=409)).text


async def test_the_weekly_report_is_sent_now(make_jingu, bot):
    jingu = await make_jingu(**bot.settings())
    assert "on its way" in (await (await Visitor(jingu).logged_in()).submit("/report", "send-report")).text
    await jingu.settle()
    assert len(await eventually(lambda: bot.sent)) == 1


async def test_a_conflict_is_settled_only_by_a_choice_about_the_live_version(jingu, owner):
    await jingu.publish("shipping", SHIPPING, cases=EXAMPLES, policy="off")
    address, fields = (await owner.open("/skills/shipping/edit")).form("draft")
    await jingu.publish("shipping", SHIPPING.replace("> 50", "> 55"), permissions={"state": True})

    async def press(do, limit):
        data = {**fields, "text": SHIPPING.replace("> 50", f"> {limit}"), "do": do}
        return await owner.request("POST", address, data={k: v for k, v in data.items() if v is not None})

    assert "Overwrite version 2" in (await press("publish", 60)).text
    assert "Published version 3" in (await press("publish&merged=2", 60)).text
    assert "Overwrite version 3" in (await press("publish&overwrite=2", 5)).text
    assert "Publish anyway" in (await press("publish&overwrite=3", 5)).text
    twice = await asyncio.gather(*(press("publish&overwrite=3&anyway", 5) for _ in range(2)))
    assert [page.url.path for page in twice] == ["/skills/shipping"] * 2
    skill = await jingu.get("/skills/shipping")
    assert (skill["version"], skill["permissions"], "> 5:" in skill["source"]) == (4, {"state": True}, True)


async def test_with_no_return_type_a_typed_number_is_text_if_the_skill_answers_with_text(jingu, owner):
    await jingu.publish("zip", "def run(code: str):\n    return code\n", policy="off")
    await owner.submit("/skills/zip/cases", "add-case", {"input": '{"code": "777"}', "demand": "777"})
    run = await jingu.invoke("zip", code="1 2")
    await owner.submit(f"/traces/{run['id']}", "feedback", {"expected": "12"}, verdict="wrong")
    assert [case["expected"] for case in await jingu.items("/skills/zip/cases")] == ["777", "12"]
