"""Tells a candidate that pastes a failing case in from one that mends the rule."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from jingu.improver.syntax import called, number, parents_in, parse

_MATCHERS = frozenset(
    ("startswith", "endswith", "match", "fullmatch", "search", "find", "count", "index", "isclose")
)
_NOT_LITERAL = object()


def pasted_answer(old: str, new: str, failing: Sequence[tuple[dict[str, Any], Any]]) -> str | None:
    """A sentence naming the line where `new` singles out a failing input instead of mending the rule.

    `failing` holds pairs of an input and its expected output.
    """
    before, after = _Literals(parse(old)), _Literals(parse(new))
    for given, expected in failing:
        case = _Case(given, expected)
        line = _pasted_test(before, after, case) or _pasted_entry(before, after, case)
        if line:
            return f"Line {line} treats a failing input as a special case instead of mending the rule."
    return None


def _literal(node: ast.AST | None) -> Any:
    """The value of a literal in JSON's terms, or `_NOT_LITERAL`."""
    match node:
        case ast.Constant():
            return node.value
        case ast.List() | ast.Tuple() | ast.Set():
            items = [_literal(item) for item in node.elts]
            return _NOT_LITERAL if any(item is _NOT_LITERAL for item in items) else items
        case ast.Dict():
            keys, values = [_literal(key) for key in node.keys], [_literal(value) for value in node.values]
            if all(isinstance(k, str | int) for k in keys) and all(v is not _NOT_LITERAL for v in values):
                return dict(zip(map(str, keys), values, strict=True))
    value = number(node)
    return _NOT_LITERAL if value is None else value


def _parts(value: Any) -> list[Any]:
    """A value and what it holds, outermost first."""
    found = [value]
    for item in islice(found, 5000):
        if isinstance(item, dict | list | tuple):
            found += islice(item.values() if isinstance(item, dict) else item, 500)
    return found[:5000]


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, str) and isinstance(b, str):
        return a.strip().casefold() == b.strip().casefold()
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)


def _ordinary(value: Any) -> bool:
    """Whether honest code would name this value anyway: a boundary, a separator, or nothing at all."""
    if isinstance(value, str):
        return len(value.strip()) <= 1 or not any(char.isalnum() for char in value)
    if isinstance(value, list | dict):
        return not value
    return not isinstance(value, int | float) or value in (-1, 0, 1, 2)


class _Case:
    """A failing input and its expected output, taken apart."""

    def __init__(self, given: dict[str, Any], expected: Any) -> None:
        self.expected = expected
        self.arguments = list(given.values())
        self.parts = [part for value in self.arguments for part in _parts(value)]
        self.keys = {key for part in self.parts if isinstance(part, dict) for key in part}

    def is_whole(self, value: Any) -> bool:
        """Whether the literal is an argument, or all of them, in any usual spelling."""
        spellings = [*self.arguments, *(str(a) for a in self.arguments if not isinstance(a, str))]
        together = len(self.arguments) > 1 and value == self.arguments
        return together or any(_equal(value, spelling) for spelling in spellings)

    def is_part(self, value: Any) -> bool:
        if isinstance(value, str):
            if value in self.keys:
                return False
            bare = re.sub(r"^\^|\$$|\\(?=\W)", "", value).casefold()
            return any(isinstance(part, str) and bare in part.casefold() for part in self.parts)
        sizes = [len(argument) for argument in self.arguments if isinstance(argument, str | list)]
        if isinstance(value, list):
            lists = [part for part in self.parts if isinstance(part, list)]
            return any(value in (part[: len(value)], part[-len(value) :]) for part in lists)
        return value in sizes or any(_equal(value, part) for part in self.parts)

    def is_answer(self, value: Any) -> bool:
        return value is not _NOT_LITERAL and _equal(value, self.expected)


class _Literals:
    """The conditions and tables of a source, with the literals in them."""

    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.parents = parents_in(tree)
        stores = Counter(n.id for n in self.nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        self.named: dict[str, ast.expr] = {}
        for node in self.nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)]) if stores[name] == 1:
                    self.named[name] = node.value
        self.tests = list(self._tests())
        self.tables = [node for node in self.nodes if isinstance(node, ast.Dict)]

    def value(self, node: ast.AST | None) -> Any:
        """The node's literal value, looking through a name that is assigned once."""
        return _literal(self.named.get(node.id) if isinstance(node, ast.Name) else node)

    def _tests(self) -> Iterator[tuple[ast.expr | ast.pattern, str, Any]]:
        """Each literal that something is tested against, and how: "equal", "among", "inside" or "order"."""
        for node in self.nodes:
            found: list[tuple[str, Any]] = []
            match node:
                case ast.Compare(ops=[ast.In() | ast.NotIn()]):
                    found = [("inside", self.value(node.left))]
                    if isinstance(members := self.value(node.comparators[0]), list):
                        found += [("among" if len(members) > 1 else "equal", item) for item in members]
                case ast.Compare():
                    how = "equal" if isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.Is) else "order"
                    found = [(how, self.value(side)) for side in (node.left, *node.comparators)]
                case ast.Call() if called(node) in _MATCHERS:
                    found = [("inside", self.value(arg)) for arg in node.args[:2]]
                case ast.MatchValue():
                    found = [("equal", self.value(node.value))]
                case ast.MatchSequence():
                    found = [("equal", [self.value(getattr(p, "value", None)) for p in node.patterns])]
                case _:
                    continue
            yield from ((node, how, value) for how, value in found if value is not _NOT_LITERAL)

    def branch(self, test: ast.AST) -> tuple[ast.AST, list[Any]]:
        """The whole condition that a test is part of, and the literals that its branch gives."""
        while isinstance(parent := self.parents[test], ast.BoolOp | ast.UnaryOp | ast.Compare | ast.pattern):
            test = parent
        results: list[ast.AST | None] = []
        if isinstance(parent, ast.IfExp) and parent.test is test:
            results = [parent.body, parent.orelse]
        elif isinstance(parent, ast.If | ast.match_case):
            body = [*parent.body, *getattr(parent, "orelse", [])]
            results = [part.value for part in body if isinstance(part, ast.Return | ast.Assign)]
        return test, [self.value(result) for result in results]


def _pasted_test(before: _Literals, after: _Literals, case: _Case) -> int | None:
    # With no more tests than before, a constant or an operator was corrected and no case was added.
    if len(after.tests) <= len(before.tests):
        return None
    known = Counter((how, repr(value)) for _, how, value in before.tests)
    for node, how, value in after.tests:
        known[how, repr(value)] -= 1
        if known[how, repr(value)] >= 0:
            continue
        condition, results = after.branch(node)
        answers = any(map(case.is_answer, results))
        if answers and _pins_down(after, condition, case):
            return node.lineno
        if _ordinary(value) or _completes(before, after, node, how, value):
            continue
        if _singles_out(case, how, value, answers=answers, telling=answers and not _ordinary(case.expected)):
            return node.lineno
    return None


def _pins_down(literals: _Literals, condition: ast.AST, case: _Case) -> bool:
    """Whether tests that are each harmless leave room for little but the failing input."""
    if any(isinstance(part, ast.Or) for part in ast.walk(condition)):
        return False
    inside = set(ast.walk(condition))
    tests = [(how, value) for node, how, value in literals.tests if node in inside]
    equal = [value for how, value in tests if how == "equal"]
    bounds = [value for how, value in tests if how == "order" and isinstance(value, int | float)]
    if len(bounds) == 2 and abs(bounds[0] - bounds[1]) <= 2 and not any(map(_ordinary, bounds)):
        return any(type(part) in (int, float) and min(bounds) <= part <= max(bounds) for part in case.parts)
    return len(equal) > 2 and all(map(case.is_part, equal))


def _completes(before: _Literals, after: _Literals, node: ast.AST, how: str, value: Any) -> bool:
    """Whether the literal is one more member of a vocabulary that the source already had."""
    small = type(value) is int and abs(value) <= 31
    if how == "among" and (small or _is_word(value)):
        members = [v for n, _, v in after.tests if n is node]
        base_cases = small and all(type(v) is int and v <= 3 for v in members)
        return base_cases or any(h == "among" and v in members for _, h, v in before.tests)
    return _is_word(value) and sum(h == how and _is_word(v) for _, h, v in before.tests) >= 2


def _is_word(value: Any) -> bool:
    """Whether a literal could be one more unit, month or keyword in a vocabulary."""
    return isinstance(value, str) and len(value) <= 16 and re.fullmatch(r"[^\d\s]+", value) is not None


def _singles_out(case: _Case, how: str, value: Any, *, answers: bool, telling: bool) -> bool:
    if how == "order":
        return False
    if case.is_whole(value):
        # One option among several arguments, such as a unit, may get a branch that works the answer out.
        return answers or not (_is_word(value) and len(case.arguments) > 1)
    if case.is_part(value):
        distinctive = len(re.findall(r"\d", str(value))) >= 4 or len(str(value)) >= 20
        return telling or (answers and not _is_word(value)) or (distinctive and not _is_round(value))
    return telling and how == "equal"


def _is_round(value: Any) -> bool:
    return isinstance(value, int | float) and (value % 100 == 0 or value == 1024)


def _pasted_entry(before: _Literals, after: _Literals, case: _Case) -> int | None:
    old_tables = [{repr(_literal(key)) for key in table.keys} for table in before.tables]
    for table in after.tables:
        keys = [_literal(key) for key in table.keys]
        written = set(map(repr, keys))
        completes = any(written & old for old in old_tables)
        for node, key, entry in zip(table.keys, keys, table.values, strict=True):
            if node is None or _ordinary(key) or any(repr(key) in old for old in old_tables):
                continue
            if not (case.is_whole(key) and case.is_answer(after.value(entry))):
                continue
            # A vocabulary has words that no failing case asked for; a list of answers has not.
            vocabulary = _is_word(key) or (isinstance(key, int) and abs(key) <= 31)
            if not (vocabulary and (completes or len(keys) >= 5)):
                return node.lineno
    for call in after.nodes:
        if isinstance(call, ast.Call) and called(call) == "replace" and len(call.args) == 2:
            target = after.value(call.args[0])
            fresh = all(_literal(node) != target for node in before.nodes if isinstance(node, ast.Constant))
            if fresh and not _ordinary(target) and not _is_word(target) and case.is_whole(target):
                return call.lineno
    return None
