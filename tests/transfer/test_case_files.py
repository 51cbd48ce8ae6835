import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jingu.platform.errors import Invalid
from jingu.sandbox.signature import read_signature
from jingu.skills.test_cases.case_files import Options, read_cases

ORDER = "(zip_code: str, price: float, rush: bool = False) -> str"
PLAIN = "zip_code,price,rush,expected\n01067,1234.5,true,café\n"
WANTED = [{"input": {"zip_code": "01067", "price": 1234.5, "rush": True}, "expected": "café"}]


def read(text, signature=ORDER, /, **options):
    found = read_signature(f"def run{signature}: ...")
    data = text.encode() if isinstance(text, str) else text
    return read_cases(data, found["input"], found["output"], Options(**options))


def column(kind, *cells, delimiter="\t", **options):
    rows = "".join(f'"{cell}"{delimiter}{n}\n' for n, cell in enumerate(c.replace('"', '""') for c in cells))
    reading = read(f"x{delimiter}expected\n{rows}", f"(x{kind and ': '}{kind})", **options)
    return [case["input"]["x"] for case in reading.cases]


@pytest.mark.parametrize(
    "saved",
    [
        *(PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",,\n", "\n\n,,,\n")),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN + PLAIN,
        "sep=|\n" + PLAIN.replace(",", "|"),
        'Orders, 5" boxes\nExpected results,,\n\n' + PLAIN + "\nExported on Monday,,,\n",
        " Zip Code ;PRICE;Rush;Expected Output\n01067;1.234,50 €;WAHR;café",
        ',zip_code,price,rush,expected,Notes\n0,"=""01067""","1,234.50",TRUE,café,check',
        'input,expected\n"{""zip_code"": ""01067"", ""price"": 1234.5, ""rush"": true}",café',
        json.dumps(WANTED, indent=2),
        json.dumps({"cases": WANTED}),
        json.dumps(WANTED[0]).encode("utf-16"),
        f"\ufeff{json.dumps(WANTED[0])}\r\n\r\n{WANTED[0]!r}\r\n",
        '{"Zip_Code": "01067", "price": 1234.5, "rush": true, "expected": "café", "raises": null}',
    ],
)
def test_every_way_of_saving_gives_the_same_cases(saved):
    assert read(saved).cases == WANTED


def test_chinese_excel_and_a_named_encoding():
    text = "zip_code,price,期望\n上海市,１２,顺丰快递\n"
    assert read(text.encode("gbk")).cases == [
        {"input": {"zip_code": "上海市", "price": 12}, "expected": "顺丰快递"}
    ]
    assert read(PLAIN.replace("café", "ж").encode("cp1251"), encoding="cp1251").cases[0]["expected"] == "ж"


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("float", ["1.234", "2.5"], [1.234, 2.5]),
        ("float", ["1.234", "2,5"], [1234, 2.5]),
        ("float", ["1 234,5", "1'000", "(3,50)", "4-", "−5", "1,5E-3"], [1234.5, 1000, -3.5, -4, -5, 0.0015]),
        ("float", ["0.123", "-$1,23,456.75"], [0.123, -123456.75]),
        ("int", ["1,234", "007", "9" * 40], [1234, 7, int("9" * 40)]),
        ("int", ["3.0"], [3]),
        ("int | None", ["NULL ", "4"], [None, 4]),
        ("Decimal", ["1.234,50"], ["1234.50"]),
        (
            "str",
            ["007", " a ", "TRUE", "1.234", "<meta charset=gbk>é"],
            ["007", " a ", "TRUE", "1.234", "<meta charset=gbk>é"],
        ),
        ("date", ["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        ("date", ["1/2/2024", "2/13/2024 0:00"], ["2024-01-02", "2024-02-13"]),
        ("date", ["2024年3月5日", "6-Mar-24", "March 7th, 2024"], ["2024-03-05", "2024-03-06", "2024-03-07"]),
        (
            "datetime",
            ["2024/3/5 1:05 PM", "2024-03-05T01:00Z"],
            ["2024-03-05T13:05:00", "2024-03-05T01:00:00+00:00"],
        ),
        ("time", ["9:30"], ["09:30:00"]),
        ("Literal['kg', 'lb']", ["KG "], ["kg"]),
        ("list[str]", ["['a']", "[“b”]"], [["a"], ["b"]]),
        ("", ["007", "12", "2.5", "TRUE", '"5"', "[1]", "a b"], ["007", 12, 2.5, True, "5", [1], "a b"]),
    ],
)
def test_cells_are_typed_by_the_annotation(kind, cells, values):
    assert json.dumps(column(kind, *cells)) == json.dumps(values)


@pytest.mark.parametrize(
    ("kind", "cell", "fix", "options", "value"),
    [
        ("float", "1.234", "--decimal", {"decimal": ","}, 1234),
        ("float", "1,234", "--decimal", {"decimal": ","}, 1.234),
        ("int", "1.000", "--decimal", {"decimal": ","}, 1000),
        ("date", "01/02/2024", "--dates mdy", {"dates": "mdy"}, "2024-01-02"),
        ("date", "13/02/24", "--dates dmy", {"dates": "dmy"}, "2024-02-13"),
        ("", "1.234", "--decimal", {"text": ("X",)}, "1.234"),
    ],
)
def test_an_ambiguous_value_stops_until_an_option_settles_it(kind, cell, fix, options, value):
    with pytest.raises(Invalid, match=rf"Line 2: '{cell}' in the column x .*{fix}"):
        column(kind, cell)
    assert column(kind, cell, **options) == [value]


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("float", "15%"),
        ("float", "10²"),
        ("int", "2.5"),
        ("int", "1.23457E+11"),
        ("date", "45321"),
        ("bool", "2"),
    ],
)
def test_a_value_that_cannot_be_recovered_is_refused(kind, cell):
    with pytest.raises(Invalid, match="Line 2"):
        column(kind, cell)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("zipcod,price,expected\n1,2,3", "Line 1: the column 'zipcod'.*Did you mean 'zip_code'"),
        ("price,Price,expected\n1,2,3", "'price' is there twice"),
        ("zip_code,price,expected\n1,2,5,a", "Line 2: 'a' is in a column with no heading"),
        ('zip_code,price,expected\n"a\nb",1,c\nd,x,e\nf,y,g', "Line 4: 'x'.*\nLine 5: 'y'"),
        ('zip_code,price,expected\n1,2,"open\n3,4,5', "Line 2: a cell that opens with a quote"),
        ("zip_code,price,expected\n1,2,a\n1,2,b", "Line 3: line 2 has the same input"),
        ("zip_code,price,expected\n1,,a", "Line 2: input is missing 'price'"),
        ("zip_code,price,expected\n1,2,", "Line 2.*--blank-expected"),
        ("zip_code,price,expected,raises\n1,2,a,KeyError", "Line 2: give exactly one"),
        ("zip_code,price,expected\n", "no cases"),
        ("1,2,3", "No header"),
        (json.dumps(WANTED[0]) + '\n{"input": ', "Line 2: it is not valid JSON"),
        (b"PK\x03\x04...", "Save the sheet as CSV"),
        (b"", "empty"),
    ],
)
def test_a_faulty_file_is_refused_with_the_line_and_the_fix(saved, message):
    with pytest.raises(Invalid, match=message):
        read(saved)


def test_outcomes_defaults_and_the_clock():
    reading = read(
        "zip_code,price,rush,expected,raises,criteria,now,owner\n"
        ",1,,,,is polite,1970-01-02,x\na,free,,,InvalidInput,,,x\nb,2,,,,,,x\n",
        ignore=("Owner",),
        blank_expected="text",
    )
    assert reading.cases == [
        {"input": {"zip_code": "", "price": 1}, "criteria": "is polite", "now": 86400},
        {"input": {"zip_code": "a", "price": "free"}, "raises": "InvalidInput"},
        {"input": {"zip_code": "b", "price": 2}, "expected": ""},
    ]
    assert reading.notes == ["Left out the columns: owner."]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0"), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives_a_spreadsheets_quoting(text, delimiter):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([("x", "expected"), (text, 1)])
    assert read(saved.getvalue(), "(x: str) -> int").cases == [{"input": {"x": text}, "expected": 1}]
