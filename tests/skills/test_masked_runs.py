import base64

import pytest

from jingu.sandbox.pool import Sandbox

SHOUT = "def run(text: str):\n    return [text.upper(), text[::-1]]\n"


@pytest.fixture
async def jingu(make_jingu, shared_cache):
    jingu = await make_jingu(**shared_cache)
    await jingu.call("PUT", "/secrets/DB", {"value": "postgres", "hosts": ["db.example.com"]})
    return jingu


async def test_a_skill_and_its_caller_get_the_text_as_sent_and_the_stored_run_is_masked(jingu):
    await jingu.publish("shout", SHOUT)
    relay = """
    def run(ctx, text: str):
        ctx.state.set("k", text)
        return ctx.call("shout", text=ctx.state.get("k"))
    """
    await jingu.publish("relay", relay, permissions={"call": ["shout"], "state": True})
    for name in ("shout", "relay"):
        run = await jingu.invoke(name, text="use postgres")
        assert run["output"] == ["USE POSTGRES", "sergtsop esu"]
    stored = await jingu.get(f"/runs/{run['id']}")
    assert (stored["input"], stored["output"][0]) == ({"text": "use [secret]"}, "USE [secret]")
    assert "postgres" not in str(await jingu.items("/runs")).lower()


async def test_a_masked_run_or_case_proves_nothing(jingu):
    case = {"input": {"text": "postgres"}, "expected": ["POSTGRES", "sergtsop"]}
    await jingu.publish("shout", SHOUT, cases=[case])
    run = await jingu.invoke("shout", text="use postgres")
    assert (await jingu.feedback(run, ok=True))["case"] is None
    assert (await jingu.invoke("shout", text="postgres"))["grade"] == "unknown"
    await jingu.settle()
    assert not (await jingu.get("/skills/shout/why"))["weak"]


async def test_a_file_in_the_request_reaches_the_skill_as_sent(jingu):
    if problem := Sandbox().full_problem():
        pytest.skip(problem)
    await jingu.publish(
        "read", "from pathlib import Path\n\ndef run(file: Path):\n    return file.read_text()\n"
    )
    run = await jingu.invoke("read", file={"name": "a.txt", "base64": base64.b64encode(b"postgres").decode()})
    assert run["output"] == "postgres"
    assert (await jingu.http.get(run["input"]["file"]["url"])).text == "[secret]"
