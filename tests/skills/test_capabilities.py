import gzip

import pytest

from jingu.platform.network.web import is_public
from tests.standins.web import WebService
from tests.support import eventually

FETCH = "def run(url, ctx, method='GET'):\n    return ctx.http.request(method, url).text\n"


def failure(run):
    return run["error"]["cause"], run["error"]["type"]


async def test_a_request_is_made_and_recorded(jingu, web):
    web.routes["/city"] = (200, "北京".encode("gbk"), {"Content-Type": "text/plain; charset=gb2312"})
    source = f"def run(ctx):\n    return ctx.http.get('{web.url}/city', params={{'q': 'a&b'}}).text\n"
    await jingu.publish("s", source, permissions={"http": [web.url]})
    run = await jingu.invoke("s")
    assert (run["output"], web.requests[0].path, web.requests[0].headers["host"]) == (
        "北京",
        "/city?q=a%26b",
        web.host,
    )
    assert [(call["capability"], call["value"]["status"]) for call in run["calls"]] == [("http", 200)]


async def test_only_declared_hosts_and_methods_are_reached_even_by_redirect(jingu, web):
    with WebService() as other:
        other.routes["/"] = "private"
        web.routes = {
            "/away": (302, "", {"Location": other.url}),
            "/here": (302, "", {"Location": "/ok"}),
            "/ok": "ok",
        }
        await jingu.publish("s", FETCH, permissions={"hosts": [web.host]})
        assert (await jingu.invoke("s", url=f"{web.url}/here"))["output"] == "ok"
        for given in (
            {"url": other.url},
            {"url": f"{web.url}/away"},
            {"url": f"{web.url}/ok", "method": "POST"},
        ):
            assert failure(await jingu.invoke("s", **given)) == ("environment", "PermissionError")
        assert other.requests == []
    assert {request.method for request in web.requests} == {"GET"}


async def test_a_private_address_is_reached_only_when_declared(jingu, web):
    web.routes["/"] = "inside"
    url = f"http://localhost:{web.port}/"
    await jingu.publish("s", FETCH, permissions={"hosts": ["*"]})
    assert "private address" in (await jingu.invoke("s", url=url))["error"]["message"]
    assert web.requests == []
    await jingu.publish("s", FETCH, permissions={"hosts": [f"LocalHost:{web.port}"]})
    assert (await jingu.invoke("s", url=url))["output"] == "inside"


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "100.64.0.1", "::1", "::ffff:127.0.0.1", "64:ff9b::a00:1", "fe80::1%lo"]
)
def test_private_addresses_are_known_in_every_spelling(address):
    assert not is_public(address)


async def test_limits_on_calls_and_recordings_end_the_run(make_jingu, web):
    jingu = await make_jingu(JINGU_MAX_CALLS=3, JINGU_MAX_RECORDING_BYTES=10_000)
    web.routes = {
        "/bomb": (200, gzip.compress(bytes(50 << 20)), {"Content-Encoding": "gzip"}),
        "/big": "x" * 6000,
        "/": "",
    }
    source = """
        def run(url, ctx):
            while True:
                try:
                    ctx.http.get(url)
                except Exception as error:
                    return type(error).__name__
    """
    await jingu.publish("s", source, permissions={"hosts": [web.host]})
    assert (await jingu.invoke("s", url=f"{web.url}/bomb"))["output"] == "ResponseTooLarge"
    assert "JINGU_MAX_CALLS" in (await jingu.invoke("s", url=web.url))["error"]["message"]
    assert "JINGU_MAX_RECORDING_BYTES" in (await jingu.invoke("s", url=f"{web.url}/big"))["error"]["message"]


async def test_state_and_files_last_and_belong_to_one_skill(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    source = """
        def run(ctx, path="notes/今天.md"):
            ctx.state["a.$b"] = ctx.state.get("a.$b", 0) + 1
            ctx.files.write(path, (ctx.files.read(path) if ctx.files.exists(path) else "") + "x")
            return [ctx.state["a.$b"], ctx.files.read(path), ctx.state.keys(), ctx.files.list()]
    """
    for name in ("one", "two"):
        await jingu.publish(name, source, permissions={"state": True, "files": True})
    await jingu.invoke("one")
    await jingu.restart()
    assert (await jingu.invoke("one"))["output"] == [2, "xx", ["a.$b"], ["notes/今天.md"]]
    assert (await jingu.invoke("two"))["output"][0] == 1
    assert "inside the skill's files" in (await jingu.invoke("two", path="../one/x"))["error"]["message"]


async def test_a_replay_repeats_the_run_and_does_nothing(make_jingu, web, bot, model):
    jingu = await make_jingu(background=True, **bot.settings(), **model.settings())
    web.routes = {"/n": lambda _: str(len(web.requests)), "/log": "noted"}
    model.reply = lambda request: f"reply {len(model.requests)}"
    await jingu.publish("twice", "def run(n):\n    return n * 2\n", policy="off")
    source = f"""
        import random, time

        def run(ctx):
            heard = [ctx.http.get("{web.url}/n").text for _ in range(2)]
            ctx.state["seen"] = ctx.state.get("seen", 0) + 1
            ctx.http.post("{web.url}/log", json=heard)
            ctx.notify("done")
            return [heard, ctx.state["seen"], ctx.llm("say it"), ctx.call("twice", n=4), random.random(), time.time()]
    """
    permissions = {
        "hosts": [web.host],
        "methods": ["post"],
        "state": True,
        "notify": True,
        "llm": True,
        "call": ["twice"],
    }
    await jingu.publish("all", source, permissions=permissions, policy="off")
    run = await jingu.invoke("all")
    assert run["output"][:2] == [["1", "2"], 1]
    await jingu.feedback(run, ok=True)
    await eventually(lambda: bot.sent)
    jingu.clock.advance(100)

    preview = await jingu.post(
        "/skills/all/preview", {"source": (await jingu.get("/skills/all"))["source"] + "# again"}
    )
    assert [case["result"] for case in preview["cases"]] == ["passed"]
    assert (
        len(web.requests),
        len(bot.sent),
        sum(r.turns[-1]["text"] == "say it" for r in model.requests),
    ) == (3, 1, 1)
    assert len(await jingu.items("/runs?skill=twice")) == 1
    assert (await jingu.invoke("all"))["output"][1] == 2


async def test_a_called_skill_cannot_lend_its_permissions(jingu, web):
    web.routes["/"] = "page"
    await jingu.publish("fetch", FETCH, permissions={"hosts": [web.host]})
    source = f"def run(ctx):\n    return ctx.call('fetch', url='{web.url}')\n"
    await jingu.publish("outer", source)
    assert "the skill fetch" in (await jingu.invoke("outer"))["error"]["message"]
    await jingu.publish("outer", source, permissions={"call": ["fetch"]})
    assert "outer is not permitted" in (await jingu.invoke("outer"))["error"]["message"]
    assert web.requests == []
    await jingu.publish("outer", source, permissions={"call": ["fetch"], "hosts": [web.host]})
    run = await jingu.invoke("outer")
    assert run["output"] == "page"
    assert (await jingu.items("/runs?skill=fetch"))[0]["trace_id"] == run["trace_id"]


async def test_skills_call_each_other_four_deep(jingu):
    source = "def run(n, ctx):\n    return n and 1 + ctx.call('down', n=n - 1)\n"
    await jingu.publish("down", source, permissions={"call": ["down"]})
    assert (await jingu.invoke("down", n=4))["output"] == 4
    assert "4 deep" in (await jingu.invoke("down", n=5))["error"]["message"]


async def test_a_private_skills_data_reaches_no_remote_model_and_no_message(make_jingu, model, bot):
    jingu = await make_jingu(**model.settings(), **bot.settings(), JINGU_LOCAL_PROVIDERS="none")
    await jingu.publish("public", "def run(text):\n    return text\n")
    source = (
        "def run(how, text, ctx):\n"
        "    return ctx.call('public', text=text) if how == 'call' else getattr(ctx, how)(text)\n"
    )
    await jingu.publish(
        "diary", source, private=True, permissions={"llm": True, "notify": True, "call": ["public"]}
    )
    runs = [await jingu.invoke("diary", how=how, text="my-balance") for how in ("call", "llm", "notify")]
    assert [run["status"] for run in runs] == ["ok", "error", "error"]
    await jingu.feedback(runs[0], ok=False, expected="my-balance, in words")
    await jingu.settle()
    digest = await jingu.digest()
    assert "diary" in digest
    assert "my-balance" not in digest
    assert model.requests == []


async def test_params_are_read_as_requests_reads_them_and_bad_ones_fail_the_run(jingu, web):
    web.routes["/"] = "hello"
    source = "def run(url, params, ctx):\n    return ctx.http.get(url, params=params).url\n"
    await jingu.publish("fetch", source, permissions={"hosts": [web.host]})
    for params in ({"a": [1, 2], "b": None, "c": "é"}, [["a", 1], ["a", 2], ["c", "é"]], "a=1&a=2&c=é"):
        run = await jingu.invoke("fetch", url=f"{web.url}/", params=params)
        assert run["output"] == f"{web.url}/?a=1&a=2&c=%C3%A9"
    for params in ([[]], ["a"], 5, {"a": "x" * 70_000}, {"a": "\ud800"}):
        error = (await jingu.invoke("fetch", url=web.url, params=params))["error"]
        assert (error["cause"], error["type"]) == ("skill", "ValueError")
    assert len(web.requests) == 3


async def test_a_form_may_be_pairs_and_a_timeout_a_pair(jingu, web):
    source = "def run(url, data, ctx):\n    return ctx.http.post(url, data=data, timeout=(20, 40)).status\n"
    await jingu.publish("send", source, permissions={"hosts": [web.host], "methods": ["POST"]})
    for data in ([["a", 1], ["a", "é"]], {"a": [1, "é"], "b": None}, "a=1&a=%C3%A9"):
        await jingu.invoke("send", url=web.url, data=data)
    assert "`data`" in (await jingu.invoke("send", url=web.url, data=[1]))["error"]["message"]
    assert [request.body for request in web.requests] == ["a=1&a=%C3%A9"] * 3
