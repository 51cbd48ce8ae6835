import pytest

from jingu.platform.clock import DAY
from tests.improver.scripts import Script
from tests.samples import PRICE, PRICE_FIXED

COPIED_EXAMPLE = '{"reason": "one sentence", "score": 1}'


@pytest.fixture
async def jingu(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await jingu.publish("price", PRICE, policy="off")
    return jingu


async def verdict(jingu, run):
    return (await jingu.get(f"/runs/{run['id']}"))["verdict"]


async def test_each_distinct_answer_is_judged_once_off_the_request_path(jingu, model):
    script = Script(model, judge=lambda prompt: int("7" in prompt))
    runs = [await jingu.invoke("price", text=text) for text in ("7", "7", "8", "crash")]
    assert model.requests == []
    await jingu.settle()
    await jingu.restart()
    runs.append(await jingu.invoke("price", text="7"))
    await jingu.settle()
    scores = [((v := await verdict(jingu, run))["score"], v["source"]) for run in runs]
    assert scores == [(1, "judge"), (1, "judge"), (0, "judge"), (0, "execution"), (1, "judge")]
    assert (len(script.judged), {request.model for request in model.requests}) == (2, {"cheap-model"})


@pytest.mark.parametrize("reply", ["It depends.", '{"score": 7}', '{"score": [1]}', "", COPIED_EXAMPLE])
async def test_an_unreadable_answer_is_unknown(jingu, model, reply):
    model.reply = lambda request: reply
    run = await jingu.invoke("price", text="7")
    await jingu.settle()
    assert (await verdict(jingu, run))["score"] is None


async def test_skills_take_turns_and_new_shapes_go_first(jingu, model):
    script = Script(model)
    await jingu.publish("quiet", "def run():\n    return 'calm'\n")
    await jingu.invoke("price", text="1 odd-one")
    for n in range(10):
        await jingu.invoke("price", text=str(n))
    await jingu.invoke("quiet")
    await jingu.settle()
    assert len(script.judged) == 12
    assert any("odd-one" in prompt for prompt in script.judged[:4])
    assert any("calm" in prompt for prompt in script.judged[:7])


async def test_three_doubtful_runs_a_day_go_to_the_owner(jingu, model, clock):
    Script(model, judge=lambda prompt: 0)
    for n in range(5):
        await jingu.invoke("price", text=str(n))
    await jingu.settle()
    right, wrong, _ = await jingu.items("/decisions")
    await jingu.post(f"/decisions/{right['id']}/answer", {"choice": "Right"})
    await jingu.post(f"/decisions/{wrong['id']}/answer", {"choice": "wrong", "value": 99})
    await jingu.post(f"/decisions/{wrong['id']}/answer", {"choice": "right"}, status=409)
    assert [case["expected"] for case in await jingu.items("/skills/price/cases")][1] == 99
    clock.advance(DAY + 1)
    await jingu.invoke("price", text="77")
    await jingu.settle()
    assert len(await jingu.items("/decisions")) == 2


async def test_a_judge_that_disagrees_with_the_owner_can_no_longer_put_a_change_live(jingu, model):
    Script(model, [PRICE_FIXED])
    for n in range(5):
        await jingu.feedback(await jingu.invoke("price", text=str(n)), ok=n < 2)
    await jingu.settle()
    agreement = await jingu.get("/judge")
    assert agreement == {
        "compared": 5,
        "agreed": 2,
        "false_passes": 3,
        "false_fails": 0,
        "rate": 0.4,
        "trusted": False,
    }

    await jingu.publish("other", PRICE)
    for text in ("1,000", "2,000"):
        await jingu.invoke("other", text=text)
    await jingu.settle()
    (change,) = await jingu.changes("other")
    assert (change["state"], "agrees with you on 2 of 5" in change["reason"]) == ("proposed", True)
