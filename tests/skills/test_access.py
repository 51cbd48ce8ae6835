import re
import stat

import httpx
import pytest

from tests.samples import SHIPPING, SHIPPING_CASES

FOR_KEYS = {"run_script", "upload_file", "download_file", "invoke", "get_run", "give_feedback"}


@pytest.fixture
async def key(jingu):
    for name in ("mine", "other"):
        await jingu.publish(name, SHIPPING, cases=SHIPPING_CASES)
    token = (await jingu.post("/keys", {"name": "shop", "skills": ["mine"]}))["token"]
    return {"headers": {"Authorization": f"bearer {token}"}}


async def test_every_route_needs_its_token(jingu, key):
    document = (await jingu.http.get("/openapi.json")).json()
    routes = [
        (m, p, op) for p, ops in document["paths"].items() for m, op in ops.items() if p.startswith("/v1")
    ]
    assert len(routes) > 30
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(jingu.app), base_url="http://127.0.0.1"
    ) as stranger:
        assert (await stranger.get("/health")).status_code == 200
        for method, path, operation in routes:
            path = re.sub(r"\{\w+\}", "1", path)
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                refused = await stranger.request(method, path, headers=headers, content="{broken")
                assert (refused.status_code, refused.headers["content-type"]) == (
                    401,
                    "application/problem+json",
                ), path
            if operation["operationId"] not in FOR_KEYS:
                assert (await stranger.request(method, path, **key)).status_code == 403, path


async def test_the_owners_token_is_private_and_lasts(jingu):
    token = jingu.token
    await jingu.restart()
    assert jingu.token == token
    assert stat.S_IMODE((jingu.services.platform.home / "token").stat().st_mode) == 0o600


async def test_a_key_invokes_its_skills_until_it_is_revoked(jingu, key):
    body = {"input": {"total": 10}}
    run = await jingu.post("/skills/mine/invoke", body, **key)
    assert (run["output"], "calls" in run) == (4.9, False)
    await jingu.post("/skills/other/invoke", body, status=403, **key)
    await jingu.post("/skills/mine/invoke", {**body, "version": 1}, status=403, **key)
    await jingu.get(f"/runs/{(await jingu.invoke('mine', total=1))['id']}", status=403, **key)
    assert [set(listed) for listed in await jingu.items("/keys")] == [{"name", "skills", "at"}]
    await jingu.call("DELETE", "/keys/shop")
    await jingu.post("/skills/mine/invoke", body, status=401, **key)


async def test_a_keys_feedback_is_untrusted_and_puts_nothing_live(jingu, key):
    async def complain(total):
        run = await jingu.post("/skills/mine/invoke", {"input": {"total": total}}, **key)
        await jingu.post(f"/runs/{run['id']}/feedback", {"ok": False, "expected": 0}, **key)
        return (await jingu.get(f"/runs/{run['id']}"))["verdict"]["source"]

    assert [await complain(10), await complain(50), await complain(50)] == ["case", "report", "report"]
    stored = [
        (case["input"]["total"], case["expected"], case["trusted"])
        for case in await jingu.items("/skills/mine/cases")
    ]
    assert stored == [(10, 4.9, True), (49.99, 4.9, True), (80, 0, True), (50, 0, False)]
    await jingu.settle()
    assert [change["state"] for change in await jingu.changes("mine")] == ["proposed"]
