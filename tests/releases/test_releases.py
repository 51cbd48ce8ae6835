"""Everything that a release offered still works. scripts/release_surface.py writes the lists in this folder."""

import gc
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import SecretStr

from jingu.client import ApiError
from jingu.platform.errors import JinguError
from scripts import release_surface as surface
from tests.notebooks.conftest import client, kernel, make_kernel, server  # noqa: F401
from tests.support import ROOT, missing

RELEASES = [surface.read(path) for path in sorted(Path(__file__).parent.glob("*.txt"))]
OUTSIDE_OPENAPI = [
    "GET /docs",
    "GET /openapi.json",
    "POST /mcp",
    "POST /mcp/",
    "GET /mcp/revision",
    "GET /login",
]


def released(kind):
    found = {thing: words for each in RELEASES for thing, words in each.items() if thing.startswith(kind)}
    assert found
    return {thing.removeprefix(kind): words for thing, words in found.items()}


def test_nothing_released_is_gone_or_newly_required(tmp_path):
    script = [sys.executable, ROOT / "scripts/release_surface.py"]
    (tmp_path / "today").write_bytes(subprocess.run(script, check=True, stdout=subprocess.PIPE).stdout)
    # A name may move to another module, as long as the released one still gives it.
    paths = [path for path in released("python ") if path.rpartition(".")[0] not in released("python ")]
    today = surface.read(tmp_path / "today") | surface.client(paths)
    assert [line for each in RELEASES for line in surface.broken_promises(each, today)] == []


def test_a_removal_and_a_new_requirement_are_noticed():
    before = {"command jingu a": ["--x", "argument1*"], "command jingu b": [], "route GET /c": ["query.q"]}
    after = {"command jingu a": ["argument1", "--y"], "route GET /c": ["query.q*"]}
    assert surface.broken_promises(before, after) == [
        "command jingu a has lost --x",
        "command jingu b is gone",
        "route GET /c now requires query.q*",
    ]


async def test_every_route_answers(jingu):
    no_route = await jingu.http.get("/v1/other")
    wrong = []
    for route in [*released("route "), *OUTSIDE_OPENAPI]:
        method, path = route.replace("{}", "1").split()
        response = await jingu.http.request(method, path, json=None if method in ("GET", "DELETE") else {})
        unrouted = response.text == no_route.text.replace("GET", method).replace("/v1/other", path)
        if (
            unrouted
            or response.status_code in (401, 405, 500)
            or (response.status_code == 404 and "{}" not in route)
        ):
            wrong.append((route, response.status_code, response.text[:100]))
    assert wrong == []


def text_settings(folder, url):
    """A usable value, other than the default, for each setting that takes text."""
    return {
        **dict.fromkeys(["JINGU_MODEL_STRONG", "JINGU_MODEL_CHEAP"], "local:{name}"),
        **dict.fromkeys(["JINGU_FOLDERS", "JINGU_SMTP_CA_FILE", "JINGU_IMAP_CA_FILE"], f"{folder}/{{name}}"),
        **{name: f"{url}/{{name}}" for name in released("setting ") if name.endswith("_URL")},
        "JINGU_BUILTIN_EMBEDDER": f"{folder}/{{name}}",
        "JINGU_BRIEF_AT": "01:11",
        "JINGU_NUDGES_AT": "01:12",
        "JINGU_NIGHTLY_AT": "01:13",
        "JINGU_THINKING_SUMMARY_AT": "01:14",
        "JINGU_REVIEW_AT": "friday 01:15",
        "JINGU_WEEKLY_DAY": "thursday",
        "JINGU_TIMEZONE": "Pacific/Chatham",
        "JINGU_LOG_LEVEL": "error",
        "JINGU_LOG_FORMAT": "json",
        "JINGU_VAULT_KEY": "A" * 43 + "=",
        "JINGU_EXTRA_MODULES": "tomllib",
        "JINGU_LOCAL_PROVIDERS": "anthropic",
        "JINGU_MODEL_PRICES": "local:priced=1/2",
        "JINGU_SMTP_URL": url.replace("http", "smtp"),
        "JINGU_OWNER_EMAIL": "owner@example.test",
        "JINGU_SMTP_FROM": "sender@example.test",
        "JINGU_TELEGRAM_TOKEN": "1:{name}",
    }


REFUSED_TEXT = ("JINGU_MONGODB_URL", "JINGU_EMBEDDINGS", "JINGU_TELEGRAM_ALLOWED_USER_IDS")
"""Text settings that are shown to be read by a bad value being refused, as numbers and switches are."""


async def test_every_text_setting_is_read(make_jingu, web, tmp_path):
    if not importlib.util.find_spec("chromadb"):
        missing("the `semantic` extra is not installed")
    names = [name for name, (kind,) in released("setting ").items() if kind == "text"]
    # The client's test below covers the two that find the server.
    names = [name for name in names if name not in (*REFUSED_TEXT, "JINGU_HOME", "JINGU_URL")]
    usable = text_settings(tmp_path, web.url)
    given = {name: usable.get(name, "value-of-{name}").format(name=name.lower()) for name in names}
    for folder in ("JINGU_FOLDERS", "JINGU_BUILTIN_EMBEDDER"):
        Path(given[folder]).mkdir()
    await make_jingu(**given, JINGU_EMBEDDINGS="builtin")
    # Whatever reads the settings, each value must end up as an attribute of one of Jingu's objects.
    ours = [each for each in gc.get_objects() if str(type(each).__module__).startswith("jingu.")]
    values = [value for each in ours for value in getattr(each, "__dict__", {}).values()]
    values += [item for value in values if isinstance(value, tuple | list) for item in value]
    held = {value for value in values if isinstance(value, str)}
    held |= {value.get_secret_value() for value in values if isinstance(value, SecretStr)}
    assert [name for name, value in given.items() if value not in held] == []


async def test_every_number_and_switch_is_read(make_jingu, web):
    feishu = {"JINGU_FEISHU_APP_ID": "a", "JINGU_FEISHU_APP_SECRET": "b", "JINGU_FEISHU_API_URL": web.url}
    ignored = []
    for setting, (kind,) in released("setting ").items():
        if kind != "text" or setting in REFUSED_TEXT:
            try:
                await (await make_jingu(**feishu, **{setting: "mongodb://:nonsense"})).stop()
                ignored.append(setting)
            except JinguError as error:
                assert setting in str(error)
    assert ignored == []


USES_CTX = """
def run(url: str, ctx) -> list:
    reply = ctx.http.request("GET", url, params={"a": 1}, headers={"x": "y"}, timeout=5)
    verbs = [ctx.http(url, method="POST", json=[1]), ctx.http.post(url, data="d", secret=None)]
    verbs += [getattr(ctx.http, verb)(url) for verb in ("get", "put", "delete", "head", "patch")]
    try:
        ctx.http.get(url + "missing").raise_for_status()
    except ctx.http.HTTPError as error:
        missing = error.response.status
    ctx.state.set(key="a", value=1)
    ctx.state["b"] = ctx.state["c"] = 2
    ctx.state.delete(key="b")
    del ctx.state["c"]
    ctx.files.write(path="a.txt", text="kept")
    ctx.files.write("b.txt", "")
    ctx.files.delete(path="b.txt")
    ctx.notify(text="done")
    return [
        [reply.status, reply.status_code, reply.ok, reply.text, reply.json(), reply.url, reply.headers["X-A"]],
        [reply.elapsed.total_seconds() >= 0, missing, [each.status for each in verbs]],
        [ctx.state.get(key="b", default=0), ctx.state["a"], "a" in ctx.state, ctx.state.keys(), list(ctx.state)],
        [ctx.files.read(path="a.txt"), ctx.files.exists(path="b.txt"), ctx.files.list()],
        [ctx.llm(prompt="say it", system="briefly", max_tokens=50), ctx.call("add", {"a": 1}, b=2)],
    ]
"""


async def test_every_ctx_method_works(make_jingu, web, model, bot):
    jingu = await make_jingu(**model.settings(), **bot.settings())
    model.script("it")
    web.routes["/"] = (200, "[7]", {"X-A": "b"})
    await jingu.publish("add", "def run(a, b):\n    return a + b\n")
    permissions = dict.fromkeys(["state", "files", "notify", "llm"], True)
    permissions |= {"hosts": [web.host], "methods": ["post", "put", "delete", "patch"], "call": ["add"]}
    await jingu.publish("s", USES_CTX, permissions=permissions)
    run = await jingu.invoke("s", url=f"{web.url}/")
    assert run.get("output") == [
        [200, 200, True, "[7]", [7], f"{web.url}/?a=1", "b"],
        [True, 404, [200, 200, 200, 200, 200, 501, 501]],
        [0, 1, True, ["a"], ["a"]],
        ["kept", False, ["a.txt"]],
        ["it", 3],
    ], run.get("error")


def test_every_magic_works_and_the_client_finds_its_server(kernel, client, server, monkeypatch):  # noqa: F811
    name, source = "released-magics", "def run(n: int) -> int:\n    return n + {}\n"
    kernel.run(f"%%skill {name} --publish\n{source.format(1)}")
    kernel.run(f"%%skill {name} --publish --force --base 1 --replace 1\n{source.format(2)}")
    for form in released("magic %skill")[""]:
        kernel.next_input = None
        kernel.run(f"%skill {form} {name * (form != 'list')}")
        assert kernel.shown or kernel.next_input, form
    assert client.invoke(name, n=1).output == 3
    with pytest.raises(ApiError) as refused:
        client.skill("missing")
    assert (refused.value.status, refused.value.problem["detail"]) == (404, refused.value.detail)
    monkeypatch.delenv("JINGU_URL")
    with type(client)() as by_home:
        assert by_home.url == server.url
    monkeypatch.setenv("JINGU_URL", f"http://localhost:{server.port}")
    with type(client)() as by_url:
        assert by_url.url == f"http://localhost:{server.port}"
