import datetime
import decimal
import json

import numpy as np
import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.features.schema import Schema, infer_schema

NAN = float("nan")


def parsed(cells, **options):
    frame = pd.DataFrame({"x": cells})
    return infer_schema(frame, **options).parse(frame)["x"]


def kind(cells, name="x"):
    return infer_schema(pd.DataFrame({name: cells, "other": 0.5})).columns[0].kind


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-7.25", "12"],
        ["1,234.5", "-7.25", "12"],
        ["1.234,5", "-7,25", "12"],
        ["1\u00a0234,5", "−7,25", " 12 "],
        ["1'234.5", "(7.25)", "+12"],
        ["1.2345E+03", "7.25-", "１２"],
        ["$1,234.50", "-$7.25", "$12"],
        ["1.234,50 €", "-7,25 €", "12 €"],
        ["1234.5 kg", "-7.25kg", "12"],
        [decimal.Decimal("1234.5"), decimal.Decimal("-7.25"), decimal.Decimal(12)],
        [1234.5, "-7.25", 12],
    ],
)
def test_spellings_of_numbers(cells):
    assert parsed(cells).tolist() == [1234.5, -7.25, 12]


def test_placeholders_are_empty_among_numbers_but_kept_as_categories():
    np.testing.assert_array_equal(parsed(["1.5", "n/a", "", None, "#DIV/0!", "?"]), [1.5] + [NAN] * 5)
    assert parsed(["NA", "DE", "None", "DE", " "] * 3).fillna("gap").tolist()[:5] == ["na", "de", "none", "de", "gap"]


def test_a_stray_cell_among_numbers_is_empty_and_is_reported():
    frame = pd.DataFrame({"x": ["1.5", "2.5", "3.5", "4.5", "5.5", "about 6"]})
    schema = infer_schema(frame)
    assert "taken as empty" in schema.columns[0].reason
    assert ["'about 6'" in note for note in (*schema.notes, *schema.read(frame)[1].values())] == [True, True]


@pytest.mark.parametrize(("cells", "mark"), [(["1,234", "567"], ","), (["1.234", "567"], ".")])
def test_an_ambiguous_number_needs_the_option(cells, mark):
    with pytest.raises(InputError, match=f"'{cells[0]}'.*--decimal"):
        parsed(cells)
    assert parsed(cells, decimal=mark).tolist() == [1.234, 567]
    assert parsed(cells, decimal=".,".replace(mark, "")).tolist() == [1234, 567]


def test_a_true_number_among_texts_keeps_its_decimal_point():
    cells = [1.234, 2.5, "3,5", "1.500"]
    assert parsed(cells).tolist() == parsed(cells, decimal=",").tolist() == [1.234, 2.5, 3.5, 1500]


def test_other_columns_settle_an_ambiguous_one_even_against_the_training_file():
    german = pd.DataFrame({"count": ["1.234", "567"], "price": ["2,5", "3"]})
    english = pd.DataFrame({"count": ["1234", "567"], "price": ["2.5", "3"]})
    for training in (german, english):
        assert infer_schema(training).parse(german).to_dict("list") == {"count": [1234, 567], "price": [2.5, 3]}


def test_one_new_row_is_read_as_the_training_file_was():
    schema = infer_schema(pd.DataFrame({"x": ["2,5", "3"], "day": ["31/01/2024", "01/01/2024"]}))
    row = schema.parse(pd.DataFrame({"x": ["1.234"], "day": ["01/02/2024"]})).iloc[0]
    assert row.to_dict() == {"x": 1234, "day": pd.Timestamp("2024-02-01")}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%A, %B %d, %Y",
        "%Y年%m月%d日",
        "%Y-%m-%dT%H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_spellings_of_dates(spelling):
    moments = [datetime.datetime(2023, 1, 2) + datetime.timedelta(days=17.37 * step) for step in range(40)]
    cells = [moment.strftime(spelling) for moment in moments]
    assert parsed(cells).tolist() == [datetime.datetime.strptime(cell, spelling) for cell in cells]


def test_zones_become_utc():
    expected = [pd.Timestamp("2024-01-31 12:00")] * 3
    assert parsed(["2024-01-31T12:00Z", "2024-01-31 17:30:00+05:30", "2024-01-31T07:00-0500"]).tolist() == expected
    assert parsed(pd.to_datetime(["2024-01-31 13:00"] * 3).tz_localize("Europe/Paris")).tolist() == expected


def test_an_ambiguous_date_needs_the_option():
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-order"):
        parsed(cells)
    assert parsed(cells, date_order="dmy").dt.month.tolist() == [2, 4]
    assert parsed(cells, date_order="mdy").dt.month.tolist() == [1, 3]


def test_a_date_column_takes_serial_numbers_and_drops_impossible_days():
    dates = parsed(["45322", "2023-02-30", "2024-01-31"], column_types={"X": "date"})
    assert dates.isna().tolist() == [False, True, False]
    assert dates[0] == dates[2]


def test_running_numbers_and_unique_codes_are_not_features():
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(60)
    assert kind(np.arange(60)) == "ignored"
    assert kind((shuffled + 10**18).astype(str)) == "ignored"
    assert kind(np.arange(600, 0, -10).astype(str)) == kind(np.sort(rng.permutation(200)[:60])) == "ignored"
    assert kind(np.r_[1001:1031, 5001:5031]) == "ignored"
    assert kind([f"{number * 97:05d}" for number in shuffled]) == "ignored"
    assert kind([f"SKU-{number}" for number in shuffled]) == "ignored"
    assert kind([f"Order {number}" for number in shuffled]) == "ignored"


def test_measurements_and_repeated_codes_are_features():
    rng = np.random.default_rng(0)
    assert kind(np.arange(60.0)) == "number"
    assert kind(rng.integers(0, 10**6, 60)) == "number"
    assert kind(np.cumsum(rng.integers(1, 900, 60)).astype(str)) == kind(np.sort(rng.integers(18, 90, 60))) == "number"
    assert kind(rng.integers(0, 10**5, 20_000)) == "number"
    assert kind(["01234", "90210", "10001"] * 20) == "category"
    assert kind(["1", "2", "3", "4+"] * 20) == "category"
    assert kind(["1.2.10", "1.3.11"] * 20) == "category"
    assert kind([True, False] * 20) == "category"


def test_unique_free_text_with_gaps_is_text():
    assert kind([f"parcel {number} came late" if number % 5 else "" for number in range(60)]) == "text"
    assert kind([f"包裹第{number}号到得太晚了而且坏了" for number in range(60)]) == "text"


def test_lists_and_bytes_are_ignored():
    assert kind([None, np.zeros(3), np.ones(2)]) == kind([b"\xff", b"\xfe", None]) == "ignored"


def test_the_order_of_columns_does_not_matter():
    frame = pd.DataFrame({"x10": [0.5], "Y": [1.5], "x9": [2.5]})
    assert list(infer_schema(frame).parse(frame)) == ["x9", "x10", "Y"]


def test_categories_are_one_however_they_are_typed():
    assert parsed(["Café", " café ", "CAFE\u0301.", "tea"] * 5).nunique() == 2


def test_new_tables_may_differ_in_order_case_and_extra_columns():
    schema = infer_schema(pd.DataFrame({"unit_price": [1.5, 2.5], "shop": ["a", "a"], "blank": [None, None]}))
    schema = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    new = schema.parse(pd.DataFrame({"extra": [0], "SHOP": ["b"], "Unit Price": ["3,5"]}, index=[7]))
    assert new.to_dict("index") == {7: {"unit_price": 3.5, "shop": "b"}}
    pd.testing.assert_frame_equal(schema.parse(new), new)
    with pytest.raises(InputError, match="no column 'unit_price'"):
        schema.parse(pd.DataFrame({"shop": ["a"]}))
    with pytest.raises(InputError, match="should hold numbers"):
        schema.parse(pd.DataFrame({"shop": "a", "unit_price": ["red", "green", "blue"]}))


@pytest.mark.parametrize("cells", [[1.0, np.inf], ["1.5", "-inf"], ["1,5", "Infinity"]])
def test_an_infinite_value_is_named(cells):
    with pytest.raises(InputError, match="'x' has an infinite value in row 2"):
        parsed(cells)


def test_bad_options_are_named():
    with pytest.raises(InputError, match="cannot be 'numeric'"):
        parsed([1.0], column_types={"x": "numeric"})
    with pytest.raises(InputError, match="No column can be used"):
        parsed([1.0], column_types={"x": "ignored"})
    with pytest.raises(InputError, match="date order"):
        parsed([1.0], date_order="ymd")


@pytest.mark.parametrize(
    "cell",
    [
        "Tue Mar 05 10:00:07 PST 2024",
        "Tue Mar 05 11:00:07 PDT 2024",
        "Tue Mar  5 18:00:07 2024",
        "Tue Mar 05 19:00:07 +0100 2024",
        "Tue, 05 Mar 2024 13:00:07 EST",
        "Tue Mar 05 2024 10:00:07 GMT-0800 (Pacific Standard Time)",
        "05/Mar/2024:23:30:07 +0530",
        "2024-03-05 19:00:07 +0100 CET",
        "2024-03-05 20:00:07 UTC+2",
    ],
)
def test_times_as_programs_log_them(cell):
    assert parsed([cell]).tolist() == [pd.Timestamp("2024-03-05 18:00:07")]


@pytest.mark.parametrize("name", ["customerId", "order no", "text_hash", "zip", "input_ids"])
def test_a_name_changes_nothing(name):
    rng = np.random.default_rng(0)
    for cells in (rng.integers(10**6, size=60), [3, 7, 9] * 20, [*"abc"] * 20, list(rng.integers(9, size=(60, 3)))):
        assert kind(cells, name) == kind(cells) != "ignored"
