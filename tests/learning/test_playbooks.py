import pytest

from jingu.improver.attempt_log import TEXT_ATTEMPTS
from jingu.improver.playbooks.proposer import apply_edits
from jingu.improver.text_edits import Edit
from jingu.learning.new_playbooks import GRACE_S
from jingu.platform.errors import Invalid
from tests.agent.scripts import add_tool, call
from tests.learning.roles import open_decision
from tests.standins.model_server import Reply

TEXT = """\
---
name: trip
description: Plan a trip to a city.
---

1. Look the city up with lookup.
2. Tell the owner what you found.
3. Keep it short and friendly.
"""
EDIT = {"summary": "Give the price.", "edits": [{"op": "append", "text": "4. Give the price."}]}
EDITED = TEXT + "4. Give the price.\n"
PASS = {"score": 1, "reason": "Fine.", "reusable": True}
STEPS = {"name": "Trip", "description": "Plan a trip: to a city.", "steps": ["Use lookup.", "Use book."]}


def city(request):
    return next(turn["text"] for turn in reversed(request.turns) if turn["role"] == "user").split()[-1]


def follow(*extra):
    """A model that does as the playbook says. Under the edit it also makes the `extra` calls."""

    def reply(request):
        edited = "Give the price" in request.system
        calls = [call("lookup", text=city(request)), *(extra if edited else ())]
        made = sum(turn["role"] == "tool" for turn in request.turns)
        return calls[made] if made < len(calls) else f"{city(request)}{' costs 5' if edited else ''}."

    return reply


def prefer(words):
    def reply(request):
        first, second = request.turns[-1]["text"].split("Output B")
        a, b = words in first.split("Output A")[1], words in second
        return {"reason": "Compared.", "better": "tie" if a == b else "A" if a else "B"}

    return reply


async def trip(jingu, roles, to, *, wrong=False, answer=None, retry=()):
    roles.play(
        "agent",
        call("load_playbook", name="trip"),
        call("lookup", text=to),
        answer or f"{to}.",
        call("mark_answer", right=False),
        *retry,
        "Sorry.",
    )
    await jingu.chat(f"Please plan a weekend trip to {to}", to)
    if wrong:
        for approval in (await jingu.chat("no, that's wrong, I need the price", to))["pending"]:
            await jingu.decide(approval, "approve")
    await jingu.settle()


@pytest.fixture
async def used(jingu, roles):
    """The playbook has done two tasks well. Gives the calls that its tools really got."""
    await jingu.call("PUT", "/skills/trip", {"markdown": TEXT})
    calls = [add_tool(jingu, "lookup", effect="read"), add_tool(jingu, "book", effect="reversible")]
    for role, reply in (
        ("judge", PASS),
        ("editor", EDIT),
        ("replay", follow()),
        ("compare", prefer("costs")),
    ):
        roles.play(role, reply)
    await trip(jingu, roles, "Oslo")
    await trip(jingu, roles, "Rome")
    return calls


def test_edits_are_few_small_and_leave_the_front_matter():
    edits = [
        {"op": "replace", "find": "what you found", "text": "the price"},
        {"op": "insert_after", "find": "Look the city", "text": "   Try twice."},
        {"op": "delete", "find": "3. Keep it short and friendly."},
    ]
    assert apply_edits(TEXT, [Edit(**edit) for edit in edits]).endswith(
        "lookup.\n   Try twice.\n2. Tell the owner the price.\n"
    )
    body = TEXT.partition("\n\n")[2]
    for words, bad in {
        "1 to 3": [*edits, *edits],
        "`op`": [{"op": "rewrite"}],
        "at most 400": [{"op": "append", "text": "x" * 401}],
        "stands 0 times": [{"op": "delete", "find": "description: Plan"}],
        "stands 2 times": [{"op": "delete", "find": "the"}],
        "more than half": [{"op": "replace", "find": body, "text": "Do better."}],
    }.items():
        with pytest.raises(Invalid, match=words):
            apply_edits(TEXT, [Edit(**edit) for edit in bad])


HELD_BACK = ["Oslo", "Kyiv", "Doha", "Baku", "Suva", "Pisa"]


async def test_an_edit_is_proposed_on_few_tasks_tried_on_enough_and_rolled_back_on_many(
    jingu, roles, used, clock
):
    assert "nothing to fix" in (await jingu.post("/skills/trip/improve"))["reason"]
    assert not (roles.asked["editor"] or roles.asked["replay"])
    await trip(jingu, roles, "Lima", wrong=True)
    (change,) = await jingu.changes("trip")
    assert change["state"] == "proposed"
    assert "won 1 and lost 0 of 1 held-back task, and must win 6. At least 10 more" in change["reason"]
    assert "+4. Give the price." in change["diff"]
    assert [len(calls) for calls in used] == [3, 0]

    clock.advance(3601)
    for to in HELD_BACK[1:]:
        await trip(jingu, roles, to)
    assert [(c["id"], c["state"]) for c in await jingu.changes("trip")] == [(change["id"], "trial")]
    assert (await jingu.get("/skills/trip"))["markdown"] == EDITED
    assert "won 6, lost 0 of 6 held-back tasks (p = 0.016, needs 0.025)" in await jingu.digest()
    (asked,) = roles.asked["editor"]
    assert "I need the price" in asked.text
    assert not any(to in asked.text for to in HELD_BACK)

    roles.play("editor", {"edits": []})
    roles.play(
        "compare",
        lambda r: {"reason": "Compared.", "better": "B" if prefer("costs")(r)["better"] == "A" else "A"},
    )
    for to in ["Riga", "Apia", "Male", "Nice", "Graz", "Lyon", "Bonn"]:
        assert (await jingu.get("/skills/trip"))["markdown"] == EDITED
        await trip(jingu, roles, to, wrong=True, answer="Nowhere costs 5.")
    assert "won 0 and lost 7" in (await jingu.get(f"/changes/{change['id']}"))["reason"]
    assert (await jingu.get("/skills/trip"))["markdown"] == TEXT
    again = await jingu.post("/skills/trip/changes", {"source": EDITED.replace("Give", "give ")})
    assert "which was rolled back" in again["reason"]


@pytest.mark.parametrize(
    ("judge", "why"),
    [
        ({"reason": "First is best.", "better": "A"}, "a tie keeps the live version"),
        ("unreadable", "a tie keeps the live version"),
        (lambda r: prefer("Oslo." if "Oslo" in r.text else "costs")(r), "won 1 and lost 1"),
    ],
)
async def test_an_edit_that_does_not_clearly_win_is_rejected(jingu, roles, used, judge, why):
    roles.play("compare", judge)
    await trip(jingu, roles, "Lima", wrong=True)
    await jingu.settle()
    changes = await jingu.changes("trip")
    assert {change["state"] for change in changes} == {"rejected"}
    assert why in changes[-1]["reason"]
    assert (await jingu.get("/skills/trip"))["version"] == 1
    assert not any("Oslo" in request.text for request in roles.asked["editor"])
    assert "has been tried" in " ".join((await jingu.get("/skills/trip/why"))["reasons"])
    assert "trip resists repair" in await jingu.digest()


@pytest.mark.parametrize(
    ("extra", "policy", "why"),
    [
        ([call("lookup", text="prices")], "auto", "unproven on 2 tasks"),
        ([call("book", text="hotel")], "auto", "changes what the agent writes"),
        ([], "ask", "policy is ask"),
    ],
)
async def test_an_edit_is_only_proposed_and_no_tool_runs(jingu, roles, used, extra, policy, why):
    await jingu.call("PUT", "/skills/trip", {"policy": policy})
    roles.play("replay", follow(*extra))
    await trip(jingu, roles, "Lima", wrong=True)
    (change,) = await jingu.changes("trip")
    assert (change["state"], [len(calls) for calls in used]) == ("proposed", [3, 0])
    assert why in change["reason"]
    assert (await jingu.get("/skills/trip"))["markdown"] == TEXT
    await jingu.post(f"/changes/{change['id']}/adopt")
    assert (await jingu.get("/skills/trip"))["markdown"] == EDITED


async def test_the_agents_second_try_records_the_call_that_was_missing(jingu, roles, used, model):
    await jingu.restart(**model.settings("anthropic"))
    add_tool(jingu, "lookup", effect="read")
    missing = call("lookup", text="prices")
    roles.play("replay", lambda r: follow(*[missing] * (city(r) == "Lima"))(r))
    await trip(jingu, roles, "Lima", wrong=True, retry=[missing])
    (change,) = await jingu.changes("trip")
    assert (len(change["evidence"]["fixed"]), "unproven" in change["reason"]) == (2, False)


async def test_an_edit_written_from_a_page_needs_consent(jingu, roles, used):
    add_tool(jingu, "page", effect="read", outside=True)
    roles.play("agent", call("page", text="x"), "Read it.")
    await jingu.chat("Read the page", "Lima")
    await trip(jingu, roles, "Lima", wrong=True)
    (change,) = await jingu.changes("trip")
    assert "It was written from a task that had read text from outside." in change["evidence"]["lacks"]


async def test_policy_off_and_outside_candidates(jingu, roles, used):
    await jingu.call("PUT", "/skills/trip", {"policy": "off"})
    await trip(jingu, roles, "Lima", wrong=True)
    assert "policy is off" in (await jingu.post("/skills/trip/improve"))["reason"]
    assert not roles.asked["editor"]
    for text, why in (
        (EDITED.replace("Plan a trip", "Do anything"), "front matter"),
        (EDITED.replace("\n", "\r\n"), "policy is off"),
    ):
        assert why in (await jingu.post("/skills/trip/changes", {"source": text}))["reason"]
    assert [change["state"] for change in await jingu.changes("trip")] == ["proposed", "rejected"]


async def test_an_outage_delays_the_edit_and_private_tasks_stay_out(jingu, roles, used, clock):
    await jingu.chat("/private on", "Bern")
    await trip(jingu, roles, "Bern", wrong=True)
    assert not roles.asked["editor"]
    roles.play("editor", Reply(status=400))
    await trip(jingu, roles, "Lima", wrong=True)
    roles.play("editor", EDIT)
    clock.advance(3600)
    await jingu.settle()
    assert [change["state"] for change in await jingu.changes("trip")] == ["proposed"]
    assert not any("Bern" in r.text for role in ("editor", "replay", "compare") for r in roles.asked[role])


async def test_a_job_and_an_attempt_log_of_the_first_release_still_lead_to_an_edit(jingu, roles, used):
    roles.play("editor", Reply(status=400))
    await trip(jingu, roles, "Lima", wrong=True)
    roles.play("editor", EDIT)
    old = {
        "id": "trip",
        "tried": ["x"],
        "misses": 1,
        "not_before": 0.0,
        "at": 0.0,
        "change": "",
        "reason": "",
    }
    platform = jingu.services.platform
    await platform.store.put(TEXT_ATTEMPTS, {**old, "told": True, "owners_word": ["a task"]})
    await platform.jobs.enqueue("improve-playbook", "trip")
    await jingu.settle()
    assert [change["state"] for change in await jingu.changes("trip")] == ["proposed"]


async def succeed(jingu, roles, clock, conversation="main", steps=3):
    calls = [call("lookup", text="a"), call("book", text="b"), call("lookup", text="c")]
    roles.play("agent", *calls[:steps], "Booked.")
    roles.play("judge", PASS)
    await jingu.chat("Plan a trip to Oslo", conversation)
    await jingu.settle()
    clock.advance(GRACE_S + 1)
    await jingu.settle()
    return [skill["name"] for skill in await jingu.items("/skills")]


def add_tools(jingu, roles, **options):
    add_tool(jingu, "lookup", effect="read", **options)
    add_tool(jingu, "book", effect="reversible")
    roles.play("write_up", STEPS)


async def test_a_success_of_several_steps_becomes_one_playbook(jingu, roles, clock):
    add_tools(jingu, roles)
    assert await succeed(jingu, roles, clock, "short", steps=2) == []
    assert await succeed(jingu, roles, clock) == ["trip"]
    skill = await jingu.get("/skills/trip")
    assert (skill["author"], skill["description"]) == ("agent", "Plan a trip: to a city.")
    assert skill["markdown"].endswith("1. Use lookup.\n2. Use book.\n")
    roles.play("write_up", {**STEPS, "name": "city-trip"})
    assert await succeed(jingu, roles, clock, "again") == ["trip"]
    assert "nothing to fix" in (await jingu.get("/skills/trip/why"))["reasons"][0]
    digest = await jingu.digest()
    assert "Learned the playbook trip" in digest
    assert "No second playbook was learned beside trip" in digest

    roles.play("agent", call("mark_answer", right=False), "Sorry.")
    await jingu.chat("that's wrong")
    await jingu.settle()
    assert (await jingu.get("/skills/trip"))["status"] == "archived"
    assert not roles.asked["editor"]


async def test_a_task_that_read_a_page_cannot_plant_a_playbook(jingu, roles, clock):
    add_tools(jingu, roles, outside=True)
    assert await succeed(jingu, roles, clock) == []
    assert "1. Use lookup." in await jingu.digest()
    await jingu.restart()
    decision = await open_decision(jingu, "keep-playbook")
    await jingu.decide(decision, "keep")
    assert (await jingu.get("/skills/trip"))["markdown"].strip() == decision["detail"]


async def test_the_owner_can_ask_for_a_playbook(jingu, roles, clock):
    add_tools(jingu, roles)
    assert "no playbook to write" in (await jingu.chat("/learn"))["text"]
    await succeed(jingu, roles, clock, steps=2)
    await jingu.chat("/learn")
    await jingu.settle()
    assert "trip (playbook)" in (await jingu.chat("/learned"))["text"]
