"""How a model's reply becomes new files, and what it is shown of a long page."""

import codecs

import pytest

from jingu.improver.repairer.layout import as_saved
from jingu.improver.repairer.patches import apply_reply, summary_of
from jingu.judge.excerpts import Clues, excerpt, values_in
from jingu.platform.errors import Invalid
from jingu.reports.cards import short_diff
from jingu.skills.execution.comparison import unified_diff
from tests.improver.scripts import edit
from tests.standins import bookshop

MAIN = """\
from lib.units import scale


def run(n):
    return scale(n)  # in grams


if __name__ == '__main__':
    print(run(1))
"""
UNITS = '''\
# Copyright the author.
FACTORS = {'kg': 1000,
           'g':  1}


def scale(n):
    """Kilograms to grams."""
    unit = 'kg'   # always

    # The table has the factor.
    return n + FACTORS[unit]
'''
SOURCES = {"main.py": MAIN, "lib/units.py": UNITS}
FIXED = {"lib/units.py": UNITS.replace("n +", "n *")}
FUNCTION = 'def scale(n):\n    unit = "kg"\n    return n * FACTORS[unit]\n'
REPLIES = {
    "an edit": (edit("lib/units.py", "    return n + FACTORS[unit]", "    return n * FACTORS[unit]"), FIXED),
    "indented otherwise": (
        edit("**units.py**", "return n + FACTORS[unit]", "return n * FACTORS[unit]"),
        FIXED,
    ),
    "part of a line, in CRLF": (edit("```python", "n + F", "n * F").replace("\n", "\r\n"), FIXED),
    "a function": (f"Wrong sign.\n```python\n{FUNCTION}```\n", FIXED),
    "a reformatted file": (
        f'lib/units.py\n```python\nFACTORS = {{\n    "kg": 1000,\n    "g": 1,\n}}\n{FUNCTION}```',
        FIXED,
    ),
    "a file without its main block": (
        "```python\nfrom lib.units import scale\ndef run(n):\n    n = abs(n)\n    return scale(n)\n```",
        {"main.py": MAIN.replace("    return", "    n = abs(n)\n    return")},
    ),
    "a new file": (edit("data/more.txt", "", "a\nb"), {"data/more.txt": "a\nb\n"}),
    "no code": ("I cannot tell.", {}),
}


@pytest.mark.parametrize(("reply", "files"), REPLIES.values(), ids=REPLIES)
def test_every_form_of_reply_keeps_the_authors_comments_and_layout(reply, files):
    assert apply_reply(reply, SOURCES, list(SOURCES), "run") == files


def test_an_edit_that_does_not_fit_says_why():
    assert summary_of(edit("main.py", "a", "b", "Wrong sign.")) == "Wrong sign."
    for reply, problem in (
        (edit("main.py", "return 7", "return 8"), "is not in main.py"),
        (edit("lib/units.py", "FACTORS", "SIZES"), "matches 2 places"),
        (edit("", "scale", "grams"), "one of these paths"),
        (edit("main.py", "a", "b").partition(">>>")[0], "lacks its line"),
    ):
        with pytest.raises(Invalid, match=problem):
            apply_reply(reply, SOURCES, list(SOURCES), "run")


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "cp1252")],
)
def test_an_edited_file_is_saved_as_its_author_saved_it(bom, encoding):
    old = bom + "# café\r\na = 1\r\nb = 2\nc = 3".encode(encoding)
    saved = as_saved(old, "# café\na = 9\nb = 2\nc = 3", "x.py")
    assert saved == bom + "# café\r\na = 9\r\nb = 2\nc = 3".encode(encoding)


def test_changed_markup_is_found_though_no_word_of_the_code_or_the_old_answer_is_left():
    old, new = bookshop.page(), bookshop.page(1, redesigned=True)
    new = new.replace("article", "section").replace('"book"', '"tile"').replace("The ", "A ")
    answer, terms = values_in(bookshop.cheapest()), "article.book span.price title"
    around = excerpt(old, Clues(answer, terms), 3000)
    shown = excerpt(new, Clues(answer, terms, old, around), 6000)
    assert any(f"${book['price']:.2f}" in around for book in bookshop.cheapest())
    assert "margin:" not in shown
    assert ('<section class="tile"' in shown, "offer__amount" in shown, len(shown) < 7000) == (True,) * 3


def test_a_card_names_each_changed_file_and_stays_short():
    diff = unified_diff("-- a\nb\n", "++ b/c\nb\n", names=("a/q.sql", "b/q.sql"))
    diff += "".join(unified_diff("", "x\n" * 46, names=("/dev/null", f"b/{n}.py")) for n in range(4))
    lines = short_diff(diff + "Locked versions:\n+numpy==2\n", named=True).split("\n")
    assert lines[:5] == ["q.sql:", "--- a", "+++ b/c", " b", "0.py:"]
    assert lines[-2:] == ["… and 52 more lines", "… and 2 more files: 2.py, 3.py"]
