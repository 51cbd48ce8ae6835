import copy
import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jingu.improver.probes import derive_inputs


def derived(*samples):
    values = [probe["x"] for probe in derive_inputs([{"x": sample} for sample in samples])]
    assert len(values) >= 8
    return values


def test_probes_are_new_distinct_repeatable_and_small_first():
    inputs = [{"items": [3, 1, 2], "name": "tea"}, {"items": [10, 4], "name": "green tea"}]
    kept = copy.deepcopy(inputs)
    probes = derive_inputs(inputs, limit=50)
    texts = [json.dumps(probe) for probe in probes]
    assert len(set(texts) - set(map(json.dumps, inputs))) == 50
    assert texts == sorted(texts, key=len)
    assert probes == derive_inputs(inputs[::-1], limit=50) != derive_inputs(inputs, limit=50, seed=1)
    assert inputs == kept


def test_numbers_keep_their_type_sign_and_rough_range():
    assert all(type(n) is int and 0 < n <= 130 for n in derived(1, 40, 100))
    assert any(n < 0 for n in derived(-5, 40))
    assert all(type(n) is float and n == round(n, 2) for n in derived(1.25, 19.99))


def test_lists_keep_order_uniqueness_and_content_only_if_all_samples_do():
    assert all(items and items == sorted(set(items)) for items in derived([1, 4, 9], [2, 3]))
    loose = derived([4, 1, 1], [], [2, 3])
    assert any(items != sorted(items) for items in loose)
    assert any(len(set(items)) < len(items) for items in loose)


def test_rows_and_records_keep_their_form():
    for rows in derived([["tea", 3], ["rice", 12]], [["salt", 1]]):
        assert all([type(cell) for cell in row] == [str, int] for row in rows)
    for rows in derived([{"item": "tea", "price": 3.5}, {"item": "rice", "price": 1.25, "note": "x"}]):
        assert all({"item", "price"} <= set(row) <= {"item", "price", "note"} for row in rows)
    for grid in derived([[1, 2], [3, 4]], [[5, 1, 2], [0, 2, 7], [3, 3, 1]]):
        assert {len(row) for row in grid} == {len(grid)}


@pytest.mark.parametrize(
    ("form", "samples"),
    [
        ("%Y-%m-%d", ["2024-02-29"]),
        ("%d/%m/%Y %H:%M", ["31/01/2023 09:30", "05/11/1999 23:59"]),
        ("%Y年%m月%d日", ["2024年3月5日", "2023年12月31日"]),
    ],
)
def test_dates_stay_real(form, samples):
    assert len({datetime.strptime(text, form) for text in derived(*samples)}) >= 8


def test_texts_keep_their_alphabet_and_balance():
    assert set("".join(derived("0110", "1", "10101"))) == {"0", "1"}
    for text in derived("(()())", "()", "((()))()"):
        while "()" in text:
            text = text.replace("()", "")
        assert not text


def test_relations_between_parameters_hold():
    inputs = [{"a": [1, 5, 2], "b": [4, 4, 0], "k": 2}, {"a": [7, 3], "b": [9, 1], "k": 0}]
    probes = derive_inputs(inputs)
    assert all(p["k"] < len(p["a"]) == len(p["b"]) for p in probes)
    assert len({len(p["a"]) for p in probes}) > 2


def test_a_huge_sample_gives_small_probes():
    probes = derive_inputs([{"rows": [{"id": i, "text": f"row {i}"} for i in range(20_000)]}])
    assert len(probes[0]["rows"]) <= 6


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), values), max_size=4))
def test_any_inputs_give_probes_of_the_types_seen(inputs):
    seen = {(name, type(value)) for sample in inputs for name, value in sample.items()}
    for probe in derive_inputs(inputs, limit=15):
        json.dumps(probe, allow_nan=False)
        assert {(name, type(value)) for name, value in probe.items()} <= seen
