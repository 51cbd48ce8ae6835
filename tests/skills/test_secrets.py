import base64
import json
from urllib.parse import quote

import pytest

from jingu.platform.security.vault import SECRETS
from tests.standins.web import WebService

SECRET = "s3cr3t/Key+with=signs"
SOURCE = """
    def run(url, ctx):
        reply = ctx.http.get(url, secret="api")
        print(reply.text)
        return [reply.text[::-1], reply.url, dict(reply.headers)]
"""


async def set_up(jingu, web, **secret):
    await jingu.call("PUT", "/secrets/api", {"value": SECRET, "hosts": [web.host], **secret})
    await jingu.publish("s", SOURCE, permissions={"hosts": ["127.0.0.1"], "secrets": ["API"]})


@pytest.mark.parametrize(
    ("send_as", "sent"),
    [
        ("bearer", f"Bearer {SECRET}"),
        ("basic", "Basic " + base64.b64encode(SECRET.encode()).decode()),
        ("header:X-Key", SECRET),
        ("query:key", "key=" + quote(SECRET, safe="")),
        ("url", "/" + quote(SECRET) + "?"),
    ],
)
async def test_a_secret_is_attached_on_the_servers_side(jingu, web, send_as, sent):
    await set_up(jingu, web, send_as=send_as)
    run = await jingu.invoke("s", url=web.url + "/{secret}?a=1")
    assert sent in str(web.requests[0])
    assert "s3cr3t" not in json.dumps(run)


async def test_an_echoed_secret_reaches_no_worker_run_prompt_log_or_file(make_jingu, web, model, caplog):
    jingu = await make_jingu(**model.settings())
    caplog.set_level("DEBUG", "jingu")

    def echo(request):
        heard = request.headers["authorization"]
        forms = [
            heard,
            quote(heard, safe=""),
            heard.replace("/", "\\/"),
            base64.b64encode(heard.encode()).decode(),
        ]
        return 200, " ".join(forms), {"X-Echo": heard}

    web.routes["/"] = echo
    await set_up(jingu, web)
    run = await jingu.invoke("s", url=web.url)
    # The skill reverses the text, so this is what the worker saw.
    assert run["output"][0][::-1].count("[secret]") == 4
    await jingu.settle()
    assert model.requests
    listed = await jingu.get("/secrets")
    await jingu.stop()
    files = [path.read_bytes() for path in jingu.services.platform.home.iterdir() if path.is_file()]
    assert "s3cr3t" not in str(
        [run, listed, [request.text for request in model.requests], caplog.text, files]
    )


async def test_a_secret_goes_only_to_its_hosts(jingu, web):
    await set_up(jingu, web)
    with WebService() as other:
        assert "not bound" in (await jingu.invoke("s", url=other.url))["error"]["message"]
        web.routes["/"] = (307, "", {"Location": other.url})
        assert (await jingu.invoke("s", url=web.url))["status"] == "ok"
        assert ["authorization" in request.headers for request in other.requests] == [False]


async def test_a_secret_needs_a_grant_and_a_missing_one_is_not_the_skills_fault(jingu, web):
    await set_up(jingu, web)
    await jingu.call("DELETE", "/secrets/API")
    error = (await jingu.invoke("s", url=web.url))["error"]
    assert (error["cause"], error["type"]) == ("environment", "MissingSecret")
    await jingu.call("PATCH", "/skills/s", {"permissions": {"hosts": [web.host]}})
    assert "the secret api" in (await jingu.invoke("s", url=web.url))["error"]["message"]
    assert web.requests == []


async def test_a_secret_opens_only_with_its_key_and_its_hosts_unaltered(jingu, web):
    await set_up(jingu, web)
    await jingu.restart(JINGU_VAULT_KEY=base64.b64encode(bytes(32)).decode())
    assert "does not open" in (await jingu.invoke("s", url=web.url))["error"]["message"]
    await jingu.restart()
    await jingu.services.platform.store.update(SECRETS, "API", {"hosts": ["127.0.0.1"]})
    assert "does not open" in (await jingu.invoke("s", url=web.url))["error"]["message"]


async def test_a_secret_pasted_into_source_is_refused(jingu, web):
    await set_up(jingu, web)
    assert "secret=" in (await jingu.publish("t", f"def run(): return '{SECRET}'", status=422))["detail"]


async def test_jingus_own_credentials_can_live_in_the_vault(jingu, bot):
    settings = bot.settings()
    await jingu.call("PUT", "/secrets/JINGU_TELEGRAM_TOKEN", {"value": settings.pop("JINGU_TELEGRAM_TOKEN")})
    await jingu.restart(**settings)
    await jingu.services.platform.notices.tell("hello", "Hello")
    assert (await jingu.post("/reports/digest/send"))["sent"]
    assert "Hello" in bot.sent[0].text
