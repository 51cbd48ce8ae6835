"""Runs every operator over a source, weighs what they draft, and keeps the best."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator

from jingu.improver.edits import calls, operators, statements, values
from jingu.improver.edits.context import Context
from jingu.improver.edits.text import brief
from jingu.improver.edits.types import Draft, Edit, Hints, Patch, Rewrite
from jingu.sandbox.types import Splice

_OPERATORS: tuple[Callable[[Context, ast.AST], Iterator[Draft]], ...] = (
    operators.arithmetic,
    operators.comparison,
    operators.logic,
    operators.negation,
    operators.choice,
    operators.arithmetic_on,
    operators.indexing,
    calls.sibling,
    calls.arguments,
    calls.unwrap,
    calls.wrap,
    values.variable,
    values.exchange,
    values.numeral,
    values.fixed_answer,
    values.key,
    values.text,
    values.precision,
    values.items,
    statements.removal,
    statements.assignment,
    statements.control,
    statements.placement,
    statements.missing_update,
    statements.missing_step,
    statements.missing_return,
)
_MOST_NODES = 2500
_LARGEST_NODE = 3000
_MOST_CHARACTERS = 8 << 20
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")
_NO_HINTS = Hints()


def propose_edits(source: str, *, hints: Hints = _NO_HINTS, limit: int = 6000) -> list[Edit]:
    """Single edits that might mend a slip in `source`, most plausible first, no two with the same result.

    In a source too long to cover, the lines near `hints.line` are preferred. A source that is not Python
    has no edits.
    """
    try:
        code = Context(source, hints)
    except SyntaxError:
        return []

    def distance(node: ast.AST) -> int:
        return abs(getattr(node, "lineno", hints.line) - hints.line) if hints.line else 0

    drafts = _draft(code, sorted(code.nodes, key=distance), max(4 * limit, 24_000))
    drafts.sort(key=lambda draft: -draft.weight / (1 + distance(draft.node) / 40))
    edits: dict[Splice, Edit] = {}
    for draft in drafts:
        if len(edits) >= limit:
            break
        if edit := _finish(code, draft):
            known = edits.get(result := _canonical(source, edit.splice))
            if result.text or result.end > result.start:
                edits[result] = known if known and known.plausibility >= edit.plausibility else edit
    return sorted(edits.values(), key=lambda edit: (-edit.plausibility, len(edit.splice.text), edit.splice))


def _draft(code: Context, nodes: list[ast.expr | ast.stmt], most: int) -> list[Draft]:
    drafts: list[Draft] = []
    characters = 0
    small = (node for node in nodes if (span := code.span(node))[1] - span[0] <= _LARGEST_NODE)
    for _, node in zip(range(_MOST_NODES), small, strict=False):
        for operator in _OPERATORS:
            for draft in operator(code, node):
                characters += len(draft.text if isinstance(draft, Rewrite) else draft.splice.text)
                if len(drafts) >= most or characters > _MOST_CHARACTERS:
                    return drafts
                drafts.append(draft)
    return drafts


def _finish(code: Context, draft: Draft) -> Edit | None:
    if isinstance(draft, Patch):
        splice, summary = code.fit(draft.node, draft.splice), draft.summary
    elif _repeats_a_key(code, draft):
        return None
    else:
        splice = code.place(draft.node, draft.text)
        summary = f"{brief(code.of(draft.node))} becomes {brief(draft.text)}"
    if splice is None:
        return None
    line, weight = code.line_at(splice.start), draft.weight
    # A patch on the whole tree is made of places that are each open, with untouched text between them.
    if draft.node is not code.tree:
        if code.closed(splice.start, splice.end):
            return None
        line = getattr(draft.node, "lineno", line) if draft.kind in ("drop", "move") else line
        weight *= _waste(code, draft, splice)
    if line == code.hints.line:
        weight += 0.15 * weight * (1 - weight)
    return Edit(splice, line, draft.kind, summary, round(weight, 3))


def _repeats_a_key(code: Context, draft: Rewrite) -> bool:
    """Such an edit silently takes an entry out of a table, and no case may cover that entry."""
    table = code.parents[draft.node]
    if not isinstance(table, ast.Dict) or draft.node not in table.keys:
        return False
    others = (code.of(key) for key in table.keys if key and key is not draft.node)
    return any(other.replace("'", '"') == draft.text.replace("'", '"') for other in others)


def _waste(code: Context, draft: Draft, splice: Splice) -> float:
    """Below 1 if the edit leaves code that nobody would have written on purpose."""
    lost = Counter(_WORD.findall(code.source[splice.start : splice.end]))
    lost.subtract(_WORD.findall(splice.text))
    scope = code.scopes[draft.node]
    read_here = code.reads_between(splice.start, splice.end)
    for name, count in lost.items():
        if count <= 0:
            continue
        owner = scope.owner(name)
        reads = owner.reads[name] if owner else code.used[name] if name in code.functions else 0
        if 0 < reads <= min(count, read_here[name]) and not _defined_within(code, name, draft, splice):
            return 0.4
    return 0.4 if isinstance(draft, Rewrite) and _is_idle(code, draft) else 1.0


def _defined_within(code: Context, name: str, draft: Draft, splice: Splice) -> bool:
    owner = code.scopes[draft.node].owner(name)
    if owner is None or not isinstance(draft.node, ast.stmt):
        return False
    return code.line_at(splice.start) < owner.bound[name] <= code.line_at(splice.end)


def _is_idle(code: Context, draft: Rewrite) -> bool:
    """Whether the edit gives the like of `x - x`, `x = x`, `x * 1` or `x + 0`, a deletion in disguise."""
    match parent := code.parents[draft.node]:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            adds = isinstance(parent.op, ast.Add | ast.Sub)
            if draft.text in (("0", "0.0", '""', "''") if adds else ("0", "0.0", "1", "1.0")):
                return draft.node is right or isinstance(parent.op, ast.Add | ast.Mult)
            if isinstance(parent.op, ast.Add | ast.Mult):
                return False
        case ast.Compare(left=left, comparators=[right]) | ast.Assign(targets=[left], value=right):
            pass
        case ast.Call(args=[left, right]) if draft.node in (left, right):
            pass
        case _:
            return False
    other = right if draft.node is left else left
    start, end = code.span(other)
    return end - start == len(draft.text) and code.of(other) == draft.text


def _shared_start(a: str, b: str) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _canonical(source: str, splice: Splice) -> Splice:
    """The one smallest, leftmost splice that has the same result."""
    start, end, text = splice
    shared = _shared_start(source[start:end][::-1], text[::-1])
    end, text = end - shared, text[: len(text) - shared]
    shared = _shared_start(source[start:end], text)
    start, text = start + shared, text[shared:]
    if bool(text) != (end > start):
        while start and source[start - 1] == (text[-1] if text else source[end - 1]):
            start, end, text = start - 1, end - 1, text[-1:] + text[:-1]
    return Splice(start, end, text)
