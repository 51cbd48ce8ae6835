"""Facts about a skill's syntax tree that both the edit search and the gate need."""

from __future__ import annotations

import ast
import hashlib
import warnings
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_READS = frozenset(
    ("get", "head", "get_json", "read", "read_text", "read_bytes", "list", "exists", "keys", "items")
)


def parse(source: str) -> ast.Module:
    """The tree of a source. Raises `SyntaxError` for any text that has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(f"the source cannot be read as Python: {error}") from error


def parents_in(tree: ast.AST) -> dict[ast.AST, ast.AST]:
    """The parent of every node, outermost first. Operators have none: the parser shares them."""
    shared = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)
    pairs = ((child, node) for node in ast.walk(tree) for child in ast.iter_child_nodes(node))
    return {child: node for child, node in pairs if not isinstance(child, shared)}


def docstrings(tree: ast.AST) -> Iterator[ast.Expr]:
    """Every string that stands alone as a statement."""
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Constant(value=str())):
                yield node


def dotted(node: ast.AST) -> list[str]:
    """The names in `a.b[0].c`, or none if the expression does not begin with a name."""
    names = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            names.append(node.attr)
        node = node.value
    return [node.id, *reversed(names)] if isinstance(node, ast.Name) else []


def ctx_writes(tree: ast.AST) -> Iterator[ast.AST]:
    """Calls and assignments through `ctx`, or a name for a part of it, that are not known to be reads."""
    roots = {"ctx": ["ctx"]}
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name() | ast.Attribute() as value):
                if (path := dotted(value))[:1] == ["ctx"]:
                    roots[name] = path
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name() | ast.Attribute()):
                if (path := dotted(node.func)) and path[0] in roots:
                    path = roots[path[0]] + path[1:]
                    if path[-1] not in _READS and "llm" not in path:
                        yield node
            case ast.Assign() | ast.Delete() | ast.AugAssign():
                targets = [node.target] if isinstance(node, ast.AugAssign) else node.targets
                if any(dotted(t)[0] in roots for t in targets if dotted(t) and not isinstance(t, ast.Name)):
                    yield node


def number(node: ast.AST | None) -> int | float | None:
    """The value of a number written out, with its sign."""
    match node:
        case ast.Constant(value=bool()):
            return None
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return -value
    return None


def called(node: ast.AST | None) -> str:
    """The name of the function or method that a node calls, or "" if it is no such call."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def digest(tree: ast.AST) -> str:
    """A hash of a tree without its docstrings."""
    # Not `ast.dump`: digests are stored, and its text changes from one Python to the next.
    idle = set(docstrings(tree))
    state = hashlib.sha256()
    stack: list[object] = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, ast.AST):
            fields = {name: value for name, value in ast.iter_fields(item) if name != "kind"}
            fields = {name: value for name, value in fields.items() if value is not None and value != []}
            token = f"{type(item).__name__}({','.join(sorted(fields))})"
            stack += [fields[name] for name in sorted(fields)]
        elif isinstance(item, list):
            kept = [part for part in item if part not in idle and not isinstance(part, ast.Pass)]
            token = f"[{len(kept)}]"
            stack += kept
        else:
            token = hex(item) if type(item) is int else ascii(item)
        state.update(f"{token}\n".encode())
    return state.hexdigest()
