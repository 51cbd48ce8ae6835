"""Adopting, reverting and rolling back."""

import asyncio
import random

import pytest

from tests.harness import cases
from tests.samples import PRICE_FIXED, SHIPPING, SHIPPING_FIXED, shipping_on_trial, weak_price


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


async def test_a_revert_takes_later_automatic_changes_along(jingu):
    await weak_price(jingu)
    first = await jingu.offer("price", PRICE_FIXED)
    await jingu.post("/skills/price/cases", {"cases": cases(({"text": "€5"}, 5))})
    second = await jingu.offer("price", PRICE_FIXED.replace("[0]", "[0].lstrip('€£¥')"))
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


def formula(sign, step):
    return f"def run(a: int, b: int) -> int:\n    return a {sign} b  # edit {step}\n"


@pytest.mark.parametrize("seed", range(3))
async def test_any_sequence_leaves_one_version_live_loses_none_and_keeps_the_owners_edits(
    make_jingu, each_store, seed
):
    jingu, choose = await make_jingu(**each_store), random.Random(seed).choice
    sums = cases(*(({"a": a, "b": b}, a + b) for a, b in ((1, 7), (5, 3), (10, 20), (-4, 9))))
    known, owners, mine = {}, [0], formula("-", 0)

    async def publish(step):
        nonlocal mine
        mine = formula(choose("-*+"), step)
        skill = await jingu.publish(
            "add", mine, cases=sums, force=True, policy=choose(["auto", "auto", "ask"])
        )
        owners.append(skill["version"])

    async def improve(_):
        await jingu.post("/skills/add/improve")

    async def race(step):
        await asyncio.gather(improve(step), publish(step), jingu.settle())

    async def offer(step):
        await jingu.offer("add", f"def run(a: int, b: int) -> int:\n    return b + a + {step} - {step}\n")

    async def decide(_):
        if changes := await jingu.changes("add"):
            path = f"/v1/changes/{choose(changes[:3])['id']}/{choose(['adopt', 'revert'])}"
            assert (await jingu.http.post(path)).status_code in (200, 409)

    async def restart(_):
        await jingu.restart()

    await publish(0)
    for step in range(1, 25):
        await choose([publish, improve, improve, race, offer, decide, decide, decide, restart])(step)
        skill, changes = await jingu.get("/skills/add"), await jingu.changes("add")
        versions = {version["number"]: version for version in await jingu.items("/skills/add/versions")}
        assert sorted(versions) == list(range(1, skill["last_version"] + 1))
        assert known.items() <= versions.items()
        known = versions
        assert (await jingu.invoke("add", a=1, b=1))["version"] == skill["version"]
        assert sum(change["state"] == "proposed" for change in changes) <= 1
        # The live version is the owner's latest edit, or is reached from it through changes that stand.
        standing = {c["version"]: c for c in changes if c["state"] in ("trial", "adopted")}
        number = skill["version"]
        while number != owners[-1]:
            number = standing.pop(number)["base_version"]
        assert versions[number]["text"] == mine
        assert all(change["state"] != "trial" for change in standing.values())
