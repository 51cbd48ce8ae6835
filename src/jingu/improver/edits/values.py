"""Slips in what is named or written out: variables, numbers, texts, keys and the items of a table."""

from __future__ import annotations

import ast
import json
import re
import string
from collections.abc import Iterator
from itertools import combinations, islice, pairwise

from jingu.improver.edits.context import Context
from jingu.improver.edits.text import brief
from jingu.improver.edits.types import Draft, Patch, Rewrite
from jingu.improver.syntax import called, dotted, number
from jingu.sandbox.types import Splice

_CONFUSED_NUMBERS = ((1000, 1024), (60, 100), (12, 24), (60, 3600), (360, 365), (180, 360), (255, 256))
_SEPARATORS = ("", " ", ",", ", ", ".", "-", "_", "/", ":", ";", "\n", "\t")
_ALPHABETS = (string.digits, string.ascii_lowercase, "aeiou", "0123456789abcdef")
_DATE_CODES = ("mM", "md", "yY", "HI", "bB", "aA", "mb", "sS", "dD", "hH")
_PATTERN_SLIPS = (
    (r"(?<!\\)\+", ("*", "", "+?")),
    (r"(?<!\\)\*", ("+", "*?")),
    (r"(?<![\\(])\?", ("",)),
    (r"(?:\\[dws]|(?<!\\)\])(?![+*?{])", (r"\g<0>+", r"\g<0>*", r"\g<0>?")),
    (r"(?<!\\)\.", (r"\\.",)),
    (r"^\^|\$$", ("",)),
    (r"^(?!\^)", ("^",)),
    (r"(?<!\$)$", ("$",)),
    (r"a-z|A-Z", ("a-zA-Z",)),
    (r"1-9", ("0-9",)),
    (r"\{(\d+)\}", (r"{1,\1}", r"{\1,}")),
)
_PATTERN_TAKERS = ("match", "search", "fullmatch", "findall", "finditer", "sub", "split", "compile")


def _literal(value: str, like: str = '"') -> str:
    """A string literal, in the quotes of `like` where it can be."""
    if like.lower().startswith("r") and value.isprintable() and like[-1] not in value and value[-1:] != "\\":
        return f"r{like[-1]}{value}{like[-1]}"
    return (
        json.dumps(value, ensure_ascii=False) if like.endswith('"') and value.isprintable() else repr(value)
    )


def variable(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.Name) or node.id in ("ctx", "self"):
        return
    parent, missing = code.parents[node], code.undefined(node.id, node)
    assigned = isinstance(node.ctx, ast.Store) and isinstance(parent, ast.Assign | ast.AugAssign)
    if not (missing or assigned or code.is_value(node)):
        return
    sort = code.sort(node)
    names = [name for name in code.variables(node) if name != node.id]
    for name in names:
        other = code.sort_of_name(name, node)
        # The more variables there are to choose from, the likelier that one fits by chance.
        weight = 0.55 if len(names) <= 4 else 0.48
        if missing:
            weight = 0.5 + 0.45 * code.likeness(name, node.id)
        elif not assigned and code.unread(name, node):
            weight = 0.85
        elif sort != other and "unknown" not in (sort, other):
            weight = 0.32
        yield Rewrite(node, name, "variable", weight * (0.8 if assigned else 1))
    if not assigned and code.may_be(node, "number") and not isinstance(parent, ast.Attribute | ast.Return):
        for value in "012":
            yield Rewrite(node, value, "constant", 0.4 if isinstance(parent, ast.AugAssign) else 0.22)


def exchange(code: Context, node: ast.AST) -> Iterator[Draft]:
    """Two variables, or two neighbouring items, that stand in each other's place."""
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) <= 12:
        for a, b in pairwise(node.elts):
            yield Rewrite(node, code.within(node, (a, code.of(b)), (b, code.of(a))), "swap", 0.5)
    if isinstance(node, ast.Dict) and len(node.values) <= 8 and None not in node.keys:
        for a, b in combinations(node.values, 2):
            yield Rewrite(node, code.within(node, (a, code.of(b)), (b, code.of(a))), "swap", 0.45)
    if isinstance(node, ast.expr) and isinstance(code.parents[node], ast.stmt):
        found = [n for n in ast.walk(node) if isinstance(n, ast.Name) and n not in code.fstrings]
        found = [name for name in found if code.is_value(name)]
        for x, y in islice(combinations(dict.fromkeys(name.id for name in found), 2), 10):
            changes = [(name, y if name.id == x else x) for name in found if name.id in (x, y)]
            yield Rewrite(node, code.within(node, *changes), "swap", 0.36)


def numeral(code: Context, node: ast.AST) -> Iterator[Draft]:
    value = number(node)
    if value is None or not isinstance(node, ast.expr) or not code.is_value(node) or abs(value) > 1e15:
        return
    parent = code.parents[node]
    small = value == int(value) and abs(value) <= 3
    options: list[tuple[float, float]] = [(value + step, 0.65 if small else 0.5) for step in (1, -1)]
    options += [(value + step, 0.27) for step in (2, -2)]
    options += [(-value, 0.5 if small else 0.36), (0, 0.38), (1, 0.38), (2, 0.3), (-1, 0.25), (10, 0.2)]
    if isinstance(parent, ast.Subscript) and value in (0, -1):
        options.append((-1 - value, 0.65))
    if not small:
        options += [(value * 10, 0.42), (value * 2, 0.25)]
        options += [(value / by, 0.42) for by in (10, 100) if isinstance(value, float) or value % by == 0]
    options += [(sum(pair) - value, 0.45) for pair in _CONFUSED_NUMBERS if value in pair]
    options += [(told, 0.5) for told in code.told_numbers]
    options += [(near, 0.28) for near in code.nearby(node, (int, float)) if abs(near) < 1e15]
    options += [(seen, 0.15) for seen in code.expected if not isinstance(seen, str)]
    options += [(digit, 0.12) for digit in range(3, 10)]
    for new, weight in options:
        if new != value:
            whole = isinstance(value, int) and new == int(new)
            yield Rewrite(node, repr(int(new) if whole else round(float(new), 12)), "constant", weight)
    for name in code.variables(node):
        sort = code.sort_of_name(name, node)
        if sort in ("number", "unknown"):
            yield Rewrite(node, name, "variable", 0.7 if code.unread(name, node) else 0.32)
        if sort in ("list", "text", "unknown"):
            yield Rewrite(node, f"len({name})", "variable", 0.25)
        if sort in ("list", "unknown") and value == 0 and isinstance(parent, ast.Assign):
            yield Rewrite(node, f"{name}[0]", "constant", 0.4)
    if isinstance(parent, ast.Assign):
        yield from (Rewrite(node, f'float("{sign}inf")', "constant", 0.42) for sign in ("-", ""))


def fixed_answer(code: Context, node: ast.AST) -> Iterator[Draft]:
    """True for False, or one way of saying "nothing" for another."""
    if not isinstance(node, ast.expr) or not code.is_value(node):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield Rewrite(node, repr(not node.value), "constant", 0.7)
    nothings = ("None", "0", "-1", "False", '""', "[]", "{}")
    if isinstance(code.parents[node], ast.Return | ast.IfExp | ast.Assign):
        text = code.of(node).replace("'", '"')
        if text in nothings:
            yield from (Rewrite(node, other, "constant", 0.36) for other in nothings if other != text)


def key(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A field that is misspelt or has been renamed."""
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return
    old, known = node.value, code.key_places
    places = known.get(old, [])
    if node not in places[:8]:
        return
    gone = old not in code.keys
    # A rename everywhere carries all the text between its places, so a wide one is offered for fewer keys.
    reach = code.span(places[-1])[1] - code.span(places[0])[0]
    everywhere = node is places[0] and 1 < len(places) <= 200
    # A key that the source does not yet read is the likelier new name.
    others = [new for new in code.keys[:500] if new != old]
    others.sort(key=lambda new: (new in known, -code.likeness(old, new)))
    for rank, new in enumerate(others[: 60 if gone else 12]):
        weight = (0.35 + 0.55 * code.likeness(old, new)) * (0.75 if new in known else 1) if gone else 0.4
        alone = weight * (0.8 if gone and len(places) > 1 else 1)
        yield Rewrite(node, _literal(new, code.of(node)), "key", alone)
        if everywhere and rank * reach <= 100_000:
            splices = [code.place(place, _literal(new, code.of(place))) for place in places]
            if merged := _merge(code, [splice for splice in splices if splice]):
                summary = f"{brief(old)} becomes {brief(new)} in all {len(places)} places"
                yield Patch(code.tree, merged, "key", weight, summary)


def _merge(code: Context, splices: list[Splice]) -> Splice | None:
    if not splices:
        return None
    splices.sort()
    rest = "".join(code.source[a.end : b.start] + b.text for a, b in pairwise(splices))
    return Splice(splices[0].start, splices[-1].end, splices[0].text + rest)


def text(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)) or len(node.value) > 200:
        return
    if any(isinstance(up, ast.Raise) for up in code.ancestors(node)) or "://" in node.value:
        return
    written = code.of(node)
    for new, weight in (*_respell(code, node, node.value), *_reformat(code, node, node.value)):
        if new != node.value:
            yield Rewrite(node, _literal(new, written), "constant", weight)


def _respell(code: Context, node: ast.Constant, old: str) -> Iterator[tuple[str, float]]:
    parent = code.parents[node]
    if old in _SEPARATORS:
        yield from ((new, 0.45) for new in _SEPARATORS)
    yield from ((new, 0.42) for new in (old.lower(), old.upper(), old.capitalize(), old.strip()))
    yield from ((new, 0.36) for new in (f"{old} ", f" {old}"))
    yield from ((near, 0.42) for near in code.nearby(node, str) if len(near) <= 40)
    yield from ((told, 0.42) for told in code.told_texts)
    for seen in code.expected:
        if isinstance(seen, str):
            yield seen, 0.55 if code.likeness(old, seen) >= 0.75 else 0.2
    searched = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
    as_set = searched or isinstance(parent, ast.Assign) or called(parent).endswith(("strip", "set"))
    if as_set and len(old) >= 2:
        yield old + old.swapcase(), 0.45
        for alphabet in _ALPHABETS:
            for full in (alphabet, alphabet.upper(), alphabet + alphabet.upper()):
                if len(set(old) ^ set(full)) <= 2 < len(old):
                    yield full, 0.6
    if 2 <= len(old) <= 16:
        yield from ((old[:i] + old[i + 1 :], 0.28) for i in range(len(old)))
        yield old[::-1], 0.3


def _reformat(code: Context, node: ast.Constant, old: str) -> Iterator[tuple[str, float]]:
    """Slips inside a date format or a regular expression."""
    codes = list(re.finditer(r"%([A-Za-z])", old))[:8]
    for found in codes:
        for pair in _DATE_CODES:
            if found[1] in pair:
                yield old[: found.start(1)] + pair.replace(found[1], "") + old[found.end() :], 0.55
    for a, b in combinations(codes, 2):
        yield old[: a.start()] + b[0] + old[a.end() : b.start()] + a[0] + old[b.end() :], 0.55
    parent = code.parents[node]
    handed = isinstance(parent, ast.Call) and called(parent) in _PATTERN_TAKERS and parent.args[:1] == [node]
    if (handed and dotted(getattr(parent, "func", node))[:1] == ["re"]) or code.of(node)[0] in "rR":
        for pattern, replacements in _PATTERN_SLIPS:
            for found in islice(re.finditer(pattern, old), 6):
                for new in replacements:
                    yield old[: found.start()] + found.expand(new) + old[found.end() :], 0.42


def precision(code: Context, node: ast.AST) -> Iterator[Draft]:
    """The number of decimals, or the padding, in a format."""
    if not (isinstance(node, ast.Constant | ast.JoinedStr) and code.sort(node) == "text"):
        return
    written = code.of(node)
    options: list[tuple[int, int, str]] = []
    for found in islice(re.finditer(r"[:%][,0-9]*\.([0-9])[f%]", written), 6):
        options += [(*found.span(1), digit) for digit in "01234"]
    if isinstance(node, ast.JoinedStr):
        for found in islice(re.finditer(r"(?<!\{)\{[\w.\[\]]+()\}", written), 6):
            options += [(*found.span(1), spec) for spec in (":.2f", ":.1f", ":02d", ":,")]
        for found in islice(re.finditer(r":()\.[0-9]f\}", written), 6):
            options.append((*found.span(1), ","))
    for start, end, new in options:
        yield Rewrite(node, written[:start] + new + written[end:], "constant", 0.45)


def items(code: Context, node: ast.AST) -> Iterator[Draft]:
    """One item too many or too few in a collection that is written out."""
    if not isinstance(node, ast.List | ast.Tuple | ast.Set) or not code.is_value(node):
        return
    if not 0 < len(node.elts) <= 40:
        return
    parts = [code.of(item) for item in node.elts]
    opening, closing = {ast.List: ("[", "]"), ast.Tuple: ("(", ")"), ast.Set: ("{", "}")}[type(node)]
    for i in range(len(parts) if len(parts) > 1 or opening == "[" else 0):
        rest = parts[:i] + parts[i + 1 :]
        comma = "," if opening == "(" and len(rest) == 1 else ""
        if "#" not in code.of(node):
            yield Rewrite(node, f"{opening}{', '.join(rest)}{comma}{closing}", "drop", 0.36)
    last = node.elts[-1]
    if all(isinstance(item, ast.Constant) for item in node.elts):
        present = [getattr(item, "value", None) for item in node.elts]
        told = code.told_texts if isinstance(present[-1], str) else code.told_numbers
        for new in told:
            if new not in present:
                written = _literal(new, parts[-1]) if isinstance(new, str) else repr(new)
                yield Rewrite(node, code.within(node, (last, f"{parts[-1]}, {written}")), "constant", 0.45)
