import base64
import io

from PIL import Image

from jingu.platform.clock import DAY
from jingu.platform.messaging.messages import as_text
from jingu.reports.weekly.chart import stacked_bars
from jingu.reports.weekly.wording import percent
from tests.agent.scripts import call, script
from tests.harness import cases
from tests.weekly.conftest import DIVIDE, at

WRONG = "def run(n: int) -> int:\n    return n + 2\n"
RIGHT = "def run(n: int) -> int:\n    return n * 2\n"
DOUBLES = cases(({"n": 1}, 2), ({"n": 2}, 4), ({"n": 5}, 10))


async def divide(jingu, *divisors, name="divide"):
    for b in divisors:
        await jingu.invoke(name, a=1, b=b)


async def test_the_mail_sets_runs_and_success_against_last_week(make_jingu, each_store, mailbox, clock):
    clock.set(at("2030-03-05T12:00Z"))
    jingu = await make_jingu(**each_store, **mailbox.settings())
    await jingu.publish("divide", DIVIDE, policy="off")
    await divide(jingu, 0, 1)
    clock.advance(7 * DAY)
    await divide(jingu, 0, 1, 2, 3, "bad input")

    sent = await jingu.post("/reports/weekly/send")

    assert (sent["sent"], sent["reason"]) == (True, "")
    [mail] = mailbox.messages
    assert mail["Subject"] == "Jingu weekly report, 6 to 12 Mar 2030: 5 runs, 75% success"
    text, html = (mail.get_body((kind,)).get_content() for kind in ("plain", "html"))
    assert text.strip() == sent["text"]
    assert "5 runs of 1 skill (last week: 2). Success 75%, up from 50% last week." in text
    assert "- divide: 75%. 1 of 4 runs failed." in text
    assert "not known to have failed" in text
    assert "not known to have failed" in html
    assert "was 50%" in html
    [image] = [part for part in mail.walk() if part.get_content_type() == "image/png"]
    assert f'src="cid:{image["Content-ID"].strip("<>")}"' in html


async def test_changes_show_their_fate_and_open_ones_await_a_decision(jingu):
    made = {}
    for name, policy in (("kept", "auto"), ("undone", "auto"), ("unsure", "ask")):
        await jingu.publish(name, WRONG, cases=DOUBLES, force=True, policy=policy)
        made[name] = (await jingu.offer(name, RIGHT))["id"]
    await jingu.offer("kept", "def run(n: int) -> int:\n    return 0\n")
    await jingu.post(f"/changes/{made['kept']}/adopt")
    await jingu.post(f"/changes/{made['undone']}/revert", {"reason": "<img src=x> & more"})

    report = await jingu.services.weekly.preview()

    text = as_text(report)
    assert "1 adopted, 1 proposed, 1 reverted, 1 rejected by the gate." in text
    assert f"- unsure: A fix is ready but not live. See: jingu changes {made['unsure']}" in text
    assert "<img src=x> & more" in text
    assert "&lt;img src=x&gt; &amp; more" in report["html"]
    assert "<img src=x>" not in report["html"]


async def test_a_private_skill_shows_only_its_name_and_counts(jingu):
    await jingu.publish("ledger", WRONG, cases=DOUBLES, force=True, private=True)
    change = await jingu.offer("ledger", RIGHT)
    await jingu.post(f"/changes/{change['id']}/revert", {"reason": "account 4417"})
    choices = [{"key": "yes", "label": "Yes"}]
    await jingu.services.platform.decisions.ask(
        "answer", "k", "Is 4417 right?", choices, detail="4417", skill="ledger"
    )

    report = await jingu.services.weekly.preview()

    for form in (as_text(report), report["html"]):
        assert "ledger" in form
        assert "4417" not in form
    assert report["subject"].endswith("1 to decide")


async def test_a_question_from_a_private_conversation_shows_only_its_id(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    script(model, call("ask_owner", question="Is account 4417 yours?"))
    await jingu.chat("/private on", "hidden")
    [hidden] = (await jingu.chat("Pay Ann.", "hidden"))["pending"]
    script(model, call("ask_owner", question="Tea or coffee?"))
    await jingu.chat("Order a drink.")

    report = await jingu.services.weekly.preview()

    for form in (as_text(report), report["html"]):
        assert f"jingu decisions {hidden['id']}" in form
        assert "account 4417" not in form
        assert "Tea or coffee?" in form


async def test_spend_is_split_by_purpose_and_by_week(make_jingu, clock):
    jingu = await make_jingu()
    spend = jingu.services.models.spend

    async def charge(purpose, cost):
        call = {
            "id": clock.new_id(),
            "trace_id": "",
            "skill": "",
            "model": "m",
            "error": "",
            "strong_cost": None,
        }
        call |= {"purpose": purpose, "cost": cost, "tier": "cheap", "seconds": 1.0, "at": clock.now()}
        call |= {"tokens": 1000, "input_tokens": 900, "output_tokens": 100, "estimated": False}
        await spend.settle(await spend.reserve(purpose, 0, 0.0), call)

    await charge("judge", 0.5)
    clock.advance(8 * DAY)
    for purpose, cost in (("judge", 0.25), ("repair", 1.0), ("skill", None)):
        await charge(purpose, cost)

    text = as_text(await jingu.services.weekly.preview())

    assert text.endswith(
        "$1.25 on 3 model calls (last week: $0.50). That leaves out 1,000 tokens with no known price.\n"
        "- repair: $1.00, 1,000 tokens\n- judge: $0.25, 1,000 tokens\n- skill: 1,000 tokens"
    )


async def test_a_skill_that_fails_often_is_weaker_than_one_that_failed_its_only_run(jingu):
    for name, divisors in (("once", [0]), ("often", [0] * 5 + [1]), ("fine", [1]), ("gone", [0, 0])):
        await jingu.publish(name, DIVIDE, policy="off")
        await divide(jingu, *divisors, name=name)
    await jingu.call("DELETE", "/skills/gone")

    weakest = (await jingu.services.weekly.preview())["cards"][3]["blocks"][1]["text"]

    assert weakest == "- often: 16.7%. 5 of 6 runs failed.\n- once: 0%. 1 of 1 run failed."


async def test_with_no_channel_the_text_comes_back_with_the_remedy(jingu):
    sent = await jingu.post("/reports/weekly/send")
    assert not sent["sent"]
    assert "JINGU_SMTP_URL" in sent["reason"]
    assert "No runs" in sent["text"]
    assert "cid:" not in (await jingu.services.weekly.preview())["html"]


async def test_the_preview_holds_the_chart_as_a_png(jingu):
    await jingu.publish("divide", DIVIDE)
    await divide(jingu, 1)
    [image] = (await jingu.services.weekly.preview())["images"].values()
    assert base64.b64decode(image).startswith(b"\x89PNG")


def test_bars_are_to_scale_and_one_failure_in_thousands_shows():
    png = stacked_bars([[10_000, 1], [5_000, 0]], ["#00ff00", "#ff0000"])
    image = Image.open(io.BytesIO(png))
    first, second = (image.tobytes()[x :: image.width] for x in (image.width // 4, 3 * image.width // 4))
    assert abs(first.count(2) - 2 * second.count(2)) <= 2
    assert (first.count(3) > 0, second.count(3)) == (True, 0)


def test_a_failure_is_never_rounded_up_to_full_success():
    assert [percent(share) for share in (1, 0.99999, 0.00001, 0)] == ["100%", "99.9%", "0.1%", "0%"]
