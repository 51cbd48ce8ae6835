"""Every route in the OpenAPI document, so that a new one is covered without being listed."""

import re

import pytest

from benchmarks.faulting.command import apart, can_unshare
from tests.samples import SHIPPING

OPEN = {("get", "/health")}
FOR_KEYS = {
    ("post", "/v1/skills/{name}/invoke"),
    ("get", "/v1/runs/{run_id}"),
    ("post", "/v1/runs/{run_id}/feedback"),
}
FOR_ANY_KEY = {("post", "/v1/files"): 422, ("get", "/v1/files/{sha256}/{name}"): 404}


async def test_every_route_needs_its_key(jingu):
    await jingu.publish("shipping", SHIPPING)
    key = (await jingu.post("/keys", {"name": "app", "skills": ["shipping"]}))["token"]
    revoked = (await jingu.post("/keys", {"name": "old", "skills": ["shipping"]}))["token"]
    await jingu.call("DELETE", "/keys/old")
    run = await jingu.invoke("shipping", total=1)
    paths = (await jingu.http.get("/openapi.json")).json()["paths"]
    routes = {(method, path) for path, operations in paths.items() for method in operations}
    assert routes > OPEN | FOR_KEYS
    del jingu.http.headers["Authorization"]

    wrong = []
    for method, path in sorted(routes - OPEN):
        url = re.sub(r"\{.*?\}", "other", path.replace("{run_id}", run["id"]))
        # Outside /v1, a route may have a credential of its own, and hide from those who lack it.
        bearer = "security" in paths[path][method]
        assert bearer or not path.startswith("/v1/")
        strangers = ["", "Bearer", "Bearer wrong", f"Basic {jingu.token}", f"Bearer {revoked}"]
        # Even where a key is taken, it is not for another skill or the owner's run.
        with_key = FOR_ANY_KEY.get((method, path), 403)
        for header, status in [*((header, 401) for header in strangers), (f"Bearer {key}", with_key)]:
            body = {"ok": True} if path.endswith("/feedback") else {}
            response = await jingu.http.request(method, url, json=body, headers={"Authorization": header})
            if response.status_code not in ((status,) if bearer else (401, 403, 404)):
                wrong.append((method, path, header[:12], response.status_code))
    assert not wrong


def test_made_up_requests_cause_no_500(tmp_path):
    if not can_unshare("--net"):
        pytest.skip("made-up URLs must reach nothing, and `unshare --user --net` is not allowed here")
    result = apart("api", tmp_path, ["--net"], "--examples=2")
    assert result["problems"] == []
    assert result["statuses"]["200"] > 20 and result["statuses"]["422"] > 20
