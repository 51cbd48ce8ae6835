"""The main job, end to end, against a real server process."""

import os
import signal
import time

import pytest

from tests.harness import cases
from tests.samples import SHIPPING, SHIPPING_CASES, SHIPPING_FIXED
from tests.support import wait_for


def invoke(server, name, **given):
    return server.call("POST", f"/skills/{name}/invoke", {"input": given})


def wait_for_the_model(condition):
    """Asks seldom, to leave the processor to a local model."""
    return wait_for(lambda: time.sleep(2) or condition(), 1800)


def test_a_wrong_answer_is_fixed_reported_and_reverted_for_good(make_server, each_store, bot):
    server = make_server(**each_store, **bot.settings())
    server.call("PUT", "/skills/shipping", {"source": SHIPPING, "cases": SHIPPING_CASES}, status=201)
    run = invoke(server, "shipping", total=50)
    assert run["output"] == 4.9

    server.call("POST", f"/runs/{run['id']}/feedback", {"ok": False, "expected": 0})
    wait_for(lambda: server.call("GET", "/skills/shipping")["version"] == 2)
    assert invoke(server, "shipping", total=50)["output"] == 0
    assert server.call("GET", "/skills/shipping")["source"] == SHIPPING_FIXED
    assert server.call("GET", "/skills/shipping/versions/1")["text"] == SHIPPING

    server.call("POST", "/reports/digest/send")
    (digest,) = wait_for(lambda: bot.sent)
    for shown in (
        "shipping",
        "live on trial",
        "`>` becomes `>=`",
        "before: 4.9",
        "after:  0.0",
        "4 of 4",
    ):
        assert shown in digest.text
    assert [label for label, _ in digest.buttons] == ["Adopt 1", "Revert 1", "Details 1"]

    bot.say("Revert")
    wait_for(lambda: len(bot.sent) == 2)
    assert "Reverted" in bot.sent[1].text
    assert invoke(server, "shipping", total=50)["version"] == 1

    server.kill()
    server.start()
    server.call("POST", "/skills/shipping/improve")
    assert invoke(server, "shipping", total=50)["output"] == 4.9
    assert server.call("GET", "/changes?skill=shipping")["items"][-1]["state"] == "reverted"

    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(30) == 0
    assert "Traceback" not in server.log.read_text()


@pytest.mark.skipif(
    not os.environ.get("REAL_MODEL_URL"),
    reason="opt in with REAL_MODEL_URL and REAL_MODEL_NAME, naming an OpenAI-compatible server",
)
def test_the_story_with_a_real_model_as_judge_and_proposer(make_server, bot):
    """No single edit mends this one, so the fix has to be the model's."""
    model = f"openai:{os.environ['REAL_MODEL_NAME']}"
    server = make_server(
        OPENAI_BASE_URL=os.environ["REAL_MODEL_URL"],
        OPENAI_API_KEY=os.environ.get("REAL_MODEL_KEY", "none"),
        JINGU_MODEL_STRONG=model,
        JINGU_MODEL_CHEAP=model,
        JINGU_MODEL_DEADLINE_S=900,
        **bot.settings(),
    )
    source = (
        'def run(n: int) -> int:\n    """Return the sum of the digits of n."""\n    return n // 10 + n % 10\n'
    )
    examples = cases(({"n": 7}, 7), ({"n": 42}, 6), ({"n": 99}, 18))
    server.call("PUT", "/skills/digit-sum", {"source": source, "cases": examples})
    run = invoke(server, "digit-sum", n=12345)
    wait_for_the_model(lambda: server.call("GET", f"/runs/{run['id']}")["verdict"]["source"] == "judge")
    print("judge:", server.call("GET", f"/runs/{run['id']}")["verdict"])

    server.call("POST", f"/runs/{run['id']}/feedback", {"ok": False, "expected": 15})
    changes = wait_for_the_model(lambda: server.call("GET", "/changes?skill=digit-sum")["items"])
    print(*((change["state"], change["reason"], change["diff"]) for change in changes), sep="\n")
    assert (changes[0]["state"], changes[0]["proposer"]) == ("trial", "model")
    assert invoke(server, "digit-sum", n=9876)["output"] == 30

    server.call("POST", "/reports/digest/send")
    print(wait_for(lambda: bot.sent)[0].text)
    bot.say("revert")
    wait_for(lambda: invoke(server, "digit-sum", n=12345)["version"] == 1)
