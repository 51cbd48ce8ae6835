"""Runs every arm on one task before the next, and scores what each leaves behind."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from benchmarks.repairs import arms
from benchmarks.repairs.results import Results, Row
from benchmarks.repairs.tasks import BenchmarkError, Task
from benchmarks.repairs.workshop import Budget, Workshop, open_workshop
from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.models import ModelError
from jingu.platform.values import show
from jingu.skills.replay import wanted


async def run(
    tasks: Sequence[Task],
    chosen: Sequence[str],
    budget: Budget | None,
    results: Results,
    say: Callable[[str], None],
) -> None:
    """Adds the rows that `results` lacks."""
    for number, task in enumerate(tasks, 1):
        if not (due := [arm for arm in chosen if not results.find(task.name, arm)]):
            continue
        try:
            async with open_workshop(task.problem) as referee:
                flaw = await find_flaw(referee, task)
                for arm in due:
                    row = await _try_arm(referee, task, arm, budget, results)
                    row["flaw"] = flaw
                    results.add(row)
                    say(f"[{number}/{len(tasks)}] {task.name}, {arm}: {_progress(row)}")
        except (Invalid, TooLarge) as error:
            raise BenchmarkError(f"Jingu refuses the task {task.name}: {error}") from error


async def find_flaw(referee: Workshop, task: Task) -> str:
    """Why the task cannot show what it is meant to, or ''."""
    if fails := await _fails(referee, task, task.reference):
        return f"The reference fails. {fails}"
    if not await referee.first_failure(task.problem.source, await referee.visible_cases()):
        return "The source fails no visible case."
    return ""


async def _fails(referee: Workshop, task: Task, source: str) -> str:
    cases = [*referee.read(task.problem.cases), *referee.read(task.hidden_cases)]
    if trial := await referee.first_failure(source, cases):
        return f"For {show(trial.case['input'])} it gives {trial.got}, not {wanted(trial.case)}."
    return ""


async def _try_arm(referee: Workshop, task: Task, arm: str, budget: Budget | None, results: Results) -> Row:
    started = time.monotonic()
    async with open_workshop(task.problem, None if arm == arms.EDIT_SEARCH else budget) as shop:
        try:
            rewrite = await _rewrite(shop, arm, results.find(task.name, arms.JINGU))
        except ModelError as error:
            rewrite = arms.Rewrite(reason=str(error))
    if shop.meter.outage:
        raise BenchmarkError(f"The model failed: {shop.meter.outage}\nRun the same command to go on.")
    seconds = round(time.monotonic() - started, 1)
    fails = "" if rewrite.state == "none" else await _fails(referee, task, rewrite.source)
    return Row(
        task=task.name,
        kind=task.kind,
        arm=arm,
        state=rewrite.state,
        correct=rewrite.state != "none" and not fails,
        proposer=rewrite.proposer,
        calls=shop.meter.calls,
        tokens=shop.meter.tokens,
        cut_short=shop.meter.cut_short,
        seconds=seconds,
        reason=rewrite.reason,
        fails=fails,
        flaw="",
        source=rewrite.source,
    )


async def _rewrite(shop: Workshop, arm: str, jingus: Row | None) -> arms.Rewrite:
    if arm == arms.RESAMPLING:
        assert jingus is not None
        return await arms.resampling(shop, jingus["tokens"])
    ways = {
        arms.ONE_SHOT: arms.one_shot,
        arms.GEPA: arms.gepa,
        arms.EDIT_SEARCH: arms.jingu,
        arms.JINGU: arms.jingu,
    }
    return await ways[arm](shop)


def _progress(row: Row) -> str:
    verdict = "correct" if row["correct"] else "WRONG"
    outcome = "no change" if row["state"] == "none" else f"{row['state']}, {verdict}"
    return f"{outcome} ({row['calls']} calls, {row['tokens']:,} tokens, {row['seconds']:g} s)"
