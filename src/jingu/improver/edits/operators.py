"""Slips in arithmetic, comparisons, logic and indexing."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise

from jingu.improver.edits.context import Comprehension, Context
from jingu.improver.edits.text import (
    ATOM,
    BINARY,
    BINDING,
    BIT_OR,
    NOT,
    PRODUCT,
    SIGN,
    SUM,
    TERNARY,
    binding,
    brief,
    operand_bindings,
)
from jingu.improver.edits.types import Draft, Patch, Rewrite
from jingu.improver.syntax import called, number
from jingu.sandbox.types import Splice

ARITHMETIC: dict[str, dict[str, float]] = {
    "+": {"-": 0.75, "*": 0.55, "/": 0.25, "//": 0.2, "%": 0.2, "**": 0.2, "|": 0.15, "^": 0.15},
    "-": {"+": 0.75, "*": 0.35, "/": 0.35, "//": 0.25, "%": 0.25, "&": 0.15, "^": 0.15},
    "*": {"+": 0.55, "/": 0.6, "**": 0.55, "//": 0.4, "-": 0.35, "%": 0.25},
    "/": {"//": 0.75, "*": 0.6, "%": 0.45, "-": 0.3, "+": 0.25},
    "//": {"/": 0.75, "%": 0.6, "*": 0.45, "-": 0.25, "+": 0.2},
    "%": {"//": 0.6, "/": 0.45, "*": 0.25, "-": 0.2, "+": 0.2},
    "**": {"*": 0.6, "+": 0.25},
    "&": {"|": 0.7, "^": 0.5, "-": 0.35},
    "|": {"&": 0.7, "^": 0.5, "-": 0.35},
    "^": {"**": 0.6, "|": 0.55, "&": 0.55, "-": 0.3},
    "<<": {">>": 0.7},
    ">>": {"<<": 0.7},
}
_COMPARISONS: dict[type[ast.AST], dict[str, float]] = {
    ast.Lt: {"<=": 0.85, ">": 0.7, ">=": 0.55, "!=": 0.35, "==": 0.35},
    ast.LtE: {"<": 0.85, ">=": 0.7, ">": 0.55, "==": 0.4, "!=": 0.25},
    ast.Gt: {">=": 0.85, "<": 0.7, "<=": 0.55, "!=": 0.35, "==": 0.35},
    ast.GtE: {">": 0.85, "<=": 0.7, "<": 0.55, "==": 0.4, "!=": 0.25},
    ast.Eq: {"!=": 0.75, "<=": 0.45, ">=": 0.45, "<": 0.35, ">": 0.35, "in": 0.35},
    ast.NotEq: {"==": 0.75, "<": 0.4, ">": 0.4, "<=": 0.25, ">=": 0.25, "not in": 0.35},
    ast.In: {"not in": 0.75, "==": 0.35},
    ast.NotIn: {"in": 0.75, "!=": 0.35},
    ast.Is: {"is not": 0.75, "==": 0.7},
    ast.IsNot: {"is": 0.75, "!=": 0.7},
}


def _swap_symbol(code: Context, left: ast.expr, right: ast.expr, new: str, kind: str, weight: float) -> Patch:
    start, end = code.between(left, right)
    summary = f"{brief(code.source[start:end])} becomes `{new}`"
    if new[0].isalpha():
        new = " " * (code.source[start - 1] != " ") + new + " " * (code.source[end] != " ")
    return Patch(left, Splice(start, end, new), kind, weight, summary)


def _join(code: Context, left: ast.expr, symbol: str, right: ast.expr) -> str:
    needs = operand_bindings(symbol)
    return f"{code.of(left, needs[0])} {symbol} {code.of(right, needs[1])}"


def arithmetic(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.BinOp):
        return
    symbol, left, right = BINARY[type(node.op)][0], node.left, node.right
    for new, weight in ARITHMETIC.get(symbol, {}).items():
        if number(right) == 1 and new in ("*", "/", "//", "**", "%"):
            continue
        if BINDING[new] == BINDING[symbol]:
            yield _swap_symbol(code, left, right, new, "operator", weight)
            continue
        yield Rewrite(node, _join(code, left, new, right), "operator", weight)
        # The slip may have been the symbol alone, so that the grouping changes with it.
        patch = _swap_symbol(code, left, right, new, "operator", weight * 0.95)
        if any(isinstance(near, ast.BinOp) for near in (left, right, code.parents[node])):
            yield patch
    if symbol not in ("*", "&", "|", "^") and (symbol != "+" or code.sort(node) != "number"):
        yield Rewrite(node, _join(code, right, symbol, left), "swap", 0.55)
    for kept, lost in ((left, right), (right, left)):
        if number(kept) is None:
            by_one = number(lost) == 1 and symbol in "+-"
            weight = 0.75 if by_one else 0.5 if isinstance(lost, ast.Constant) else 0.42
            yield Rewrite(node, code.of(kept), "off-by-one" if by_one else "drop", weight)
    if symbol in ("/", "//"):
        a, b = code.of(left, SIGN), code.of(right, SIGN)
        yield Rewrite(node, f"({a} + {b} - 1) // {b}", "operator", 0.35)
        yield Rewrite(node, f"{code.of(node)} if {b} else 0", "guard", 0.35)
    yield from _regroup(code, node, symbol)


def _regroup(code: Context, node: ast.BinOp, symbol: str) -> Iterator[Draft]:
    left, right = node.left, node.right
    if isinstance(left, ast.BinOp):
        inner = BINARY[type(left.op)][0]
        head = code.of(left.left, operand_bindings(inner)[0])
        yield Rewrite(node, f"{head} {inner} ({_join(code, left.right, symbol, right)})", "grouping", 0.5)
    if isinstance(right, ast.BinOp):
        inner = BINARY[type(right.op)][0]
        tail = code.of(right.right, operand_bindings(inner)[1])
        yield Rewrite(node, f"({_join(code, left, symbol, right.left)}) {inner} {tail}", "grouping", 0.5)


def comparison(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.Compare) or len(node.ops) > 4:
        return
    pairs = list(pairwise([node.left, *node.comparators]))
    for op, (left, right) in zip(node.ops, pairs, strict=True):
        textual = "text" in (code.sort(left), code.sort(right))
        for new, weight in _COMPARISONS[type(op)].items():
            # `x is 3` is no slip that anyone mends, and ordering texts seldom stands for matching them.
            if new.startswith("is") and isinstance(right, ast.Constant) and number(right) is not None:
                continue
            if textual and isinstance(op, ast.Eq | ast.NotEq) and new[0] in "<>":
                weight *= 0.4
            yield _swap_symbol(code, left, right, new, "comparison", weight)
    (left, right), op = pairs[0], node.ops[0]
    if len(pairs) == 2:
        for a, b in pairs:
            start, end = code.between(a, b)
            text = f"{code.of(a, BIT_OR)} {code.source[start:end]} {code.of(b, BIT_OR)}"
            yield Rewrite(node, text, "drop", 0.35)
    elif isinstance(op, ast.In | ast.NotIn):
        text = code.within(node, (left, code.of(right, BIT_OR)), (right, code.of(left, BIT_OR)))
        yield Rewrite(node, text, "swap", 0.5)
    elif isinstance(right, ast.Constant) and right.value is None:
        negation = "not " if isinstance(op, ast.Is | ast.Eq) else ""
        yield Rewrite(node, negation + code.of(left, NOT), "comparison", 0.45)
    if len(pairs) == 1 and isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
        sides = [side for side in (left, right) if not isinstance(side, ast.Constant)]
        if len(sides) == 2 and all(code.may_be(side, "text") for side in sides):
            text = code.within(node, *((side, f"{code.of(side, ATOM)}.lower()") for side in sides))
            yield Rewrite(node, text, "wrap", 0.55 if code.says("case insensitive") else 0.4)


def logic(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.BoolOp) or len(node.values) > 12:
        return
    word, other = ("and", "or") if isinstance(node.op, ast.And) else ("or", "and")
    parts = [code.of(value, binding(node) + 1) for value in node.values]
    yield Rewrite(node, f" {other} ".join(parts), "logic", 0.75)
    for i, part in enumerate(parts):
        yield Rewrite(node, f" {word} ".join(parts[:i] + parts[i + 1 :]), "drop", 0.42)
        if i and len(parts) > 2:
            yield _swap_symbol(code, node.values[i - 1], node.values[i], other, "logic", 0.55)
        if i:
            turned = [*parts[: i - 1], part, parts[i - 1], *parts[i + 1 :]]
            yield Rewrite(node, f" {word} ".join(turned), "swap", 0.45)
    match node.values:
        case [ast.BoolOp(values=[a, b]), c]:
            text = f"{code.of(a, NOT)} {other} ({code.of(b, NOT)} {word} {code.of(c, NOT)})"
            yield Rewrite(node, text, "grouping", 0.55)
        case [a, ast.BoolOp(values=[b, c])]:
            text = f"({code.of(a, NOT)} {word} {code.of(b, NOT)}) {other} {code.of(c, NOT)}"
            yield Rewrite(node, text, "grouping", 0.55)
        case [ast.Compare(left=a, ops=[ast.Eq()], comparators=[b]), ast.Constant() as c] if word == "or":
            yield Rewrite(node, f"{code.of(a, BIT_OR)} in ({code.of(b)}, {code.of(c)})", "logic", 0.85)
        case [a, b] if word == "or" and code.sort(a) != "truth" and not code.is_test(node):
            text = f"{code.of(b, NOT)} if {code.of(a, BIT_OR)} is None else {code.of(a, NOT)}"
            yield Rewrite(node, text, "logic", 0.45)


def negation(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.expr) or not code.is_value(node) or number(node) is not None:
        return
    parent = code.parents[node]
    tested = code.is_test(node) or isinstance(parent, ast.BoolOp)
    plain = isinstance(node, ast.Name | ast.Subscript | ast.Attribute) or called(node) == "get"
    if isinstance(node, ast.UnaryOp):
        yield Rewrite(node, code.of(node.operand), "negation", 0.7)
        if isinstance(node.op, ast.Not) and code.may_be(node.operand, "number", "text", "list"):
            yield Rewrite(node, f"{code.of(node.operand, BIT_OR)} is None", "comparison", 0.4)
    elif isinstance(node, ast.Constant) or isinstance(parent, ast.UnaryOp):
        return
    elif tested or code.sort(node) == "truth":
        # Turning the comparison round says the same more plainly, and is offered too.
        weight = 0.5 if isinstance(node, ast.Compare | ast.BoolOp) else 0.7
        yield Rewrite(node, f"not {code.of(node, ATOM if binding(node) < SIGN else NOT)}", "negation", weight)
        if plain:
            yield Rewrite(node, f"{code.of(node)} is not None", "comparison", 0.45)
    elif code.may_be(node, "number") and not isinstance(parent, ast.Attribute):
        weight = 0.45 if isinstance(parent, ast.Lambda | ast.Return | ast.Slice | ast.Tuple) else 0.25
        yield Rewrite(node, f"-{code.of(node, SIGN)}", "negation", weight)


def choice(code: Context, node: ast.AST) -> Iterator[Draft]:
    if isinstance(node, ast.IfExp):
        yes, no = node.body, node.orelse
        yield Rewrite(node, code.within(node, (yes, code.of(no, NOT)), (no, code.of(yes, NOT))), "swap", 0.6)
        for branch in (yes, no):
            yield Rewrite(node, code.of(branch), "drop", 0.33)
    elif isinstance(node, Comprehension):
        for loop in node.generators:
            for before, test in pairwise([loop.iter, *loop.ifs]):
                start, end = code.span(before)[1], code.span(test)[1]
                if not set("()#") & set(code.source[start : code.span(test)[0]]):
                    summary = f"the filter {brief(code.of(test))} goes"
                    yield Patch(test, Splice(start, end, ""), "drop", 0.38, summary)
        if isinstance(node, ast.SetComp):
            yield Rewrite(node, f"[{code.of(node)[1:-1]}]", "function", 0.45)


def arithmetic_on(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A bound or count that is out by one, or a term or factor that was left out."""
    if not isinstance(node, ast.expr) or not code.is_value(node) or not code.may_be(node, "number"):
        return
    parent = code.parents[node]
    if number(node) is not None or isinstance(node, ast.Constant | ast.Lambda | ast.BoolOp):
        return
    if isinstance(parent, ast.Attribute | ast.For | ast.comprehension) or code.is_test(node):
        return
    if (isinstance(parent, ast.Subscript) and parent.value is node) or called(parent) == "len":
        return
    bound = isinstance(parent, ast.Slice | ast.Subscript) or called(parent) == "range"
    counted = called(node) in ("len", "index", "find", "count")
    weight = 0.7 if bound else 0.5 if counted else 0.36
    if not (isinstance(node, ast.BinOp) and binding(node) == SUM and number(node.right) is not None):
        for sign in "+-":
            yield Rewrite(node, f"{code.of(node, SUM)} {sign} 1", "off-by-one", weight)
    if not isinstance(parent, ast.Return | ast.Assign | ast.AugAssign) and not bound:
        return
    for factor in dict.fromkeys([2, 100, *(n for n in code.told_numbers[:4] if n > 1)]):
        told = factor in code.told_numbers or (factor == 100 and code.says("percent percentage cents"))
        for sign in ("*", "/", "%"):
            yield Rewrite(node, f"{code.of(node, PRODUCT)} {sign} {factor}", "term", 0.3 if told else 0.2)
    for name in code.variables(node):
        if code.sort_of_name(name, node) in ("number", "unknown"):
            weight = 0.5 if code.unread(name, node) else 0.18
            for sign in ("+", "-", "*", "/", "%"):
                yield Rewrite(node, f"{code.of(node, BINDING[sign])} {sign} {name}", "term", weight)


def indexing(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.Subscript) or not isinstance(node.ctx, ast.Load):
        return
    whole, index = code.of(node.value, ATOM), node.slice
    if not isinstance(index, ast.Slice):
        key = code.of(index, TERNARY)
        yield Rewrite(node, code.of(node.value), "drop", 0.3)
        if isinstance(index, ast.Name):
            yield Rewrite(node, key, "variable", 0.4)
        if code.may_be(node.value, "table") and number(index) is None:
            for default in ("", ", 0", ', ""', ", []"):
                yield Rewrite(node, f"{whole}.get({key}{default})", "guard", 0.4)
        if code.may_be(node.value, "list", "text") and code.may_be(index, "number"):
            yield Rewrite(node, f"{whole}[:{key}]", "slice", 0.35)
            yield Rewrite(node, f"{whole}[{key}:]", "slice", 0.35)
        if isinstance(inner := node.value, ast.Subscript) and not isinstance(inner.slice, ast.Slice):
            yield Rewrite(node, f"{code.of(inner.value, ATOM)}[{key}][{code.of(inner.slice)}]", "swap", 0.55)
        return
    low, high, step = (
        code.of(part, TERNARY) if part else "" for part in (index.lower, index.upper, index.step)
    )
    yield Rewrite(node, code.of(node.value), "drop", 0.5)
    options = [
        ("", high, step, 0.5),
        (low, "", step, 0.5),
        (low, high, "", 0.5),
        (high, low, step, 0.5),
        (low or "1", high, step, 0.5),
        (low, high or "-1", step, 0.5),
        (low, high, step or "2", 0.3),
        (low, high, step or "-1", 0.35),
    ]
    if index.upper and not low:
        options.append((f"-{code.of(index.upper, SIGN)}", "", step, 0.45))
    if index.lower and not high and low.startswith("-"):
        options.append(("", low[1:], step, 0.45))
    for a, b, c, weight in options:
        if (a, b, c) != (low, high, step) and (a or b or c):
            yield Rewrite(node, f"{whole}[{a}:{b}{':' if c else ''}{c}]", "slice", weight)
