import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jingu.platform.models import estimate_tokens, read_code, read_json

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
CODE = "import re\n\n\ndef add(a, b):\n    return a + b\n"
BROKEN = "def add(a, b):\n    total = a\n    return total +\n"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('Sure! Here it is: {"ok": true}. Anything else?', {"ok": True}),
        ('\ufeff```json\r\n{"a": [1, 2,],}\r\n```', {"a": [1, 2]}),
        ("{'ok': False, 'why': None, 'pair': (1, 2)}", {"ok": False, "why": None, "pair": [1, 2]}),
        ("{'why': 'it's wrong', ok: 0} ", {"why": "it's wrong", "ok": 0}),
        ('{"why": "it said "no" twice", // a note\n "ok": 1}', {"why": 'it said "no" twice', "ok": 1}),
        ('{"a": "x"\n "b": "two\nlines \\d"}', {"a": "x", "b": "two\nlines \\d"}),
        ("{“理由”：“不对”，“ok”：0}", {"理由": "不对", "ok": 0}),
        ('For {x} the form is {"ok": 0}, so: {"ok": 1} and not {}', {"ok": 1}),
        ('```json\n{"ok": 1}\n```\nThe input was {"n": 3}.', {"ok": 1}),
        ('<think>{"ok": 1}?</think>{"ok": 0}', {"ok": 0}),
        ('[{"ok": 1}]', {"ok": 1}),
        ('{"ok": 0, "why": "it was cut o', {"ok": 0, "why": "it was cut o"}),
        ('{"why": "fine", "score": 0', {"why": "fine"}),
        ('{"a": {"b": [1, 2], "c', {"a": {"b": [1, 2]}}),
        ('{"a": {"ok": 1}, "b": unquoted}', {"a": {"ok": 1}, "b": "unquoted"}),
        ('<think>perhaps {"ok": 1}', None),
        ('{"n": NaN}', None),
        ("No JSON {here", None),
        ("", None),
    ],
)
def test_json_is_read_from_untidy_replies(reply, expected):
    assert read_json(reply) == expected


@given(st.dictionaries(st.text(), VALUES), st.booleans(), st.sampled_from([None, 2]))
def test_valid_json_is_read_exactly(value, ascii_only, indent):
    text = json.dumps(value, ensure_ascii=ascii_only, indent=indent)
    assert read_json(f"Here:\n```json\n{text}\n```\nDone.") == value
    for end in range(0, len(text), 7):
        assert isinstance(read_json(text[:end]), dict | None)


@pytest.mark.parametrize("junk", ["{", '{"a":', '{"a":[', "{'", '{"a":"" ', "{/*", "def f(:\n", "```", "9"])
def test_a_model_that_repeats_itself_gives_nothing_that_cannot_be_stored(junk):
    text = '{"n": ' + junk * 6000 + " "
    json.dumps([read_json(text), read_code(text)], allow_nan=False)


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"```\n{CODE}```",
        f"Here it is: ```python\n{CODE}```\nIt adds.".replace("\n", "\r\n"),
        f"~~~py\n{CODE}~~~",
        f"```python\n{CODE}",
        f"```python\n{CODE.rstrip()}```",
        f"```python\n{CODE}\nThis fixes it, I hope.",
        f"Was:\n```python\ndef add(a, b): pass\n```\nNow:\n```python\n{CODE}```\n```\nadd(1, 2)\n```",
        f"```python\n{CODE}```\nOr:\n```python\n{BROKEN}```",
        f"The sign's wrong.\n\n{CODE}\nIt's right now.\n- It adds (as asked).",
        "1. Use this:\n    ```python\n" + "".join(f"    {line}\n" for line in CODE.splitlines()) + "    ```",
        f"<think>```python\ndef add(): pass\n```</think>\n{CODE}",
    ],
)
@pytest.mark.parametrize("entry", ["add", ""])
def test_code_is_read_from_untidy_replies(reply, entry):
    assert read_code(reply, entry) == CODE


@pytest.mark.parametrize("wrap", ["{}", "```python\n{}```"])
@pytest.mark.parametrize(
    "source",
    [
        'def add(text):\n    """Strips this:\n\n    ```\n    x\n    ```\n    """\n    return text\n',
        'FENCE = "```"\n\n\ndef add(text):\n    return "\\d" + FENCE\n',
        BROKEN,
        f"{CODE}\n\ndef helper(:\n    pass\n",
        f"def helper(:\n    pass\n\n\n{CODE}",
    ],
)
def test_code_is_never_trimmed_to_make_it_parse(wrap, source):
    assert read_code(wrap.format(source), "add") == source


@pytest.mark.parametrize("reply", ["", "Sorry", "I cannot fix add().", '```json\n{"a": 1}\n```'])
def test_a_reply_without_code_gives_none(reply):
    assert read_code(reply, "add") is None and read_code(reply) is None


def test_chinese_counts_for_more_tokens_than_english_of_its_length():
    assert [estimate_tokens(text) for text in ("", "abcdefgh", "今天天气怎么样呢", "\ud800")] == [0, 2, 8, 1]
