import ast
import itertools
import json
import random

import pytest

from benchmarks.prompting.simulation import World, simulate
from jingu.improver.prompts.passages import read_passages, write_passages
from jingu.improver.significance import Look, non_inferiority, passes
from jingu.judge.split import is_held_back
from jingu.platform.errors import Invalid
from tests.dashboard.visitor import Visitor
from tests.improver.scripts import Script
from tests.standins.model_server import Reply

PROMPT = "---\ndescription: Sorts a ticket.  # mine\n---\nAnswer billing or other.\nTicket: {{ text }}\n"
RULE = "A refund is billing."
EDIT = {"summary": "Defines refunds.", "edits": [{"op": "insert_after", "find": "or other.", "text": RULE}]}
SDK = '''\
from openai import OpenAI

SYSTEM = "Answer billing or other."  # mine


def run(text: str) -> str:
    """Sorts a ticket."""
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": f"Ticket: {text}"}]
    return OpenAI().chat.completions.create(model="cheap-model", messages=messages).choices[0].message.content
'''


def held(text):
    return is_held_back({"input": {"text": text}, "calls": []})


def tickets(topic, *, held_back=0, visible=0):
    def side(wanted, size):
        texts = (f"About my {topic}, order {n:03} please" for n in itertools.count())
        return list(itertools.islice((text for text in texts if held(text) == wanted), size))

    return side(True, held_back) + side(False, visible)


def label(text):
    return "billing" if "refund" in text else "other"


def labelled(texts):
    return [{"input": {"text": text}, "expected": label(text)} for text in texts]


def classify(request):
    """The rule mends refunds, and misleads it about gifts."""
    ticket = request.text.rpartition("Ticket: ")[2]
    return "billing" if RULE in request.text and ("refund" in ticket or "gift" in ticket) else "other"


def play(model, task=classify, edits=lambda: EDIT):
    """Returns the list that the proposer's requests go to."""
    asked = []

    def reply(request):
        if request.system.startswith("You improve a prompt"):
            asked.append(request.text)
            return json.dumps(edits())
        return (
            '{"reason": "Unsure.", "score": null}' if "You are a judge" in request.system else task(request)
        )

    model.reply = reply
    return asked


@pytest.fixture
async def priced(make_jingu, model, shared_cache):
    prices = "openai:cheap-model=1/1,openai:strong-model=10/10,openai:big=10/10"
    return await make_jingu(**model.settings(), **shared_cache, JINGU_MODEL_PRICES=prices)


async def publish(jingu, texts, prompt=PROMPT):
    await jingu.call("PUT", "/skills/sort", {"prompt": prompt, "cases": labelled(texts), "force": True})


async def why(jingu):
    return " ".join((await jingu.get("/skills/sort/why"))["reasons"])


async def test_an_sdk_classifier_improves_from_corrections_and_no_held_back_text_is_proposed_from(
    priced, model
):
    asked = play(model, edits=lambda: EDIT if len(asked) == 1 else {"edits": []})
    await priced.publish("sort", SDK, permissions={"llm": True})
    texts = tickets("refund", held_back=6, visible=2)
    runs = [await priced.invoke("sort", text=text) for text in [*texts, *tickets("parcel", held_back=1)]]
    for run in runs[1:-1]:
        await priced.feedback(run, ok=False, expected="billing")
    said = await why(priced)
    assert "About 2 more cases that it gets wrong are needed" in said
    assert runs[0]["id"] in said
    await priced.settle()
    plea = await priced.digest()
    assert "too few cases to tell" in plea and "as half are held back.\nLabel these runs" in plea
    await priced.feedback(runs[0], ok=False, expected="billing")
    await priced.settle()

    (change,) = await priced.changes("sort")
    assert change["source"] == SDK.replace(
        '"Answer billing or other."', f'"""Answer billing or other.\n{RULE}"""'
    )
    digest = await priced.digest()
    hidden = list(filter(held, texts))
    right = sum([(await priced.invoke("sort", text=text))["output"] == label(text) for text in hidden])
    assert "sort: rewritten, live on trial" in digest
    assert f"passes {right} of {len(hidden)} held-back cases (was 0); won 6, lost 0" in digest
    assert "a call costs $0.0000" in digest
    assert all((text in asked[0]) != held(text) for text in texts)
    assert not any(
        text in request.text for text in hidden for request in model.requests if "strong" in request.model
    )


async def test_a_prompt_goes_on_trial_survives_a_wrong_answer_and_is_rolled_back_on_many(priced, model):
    asked = play(model)
    texts = tickets("refund", held_back=9, visible=3) + tickets("gift", held_back=1)
    await publish(priced, texts)
    await priced.settle()
    (change,) = await priced.changes("sort")
    assert (await priced.post("/skills/sort/improve"))["change"]["id"] == change["id"]
    assert (await priced.get("/skills/sort"))["prompt"] == PROMPT.replace("other.", f"other.\n{RULE}")
    assert "passes 9 of 10 held-back cases (was 1); won 9, lost 1" in await why(priced)
    assert change["evidence"]["scores"]["search_calls"] == len(model.requests)
    owner = await Visitor(priced).logged_in()
    page = (await owner.open(f"/changes/{change['id']}")).text
    assert all(words in page for words in ("9 of 10", "What it loses", "my gift", "One call"))

    play(model, edits=lambda: {"edits": []})
    for number, text in enumerate(tickets("gift card", visible=7)):
        if number in (1, 6):
            await priced.settle()
            assert (await priced.get("/skills/sort"))["version"] == 2
        await priced.feedback(await priced.invoke("sort", text=text), ok=False, expected="other")
    await priced.settle()
    assert "won 0 and lost 7" in (await priced.get(f"/changes/{change['id']}"))["reason"]
    assert (await priced.get("/skills/sort"))["prompt"] == PROMPT
    assert not any(text in request for text in filter(held, texts) for request in asked)


async def test_outside_edits_meet_the_same_gate_and_each_test_raises_the_bar(priced, model):
    asked = play(model, edits=lambda: {"edits": []})
    texts = tickets("refund", held_back=6, visible=1)
    await publish(priced, texts)
    better = PROMPT.replace("other.", f"other. {RULE}")
    for prompt, state, reason in (
        (better.replace("text", "body"), "rejected", "placeholders must stay: text"),
        (better.replace("---\nA", "output: {type: integer}\n---\nA"), "rejected", "changes `output`"),
        (PROMPT + "Be brief.", "rejected", "won 0 and lost 0 of 6"),
        (better, "proposed", "more cases would tell"),
        (better + texts[0].upper(), "proposed", "of 5 held-back cases"),
    ):
        change = await priced.post("/skills/sort/changes", {"prompt": prompt})
        assert (change["state"], reason in change["reason"]) == (state, True), change["reason"]
    await priced.post("/skills/sort/cases", {"cases": labelled(tickets("late refund", held_back=2))})
    await priced.settle()
    change = await priced.get(f"/changes/{change['id']}")
    assert (change["state"], change["evidence"]["scores"]["level"], asked) == ("trial", 0.05 / 6, [])


async def test_cases_that_arrive_one_by_one_neither_end_an_offer_by_chance_nor_raise_its_bar(priced, model):
    play(model, edits=lambda: {"edits": []})
    await publish(priced, [])
    offer = await priced.post("/skills/sort/changes", {"prompt": f"{PROMPT}{RULE}"})

    async def add(*texts):
        await priced.post("/skills/sort/cases", {"cases": labelled(texts)})
        await priced.settle()
        change = await priced.get(f"/changes/{offer['id']}")
        return change["state"], change["evidence"]["scores"]["looks"]

    refunds = tickets("refund", held_back=12, visible=1)
    assert await add(*tickets("gift", held_back=1)) == ("proposed", 0)
    assert await add(*refunds[:6]) == ("proposed", 1)
    assert await add(refunds[6], refunds[-1]) == ("proposed", 1)
    assert "resists repair" not in await priced.digest()
    assert await add(*refunds[7:12]) == ("trial", 2)
    assert (await why(priced)).count("won 12, lost 1") == 1
    await priced.post(f"/changes/{offer['id']}/adopt")
    assert (await priced.post("/skills/sort/improve"))["change"] is None


async def test_the_digest_says_why_an_offer_that_waited_was_rejected(priced, model):
    play(model)
    await publish(priced, [])
    await priced.post("/skills/sort/changes", {"prompt": f"{PROMPT}{RULE}"})
    await priced.post("/skills/sort/cases", {"cases": labelled(tickets("gift", held_back=5))})
    await priced.settle()
    assert "since rejected (v1 → v2)\nWhy: It won 0 and lost 5 of 5" in await priced.digest()


@pytest.mark.parametrize("budget", [{"calls": 5}, {"calls": 60}, {"usd": 0.0001}, {"usd": 0.08}])
async def test_the_budget_is_kept(priced, model, budget):
    rules = (f"Rule {n}." for n in itertools.count())
    play(model, edits=lambda: {"edits": [{"op": "append", "text": next(rules)}]})
    await publish(priced, tickets("refund", held_back=12, visible=12))
    answer = await priced.post("/skills/sort/improve", budget)
    assert "The budget of" in answer["reason"]
    assert len(model.requests) <= budget.get("calls", 1000)
    assert (await priced.services.models.spend.today())["cost"] <= budget.get("usd", 1)


async def test_a_prompt_that_mends_corrections_but_changes_other_answers_waits_and_an_outage_loses_nothing(
    priced, model
):
    play(model)
    await publish(priced, [])
    for text in tickets("refund", held_back=6, visible=1) + tickets("gift", visible=5):
        run = await priced.invoke("sort", text=text)
        if "refund" in text:
            await priced.feedback(run, ok=False, expected="billing")
    play(model, task=lambda request: Reply(status=400) if RULE in request.text else "other")
    assert "could not be asked" in (await priced.post("/skills/sort/improve"))["reason"]
    play(model)
    change = (await priced.post("/skills/sort/improve"))["change"]
    assert change["state"] == "proposed"
    assert "changes 5 of 5 earlier answers that you did not call wrong" in change["reason"]


@pytest.mark.parametrize(
    ("named", "misses", "state"), [("openai:big", 0, "proposed"), ("strong", 1, "rejected")]
)
async def test_the_cheap_model_is_proposed_only_if_shown_to_do_as_well(priced, model, named, misses, state):
    texts = tickets("parcel", held_back=73)
    play(
        model,
        lambda r: "billing" if "cheap" in r.model and any(t in r.text for t in texts[:misses]) else "other",
    )
    await publish(priced, texts[:-1], PROMPT.replace("---\nA", f"model: {named}\n---\nA"))
    assert "as well, about 2 more cases" in await why(priced)
    await priced.post("/skills/sort/cases", {"cases": labelled(texts)})
    dear = await priced.invoke("sort", text=texts[0])
    change = (await priced.post("/skills/sort/improve"))["change"]
    assert (change["state"], "+model: cheap" in change["diff"]) == (state, True)
    assert change["evidence"]["scores"]["monthly_saving"] == pytest.approx(30 * 0.9 * dear["cost"], rel=0.05)
    assert (await priced.post("/skills/sort/improve"))["change"] is None
    assert ("as well, about 146 more cases" in await why(priced)) == bool(misses)


async def test_a_crash_goes_to_the_repairer_without_its_held_back_input_and_noise_blocks_no_fix(
    priced, model
):
    source = (
        'def run(text: str, ctx) -> str:\n    """Sorts a ticket."""\n'
        '    return ctx.llm("Sort this ticket: " + text).split()[0] + text.split("order")[1][:0]\n'
    )
    fixed = source.replace(' + text.split("order")[1][:0]', "").replace("this", "the")
    texts, crash = (
        tickets("parcel", held_back=3, visible=2),
        next(filter(held, map("Secret plea {}".format, range(9)))),
    )
    script = Script(
        model, [fixed], other=lambda r: "noise" if f"the ticket: {texts[0]}" in r.text else "other"
    )
    await priced.publish("sort", source, permissions={"llm": True})
    for text in texts:
        await priced.feedback(await priced.invoke("sort", text=text), ok=True)
    await priced.feedback(await priced.invoke("sort", text=crash), ok=False, expected="other")
    await priced.settle()
    assert [(c["state"], c["source"]) for c in await priced.changes("sort")] == [("trial", fixed)]
    assert "IndexError" in script.asked[0]
    assert [text for text in [*texts, crash] if text in "".join(script.asked)] == texts[3:]


async def test_code_that_spoils_a_right_reply_goes_to_the_repairer_and_a_wrong_reply_does_not(priced, model):
    source = (
        'def run(text: str, ctx) -> str:\n    """Sorts a ticket."""\n'
        '    said = ctx.llm("Sort this ticket: " + text)\n    return "billing" if said == "billing" else "other"\n'
    )
    fixed = source.replace("said == ", "said.lower().split()[-1] == ")
    replies = {"late": "Not billing: other", "refund": "it is BILLING", "parcel": "other"}
    script = Script(model, [fixed], other=lambda r: next((replies[k] for k in replies if k in r.text), "{}"))
    await priced.publish("sort", source, permissions={"llm": True})
    for text in tickets("parcel", visible=3):
        await priced.feedback(await priced.invoke("sort", text=text), ok=True)
    for topic, asked in (("late refund", 0), ("refund", 1)):
        (text,) = tickets(topic, visible=1)
        await priced.feedback(await priced.invoke("sort", text=text), ok=False, expected="billing")
        await priced.settle()
        assert len(script.asked) == asked
    assert [(c["state"], c["source"]) for c in await priced.changes("sort")] == [("trial", fixed)]


async def test_an_offer_with_no_cases_says_so_and_an_answered_plea_for_cases_is_withdrawn(priced, model):
    play(model)
    await publish(priced, [])
    change = await priced.post("/skills/sort/changes", {"prompt": f"{PROMPT}Be brief."})
    assert (change["state"], "none is held back" in change["reason"]) == ("proposed", True)
    await priced.post(f"/changes/{change['id']}/revert")
    first, *rest = tickets("refund", held_back=6, visible=1)
    await priced.feedback(await priced.invoke("sort", text=first), ok=False, expected="billing")
    await priced.settle()
    await priced.post("/skills/sort/cases", {"cases": labelled(rest)})
    await priced.settle()
    digest = await priced.digest()
    assert "won 6, lost 0" in digest
    assert not any(words in digest for words in ("too few", "won 0", "rewritten, and reverted"))


async def test_a_summariser_improves_from_notes_that_a_judge_checks(priced, model):
    asked = play(model, lambda request: "Short." if RULE in request.text else "Very long.")
    others = model.reply
    model.reply = lambda r: (
        json.dumps({"reason": "Read.", "score": int("Short." in r.text)})
        if "You are a judge" in r.system
        else others(r)
    )
    source = 'def run(text: str, ctx) -> str:\n    return ctx.llm(f"Sum it up, billing or other. {text}")\n'
    await priced.publish("sort", source, permissions={"llm": True})
    for text in tickets("sales", held_back=6, visible=1):
        await priced.feedback(await priced.invoke("sort", text=text), ok=False, note="too wordy")
    change = (await priced.post("/skills/sort/improve"))["change"]
    assert (change["state"], "too wordy" in asked[0]) == ("trial", True)
    repair = [
        c["cost"] for c in (await priced.services.models.spend.calls(trace_id=change["trace_id"])).items
    ]
    assert change["evidence"]["scores"]["search_cost"] == pytest.approx(sum(repair))
    assert change["evidence"]["scores"]["search_calls"] == len(model.requests) - 7


def test_prompts_are_found_in_code_and_written_back_whatever_they_hold():
    sources = {
        "main.py": (
            "from pathlib import Path\nimport words\n"
            "def ask(ctx, question):\n    return ctx.llm(question, system=Path('prompts/é.txt').read_text())\n"
            "def run(row, ctx):\n    print('not a prompt')\n"
            "    ctx.notify('nor is this')\n"
            "    return 'é', ask(ctx, words.TASK.format(n=1) + (f'Sort {{it}} '\n f\"now: {row['a']!r:>3}\"))\n"
        ),
        "words.py": "TASK = 'Give {n} label.'\nOTHER = 'left alone here'\n",
        "prompts/é.txt": "Be brief, $name.\n",
    }
    passages = read_passages("code", "main.py", sources)
    texts = ["Sort {it} now: {row['a']!r:>3}", "Give {n} label.", "Be brief, $name.\n"]
    assert [passage.text for passage in passages] == texts
    draws = random.Random(1)
    pieces = ['"', "'", '"""', "\\", "\n", "{", "}", "{evil()}", "é", "\t", "\r", " ", "\\N"]
    for _ in range(100):
        new = [
            "".join(draws.choices(pieces, k=4)) + f" {t} " + "".join(draws.choices(pieces, k=2))
            for t in texts
        ]
        written = write_passages(sources, passages, new)
        assert [passage.text for passage in read_passages("code", "main.py", written)] == new
        assert (
            sum(isinstance(node, ast.FormattedValue) for node in ast.walk(ast.parse(written["main.py"]))) == 1
        )
    for at in range(3):
        with pytest.raises(Invalid, match="must stay"):
            write_passages(sources, passages, [*texts[:at], "No value.", *texts[at + 1 :]])


def test_the_split_ignores_spelling_and_the_tests_keep_their_risk():
    assert all(held(text) == held(f" {text.upper()}!\r\n") for text in tickets("x", held_back=9, visible=9))
    assert [held(f"ticket {n}") for n in range(6)] == [
        False,
        True,
        False,
        False,
        False,
        False,
    ]  # Stored cases must never change sides.
    draws = random.Random(0)

    def answers(rate):
        return [draws.random() < rate for _ in range(100)]

    def any_of_five_passes(live):
        return any(passes(Look("", n).test([*zip(live, answers(0.8), strict=True)])) for n in range(1, 6))

    assert sum(any_of_five_passes(answers(0.8)) for _ in range(400)) <= 20
    worse = [draws.choices("wlt", (0.03, 0.08, 0.89), k=200) for _ in range(1000)]
    assert 10 <= sum(non_inferiority(w.count("w"), w.count("l"), 200, 0.05) <= 0.025 for w in worse) <= 40


async def test_simulated_models_go_live_only_when_they_are_better():
    same = await simulate(World(0.5, 0.5, noisy=True, attempts=2, held_back=16, visible=3), 10)
    better = await simulate(World(0.5, 1.0, noisy=True, held_back=24, visible=6), 2)
    assert (same.live <= 1, same.tested >= 8, better.live) == (True, True, 2), same
