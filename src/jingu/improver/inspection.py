"""What the gate can tell about a candidate from its text alone.

Every function raises `SyntaxError` for a source that is not Python.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from jingu.improver.syntax import Function, called, digest, parents_in, parse

CAPABILITIES = frozenset(("http", "state", "files", "llm", "notify", "call"))

_BROAD = frozenset(("Exception", "BaseException"))
_EMPTY_MAKERS = frozenset(("list", "dict", "set", "tuple", "str", "int", "float", "Decimal"))
_LOGGERS = frozenset(("print", "debug", "info", "warning", "error", "exception"))


def tree_digest(source: str) -> str:
    """A hash that is the same for texts that differ only in comments, layout and docstrings."""
    return digest(parse(source))


def capabilities_used(source: str, entry: str) -> set[str]:
    """The capabilities used on the entry's `ctx`, followed through other names, helpers and attributes.

    This informs the gate; what a run may do is enforced when it runs.
    """
    tree = parse(source)
    nodes = list(ast.walk(tree))
    helpers: dict[str, list[ast.arguments]] = {}
    for node in nodes:
        match node:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
                function: Any = node.value if isinstance(node, ast.Assign) else node
                helpers.setdefault(name, []).append(function.args)
            case ast.ClassDef():
                makers = [f.args for f in node.body if isinstance(f, Function) and f.name == "__init__"]
                helpers.setdefault(node.name, []).extend(makers)
    signatures = helpers.get(entry, [])
    if not any(arg.arg == "ctx" for s in signatures for arg in (*s.posonlyargs, *s.args, *s.kwonlyargs)):
        return set()
    holders = {"ctx"}
    for _ in range(20):
        if (more := {name for node in nodes for name in _receivers(node, holders, helpers)}) <= holders:
            break
        holders |= more
    used: set[str] = set()
    for node in nodes:
        match node:
            case ast.Attribute() if _holds(node.value, holders):
                used.add(node.attr)
            case ast.Call(func=ast.Name(id="getattr"), args=[held, which, *_]) if _holds(held, holders):
                used |= {str(which.value)} if isinstance(which, ast.Constant) else CAPABILITIES
    return used & CAPABILITIES


def _holds(node: ast.AST | None, holders: set[str]) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and _last_name(node) in holders


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", "") or getattr(node, "id", "")


def _receivers(node: ast.AST, holders: set[str], helpers: dict[str, list[ast.arguments]]) -> Iterator[str]:
    """The names that this node hands `ctx` on to."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            yield from (_last_name(t) for t, v in zip(targets, values, strict=False) if _holds(v, holders))
        case ast.Assign() if _holds(node.value, holders):
            yield from filter(None, map(_last_name, node.targets))
        case ast.AnnAssign() | ast.NamedExpr() if _holds(node.value, holders):
            yield _last_name(node.target)
        case ast.Call():
            yield from (k.arg for k in node.keywords if k.arg and _holds(k.value, holders))
            for signature in helpers.get(called(node), []):
                names = [a.arg for a in (*signature.posonlyargs, *signature.args)]
                names = names[names[:1] in (["self"], ["cls"]) :]
                yield from (n for n, a in zip(names, node.args, strict=False) if _holds(a, holders))


def swallowed_error(old: str, new: str) -> str | None:
    """A sentence naming the line where `new` hides an error that `old` let through, if it does."""
    known = list(_silencers(parse(old)))
    fresh = list(_silencers(parse(new)))
    # Handlers that catch what they did before are paired off first, so that the odd one is the new one.
    for exact in (True, False):
        for item in list(fresh):
            _, caught, guarded = item
            for before in known:
                covered = caught <= before[1] or bool(before[1] & _BROAD)
                if covered and (guarded == before[2] if exact else len(guarded) <= len(before[2]) + 1):
                    known.remove(before)
                    fresh.remove(item)
                    break
    if not fresh:
        return None
    line, caught, _ = min(fresh, key=lambda item: item[0])
    what = "every error" if caught & _BROAD else " and ".join(sorted(caught))
    return f"Line {line} catches {what} and carries on without a real answer, which hides the fault."


def _silencers(tree: ast.AST) -> Iterator[tuple[int, set[str], list[str]]]:
    """Each place that drops an error: its line, the errors, and an outline of the statements it covers."""

    def outline(body: list[ast.stmt]) -> list[str]:
        return [type(n).__name__ for part in body for n in ast.walk(part) if isinstance(n, ast.stmt)]

    suppressors = {"suppress"} | {
        node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.name == "suppress"
    }
    parents = parents_in(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Try | ast.TryStar):
            for handler in node.handlers:
                if all(map(_gives_up, handler.body)) and not _tries_next(node, handler, parents):
                    types = getattr(handler.type, "elts", [handler.type])
                    caught = {_last_name(t) if t else "BaseException" for t in types}
                    yield handler.lineno, caught, outline(node.body)
            if any(isinstance(last, ast.Return | ast.Continue | ast.Break) for last in node.finalbody):
                yield node.finalbody[0].lineno, {"BaseException"}, outline(node.body)
        elif isinstance(node, ast.With):
            for item in node.items:
                call = item.context_expr
                suppresses = isinstance(call, ast.Call) and called(call) in suppressors
                if suppresses and not _tries_next(node, None, parents):
                    yield node.lineno, set(map(_last_name, getattr(call, "args", []))), outline(node.body)


def _gives_up(node: ast.AST) -> bool:
    """Whether a handler's statement does no work towards the answer."""
    match node:
        case ast.Raise():
            return False
        case ast.If():
            return all(map(_gives_up, (*node.body, *node.orelse)))
        case ast.Expr(value=ast.Call() as call) if called(call) in _LOGGERS:
            return True
        case ast.Expr(value=ast.Call() as call) if called(call) in ("append", "add"):
            return all(map(_is_default, call.args))
        case ast.Return() | ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr():
            return node.value is None or _is_default(node.value)
    return isinstance(node, ast.Pass | ast.Continue | ast.Break)


def _is_default(node: ast.expr) -> bool:
    """Whether an expression only hands back constants, or values that were already there."""
    for part in ast.walk(node):
        if isinstance(part, ast.Call):
            plain = all(isinstance(arg, ast.Constant) for arg in part.args)
            if called(part) not in ("str", "repr") and not (plain and called(part) in _EMPTY_MAKERS):
                return False
        elif isinstance(part, ast.Subscript | ast.comprehension | ast.BinOp):
            return False
    return True


def _tries_next(
    node: ast.Try | ast.TryStar | ast.With, handler: ast.ExceptHandler | None, parents: dict[ast.AST, ast.AST]
) -> bool:
    """Whether this is "return the first way that works": a failure leads to another way or an error."""
    if handler and not all(isinstance(part, ast.Pass | ast.Continue) for part in handler.body):
        return False
    if not isinstance((getattr(node, "orelse", None) or node.body)[-1], ast.Return | ast.Break):
        return False
    at: ast.AST = node
    while at in parents and not isinstance(at, Function):
        parent = parents[at]
        block = getattr(parent, "body", [])
        later = block[block.index(at) + 1 :] if isinstance(block, list) and at in block else []
        if isinstance(parent, ast.For):
            later = [*later, *parent.orelse]
            ways = parent.iter
            if isinstance(ways, ast.Tuple | ast.List) or _last_name(ways).isupper():
                return True
        if later:
            return not all(map(_gives_up, later))
        at = parent
    return False
