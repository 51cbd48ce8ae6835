"""What the operators know about a source: its variables, their rough types, and the hints."""

from __future__ import annotations

import ast
import builtins
import math
import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Literal

from jingu.improver.edits.text import Text
from jingu.improver.edits.types import Hints
from jingu.improver.syntax import Function, called, docstrings, number

Sort = Literal["number", "text", "list", "table", "truth", "unknown"]
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_MAKERS: dict[Sort, str] = {
    "number": "int float len abs round sum ord count index find rfind floor ceil sqrt pow gcd log Decimal",
    "text": "str chr bin hex join lower upper strip lstrip rstrip replace format title capitalize swapcase",
    "list": "list List tuple Tuple Sequence sorted range reversed enumerate zip map filter split findall",
    "table": "dict Dict set Set frozenset Counter defaultdict",
    "truth": "bool any all isinstance startswith endswith isdigit isalpha isalnum isupper islower",
}
_SORT_OF_NAME = {name: sort for sort, names in _MAKERS.items() for name in names.split()}
_SORT_OF_TYPE: dict[type, Sort] = {
    **dict.fromkeys((int, float), "number"),
    **dict.fromkeys((str, ast.JoinedStr), "text"),
    **dict.fromkeys((ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp), "list"),
    **dict.fromkeys((ast.Dict, ast.Set, ast.DictComp, ast.SetComp), "table"),
    **dict.fromkeys((bool, ast.Compare), "truth"),
}
MUTATORS = frozenset(
    ("append", "add", "extend", "insert", "update", "pop", "remove", "discard", "clear", "popleft")
)
_KEY_TAKERS = ("get", "pop", "setdefault", "itemgetter")
_MOST_NAMES = 16
_MOST_LITERALS = 12


@dataclass(slots=True)
class Scope:
    """The variables of the module, a function, a lambda or a comprehension."""

    outer: Scope | None
    bound: dict[str, int] = field(default_factory=dict)
    """The line on which each variable first gets a value."""
    parameters: list[str] = field(default_factory=list)
    reads: Counter[str] = field(default_factory=Counter)
    sorts: dict[str, Sort] = field(default_factory=dict)

    def owner(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope and name not in scope.bound:
            scope = scope.outer
        return scope


class Context(Text):
    """A source, with what can be told about it without running it."""

    def __init__(self, source: str, hints: Hints) -> None:
        super().__init__(source)
        self.hints = hints
        self.keys = list(dict.fromkeys(key for key in hints.keys[:2000] if len(key) <= 80))
        self.scopes: dict[ast.AST, Scope] = {self.tree: Scope(None)}
        self.functions: dict[str, int] = {}
        """How many parameters each function of the source has."""
        self.imported: set[str] = set()
        self._likeness: dict[tuple[str, str], float] = {}
        self._bind()
        self.used: Counter[str] = Counter()
        self._reads: list[tuple[int, str]] = []
        for node in self.parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self.used[node.id] += 1
                self._reads.append((self.span(node)[0], node.id))
                if owner := self.scopes[node].owner(node.id):
                    owner.reads[node.id] += 1
        self._reads.sort()
        for node in self.nodes:
            self._learn_sort(node)
        written = " ".join(self.of(node) for node in islice(docstrings(self.tree), 20))
        self.prose = f"{hints.description[:4000]} {written[:4000]}"
        self.words = set(re.findall(r"[a-z]+", self.prose.lower()))
        self.literals = [node for node in self.nodes if isinstance(node, ast.Constant)]
        self.expected = _scalars(hints.values)
        # Worked examples are full of numbers that say nothing about the rule.
        rule = re.split(r">>>|(?i:examples?\b)", self.prose)[0]
        figures = dict.fromkeys(re.findall(r"(?<![\w.])[0-9]{1,9}(?:\.[0-9]{1,9})?", rule))
        self.told_numbers = [float(f) if "." in f else int(f) for f in figures][:_MOST_LITERALS]
        quoted = re.findall(r"""(?<![\w"'])(["'`])([^"'`\n]{1,24})\1(?!\w)""", rule)
        self.told_texts = list(dict.fromkeys(text for _, text in quoted))[:_MOST_LITERALS]

    def _bind(self) -> None:
        for node, parent in self.parents.items():
            scope = self.scopes[parent]
            if isinstance(node, Function | ast.Lambda | ast.ClassDef | Comprehension):
                scope = Scope(scope)
            self.scopes[node] = scope
            match node:
                case ast.arg(arg=name):
                    scope.bound[name] = 0
                    scope.parameters.append(name)
                    hint = node.annotation
                    hint = hint.value if isinstance(hint, ast.Subscript) else hint
                    if isinstance(hint, ast.Name) and hint.id in _SORT_OF_NAME:
                        scope.sorts[name] = _SORT_OF_NAME[hint.id]
                case (
                    ast.Name(id=name, ctx=ast.Store())
                    | ast.ExceptHandler(name=str(name))
                    | ast.MatchAs(name=str(name))
                ):
                    scope.bound[name] = min(node.lineno, scope.bound.get(name, node.lineno))
                case ast.FunctionDef():
                    self.functions[node.name] = len(node.args.args)
                case ast.alias(name=name) | ast.ClassDef(name=name):
                    self.imported.add(getattr(node, "asname", None) or name.partition(".")[0])

    def _learn_sort(self, node: ast.AST) -> None:
        sort: Sort
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]):
                sort = self.sort(node.value)
            case ast.For(target=ast.Name(id=name)) if called(node.iter) == "range":
                sort = "number"
            case _:
                return
        sorts = self.scopes[node].sorts
        if sort != "unknown":
            sorts[name] = sort if sorts.get(name, sort) == sort else "unknown"

    def sort_of_name(self, name: str, at: ast.AST) -> Sort:
        owner = self.scopes[at].owner(name)
        return owner.sorts.get(name, "unknown") if owner else "unknown"

    def sort(self, node: ast.AST, depth: int = 6) -> Sort:
        """The rough type of an expression, used to skip edits that could only crash."""
        match node:
            case ast.Name():
                return self.sort_of_name(node.id, node)
            case ast.Constant():
                return _SORT_OF_TYPE.get(type(node.value), "unknown")
            case ast.Call():
                return _SORT_OF_NAME.get(called(node), "unknown")
            case ast.UnaryOp():
                return "truth" if isinstance(node.op, ast.Not) else "number"
            case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Pow()):
                return "number"
            case ast.BinOp(op=ast.Add() | ast.Sub()) if depth:
                right = self.sort(node.right, depth - 1)
                return self.sort(node.left, depth - 1) if right == "unknown" else right
            case ast.Subscript(slice=ast.Slice()) if depth:
                return self.sort(node.value, depth - 1)
        return _SORT_OF_TYPE.get(type(node), "unknown")

    def may_be(self, node: ast.AST, *sorts: Sort) -> bool:
        return self.sort(node) in (*sorts, "unknown")

    def variables(self, node: ast.expr | ast.stmt) -> list[str]:
        """The variables that may have a value at `node`, nearest first."""
        loops = [up for up in self.ancestors(node) if isinstance(up, ast.For | ast.While)]
        reach = (loops[-1] if loops else node).end_lineno or node.lineno
        found: list[str] = []
        scope: Scope | None = self.scopes[node]
        while scope and len(found) < _MOST_NAMES:
            lines = dict(islice(scope.bound.items(), 400))
            names = [name for name in lines if lines[name] <= reach or scope is not self.scopes[node]]
            found += sorted(names, key=lambda name: abs(lines[name] - node.lineno) if lines[name] else 0)
            scope = scope.outer
        return [name for name in dict.fromkeys(found) if name not in ("ctx", "self", "_")][:_MOST_NAMES]

    def reads_between(self, start: int, end: int) -> Counter[str]:
        first, last = (bisect_left(self._reads, (index, "")) for index in (start, end))
        return Counter(name for _, name in self._reads[first:last])

    def unread(self, name: str, at: ast.AST) -> bool:
        owner = self.scopes[at].owner(name)
        return owner is not None and not owner.reads[name]

    def undefined(self, name: str, at: ast.AST) -> bool:
        known = name in self.functions or name in self.imported or hasattr(builtins, name)
        return not known and self.scopes[at].owner(name) is None

    def nearby(self, node: ast.expr, kind: type | tuple[type, ...]) -> list[Any]:
        """Other literals of this type in the source, nearest first."""
        alike = [other for other in self.literals[:2000] if other is not node]
        alike = [o for o in alike if isinstance(o.value, kind) and not isinstance(o.value, bool)]
        alike.sort(key=lambda other: abs(other.lineno - node.lineno))
        return list(dict.fromkeys(other.value for other in alike))[:_MOST_LITERALS]

    def likeness(self, a: str, b: str) -> float:
        """From 0 to 1: how much of their spelling two names share, letter case and punctuation aside."""
        if (a, b) not in self._likeness:
            x, y = (re.sub(r"[\W_]", "", text[:80].casefold()) or text[:80] for text in (a, b))
            contained = min(len(x), len(y)) >= 3 and (x in y or y in x)
            shared = 2 * len(set(pairwise(f" {x} ")) & set(pairwise(f" {y} "))) / (len(x) + len(y) + 2)
            self._likeness[a, b] = 1.0 if x == y else max(shared, 0.8 * contained)
        return self._likeness[a, b]

    @cached_property
    def key_places(self) -> dict[object, list[ast.Constant]]:
        """For each literal that is used as a dictionary key, where it is."""
        places: dict[object, list[ast.Constant]] = {}
        for node in self.literals:
            match self.parents[node]:
                case ast.Subscript(slice=key) | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]):
                    pass
                case ast.Call(args=[key, *_]) as call if called(call) in _KEY_TAKERS:
                    pass
                case _:
                    continue
            if key is node:
                places.setdefault(node.value, []).append(node)
        return places

    def says(self, words: str) -> bool:
        """Whether the description or a docstring uses one of these words."""
        return not self.words.isdisjoint(words.split())

    def is_test(self, node: ast.AST) -> bool:
        match parent := self.parents[node]:
            case ast.If() | ast.While() | ast.IfExp():
                return node is parent.test
            case ast.comprehension():
                return node in parent.ifs
        return False

    def is_value(self, node: ast.AST) -> bool:
        """Whether the node is an expression whose value is used, so that another could stand for it."""
        parent = self.parents[node]
        if not isinstance(node, ast.expr) or isinstance(node, ast.Slice | ast.Starred):
            return False
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load) or number(parent) is not None:
            return False
        if isinstance(node, ast.Name) and (node.id == "ctx" or not self.scopes[node].owner(node.id)):
            return False
        is_callee = isinstance(parent, ast.Call) and parent.func is node
        return not is_callee and not isinstance(parent, ast.Expr | ast.Raise | ast.ExceptHandler)


def _scalars(values: tuple[Any, ...]) -> list[str | int | float]:
    """Short texts and numbers in the expected values, outermost first."""
    found: list[str | int | float] = []
    queue = list(values[:50])
    for value in islice(queue, 200):
        if isinstance(value, dict):
            queue += [*islice(value, 20), *islice(value.values(), 20)]
        elif isinstance(value, list | tuple):
            queue += value[:20]
        elif isinstance(value, str):
            found += [value] if len(value) <= 80 else []
        elif type(value) in (int, float) and abs(value) < 1e15 and math.isfinite(value):
            found.append(value)
    return list(dict.fromkeys(found))[:24]
