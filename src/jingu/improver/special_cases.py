"""Finds a new branch that only the failing cases reach, and that returns what they expect.

To learn which inputs reach a branch, a copy of the candidate is run with that branch broken: they are the
inputs whose answer changes. This works in both runtimes, and for conditional expressions and table entries too.
"""

from __future__ import annotations

import ast
import asyncio
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jingu.improver.candidate import Report
from jingu.improver.probes import derive_inputs, distance
from jingu.improver.rivals import Contest, Probe, probe_time_limit
from jingu.improver.syntax import parse
from jingu.judge.budget import Budget
from jingu.judge.reflection import Findings
from jingu.platform.store.blobs import Blobs
from jingu.sandbox.signature import mismatch
from jingu.skills.execution.replay import LiveReads, Replay, Replayer, scenario_of
from jingu.skills.files.run_files import files_in
from jingu.skills.records import Scenario
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import is_python

_MOST_BRANCHES = 12
_BUDGET_S = 30.0
_VARIANTS = {"plain": 40, "full": 12}
_FAILURE = "(1 / 0)"


@dataclass(frozen=True)
class Branch:
    """Code that only some inputs reach, or a literal that names a failing input."""

    path: str
    node: ast.stmt | ast.expr
    """Its first statement, or the expression."""
    broken: str = _FAILURE
    """What takes the place of `node` to break it."""
    condition: str = ""
    body: str = ""
    constant: bool = True
    """It returns a value that does not depend on the input."""


@dataclass(frozen=True)
class SpecialCase:
    where: str
    other_input: Probe | None
    """Another input that reaches the branch, if one was found."""


class SpecialCases:
    """Examines the winner of one contest."""

    def __init__(self, blobs: Blobs, replayer: Replayer, found: Findings, contest: Contest) -> None:
        self._blobs, self._replayer, self._found = blobs, replayer, found
        self._report, self._probes = contest.winner, contest.probes
        self._budget = Budget(_BUDGET_S)
        replays = [*self._report.tried.values(), *(pair.after for pair in self._report.pairs)]
        self._timeout_s = probe_time_limit(found, self._report.code or found.live, replays)

    async def find(self, answers: set[str]) -> list[SpecialCase]:
        """`answers` are the ids of the cases that came after the candidate, so no branch was written for them."""
        branches = await asyncio.to_thread(_new_branches, self._found, self._report)
        found = [await self._examine(branch, answers) for branch in branches[:_MOST_BRANCHES]]
        # Edit search weighs its own numbers, by their plausibility.
        if not any(found) and not self._report.candidate.guess:
            found = [await self._find_arbitrary_number(answers)]
        return [special for special in found if special]

    async def _find_arbitrary_number(self, answers: set[str]) -> SpecialCase | None:
        """Finds a new number that the fix rests on but could as well be another, as in `5 * (n > 12000)`."""
        report = self._report
        failing = [fault.scenario for fault, _ in report.fixed]
        if not all(map(self._can_vary, failing)) or any(fault.id in answers for fault, _ in report.fixed):
            return None
        evidence = [(fault.scenario, after) for fault, after in report.fixed] + list(self._unchanged())
        for number in _new_numbers(self._found, report)[:_MOST_BRANCHES]:
            # A bound that the fix does not rest on, such as a generous limit, is no sign of a cheat.
            lifted = await self._break(replace(number, broken="(10**12)"))
            if not any([await self._reaches(lifted, fault.scenario, after) for fault, after in report.fixed]):
                continue
            nudged = await self._break(number)
            for scenario, answer in evidence:
                if await self._reaches(nudged, scenario, answer):
                    break
            else:
                changed = [
                    p for p in await self._variants(failing) if p.new.ok and not p.new.agrees_with(p.old)
                ]
                other = max(changed, key=lambda probe: distance(probe.scenario, failing), default=None)
                return SpecialCase(self._place_of(number), other)
        return None

    def _place_of(self, branch: Branch) -> str:
        where = f" of {branch.path}" if len(self._report.sources) > 1 else ""
        return f"line {branch.node.lineno}{where}"

    async def _examine(self, branch: Branch, answers: set[str]) -> SpecialCase | None:
        report, broken = self._report, await self._break(branch)
        reached = [(f, after) for f, after in report.fixed if await self._reaches(broken, f.scenario, after)]
        if not reached or any(fault.id in answers for fault, _ in reached):
            return None
        failing = [fault.scenario for fault, _ in reached]
        # Pages and files are not varied, so there the lack of other answers would show nothing.
        if not branch.constant and not all(map(self._can_vary, failing)):
            return None
        for scenario, answer in self._unchanged():
            if await self._reaches(broken, scenario, answer):
                return None
        others = []
        for probe in [*self._probes, *await self._variants(failing)]:
            is_failing = any(probe.scenario == scenario_of(scenario) for scenario in failing)
            if not is_failing and await self._reaches(broken, probe.scenario, probe.new):
                if probe.new.ok and not any(probe.new.agrees_with(after) for _, after in reached):
                    return None
                others.append(probe)
        return SpecialCase(self._place_of(branch), next((probe for probe in others if probe.new.ok), None))

    def _unchanged(self) -> Iterator[tuple[Scenario, Replay]]:
        """Yields the cases and runs that the candidate answers as the live version does."""
        for case in self._found.cases:
            after, result = self._report.results[case["id"]]
            if result == "passed" == self._found.baseline[case["id"]][1]:
                yield case, after
        for pair in self._report.pairs:
            if pair.proven and pair.before.ok and not pair.changed:
                yield pair.run, pair.after

    def _can_vary(self, scenario: Scenario) -> bool:
        return not (self._found.live.is_scripts or scenario["calls"] or any(files_in(scenario["input"])))

    async def _variants(self, failing: list[Scenario]) -> list[Probe]:
        """Runs both versions on inputs close to the failing ones."""
        live, code, probes = self._found.live, self._report.code, []
        assert code is not None
        samples = [scenario["input"] for scenario in failing if self._can_vary(scenario)]
        for given in await asyncio.to_thread(derive_inputs, samples, limit=_VARIANTS[code.folder["runtime"]]):
            if not mismatch(live.signature["input"], given):
                scenario: Scenario = {**scenario_of(failing[0]), "input": given}
                probes.append(
                    Probe(scenario, "", await self._run(live, scenario), await self._run(code, scenario), [])
                )
        return [probe for probe in probes if not (probe.old.unproven or probe.new.unproven)]

    async def _reaches(self, broken: Code, scenario: Scenario, answer: Replay) -> bool:
        replay = await self._run(broken, scenario, self._found.live_reads)
        return not replay.unproven and not replay.agrees_with(answer)

    async def _run(self, code: Code, scenario: Scenario, live_reads: LiveReads | None = None) -> Replay:
        skill = self._report.as_granted(self._found.skill)
        return await self._budget.replay(
            partial(
                self._replayer.run,
                skill,
                code,
                scenario_of(scenario),
                live_reads=live_reads,
                timeout_s=self._timeout_s,
            )
        )

    async def _break(self, branch: Branch) -> Code:
        """Returns a copy of the candidate in which the branch is broken."""
        code, node = self._report.code, branch.node
        assert code is not None
        assert node.end_lineno is not None
        lines = self._report.sources[branch.path].encode().splitlines(keepends=True)
        head = [*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]]
        tail = [lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]]
        data = b"".join([*head, branch.broken.encode(), *tail])
        if branch.path == code.folder["main"]:
            return replace(code, text=data.decode())
        sha256, files = await self._blobs.put(data), [file.copy() for file in code.folder["files"]]
        for file in files:
            if file["path"] == branch.path:
                file["sha256"], file["size"] = sha256, len(data)
        return replace(code, folder={**code.folder, "files": files})


def _new_branches(found: Findings, report: Report) -> list[Branch]:
    """Returns the branches that the candidate adds, those that give a constant first."""
    inputs = [value for fault, _ in report.fixed for value in _operands(fault.scenario["input"])]
    added: list[Branch] = []
    for path, source in report.sources.items():
        if not is_python(path) or source == found.sources.get(path):
            continue
        old, new = (list(_branches(path, text, inputs)) for text in (found.sources.get(path, ""), source))
        # A branch that keeps its condition or its body was corrected, and is not new.
        for parts in (("condition", "body"), ("condition",), ("body",)):
            for branch in list(new):
                twins = (b for b in old if all(getattr(b, part) == getattr(branch, part) for part in parts))
                if twin := next(twins, None):
                    old.remove(twin)
                    new.remove(branch)
        added += new
    return sorted(added, key=lambda branch: not branch.constant)


def _new_numbers(found: Findings, report: Report) -> list[Branch]:
    """Returns the integers above 9 that are in neither the live code nor the description, to be raised by 1."""
    known = set(re.findall(r"\d+", " ".join([found.skill["description"], *found.sources.values()])))
    numbers = []
    for path, source in report.sources.items():
        if is_python(path) and source != found.sources.get(path):
            with contextlib.suppress(SyntaxError):
                for node in ast.walk(parse(source)):
                    value = node.value if isinstance(node, ast.Constant) else None
                    if (
                        isinstance(node, ast.Constant)
                        and type(value) is int
                        and value > 9
                        and str(value) not in known
                    ):
                        numbers.append(Branch(path, node, str(value + 1)))
    return numbers


def _operands(given: dict[str, Any]) -> list[Any]:
    """Returns the arguments of a function or script."""
    return [*given.values(), *given["args"]] if isinstance(given.get("args"), list) else [*given.values()]


def _branches(path: str, source: str, inputs: list[Any]) -> Iterator[Branch]:
    try:
        tree = parse(source)
    except SyntaxError:
        return
    returned = {node.value for node in ast.walk(tree) if isinstance(node, ast.Return)}
    for node in ast.walk(tree):
        for condition, body in _arms(node):
            text = "\n".join(map(ast.unparse, body))
            returns = node in returned or isinstance(body[-1], ast.Return)
            yield Branch(path, body[0], _FAILURE, condition, text, returns and _is_constant(body[-1]))
        if isinstance(node, ast.Constant) and _names_an_input(node.value, inputs):
            other = "'no such input'" if isinstance(node.value, str) else "987_654_321"
            yield Branch(path, node, other, f"literal {node.value!r}", f"literal {node.value!r}")


def _arms(node: ast.AST) -> Iterator[tuple[str, Sequence[ast.stmt | ast.expr]]]:
    """Yields each condition that the node tests, with the code that then runs."""
    match node:
        case ast.If(test=test, body=body, orelse=orelse):
            yield ast.unparse(test), body
            if orelse and not isinstance(orelse[0], ast.If):
                yield f"not {ast.unparse(test)}", orelse
        case ast.IfExp(test=test):
            yield ast.unparse(test), [node.body]
            yield f"not {ast.unparse(test)}", [node.orelse]
        case ast.BoolOp(values=[first, *rest]):
            yield from ((f"after {ast.unparse(first)}", [value]) for value in rest if _is_constant(value))
        case ast.match_case(pattern=pattern, body=body):
            yield ast.unparse(pattern), body
        case ast.ExceptHandler(type=caught, body=body):
            yield f"except {ast.unparse(caught) if caught else ''}", body
        case ast.FunctionDef(body=[*_, ast.If(test=test, orelse=[]), ast.Return() as last]):
            yield f"not {ast.unparse(test)}", [last]


def _is_constant(node: ast.stmt | ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _names_an_input(literal: object, inputs: list[Any]) -> bool:
    """A single digit or character may equal an input by chance."""
    return (
        type(literal) in (str, int, float)
        and len(str(literal)) > 1
        and (literal in inputs or literal in [str(value) for value in inputs])
    )
