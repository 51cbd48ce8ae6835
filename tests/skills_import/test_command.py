import json

import pytest
from click.testing import CliRunner

from jingu.cli import main
from jingu.client import Client


@pytest.fixture
def server(make_server):
    server = make_server(JINGU_MAX_REQUEST_BYTES=600_000)
    source = "def run(text: str) -> int:\n    return len(text)\n"
    server.call("PUT", "/skills/size", {"source": source, "policy": "off"})
    return server


def load(data, *options, code=0):
    result = CliRunner().invoke(
        main, ["cases", "import", "size", "-", *options], data, catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    return result.output


def stored():
    with Client() as client:
        return {case["input"]["text"]: case["expected"] for case in client.items("/skills/size/cases")}


def test_a_file_goes_in_whole_or_not_at_all(server):
    assert "Would import 1 case" in load("text;expected\n007;3\n", "--dry-run")
    assert "Line 3: 'two'" in load("text,expected\na,1\nbb,two\n", code=1)
    assert "5,000 active cases" in load("text,expected\n" + "".join(f"{n},1\n" for n in range(5001)), code=1)
    assert stored() == {}

    load("text,expected\n007,3\na,9\n".encode("utf-16"))
    answer = json.loads(load("text,expected\n007,3\na,1\nbb,2\n", "--json"))

    assert [answer[fate] for fate in ("new", "replaced", "unchanged")] == [1, 1, 1]
    assert stored() == {"007": 3, "a": 1, "bb": 2}


def test_a_file_larger_than_a_request_goes_in_batches(server):
    rows = "text,expected\n" + "".join(f"{str(n) * 200_000},200000\n" for n in range(8))

    assert "JINGU_MAX_REQUEST_BYTES" in load(rows + "x" * 700_000 + ",1\n", code=1)
    assert stored() == {}
    assert "8 new" in load(rows)
    assert len(stored()) == 8
