import json

import pytest

from jingu.sandbox.compare import raised, same
from jingu.sandbox.signature import mismatch, narrows, read_signature
from jingu.sandbox.source import parse, tidy
from jingu.sandbox.types import Failure, Refused

TYPES = """
from typing import Optional as Maybe
class Colour(Enum):
    RED = "red"
    BLUE = "blue"
@dataclass
class Node:
    name: str
    children: list["Node"] = field(default_factory=list)
class Row(TypedDict):
    id: int
    note: NotRequired[str]
class Point(NamedTuple):
    x: int
    y: int = 0
Ids = list[int]
"""


def signature(parameters):
    return read_signature(f"{TYPES}\ndef run({parameters}): ...", None)


@pytest.mark.parametrize(
    ("a", "b", "agree"),
    [
        (1, 1.0, True),
        (1e12, 1e12 + 1, True),
        (0.0, 1e-7, True),
        (0.1, 0.1001, False),
        (10**12, 10**12 + 1, False),
        (True, 1, False),
        (1.0, True, False),
        (10**400, 1.0, False),
        ("1.0", 1.0, False),
        ({"a": [1, None]}, {"a": [1.0, None]}, True),
        ({"a": None}, {}, False),
        ([1], [1, 1], False),
        ([], {}, False),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_values_agree_by_json_rules(a, b, agree):
    assert same(a, b) is same(b, a) is agree


def test_an_expected_error_names_a_type_and_perhaps_part_of_the_message():
    fault = Failure("caller", "ValueError", "bad: too small")
    assert raised(fault, "ValueError") and raised(fault, "ValueError: bad: too")
    assert not raised(fault, "TypeError") and not raised(fault, "ValueError: large")


def test_tidying_keeps_tabs_and_drops_marks():
    assert tidy("\ufeffa\r\n\tb\rc") == "a\n\tb\nc"


@pytest.mark.parametrize("second", ["def (", "'\0'", "'\ud800'", "1" + "+1" * 900, "(" * 900], ids=range(5))
def test_text_that_is_not_python_is_refused_with_its_line(second):
    with pytest.raises(Refused, match=r"^line 2: ") as refused:
        parse(f"x = 1\n{second}\n")
    assert refused.value.line == 2


def test_a_doubtful_escape_raises_no_warning():
    assert parse("x = '\\d'").body[0].value.value == "\\d"


def test_the_entry_is_run_or_the_only_public_function():
    assert read_signature("def a(): ...\ndef run(): ...", None)["entry"] == "run"
    assert read_signature("def _a(): ...\ndef b(): ...", None)["entry"] == "b"
    for entry in (None, "c"):
        with pytest.raises(Refused, match="a, b"):
            read_signature("def a(): ...\ndef b(): ...", entry)


def test_a_signature_is_json_and_leaves_ctx_out():
    found = read_signature("def run(a: int, /, ctx, *, b=(1, 2), c=b'', **d: str) -> bool:\n 'Doc.'", None)
    assert json.loads(json.dumps(found)) == found
    assert found == {
        "entry": "run",
        "doc": "Doc.",
        "ctx": True,
        "output": {"type": "boolean"},
        "input": {
            "type": "object",
            "properties": {"a": {"type": "integer"}, "b": {"default": [1, 2]}, "c": {}},
            "required": ["a"],
            "additionalProperties": {"type": "string"},
        },
    }


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        ("int", 1, True),
        ("float", 1, "1"),
        ("int = None", None, 1.5),
        ("Maybe[str]", None, 1),
        ("'typing.List[int] | None'", [1], ["1"]),
        ("Literal[1, 'a']", "a", True),
        ("Annotated[int, 'a count']", 1, "1"),
        ("tuple[int, str]", [1, "a"], [1]),
        ("Tuple[int, ...]", [1, 2, 3], [1, "a"]),
        ("set[str]", ["a"], "a"),
        ("dict[int, float]", {"1": 2}, {"1": None}),
        ("datetime.date", "2030-01-01", 20300101),
        ("Decimal", 1.5, None),
        ("Colour", "red", "green"),
        ("Node", {"name": "a", "children": [{"name": "b"}]}, {"children": []}),
        ("Row", {"id": 1}, {"note": "a"}),
        ("Point", [1], {"y": 1}),
        ("Ids", [1], [None]),
    ],
)
def test_annotations_sort_good_values_from_bad(annotation, good, bad):
    schema = signature(f"x: {annotation}")["input"]
    assert mismatch(schema, {"x": good}) is None
    assert mismatch(schema, {"x": bad}).startswith("input.x")


@pytest.mark.parametrize("annotation", ["Any", "np.ndarray", "'not python!'", "5", "int | Unknown"])
def test_unknown_annotations_accept_anything(annotation):
    assert signature(f"x: {annotation}")["input"]["properties"] == {"x": {}}


@pytest.mark.parametrize(
    ("value", "sentence"),
    [
        ({}, "input is missing 'rows' (a list)"),
        ({"Rowz": []}, "input has an unknown name 'Rowz'; did you mean 'rows'?"),
        ({"rows": [{"id": "7"}]}, "input.rows[0].id must be an integer, but got text ('7')"),
        ({"rows": 10**5000}, "input.rows must be a list, but got an integer (a very large one)"),
        ([], "input must be an object, but got a list"),
    ],
    ids=range(5),
)
def test_a_mismatch_says_where_what_was_wanted_and_what_came(value, sentence):
    assert mismatch(signature("rows: list[Row]")["input"], value) == sentence


def test_aliases_that_double_at_each_step_give_a_bounded_schema():
    aliases = "".join(f"A{n + 1} = tuple[A{n}, A{n}, A{n}]\n" for n in range(40))
    parameters = ", ".join(f"x{n}: A40" for n in range(300))
    assert len(json.dumps(read_signature(f"A0 = int\n{aliases}def run({parameters}): ...", None))) < 1 << 20


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("a: int", "a: float"),
        ("a: int", "a"),
        ("a", "a=1"),
        ("a", "a, b=1"),
        ("a", "a, **rest"),
        ("a: int", "a: int | None"),
        ("a: list[int]", "a: list"),
        ("a: tuple[int, int]", "a: list[int]"),
        ("a: Literal['x']", "a: Literal['x', 'y']"),
        ("a: date", "a: str"),
        ("a: Row", "a: dict"),
    ],
)
def test_a_signature_may_widen_but_not_narrow(narrow, wide):
    narrow, wide = signature(narrow), signature(wide)
    assert narrows(narrow, wide) is narrows(narrow, narrow) is narrows(wide, wide) is None
    assert narrows(wide, narrow).startswith("input")
