"""Adopting, reverting and rolling back."""

import pytest

from jingu.platform.messaging.messages import Incoming, as_text
from tests.harness import cases
from tests.samples import (
    PRICE,
    PRICE_CASES,
    PRICE_FIXED,
    SHIPPING,
    SHIPPING_FIXED,
    shipping_on_trial,
    weak_price,
)


async def live(jingu, name):
    return (await jingu.get(f"/skills/{name}"))["version"]


async def states(jingu, name):
    return [change["state"] for change in await jingu.changes(name)]


async def test_adopt_and_revert_may_be_repeated_but_not_undone_by_each_other(jingu):
    path = f"/changes/{(await shipping_on_trial(jingu))['id']}"
    assert [(await jingu.post(f"{path}/adopt"))["state"] for _ in range(2)] == ["adopted"] * 2
    assert [(await jingu.post(f"{path}/revert"))["state"] for _ in range(2)] == ["reverted"] * 2
    await jingu.post(f"{path}/adopt", status=409)
    assert await live(jingu, "shipping") == 1


async def test_a_proposal_goes_live_only_when_adopted(jingu):
    change = await shipping_on_trial(jingu, policy="ask")
    assert (change["state"], change["evidence"]["questions"], await live(jingu, "shipping")) == (
        "proposed",
        [],
        1,
    )
    await jingu.post(f"/changes/{change['id']}/adopt")
    assert (await jingu.invoke("shipping", total=50))["output"] == 0


async def test_after_a_revert_the_same_fix_is_barred_and_another_is_only_proposed(jingu):
    await jingu.post(f"/changes/{(await shipping_on_trial(jingu))['id']}/revert")
    await jingu.invoke("shipping", total=50)
    await jingu.settle()
    assert await states(jingu, "shipping") == ["reverted"]
    assert "was reverted" in (await jingu.offer("shipping", SHIPPING_FIXED + "# please\n"))["reason"]
    assert (await jingu.offer("shipping", SHIPPING.replace("total > 50", "not total < 50")))[
        "state"
    ] == "proposed"
    assert len(await jingu.items("/skills/shipping/cases")) == 4


async def test_a_revert_takes_a_later_trial_along_unless_it_is_to_ask(jingu):
    await weak_price(jingu)
    first = await jingu.offer("price", PRICE_FIXED)
    await jingu.post("/skills/price/cases", {"cases": cases(({"text": "€5"}, 5))})
    second = await jingu.offer("price", PRICE_FIXED.replace("[0]", "[0].lstrip('€£¥')"))
    assert (
        second["id"]
        in (await jingu.post(f"/changes/{first['id']}/revert", {"confirm": False}, status=409))["detail"]
    )
    assert await live(jingu, "price") == 3
    reverted = await jingu.post(f"/changes/{first['id']}/revert", {"reason": "Too clever"})
    assert "Too clever" in reverted["reason"]
    assert second["id"] in reverted["reason"]
    assert (await states(jingu, "price"), await live(jingu, "price")) == (["reverted"] * 2, 1)


@pytest.mark.parametrize(("adopt", "state"), [(False, "superseded"), (True, "adopted")])
async def test_a_revert_is_refused_beneath_the_owners_later_edit(jingu, adopt, state):
    change = await shipping_on_trial(jingu)
    if adopt:
        await jingu.post(f"/changes/{change['id']}/adopt")
    await jingu.publish("shipping", SHIPPING_FIXED + "# mine\n")
    await jingu.post(f"/changes/{change['id']}/revert", status=409)
    assert (await states(jingu, "shipping"), await live(jingu, "shipping")) == ([state], 3)


FRAGILE = PRICE_FIXED.replace("    return", "    assert len(text) < 30\n    return")
LONG = "5 " + "x" * 40


async def test_a_crash_on_trial_that_the_old_version_handles_rolls_back(jingu):
    await weak_price(jingu)
    await jingu.offer("price", FRAGILE)
    await jingu.digest()
    assert (await jingu.invoke("price", text=LONG))["status"] == "error"
    await jingu.settle()
    assert (await jingu.invoke("price", text=LONG))["output"] == 5
    assert "price: rolled back (v1 is live again)" in await jingu.digest()
    assert "rolled back" in (await jingu.offer("price", FRAGILE))["reason"]
    assert "fails, as change" in (await jingu.offer("price", FRAGILE.replace("30", "31")))["reason"]


async def test_a_failed_trusted_case_that_the_old_version_passes_rolls_back(jingu):
    await weak_price(jingu)
    await jingu.offer(
        "price", PRICE_FIXED.replace("return float", "return abs(float").replace("''))", "'')))")
    )
    await jingu.feedback(await jingu.invoke("price", text="-5"), ok=False, expected=-5)
    await jingu.settle()
    assert ((await states(jingu, "price"))[-1], await live(jingu, "price")) == ("rolled_back", 1)


@pytest.mark.parametrize(("adopt", "text"), [(False, "no number"), (True, LONG)])
async def test_nothing_is_rolled_back_for_an_old_fault_or_once_adopted(jingu, adopt, text):
    await weak_price(jingu)
    change = await jingu.offer("price", FRAGILE)
    if adopt:
        await jingu.post(f"/changes/{change['id']}/adopt")
    assert (await jingu.invoke("price", text=text))["status"] == "error"
    await jingu.settle()
    assert await live(jingu, "price") == 2


TWO_FAULTS = """\
def run(k: int) -> int:
    low = k + 1
    pass
    high = k + 2
    return low if k < 10 else high
"""


@pytest.mark.parametrize(
    "second", [("k + 2", "k * 2"), ("low = k * 1", "low, k = k * 1, k + 18 * (k > 9)"), ("k + 2", "low * 2")]
)
async def test_reverting_the_older_of_two_fixes_keeps_the_later_or_warns(jingu, second):
    source, ids = TWO_FAULTS, []
    await jingu.publish("s", source, policy="ask")
    for edit, case in ((("k + 1", "k * 1"), ({"k": 3}, 3)), (second, ({"k": 20}, 40))):
        await jingu.post("/skills/s/cases", {"cases": cases(case)})
        ids.append((await jingu.offer("s", source := source.replace(*edit)))["id"])
        await jingu.post(f"/changes/{ids[-1]}/adopt")
    if second[1] == "k * 2":
        assert ids[1] in (await jingu.post(f"/changes/{ids[0]}/revert"))["reason"]
        assert (await jingu.get("/skills/s"))["source"] == TWO_FAULTS.replace(*second)
        assert await states(jingu, "s") == ["adopted", "reverted"]
        await jingu.post(f"/changes/{ids[1]}/revert")
    else:
        assert ids[1] in (await jingu.post(f"/changes/{ids[0]}/revert", status=409))["detail"]
        assert f"revert {ids[0]} anyway" in await reply(jingu, f"revert {ids[0]}")
        assert await live(jingu, "s") == 3
        assert ids[1] in await reply(jingu, f"revert {ids[0]} anyway")
    assert (await states(jingu, "s"), await live(jingu, "s")) == (["reverted"] * 2, 1)


async def reply(jingu, text):
    return as_text(await jingu.services.replies.handle(Incoming(text, "telegram", "1", "1", text=text)))


async def test_a_fix_ends_failing_and_its_questions_until_it_is_reverted(jingu):
    await jingu.publish("price", PRICE, cases=PRICE_CASES[:1])
    for _ in range(2):
        await jingu.invoke("price", text="$1,200.50 USD")
    await jingu.settle()
    change = await jingu.offer("price", PRICE_FIXED)
    failing = jingu.services.watch.health.failing
    assert (await failing(), bool(await jingu.items("/decisions"))) == (["price"], True)
    for verb, listed in (("adopt", []), ("revert", ["price"])):
        await jingu.post(f"/changes/{change['id']}/{verb}")
        await jingu.settle()
        assert (await failing(), await jingu.items("/decisions")) == (listed, [])
    entries = [entry for entry in await jingu.items("/audit") if entry["action"] in ("adopt", "revert")]
    assert [(entry["detail"]["version"], entry["detail"]["live"]) for entry in entries] == [(2, 1), (2, 2)]
