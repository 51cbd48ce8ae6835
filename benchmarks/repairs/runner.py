"""Runs every arm on one task before the next, and scores what each leaves behind."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from benchmarks.repairs import arms
from benchmarks.repairs.results import Results, Row
from benchmarks.repairs.tasks import BenchmarkError, Task
from benchmarks.repairs.workshop import Budget, Workshop, open_workshop
from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.models import ModelError
from jingu.platform.values import count, show
from jingu.skills.execution.replay import wanted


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
        async with AsyncExitStack() as stack:
            try:
                referee = await stack.enter_async_context(open_workshop(task.problem))
                flaw = await find_flaw(referee, task)
            except (Invalid, TooLarge) as error:
                referee, flaw = None, f"Jingu refuses it: {error}"
            for arm in due:
                row = _miss(task, arm, flaw)
                if referee:
                    await _try_arm(referee, task, budget, results, row)
                results.add(row)
                say(f"[{number}/{len(tasks)}] {task.name}, {arm}: {_progress(row)} {flaw}".strip())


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


def _miss(task: Task, arm: str, flaw: str) -> Row:
    return Row(
        task=task.name,
        kind=task.kind,
        arm=arm,
        state="none",
        correct=False,
        proposer="",
        calls=0,
        tokens=0,
        cut_short=0,
        seconds=0,
        reason="",
        fails="",
        flaw=flaw,
        source="",
    )


async def _try_arm(referee: Workshop, task: Task, budget: Budget | None, results: Results, row: Row) -> None:
    """Fills in the row with what its arm achieves."""
    arm, started = row["arm"], time.monotonic()
    async with open_workshop(task.problem, None if arm == arms.EDIT_SEARCH else budget) as shop:
        try:
            rewrite = await _rewrite(shop, arm, results.find(task.name, arms.JINGU))
        except ModelError as error:
            rewrite = arms.Rewrite(reason=str(error))
    meter = shop.meter
    if meter.outage:
        raise BenchmarkError(f"The model failed: {meter.outage}\nRun the same command to go on.")
    row["calls"], row["tokens"], row["cut_short"] = meter.calls, meter.tokens, meter.cut_short
    row["seconds"], row["reason"] = round(time.monotonic() - started, 1), rewrite.reason
    if rewrite.state != "none":
        row["state"], row["source"], row["proposer"] = rewrite.state, rewrite.source, rewrite.proposer
        row["fails"] = await _fails(referee, task, rewrite.source)
        row["correct"] = not row["fails"]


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
    return f"{outcome} ({count(row['calls'], 'call')}, {row['tokens']:,} tokens, {row['seconds']:g} s)"
