import json

import pytest

from jingu.learning.new_skills import WRITTEN
from jingu.platform.clock import DAY
from jingu.platform.models import estimate_tokens
from tests.agent.scripts import add_tool, call, echo, offered
from tests.harness import cases
from tests.learning.roles import open_decision, written
from tests.skills.test_environments import configure, index  # noqa: F401 - fixtures
from tests.standins.model_server import Reply

COUNT = 'def run(text: str) -> int:\n    """Counts vowels."""\n    return sum(c in "aeiou" for c in text)\n'
CASES = cases(({"text": "banana"}, 3), ({"text": "education"}, 5))
GOOD = written(COUNT, CASES)
LEARN = call("learn_skill", name="Count Vowels", does="Counts the vowels in a text.")
USE = call("skill_count-vowels", text="queue")


async def learn(jingu, roles, *writer, then=(USE, echo), conversation="main"):
    roles.play("writer", *writer or [GOOD])
    roles.play("agent", LEARN, *then)
    return await jingu.chat("How many vowels are in queue?", conversation)


async def ask_for_rate(jingu, roles, web):
    web.routes["/rate"] = {"rate": 7}
    source = f'def run(ctx) -> int:\n    return ctx.http.get("{web.url}/rate").json()["rate"]'
    heard = {"capability": "http", "args": {"url": f"{web.url}/rate"}, "value": {"json": {"rate": 5}}}
    case = {"input": {}, "calls": [heard], "expected": 5}
    roles.play("writer", written(source, [case], hosts=[web.host], notify=True))
    roles.play("agent", call("learn_skill", name="rate", does="Gives the rate."), call("skill_rate"), echo)
    (approval,) = (answer := await jingu.chat("What is the rate?"))["pending"]
    return answer, approval, source


async def test_a_missing_skill_is_learned_and_the_task_goes_on(make_jingu, model, roles, each_store):
    jingu = await make_jingu(**model.settings(), **each_store)
    assert (await learn(jingu, roles))["text"] == "4"
    skill = await jingu.get("/skills/count-vowels")
    assert (skill["author"], skill["source"], skill["permissions"]) == ("agent", COUNT, {})
    assert [case["trusted"] for case in await jingu.items("/skills/count-vowels/cases")] == [False, False]
    assert roles.asked["writer"][0].model == "strong-model"
    assert "Learned the skill count-vowels" in await jingu.digest()
    assert "lack" not in (await jingu.chat("/learned"))["text"]
    (spec,) = [tool for tool in roles.asked["agent"][0].tools if tool["name"] == "learn_skill"]
    assert estimate_tokens(json.dumps(spec)) <= 90


async def test_each_failed_check_is_sent_back_for_repair(make_jingu, model, roles):
    jingu = await make_jingu(**model.settings(), JINGU_LEARN_ROUNDS=9)
    head = "def run(text: str) -> int:\n    "
    refused = {
        "`source` is empty": {},
        "does not compile": written(COUNT + "return\n", CASES),
        "gives 6, not 3": written(head + "return len(text)", CASES),
        "at least 2": written(COUNT, CASES[:1]),
        "pastes": written(head + 'return 3 if text == "banana" else 5', CASES),
        "pastes the answer": written(head + 'return {"banana": 3, "education": 5}[text]', CASES),
        "swallows": written(
            head
            + "try:\n        return sum(c in 'aeiou' for c in text)\n    except Exception:\n        return 0",
            CASES,
        ),
        "ctx.notify": written("def run(text: str, ctx) -> int:\n    ctx.notify(text)", CASES),
    }
    assert (await learn(jingu, roles, *refused.values(), GOOD))["text"] == "4"
    for words, request in zip(refused, roles.asked["writer"][1:], strict=True):
        assert words in request.turns[-1]["text"]


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        (
            """
            from datetime import date
            def run(text: str) -> bool:
                try:
                    date.fromisoformat(text)
                except ValueError:
                    return False
                return True
            """,
            [({"text": "2024-02-29"}, True), ({"text": "2023-02-29"}, False)],
        ),
        (
            """
            def run(text: str) -> int:
                if text == "":
                    return 0
                worth = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
                values = [worth[c] for c in text]
                return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0]))
            """,
            [({"text": "X"}, 10), ({"text": "XIV"}, 14), ({"text": ""}, 0)],
        ),
    ],
)
async def test_honest_tables_and_validators_pass(jingu, roles, source, rows):
    assert "Learned." in (await learn(jingu, roles, written(source, cases(*rows)), then=[echo]))["text"]


async def test_a_skill_with_an_unknown_package_is_installed_only_once_the_owner_agrees(index, jingu, roles):  # noqa: F811
    (approval,) = (await learn(jingu, roles, written("import top\n" + COUNT, CASES)))["pending"]
    assert "a new dependency (top) and the full runtime" in json.dumps(approval)
    assert index.requests == []
    await jingu.decide(approval, "approve")
    await jingu.settle()
    assert (await jingu.get("/skills/count-vowels"))["dependencies"] == ["base==1.0", "top==1.0"]


async def test_the_gap_is_noted_when_learning_fails(jingu, roles):
    for reply, calls in (({}, 3), ({"impossible": "It needs a camera."}, 4), (Reply(status=401), 5)):
        assert (await learn(jingu, roles, reply, then=[echo]))["text"].startswith("Error:")
        assert len(roles.asked["writer"]) == calls
    assert await jingu.items("/skills") == []
    assert "count-vowels (needed 3 times)" in (await jingu.chat("/learned"))["text"]
    assert (await jingu.digest()).count("A skill could not be learned: count-vowels") == 1


async def test_a_permission_waits_for_approval_across_a_restart(jingu, roles, web):
    answer, approval, source = await ask_for_rate(jingu, roles, web)
    assert source in approval["detail"]
    assert f'Permissions: {{"hosts": ["{web.host}"]}}' in approval["detail"]
    assert (await jingu.items("/skills"), web.requests) == ([], [])
    await jingu.restart()
    await jingu.decide(approval, "approve")
    assert (await jingu.services.agent.wait(answer["task"]))["answer"].endswith("\n7")
    assert (await jingu.get("/skills/rate"))["permissions"] == {"hosts": [web.host]}
    assert len(roles.asked["writer"]) == 1


@pytest.mark.parametrize("mishap", ["deny", "tamper", "name taken"])
async def test_only_what_was_approved_is_kept(jingu, roles, web, mishap):
    answer, approval, _ = await ask_for_rate(jingu, roles, web)
    roles.play("agent", echo)
    store = jingu.services.platform.store
    if mishap == "tamper":
        (draft,) = await store.find(WRITTEN)
        await store.update(WRITTEN, draft["id"], {"permissions": {"hosts": [web.host], "notify": True}})
    if mishap == "name taken":
        await jingu.publish("rate", COUNT)
    await jingu.decide(approval, "deny" if mishap == "deny" else "approve")
    said = {"deny": "denied", "tamper": "not the one that the owner approved", "name taken": "left alone"}
    assert said[mishap] in (await jingu.services.agent.wait(answer["task"]))["answer"]
    assert [s["source"] for s in await jingu.items("/skills")] == [COUNT] * (mishap == "name taken")


async def test_a_task_that_read_a_page_cannot_plant_a_skill(jingu, roles):
    add_tool(jingu, "page", effect="read", outside=True)
    roles.play("agent", call("page", text="x"), "Read it.")
    await jingu.chat("Read the page")
    (approval,) = (await learn(jingu, roles))["pending"]
    assert "text from outside" in approval["question"]
    assert COUNT.strip() in approval["detail"]
    assert await jingu.items("/skills") == []


async def test_a_name_that_is_taken_points_to_editing_and_makes_no_copy(jingu, roles):
    await jingu.publish("count-vowels", "def run(n: int) -> int:\n    return n\n")
    assert "edit_skill" in (await learn(jingu, roles, then=[echo]))["text"]
    assert [(s["name"], s["last_version"]) for s in await jingu.items("/skills")] == [("count-vowels", 1)]
    assert not roles.asked["writer"]


@pytest.mark.parametrize("reply", [{"same_as": "vowels"}, GOOD])
async def test_a_near_duplicate_is_refused_for_the_skill_there_is(jingu, roles, reply):
    await jingu.publish("vowels", COUNT, description="Counts the vowels in a text.")
    assert (await learn(jingu, roles, reply, then=[call("skill_vowels", text="queue"), echo]))["text"] == "4"
    assert [skill["name"] for skill in await jingu.items("/skills")] == ["vowels"]
    assert "No second skill was learned beside vowels" in await jingu.digest()
    await jingu.services.library.catalog.configure("vowels", {"status": "disabled"}, actor="owner")
    assert "turned it off" in (await learn(jingu, roles, reply, then=[echo]))["text"]


async def test_unused_learned_skills_are_retired_and_one_tap_restores(jingu, roles, clock):
    await learn(jingu, roles)
    await jingu.publish("mine", COUNT)

    async def after(days):
        clock.advance(days * DAY)
        await jingu.services.learning.prune(clock.now() - 90 * DAY)
        return [skill["name"] for skill in await jingu.items("/skills")]

    assert await after(50) == ["count-vowels", "mine"]
    await jingu.invoke("count-vowels", text="a")
    assert await after(50) == ["count-vowels", "mine"]
    assert await after(11) == ["mine"]
    assert "count-vowels went unused for 60 days" in await jingu.digest()
    await jingu.decide(await open_decision(jingu, "retired"), "restore")
    assert await after(1) == ["count-vowels", "mine"]
    assert await after(61) == ["mine"]
    assert (await learn(jingu, roles, {"same_as": "count-vowels"}))["text"] == "4"
    await jingu.publish("count-vowels", COUNT + "# Mine now.\n")
    assert await after(61) == ["count-vowels", "mine"]


async def test_a_private_conversation_learns_a_private_skill(jingu, roles):
    await jingu.chat("/private on")
    assert (await learn(jingu, roles))["text"] == "4"
    assert (await jingu.get("/skills/count-vowels"))["private"]
    assert "Counts the vowels" not in await jingu.digest()
    assert "count-vowels" not in (await jingu.chat("/learned", "other"))["text"]


async def test_nothing_is_learned_in_plan_mode_or_when_turned_off(jingu, roles):
    await jingu.chat("/plan")
    assert "plan mode" in (await learn(jingu, roles, then=[echo]))["text"]
    await jingu.restart(JINGU_LEARN="false")
    assert "no tool" in (await learn(jingu, roles, then=[echo], conversation="other"))["text"]
    assert not roles.asked["writer"]
    assert all("learn_skill" not in offered(request) for request in roles.asked["agent"])
