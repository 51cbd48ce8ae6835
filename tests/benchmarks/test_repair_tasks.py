"""The everyday skills that the repair benchmark ships."""

from collections import Counter

import pytest

from benchmarks.repairs.runner import find_flaw
from benchmarks.repairs.tasks import choose, read_everyday
from benchmarks.repairs.workshop import open_workshop

TASKS = read_everyday()
FAULTY = [task for task in TASKS if task.kind == "fault"]


def test_there_are_twenty_skills_and_both_kinds_of_complaint():
    kinds = Counter(task.kind for task in TASKS)
    assert kinds["fault"] >= 20
    assert kinds["vague complaint"] and kinds["wrong complaint"]


def test_the_sample_does_not_depend_on_the_order_of_the_file():
    assert choose(TASKS, 5) == choose(TASKS[::-1], 5) == choose(TASKS, None)[:5]


@pytest.mark.parametrize("task", FAULTY, ids=lambda task: task.name)
async def test_the_reference_passes_every_case_and_the_source_fails_a_visible_one(task):
    async with open_workshop(task.problem) as referee:
        assert await find_flaw(referee, task) == ""
        visible = {case["id"] for case in await referee.visible_cases()}
        assert not visible & {case["id"] for case in referee.read(task.hidden_cases)}

        for other in TASKS:
            if other.name.startswith(f"{task.name}/") and other.kind == "wrong complaint":
                failure = await referee.first_failure(task.reference, referee.read([other.problem.complaint]))
                assert failure, "the complaint is true"
