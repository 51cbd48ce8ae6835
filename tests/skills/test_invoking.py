import asyncio

import pytest

from jingu.platform.clock import DAY
from tests.foundation.test_store import AWKWARD
from tests.samples import PRICE, SHIPPING, SHIPPING_CASES
from tests.support import eventually

ECHO = "def run(value=None):\n    print('got it')\n    return value\n"


async def test_a_run_is_stored_whole_before_it_is_answered(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    await jingu.publish("echo", ECHO)
    run = await jingu.invoke("echo", value=AWKWARD)
    assert (run["status"], run["version"], run["printed"], len(run["trace_id"])) == ("ok", 1, "got it\n", 8)
    await jingu.restart()
    stored = await jingu.get(f"/runs/{run['id']}")
    assert repr(stored["output"]) == repr(stored["input"]["value"]) == repr(AWKWARD)
    assert stored["verdict"]["score"] is None


@pytest.mark.parametrize(
    ("body", "given", "status", "cause", "type_"),
    [
        ("return 1 / n", {"n": 0}, 424, "skill", "ZeroDivisionError"),
        ("return int('x')", {"n": 0}, 424, "skill", "ValueError"),
        ("return object()", {"n": 0}, 424, "skill", "InvalidOutput"),
        ("raise ValueError('no')", {"n": 0}, 422, "caller", "ValueError"),
        ("return n", {"n": "1"}, 422, "caller", "InvalidInput"),
        ("return n", {}, 422, "caller", "InvalidInput"),
        ("return ctx.state.get('x')", {"n": 0}, 424, "environment", "PermissionError"),
    ],
)
async def test_a_failure_says_whose_fault_it_is(jingu, body, given, status, cause, type_):
    await jingu.publish("s", f"def run(n: int, ctx):\n    {body}\n")
    run = (await jingu.post("/skills/s/invoke", {"input": given}, status=status))["run"]
    assert (run["status"], run["error"]["cause"], run["error"]["type"]) == ("error", cause, type_)
    verdict = (await jingu.get(f"/runs/{run['id']}"))["verdict"]
    assert (verdict["score"], verdict["source"], verdict["cause"]) == (0, "execution", cause)


async def test_a_wrong_return_type_is_answered_but_counts_against_the_skill(jingu):
    await jingu.publish("s", "def run() -> int:\n    return '1'\n")
    run = await jingu.invoke("s")
    assert (run["output"], run["grade"]) == ("1", "bad")


async def test_the_owner_outranks_a_trusted_case_and_may_change_their_mind(jingu):
    await jingu.publish("s", SHIPPING, cases=SHIPPING_CASES)
    run = await jingu.invoke("s", total=10)
    assert (run["verdict"]["score"], run["verdict"]["source"]) == (1, "case")
    told = await jingu.feedback(run, ok=False, expected=None)
    assert (told["verdict"]["source"], told["grade"], told["case"]["expected"]) == ("owner", "bad", None)
    assert (await jingu.feedback(run, ok=True))["case"]["expected"] == 4.9
    assert (await jingu.feedback(run, ok=False))["case"] is None
    assert len(await jingu.items("/skills/s/cases")) == 2
    assert (await jingu.feedback(run, ok=False, note="Too dear"))["case"]["criteria"] == "Too dear"
    await jingu.post(f"/runs/{run['id']}/feedback", {"ok": False, "expected": 4.9}, status=422)


async def test_an_idempotency_key_runs_the_skill_once(jingu):
    source = (
        "def run(ctx, by=1):\n    ctx.state['n'] = ctx.state.get('n', 0) + by\n    return ctx.state['n']\n"
    )
    await jingu.publish("count", source, permissions={"state": True})

    def invoke(key, status=None, **given):
        return jingu.post(
            "/skills/count/invoke", {"input": given}, headers={"Idempotency-Key": key}, status=status
        )

    first, second = await asyncio.gather(invoke("a"), invoke("a"))
    await jingu.restart()
    assert first == second == await invoke("a")
    assert "different request" in (await invoke("a", 422, by=2))["detail"]
    assert (await invoke("b"))["output"] == 2


async def test_overload_is_a_429_that_says_when_to_retry(make_jingu):
    jingu = await make_jingu(JINGU_WORKERS=2, JINGU_OPEN_RUNS=2, JINGU_MAX_WAITING_RUNS=1)
    await jingu.publish("slow", "import time\ndef run():\n    time.sleep(0.3)\n")
    answers = await asyncio.gather(*(jingu.http.post("/v1/skills/slow/invoke") for _ in range(8)))
    assert {(a.status_code, a.headers.get("retry-after")) for a in answers} == {(200, None), (429, "1")}


async def test_runs_are_listed_counted_and_traced(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    await jingu.publish("price", PRICE, policy="off")
    runs = [await jingu.invoke("price", text=text) for text in ("1", "x", "3")]
    first = await jingu.get("/runs?skill=price&limit=2")
    rest = await jingu.get(f"/runs?skill=price&limit=2&cursor={first['next']}")
    assert (first["items"] + rest["items"], rest["next"]) == (runs[::-1], None)
    assert await jingu.items("/runs?grade=bad") == [runs[1]]
    await jingu.feedback(runs[0], ok=True)
    counts = (await jingu.get("/skills/price/stats"))["versions"]["1"]
    assert (counts["good"], counts["bad"], counts["unknown"]) == (1, 1, 1)
    events = (await jingu.get(f"/traces/{runs[0]['trace_id'].upper()}"))["events"]
    assert [event["kind"] for event in events] == ["run", "verdict", "audit"]


async def test_old_runs_go_and_their_cases_and_counts_stay(jingu, clock):
    await jingu.publish("echo", ECHO)
    old = await jingu.invoke("echo", value=1)
    await jingu.feedback(old, ok=True)
    clock.advance(31 * DAY)
    new = await jingu.invoke("echo", value=2)
    await jingu.services.platform.schedule.tick()
    await jingu.settle()
    assert [run["id"] for run in await jingu.items("/runs")] == [new["id"]]
    assert len(await jingu.items("/skills/echo/cases")) == 1
    assert (await jingu.get("/skills/echo/stats?days=40"))["versions"]["1"]["runs"] == 2


async def test_over_the_disk_cap_old_successes_go_first(make_jingu):
    jingu = await make_jingu(JINGU_KEEP_RUNS_MB=0.03)
    await jingu.publish("s", "def run(pad, n):\n    return 1 / n\n", policy="off")
    runs = [await jingu.invoke("s", pad="x" * 12_000, n=n) for n in range(4)]
    await jingu.services.platform.schedule.tick()
    await jingu.settle()
    assert [run["id"] for run in await jingu.items("/runs")] == [runs[3]["id"], runs[0]["id"]]


async def test_a_running_server_counts_runs_unasked(make_jingu):
    jingu = await make_jingu(background=True, JINGU_SWEEP_S=0.05)
    await jingu.publish("echo", ECHO)
    await jingu.invoke("echo")
    assert (await eventually(lambda: jingu.services.library.stats.by_version("echo")))[1]["runs"] == 1


async def test_a_refusal_of_input_that_worked_before_the_page_changed_is_the_skills_fault(jingu, web):
    source = """
        def run(ctx, url: str):
            if "price" not in ctx.http.get(url).text:
                raise ValueError("no price on the page")
    """
    await jingu.publish("prices", source, permissions={"hosts": [web.host]})
    web.routes["/shop"] = "price"
    assert (await jingu.invoke("prices", url=f"{web.url}/shop"))["status"] == "ok"
    web.routes["/shop"] = web.routes["/blog"] = "amount"
    runs = [await jingu.invoke("prices", url=web.url + path) for path in ("/shop", "/blog")]
    assert [run["error"]["cause"] for run in runs] == ["skill", "caller"]
