import json
import re

import pytest

from jingu.agent.tools.base import ToolScope
from jingu.platform.errors import Forbidden, Invalid, Misconfigured, NotFound, TooLarge, Unavailable
from tests.contexts import PRIVATE, PUBLIC
from tests.standins.web import WebService

PAGE = """<!doctype html><html><head><meta charset="{charset}"><title>天气 &amp; more</title>
<style>p {{ color: red }}</style><script>let a = "<p>no</p>"</script></head>
<body><nav><a href="/">Home</a></nav>
<h1>今天</h1><p>Rain,
  then <b>sun</b>. See <a href="next?day=2">the next day</a>.<br>Bye
<ul><li>one<li><p>two</ul><table><tr><th>a<th>b<tr><td>1<td>2</table>
<pre>if x:
    y</pre><a href="javascript:go()">Go</a></body></html>"""
READ = """# 今天

Rain, then **sun**. See [the next day]({url}/next?day=2).\x20\x20
Bye

- one
- two

| a | b
| 1 | 2

```
if x:
    y
```

Go

[Home]({url}/)"""


@pytest.fixture
async def tools(make_tools, web):
    return await make_tools(JINGU_FETCH_PRIVATE_HOSTS=web.host, JINGU_FETCH_MAX_BYTES=10_000)


async def test_a_page_in_any_charset_becomes_text_with_its_links(tools, web):
    web.routes["/old"] = (301, "", {"Location": "/page"})
    for charset in ("utf-8", "gb2312", "utf-16", "shift_jis"):
        title = "天气" if charset != "shift_jis" else "天気"
        web.routes["/page"] = PAGE.format(charset=charset).replace("天气", title).encode(charset)
        page = await tools.standard.pages.read(f"{web.url}/old")
        assert (page.title, page.url, page.text) == (
            f"{title} & more",
            f"{web.url}/page",
            READ.format(url=web.url),
        )
    web.routes["/data"] = {"tag": "<b>"}
    assert await tools.call("fetch", url=f" {web.url}/data ") == f'{web.url}/data\n\n{{"tag": "<b>"}}'


async def test_a_page_too_deep_or_too_large_keeps_its_text_or_says_that_it_is_cut(make_tools, web):
    tools = await make_tools(JINGU_FETCH_PRIVATE_HOSTS=web.host)
    web.routes["/deep"] = "<html>" + "<div>" * 2000 + "bottom"
    web.routes["/large"] = "<html>top" + "</i>" * 100_000 + "bottom"
    assert (await tools.standard.pages.read(f"{web.url}/deep")).text == "bottom"
    assert (await tools.standard.pages.read(f"{web.url}/large")).text.startswith("top\n\n[The page is cut")


async def test_a_page_that_cannot_be_read_says_why(tools, web):
    web.routes |= {
        "/big": "x" * 10_001,
        "/pdf": b"%PDF-1.7",
        "/png": (200, "x", {"Content-Type": "image/png"}),
    }
    for path, error, why in [
        ("/big", TooLarge, "JINGU_FETCH_MAX_BYTES"),
        ("/gone", Unavailable, "404"),
    ]:
        with pytest.raises(error, match=why):
            await tools.call("fetch", url=web.url + path)
    for path, why in (("/pdf", "downloads/pdf .*damaged"), ("/png", "downloads/png.png .*image/png")):
        assert re.search(why, await tools.call("fetch", url=web.url + path))
    with pytest.raises(Invalid, match="http"):
        await tools.call("fetch", url=(tools.workspace / "a").as_uri())


async def test_a_private_host_must_be_listed_by_name_or_after_a_redirect(tools, web):
    with WebService() as unlisted:
        web.routes["/away"] = (302, "", {"Location": unlisted.url})
        for url in (unlisted.url, f"http://localhost:{unlisted.port}", f"{web.url}/away"):
            with pytest.raises(Forbidden, match=f"{unlisted.port}.*JINGU_FETCH_PRIVATE_HOSTS"):
                await tools.call("fetch", url=url)
        assert not unlisted.requests


async def test_browsing_is_free_and_a_url_that_could_carry_data_is_not(tools, web):
    web.routes["/page"] = PAGE.format(charset="utf-8")
    link, made_up = f"{web.url}/next?day=2", f"{web.url}/next?day=my+address"
    tainted, private = (
        ToolScope(PUBLIC, "c", task="t", tainted=True),
        ToolScope(PRIVATE, "c", text=f"读 {web.url}/页 吧"),
    )
    assert await tools.rate("fetch", url=made_up) == "read"
    assert await tools.rate("fetch", tainted, url=link) == "irreversible"
    await tools.call("fetch", url=f"{web.url}/page")
    for scope in (tainted, private, ToolScope(PUBLIC, "c", from_owner=False)):
        assert await tools.rate("fetch", scope, url=link) == "read"
        for url in (made_up, f"{web.url}/{'c2VjcmV0' * 4}", f"{web.url}/13800138000"):
            assert await tools.rate("fetch", scope, url=url) == "irreversible"
    assert await tools.rate("fetch", ToolScope(PUBLIC, "other", tainted=True), url=link) == "irreversible"
    assert await tools.rate("fetch", private, url=f"{web.url}/页") == "read"
    assert await tools.rate("fetch", private, url=f"{web.url}/about") == "irreversible"


async def test_a_tainted_task_may_guess_three_plain_addresses(tools):
    scope = ToolScope(PUBLIC, "c", task="t", tainted=True)
    effects = [await tools.rate("fetch", scope, url=f"http://localhost/{page}") for page in "abcda"]
    assert effects == ["read", "read", "read", "irreversible", "read"]


async def test_a_secret_is_never_sent_in_a_url(tools, web):
    with pytest.raises(Forbidden, match="secrets"):
        await tools.call("fetch", url=f"{web.url}/?t={tools.jingu.token}")
    assert not web.requests


async def test_search(make_tools, web):
    tools = await make_tools(TAVILY_API_KEY="tvly-123456", JINGU_TAVILY_API_URL=f"{web.url}/")
    found = f"{web.url}/a?id=1"
    web.routes["/search"] = {"results": [{"title": "雨", "url": found, "content": "Wet.", "score": 1}]}
    assert await tools.call("web_search", query="北京 天气") == f"雨\n{found}\nWet."
    assert web.requests[0].headers["authorization"] == "Bearer tvly-123456"
    assert json.loads(web.requests[0].body)["query"] == "北京 天气"
    assert await tools.rate("fetch", ToolScope(PUBLIC, "c", tainted=True), url=found) == "read"
    assert await tools.rate("web_search", ToolScope(PUBLIC, "c", tainted=True), query="a") == "read"
    assert await tools.rate("web_search", ToolScope(PRIVATE, "c"), query="a") == "irreversible"
    for answer, why in [
        ((401, "", {}), "TAVILY_API_KEY"),
        ("<html>", "not a list"),
        ({"results": [1]}, "not a list"),
    ]:
        web.routes["/search"] = answer
        with pytest.raises(Unavailable, match=why):
            await tools.call("web_search", query="a")


async def test_a_webhook_gets_its_secrets_on_the_servers_side(tools, web):
    hook = {"url": web.url + "/hook?k=${HOOK}", "headers": {"X-Key": "${hook}"}, "description": "Lights"}
    tools.configure("webhooks.json", {"webhooks": {"灯": hook, "bad": {"method": "POST"}}})
    assert "`url`" in tools.standard.status()["bad"]
    assert (await tools.offered())["call_webhook"].description.endswith(": 灯 (Lights)")
    assert await tools.rate("call_webhook", name="灯") == "irreversible"
    with pytest.raises(NotFound, match="灯"):
        await tools.rate("call_webhook", name="bad")
    with pytest.raises(Misconfigured, match="jingu secrets set"):
        await tools.call("call_webhook", name="灯")
    await tools.secret("HOOK", "open-sesame", "elsewhere.example")
    with pytest.raises(Misconfigured, match="not bound"):
        await tools.call("call_webhook", name="灯")

    await tools.secret("HOOK", "open-sesame", web.host)
    web.routes["/hook"] = lambda seen: f"got {seen.headers['x-key']}"
    assert (
        await tools.call("call_webhook", name="灯", body='{"on": "${HOOK}"}') == "[Status 200.]\ngot [secret]"
    )
    [seen] = web.requests
    assert (seen.method, seen.path, seen.body) == ("POST", "/hook?k=open-sesame", '{"on": "${HOOK}"}')
    assert seen.headers["content-type"] == "application/json"

    web.routes["/hook"] = (307, "", {"Location": "/other"})
    with pytest.raises(Invalid, match="redirect"):
        await tools.call("call_webhook", name="灯")
    assert len(web.requests) == 2
