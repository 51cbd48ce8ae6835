"""Finds the strings and files that a skill's code sends to a model, by following names back from each call."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from jingu.improver.syntax import parse
from jingu.platform.errors import Invalid
from jingu.skills.sources.folders import is_python

_MODEL_CALL = re.compile(r"(\.llm|\.(completions|responses|messages)\.(create|parse|stream))$")
_MAY_CALL = re.compile(r"\.\s*(llm|completions|responses|messages)\b")
_PROMPT_ARGUMENTS = (None, "prompt", "system", "messages", "input", "instructions")
_BUILDERS = ("append", "extend", "insert")
_TEXT_METHODS = ("format", "format_map", "render", "substitute", "safe_substitute", "join", "joinpath")
_PROSE = re.compile(r"\w{2}[^\w]*\s[^\w]*\w|[\u3040-\u9fff]{4}")
_DATA_FILES = (".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".toml")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Literal:
    """A string or an f-string in a Python file."""

    path: str
    line: int
    start: int
    end: int
    """Offsets in the file's UTF-8."""
    text: str
    """Its value, with each of an f-string's fields as it is written."""
    fields: tuple[str, ...]

    def replaced(self, source: str, text: str) -> str:
        """Returns the source with a literal for `text` in this one's place."""
        data = source.encode()
        return (data[: self.start] + self._spell(text).encode() + data[self.end :]).decode()

    def _spell(self, text: str) -> str:
        fields = sorted(self.fields, key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, fields))})", text) if fields else [text]
        # Before Python 3.12, a field cannot hold its f-string's own quotes.
        quotes = ('"""', "'''") if "\n" in text.rstrip("\n") else ('"', "'", '"""', "'''")
        quote = next((q for q in quotes if not any(q in field for field in fields)), None)
        if quote is None:
            raise Invalid(f"The f-string at {self.path}, line {self.line} cannot be rewritten.")
        for at in range(0, len(parts), 2):
            part = "".join(
                c if (c.isprintable() and c != "\\") or (c == "\n" and len(quote) == 3) else repr(c)[1:-1]
                for c in parts[at]
            )
            closes = quote if len(quote) == 1 else rf"{quote[0]}(?={quote[0]}|\Z)"
            part = re.sub(closes, rf"\\{quote[0]}", part)
            parts[at] = part.replace("{", "{{").replace("}", "}}") if fields else part
        return f"{'f' if fields else ''}{quote}{''.join(parts)}{quote}"


def find_prompts(sources: Mapping[str, str], main: str) -> tuple[list[Literal], list[str]]:
    """Returns the literals that reach a model call, in the order of their files, and the text files that do."""
    code = {path: text for path, text in sources.items() if is_python(path) or path == main}
    if not any(map(_MAY_CALL.search, code.values())):
        return [], []
    flow = _Flow(code)
    literals, files = [], set[str]()
    for node in flow.strings():
        path = flow.path_of[node]
        literal = _literal(path, code[path], node)
        name = literal.text.rpartition("/")[2]
        if named := {other for other in sources if other not in code and other.rpartition("/")[2] == name}:
            files |= {other for other in named if not other.lower().endswith(_DATA_FILES)}
        elif _is_prose(node):
            literals.append(literal)
    return sorted(literals, key=lambda each: (each.path, each.start)), sorted(files)


def without_prompts(sources: Mapping[str, str], main: str) -> dict[str, str]:
    """Returns the files with their prompts' words left out. It is the same for versions that differ only in those."""
    literals, files = find_prompts(sources, main)
    rest = {**sources, **dict.fromkeys(files, "")}
    for literal in reversed(literals):
        rest[literal.path] = literal.replaced(rest[literal.path], "".join(sorted(literal.fields)))
    return {path: ast.dump(parse(text)) if path == main else text for path, text in rest.items()}


class _Flow:
    """What each name may stand for. Scopes are ignored, so it errs towards finding too much."""

    def __init__(self, code: Mapping[str, str]) -> None:
        self.path_of: dict[ast.AST, str] = {}
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        for path, text in code.items():
            try:
                self.path_of |= dict.fromkeys(ast.walk(parse(text)), path)
            except SyntaxError:
                continue
        self._calls = [node for node in self.path_of if isinstance(node, ast.Call)]
        self._functions = {node.name: node for node in self.path_of if isinstance(node, _Function)}
        for node in self.path_of:
            for name, value in self._bindings(node):
                self._values[name].append(value)

    def strings(self) -> Iterator[ast.Constant | ast.JoinedStr]:
        waiting: list[ast.AST] = []
        for call in filter(_is_model_call, self._calls):
            waiting += [*call.args, *(k.value for k in call.keywords if k.arg in _PROMPT_ARGUMENTS)]
        seen: set[ast.AST] = set()
        while waiting:
            if (node := waiting.pop()) in seen:
                continue
            seen.add(node)
            if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str):
                assert isinstance(node, ast.Constant | ast.JoinedStr)
                yield node
            waiting += self._made_of(node)

    def _made_of(self, node: ast.AST) -> list[ast.AST]:
        match node:
            case ast.Name(id=name):
                return [*self._values[name]]
            case ast.Attribute(attr=name):
                return [*self._values[name], node.value]
            case ast.JoinedStr():
                # Only the names: a string inside a field has no place of its own to be rewritten at.
                return [part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute)]
            case ast.Dict():
                return [*node.values]
            case ast.Subscript():
                return [node.value]
            case ast.IfExp():
                return [node.body, node.orelse]
            case ast.Compare():
                return []
            case ast.Call(func=ast.Attribute(attr=name)) if name not in (
                *_TEXT_METHODS,
                "dedent",
                "cleandoc",
            ):
                # The arguments of `.split(...)` or `.get(...)` are not what the model reads.
                own = name in self._functions or name in ("Path", "with_name", "open", "Template")
                return [] if _is_model_call(node) else [node.func, *(node.args if own else ())]
        return list(ast.iter_child_nodes(node))

    def _bindings(self, node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((_name(target), value) for target in targets)
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                yield _name(target), value
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                returns = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                yield from ((node.name, value) for value in returns if value)
                names = [argument.arg for argument in node.args.args]
                yield from zip(reversed(names), reversed(node.args.defaults), strict=False)
            case ast.Call(func=ast.Attribute(attr=method, value=target)) if method in _BUILDERS:
                yield from ((_name(target), value) for value in node.args)
            case ast.Call() if function := self._functions.get(_name(node.func)):
                names = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
                yield from zip(names, node.args, strict=False)
                yield from ((keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg)


def _name(node: ast.expr) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _is_model_call(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and bool(_MODEL_CALL.search(ast.unparse(call.func)))


def _is_prose(node: ast.Constant | ast.JoinedStr) -> bool:
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    words = "x".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
    return bool(_PROSE.search(words + "x" * isinstance(node, ast.JoinedStr) + " x" * words.endswith(":")))


def _literal(path: str, source: str, node: ast.Constant | ast.JoinedStr) -> Literal:
    lines = source.encode().split(b"\n")
    start = sum(len(line) + 1 for line in lines[: node.lineno - 1]) + node.col_offset
    end = sum(len(line) + 1 for line in lines[: (node.end_lineno or 1) - 1]) + (node.end_col_offset or 0)
    text, fields = "", []
    for part in node.values if isinstance(node, ast.JoinedStr) else [node]:
        if isinstance(part, ast.Constant):
            text += str(part.value)
        else:
            fields.append(ast.unparse(part))
            text += fields[-1]
    return Literal(path, node.lineno, start, end, text, tuple(dict.fromkeys(fields)))
