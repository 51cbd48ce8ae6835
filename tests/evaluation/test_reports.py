import json

import pytest

from tests.dashboard.visitor import Visitor
from tests.evaluation.tickets import PRICED, TRIAGE, publish_triage, right
from tests.harness import cases
from tests.standins.model_server import Reply
from tests.support import eventually

EVALUATE = "/skills/triage/evaluate"


@pytest.fixture
async def jingu(make_jingu, model):
    jingu, model.reply = await make_jingu(**model.settings(), **PRICED), right
    await publish_triage(jingu)
    return jingu


async def test_two_versions_side_by_side_until_the_cases_change(jingu, model):
    await jingu.publish("triage", TRIAGE.replace("Which team?", "Guess."), force=True)
    model.reply = lambda request: (
        "<b>bug</b>" if "Guess" in request.text and "bill" in request.text else right(request)
    )
    model.requests.clear()
    await jingu.get("/skills/triage/evaluation", status=404)
    quote = await jingu.post(f"{EVALUATE}/estimate", {"against": 1})
    assert (quote["calls"], model.requests) == (24, [])

    result = await jingu.post(EVALUATE, {"against": 1})
    assert (result["passed"], result["total"], result["model_calls"]) == (4, 12, 24)
    assert result["confusions"] == [{"field": "", "expected": '"billing"', "got": '"<b>bug</b>"', "count": 8}]
    comparison = result["comparison"]
    assert (comparison["won"], comparison["lost"], comparison["p_value"]) == (0, 8, 2 / 256)
    assert "worse, beyond chance" in comparison["summary"]
    spent = (await jingu.services.models.spend.days(1))[0]["by_purpose"]["evaluation"]["cost"]
    assert spent == pytest.approx(12 * sum(score["cost_per_case"] for score in result["versions"]))
    assert spent / 2 < quote["dollars"] < spent * 2
    assert await jingu.items("/runs") == []

    relabelled = cases(({"text": "ticket 0 billing"}, "sales"))
    await jingu.post("/skills/triage/cases", {"cases": relabelled, "replace": True})
    kept = await jingu.get("/skills/triage/evaluation")
    assert (kept["stale"], kept["comparison"]["lost"]) == ("The cases have changed since.", 8)
    page = await (await Visitor(jingu).logged_in()).open("/skills/triage/evaluation")
    assert 'billing" → "<b>bug</b>"' in page.text and "is stale" in page.text and "Lost" in page.text
    again = await jingu.post(EVALUATE, {"version": 1})
    assert (again["passed"], again["model_calls"], again["stale"]) == (11, 0, "")
    for bad in ({"against": 2}, {"model": "gpt"}, {"model": "anthropic:x"}, {"version": "1"}):
        await jingu.post(EVALUATE, bad, status=422)


async def test_outages_and_the_cap_are_no_failures_and_no_fallback_answers(jingu, model, clock):
    model.reply = lambda request: Reply(status=401) if "bug" in request.text else right(request)
    await jingu.restart(JINGU_MODEL_CHEAP="openai:cheap-model,openai:spare")
    model.requests.clear()
    result = await jingu.post(EVALUATE)
    assert (result["passed"], result["untold"], result["score"], result["confusions"]) == (8, 4, 1, [])
    assert {request.model for request in model.requests} == {"cheap-model"}
    model.reply = right
    assert (await jingu.post(EVALUATE))["model_calls"] == 4

    await jingu.restart(JINGU_DAILY_CAP_USD=0.001)
    capped = await jingu.post(EVALUATE, {"fresh": True})
    assert ({r["passed"] for r in capped["results"]}, capped["score"]) == ({None}, None)
    kept = await jingu.get("/skills/triage/evaluation")
    assert kept["passed"] == 12 and "spending cap" in kept["problems"][0]

    await jingu.restart()
    await jingu.post(EVALUATE)
    clock.advance(400 * 86400)
    await jingu.services.upkeep.prune_all("", {})
    assert (await jingu.post(f"{EVALUATE}/estimate"))["cached"] == 0


async def test_records_errors_and_criteria_with_no_side_effect(jingu, model):
    source = """
    def run(ctx, n: int):
        ctx.state.set("n", n)
        return {"half": 4 // n, "tax": {"rate": 7}}
    """
    await jingu.publish("bill", source, permissions={"state": True}, policy="off")
    wanted = cases(*(({"n": n}, {"half": 2, "tax": {"rate": 19}}) for n in (0, 1, 2)))
    wanted += [{"input": {"n": n}, "criteria": "It is small."} for n in (3, 4)]
    await jingu.post("/skills/bill/cases", {"cases": wanted})
    model.reply = lambda request: json.dumps({"reason": "So.", "score": 1})
    assert (await jingu.post("/skills/bill/evaluate/estimate"))["calls"] == 2
    result = await jingu.post("/skills/bill/evaluate")
    assert ([r["passed"] for r in result["results"]], len(model.requests)) == ([False] * 3 + [True] * 2, 2)
    assert [(c["field"], c["got"], c["count"]) for c in result["confusions"]] == [
        ("tax.rate", "7", 2),
        ("", "the error ZeroDivisionError", 1),
        ("half", "4", 1),
    ]
    assert (await jingu.post("/skills/bill/evaluate/estimate"))["calls"] == 0
    await jingu.publish("bill", 'def run(ctx, n: int):\n    return ctx.state.get("n")\n', force=True)
    assert (await jingu.invoke("bill", n=1))["output"] is None


async def test_the_page_says_the_cost_before_it_spends(jingu, model):
    visitor, path = await Visitor(jingu).logged_in(), "/skills/triage/evaluation"
    asking = await visitor.submit(path, "evaluate")
    assert "about 12 model calls. That costs about $" in asking.text and model.requests == []
    assert "Evaluating: " in (await visitor.submit(str(asking.url), "evaluate")).text

    async def finished():
        return not (await jingu.get(f"{EVALUATE}/progress"))["total"]

    await eventually(finished)
    assert "Version 1 passes 12 of 12" in (await visitor.open(path)).response.text


@pytest.mark.parametrize(
    ("baseline", "wrong", "calls", "said"),
    [
        ("score", "billing", 500, "does worse|now passes 4 of 12 cases, and passed 12 on openai:cheap-model"),
        ("score", "ticket 9", 500, "was checked|11 of 12 cases, and passed 12|could be chance"),
        (
            "answers",
            "billing",
            500,
            "does worse|now passes 4 of 12 cases, and passed 12 on openai:cheap-model",
        ),
        ("recorded", "ticket", 7, "does worse|0 of 7 cases, and passed 7 with the answers|5 cases could not"),
        ("none", "billing", 500, "was checked|passes 4 of 12 cases. There is no earlier score"),
    ],
)
async def test_a_new_model_is_checked_and_only_a_real_drop_is_called_one(
    jingu, model, clock, baseline, wrong, calls, said
):
    await jingu.settle()
    if baseline in ("score", "answers"):
        await jingu.post(EVALUATE, {"model": "openai:cheap-model"} if baseline == "answers" else {})
    for case in await jingu.items("/skills/triage/cases") if baseline == "recorded" else ():
        args = {"prompt": f"Which team? {case['input']['text']}"}
        recording = [{"capability": "llm", "args": args, "value": case["expected"]}]
        await jingu.call("PATCH", f"/skills/triage/cases/{case['id']}", {"calls": recording})
    await jingu.restart(JINGU_MODEL_STRONG="openai:unused")
    model.requests.clear()
    await jingu.settle()
    assert model.requests == []

    model.reply = lambda request: Reply(status=401)
    await jingu.restart(JINGU_MODEL_CHEAP="openai:new", JINGU_RECHECK_CALLS=calls)
    await jingu.settle()
    assert "new model" not in await jingu.digest()
    model.reply = lambda request: "sales" if wrong in request.text else right(request)
    model.requests.clear()
    clock.advance(3601)
    await jingu.settle()
    digest = await jingu.digest()
    assert [part for part in ["cheap-model to openai:new", *said.split("|")] if part not in digest] == []
    assert len(model.requests) == min(12, calls)
