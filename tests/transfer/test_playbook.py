import pytest
from hypothesis import given
from hypothesis import strategies as st

from jingu.skills.playbook import allowed_tools, body, describe, front_matter, split


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Plain words.", "Plain words."),
        ("Use when: the user asks: twice", "Use when: the user asks: twice"),
        (">\n  Folded\n  lines.", "Folded lines."),
        ("|-\n  Literal\n  ---\n  lines.", "Literal\n---\nlines."),
        ("\n  Indented, with a colon: here\n  and more.", "Indented, with a colon: here and more."),
        (">\n\tWith\n\ttabs.", "With tabs."),
        ("Wraps\nwithout indent.", "Wraps without indent."),
        ("[Beta]", "[Beta]"),
        ("[Beta] Converts files", "[Beta] Converts files"),
        ("{{PLACEHOLDER}}", "{{PLACEHOLDER}}"),
        ("*Bold* start", "*Bold* start"),
        ("Closes ticket #12 quickly", "Closes ticket #12 quickly"),
        ("Words. # a comment", "Words."),
        ('"Say "hi" first"', 'Say "hi" first'),
        ("'It's fine'", "It's fine"),
        ('"\\ud83d\\ude00 ok"', "😀 ok"),
        ("2026-13-45", "2026-13-45"),
        ("处理文档：合并", "处理文档：合并"),
        ("long " * 1000, ("long " * 1000).strip()),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_descriptions_are_read_as_meant(written, meant):
    text = f"---\nname: x\ndescription: {written}\nlicense: MIT\n---\nBody\n"
    assert describe(text) == meant
    assert front_matter(text)["license"] == "MIT"
    assert body(text) == "Body"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\nname: x\r\ndescription: D\r\n---\r\nBody\r\n",
        "\n\n---  \nname: x\ndescription: D\n--- \n\nBody",
        "<!-- a licence -->\n---\nname: x\ndescription: D\n---\nBody",
        "---\nName: x\nDescription: D\n...\nBody",
        "---\nname:x\ndescription：D\n---\nBody",
        "---\n  name: x\n  description: D\n---\nBody",
        "---\nname: x\ndescription: D\n\nBody",
        "---\nname:\xa0x\ndescription:\xa0>-\n\xa0\xa0D\n---\nBody",
        "---\nname: x\na stray line\ndescription: D\n---\nBody",
        '---\n{"name": "x",\n"description": "D"}\n---\nBody',
    ],
)
def test_front_matter_is_found_however_it_was_typed(text):
    assert (front_matter(text), body(text)) == ({"name": "x", "description": "D"}, "Body")


def test_unknown_keys_keep_their_spelling_even_beside_a_broken_line():
    keys = "version: 1.10\nday: 2026-01-02\nok: no\ntags: [a, b]\nmeta: {k: v}\nhooks:\n  pre:\n    - go\n"
    meant = {"version": "1.10", "day": "2026-01-02", "ok": "no", "tags": ["a", "b"], "meta": {"k": "v"}}
    meant["hooks"] = {"pre": ["go"]}
    assert front_matter(f"---\n{keys}---\n") == meant
    assert front_matter(f"---\nhint: [a] [b]\n{keys}---\n") == {"hint": "[a] [b]", **meant}


def test_rules_in_the_body_are_not_fences():
    assert body("---\nname: x\n---\nOne\n\n---\nname: y\n---\nTwo") == "One\n\n---\nname: y\n---\nTwo"
    ruled = "---\n# Title\n\nSome prose here.\n---\nMore"
    assert (front_matter(ruled), body(ruled), describe(ruled)) == ({}, ruled, "Some prose here.")


@pytest.mark.parametrize(
    "written",
    [
        "Read Bash(git add:*)",
        "Read, Bash(git add:*)",
        "[Read, Bash(git add:*)]",
        "\n- Read\n- Bash(git add:*)",
    ],
)
def test_allowed_tools_in_every_form(written):
    assert allowed_tools(front_matter(f"---\nallowed-tools: {written}\n---\n")) == ["Read", "Bash(git add:*)"]


def test_aliases_work_but_cannot_blow_up():
    assert front_matter("---\na: &x [1]\nb: *x\n---\n")["b"] == ["1"]
    levels = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(15))
    for keys in (f"k0: &k0 [lol]\n{levels}", "a: &a [*a]\n", f"a: {'[' * 600}\n"):
        fields = front_matter(f"---\ndescription: D\n{keys}---\n")
        assert fields["description"] == "D" and len(repr(fields)) < 5000


def test_many_small_bombs_are_bounded_too():
    bomb = (
        "[&a [x, x, x, x], &b [*a, *a, *a, *a], &c [*b, *b, *b, *b], &d [*c, *c, *c, *c], [*d, *d, *d, *d]]"
    )
    text = "---\n" + "".join(f"k{n}: {bomb}\n" for n in range(20)) + "---\n"
    assert len(repr(front_matter(text))) < 2 * len(text)


def test_tags_construct_nothing():
    assert front_matter("---\na: !!python/object/apply:os.getcwd []\n---\n") == {"a": []}


@given(st.lists(st.sampled_from([*"\n\n:[]{}\"'#&*!|>- \t\\", "---\n", "name", "description: ", "é", "\0"])))
def test_no_text_is_refused_or_lost(pieces):
    text = "---\n" + "".join(pieces)
    assert isinstance(describe(text), str)
    assert split(text).head + split(text).rest == text
