import json

import pytest
from click.testing import CliRunner

from jingu.cli import main
from jingu.client import Client
from tests.transfer.conftest import report


@pytest.fixture
def load(server, name):
    source = "def run(text: str) -> int:\n    return len(text)\n"
    server.call("PUT", f"/skills/{name}", {"source": source, "policy": "off"})

    def load(data, *options, code=0):
        command, env = ["cases", "import", name, "-", *options], {"JINGU_HOME": str(server.home)}
        result = CliRunner().invoke(main, command, data, env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return load


@pytest.fixture
def stored(server, name):
    with Client(server.url, server.token) as client:
        yield lambda: {case.input["text"]: case.expected for case in client.cases(name)}


def test_a_file_goes_in_whole_or_not_at_all(load, stored):
    assert "Would import 1 case" in load("text;expected\n007;3\n", "--dry-run")
    assert "Line 3: 'two'" in load("text,expected\na,1\nbb,two\n", code=1)
    assert "5,000 active cases" in load("text,expected\n" + "".join(f"{n},1\n" for n in range(5001)), code=1)
    assert stored() == {}

    load("text,expected\n007,3\na,9\n".encode("utf-16"))
    again = "text,expected\n007,3\na,1\nbb,2\n"
    assert "asks for 9" in load(again, code=1)
    answer = json.loads(load(again, "--json", "--replace"))

    assert [answer[fate] for fate in ("new", "replaced", "unchanged")] == [1, 1, 1]
    assert stored() == {"007": 3, "a": 1, "bb": 2}


def test_with_no_return_type_the_skills_own_answer_says_whether_a_cell_is_text(server, name, load, stored):
    for body, code, cases in (
        ("1 / 0", 1, {}),
        ("text", 0, {"12345": "12345"}),
        ("int(text)", 0, {"12345": 12345}),
    ):
        server.call(
            "PUT", f"/skills/{name}", {"source": f"def run(text: str):\n    return {body}\n", "force": True}
        )
        said = load("text,expected\n12345,12345\n", "--replace", code=code)
        assert (stored(), "--text expected" in said) == (cases, bool(code))


def test_a_file_larger_than_a_request_goes_in_batches(load, stored):
    rows = "text,expected\n" + "".join(f"{str(n) * 200_000},200000\n" for n in range(8))

    assert "JINGU_MAX_REQUEST_BYTES" in load(rows + "x" * 700_000 + ",1\n", code=1)
    assert stored() == {}
    assert "8 new" in load(rows)
    assert len(stored()) == 8


def test_with_no_return_type_a_typed_number_is_text_if_the_skill_answers_with_text(server, name, stored):
    server.call(
        "PUT", f"/skills/{name}", {"source": "def run(text: str):\n    return text\n", "policy": "off"}
    )
    case = report(server, "cases", "add", name, "text=777", "--expected", "777")
    report(server, "cases", "edit", name, case["id"], "--expected", "778")
    assert (case["expected"], stored()) == ("777", {"777": "778"})
    server.call("POST", f"/skills/{name}/cases", {"cases": [{"input": {"text": "1"}, "expected": 1}]})
    assert report(server, "cases", "add", name, "text=2", "--expected", "2")["expected"] == 2
