import pytest

from jingu.improver.inspection import capabilities_used, swallowed_error, tree_digest


def skill(body):
    return "def run(x):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def test_the_digest_ignores_comments_layout_and_docstrings_and_nothing_else():
    plain = tree_digest("def run(x):\n    return x + 1, 'a'\n")
    assert plain == tree_digest('\ufeff"""Hi."""\r\ndef run( x ):\r\n\t"Doc"\r\n\treturn ((x+1), u"a") # c')
    others = ["x + 1.0, 'a'", "x + True, 'a'", "1 + x, 'a'", "x + 1, 'b'", "x[1:]", "x[:1]", "None", ""]
    assert len({plain, *(tree_digest(skill(f"return {other}")) for other in others)}) == len(others) + 1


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
