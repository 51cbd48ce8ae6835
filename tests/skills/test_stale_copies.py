"""Publishing from a copy that predates a fix, a correction or an edit made elsewhere."""

import asyncio

import pytest

from tests.dashboard.visitor import Visitor
from tests.harness import cases
from tests.samples import SHIPPING, SHIPPING_CASES, SHIPPING_FIXED, shipping_on_trial


def noted(source, note):
    return source.replace("def run", f"# {note}\ndef run")


async def publish(jingu, source, **members):
    """Returns the outcome, and the source that is live afterwards."""
    skill = await jingu.publish("shipping", source, **members)
    return skill["published"]["outcome"], skill["source"]


async def expectations(jingu):
    return {c["input"]["total"]: c.get("expected") for c in await jingu.items("/skills/shipping/cases")}


async def test_an_old_copy_keeps_the_fix_unless_it_is_overwritten(jingu):
    fix = await shipping_on_trial(jingu)
    for base in ({}, {"base_version": 1}, {"base_version": 2}, {"force": True, "overwrite": False}):
        done = (await jingu.publish("shipping", SHIPPING.rstrip(), **base))["published"]
        assert (done["outcome"], done["kept"][0]["id"]) == ("stale", fix["id"])
        assert "version 2 is live" in done["notes"][0]
    # The author goes on editing the old copy, and goes back to an earlier edit of it.
    for note, base in (("a", {"base_version": 1}), ("b", {"started_from": 1}), ("c", {}), ("a", {})):
        assert await publish(jingu, noted(SHIPPING, note), **base) == ("merged", noted(SHIPPING_FIXED, note))
    assert (await jingu.get(f"/changes/{fix['id']}"))["state"] == "adopted"
    for note in "xyx":
        fresh = noted(SHIPPING_FIXED, note).replace(">= 50", ">= 50.0")
        assert await publish(jingu, fresh) == ("published", fresh)
    assert await publish(jingu, SHIPPING_FIXED) == ("published", SHIPPING_FIXED)

    clash = await jingu.publish("shipping", SHIPPING.replace("> 50", "> 49.995"), status=409)
    assert "+    if total >= 50" in clash["live_diff"]
    assert "+    if total > 49.995" in clash["your_diff"]
    undermining = SHIPPING.replace("    # The", "    total -= 0.001\n    # The")
    assert "Merged, they fail" in (await jingu.publish("shipping", undermining, status=409))["detail"]
    live = (await jingu.get("/skills/shipping"))["version"]
    refusal = await jingu.publish("shipping", noted(SHIPPING, "z"), base_version=live, status=409)
    assert (refusal["confirm"], refusal["fixes"][0]["id"]) == ("overwrite", fix["id"])

    done = (await jingu.publish("shipping", SHIPPING, force=True))["published"]
    assert fix["id"] in done["notes"][0]
    assert await publish(jingu, SHIPPING_FIXED) == ("stale", SHIPPING)
    assert await publish(jingu, noted(SHIPPING_FIXED, "new")) == ("merged", noted(SHIPPING, "new"))
    assert (await jingu.post("/skills/shipping/restore", {"version": 2}))["change"] == fix["id"]
    assert (await jingu.get(f"/changes/{fix['id']}"))["state"] == "adopted"


@pytest.mark.parametrize("base", [{}, {"started_from": 1}])
async def test_an_edit_from_another_surface_is_kept_as_a_fix_is(jingu, base):
    async def cell(source, **members):
        return await publish(jingu, source, **{"surface": "a notebook", **base, **members})

    async def notes(source, **members):
        skill = await jingu.publish("shipping", source, surface="a notebook", **base, **members)
        return " ".join(skill["published"]["notes"])

    dearer = SHIPPING.replace("return 4.9", "return 5.9")
    await publish(jingu, SHIPPING, surface="a notebook")
    await publish(jingu, dearer, surface="the dashboard", base_version=1, permissions={"state": True})
    assert "Kept your edit from the dashboard (version 2)" in await notes(SHIPPING, permissions={})
    assert (await jingu.get("/skills/shipping"))["permissions"] == {"state": True}
    assert await cell(SHIPPING) == ("stale", dearer)
    for note in "aba":
        assert await cell(noted(SHIPPING, note)) == ("merged", noted(dearer, note))
    assert await cell(noted(SHIPPING, "a")) == ("stale", noted(dearer, "a"))

    prices = [noted(SHIPPING, "a").replace("return 4.9", f"return {n}.9") for n in (6, 7, 8)]
    clash = await jingu.publish("shipping", prices[0], surface="a notebook", **base, status=409)
    assert "your edit from the dashboard (version 2), which this copy lacks" in clash["detail"]
    assert await notes(prices[0], overwrite=True) == "Overwrote your edit from the dashboard (version 2)."
    for source in prices[1:]:
        assert await cell(source) == ("published", source)
    assert await notes(prices[0]) == "This is the same as version 6, and takes the place of version 8."

    owner = await Visitor(jingu).logged_in()
    await owner.submit("/skills/shipping/versions/2", "restore")
    assert await cell(prices[0]) == ("stale", dearer)
    # Who has loaded an edit may take it out.
    assert await cell(SHIPPING, started_from=2) == ("published", SHIPPING)


async def test_an_edit_is_named_when_it_is_overwritten_and_only_then(jingu):
    def priced(price):
        return SHIPPING.replace("return 4.9", f"return {price}")

    async def notes(source, **members):
        return (await jingu.publish("shipping", source, **members))["published"]["notes"]

    await publish(jingu, priced("4"), surface="a notebook")
    await publish(jingu, priced("5 + 0.9"), surface="the dashboard", base_version=1)
    # This is more like the dashboard's text than the notebook's own, so it is taken for an edit of that.
    assert await notes(priced("6 + 0.9"), surface="a notebook") == [
        "Overwrote your edit from the dashboard (version 2)."
    ]
    # A program that names no surface publishes over what it always could, but not over the dashboard.
    await publish(jingu, priced("7"), surface="jingu push", base_version=3)
    assert await notes(priced("8")) == ["Overwrote your edit from jingu push (version 4)."]
    await publish(jingu, priced("9"), surface="the dashboard", base_version=5)
    await jingu.publish("shipping", priced("10"), status=409)
    assert await notes(priced("9").replace("    return 9", "    pass\n    return 9")) == []


async def test_an_old_copy_keeps_the_cases_of_an_edit_and_names_the_settings_that_it_changes(jingu):
    old = {"cases": SHIPPING_CASES, "permissions": {"state": True}, "surface": "a notebook"}
    await publish(jingu, SHIPPING, policy="off", **old)
    edit = {"cases": cases(({"total": 10}, 5.9)), "permissions": {}, "force": True, "base_version": 1}
    await publish(jingu, SHIPPING.replace("return 4.9", "return 5.9"), surface="jingu push", **edit)
    notes = (await jingu.publish("shipping", SHIPPING, **old))["published"]["notes"]
    assert 'This copy sets `permissions` to {"state": true}, from {}.' in notes
    assert "The live version fails 1 case of this copy's." in notes
    assert await expectations(jingu) == {10: 5.9, 49.99: 4.9, 80: 0}


async def test_a_name_that_nothing_defines_is_warned_of(jingu):
    source = "import math\n\ndef run(n: int):\n    return helper(math.floor(abs(n)))\n"
    (note,) = (await jingu.publish("s", source))["published"]["notes"]
    assert note.startswith("'helper' is not defined")
    assert not (await jingu.publish("s", source + "helper = str\n"))["published"]["notes"]


async def test_folders_merge_file_by_file_and_a_forced_cell_may_be_run_again(jingu):
    source = "from rates import RATE\n\ndef run(n: int) -> int:\n    return n * RATE\n"
    old, wanted = "RATE = 2\r\n\r\n# Checked.\r\n", cases(*(({"n": n}, 3 * n) for n in (1, 2, 3)))
    cell = {"files": {"rates.py": old}, "cases": wanted, "force": True, "policy": "ask"}
    await jingu.publish("s", source, **cell)
    fix = await jingu.post("/skills/s/changes", {"files": {"rates.py": old.replace("2", "3")}})
    await jingu.post(f"/changes/{fix['id']}/adopt")
    assert (await jingu.publish("s", source, **cell))["published"]["outcome"] == "stale"
    assert (await jingu.publish("s", source + "# Mine.\n"))["published"]["outcome"] == "published"
    await jingu.publish("s", source, files={"rates.py": old + "# Again.\r\n", "a.txt": "a"})
    merged = await jingu.http.get("/v1/skills/s/files/rates.py")
    assert merged.text == "RATE = 3\r\n\r\n# Checked.\r\n# Again.\r\n"
    clash = await jingu.publish("s", source, files={"rates.py": old.replace("2", "4")}, status=409)
    assert clash["files"] == ["rates.py"]


async def test_published_cases_leave_corrections_alone_but_take_real_edits(jingu):
    async def send(value, **members):
        sent = SHIPPING_CASES[1:] + cases(({"total": 10.0}, value))
        skill = await jingu.publish("shipping", SHIPPING, cases=sent, policy="off", **members)
        return skill["published"], await expectations(jingu)

    await send(4.9)
    await jingu.feedback(await jingu.invoke("shipping", total=10), ok=False, expected=5)
    retired = next(c for c in await jingu.items("/skills/shipping/cases") if c["input"]["total"] == 80)
    await jingu.call("DELETE", f"/skills/shipping/cases/{retired['id']}")
    done, now = await send(4.9)
    assert (now, len(done["cases"]["kept"]), len(done["notes"])) == ({49.99: 4.9, 10: 5}, 2, 2)
    for value, result in ((6, 6), (7, 7), (6, 6), (4.9, 6)):
        assert (await send(value, force=True))[1][10] == result
    assert (await send(4.9, replace_cases=True))[1] == {49.99: 4.9, 10: 4.9, 80: 0}


async def test_a_value_made_from_a_published_case_is_a_correction(jingu):
    await jingu.publish("shipping", SHIPPING, cases=SHIPPING_CASES, policy="off")
    library = jingu.services.library
    case = (await library.cases.active("shipping"))[0]
    # As a rule that is changed in chat does.
    await library.ledger.transact(
        "shipping", "owner", lambda draft: library.cases.stage(draft, [{**case, "expected": 5, "order": "z"}])
    )
    await jingu.publish("shipping", SHIPPING, cases=SHIPPING_CASES)
    assert (await expectations(jingu))[case["input"]["total"]] == 5


async def test_a_trusted_case_is_replaced_only_when_that_is_confirmed(jingu):
    source = "def run(total: float) -> float:\n    return 100 / total\n"
    await jingu.publish("shipping", source, cases=cases(({"total": 0}, 0), ({"total": 50}, 2)), force=True)
    crashed, good = [await jingu.invoke("shipping", total=total) for total in (0, 50.0)]
    path = "/skills/shipping/cases"
    await jingu.post(f"/runs/{good['id']}/feedback", {"ok": False, "expected": "0,00"}, status=422)
    await jingu.post(path, {"cases": cases(({"total": 1}, "0,00"))}, status=422)
    await jingu.post(path, {"cases": cases(({"total": 50.0}, 2.0))})
    (other,) = (await jingu.post(path, {"cases": cases(({"total": 4}, 25))}))["items"]
    for method, route, body, old in (
        ("POST", f"/runs/{crashed['id']}/feedback", {"ok": True}, "0"),
        ("POST", f"/runs/{good['id']}/feedback", {"ok": False, "note": "Too low"}, "2"),
        ("POST", path, {"cases": cases(({"total": 4.0}, 26))}, "25"),
        ("PATCH", f"{path}/{other['id']}", {"input": {"total": 0}}, "ZeroDivisionError"),
    ):
        before = await jingu.items(path)
        assert old in (await jingu.call(method, route, body, status=409))["cases"][0]["stored"]
        assert await jingu.items(path) == before
        await jingu.call(method, route, {**body, "replace": True})
    assert await expectations(jingu) == {0: 26, 50: None}
    assert len(await jingu.items("/skills/shipping/case-history")) == 5


async def test_a_draft_is_tried_on_each_case_and_not_published(jingu):
    await jingu.publish("shipping", SHIPPING, cases=SHIPPING_CASES)
    draft = {"source": SHIPPING.replace("> 50", "> 20"), "cases": cases(({"total": 50}, 0))}
    tried = await jingu.post("/skills/shipping/try", draft)
    assert [result["passed"] for result in tried["results"]] == [True, False, True, True]
    assert (len(await expectations(jingu)), (await jingu.get("/skills/shipping"))["version"]) == (3, 1)


async def test_a_push_ends_while_feedback_keeps_arriving(jingu):
    source = "def run(n: int) -> int:\n    return n\n"
    await jingu.publish("s", source, cases=cases(*(({"n": n}, n) for n in range(60))), force=True)
    run = await jingu.invoke("s", n=1)
    push = asyncio.create_task(jingu.publish("s", source + "# Mine.\n", cases=cases(({"n": 99}, 99))))
    for _ in range(1000):
        await jingu.feedback(run, ok=True)
        if push.done():
            break
    assert push.done()
    assert ((await push)["version"], len(await jingu.items("/skills/s/cases"))) == (2, 61)
