"""A case that no version could ever run is refused, and not stored to lie unproven."""

import pytest

from jingu.platform.errors import Invalid
from jingu.sandbox.signature import read_signature
from jingu.skills.test_cases.case_files import Options, read_cases

SOURCE = """\
from datetime import date, timedelta

def run(day: date, days: int, skip: list[date] | None = None) -> date:
    return day + timedelta(days)
"""
CASE = {"input": {"day": "2026-03-14", "days": 2}, "expected": "2026-03-16"}


def read(text, **options):
    signature = read_signature(SOURCE)
    return read_cases(text.encode(), signature["input"], signature["output"], Options(**options)).cases


async def test_a_date_that_the_skill_could_not_be_given_is_refused(jingu):
    await jingu.publish("later", SOURCE, cases=[CASE])
    for given, where in (({"day": "14/03/2026"}, "input.day"), ({"skip": ["2026-02-30"]}, "input.skip[0]")):
        case = {**CASE, "input": CASE["input"] | given}
        problem = await jingu.post("/skills/later/cases", {"cases": [case]}, status=422)
        assert f"{where} must be a date" in problem["detail"]
    assert len(await jingu.items("/skills/later/cases")) == 1


@pytest.mark.parametrize(
    "text",
    [
        '{"input": {"day": "14/03/2026", "days": 2.0}, "expected": "16 Mar 2026"}',
        '{"day": "2026/03/14", "days": "2", "expected": "2026-03-16", "Remarks": "fine"}',
        '# exported\n{"day": "2026-03-14", "days": 2, "expected": "2026-03-16"}\n// end\n',
        '```json\n[{"day": "2026-03-14", "days": 2, "expected": "2026-03-16"}]\n```\n',
        "```csv\r\nday,days,expected\r\n2026-03-14,2,2026-03-16\r\n```",
        "#,day,days,expected\n1,2026-03-14,2,2026-03-16\n",
    ],
)
def test_exported_and_pasted_cases_are_read_as_meant(text):
    assert repr(read(text)) == repr([CASE])


def test_an_ambiguous_date_in_json_waits_for_the_option():
    text = '# one\n{"day": "2026-01-01", "days": 0, "expected": "2026-01-01"}\n'
    text += '{"day": "01/02/2026", "days": 0, "expected": "2026-02-01"}\n'
    with pytest.raises(Invalid, match=r"Line 3: .*--dates dmy"):
        read(text)
    assert read(text, dates="dmy")[1]["input"]["day"] == "2026-02-01"


def test_an_expected_object_may_have_a_column_for_each_member():
    takes = {"properties": {"doc": {"type": "string"}}, "additionalProperties": False}
    members = {"doc": {"type": "string"}, "total": {"type": "number"}, "due": {"type": "string"}}
    gives = {"type": "object", "properties": members, "required": ["doc", "total"]}
    text = "Doc;expected.doc;Total;Due;raises\na;007;12,5;;\nb;;;;BadAnswer\n"
    assert read_cases(text.encode(), takes, gives).cases == [
        {"input": {"doc": "a"}, "expected": {"doc": "007", "total": 12.5}},
        {"input": {"doc": "b"}, "raises": "BadAnswer"},
    ]
    for text, cause in (("doc,total\na,1", "missing 'doc'"), ("doc,total,expected\na,1,{}", "Line 2")):
        with pytest.raises(Invalid, match=cause):
            read_cases(text.encode(), takes, gives)


def test_labelled_data_may_head_its_answers_as_such_data_does():
    takes = {"properties": {"text": {"type": "string"}}, "additionalProperties": False}
    scored = {"type": "object", "properties": {"label": {"type": "string"}}}
    for gives, expected in (({"type": "string"}, "bug"), (scored, {"label": "bug"})):
        cases = read_cases(b"id,text,Label\n7,It broke,bug\n", takes, gives).cases
        assert cases == [{"input": {"text": "It broke"}, "expected": expected}]
    with pytest.raises(Invalid, match="as 'label' and 'expected'"):
        read_cases(b"text,label,expected\nIt broke,first,bug\n", takes, {})


def test_a_file_named_in_a_table_is_refused_with_the_way_to_add_it():
    signature = read_signature("from pathlib import Path\ndef run(scan: Path) -> int: ...")
    with pytest.raises(Invalid, match="jingu cases add"):
        read_cases(b"scan,expected\nr.png,1\n", signature["input"], signature["output"])
