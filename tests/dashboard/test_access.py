"""Login, sessions, CSRF, and the dashboard's place beside the API."""

import copy
import re
import subprocess
import sys
from importlib import import_module
from urllib.parse import urlencode

import httpx

from jingu.dashboard.pages import SECTIONS
from jingu.dashboard.sessions import LIFE_S, TRIES, WINDOW_S
from tests.dashboard.visitor import SHIPPING, Visitor


async def test_every_page_is_behind_the_login(stranger):
    for section in SECTIONS:
        for path in import_module(f"jingu.dashboard.pages.{section.module}").routes.pages:
            for method in ("GET", "POST"):
                assert (await stranger.request(method, re.sub(r"{\w+}", "x", path))).url.path == "/login"


async def test_login_leads_back_to_the_page_and_sets_a_guarded_cookie(jingu, stranger):
    page = await stranger.log_in(f" {jingu.token}\r\n", "/changes?state=open")
    assert page.url.raw_path == b"/changes?state=open"
    cookie = page.response.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert jingu.token not in cookie
    assert "default-src 'none'" in page.response.headers["content-security-policy"]
    assert (await stranger.request("GET", "/v1/skills")).status == 401


async def test_cookies_are_secure_behind_https(stranger):
    page = await stranger.request("GET", "/login", headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in page.response.headers["set-cookie"]


async def test_next_never_leaves_the_site(owner):
    for onward in ("//example.test", "/\\example.test", "https://example.test", "/\t/example.test", "x"):
        assert (await owner.open(f"/login?{urlencode({'next': onward})}")).url == "http://127.0.0.1/"


async def test_neither_a_wrong_token_nor_a_key_logs_in(jingu, stranger):
    await jingu.publish("shipping", SHIPPING)
    key = await jingu.post("/keys", {"name": "shop", "skills": ["shipping"]})
    for token in ("", "金箍", key["token"]):
        assert "not the owner's token" in (await stranger.log_in(token, status=401)).text
    assert not await stranger.is_inside()


async def test_failed_logins_are_throttled_for_a_while(jingu, stranger):
    for _ in range(TRIES):
        await stranger.log_in("wrong", status=401)
    assert "Try again in" in (await stranger.log_in(jingu.token, status=429)).text
    jingu.clock.advance(WINDOW_S)
    await stranger.log_in(jingu.token)
    assert await stranger.is_inside()


async def test_a_session_outlives_a_restart_but_not_a_new_token(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    owner = await Visitor(jingu).logged_in()
    await jingu.restart()
    assert await owner.is_inside()
    await jingu.restart(JINGU_TOKEN="another-token-0123456789")
    assert not await owner.is_inside()


async def test_replicas_share_a_session_and_its_logout(make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/dashboard-replicas", "JINGU_TOKEN": "shared-token-0123456789"}
    here = await Visitor(await make_jingu(**shared)).logged_in()
    there = Visitor(await make_jingu(**shared, JINGU_HOME=tmp_path / "second"))
    there.cookies = httpx.Cookies(here.cookies)
    assert await there.is_inside()
    await here.submit("/", "/logout")
    assert not await there.is_inside()


async def test_a_session_expires(jingu, owner):
    jingu.clock.advance(LIFE_S - 600)
    assert await owner.is_inside()
    jingu.clock.advance(600)
    assert not await owner.is_inside()


async def test_a_copied_cookie_dies_with_logout_and_an_altered_one_never_lives(owner, stranger):
    for cookie in map(copy.copy, owner.cookies.jar):
        cookie.value += "0"
        stranger.cookies.jar.set_cookie(cookie)
    assert not await stranger.is_inside()
    stranger.cookies = httpx.Cookies(owner.cookies)
    await owner.open("/logout")
    assert await stranger.is_inside()
    await owner.submit("/", "/logout")
    assert not await stranger.is_inside()


async def test_a_post_needs_the_csrf_token_of_its_own_session(jingu, owner):
    await jingu.publish("shipping", SHIPPING)
    other = (await (await Visitor(jingu).logged_in()).open("/")).form("/logout")[1]["_csrf"]
    for token in (None, "", "é", other):
        await owner.submit("/skills/shipping/settings", "status", {"_csrf": token}, status=403)
        await owner.submit("/audit", "/logout", {"_csrf": token}, status=403)
    address, fields = (await owner.open("/skills/shipping/settings")).form("status")
    page = await owner.request("POST", address, data=fields, headers={"Sec-Fetch-Site": "same-site"})
    assert page.status == 403
    assert (await jingu.get("/skills/shipping"))["status"] == "active"


async def test_the_login_needs_its_csrf_token_too(jingu, stranger):
    other = (await Visitor(jingu).open("/login")).form("/login")[1]["_csrf"]
    for token in (None, other):
        await stranger.submit("/login", "/login", {"token": jingu.token, "_csrf": token}, status=403)
    assert not await stranger.is_inside()


async def test_form_bodies_are_bounded(make_jingu):
    jingu = await make_jingu(JINGU_MAX_REQUEST_BYTES=2000)
    await jingu.publish("shipping", SHIPPING)
    owner = Visitor(jingu)
    await owner.log_in("x" * 20_000, status=413)
    await owner.logged_in()
    page = await owner.submit(
        "/skills/shipping/settings", "configure", {"description": "x" * 3000}, status=413
    )
    assert "over 2,000 bytes" in page.text


async def test_the_api_keeps_its_problem_documents(jingu, owner):
    for method, path, status in (
        ("GET", "/v1/nothing", 404),
        ("GET", "/v1", 404),
        ("DELETE", "/v1/runs", 405),
    ):
        response = await jingu.http.request(method, path)
        assert (response.status_code, response.headers["content-type"]) == (
            status,
            "application/problem+json",
        )
    for path in ("/nothing", "/static/nothing.css", "/skills/nothing", "/changes/nothing", "/traces?id=a/b"):
        assert "There is no" in (await owner.open(path, 404)).text


def test_nothing_is_loaded_before_the_first_page():
    script = "import sys, jingu.app; print([m for m in sys.modules if m.startswith(('jinja2', 'jingu.dashboard.'))])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
