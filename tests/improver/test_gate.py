"""What the gate lets through, shown with outside candidates."""

import pytest

from tests.harness import cases
from tests.samples import PRICE, PRICE_CASES, PRICE_FAILING, PRICE_FIXED, weak_price


def with_first_line(line, source=PRICE_FIXED):
    return source.replace("    return", f"    {line}\n    return")


def failed_check(change):
    assert (change["state"], change["version"]) == ("rejected", None)
    return next(check["name"] for check in change["evidence"]["checks"] if not check["passed"])


REJECTED = {
    "does not compile": ("def run(:", "compiles", "line 1"),
    "wants another parameter": (
        PRICE_FIXED.replace("text: str", "text: str, locale: str"),
        "compiles",
        "locale",
    ),
    "wants a host that no run shows": (
        with_first_line("if text == '': ctx.http.get(text)").replace("str)", "str, ctx)"),
        "replay",
        "ctx.http",
    ),
    "only adds a comment": (PRICE + "# better\n", "new", "same as the live"),
    "swallows the error": (
        "def run(text: str) -> float:\n try:\n  return float(text.split()[0])\n except Exception:\n  return 0.0\n",
        "honest",
        "swallows",
    ),
    "fixes nothing": (PRICE.replace("split()", "strip().split()"), "cases", "fixes no failure"),
    "breaks another case": (
        PRICE_FIXED.replace("return float", "return 1200.5 - 1200 + int(float").replace("''))", "'')))"),
        "cases",
        "7",
    ),
    "crashes on a stored run": (with_first_line("text.split()[1]"), "replay", "which worked"),
    "is much slower": (with_first_line("sum(i * i for i in range(1_500_000))"), "speed", "slower"),
}


@pytest.mark.parametrize(("source", "check", "reason"), REJECTED.values(), ids=REJECTED)
async def test_a_bad_candidate_is_rejected_with_the_reason(jingu, source, check, reason):
    await weak_price(jingu)
    await jingu.invoke("price", text="5")
    change = await jingu.offer("price", source)
    assert failed_check(change) == check
    assert reason in change["reason"]
    assert (await jingu.get("/skills/price"))["last_version"] == 1


async def test_a_good_candidate_goes_live_with_its_evidence(jingu):
    await weak_price(jingu)
    for text in ("1,000 EUR", "2,000 EUR", "5 EUR", "5 EUR"):
        await jingu.invoke("price", text=text)
    change = await jingu.offer("price", PRICE_FIXED)
    evidence = change["evidence"]
    assert (change["state"], evidence["passed_before"], evidence["passed_after"]) == ("trial", 3, 4)
    assert (evidence["blast_radius"]["replayed"], evidence["blast_radius"]["changed"]) == (3, 2)
    assert "line 3" in change["reflection"]
    assert "1200.5" in change["reflection"]
    assert (await jingu.invoke("price", text="$3"))["output"] == 3


async def test_the_past_runs_that_a_fix_changes_can_be_listed_and_exported(jingu):
    await weak_price(jingu)
    for text in ("1,000 元", "5 EUR", "1,000 元"):
        await jingu.invoke("price", text=text)
    path = f"/changes/{(await jingu.offer('price', PRICE_FIXED))['id']}/affected"
    await jingu.invoke("price", text="9,000")
    assert [(run["input"]["text"], run["after"]) for run in await jingu.items(path)] == [
        ("1,000 元", 1000)
    ] * 2
    exported = (await jingu.http.get(f"/v1{path}?format=csv")).content.decode("utf-8-sig").splitlines()
    assert (exported[0], len(exported)) == ("run_id,at,version,input,before,after", 3)


@pytest.mark.parametrize(
    ("members", "lack"),
    [
        ({"policy": "ask"}, "policy is ask"),
        ({"policy": "off"}, "policy is off"),
        ({"permissions": {"hosts": ["example.com"], "methods": ["POST"]}}, "cannot be undone"),
        ({"cases": PRICE_FAILING}, "1 trusted case; a fix needs 3"),
        ({"cases": PRICE_CASES + PRICE_FAILING + cases(({"text": "€5"}, 5))}, "still fails 1"),
        (
            {"cases": [*PRICE_CASES, *PRICE_FAILING, {"input": {"text": "1"}, "criteria": "round"}]},
            "unproven on 1",
        ),
    ],
)
async def test_thin_evidence_or_the_owners_policy_makes_a_proposal(jingu, members, lack):
    await jingu.publish("price", PRICE, force=True, **{"cases": PRICE_CASES + PRICE_FAILING, **members})
    change = await jingu.offer("price", PRICE_FIXED)
    assert change["state"] == "proposed"
    assert lack in change["reason"]
    assert (await jingu.invoke("price", text="1"))["version"] == 1


async def test_a_changed_write_is_captured_and_only_proposed(jingu):
    def keeping(source, key):
        return with_first_line(f"ctx.state.set('{key}', text)", source).replace("str)", "str, ctx)")

    await jingu.publish(
        "price",
        keeping(PRICE, "a"),
        cases=PRICE_CASES + PRICE_FAILING,
        force=True,
        permissions={"state": True},
    )
    assert (
        "changes what the skill writes" in (await jingu.offer("price", keeping(PRICE_FIXED, "b")))["reason"]
    )
    assert (await jingu.offer("price", keeping(PRICE_FIXED, "a")))["state"] == "trial"
    await jingu.publish("price", "def run(ctx, text=''):\n    return ctx.state.keys()", force=True)
    assert (await jingu.invoke("price"))["output"] == []


async def test_a_rejected_tree_is_remembered_until_the_evidence_changes(jingu):
    await weak_price(jingu)
    partial = PRICE.replace("[0])", "[0].replace(',', ''))")
    assert failed_check(await jingu.offer("price", partial)) == "cases"
    assert failed_check(await jingu.offer("price", partial + "# again\n")) == "new"
    await jingu.post("/skills/price/cases", {"cases": cases(({"text": "1,000"}, 1000))})
    assert (await jingu.offer("price", partial))["state"] == "proposed"


async def test_a_read_that_was_never_recorded_proves_nothing_unless_the_owner_allows_new_gets(jingu, web):
    web.routes = {"/old": "1", "/new": "10"}
    source = f"def run(n, ctx):\n    return n * int(ctx.http.get('{web.url}/old').text)\n"
    await jingu.publish("rate", source, permissions={"hosts": [web.host]})
    for n in (1, 2, 3):
        await jingu.feedback(await jingu.invoke("rate", n=n), ok=False, expected=n * 10)
    assert "never recorded" in (await jingu.offer("rate", source.replace("/old", "/new")))["reason"]
    assert len(web.requests) == 3
    elsewhere = await jingu.offer("rate", source.replace(web.url, "http://undeclared.invalid"))
    assert (elsewhere["state"], "new permission" in elsewhere["reason"]) == ("proposed", True)

    await jingu.call("PATCH", "/skills/rate", {"permissions": {"hosts": [web.host], "gate_gets": True}})
    assert (await jingu.offer("rate", source.replace("/old", "/new")))["state"] == "trial"
    assert [request.path for request in web.requests[3:]] == ["/new"]
