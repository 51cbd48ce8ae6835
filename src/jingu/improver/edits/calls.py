"""Slips in calls: the wrong function, the wrong arguments, one call too many or too few."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from jingu.improver.edits.context import Context, Sort
from jingu.improver.edits.text import ATOM, LAMBDA, SUM
from jingu.improver.edits.types import Draft, Patch, Rewrite
from jingu.improver.syntax import called, number
from jingu.sandbox.types import Splice

# Each family holds names that are mistaken for one another, with how readily.
_FUNCTIONS = (
    ("min max", 0.8),
    ("any all", 0.8),
    ("int float round", 0.55),
    ("floor ceil", 0.7),
    ("floor ceil round int trunc", 0.45),
    ("sum len max min", 0.4),
    ("list set sorted tuple reversed", 0.45),
    ("str int", 0.35),
    ("str repr", 0.35),
    ("abs int round", 0.25),
    ("ord chr", 0.4),
    ("bin hex oct", 0.45),
    ("map filter", 0.4),
)
_METHODS = (
    ("lower upper", 0.75),
    ("lower upper title capitalize swapcase casefold", 0.45),
    ("strip lstrip rstrip", 0.65),
    ("lstrip removeprefix", 0.65),
    ("rstrip strip removesuffix", 0.55),
    ("startswith endswith", 0.7),
    ("find rfind", 0.65),
    ("index rindex find count", 0.45),
    ("split rsplit splitlines", 0.5),
    ("partition rpartition", 0.6),
    ("ljust rjust center zfill", 0.55),
    ("islower isupper", 0.75),
    ("isdigit isalpha isalnum isspace islower isupper", 0.5),
    ("append extend", 0.65),
    ("append add", 0.6),
    ("add update", 0.55),
    ("remove discard pop", 0.5),
    ("sort reverse", 0.45),
    ("keys values items", 0.6),
    ("get pop setdefault", 0.35),
    ("union intersection difference symmetric_difference", 0.6),
    ("issubset issuperset", 0.65),
    ("match search fullmatch", 0.65),
    ("group groups", 0.45),
    ("weekday isoweekday", 0.75),
    ("year month day", 0.45),
    ("hour minute second", 0.45),
    ("days seconds", 0.45),
    ("strftime strptime", 0.4),
)
_MODULE_FUNCTIONS = (
    ("floor ceil", 0.75),
    ("floor ceil trunc", 0.45),
    ("sin cos tan", 0.55),
    ("log log2 log10", 0.55),
    ("radians degrees", 0.65),
    ("gcd lcm", 0.5),
    ("comb perm", 0.55),
    ("mean median mode", 0.55),
    ("stdev pstdev variance pvariance", 0.55),
    ("pop popleft", 0.65),
    ("append appendleft", 0.55),
    ("bisect_left bisect_right", 0.7),
    ("nlargest nsmallest", 0.75),
    ("combinations permutations combinations_with_replacement", 0.55),
    ("ascii_lowercase ascii_uppercase ascii_letters", 0.55),
    ("ROUND_HALF_UP ROUND_HALF_EVEN ROUND_DOWN ROUND_UP", 0.5),
    ("md5 sha1 sha256 sha512", 0.45),
    ("hexdigest digest", 0.5),
    ("loads dumps", 0.4),
    ("quote quote_plus", 0.55),
)
_KEYWORDS = (("weeks days hours minutes seconds milliseconds", 0.55), ("year month day", 0.45))

# A call that was left out: what it applies to, how it is written, its weight, and words that ask for it.
_WRAPS: tuple[tuple[Sort, str, float, str], ...] = (
    ("number", "abs({})", 0.42, "absolute distance magnitude"),
    ("number", "int({})", 0.36, "integer whole"),
    ("number", "round({})", 0.33, "round rounded nearest"),
    ("number", "round({}, 2)", 0.36, "round rounded decimal decimals cents"),
    ("number", "round({}, 1)", 0.3, "round rounded decimal"),
    ("number", "max({}, 0)", 0.27, ""),
    ("number", "str({})", 0.36, ""),
    ("text", "int({})", 0.36, ""),
    ("text", "float({})", 0.36, ""),
    ("text", "{}.strip()", 0.45, "whitespace trim trimmed strip"),
    ("text", "{}.lower()", 0.45, "lowercase insensitive case"),
    ("text", "{}.upper()", 0.38, "uppercase capitals"),
    ("text", "{}.split()", 0.3, "words"),
    ("text", "{}[::-1]", 0.3, "reverse reversed"),
    ("text", "len({})", 0.33, "length"),
    ("list", "sorted({})", 0.45, "sorted sort ascending increasing alphabetical"),
    ("list", "sorted({}, reverse=True)", 0.28, "descending decreasing"),
    ("list", "list({})", 0.38, ""),
    ("list", "set({})", 0.35, "unique distinct duplicates"),
    ("list", "sorted(set({}))", 0.27, "unique distinct duplicates"),
    ("list", "list(dict.fromkeys({}))", 0.25, "unique distinct duplicates"),
    ("list", "{}[::-1]", 0.33, "reverse reversed"),
    ("list", "{}[1:]", 0.27, "header"),
    ("list", "{}[:-1]", 0.25, ""),
    ("list", "len({})", 0.33, "length"),
    ("list", "sum({})", 0.25, "sum total"),
    ("table", "sorted({})", 0.45, "sorted sort"),
    ("table", "{}.items()", 0.45, ""),
    ("table", "{}.values()", 0.42, ""),
    ("table", "{}.copy()", 0.38, ""),
    ("truth", "bool({})", 0.35, ""),
)


def _siblings(name: str, *tables: tuple[tuple[str, float], ...]) -> Iterator[tuple[str, float]]:
    for table in tables:
        for family, weight in table:
            if name in (names := family.split()):
                yield from ((other, weight) for other in names if other != name)


def sibling(code: Context, node: ast.AST) -> Iterator[Draft]:
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        end, parent = code.span(node)[1], code.parents[node]
        options = list(_siblings(node.attr, _METHODS, _MODULE_FUNCTIONS))
        is_callee = isinstance(parent, ast.Call) and parent.func is node
        if not is_callee and node.attr in ("seconds", "days"):
            options.append(("total_seconds()", 0.6))
        if not is_callee and (hasattr(str, node.attr) or hasattr(dict, node.attr)):
            options.append((f"{node.attr}()", 0.75))
        for other, weight in options:
            splice = Splice(end - len(node.attr), end, other)
            yield Patch(node, splice, "function", weight, f"`{node.attr}` becomes `{other}`")
        if is_callee and node.attr in ("floor", "ceil", "trunc"):
            yield Rewrite(node, "round", "function", 0.5)
    elif isinstance(node, ast.Name) and not code.scopes[node].owner(node.id):
        for other, weight in _siblings(node.id, _FUNCTIONS, _MODULE_FUNCTIONS):
            if not code.undefined(other, node):
                yield Rewrite(node, other, "function", weight)
            elif other in ("floor", "ceil") and "math" in code.imported:
                yield Rewrite(node, f"math.{other}", "function", weight)
        if node.id in code.functions:
            alike = [name for name, count in code.functions.items() if count == code.functions[node.id]]
            for other in alike[:8]:
                yield Rewrite(node, other, "function", 0.4)


def arguments(code: Context, node: ast.AST) -> Iterator[Draft]:
    if not isinstance(node, ast.Call) or len(node.args) + len(node.keywords) > 8:
        return
    name, callee = called(node), code.of(node.func, ATOM)
    parts = [code.of(part) for part in (*node.args, *node.keywords)]
    if name not in ("min", "max", "print"):
        for a, b in combinations(node.args, 2):
            yield Rewrite(node, code.within(node, (a, code.of(b)), (b, code.of(a))), "swap", 0.55)
    for i in range(len(parts)):
        optional = i >= len(node.args) or name in ("split", "strip", "pop", "range", "enumerate", "replace")
        rest = ", ".join(parts[:i] + parts[i + 1 :])
        yield Rewrite(node, f"{callee}({rest})", "argument", 0.55 if optional else 0.4)
    for keyword in node.keywords:
        start, old = code.span(keyword)[0], keyword.arg or ""
        for other, weight in _siblings(old, _KEYWORDS):
            if all(other != given.arg for given in node.keywords):
                splice = Splice(start, start + len(old), other)
                yield Patch(node, splice, "argument", weight, f"`{old}=` becomes `{other}=`")
    for extra, weight in _extra_arguments(code, node):
        if all(not extra.startswith(f"{given.arg}=") for given in node.keywords):
            yield Rewrite(node, f"{callee}({', '.join([*parts, extra])})", "argument", weight)
    if name == "range" and node.args and not node.keywords:
        yield from _ranges(code, node)
    if name == "append" and isinstance(node.func, ast.Attribute) and len(parts) == 1:
        yield Rewrite(node, f"{code.of(node.func.value, ATOM)}.insert(0, {parts[0]})", "function", 0.35)


def _extra_arguments(code: Context, node: ast.Call) -> Iterator[tuple[str, float]]:
    name, count = called(node), len(node.args)
    if name in ("sorted", "sort"):
        yield "reverse=True", 0.7
    if name in ("sorted", "sort", "min", "max") and count < 2:
        for key in ("len", "abs", "str.lower", "int", "float", "lambda item: item[1]"):
            yield f"key={key}", 0.38
    if name in ("min", "max") and count == 1:
        yield from (("default=0", 0.4), ("default=None", 0.4))
    if name in ("match", "search", "fullmatch", "findall", "sub", "compile") and "re" in code.imported:
        yield from ((f"flags=re.{flag}", 0.45) for flag in ("IGNORECASE", "MULTILINE", "DOTALL"))
    extras = {
        ("enumerate", 1): {"1": 0.65},
        ("round", 1): {"1": 0.45, "2": 0.55, "3": 0.35},
        ("get", 1): {"0": 0.5, '""': 0.45, "[]": 0.45, "{}": 0.45},
        ("split", 0): {'","': 0.45, '" "': 0.4, '"\\n"': 0.4},
        ("split", 1): {"1": 0.5},
        ("replace", 2): {"1": 0.4},
        ("pop", 0): {"0": 0.6},
        ("int", 1): {"2": 0.35, "16": 0.35},
        ("range", 2): {"2": 0.3, "-1": 0.5},
        ("dumps", 1): {"ensure_ascii=False": 0.55, "sort_keys=True": 0.45},
    }
    yield from extras.get((name, count), {}).items()


def _ranges(code: Context, node: ast.Call) -> Iterator[Draft]:
    if len(node.args) == 1:
        stop = code.of(node.args[0], SUM)
        yield Rewrite(node, f"range(1, {stop})", "off-by-one", 0.6)
        yield Rewrite(node, f"range(1, {stop} + 1)", "off-by-one", 0.55)
    if len(node.args) > 3:
        return
    # An inner loop that should have begun at the outer loop's position.
    outer = next((up for up in code.ancestors(code.parents[node]) if isinstance(up, ast.For)), None)
    if outer and (len(node.args) == 1 or number(node.args[0]) is not None):
        first = outer.target.elts[0] if isinstance(outer.target, ast.Tuple) else outer.target
        rest = ", ".join(code.of(arg) for arg in node.args[len(node.args) > 1 :])
        for start in (f"{code.of(first)} + 1", code.of(first)):
            yield Rewrite(node, f"range({start}, {rest})", "argument", 0.45)


def unwrap(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A call that should not be there."""
    if not isinstance(node, ast.Call) or not code.is_value(node):
        return
    if isinstance(node.func, ast.Attribute) and code.is_value(node.func.value):
        yield Rewrite(node, code.of(node.func.value), "drop", 0.48)
        return
    rivals = called(node) in ("min", "max")
    for argument in node.args[: 3 if rivals else 1]:
        if not isinstance(argument, ast.Starred | ast.Constant):
            yield Rewrite(node, code.of(argument), "drop", 0.36 if rivals else 0.48)


def wrap(code: Context, node: ast.AST) -> Iterator[Draft]:
    """A call that was left out."""
    if not isinstance(node, ast.expr) or not code.is_value(node) or number(node) is not None:
        return
    if isinstance(node, ast.Constant | ast.Lambda | ast.List | ast.Dict) or code.is_test(node):
        return
    sort, parent = code.sort(node), code.parents[node]
    for fits, template, weight, words in _WRAPS:
        if sort not in (fits, "unknown") or (called(node) and template == f"{called(node)}({{}})"):
            continue
        text = template.format(code.of(node, ATOM if template.startswith("{") else LAMBDA))
        yield Rewrite(node, text, "wrap", weight * (1.35 if code.says(words) else 1))
    if called(parent) in ("int", "float", "Decimal") and code.may_be(node, "text"):
        for old, new in ((",", ""), (",", "."), (" ", "")):
            yield Rewrite(node, f'{code.of(node, ATOM)}.replace("{old}", "{new}")', "wrap", 0.45)
    if isinstance(node, ast.Name):
        for helper, count in code.functions.items():
            if count == 1 and code.used[helper] == 0 and len(code.functions) in range(2, 12):
                inside = any(getattr(up, "name", "") == helper for up in code.ancestors(node))
                if not inside:
                    yield Rewrite(node, f"{helper}({node.id})", "wrap", 0.5)
