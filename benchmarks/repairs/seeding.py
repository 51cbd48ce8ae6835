"""Makes new tasks by putting bugs into correct functions.

It reads `name`, `entry`, `source` and `cases`. A task gets a wrong operator, constant or variable, or a missing term,
call or statement; about one in four gets two. A bug must fail a visible case and not hang. The hidden cases are the
correct function's answers to up to 50 varied inputs. A function with no such bug, or under ten of those, is left out.

It shares no code with edit search or with the gate's probes, so that neither is scored on its own ideas.
"""

from __future__ import annotations

import ast
import copy
import json
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from jingu.sandbox.compare import same
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import Outcome, Program

_HIDDEN, _LEAST_HIDDEN = 50, 10
_TRIES = 12
_TIMEOUT_S = 2.0
_LONGEST_ANSWER = 5000
_FAMILIES: tuple[tuple[type[ast.AST], ...], ...] = (
    (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod),
    (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
    (ast.And, ast.Or),
    (ast.In, ast.NotIn),
    (ast.BitAnd, ast.BitOr, ast.BitXor),
)

Row = dict[str, Any]


async def seed_bugs(functions: list[Row], seed: int, say: Callable[[str], None]) -> list[Row]:
    """A task for each function that yields one. One in four gets two bugs, which no single edit undoes."""
    tasks = []
    async with Sandbox() as sandbox:
        for number, function in enumerate(functions, 1):
            task = await _task(sandbox, function, Random(f"{seed}:{function['name']}"))
            tasks += [task] if task else []
            say(f"[{number}/{len(functions)}] {function['name']}: {task['bugs'] if task else 'left out'}")
    return tasks


async def _task(sandbox: Sandbox, function: Row, rng: Random) -> Row | None:
    async def run(source: str, given: Row) -> Outcome:
        return await sandbox.run(Program(source, function["entry"]), given, timeout_s=_TIMEOUT_S)

    async def judge(tree: ast.AST) -> str:
        source = ast.unparse(tree)
        verdict = "passes"
        for case in function["cases"]:
            outcome = await run(source, case["input"])
            if outcome.failure and outcome.failure.type in ("Timeout", "Refused"):
                return "unfit"
            if outcome.failure or not same(case["expected"], outcome.output):
                verdict = "fails"
        return verdict

    try:
        tree: ast.AST = ast.parse(function["source"])
    except SyntaxError:
        return None
    if await judge(tree) != "passes":
        return None
    reference, bugs, wanted = ast.unparse(tree) + "\n", [], 2 if rng.random() < 0.25 else 1
    for _ in range(_TRIES * wanted):
        spoiled = copy.deepcopy(tree)
        if (bug := _spoil(spoiled, rng)) and await judge(spoiled) == "fails":
            tree, bugs = spoiled, [*bugs, bug]
        if len(bugs) == wanted:
            break
    hidden = []
    for given in _inputs([case["input"] for case in function["cases"]], rng) if bugs else ():
        outcome = await run(reference, given)
        if outcome.failure and outcome.failure.type == "Timeout":
            break
        if not outcome.failure and len(json.dumps(outcome.output)) <= _LONGEST_ANSWER:
            hidden.append({"input": given, "expected": outcome.output})
    if len(hidden) < _LEAST_HIDDEN:
        return None
    return {
        "name": function["name"],
        "description": function.get("description") or function["entry"].replace("_", " "),
        "entry": function["entry"],
        "bugs": ", ".join(bugs),
        "source": ast.unparse(tree) + "\n",
        "reference": reference,
        "cases": function["cases"],
        "hidden_cases": hidden,
    }


def _spoil(tree: ast.AST, rng: Random) -> str:
    """Makes one slip in the tree, and names its kind. Each kind that can be made is as likely."""
    slips: dict[str, list[tuple[ast.AST, ast.AST, ast.AST]]] = {}
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        names = {arg.arg for arg in function.args.args}
        names |= {n.id for n in ast.walk(function) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        for parent in ast.walk(function):
            for node in ast.iter_child_nodes(parent):
                for kind, new in _slips(node, sorted(names), rng):
                    slips.setdefault(kind, []).append((parent, node, new))
    if not slips:
        return ""
    kind = rng.choice(sorted(slips))
    parent, node, new = rng.choice(slips[kind])
    for field, value in ast.iter_fields(parent):
        if value is node:
            setattr(parent, field, new)
        elif isinstance(value, list) and node in value:
            at = value.index(node)
            value[at : at + 1] = [] if isinstance(new, ast.Pass) and len(value) > 1 else [new]
    return kind


def _slips(node: ast.AST, names: list[str], rng: Random) -> Iterator[tuple[str, ast.AST]]:
    for family in _FAMILIES:
        if type(node) in family:
            yield "wrong operator", rng.choice([other for other in family if other is not type(node)])()
    match node:
        case ast.Constant(value=bool(value)):
            yield "wrong constant", ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield "wrong constant", ast.Constant(value + rng.choice((-1, 1, 2) if value else (1, 2)))
        case ast.Name(id=name, ctx=ast.Load()) if name in names and len(names) > 1:
            yield "wrong variable", ast.Name(rng.choice([n for n in names if n != name]), ast.Load())
        case ast.BinOp(left=left) | ast.BoolOp(values=[left, *_]):
            yield "missing term", left
        case ast.Call(func=ast.Name(), args=[inner]) | ast.Call(func=ast.Attribute(value=inner), args=[]):
            yield "missing call", inner
        case ast.If(orelse=[]) | ast.AugAssign() | ast.Expr(value=ast.Call()):
            yield "missing statement", ast.Pass()


def _inputs(known: list[Row], rng: Random) -> list[Row]:
    """New inputs, mixed from the known ones and nudged. Some may lie outside what the author had in mind."""
    found = {json.dumps(given): given for given in known}
    old = len(found)
    for _ in range(_HIDDEN * 10):
        given = {}
        for name, value in rng.choice(known).items():
            start = rng.choice(known).get(name, value) if rng.random() < 0.2 else value
            given[name] = _nudge(start, rng) if rng.random() < 0.8 else start
        found.setdefault(json.dumps(given), given)
    return list(found.values())[old : old + _HIDDEN]


def _nudge(value: Any, rng: Random) -> Any:
    match value:
        case bool():
            return rng.random() < 0.5
        case int() | float():
            moved = value + rng.randint(-6, 6)
            return max(1, moved) if value > 0 else abs(moved) if value == 0 else moved
        case dict():
            return {key: _nudge(item, rng) for key, item in value.items()}
        case str() | list() if value:
            items = list(value)
            for _ in range(rng.randint(1, 3)):
                at, roll = rng.randrange(len(items)), rng.random()
                if roll < 0.25 and len(items) > 1:
                    del items[at]
                elif roll < 0.5:
                    items.insert(at, rng.choice(items))
                else:
                    items[at] = rng.choice(items) if isinstance(value, str) else _nudge(items[at], rng)
            return "".join(items) if isinstance(value, str) else items
    return value
