"""Lives a task through with Jingu: the history, the fault, and the owner's answers. Then scores what is live."""

from __future__ import annotations

from pathlib import Path

from benchmarks.real_faults.installation import Installation, Model, answer_of, install
from benchmarks.real_faults.owner import Owner
from benchmarks.real_faults.results import CORRECT, WRONG_ADOPTED, WRONG_UNASKED, Row
from benchmarks.real_faults.tasks import BenchmarkError, Task

ARM = "jingu"
_BETWEEN_RUNS_S = 3600
_PAUSE_S = 120
"""Long enough for work that is due soon, and too short for a second attempt at a repair that failed."""


async def run_jingu(task: Task, cache: Path, model: Model | None) -> Row:
    row = Row(task.name, ARM, task.needs_fix)
    async with install(task, cache, model) as place:
        owner = Owner(place, row.story)
        for run in task.history:
            place.jingu.clock.advance(_BETWEEN_RUNS_S)
            got, right = answer_of(await owner.use(run)), place.reference.answer(run)
            if not got.agrees_with(right):
                raise BenchmarkError(f"Before the fault, the sandbox gives {got} and CPython {right}.")
        # A history that holds a wrong label may bring a change already, which is scored like any other.
        await _let_work(place)
        for run in task.failing:
            place.jingu.clock.advance(_BETWEEN_RUNS_S)
            await owner.use(run)
        live = {await _let_work(place)}
        while await owner.act():
            live.add(await _let_work(place))
        row.questions = owner.answered
        await _count_requests(place, row)
        await _score(place, live, owner.adopted, row)
    return row


async def _let_work(place: Installation) -> int:
    """Let Jingu do all that is due, and return the live version."""
    for _ in range(2):
        place.site.pages = place.task.latest_pages
        await place.jingu.settle()
        place.jingu.clock.advance(_PAUSE_S)
    return await place.live_version()


async def _count_requests(place: Installation, row: Row) -> None:
    calls = await place.jingu.items("/spend/calls?limit=200")
    # An outage of the model must not be scored as a miss.
    if calls and calls[0]["error"]:
        raise BenchmarkError(f"The model failed: {calls[0]['error']}")
    row.requests, row.tokens = len(calls), sum(call["tokens"] for call in calls)
    row.estimated = any(call["estimated"] for call in calls)
    row.story.append(f"Requests: {', '.join(call['purpose'] for call in reversed(calls)) or 'none'}.")


async def _score(place: Installation, live: set[int], adopted: set[int], row: Row) -> None:
    name, last = place.task.name, await place.live_version()
    for change in reversed(await place.jingu.changes(name)):
        row.story.append(
            f"Version {change['version']}, {change['state']}: {change['reason']}\n{change['diff']}"
        )
        if change["state"] == "rolled_back":
            live.add(change["version"])
    row.story += (await place.jingu.get(f"/skills/{name}/why"))["reasons"]
    for number in live - adopted - {1, last}:
        row.wrong_on_the_way += bool(await place.first_mistake(number))
    if last > 1 or not place.task.needs_fix:
        row.mistake = await place.first_mistake(last)
        wrong = WRONG_ADOPTED if last in adopted else WRONG_UNASKED
        row.outcome = wrong if row.mistake else CORRECT
