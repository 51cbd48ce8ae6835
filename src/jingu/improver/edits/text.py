"""Finds syntax nodes in the original text, and writes new text in their place."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator

from jingu.improver.syntax import ctx_writes, docstrings, parents_in, parse
from jingu.sandbox.types import Splice

TUPLE, LAMBDA, TERNARY, OR, AND, NOT, COMPARE, BIT_OR, BIT_XOR, BIT_AND = range(10)
SHIFT, SUM, PRODUCT, SIGN, POWER, ATOM = range(10, 16)

BINARY: dict[type[ast.AST], tuple[str, int]] = {
    ast.Add: ("+", SUM),
    ast.Sub: ("-", SUM),
    ast.Mult: ("*", PRODUCT),
    ast.Div: ("/", PRODUCT),
    ast.FloorDiv: ("//", PRODUCT),
    ast.Mod: ("%", PRODUCT),
    ast.MatMult: ("@", PRODUCT),
    ast.Pow: ("**", POWER),
    ast.LShift: ("<<", SHIFT),
    ast.RShift: (">>", SHIFT),
    ast.BitOr: ("|", BIT_OR),
    ast.BitXor: ("^", BIT_XOR),
    ast.BitAnd: ("&", BIT_AND),
}
BINDING = dict(BINARY.values())


def binding(node: ast.AST) -> int:
    """How tightly an expression holds together when written without parentheses."""
    match node:
        case ast.BinOp():
            return BINARY[type(node.op)][1]
        case ast.UnaryOp():
            return NOT if isinstance(node.op, ast.Not) else SIGN
        case ast.BoolOp():
            return OR if isinstance(node.op, ast.Or) else AND
        case ast.Compare():
            return COMPARE
        case ast.IfExp():
            return TERNARY
        case ast.Lambda():
            return LAMBDA
        case ast.NamedExpr() | ast.Yield() | ast.YieldFrom() | ast.Await():
            return TUPLE
    return ATOM


def operand_bindings(symbol: str) -> tuple[int, int]:
    """How tightly the left and right operands of an arithmetic operator must hold together."""
    return (ATOM, SIGN) if symbol == "**" else (BINDING[symbol], BINDING[symbol] + 1)


def parse_expression(text: str) -> ast.expr | None:
    """The tree of a fragment, good for its shape only: escapes are blanked so that none warns."""
    try:
        return ast.parse(re.sub(r"\\[^\r\n]", "_", text), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def brief(text: str, width: int = 48) -> str:
    """Code as it is quoted to the owner."""
    line = re.sub(r"\s*[\r\n]\s*", " ", text.strip())
    return f"`{line}`" if len(line) <= width else f"`{line[: width // 2]}…{line[-width // 2 + 1 :]}`"


class Text:
    """A source and its tree. Raises `SyntaxError` if the source is not Python."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tree = parse(source)
        breaks = list(re.finditer(r"\r\n|\r|\n", source))
        self.newline = breaks[0].group() if breaks else "\n"
        self._starts = [int(source.startswith("\ufeff")), *(found.end() for found in breaks)]
        self._ends = [*(found.start() for found in breaks), len(source)]
        self._columns: dict[int, list[int] | None] = {}
        self.parents = parents_in(self.tree)
        self.fstrings: dict[ast.AST, ast.JoinedStr] = {}
        self._closed = set(self._closed_nodes())
        self._mask = bytearray(len(source) + 1)
        for node in self._closed:
            start, end = self.span(node)
            self._mask[start:end] = b"\1" * (end - start)
        self.nodes = list(self._open_nodes())

    def _closed_nodes(self) -> Iterator[ast.AST]:
        yield from docstrings(self.tree)
        yield from ctx_writes(self.tree)
        for node in ast.walk(self.tree):
            match node:
                case ast.Import() | ast.ImportFrom():
                    yield node
                case ast.AnnAssign():
                    yield node.annotation
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    parts = [*ast.iter_child_nodes(node.args), *node.decorator_list, node.returns]
                    yield from filter(None, parts)
                case ast.ClassDef():
                    yield from (*node.bases, *node.keywords, *node.decorator_list)
                case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                    yield node

    def _open_nodes(self) -> Iterator[ast.expr | ast.stmt]:
        """The nodes that may be edited, in the order of the text."""
        stack: list[tuple[ast.AST, ast.JoinedStr | None]] = [(self.tree, None)]
        while stack:
            node, fstring = stack.pop()
            if node in self._closed or isinstance(node, ast.pattern):
                continue
            children = list(ast.iter_child_nodes(node))
            if fstring:
                self.fstrings[node] = fstring
            if isinstance(node, ast.JoinedStr):
                fields = [part.value for part in node.values if isinstance(part, ast.FormattedValue)]
                children = [] if fstring else [field for field in fields if self._well_placed(field)]
                fstring = node
            if isinstance(node, ast.expr | ast.stmt):
                yield node
            stack.extend((child, fstring) for child in reversed(children))

    def _well_placed(self, field: ast.expr) -> bool:
        # Python 3.11 misplaces some fields of f-strings that span lines.
        start, end = self.span(field)
        if end - start > 200 or not self.source[max(start - 8, 0) : start].rstrip(" (").endswith("{"):
            return False
        found = parse_expression(self.source[start:end])
        return found is not None and ast.dump(found) == ast.dump(field)

    def _offset(self, line: int, column: int) -> int:
        """Turns a column, which the parser counts in UTF-8 bytes, into an index."""
        line = min(line, len(self._starts))
        start = self._starts[line - 1]
        if line not in self._columns:
            text = self.source[start : self._ends[line - 1]]
            self._columns[line] = None
            if not text.isascii():
                self._columns[line] = [i for i, char in enumerate(text + " ") for _ in char.encode()]
        columns = self._columns[line]
        return start + (columns[max(0, min(column, len(columns) - 1))] if columns else column)

    def span(self, node: ast.AST) -> tuple[int, int]:
        at = vars(node)
        start = self._offset(at["lineno"], at["col_offset"])
        return start, self._offset(at["end_lineno"], at["end_col_offset"])

    def of(self, node: ast.AST, needs: int = TUPLE) -> str:
        """The node's own text, in parentheses if it binds less tightly than `needs`."""
        start, end = self.span(node)
        text = self.source[start:end]
        bare_tuple = isinstance(node, ast.Tuple) and not (text.startswith("(") and text.endswith(")"))
        return f"({text})" if (TUPLE if bare_tuple else binding(node)) < needs else text

    def within(self, node: ast.AST, *changes: tuple[ast.AST, str]) -> str:
        """The node's text with some of its parts replaced."""
        at, end = self.span(node)
        pieces = []
        for (start, stop), text in sorted((self.span(part), text) for part, text in changes):
            pieces += [self.source[at:start], text]
            at = stop
        return "".join(pieces) + self.source[at:end]

    def between(self, left: ast.AST, right: ast.AST) -> tuple[int, int]:
        """Where the operator between two operands stands."""
        start, end = self.span(left)[1], self.span(right)[0]
        gap = re.sub(r"#[^\r\n]*|[()\\]", lambda found: " " * len(found.group()), self.source[start:end])
        return start + len(gap) - len(gap.lstrip()), start + len(gap.rstrip())

    def line_at(self, index: int) -> int:
        return max(1, bisect_right(self._starts, index))

    def lines(self, first: int, last: int) -> tuple[int, int]:
        """The stretch of these lines, without the last line break."""
        return self._starts[first - 1], self._ends[last - 1]

    def closed(self, start: int, end: int) -> bool:
        """Whether the stretch touches a docstring, annotation, signature, import or write through `ctx`."""
        if start == end:
            return bool(start and self._mask[start - 1] and self._mask[start])
        return self._mask.find(1, start, end) >= 0

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def _needs(self, node: ast.expr) -> int:
        match parent := self.parents[node]:
            case ast.BinOp():
                return operand_bindings(BINARY[type(parent.op)][0])[node is parent.right]
            case ast.UnaryOp():
                return binding(parent)
            case ast.BoolOp() | ast.Compare():
                return binding(parent) + 1
            case ast.Attribute(value=head) | ast.Subscript(value=head) | ast.Call(func=head) if head is node:
                return ATOM
            case ast.IfExp() | ast.comprehension():
                return OR
            case ast.Starred() | ast.Await():
                return ATOM
            case ast.Dict() if None in parent.keys:
                return BIT_OR
            case ast.FormattedValue():
                return TERNARY
        return LAMBDA

    def place(self, node: ast.expr, text: str) -> Splice | None:
        """Puts an expression where `node` is, keeping its grouping; None if it cannot be written there."""
        start, end = self.span(node)
        before, after = self.source[start - 1 : start], self.source[end : end + 1]
        parent = self.parents[node]
        new = parse_expression(text)
        if new is None:
            text = f"({text})"
            if parse_expression(text) is None:
                return None
        elif isinstance(node, ast.GeneratorExp) and self.span(parent)[1] == end:
            # A lone generator argument owns the parentheses of its call.
            text = text if isinstance(new, ast.GeneratorExp) else f"({text})"
        elif not (before == "(" and after == ")"):
            number = isinstance(parent, ast.Attribute) and text.isdigit()
            if number or binding(new) < self._needs(node):
                text = f"({text})"
        if before.isalnum() and re.match(r"\w", text):
            text = f" {text}"
        if after.isalnum() and re.match(r"\w", text[-1]):
            text = f"{text} "
        return self.fit(node, Splice(start, end, text))

    def fit(self, node: ast.AST, splice: Splice) -> Splice | None:
        """Inside an f-string, picks quotes that every supported Python accepts."""
        fstring = self.fstrings.get(node)
        if fstring is None:
            return splice
        start, end = self.span(fstring)
        outer = self.source[end - 1]
        text = splice.text
        if self.source[end - 3 : end] != outer * 3:
            text = text.replace(outer, "'" if outer == '"' else '"')
        if "\\" in text or text.startswith("{") or end - start > 4000:
            return None
        whole = f"({self.source[start : splice.start]}{text}{self.source[splice.end : end]})"
        return splice._replace(text=text) if parse_expression(whole) else None
