from dataclasses import replace

import pytest

from jingu.evaluation.answers import Budget
from jingu.evaluation.statistics import interval, paired_p_value
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid
from jingu.skills.sources.code import Code
from tests.evaluation.tickets import PRICED, publish_triage, right

OWNER = CallContext("owner", "evaluation", private=False)


def test_statistics_match_published_values():
    assert interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe, 1998
    assert (interval(0, 0), interval(0, 20)[0], interval(29, 29)[1]) == ((0, 1), 0, 1)
    assert [paired_p_value(*pair) for pair in ((0, 0), (5, 0), (8, 2), (0, 3))] == [1, 1 / 32, 56 / 1024, 1]
    assert paired_p_value(2500, 2500) == pytest.approx(0.5056, abs=1e-4)


async def parts(jingu):
    library = jingu.services.library
    skill = await library.ledger.get("triage")
    return skill, Code.of(await library.ledger.version(skill)), await library.cases.active("triage")


async def test_a_candidate_is_scored_within_a_budget_and_each_answer_is_paid_for_once(make_jingu, model):
    jingu, model.reply = await make_jingu(**model.settings(), **PRICED), right
    await publish_triage(jingu)
    evaluator, (skill, live, cases) = jingu.services.evaluator, await parts(jingu)
    twice = replace(live, text=live.text.replace("return", 'ctx.llm("Which team? " + text)\n    return'))

    first = await evaluator.score(OWNER, skill, twice, cases, budget=Budget(calls=5))
    assert [result.passed for result in first] == [True] * 2 + [None] * 10
    assert "budget" in first[2].error
    second = await evaluator.score(OWNER, skill, twice, cases)
    assert [(result.case, result.passed) for result in second] == [(case["id"], True) for case in cases]
    assert (sum(result.model_calls for result in second), len(model.requests)) == (19, 24)
    assert second[0].cost == first[0].cost > 0
    assert await evaluator.estimate(skill, live, cases) == (0, 12, 0)

    assert await evaluator.estimate(skill, live, cases, "strong") == (12, 0, None)
    strong = await evaluator.score(OWNER, skill, live, cases[:1], model="strong")
    assert (model.requests[-1].model, strong[0].cost) == ("strong-model", None)


async def test_private_cases_reach_no_remote_model(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_LOCAL_PROVIDERS="none")
    await publish_triage(jingu, private=True)
    score, given = jingu.services.evaluator.score, await parts(jingu)
    results = await score(OWNER, *given)
    assert {(result.passed, "local model" in result.error) for result in results} == {(None, True)}
    with pytest.raises(Invalid, match="local model"):
        await score(OWNER, *given, model="openai:strong-model")
    assert model.requests == []
