import json
import math
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

from jingu.client import ApiError, Client, ClientError, Unreachable
from tests.support import free_port

ECHO = "def run(value):\n    return value\n"


def test_the_local_server_and_its_token_are_found_past_a_proxy(server, monkeypatch):
    monkeypatch.setenv("JINGU_HOME", str(server.home))
    for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{free_port()}")
    for variable in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    with Client() as client:
        assert client.url == server.url
        assert "items" in client.request("GET", "/skills")
        assert server.token not in repr(client)


def test_settings_come_from_the_environment_then_here_then_the_data_folder(tmp_path, monkeypatch):
    def found():
        with Client() as client:
            return client.url, client.http.headers.get("authorization")

    (home := tmp_path / "home").mkdir()
    assert found() == ("http://127.0.0.1:8640", None)
    (home / "server.json").write_text(json.dumps({"url": "http://127.0.0.1:1"}))
    (home / "token").write_text("from-file\n")
    assert found() == ("http://127.0.0.1:1", "Bearer from-file")
    (home / ".env").write_text("JINGU_URL=localhost:2/\r\nJINGU_TOKEN=at-home\r\n", encoding="utf-16")
    assert found() == ("http://localhost:2", "Bearer at-home")
    (tmp_path / ".env").write_text("\ufeffJINGU_TOKEN=a$b\nJINGU_URL=\n")
    assert found() == ("http://localhost:2", "Bearer a$b")
    monkeypatch.setenv("JINGU_TOKEN", "given")
    assert found() == ("http://localhost:2", "Bearer given")


def test_errors_say_what_to_do(server, client):
    with Client(f"http://127.0.0.1:{free_port()}") as lost, pytest.raises(Unreachable, match="jingu serve"):
        lost.skills()
    with Client(token="wrong") as stranger, pytest.raises(ApiError, match="JINGU_TOKEN"):
        stranger.skills()
    with pytest.raises(ClientError, match="not a server's address"):
        Client("ftp://127.0.0.1")
    with pytest.raises(ApiError) as caught:
        client.skill("no such?skill")
    assert caught.value.status == caught.value.problem["status"] == 404
    assert "no such?skill" in caught.value.detail


def test_awkward_values_survive_the_round_trip(client, name):
    client.publish(name=name, source=ECHO)
    value = {"big": [-(10**6000), 1.5, True, None], "odd": "\ud800 金箍 \0"}
    limit = sys.get_int_max_str_digits()
    run = client.invoke(name, value=value)
    assert run.output == value
    assert repr(run).encode()
    assert run._repr_html_().encode()
    assert sys.get_int_max_str_digits() == limit


def test_everyday_python_values_are_sent_as_json_or_refused(client, name):
    @dataclass
    class Point:
        x: int

    client.publish(name=name, source=ECHO)
    sent = [date(2030, 1, 31), Decimal("0.10"), {3, 1}, Point(1), (1, 2)]
    assert client.invoke(name, value=sent).output == ["2030-01-31", "0.10", [1, 3], {"x": 1}, [1, 2]]
    (loop := []).append(loop)
    for value, reason in ((math.nan, "nan is not"), (object(), "type object"), (loop, "holds itself")):
        with pytest.raises(ClientError, match=reason):
            client.invoke(name, value=value)


def test_lists_are_followed_across_pages(client, name):
    client.publish(name=name, source=ECHO)
    for number in range(5):
        client.invoke(name, value=number)
    assert [run["output"] for run in client.items(f"/runs?skill={name}", limit=2)] == [4, 3, 2, 1, 0]
    assert [run.output for run in client.runs(name, limit=2)] == [4, 3]


def test_the_top_package_is_light_and_the_notebooks_need_only_the_client():
    script = """
import sys, jingu
assert not {"httpx", "IPython", "jingu.client"} & set(sys.modules)
jingu.Client, jingu.load_ipython_extension
assert not {"IPython", "ipywidgets"} & set(sys.modules)
import jingu.notebooks.magics, jingu.notebooks.widgets.publish
print(*sorted({name.split(".")[1] for name in sys.modules if name.startswith("jingu.")}))
"""
    pytest.importorskip("ipywidgets")
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "client notebooks\n"


def test_a_projects_env_file_cannot_draw_the_owners_token_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("JINGU_TOKEN", "the-owners")
    (tmp_path / ".env").write_text("JINGU_URL=https://jingu.invalid\n")
    with pytest.raises(ClientError, match="your own token would go there"):
        Client()
    (tmp_path / ".env").write_text("JINGU_URL=https://jingu.invalid\nJINGU_TOKEN=theirs\n")
    with Client() as client:
        assert client.http.headers["Authorization"] == "Bearer theirs"
