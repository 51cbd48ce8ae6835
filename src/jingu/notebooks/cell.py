"""Reads a cell: the skill's text, and the cases, permissions and settings declared beside it."""

from __future__ import annotations

import ast
import symtable
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jingu.client import ClientError, Skill
from jingu.client.bundle import carry_for
from jingu.client.values import clip, dumps, printable

FIRST_LINE = 2
"""The cell's own number for the first line after `%%skill`."""
_SETTINGS = ("description", "policy", "private", "timeout_s", "project", "entry", "dependencies")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_CASE_MEMBERS = ("expected", "raises", "criteria", "calls", "now", "seed")


@dataclass
class Cell:
    lines: list[str]
    """All that follows the `%%skill` line. A line's number is its place here, from 1."""
    kept: list[int] = field(default_factory=list)
    """For each line of the source, its number in the cell, or 0 if it came from another cell."""
    source: str = ""
    entry: str | None = None
    carried: list[str] = field(default_factory=list)
    """The names that it uses from other cells."""
    undefined: dict[str, int] = field(default_factory=dict)
    """The names that nothing defines, each with the line of its first use."""
    cases: list[dict[str, Any]] = field(default_factory=list)
    case_lines: list[int] = field(default_factory=list)
    """The line of each case, or 0 for a data frame's row."""
    settings: dict[str, Any] = field(default_factory=dict)
    setting_lines: dict[str, int] = field(default_factory=dict)

    def holds(self, text: str) -> bool:
        """Returns whether a stored text is this cell's source, but for blank lines around it."""
        return text.strip() == self.source.strip()

    def from_source(self, line: int | None) -> int | None:
        """Returns the cell's line number for a line of the source."""
        return self.kept[min(line, len(self.kept)) - 1] if line and self.kept else None

    def error(self, line: int | None, message: str) -> ClientError:
        if not line or line > len(self.lines):
            return ClientError(message)
        number, text = line + FIRST_LINE - 1, printable(clip(self.lines[line - 1].strip(), 200))
        return ClientError(f"Line {number} of the cell: {message}\n  {number} | {text}")


def _split(text: str) -> Cell:
    return Cell(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n"))


def _keep(cell: Cell, numbers: Sequence[int]) -> None:
    """Makes these lines the source, but for blank ones at its ends."""
    filled = [number for number in numbers if cell.lines[number - 1].strip()]
    cell.kept = [number for number in numbers if filled and filled[0] <= number <= filled[-1]]
    cell.source = "".join(cell.lines[number - 1] + "\n" for number in cell.kept)


def read_prompt_cell(text: str) -> Cell:
    cell = _split(text)
    _keep(cell, range(1, len(cell.lines) + 1))
    return cell


def read_cell(text: str, namespace: dict[str, Any], live_entry: str | None = None) -> Cell:
    """Parses a cell without running it, and adds what it uses from `namespace`. Raises `ClientError`."""
    cell = _split(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("\n".join(cell.lines))
            symtable.symtable("\n".join(cell.lines), "<skill>", "exec")
    except SyntaxError as error:
        raise cell.error(error.lineno, f"{type(error).__name__}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise ClientError(f"The cell cannot be read as Python: {error}") from None
    declared = _Reader(cell, tree).read(live_entry)
    dropped = {line for node in declared for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    code = set()
    for node in (node for node in tree.body if node not in declared):
        code |= set(range(node.lineno, (node.end_lineno or 0) + 1))
    if shared := code & dropped:
        raise cell.error(min(shared), "Give each case or setting a line of its own.")
    for node in declared:
        # A declaration takes the comments right above it and the blank lines below it along.
        above, below = node.lineno - 1, (node.end_lineno or 0) + 1
        while above and above not in code and cell.lines[above - 1].startswith("#"):
            dropped.add(above)
            above -= 1
        while below <= len(cell.lines) and not cell.lines[below - 1].strip():
            dropped.add(below)
            below += 1
    _keep(cell, [number for number in range(1, len(cell.lines) + 1) if number not in dropped])
    _bring_along(cell, namespace)
    return cell


def _bring_along(cell: Cell, namespace: dict[str, Any]) -> None:
    """Puts the definitions that the cell uses from other cells below its own docstring and imports."""
    carried = carry_for(cell.source, namespace)
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(cell.source)
    uses = sorted((node.lineno, node.id) for node in ast.walk(tree) if isinstance(node, ast.Name))
    for line, name in uses:
        if name in carried.undefined:
            cell.undefined.setdefault(name, cell.kept[line - 1])
    if not carried.text:
        return
    at = 0
    for node in tree.body:
        if not (isinstance(node, ast.Import | ast.ImportFrom) or (not at and ast.get_docstring(tree))):
            break
        at = node.end_lineno or 0
    lines = cell.source.split("\n")
    added = [""] * bool(at) + carried.text.split("\n") + ["", ""] * bool(lines[at].strip())
    lines[at:at], cell.kept[at:at] = added, [0] * len(added)
    cell.source, cell.carried = "\n".join(lines), carried.names


def write_cell(skill: Skill) -> str:
    """Returns a cell for editing the live version."""
    if skill.kind == "prompt":
        return f"%%prompt {skill.name} --base {skill.version}\n" + skill.text.strip("\n")
    grants = ", ".join(f"{name}={value!r}" for name, value in skill.permissions.items())
    parts = [f"%%skill {skill.name} --base {skill.version}\n" + (skill.source or "").strip("\n")]
    return "\n\n\n".join(parts + ([f"allow({grants})"] if grants else []))


class _WithoutAwait(ast.NodeTransformer):
    """Reads the case `await run(2)` as `run(2)`."""

    def visit_Await(self, node: ast.Await) -> ast.expr:
        return node.value


class _Reader:
    def __init__(self, cell: Cell, tree: ast.Module) -> None:
        self._cell, self._body = cell, tree.body
        _WithoutAwait().visit(tree)
        self._functions = {node.name: node for node in tree.body if isinstance(node, _Function)}

    def read(self, live_entry: str | None) -> list[ast.stmt]:
        """Fills in the cell, and returns the statements that were declarations."""
        declared: list[ast.stmt] = []
        for node in self._body:
            if call := self._declaration(node, "allow") or self._declaration(node, "settings"):
                self._settings(call)
                declared.append(node)
        public = [name for name in self._functions if not name.startswith("_")]
        names = (self._cell.settings.get("entry"), live_entry, "run", public[0] if len(public) == 1 else None)
        entry = next((self._functions[n] for n in names if isinstance(n, str) and n in self._functions), None)
        self._cell.entry = entry.name if entry else None
        for node in self._body:
            if call := self._declaration(node, "case"):
                case = self._case(call, entry)
            elif (
                isinstance(node, ast.Assert) and entry and any(_calls(n, entry) for n in ast.walk(node.test))
            ):
                case = self._assertion(node, entry)
            else:
                continue
            self._cell.cases.append(case)
            self._cell.case_lines.append(node.lineno)
            declared.append(node)
        return declared

    def _declaration(self, node: ast.stmt, word: str) -> ast.Call | None:
        match node:
            case ast.Expr(ast.Call(ast.Name(name)) as call) if name == word and word not in self._functions:
                return call
        return None

    def _settings(self, call: ast.Call) -> None:
        if call.args:
            example = "allow(hosts=['api.example.com']) or settings(policy='ask')"
            raise self._cell.error(call.lineno, f"Name each value, as in {example}.")
        if ast.unparse(call.func) == "allow":
            given = {"permissions": self._cell.settings.get("permissions", {}) | self._keywords(call)}
        else:
            given = self._keywords(call, _SETTINGS)
        self._cell.settings |= given
        self._cell.setting_lines |= dict.fromkeys(given, call.lineno)

    def _assertion(self, node: ast.Assert, entry: _Function) -> dict[str, Any]:
        match node.test:
            case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if _calls(left, entry) or _calls(
                right, entry
            ):
                call, expected = (left, right) if _calls(left, entry) else (right, left)
                return {"input": self._input(call, entry), "expected": self._value(expected)}
        raise self._cell.error(
            node.lineno,
            f"Write a case as `assert {entry.name}(...) == VALUE`, or `case({entry.name}(...), raises=ValueError)`.",
        )

    def _case(self, call: ast.Call, entry: _Function | None) -> dict[str, Any]:
        if entry is None:
            raise self._cell.error(
                call.lineno, "Name the skill's function `run`, or add settings(entry='NAME')."
            )
        if len(call.args) != 1 or not _calls(call.args[0], entry):
            raise self._cell.error(call.lineno, f"Start with a call: case({entry.name}(...), expected=...).")
        return {"input": self._input(call.args[0], entry), **self._keywords(call, _CASE_MEMBERS)}

    def _input(self, call: ast.expr, entry: _Function) -> dict[str, Any]:
        assert isinstance(call, ast.Call)
        names = [arg.arg for arg in entry.args.posonlyargs + entry.args.args if arg.arg != "ctx"]
        values = [self._value(arg) for arg in call.args if ast.unparse(arg) != "ctx"]
        if len(values) > len(names):
            raise self._cell.error(call.lineno, f"Too many values: {entry.name} takes ({', '.join(names)}).")
        by_place, by_name = dict(zip(names, values, strict=False)), self._keywords(call)
        if twice := by_place.keys() & by_name.keys():
            raise self._cell.error(call.lineno, f"{min(twice)} is given twice.")
        return by_place | by_name

    def _keywords(self, call: ast.Call, known: tuple[str, ...] = ()) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for keyword in call.keywords:
            name, value = keyword.arg, keyword.value
            if name is None:
                raise self._cell.error(keyword.lineno, "Write each name out, in place of `**`.")
            if known and name not in known:
                raise self._cell.error(
                    keyword.lineno, f"There is no {name!r}. There are: {', '.join(known)}."
                )
            if known and name == "raises" and isinstance(value, ast.Name | ast.Attribute):
                given[name] = ast.unparse(value).rpartition(".")[2]
            else:
                given[name] = self._value(value)
        return given

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(ast.Name("Path") | ast.Attribute(attr="Path"), [ast.Constant(str(path))]):
                return Path(path)
            case ast.List([ast.Call(), *_] as items):
                return [self._value(item) for item in items]
        try:
            dumps(value := ast.literal_eval(node))
        except (ValueError, TypeError, ClientError):
            raise self._cell.error(
                node.lineno,
                f"`{clip(ast.unparse(node), 60)}` is not a plain value. Write out numbers, text, lists and dicts, "
                "dates as ISO text, and files as Path('name').",
            ) from None
        return value


def _calls(node: ast.AST, function: _Function) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function.name
