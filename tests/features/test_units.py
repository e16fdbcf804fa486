"""A number with something beside it is that number, or empty, and the user is told which."""

import numpy as np
import pandas as pd
import pytest

from raoloss.features.schema import infer_schema
from raoloss.stored.first_schema import stored_schema
from raoloss.stored.models import CONVERSIONS

NAN = float("nan")
BARE = [str(number) for number in range(50, 70)] * 2


def read(training, cells=None):
    schema = infer_schema(pd.DataFrame({"x": training}))
    values, notes = schema.read(pd.DataFrame({"x": training if cells is None else cells}))
    return values["x"].tolist(), " ".join(notes.values())


@pytest.mark.parametrize(
    ("cell", "value"),
    [("84k", 84e3), ("1.2M", 1.2e6), ("$3m", 3e6), ("2 k€", 2e3), ("<0.5", NAN), ("83 g", NAN), ("5m", NAN)],
)
def test_an_odd_cell_among_plain_numbers(cell, value):
    for values, notes in (read([cell, *BARE]), read(BARE, [cell, *BARE])):
        np.testing.assert_array_equal(values[:2], [value, 50])
        assert repr(cell) in notes


@pytest.mark.parametrize(("unit", "other"), [("kg", "83 g"), ("MW", "83 mW"), ("€", "$83")])
def test_a_cell_in_another_unit_is_empty(unit, other):
    values, notes = read([other, *(f"{number} {unit}" for number in BARE)])
    np.testing.assert_array_equal(values[:2], [NAN, 50])
    assert repr(other) in notes


def test_kelvin_is_no_multiplier():
    assert read(["300 K", "280 K"], ["290", "310 K"])[0] == [290, 310]


@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        (["45%", "5%"], ["45%", "0.05"], [0.45, 0.05]),
        (["45%", "5%"], [45, 5], [0.45, 0.05]),
        (["45%", "30", "5%"], None, [0.45, 0.3, 0.05]),
        (["45%", "120%"], [1.5], [1.5]),
        ([0.45, 1.2], ["5%"], [0.05]),
        ([45.0, 80.0], ["5%"], [5]),
    ],
)
def test_percentages_with_and_without_their_sign_share_a_scale(training, cells, expected):
    assert read(training, cells)[0] == pytest.approx(expected)


def test_a_model_of_format_1_keeps_its_reading_and_loses_its_quotes():
    columns = [
        {"name": "a", "kind": "number", "reason": "numbers, in %", "setting": None, "unit": "%"},
        {
            "name": "b",
            "kind": "number",
            "reason": "numbers, but for 'Ann', taken as empty",
            "setting": ".",
            "unit": "k",
        },
        {"name": "c", "kind": "category", "reason": "2 different values", "setting": None, "unit": ""},
    ]
    featurizer = {"schema": {"columns": columns, "decimal": None, "date_order": None}, "encoder": None}
    state = CONVERSIONS[1]({"featurizer": featurizer, "predictor": {"kind": "networks"}})
    schema = stored_schema(stored_schema(state["featurizer"]["schema"]).to_json())
    frame = pd.DataFrame({"a": ["45%", "45"], "b": ["84K", "7"], "c": ["1.50", "007"]})
    assert schema.parse(frame).to_dict("list") == {"a": [45, 45], "b": [84, 7], "c": ["1.50", "7"]}
    assert schema.columns[1].reason == "numbers"
