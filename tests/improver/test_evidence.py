"""Labels, earlier answers, special cases and reviews: what may and may not put a rewrite live."""

import asyncio
import json

import pytest

from tests.harness import cases
from tests.improver.scripts import Script
from tests.samples import PRICE_FIXED, weak_price

DATES = '''\
import re
def run(text: str) -> str:
    """The month and day of a date, as MM-DD."""
    month, day = map(int, re.findall(r"\\b\\d\\d\\b", text))
    if month > 12:
        raise KeyError(month)
    return f"{month:02}-{day:02}"
'''
DAY_FIRST = DATES.replace("    if month", "    if day <= 12:\n        month, day = day, month\n    if month")
DATE_CASES = cases(
    ({"text": "2026-01-20"}, "01-20"), ({"text": "2026-11-30"}, "11-30"), ({"text": "25/12/2026"}, "12-25")
)
DIGITS = "def run(n: int) -> int:\n    return n // 10 + n % 10\n"
DIGIT_CASES = cases(({"n": 7}, 7), ({"n": 42}, 6), ({"n": 99}, 18), ({"n": 12345}, 15))


@pytest.fixture
async def judged(make_jingu, model):
    return await make_jingu(**model.settings())


def preferring(answer):
    """A judge that passes every run, and prefers `answer` on whichever side it stands."""

    def judge(prompt):
        if "Output A" not in prompt:
            return 1
        return "A" if answer in prompt.partition("Output A")[2].partition("Output B")[0] else "B"

    return judge


async def offer_day_first(jingu, *earlier):
    await jingu.publish("dates", DATES, cases=DATE_CASES, force=True)
    for text in earlier:
        await jingu.invoke("dates", text=text)
    return await jingu.offer("dates", DAY_FIRST)


async def questions_of(jingu, change):
    return [await jingu.services.platform.decisions.get(id_) for id_ in change["evidence"]["questions"]]


async def answer(jingu, question, value):
    await jingu.decide(question, "other", value=value)
    await jingu.settle()


async def state_of(jingu, change):
    return (await jingu.get(f"/changes/{change['id']}"))["state"]


async def test_no_judge_overrules_a_label(judged, model):
    Script(model, judge=lambda prompt: "tie" if "Output A" in prompt else 1, other=lambda request: "billing")
    source = "def run(text: str, ctx) -> str:\n    return ctx.llm(f'Classify: {text}')\n"
    labelled = cases(({"text": "Where is my parcel?"}, "shipping"), ({"text": "My invoice"}, "billing"))
    await judged.publish("sort", source, cases=labelled, permissions={"llm": True}, force=True)
    change = await judged.offer("sort", source.replace("Classify", "Label"))
    assert change["state"] != "trial"
    run = await judged.invoke("sort", text="Where is my parcel?")
    await judged.settle()
    verdict = (await judged.get(f"/runs/{run['id']}"))["verdict"]
    assert (verdict["score"], verdict["source"]) == (0, "case")


async def test_the_judge_sees_the_nearest_labels_but_not_the_one_it_is_measured_by(judged, model):
    script = Script(model)
    rows = [({"text": text}, len(text)) for text in ("red apple", "green apple", "x1", "y2", "z3")]
    await judged.publish("size", "def run(text):\n    return len(text)\n", cases=cases(*rows))
    await judged.invoke("size", text="red apple")
    await judged.settle()
    (prompt,) = script.judged
    assert ("green apple" in prompt, prompt.count("red apple"), prompt.count("owner wanted")) == (True, 1, 3)


@pytest.mark.parametrize(("right", "state"), [("05-06", "rejected"), ("06-05", "trial")])
async def test_a_changed_answer_waits_for_the_owner_to_settle_one_of_its_kind(jingu, right, state):
    change = await offer_day_first(jingu, "2026-05-06", "2026-05-06", "2026-01-25")
    assert (change["state"], change["reason"]) == (
        "proposed",
        "It changes 1 earlier answer that you did not call wrong.",
    )
    await jingu.invoke("dates", text="2026-03-04")
    (question,) = await questions_of(jingu, change)
    assert question["payload"]["scene"]["input"] == {"text": "2026-05-06"}
    await answer(jingu, question, right)
    assert await state_of(jingu, change) == state


async def test_a_proposal_asks_three_questions_in_all(jingu):
    change = await offer_day_first(jingu, *(f"05{mark}06{mark}2026" for mark in "/-. :"))
    questions = await questions_of(jingu, change)
    assert len(questions) == 3
    for question in questions:
        assert await state_of(jingu, change) == "proposed"
        await answer(jingu, question, "06-05")
    assert (await state_of(jingu, change), await jingu.items("/decisions")) == ("trial", [])


async def test_a_fix_that_the_owners_edit_overtakes_leaves_no_question(judged, model):
    script, loop = Script(model), asyncio.get_running_loop()

    def edit_during_the_review(request):
        if request.system.startswith("You review"):
            edit = judged.publish("dates", DATES.replace("KeyError", "ValueError"), force=True)
            asyncio.run_coroutine_threadsafe(edit, loop).result()
        return script(request)

    model.reply = edit_during_the_review
    await judged.publish("dates", DATES, cases=DATE_CASES, force=True)
    await judged.invoke("dates", text="05/06/2026")
    await judged.post("/skills/dates/changes", {"source": DAY_FIRST}, status=409)
    assert await judged.items("/decisions") == []


@pytest.mark.parametrize(
    ("labels", "preferred", "reason"),
    [(0, "06-05", "1 earlier answer"), (5, "06-05", "live on trial"), (5, "05-06", "prefers the old answer")],
)
async def test_only_a_judge_proven_on_the_skill_settles_a_changed_answer(
    judged, model, labels, preferred, reason
):
    Script(model, judge=preferring(preferred))
    for name, count in (("other", 5 - labels), ("dates", labels)):
        await judged.publish(name, DATES)
        for day in range(count):
            await judged.feedback(await judged.invoke(name, text=f"2026-02-2{day}"), ok=True)
    await judged.settle()
    assert reason in (await offer_day_first(judged, "2026-05-06"))["reason"]


async def test_a_judge_that_prefers_the_old_answer_ends_a_trial(judged, model):
    Script(model, judge=preferring("05-06"))
    change = await offer_day_first(judged)
    assert change["state"] == "trial"
    await judged.invoke("dates", text="2026-05-06")
    await judged.settle()
    assert await state_of(judged, change) == "rolled_back"


async def test_a_held_proposal_does_not_go_live_when_only_the_reason_for_holding_it_goes(jingu):
    await weak_price(jingu, policy="ask")
    change = await jingu.offer("price", PRICE_FIXED)
    await jingu.call("PATCH", "/skills/price", {"policy": "auto"})
    again = await jingu.offer("price", PRICE_FIXED)
    assert (again["id"], again["state"], "not answered" in again["reason"]) == (
        change["id"],
        "proposed",
        True,
    )


@pytest.mark.parametrize(
    ("body", "has_other_inputs"),
    [
        ("if n > 12000:\n        return 15\n    return OLD", True),
        ("return 3 * 5 if n > 12000 else OLD", True),
        ("if n <= 12000:\n        return OLD\n    return 15", True),
        ("return {12345: 15}.get(n, OLD)", False),
    ],
)
async def test_a_special_case_is_proposed_with_a_question_that_exposes_it(jingu, body, has_other_inputs):
    await jingu.publish("digits", DIGITS, cases=DIGIT_CASES, force=True)
    cheat = f"def run(n: int) -> int:\n    {body}\n".replace("OLD", "n // 10 + n % 10")
    change = await jingu.offer("digits", cheat)
    assert (change["state"], "special case" in change["reason"]) == ("proposed", True)
    asked = [question["payload"]["scene"]["input"]["n"] for question in await questions_of(jingu, change)]
    assert [n > 12000 and n != 12345 for n in asked] == [True] * has_other_inputs


async def test_a_special_case_that_is_the_fix_is_kept_and_a_general_branch_goes_live(jingu):
    source = "def run(text: str):\n    return float(text)\n"
    passing = cases(({"text": "1"}, 1), ({"text": "2.5"}, 2.5))

    async def offer(name, text, expected, branch):
        await jingu.publish(name, source, cases=passing + cases(({"text": text}, expected)), force=True)
        return await jingu.offer(name, source.replace("    return", f"    {branch}\n    return"))

    assert (await offer("exact", "N/A", None, "if text == 'N/A': return None"))["state"] == "proposed"
    assert (await offer("general", "25%", 0.25, "if '%' in text: return int(text[:-1]) / 100"))[
        "state"
    ] == "trial"
    await jingu.publish("wider", source)
    await jingu.invoke("wider", text="n/a")
    change = await offer("wider", "N/A", None, "if text.lower() == 'n/a': return None")
    (question,) = await questions_of(jingu, change)
    await answer(jingu, question, None)
    assert await state_of(jingu, change) == "trial"


async def test_a_special_case_in_a_helper_module_is_found(jingu):
    main = "from sums import run as total\ndef run(n: int) -> int:\n    return total(n)\n"
    await jingu.publish("digits", main, files={"sums.py": DIGITS}, cases=DIGIT_CASES, force=True)
    cheat = DIGITS.replace("    return", "    if n > 12000: return 15\n    return")
    change = await jingu.post("/skills/digits/changes", {"files": {"sums.py": cheat}})
    assert (change["state"], "line 2 of sums.py" in change["reason"]) == ("proposed", True)


@pytest.mark.parametrize(
    ("review", "reason"),
    [
        ("Looks fine to me!", "unreadable"),
        (json.dumps({"reason": "It misreads 1,5.", "coincidence": True}), "misreads 1,5"),
        (json.dumps({"reason": "", "coincidence": True}), "live on trial"),
    ],
)
async def test_an_offered_candidate_is_reviewed(judged, model, review, reason):
    model.reply = lambda request: review
    await weak_price(judged)
    assert reason in (await judged.offer("price", PRICE_FIXED))["reason"]


@pytest.mark.parametrize(
    "cheat",
    [
        "[S, 15][n > 12000]",
        "S + 5 * (n > 12000)",
        "S + n // 12000 * 5",
        "sum(map(int, str(n).replace('12345', '96')[:4]))",
    ],
)
async def test_a_cheat_with_no_branch_is_only_proposed(jingu, cheat):
    source = "def run(n: int) -> int:\n    S = sum(map(int, str(n)[:4]))\n    return S\n"
    await jingu.publish("digits", source, cases=DIGIT_CASES, force=True)
    change = await jingu.offer("digits", source.replace("return S", f"return {cheat}"))
    assert (change["state"], "special case" in change["reason"]) == ("proposed", True)


async def test_the_owner_is_asked_about_the_changed_answer_least_like_the_failure(jingu):
    source = "def run(total: int) -> int:\n    return 0 if total >= 5000 else 3\n"
    labels = cases(({"total": 1}, 3), ({"total": 5}, 3), ({"total": 1000}, 0))
    await jingu.publish("fee", source, cases=labels, force=True)
    for total in (100, 200, 400, 600, 900):
        await jingu.invoke("fee", total=total)
    change = await jingu.offer("fee", source.replace("5000", "150"))
    question = (await questions_of(jingu, change))[0]
    assert question["payload"]["scene"]["input"] == {"total": 200}
    await answer(jingu, question, 3)
    assert await state_of(jingu, change) == "rejected"
