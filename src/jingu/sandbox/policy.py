"""Wall 1 at compile time: what is refused, and where guards go.

RestrictedPython's stock rewrites route every loop, subscript and call through a hook, which is slow, and
some change what the code means. This policy keeps its rule that unknown syntax is refused, and rewrites
only attribute access, the one way from a value into the interpreter.
"""

from __future__ import annotations

import ast
import dis
import inspect
from collections.abc import Sequence
from types import CodeType
from typing import Any, NoReturn

from RestrictedPython.transformer import RestrictingNodeTransformer

from jingu.sandbox.guards import OPEN_NAMES, forbidden, guarded, is_dunder, unsafe_field
from jingu.sandbox.modules import importable, not_importable
from jingu.sandbox.source import FILENAME, refusal

# No identifier can spell these, so a skill can neither call nor shadow them.
READ, WRITE, UPDATE, MATCHABLE, TYPE, PLAIN = "<read>", "<write>", "<update>", "<match>", "<type>", "<plain>"

MISSING_BUILTINS = {
    "eval": "parse the text yourself, or use json.loads",
    "exec": "write the code as a function",
    "compile": "use re.compile for patterns",
    "open": "use ctx.files, or take the text as a parameter",
    "input": "take the value as a parameter",
    "globals": "keep the values in a dict",
    "locals": "keep the values in a dict",
    "breakpoint": "use print",
    "help": "use print",
    "exit": "use return",
    "quit": "use return",
}
_FREE_DUNDERS = OPEN_NAMES | {"__all__", "__author__", "__debug__", "__match_args__"}
_UNCHANGED = """Assign AnnAssign For comprehension With Subscript Slice Starred Call Lambda Module
Nonlocal Global ExceptHandler TryStar ListComp SetComp DictComp GeneratorExp match_case MatchSingleton
MatchSequence MatchStar MatchOr MatchAs MatchMapping TypeAlias TypeVar ParamSpec TypeVarTuple"""
_BINDING_FIELDS = ("name", "asname", "arg", "rest")
_REWRITTEN = {dis.opmap[name] for name in ("STORE_ATTR", "DELETE_ATTR", "MATCH_CLASS")}
_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def compile_skill(tree: ast.Module, extra_modules: Sequence[str]) -> CodeType:
    """Rewrites `tree` in place and compiles it. Raises `Refused`."""
    try:
        _Policy(extra_modules).apply(tree)
        return compile(tree, FILENAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise refusal(error.lineno, f"SyntaxError: {error.msg}") from None
    except RecursionError:
        raise refusal(None, "the source is nested too deeply; split its longest expression") from None


def needs_no_guards(code: CodeType) -> bool:
    """Whether code compiled straight from its text does nothing that the policy would have put a guard on.

    Such code is as safe to run as the policy's own output, since imports and built-ins are also checked at
    run time, and it compiles several times faster.
    """
    return (
        not code.co_flags & _ASYNC
        and not any(map(guarded, code.co_names))
        and _REWRITTEN.isdisjoint(code.co_code[::2])
        and all(needs_no_guards(inner) for inner in code.co_consts if type(inner) is CodeType)
    )


def is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(_name(name), list(args), [])


def _placed(new: Any, old: ast.AST) -> Any:
    return ast.fix_missing_locations(ast.copy_location(new, old))


class _Policy(RestrictingNodeTransformer):
    def __init__(self, extra_modules: Sequence[str]) -> None:
        super().__init__()
        self._extra_modules = extra_modules
        self._class = ""
        self._bound: set[str] = set()
        self._missing: list[ast.Name] = []
        for kind in _UNCHANGED.split():
            setattr(self, f"visit_{kind}", self._visit_unchanged)

    def apply(self, tree: ast.Module) -> None:
        self.visit(tree)
        for node in self._missing:
            if node.id not in self._bound:
                self.error(node, f"{node.id} is not available in a skill; {MISSING_BUILTINS[node.id]}")

    def error(self, node: ast.AST, info: str) -> NoReturn:
        raise refusal(getattr(node, "lineno", None), info)

    def not_allowed(self, node: ast.AST) -> NoReturn:
        kind = type(node).__name__
        if kind.startswith(("Async", "Await")):
            self.error(node, "async is not available in a skill; write a plain `def`, as ctx calls just wait")
        self.error(node, f"{kind} syntax is not available in a skill")

    def check_name(self, node: ast.AST, name: str | None, allow_magic_methods: bool = False) -> None:
        if name is None:
            return
        self._bound.add(name)
        if name == "__del__":
            self.error(node, "__del__ could run after the call has ended; use `with` or try/finally")
        if is_dunder(name) and name not in _FREE_DUNDERS and not (allow_magic_methods and self._class):
            self.error(node, f"the name {name} is reserved; choose one without double underscores")

    def _visit_unchanged(self, node: ast.AST) -> Any:
        for field in _BINDING_FIELDS:
            if isinstance(name := getattr(node, field, None), str):
                self.check_name(node, name)
        return self.node_contents_visit(node)

    visit_arg = _visit_unchanged

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            self.check_name(node, node.id)
        elif node.id in MISSING_BUILTINS:
            self._missing.append(node)
        elif is_dunder(node.id) and node.id not in _FREE_DUNDERS:
            self.error(node, f"{node.id} is not available in a skill; use plain names and import statements")
        return node

    def visit_If(self, node: ast.If) -> Any:
        if is_main_guard(node.test):  # it never runs here, so it may use anything
            node.test, node.body = _placed(ast.Constant(False), node), [_placed(ast.Pass(), node)]
        return self.node_contents_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self.check_name(node, node.name, allow_magic_methods=True)
        return self.node_contents_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self.check_name(node, node.name)
        body, node.body = node.body, []
        self.node_contents_visit(node)
        outer, self._class = self._class, node.name
        node.body = [self.visit(statement) for statement in body]
        self._class = outer
        return node

    def check_import_names(self, node: ast.Import | ast.ImportFrom) -> ast.AST:
        if getattr(node, "level", 0) or getattr(node, "is_lazy", 0):
            self.error(node, "a skill is one file; import standard modules by name, or use ctx.call")
        for alias in node.names:
            module = alias.name
            if isinstance(node, ast.ImportFrom):
                module = node.module or ""
                if alias.name.startswith("_") or forbidden(alias.name):
                    self.error(node, f"{module}.{alias.name} is private; import a public name")
            if not importable(module, self._extra_modules):
                self.error(node, not_importable(module))
            self.check_name(node, alias.asname or alias.name)
            if alias.name == "*":
                self._bound.add("compile")  # from re import *
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        target = node.target
        node.target = (
            self._attribute(target, UPDATE) if isinstance(target, ast.Attribute) else self.visit(target)
        )
        node.value = self.visit(node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return self._attribute(node, READ if isinstance(node.ctx, ast.Load) else WRITE)

    def _attribute(self, node: ast.Attribute, guard: str) -> Any:
        name = node.attr
        if forbidden(name):
            self.error(node, f".{name} leads into the interpreter; use public attributes and functions")
        value = node.value = self.visit(node.value)
        if guard == READ and not guarded(name):
            return node
        if guard == READ and name == "format" and isinstance(value, ast.Constant):
            if isinstance(value.value, str) and (field := unsafe_field(value.value)):
                self.error(node, f"a format string may not read .{field}; pass the value itself")
            return node
        if name.startswith("__") and not is_dunder(name) and self._class.strip("_"):
            name = f"_{self._class.lstrip('_')}{name}"  # as the compiler will mangle it
        checked: ast.expr = _call(guard, value, ast.Constant(name))
        if isinstance(value, ast.Name) and not is_dunder(name):
            # A name can be evaluated twice, which spares `self.x = ...` a call into Python.
            plain = ast.Compare(_call(TYPE, value), [ast.In()], [_name(PLAIN)])
            checked = ast.IfExp(plain, node if guard == READ else value, checked)
        if guard == READ:
            return _placed(checked, node)
        node.value = _placed(checked, node)
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.node_contents_visit(node)
        cases = []
        for case in node.cases:
            classes = [p.cls for p in ast.walk(case.pattern) if isinstance(p, ast.MatchClass) and p.patterns]
            if classes:
                check = _placed(_call(MATCHABLE, *classes), case.pattern)
                anything, nothing = _placed(ast.MatchAs(), check), _placed(ast.Pass(), check)
                cases.append(ast.match_case(anything, check, [nothing]))
            cases.append(case)
        node.cases = cases
        return node

    def _check_pattern(self, node: ast.AST, dotted: ast.expr, names: list[str]) -> None:
        """A pattern has no room for a call to a guard."""
        for name in names + [part.attr for part in ast.walk(dotted) if isinstance(part, ast.Attribute)]:
            if guarded(name):
                self.error(node, f"a pattern may not read .{name}; test it after `if` in the case")

    def visit_MatchValue(self, node: ast.MatchValue) -> Any:
        self._check_pattern(node, node.value, [])
        return self.node_contents_visit(node)

    def visit_MatchClass(self, node: ast.MatchClass) -> Any:
        self._check_pattern(node, node.cls, node.kwd_attrs)
        return self.node_contents_visit(node)
