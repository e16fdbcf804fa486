"""JSON in its layouts, records inside records, and labels inside cells."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.stored.first_files import possible_first_readings
from raoloss.tables import (
    LabelOptions,
    ReadOptions,
    clean_labels,
    open_table,
    read_table,
)
from raoloss.tables.formats import text
from raoloss.tables.identity.records import Records
from raoloss.tables.labels.wrapped import wrapped_labels
from tests.tables.exported import save

RECORDS = [
    {"key": 2**60 + 1, "item": {"text": 'a "quoted" ]}, text', "size": {"w": 1.5}}, "label": "x"},
    {"key": None, "item": {"text": "naïve", "size": None}, "label": "y"},
    {"key": 2**60 + 3, "label": "x"},
]
FLAT = [[2**60 + 1, 'a "quoted" ]}, text', 1.5, "x"], [None, "naïve", None, "y"], [2**60 + 3, None, None, "x"]]
LAYOUTS = {
    "lines": lambda records: "".join(json.dumps(record) + "\r\n" for record in records),
    "array": lambda records: json.dumps(records, separators=(",", ":")),
    "indented array": lambda records: "\ufeff" + json.dumps(records, indent=2, ensure_ascii=False) + "\n",
    "indented objects": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "wrapped array": lambda records: json.dumps({"version": 2, "data": records, "note": "[end]"}, indent=1) + "\n",
}


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("block", [7, 1 << 18])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_in_any_layout_is_flattened_and_copied_to_the_character(tmp_path, monkeypatch, layout, block):
    monkeypatch.setattr(text, "BLOCK", block)
    with open_table(save(LAYOUTS[layout](RECORDS), tmp_path / "data.json"), ReadOptions(encoding="utf-8")) as table:
        frame = table.read()
        table.copy_with("item.text", {1: "plain"}, tmp_path / "copy")
    assert (list(frame), cells(frame)) == (["key", "item.text", "item.size.w", "label"], FLAT)
    changed = [RECORDS[0], RECORDS[1] | {"item": {"text": "plain", "size": None}}, RECORDS[2]]
    assert (tmp_path / "copy").read_bytes() == LAYOUTS[layout](changed).encode()


def test_parquet_records_are_flattened_and_a_label_inside_one_is_corrected(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "data.parquet")
    with open_table(tmp_path / "data.parquet") as table:
        frame, names = table.read(), ["key", "item.text", "item.size.w", "label"]
        assert sorted(frame) == sorted(names)  # older pyarrow sorts a record's fields
        assert cells(frame[names]) == FLAT
        table.copy_with("item.text", {2: "new"}, tmp_path / "copy")
        assert table.changes_in(tmp_path / "copy", "item.text") == {2: "new"}
    assert pq.read_table(tmp_path / "copy").to_pylist() == [
        *RECORDS[:2],
        RECORDS[2] | {"item": {"text": "new", "size": None}},
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps(RECORDS)[:-1], "not closed"),
        ("a.json", json.dumps(RECORDS, indent=1)[:-20] + "]", "Line 20 is not a JSON object"),
        ("a.json", "[[1, 2], [3, 4]]", "Line 1 is not a JSON object"),
        ("a.json", '// exported\n[{"a": "b"}]', "Line 1 is not a JSON object"),
        ("a.json", "[]", "empty"),
        ("a.json", pd.DataFrame({"a": [1, 2]}).to_json(), 'orient="records"'),
        ("a.json", pd.DataFrame({"a": [1, 2]}).to_json(orient="split"), 'orient="records"'),
        ("a.db", b"SQLite format 3\0\x10" + bytes(100), "save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_is_no_table_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content, tmp_path / name))


WRAPPED = {
    "list": lambda name, row: [name],
    "array": lambda name, row: np.array([name]),
    "JSON list": lambda name, row: json.dumps([name]),
    "Python list": lambda name, row: repr([name]),
    "choices": lambda name, row: {"choices": [name]},
    "one field": lambda name, row: {"topic": name},
    "a path": lambda name, row: {"choices": [[name]]},
}


@pytest.mark.parametrize("form", WRAPPED)
def test_a_wrapped_label_is_its_class_and_is_corrected_in_its_own_form(form):
    column = pd.Series([*(WRAPPED[form](name, row) for row, name in enumerate("abcabc")), None], dtype=object)
    assert clean_labels(column).texts.tolist() == [*"abcabc", ""]
    corrected, expected = wrapped_labels(column, {3: "b"})[3], WRAPPED[form]("b", 3)
    assert corrected == (expected.tolist() if form == "array" else expected)
    column[6] = wrapped_labels(column, {6: "c"})[6]
    assert (clean_labels(column).texts[6], type(column[6])) == ("c", type(corrected))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([{"SPAM": 1.0}, {"SPAM": 0.0}], ["1", "0"]),
        (["[3]", "[10]", "[]"], ["3", "10", ""]),
        ([{"taxonomy": [["animal", "cat"]]}, {"taxonomy": [["plant"]]}], ["animal > cat", "plant"]),
        (["[0, 10]", "[10, 20]", "[UNK]"], ["[0, 10]", "[10, 20]", "[UNK]"]),
        (["animal|cat", "animal|dog", "C#"], ["animal|cat", "animal|dog", "C#"]),
        (["1", "1,5", "5"], ["1", "1,5", "5"]),
    ],
)
def test_the_only_value_is_the_class_and_odd_names_stay(values, expected):
    assert clean_labels(pd.Series(values * 3)).texts.tolist() == expected * 3


@pytest.mark.parametrize(
    "values",
    [
        [["a"], ["a", "b"], ["b"]],
        ["a", '{"choices": ["a", "b"]}', "b"],
        ["['a']", "['a' 'b']", "['b']"],
        ["[1]", "[1, 2]", "[2]"],
        *(["a", f"a{joint}B", "b"] for joint in ("#", "|", "; ", ", ")),
        ["3", "3|10", "10"],
        ["a", "a#c", "b"],
    ],
    ids=str,
)
def test_several_labels_are_refused_with_the_row_and_the_option_that_takes_them(values):
    with pytest.raises(InputError, match=r"2 rows have several labels .* in row 2\. .* --target tags"):
        clean_labels(pd.Series(values * 2))


def test_combinations_are_classes_on_request():
    assert len(clean_labels(pd.Series(["a", "a#b", "b"] * 3), LabelOptions(exact=True)).classes) == 3


@pytest.mark.parametrize(
    "values",
    [
        [{"a": 0.2, "b": 0.8}, {"a": 0.9, "b": 0.1}],
        [{"a": 3}, {"b": 2}],
        [[0, 1, 0], [1, 0, 0]],
        [[{"label": "a", "score": 0.9}], [{"label": "b", "score": 0.9}]],
    ],
    ids=str,
)
def test_scores_are_not_taken_for_classes(values):
    with pytest.raises(InputError, match="replace it by a column of the classes"):
        clean_labels(pd.Series(values * 3))


def test_a_flattened_record_is_a_label_only_if_it_has_one_field(tmp_path):
    lines = '{{"meta": {{"a": 1, "b": 2}}, "kind": {{"choices": ["{}"]}}}}\n{{"kind": {{"choices": ["y"]}}}}\n'
    with open_table(save(lines.format("x"), tmp_path / "data.jsonl")) as table:
        with pytest.raises(InputError, match=r"Name one of its fields: 'meta\.a' and 'meta\.b'"):
            table.read("meta")
        column = table.read("Kind")["kind"]
        assert clean_labels(column).texts.tolist() == ["x", "y"]
        table.copy_with("kind", wrapped_labels(column, {0: "z"}), tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == lines.format("z")


TABLE = pd.DataFrame({"x": [1.5, 2.5, 3.5], "when": pd.to_datetime(["2024-01-01"] * 3, utc=True), "label": [*"aba"]})
ADDED = {"best": ["a, b", None, "c"], "count": [1, 2, None], "none": [None] * 3}


def test_columns_are_added_to_text_and_all_else_is_kept(tmp_path):
    before = 'A title\r\n\r\nx;label;note\r\n1,50;"a"\r\nx;label;note\r\n2;b;hi\r\n3;a\r\n(3 rows)\r\n'
    with open_table(save(before, tmp_path / "data.csv"), expect=["label"]) as table:
        table.copy_adding(ADDED, tmp_path / "copy")
        assert table.changes_in(tmp_path / "copy", *ADDED) == {0: "a, b", 2: "c"}
    header = "x;label;note;best;count;none\r\n"
    after = f'A title\r\n\r\n{header}1,50;"a";;a, b;1;\r\n{header}2;b;hi;;2;\r\n3;a;;c;;\r\n(3 rows)\r\n'
    assert (tmp_path / "copy").read_bytes() == after.encode()


def test_columns_are_added_to_a_file_without_a_header(tmp_path):
    with open_table(save("1 a\n2 b\n3 a\n", tmp_path / "data.txt"), ReadOptions(delimiter=" ", header=False)) as table:
        table.copy_adding(ADDED, tmp_path / "copy")
        assert table.changes_in(tmp_path / "copy", *ADDED) == {0: "a, b", 2: "c"}


def test_columns_are_added_to_parquet_which_keeps_its_types(tmp_path):
    typed = TABLE.assign(when=TABLE["when"].dt.tz_convert("Asia/Tokyo"), label=TABLE["label"].astype("category"))
    typed.to_parquet(tmp_path / "data.parquet")
    with open_table(tmp_path / "data.parquet") as table:
        table.copy_adding(ADDED, tmp_path / "copy")
        assert table.changes_in(tmp_path / "copy", *ADDED) == {0: "a, b", 2: "c"}
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "copy")[list(typed)], typed)
    assert pq.read_table(tmp_path / "copy").select(list(ADDED)).to_pydict() == ADDED


def test_columns_are_added_to_a_workbook(tmp_path):
    TABLE.drop(columns="when").to_excel(tmp_path / "data.xlsx", index=False)
    with open_table(tmp_path / "data.xlsx") as table:
        table.copy_adding(ADDED, tmp_path / "copy.xlsx")
        assert table.changes_in(tmp_path / "copy.xlsx", *ADDED) == {0: "a, b", 2: "c"}
    book = openpyxl.load_workbook(tmp_path / "copy.xlsx", read_only=True)
    assert {name: list(rest) for name, *rest in zip(*book.active.values, strict=True) if name in ADDED} == ADDED
    book.close()


def test_vectors_that_start_alike_are_different_records_in_any_order():
    frame = pd.DataFrame({"pixels": list(np.eye(20)[[*range(20), 19]])})
    keys = Records(frame).keys
    assert len(set(keys)) == 20
    assert Records(frame[::-1]).keys.tolist() == keys[::-1].tolist()


def test_a_reviewer_may_type_a_class_as_the_file_wraps_it():
    assert clean_labels(pd.Series(["['bug']", "['late']"] * 3)).find("['Bug']") == "bug"


def test_a_sheet_of_format_1_knew_a_record_as_one_cell(tmp_path):
    frame = read_table(save(json.dumps(RECORDS[:1]), tmp_path / "data.json"))
    as_then = as_text(pd.Series([RECORDS[0]["item"]]))
    assert any("item" in reading and as_text(reading["item"]) == as_then for reading in possible_first_readings(frame))
