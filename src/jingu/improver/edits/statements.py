"""Slips in statements: one too many, one missing, one in the wrong place or of the wrong kind."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import islice

from jingu.improver.edits.context import MUTATORS, Context
from jingu.improver.edits.operators import ARITHMETIC
from jingu.improver.edits.text import BINARY, brief
from jingu.improver.edits.types import Draft, Patch
from jingu.improver.syntax import Function, called, dotted
from jingu.sandbox.types import Splice

Loop = ast.For | ast.While
Jump = ast.Return | ast.Raise | ast.Break | ast.Continue
_IN_PLACE = MUTATORS | {"sort", "reverse", "setdefault", "print"}


def _block(code: Context, node: ast.stmt) -> list[ast.stmt]:
    parent = code.parents[node]
    blocks = (getattr(parent, name, []) for name in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if node in block)


def _lines(code: Context, node: ast.stmt) -> tuple[int, int]:
    return code.lines(node.lineno, node.end_lineno or node.lineno)


def _indent(code: Context, node: ast.stmt) -> str | None:
    """The statement's indentation; None unless it has its lines to itself."""
    (first, last), (start, end) = _lines(code, node), code.span(node)
    if start - first > 200 or last - end > 400 or _is_elif(code, node):
        return None
    before, after = code.source[first:start], code.source[end:last].strip()
    return None if before.strip() or after[:1] not in ("", "#") else before


def _is_elif(code: Context, node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and code.source.startswith("elif", code.span(node)[0])


def _shifted(code: Context, nodes: list[ast.stmt], indent: str) -> str | None:
    """The statements' lines at another indentation; None if that would alter a string."""
    old = _indent(code, nodes[0])
    text = code.source[_lines(code, nodes[0])[0] : _lines(code, nodes[-1])[1]]
    if old is None or '"""' in text or "'''" in text or re.search(r"\\[\r\n]", text):
        return None
    return re.sub(rf"(?:^|(?<=[\r\n])){old}(?![\r\n])", indent, text)


def _put(code: Context, node: ast.stmt, text: str, kind: str, weight: float) -> Patch:
    summary = f"{brief(code.of(node))} becomes {brief(text)}"
    return Patch(node, Splice(*code.span(node), text), kind, weight, summary)


def _add(code: Context, node: ast.stmt, text: str, kind: str, weight: float) -> Iterator[Patch]:
    """A new statement after `node`, in the same block."""
    if (indent := _indent(code, node)) is not None:
        end = _lines(code, node)[1]
        splice = Splice(end, end, f"{code.newline}{indent}{text}")
        yield Patch(node, splice, kind, weight, f"{brief(text)} is added after line {node.end_lineno}")


def _in_loop(code: Context, node: ast.AST) -> bool:
    for up in code.ancestors(node):
        if isinstance(up, Function | ast.ClassDef):
            break
        if isinstance(up, Loop) and node in up.body:
            return True
        node = up
    return False


def _jumps(node: ast.stmt) -> bool:
    return any(isinstance(inner, ast.Break | ast.Continue) for inner in ast.walk(node))


def _movable(node: ast.stmt) -> bool:
    return not isinstance(node, Function | ast.ClassDef | ast.Global | ast.Nonlocal | ast.Pass)


def removal(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.stmt) or not _movable(node) or code.parents[node] is code.tree:
        return
    indent, (start, end) = _indent(code, node), _lines(code, node)
    header = brief(code.of(node).splitlines()[0])
    weight = 0.3 if isinstance(node, Loop | ast.Try | ast.With) else 0.42
    # A check that turns bad input down is there on purpose, even if no case shows it.
    if any(isinstance(inner, ast.Raise | ast.Assert) for inner in ast.walk(node)):
        weight = 0.2
    if indent is not None and len(_block(code, node)) > 1:
        start = code.lines(node.lineno - 1, node.lineno - 1)[1]
        yield Patch(node, Splice(start, end, ""), "drop", weight, f"{header} goes")
    elif not _is_elif(code, node):
        yield Patch(node, Splice(*code.span(node), "pass"), "drop", weight * 0.7, f"{header} goes")
    if not isinstance(node, ast.If):
        return
    if indent is not None and (body := _shifted(code, node.body, indent)):
        summary = f"the condition {brief(code.of(node.test))} goes"
        yield Patch(node, Splice(_lines(code, node)[0], end, body), "drop", 0.35, summary)
    if node.orelse:
        last = _lines(code, node.body[-1])[1]
        yield Patch(node, Splice(last, end, ""), "drop", weight * 0.85, f"the branch after {header} goes")
        if indent is not None and (other := _shifted(code, node.orelse, indent)):
            splice = Splice(_lines(code, node)[0], end, other)
            yield Patch(node, splice, "drop", weight * 0.85, f"only the `else` of {header} stays")
            splice = Splice(last, end, code.newline + other)
            yield Patch(node, splice, "move", 0.36, f"the `else` of {header} always runs")


def assignment(code: Context, node: ast.AST) -> Iterator[Draft]:
    match node:
        case ast.AugAssign():
            symbol = BINARY[type(node.op)][0]
            start, end = code.between(node.target, node.value)
            for new, weight in {**ARITHMETIC.get(symbol, {}), "": 0.5}.items():
                summary = f"`{symbol}=` becomes `{new}=`"
                yield Patch(node, Splice(start, end, f"{new}="), "operator", weight, summary)
            if symbol == "+" and code.may_be(node.target, "text", "list"):
                target = code.of(node.target)
                yield _put(code, node, f"{target} = ({code.of(node.value)}) + {target}", "swap", 0.38)
        case ast.Assign(targets=[ast.Name() | ast.Subscript() | ast.Attribute() as target]):
            start, end = code.between(target, node.value)
            for new, weight in (("+=", 0.6), ("-=", 0.35), ("*=", 0.35)):
                weight *= 1 if _in_loop(code, node) else 0.7
                yield Patch(node, Splice(start, end, new), "operator", weight, f"`=` becomes `{new}`")
            if called(node.value) in ("sort", "reverse", "append", "extend", "update", "add"):
                yield _put(code, node, code.of(node.value), "statement", 0.7)
        case ast.Expr(value=ast.Compare(ops=[ast.Eq()], left=ast.Name() | ast.Subscript()) as test):
            start, end = code.between(test.left, test.comparators[0])
            yield Patch(node, Splice(start, end, "="), "operator", 0.85, "`==` becomes `=`")
        case ast.Expr(value=ast.Call() | ast.BinOp() as value) if called(value) not in _IN_PLACE:
            # The result is thrown away.
            names = [n.id for n in ast.walk(value) if isinstance(n, ast.Name) and code.is_value(n)]
            for name in list(dict.fromkeys(names))[:3]:
                yield _put(code, node, f"{name} = {code.of(node)}", "statement", 0.7)
            if any(isinstance(up, Function) for up in code.ancestors(node)):
                yield _put(code, node, f"return {code.of(node)}", "statement", 0.6)


def control(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.stmt):
        return
    start, looping = code.span(node)[0], _in_loop(code, node)

    def keyword(old: str, new: str, weight: float) -> Patch:
        return Patch(
            node, Splice(start, start + len(old), new), "control", weight, f"`{old}` becomes `{new}`"
        )

    block = _block(code, node)
    match node:
        case ast.Break():
            yield keyword("break", "continue", 0.65)
        case ast.Continue():
            yield keyword("continue", "break", 0.65)
        case ast.Pass() | ast.Return() if looping:
            yield from (_put(code, node, word, "control", 0.4) for word in ("continue", "break"))
        case ast.While(orelse=[]) if not _jumps(node):
            yield keyword("while", "if", 0.4)
        case ast.If() if _is_elif(code, node):
            yield keyword("elif", "if", 0.5)
        case ast.If():
            if not node.orelse and not isinstance(node.body[-1], Jump):
                yield keyword("if", "while", 0.45)
            before = block[block.index(node) - 1] if node is not block[0] else None
            while isinstance(before, ast.If) and before.orelse and _is_elif(code, before.orelse[0]):
                before = before.orelse[0]
            if isinstance(before, ast.If) and not before.orelse:
                yield keyword("if", "elif", 0.5)
    if (
        looping
        and node is block[-1]
        and isinstance(code.parents[node], ast.If)
        and not isinstance(node, Jump)
    ):
        for word in ("break", "continue"):
            yield from _add(code, node, word, "control", 0.42)


def placement(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A statement on the wrong side of its neighbour, or of the edge of a loop or branch."""
    if not isinstance(node, ast.stmt) or not _movable(node) or (indent := _indent(code, node)) is None:
        return
    parent, block = code.parents[node], _block(code, node)
    index, (start, end) = block.index(node), _lines(code, node)
    what, own = brief(code.of(node).splitlines()[0]), code.source[start:end]
    if isinstance(parent, Loop | ast.If) and len(block) > 1 and (outer := _indent(code, parent)) is not None:
        where = "branch" if isinstance(parent, ast.If) else "loop"
        moved = None if where == "loop" and _jumps(node) else _shifted(code, [node], outer)
        if moved and end == _lines(code, parent)[1]:
            weight = 0.7 if where == "loop" and isinstance(node, ast.Return) else 0.48
            yield Patch(node, Splice(start, end, moved), "move", weight, f"{what} moves out of the {where}")
        if moved and where == "loop" and isinstance(node, ast.Assign) and index == 0:
            top = _lines(code, parent)[0]
            text = moved + code.newline + code.source[top:start].rstrip("\r\n")
            yield Patch(node, Splice(top, end, text), "move", 0.5, f"{what} moves before the loop")
    before = block[index - 1] if index else None
    if before is None or not _movable(before) or _indent(code, before) is None:
        return
    top, bottom = _lines(code, before)
    if not isinstance(node, Jump):
        text = own + code.source[bottom:start] + code.source[top:bottom]
        yield Patch(node, Splice(top, end, text), "move", 0.4, f"{what} moves above line {before.lineno}")
    if isinstance(before, Loop | ast.If) and not before.orelse:
        inner = _indent(code, before.body[-1])
        if inner and inner != indent and (moved := _shifted(code, [node], inner)):
            weight = 0.25 if isinstance(node, ast.Return) else 0.45
            yield Patch(node, Splice(start, end, moved), "move", weight, f"{what} moves into the block above")
    if isinstance(node, Loop) and isinstance(before, ast.Assign):
        inner = _indent(code, node.body[0])
        if inner and (moved := _shifted(code, [before], inner)):
            first = _lines(code, node.body[0])[0]
            summary = f"{brief(code.of(before))} moves into the loop"
            text = code.source[bottom:first].lstrip("\r\n") + moved + code.newline
            yield Patch(node, Splice(top, first, text), "move", 0.45, summary)


def missing_update(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A variable that is set up before a loop and then never changes."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            block = _block(code, node)
        case _:
            return
    loop = next((later for later in block[block.index(node) :][:12] if isinstance(later, Loop)), None)
    if loop is None or len(inside := list(islice(ast.walk(loop), 600))) == 600:
        return
    for inner in inside:
        stored = isinstance(getattr(inner, "ctx", None), ast.Store) and dotted(inner)[:1] == [name]
        if stored or (
            isinstance(inner, ast.Call) and called(inner) in MUTATORS and name in dotted(inner.func)
        ):
            return
    sort = code.sort(node.value)
    blank = code.of(node.value) in ("0", "1", "[]", "set()", '""', "''", "None", "True", "False")
    ends = [part.body[-1] for part in inside if isinstance(part, Loop | ast.If)]
    for last in [end for end in ends if not isinstance(end, Jump)][:4]:
        others = [other for other in code.variables(last) if other != name][:5]
        forms = {"list": ["{}.append({})"], "table": ["{}.add({})"]}.get(sort, ["{} = {}", "{} += {}"])
        texts = [form.format(name, other) for form in forms for other in others]
        texts += {"number": [f"{name} += 1"], "truth": [f"{name} = True", f"{name} = False"]}.get(sort, [])
        for text in texts:
            yield from _add(code, last, text, "statement", 0.45 if blank else 0.25)


def missing_step(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A `while` loop that does not move towards its end."""
    if not isinstance(node, ast.While) or isinstance(node.body[-1], Jump):
        return
    stored = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    tested = [n.id for n in ast.walk(node.test) if isinstance(n, ast.Name) and code.is_value(n)]
    for name in list(dict.fromkeys(tested))[:4]:
        if name not in stored:
            for step in ("+= 1", "-= 1", "//= 2", "//= 10"):
                yield from _add(code, node.body[-1], f"{name} {step}", "statement", 0.45)


def missing_return(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A function that forgets its result, or the answer for empty input."""
    if not isinstance(node, ast.stmt) or not isinstance(function := code.parents[node], ast.FunctionDef):
        return
    if node is function.body[-1] and not isinstance(node, Jump):
        for value in (*code.variables(node)[:6], "True", "False", "-1", "0"):
            yield from _add(code, node, f"return {value}", "statement", 0.5)
    first = function.body[ast.get_docstring(function) is not None :][:1]
    if first != [node] or not (indent := _indent(code, node)):
        return
    step = "\t" if "\t" in indent else "    "
    start = _lines(code, node)[0]
    blanks: tuple[object, ...] = (None, 0, 0.0, -1, False, True, "", [], {})
    answers = [repr(b) for b in blanks if any(type(v) is type(b) and v == b for v in code.hints.values[:50])]
    for name in [name for name in code.scopes[function].parameters if name not in ("ctx", "self")][:4]:
        # Zero is one number among many, so singling it out is likelier to hide a wrong formula.
        weight = 0.25 if code.sort_of_name(name, node) == "number" else 0.33
        for answer in answers:
            text = f"{indent}if not {name}:{code.newline}{indent}{step}return {answer}{code.newline}"
            summary = f"an empty `{name}` now gives `{answer}`"
            yield Patch(node, Splice(start, start, text), "guard", weight, summary)
