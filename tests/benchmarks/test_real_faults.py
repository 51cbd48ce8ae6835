"""The benchmark of real faults, run against a stand-in model."""

import pytest
from click.testing import CliRunner

from benchmarks.real_faults.command import main
from benchmarks.real_faults.cpython import Answer
from benchmarks.real_faults.owner import shows
from benchmarks.real_faults.results import read_rows
from benchmarks.real_faults.tasks import MAIN, find_tasks, read_task
from tests.improver.scripts import Script
from tests.samples import fenced

TASKS = ["development/split-bill", "development/exchange-rate"]


def test_both_arms_are_scored_on_hidden_cases_and_a_run_resumes(model, tmp_path):
    bill = read_task(find_tasks(TASKS)[0])
    (tempting,) = bill.wrong_fixes.values()

    def one_shot(request):
        guess = "def run(amount: float, currency: str) -> float:\n    return amount / 1.1\n"
        return fenced(tempting[MAIN] if "Split a bill" in request.text else guess)

    Script(model, [bill.reference[MAIN]], other=one_shot)
    results = tmp_path / "results.jsonl"
    options = [
        "--url",
        f"{model.url}/v1",
        "--key",
        model.key,
        "--results",
        results,
        "--cache",
        tmp_path / "cache",
    ]
    assert CliRunner().invoke(main, ["check", *TASKS]).exit_code == 0
    first = CliRunner().invoke(main, ["repair", *TASKS, *map(str, options)], catch_exceptions=False)
    assert first.exit_code == 0, first.output
    rows = read_rows(results)
    assert {(row.task, row.arm): row.outcome for row in rows} == {
        (TASKS[0], "jingu"): "correct live",
        (TASKS[0], "one-shot"): "wrong live without the owner",
        (TASKS[1], "jingu"): "correct live",
        (TASKS[1], "one-shot"): "wrong live without the owner",
    }
    asked = len(model.requests)
    assert sum(row.requests for row in rows) == asked
    assert not any(str(bill.hidden[0].expect) in request.text for request in model.requests)
    again = CliRunner().invoke(main, ["repair", *TASKS, *map(str, options)])
    assert (again.stdout, len(model.requests)) == (first.stdout, asked)


@pytest.mark.parametrize(
    ("shown", "right"),
    [
        ('[{"price": 12.0, "name": "Oak"}, {"name": "Nord", "price": 1250}]', True),
        ('[{"name": "Oak", "price": 12}, {"name": "No…', True),
        ('[{"name": "Oak", "price": 12}, {"name": "Nord", "price": 12…', True),
        ('[{"name": "Oak", "price": 1200}, {"na…', False),
        ('[{"name": "Oak", "price": 12}]', False),
        ("no answer: it read a page that was not recorded", False),
    ],
)
def test_the_owner_checks_as_much_of_an_example_as_is_shown(shown, right):
    assert shows(shown, Answer([{"name": "Oak", "price": 12}, {"name": "Nord", "price": 1250}])) is right
