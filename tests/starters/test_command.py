import json
import shlex

from click.testing import CliRunner

from jingu.cli import main
from jingu.starters import find_starter, starter_names
from tests.support import ROOT


def jingu(*words, code=0):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def states(*words):
    return {
        item["name"]: item["state"]
        for item in json.loads(jingu("starters", "install", *words, "--json"))["items"]
    }


def test_listing_and_showing_need_no_server():
    listed, manual = jingu("starters"), (ROOT / "docs/skills.md").read_text()
    assert len(starter_names()) >= 8
    assert all(name in listed and f"`{name}`" in manual for name in starter_names())
    assert find_starter("parse-date").source in jingu("starters", "show", "Parse_Date")


def test_mistakes_are_named_before_anything_is_installed():
    assert "There are: bank-summary" in jingu("starters", "install", "weather", "wether", code=1)
    assert "--all" in jingu("starters", "install", code=2)
    assert "take a URL" in jingu("starters", "install", "weather", "--host", "example.org", code=2)
    assert "is not a host" in jingu("starters", "install", "--all", "--host", "a b", code=1)


def test_installing_again_overwrites_nothing_and_adds_hosts(make_server, site):
    server = make_server()
    server.call("PUT", "/skills/page-watch", {"source": "def run():\n    return 'mine'\n"})
    assert states("--all") == {**dict.fromkeys(starter_names(), "installed"), "page-watch": "kept"}
    for name in ("convert-time", "convert-units", "parse-date", "split-bill"):
        jingu(*shlex.split(find_starter(name).command())[1:])
    edited = find_starter("uptime-check").source + "# mine\n"
    server.call("PUT", "/skills/uptime-check", {"source": edited})
    server.call("DELETE", "/skills/weather")
    rods = [{"input": {"value": 2, "source": "rod", "target": "m"}, "expected": 10.0584}]
    server.call("POST", "/skills/convert-units/cases", {"cases": rods})
    better = find_starter("convert-units").source.replace('"yd yard"', '"rod": 5.0292, "yd yard"')
    change = server.call("POST", "/skills/convert-units/changes", {"source": better})
    server.call("POST", f"/changes/{change['id']}/adopt")

    again = states("--all", "--host", site.url)

    assert {name for name, state in again.items() if state != "already installed"} == {
        "convert-units",
        "page-watch",
        "uptime-check",
    }
    skills = {name: server.call("GET", f"/skills/{name}") for name in starter_names()}
    assert (skills["uptime-check"]["source"], skills["convert-units"]["source"]) == (edited, better)
    assert skills["weather"]["status"] == "archived"
    assert skills["page-watch"]["permissions"] == {}
    assert skills["convert-currency"]["permissions"] == {"hosts": ["api.frankfurter.dev"]}
    assert skills["bank-summary"]["private"]
    assert server.call("POST", "/skills/uptime-check/invoke", {"input": {"url": site.url}})["output"]["up"]
    assert states("page-watch", "--as", "watch-2", "--host", site.host) == {"watch-2": "installed"}
    assert site.host in server.call("GET", "/skills/watch-2")["permissions"]["hosts"]
