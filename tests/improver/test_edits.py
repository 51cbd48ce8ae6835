import ast
import warnings

import pytest

from jingu.improver.edits import DOUBTFUL, Hints, propose_edits


def skill(body):
    return "def run(a, b, items):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def results(source, **hints):
    return {edit.splice.apply(source): edit for edit in propose_edits(source, hints=Hints(**hints))}


LOOP = "total = 0\nfor item in items:\n"


@pytest.mark.parametrize(
    ("slip", "mended"),
    [
        ("return a < b  # why", "return a <= b  # why"),
        ("return a+b", "return a-b"),
        ("return a + b / 2", "return (a + b) / 2"),
        ("return items[a * b] ** 2", "return items[a + b] ** 2"),
        ("return -(a * b)", "return -(a + b)"),
        ("return a * len(items)", "return a * (len(items) - 1)"),
        ("return a and b", "return a or b"),
        ("return a == 'x' or 'y'", "return a in ('x', 'y')"),
        ("return 1 if a else 2", "return 1 if not a else 2"),
        ("return a * 10", "return a * 100"),
        ("return a - a", "return a - b"),
        ("return min(a, b)", "return max(a, b)"),
        ("return a.lower()", "return a.upper()"),
        ("return a.lower", "return a.lower()"),
        ("return divmod(a, b)", "return divmod(b, a)"),
        ("return items[:a]", "return items[a:]"),
        ("return list(range(a))", "return list(range(a + 1))"),
        ("return sorted(items)", "return sorted(items, reverse=True)"),
        ("return a - b", "return abs(a - b)"),
        ("return (a + b)", "return ((a + b).strip())"),
        ("return abs(a - b) * 2", "return (a - b) * 2"),
        ("return float(a)", 'return float(a.replace(",", ""))'),
        ("return sum(x for x in items if x)", "return sum(x for x in items)"),
        ("return sum(x for x in items)", "return sum(set((x for x in items)))"),
        ('return a.strftime("%Y-%M")', 'return a.strftime("%Y-%m")'),
        ("return f'{a:.1f} é {a + b}'", "return f'{a:.2f} é {a + b}'"),
        ("return f'{a:.1f} é {a + b}'", "return f'{a:.1f} é {a - b}'"),
        ("return ('金箍🙂', a < b)", "return ('金箍🙂', a > b)"),
        ("return (a  # + first\n  + b)", "return (a  # + first\n  - b)"),
        ("a.strip()\nreturn a", "a = a.strip()\nreturn a"),
        ("a += 1\nreturn a", "return a"),
        (LOOP + "    total = item\nreturn total", LOOP + "    total += item\nreturn total"),
        (LOOP + "    total += item\n    return total", LOOP + "    total += item\nreturn total"),
        (LOOP + "    if item:\n        break", LOOP + "    if item:\n        continue"),
        ("for item in items:\n    total = 0\n    total += item", LOOP + "    total += item"),
        ("while a < b:\n    items.pop()", "while a < b:\n    items.pop()\n    a += 1"),
        ("total = a + b", "total = a + b\nreturn total"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [str, lambda s: "\ufeff" + s.replace("\n", "\r\n"), lambda s: s.replace("    ", "\t")],
    ids=["plain", "bom-crlf", "tabs"],
)
def test_a_common_slip_is_mended_and_the_rest_of_the_text_is_kept(slip, mended, layout):
    assert results(layout(skill(slip)))[layout(skill(mended))].plausibility >= DOUBTFUL


AWKWARD = '''\
"""Module notes: 1 + 1."""
import math, re
from typing import Any
RATES = {"é": 1.5, "元": -2, **{"x": 1}}

def helper(x: int = 3 + 4, *rest, **more) -> list[int]:
    return [*rest, x][::2], {y for y in rest if(y)}, 1 .real

class Box:
    size: int = 2
    def grow(self, by): self.size += by; return self.size

def run(text: str, rows: list[Any], ctx) -> dict:
    """Adds 1 < 2."""
    total: float = 0
    seen = set()
    for i, row in enumerate(rows):  # 注释
        if (n := row["n"]) is not None and not(n<0)or i in(1,2):
            total += -n ** 2 * (RATES.get(row['unit'], 1)
                                # a + comment
                                - 1)
        elif row: continue
        elif i:
            break
        else:
            note = """two
            lines"""
            ctx.notify("low " + str(total - 1))
        while total > 9: total //= 2
    else:
        i = 0
    match text.split():
        case ["a", 1] | [-1]:
            return 1, 2
        case [word] if word > "b":
            del rows[0]
    try:
        value = float(text) if text else math.floor(total) \\
            + 1
    except ValueError as error:
        raise ValueError("bad") from error
    state = ctx.state
    state.set("total", total + 1)
    label = (f"{total:.2f} {row['n']!r:>{i}} {value=}"
             f'{text.strip()} {i + 1}' "tail")
    return {"a": sorted(rows, key=lambda r: r["n"])[1:-1], "b": re.findall(r"\\d+\\.", text), "c": (text
        .strip()
        .lower()), "d": f"""{i}
        {total + 1}""", "e": any(x<1for x in seen), "f": "\\d"}
'''


def test_every_edit_of_awkward_code_compiles_differs_and_spares_what_is_off_limits():
    edits = propose_edits(AWKWARD, hints=Hints(keys=("count", "it's"), values=(0, "x\n", [])))
    texts = [edit.splice.apply(AWKWARD) for edit in edits]
    assert len(set(texts) - {AWKWARD}) == len(edits) > 1000
    weights = [edit.plausibility for edit in edits]
    assert weights == sorted(weights, reverse=True)
    assert 0 < weights[-1] < weights[0] <= 1
    spared = [
        '"""Module notes: 1 + 1."""\nimport math, re\nfrom typing import Any',
        "def helper(x: int = 3 + 4, *rest, **more) -> list[int]:",
        'def run(text: str, rows: list[Any], ctx) -> dict:\n    """Adds 1 < 2."""',
        "total: float =",
        'ctx.notify("low " + str(total - 1))',
        'state.set("total", total + 1)',
    ]
    with warnings.catch_warnings(action="ignore"):
        for edit, text in zip(edits, texts, strict=True):
            compile(text, edit.summary, "exec")
            assert all(part in text for part in spared), edit


def test_an_edit_says_what_it_does_and_where():
    edit = results(skill("pass\nreturn a < b"))[skill("pass\nreturn a <= b")]
    assert (edit.line, edit.kind, edit.summary) == (3, "comparison", "`<` becomes `<=`")


def test_a_renamed_field_is_renamed_everywhere_by_the_best_edit():
    source = (
        "def run(ctx):\n"
        "    data = ctx.http.get('https://example.org')\n"
        "    if 'temp' in data:\n"
        "        ctx.notify('temp')\n"
        "        return {'temp': data['temp'], 'feels': data.get('temp')}\n"
    )
    best = propose_edits(source, hints=Hints(keys=("wind", "temperature", "city")))[0]
    mended = best.splice.apply(source)
    assert mended.count("'temperature'") == 3
    assert "notify('temp')" in mended
    assert "{'temp':" in mended


@pytest.mark.parametrize(
    ("slip", "edited"),
    [
        ("return a + b", "return a"),
        ("return a - b + b", "return a - a + b"),
        ("return a * 40", "return a * 7"),
        ("if a < 0:\n    raise ValueError\nreturn a", "return a"),
    ],
)
def test_an_edit_that_would_pass_only_by_luck_is_doubtful(slip, edited):
    assert results(skill(slip))[skill(edited)].plausibility < DOUBTFUL


def test_a_number_in_the_description_is_tried():
    assert skill("return a * 37") in results(skill("return a * 12"), description="Charges 37 a day.")


def test_a_long_source_is_searched_around_the_failing_line():
    source = skill("\n".join(f"a = a + b * {i}" for i in range(11_000)))
    edits = propose_edits(source, hints=Hints(line=9000), limit=500)
    assert len(edits) == 500
    assert all(abs(edit.line - 9000) < 100 for edit in edits)


@pytest.mark.parametrize("source", ["", "def run(:", "x = '\0'", "x = " + "(" * 500])
def test_text_with_nothing_to_edit_has_no_edits(source):
    assert propose_edits(source) == []


def test_a_very_deep_expression_is_searched():
    source = skill("return " + " + ".join(["a"] * 600))
    edits = propose_edits(source, limit=20)
    assert len(edits) == 20
    ast.parse(edits[0].splice.apply(source))


@pytest.mark.parametrize("table", ["""{"on": 1, 'off': 0, "offline": -1}""", "{1: 'a', 2: 'b', 3: 'c'}"])
def test_no_edit_gives_two_entries_of_a_table_the_same_key(table):
    changed = 0
    for source in results(skill(f"return {table}[a]"), keys=("on", "off"), values=("off", 2)):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Dict):
                keys = [ast.dump(key) for key in node.keys]
                assert len(set(keys)) == len(keys), source
                changed += table not in source
    assert changed
