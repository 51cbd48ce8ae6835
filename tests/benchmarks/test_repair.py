"""The repair benchmark's command, run against a stand-in model."""

import json

import pytest
from click.testing import CliRunner

from benchmarks.repairs.command import main
from benchmarks.repairs.results import Results
from tests.harness import cases
from tests.standins.model_server import Reply

SHOUT = {
    "name": "Shout 1",
    "description": "The words in capitals, in reverse order, joined by hyphens.",
    "entry": "shout",
    "source": "def shout(text):\n    return text\n",
    "reference": "def shout(text):\n    return '-'.join(reversed(text.upper().split()))\n",
    "cases": cases(({"text": "a b"}, "B-A"), ({"text": "c d e"}, "E-D-C"), ({"text": "f"}, "F")),
    "hidden_cases": cases(({"text": "unseen words"}, "WORDS-UNSEEN")),
}
AREA = {
    "name": "area",
    "description": "The area of a rectangle.",
    "entry": "area",
    "source": "def area(w: int, h: int):\n    return w + h\n",
    "reference": "def area(w: int, h: int):\n    return w * h\n",
    "cases": cases(({"w": 2, "h": 2}, 4), ({"w": 3, "h": 5}, 15), ({"w": 4, "h": 7}, 28)),
    "hidden_cases": cases(({"w": 9091, "h": 3}, 27273)),
}
OVERFITTED = "def shout(text):\n    return text.upper()[::-1].replace(' ', '-')\n"


def fenced(source):
    return f"Here it is.\n```python\n{source}```"


def knowing(request):
    if "coincidence" in request.system:
        return '{"coincidence": false}'
    return fenced((SHOUT if "shout" in request.text else AREA)["reference"])


class Bench:
    def __init__(self, folder):
        self.corpus, self.results = folder / "tasks.jsonl", folder / "results.jsonl"

    def write(self, *tasks):
        self.corpus.write_text("".join(json.dumps(task) + "\r\n" for task in tasks), "utf-8-sig")

    def run(self, *options, code=0):
        arguments = [str(self.corpus), "--results", str(self.results), *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    def rows(self):
        return {(row["task"], row["arm"]): row for row in Results.read(self.results).rows}


@pytest.fixture
def bench(tmp_path, model, monkeypatch):
    for name, value in model.settings().items():
        monkeypatch.setenv(name, value)
    return Bench(tmp_path)


def test_it_runs_two_tasks_and_resumes_after_an_outage(bench, model):
    bench.write(SHOUT, AREA)
    options = ("--model", "openai:m", "--arms", "one-shot,edit-search,jingu", "--reply-tokens", "150")
    model.reply = lambda request: knowing(request) if len(model.requests) < 3 else Reply("No.", status=401)
    assert "Run the same command" in bench.run(*options, code=1)
    before = bench.rows()
    assert len(before) == 3
    with bench.results.open("a") as file:
        file.write('{"task": "cut sho')

    model.reply = knowing
    output = bench.run(*options)
    assert "3 of 6 results" in output
    assert "| One shot | 2 | 2 (100%) | 2 (100%) | 0 of 2 |" in output
    assert "| Edit search alone | 2 | 1 (50%) |" in output
    assert "| Jingu | 2 | 2 (100%) |" in output
    assert "Edit search made 1 of Jingu's 2 correct repairs (50%)." in output
    assert before.items() <= bench.rows().items()
    assert bench.rows()["area", "jingu"]["calls"] == 1, "the review counts"
    assert {request.max_tokens for request in model.requests} == {150}

    asked = len(model.requests)
    table = CliRunner().invoke(main, ["--report", str(bench.results)]).output
    assert table in bench.run(*options)
    assert len(model.requests) == asked
    assert "differs in: calls" in bench.run(*options, "--calls", "2", code=1)


def test_a_rewrite_that_fails_only_hidden_cases_is_wrong_and_no_arm_saw_them(bench, model):
    pytest.importorskip("gepa")
    bench.write(SHOUT)
    model.reply = lambda request: knowing(request) if "coincidence" in request.system else fenced(OVERFITTED)
    output = bench.run("--model", "openai:m", "--arms", "one-shot,gepa,jingu,resampling")
    assert "| gepa | 1 | 0 (0%) | 0 (0%) | 1 of 1 | 0 (0) | 1 | - |" in output
    for row in bench.rows().values():
        assert (row["correct"], row["calls"]) == (False, 2 if row["arm"] == "jingu" else 1)
        assert "WORDS-UNSEEN" in row["fails"]
    assert not any("unseen" in r.text.lower() or "reversed(" in r.text for r in model.requests)


def test_arms_stop_at_the_call_limit_and_resampling_at_jingus_tokens(bench, model):
    pytest.importorskip("gepa")
    bench.write(SHOUT)
    # Jingu's two calls cost 700 tokens, and every other call 100.
    unchanged = fenced(SHOUT["source"])
    model.reply = lambda request: Reply(unchanged, usage=(340 if "special-case" in request.text else 90, 10))
    bench.run("--model", "openai:m", "--calls", "2")
    spent = {arm: (row["calls"], row["tokens"]) for (_, arm), row in bench.rows().items()}
    assert spent == {
        "one-shot": (1, 100),
        "gepa": (2, 200),
        "edit-search": (0, 0),
        "jingu": (2, 700),
        "resampling": (7, 700),
    }
    assert len(model.requests) == 12


def test_false_complaints_count_needless_rewrites(bench, model):
    given = {"w": 6, "h": 6}
    bench.write(
        {**AREA, "complaints": [{"input": given, "note": "Wrong."}, {"input": given, "expected": 12}]}
    )
    model.script(fenced(AREA["source"]))
    output = bench.run("--model", "openai:m", "--arms", "one-shot,jingu")
    for complaint in ("No expected value", "Wrong expected value"):
        assert f"| One shot | {complaint} | 1 | 1 (1) | 0 (0) |" in output
        assert f"| Jingu | {complaint} | 1 | 0 (0) |" in output


def test_a_rewrite_that_is_wrong_through_its_annotations_is_pointed_out(bench, model):
    loose = {
        "source": "def area(w, h):\n    return w + h\n",
        "reference": "def area(w, h):\n    return w * h\n",
    }
    bench.write({**AREA, **loose, "hidden_cases": cases(({"w": 0.5, "h": 3}, 1.5))})
    model.script(fenced(AREA["reference"]))
    assert "narrowed signature: One shot 1." in bench.run("--model", "openai:m", "--arms", "one-shot")


def test_flawed_tasks_are_named_and_still_counted(bench, model):
    refused = {**SHOUT, "source": "def shout(text):\n    return text +\n"}
    bench.write(refused, {**AREA, "reference": AREA["source"]})
    output = bench.run()
    assert "| Edit search alone | 2 | 1 (50%) |" in output
    assert "Shout 1 is counted, but flawed. Jingu refuses it: line 2: SyntaxError" in output
    assert "area is counted, but flawed. The reference fails." in output
    assert not model.requests


def test_seeded_bugs_make_sound_tasks_and_the_same_ones_for_a_seed(bench):
    right = {"name": "area", "entry": "area", "source": AREA["reference"], "cases": AREA["cases"]}
    bench.write(right, {**right, "name": "already wrong", "source": AREA["source"]})

    def seeded():
        return CliRunner().invoke(main, [str(bench.corpus), "--seed-bugs", "7"]).stdout

    task = json.loads(seeded())
    assert task == json.loads(seeded())
    assert len(task["hidden_cases"]) >= 10
    for case in task["hidden_cases"]:
        assert case["expected"] == case["input"]["w"] * case["input"]["h"]
        assert case not in AREA["cases"]
    bench.write(task)
    output = bench.run()
    assert "| Edit search alone | 1 |" in output
    assert "flawed" not in output


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (None, (), "Cannot read"),
        ("\n", (), "has no tasks"),
        (json.dumps(AREA) + "\n{oops", (), "line 2 is not JSON"),
        ('{"name": "x"}', (), "line 1: the task lacks description"),
        (json.dumps({**AREA, "cases": [{"input": {}}]}), (), "item 1 of `cases` needs either"),
        (f"{json.dumps(AREA)}\n" * 2, (), "line 2: the name 'area' is used twice"),
        ('{"name": "x"}', ("--seed-bugs", "1"), "line 1: the task lacks entry"),
        (json.dumps(AREA), ("--arms", "luck"), "There is no arm 'luck'"),
        (json.dumps(AREA), ("--arms", "jingu"), "needs --model"),
        (json.dumps(AREA), ("--arms", "resampling", "--model", "openai:m"), "add the arm jingu"),
    ],
)
def test_bad_input_is_explained(bench, text, options, said):
    if text is not None:
        bench.corpus.write_text(text)
    assert said in bench.run(*options, code=1)


def test_another_file_is_never_taken_for_results(bench):
    bench.write(AREA)
    bench.results.write_text("my notes")
    assert "is not a results file" in bench.run(code=1)
    assert bench.results.read_text() == "my notes"
