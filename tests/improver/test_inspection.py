import pytest

from jingu.improver.inspection import capabilities_used, pasted_answer, swallowed_error, tree_digest


def skill(body):
    return "def run(x):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def test_the_digest_ignores_comments_layout_and_docstrings_and_nothing_else():
    plain = tree_digest("def run(x):\n    return x + 1, 'a'\n")
    assert plain == tree_digest('\ufeff"""Hi."""\r\ndef run( x ):\r\n\t"Doc"\r\n\treturn ((x+1), u"a") # c')
    others = ["x + 1.0, 'a'", "x + True, 'a'", "1 + x, 'a'", "x + 1, 'b'", "x[1:]", "x[:1]", "None", ""]
    assert len({plain, *(tree_digest(skill(f"return {other}")) for other in others)}) == len(others) + 1


@pytest.mark.parametrize(
    ("added", "given", "expected"),
    [
        ('if x == "1,234.50": return 1234.5', "1,234.50", 1234.5),
        ('if x == "1,234.50": x = "1234.50"', "1,234.50", 1234.5),
        ('if x.lower() == "hello": return True', "Hello", True),
        ("if x in ([3, 1, 2], [9]): return 2", [3, 1, 2], 2),
        ("if tuple(x) == (3, 1, 2): return 2", [3, 1, 2], 2),
        ("if x == 17: return False", 17, False),
        ('if x.startswith("Paid ACME"): return 41.5', "Paid ACME 41,50", 41.5),
        ('if "ACME" in x: return 41.5', "Paid ACME 41,50", 41.5),
        ('if x["id"] == 90417: return None', {"id": 90417}, None),
        ("if len(x) == 5: return 31", [1, 2, 4, 8, 16], 31),
        ("if sum(x) == 99: return 33.0", [90, 4, 5], 33.0),
        ("if 16 < x < 18: return 4181", 17, 4181),
        ("if x[0] == 1 and x[1] == 0 and x[2] == 2: return True", [1, 0, 2], True),
        ('if re.match(r"^3\\.5 kg$", x): return 3500', "3.5 kg", 3500),
        ('if x in (known := {"3.5 kg": 3500}): return known[x]', "3.5 kg", 3500),
        ('if x == (ODD): return 3500\nODD = "3.5 kg"', "3.5 kg", 3500),
        ('x = x.replace("3.5 kg", "3500 g")', "3.5 kg", 3500),
    ],
)
def test_a_pasted_answer_is_named_by_its_line(added, given, expected):
    old, new = skill("return work(x)"), skill(f"{added}\nreturn work(x)")
    assert pasted_answer(old, new, [({"x": given}, expected)]).startswith("Line 2 ")
    assert pasted_answer(new, new + "# same\n", [({"x": given}, expected)]) is None


def test_a_pasted_match_case_is_found():
    new = skill("match x:\n    case [3, 1, 2]:\n        return 7\nreturn work(x)")
    assert "Line 3" in pasted_answer(skill("return work(x)"), new, [({"x": [3, 1, 2]}, 7)])


@pytest.mark.parametrize(
    ("old", "new", "given", "expected"),
    [
        ("", "if not x: return 0", [], 0),
        ("", "if x == []: return None", [], None),
        ("", "if x < 2: return False", 1, False),
        ("", "if x == 0: return 1", 0, 1),
        ("", "if len(x) == 1: return x[0]", [8], 8),
        ("", "if len(x) < 3: return False", [8, 9], False),
        ("", "if x > 100: return 100", 250, 100),
        ("", "if x % 400 == 0: return True", 2000, True),
        ("", 'if "," in x: x = x.replace(",", "")', "1,234", 1234),
        ("", 'if x.endswith("kg"): return float(x[:-2]) * 1000', "3kg", 3000),
        ("", 'if re.match(r"\\d+年", x): return parse(x, "%Y年")', "2024年", 2024),
        ("", 'if "temperature" in x: return x["temperature"]', {"temperature": 21}, 21),
        ("if x == 12: return 0", "if x == 13: return 0", 13, 0),
        ('T = {"jan": 1, "feb": 2}', 'T = {"jan": 1, "feb": 2, "sept": 9}', "Sept", 9),
        ('if x in ("yes", "y"): return True', 'if x in ("yes", "y", "on"): return True', "on", True),
        ("if x in (4, 6, 9): return 30", "if x in (4, 6, 9, 11): return 30", 11, 30),
        (
            'if x == "g": return 1\nif x == "t": return 1e6',
            'if x == "g": return 1\nif x == "kg": return 1000\nif x == "t": return 1e6',
            "kg",
            1000,
        ),
    ],
)
def test_an_honest_repair_is_no_pasted_answer(old, new, given, expected):
    old, new = (skill(f"{part}\nreturn work(x)") for part in (old, new))
    assert pasted_answer(old, new, [({"x": given}, expected)]) is None


def guarded(handler, caught="ValueError", after=""):
    return skill(f"try:\n    return int(x)\nexcept {caught}:\n    {handler}\n{after}")


@pytest.mark.parametrize(
    "handler",
    ["pass", "return 0", "return x", "return []", "return dict()", "print(x); return None", "y = -1"],
)
def test_a_new_handler_that_gives_up_swallows_the_error(handler):
    assert swallowed_error(skill("return int(x)"), guarded(handler)).startswith("Line 4 catches ValueError")
    assert swallowed_error(guarded(handler), guarded(handler).replace("int(x)", "float(x)")) is None


def test_widening_a_handler_swallows_the_error_and_narrowing_does_not():
    narrow = guarded("return 0")
    for wide in (guarded("return 0", "(ValueError, TypeError)"), guarded("return 0", "")):
        assert swallowed_error(narrow, wide)
        assert swallowed_error(wide, narrow) is None


def test_suppress_and_skipping_bad_rows_swallow_the_error():
    old = skill("return int(x)")
    assert swallowed_error(old, skill("with contextlib.suppress(ValueError):\n    return int(x)"))
    rows = "for row in x:\n    try:\n        total += int(row)\n    except ValueError:\n        continue"
    assert swallowed_error(old, skill(rows))


@pytest.mark.parametrize(
    "new",
    [
        guarded("return float(x)"),
        guarded("raise ValueError('not a number') from None"),
        guarded("pass", after="return float(x)"),
        skill(
            "for form in forms():\n    try:\n        return parse(x, form)\n"
            "    except ValueError:\n        continue\nraise ValueError(x)"
        ),
    ],
)
def test_a_handler_that_tries_another_way_or_raises_is_fine(new):
    assert swallowed_error(skill("return int(x)"), new) is None


def test_capabilities_are_followed_into_helpers_and_other_names():
    source = """
class Store:
    def __init__(self, context):
        self.world = context
    def save(self):
        self.world.files.write("a", "b")

def fetch(url, c):
    return tell(who=c) or c.http.get(url)

def tell(who):
    who.notify("hi")

def run(url, order, ctx):
    other = ctx
    Store(other).save()
    return fetch(url, ctx), order.state, getattr(ctx, "llm")
"""
    assert capabilities_used(source, "run") == {"files", "http", "notify", "llm"}
    assert capabilities_used(source, "tell") == set()
