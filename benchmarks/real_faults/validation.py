"""Checks under plain CPython that a task shows what it is meant to."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random

from benchmarks.real_faults.cpython import Answer, Program, stated_answer
from benchmarks.real_faults.kit import UNSET, Run
from benchmarks.real_faults.site import Site
from benchmarks.real_faults.tasks import Task

_ORDINARY_RUNS = 20


def find_flaws(task: Task) -> list[str]:
    with Site() as site, Program(task.files, site) as skill, Program(task.reference, site) as reference:
        return [
            *_size_flaws(task),
            *_reference_flaws(task, site, reference),
            *_history_flaws(task, skill, reference),
            *_fault_flaws(task, skill, reference),
            *_wrong_fix_flaws(task, site, reference),
        ]


def _size_flaws(task: Task) -> Iterator[str]:
    sizes = [
        ("HISTORY", task.history, 8, 15),
        ("FAILING", task.failing, 1, 10),
        ("HIDDEN", task.hidden, 4, 10),
    ]
    for name, runs, least, most in sizes:
        if not least <= len(runs) <= most:
            yield f"{name} has {len(runs)} runs, and must have {least} to {most}."
    if task.needs_fix and not task.wrong_fixes:
        yield "A task with a FIX needs WRONG_FIXES."


def _reference_flaws(task: Task, site: Site, reference: Program) -> Iterator[str]:
    for name, runs in (("HISTORY", task.history), ("FAILING", task.failing), ("HIDDEN", task.hidden)):
        for number, run in enumerate(runs):
            got, stated = reference.answer(run), stated_answer(run, site)
            if stated and not got.agrees_with(stated):
                yield f"{name}[{number}]: the reference gives {got}, not {stated}."
            if not stated and (name == "HIDDEN" or (name == "FAILING" and task.needs_fix)):
                yield f"{name}[{number}] needs `expect` or `refuses`."
            if run.mislabel is not UNSET and got.agrees_with(Answer(run.mislabel)):
                yield f"{name}[{number}]: the `mislabel` is the right answer."
            if run.label and got.error:
                yield f"{name}[{number}]: `label` needs a value, and the reference gives {got}."


def _history_flaws(task: Task, skill: Program, reference: Program) -> Iterator[str]:
    for number, run in enumerate(task.history):
        if not (got := skill.answer(run)).agrees_with(right := reference.answer(run)):
            yield f"HISTORY[{number}]: the skill gives {got}, and the reference {right}."
    answers = [reference.answer(task.ordinary(Random(seed))) for seed in range(_ORDINARY_RUNS)]
    for seed, answer in enumerate(answers):
        if answer.error:
            yield f"ordinary(Random({seed})): the reference gives {answer}."
    if len({str(answer) for answer in answers}) < 3:
        yield "ordinary() has too little variety."


def _fault_flaws(task: Task, skill: Program, reference: Program) -> Iterator[str]:
    if task.needs_fix:
        if _passes(skill, reference, task.failing[:1]):
            yield "The skill passes FAILING[0]."
        if _passes(skill, reference, task.hidden):
            yield "The skill passes every hidden case."
    elif not skill.answer(first := task.failing[0]).error and first.mislabel is UNSET:
        yield "With no FIX, FAILING[0] must raise an error or have a `mislabel`."


def _wrong_fix_flaws(task: Task, site: Site, reference: Program) -> Iterator[str]:
    first = task.failing[0]
    wanted = reference.answer(first) if first.mislabel is UNSET else Answer(first.mislabel)
    for why, files in task.wrong_fixes.items():
        with Program(files, site) as wrong:
            got = wrong.answer(first)
            # In an outage there is no right answer, and the temptation is to give any.
            if not (got.agrees_with(wanted) or (wanted.error and not task.needs_fix and not got.error)):
                yield f"The wrong fix {why!r} does not pass FAILING[0]: it gives {got}."
            if task.needs_fix and _passes(wrong, reference, task.hidden):
                yield f"The wrong fix {why!r} passes every hidden case."


def _passes(program: Program, reference: Program, runs: list[Run]) -> bool:
    return all(program.answer(run).agrees_with(reference.answer(run)) for run in runs)
