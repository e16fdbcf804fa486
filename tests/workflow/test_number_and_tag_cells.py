"""Numbers and tags are read as people write them, and `apply` writes corrections in the file's own way."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raoloss.errors import InputError
from raoloss.tables import LabelOptions, open_table
from raoloss.tables.labels.kinds import read_labels
from tests.cli.running import run
from tests.tables import exported


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labels_of(cells, **options):
    return read_labels(pd.Series(cells, name="y"), LabelOptions(**options))


def apply(data, answers, *options):
    """`answers` are by row number."""
    pd.DataFrame({"row": list(answers), "corrected_label": list(answers.values())}).to_csv("sheet.csv", index=False)
    return run("apply", data, "sheet.csv", "--out", f"fixed{Path(data).suffix}", *options)


def applied(data, answers, *options):
    result = apply(data, answers, *options)
    assert result.status == 0, result.errors
    return Path(f"fixed{Path(data).suffix}")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (np.linspace(0, 1, 50).repeat(9), "number"),
        ([f"{value},5 kg" for value in range(50)] + ["n/a"], "number"),
        ([3 * value for value in range(50)], "number"),
        ([1, 2, 3, 4, 5] * 10, "class"),
        (list(range(100)) * 5, "class"),
        ([f"0{value}.5" for value in range(30)] * 3, "class"),
        ([["a"], ["a", "b"], []] * 5, "tags"),
        (["a", "a; b", "b"] * 5, "tags"),
        (["Shoes, men", "Shoes, women"] * 5, "class"),
        ([["a"], ["b"]] * 5, "class"),
    ],
)
def test_the_kind_is_inferred_where_it_is_plain(cells, kind):
    assert labels_of(cells).kind == kind


def test_ratings_stay_classes_and_the_note_names_the_option():
    assert "--target number" in labels_of([1, 2, 3, 4, 5] * 10).notes()[-1]
    assert labels_of([1, 2, 3, 4, 5] * 10, target="class").notes() == []


@pytest.mark.parametrize(
    "cells", [[[0.1, 0.9], [0.7, 0.3]], [["O", "O", "B-PER"], ["O", "B-LOC"]], [["a"]] * 99 + [["a", "b"]]]
)
def test_scores_tokens_and_a_stray_second_label_are_not_taken_for_tags(cells):
    with pytest.raises(InputError, match="several labels"):
        labels_of(cells)


@pytest.mark.parametrize(
    ("cells", "target", "message"),
    [
        (["1", "inf", "2", "-inf"], "number", "infinite value in rows '2' and '4'"),
        ([1.0, np.inf, 2.0], "number", "infinite value in row '2'"),
        (["1", "2", "about 3 or 4"], "number", "no number in row '3', such as 'about 3 or 4'"),
        (["1 kg", "2 kg", "300 g"], "number", "another unit than the rest in row '3'"),
        (["7", None, "7,0"], "number", r"constant: it is 7 in every row that has a label \('1' and '3'\)"),
        (["1,200", "3,400", "500"], "number", "--decimal"),
        ([["a", "b"], ["b", "a"]], "tags", "constant"),
        ([[0, 1, 0, 0], [1, 0, 0, 0]], "tags", "repeat their items in rows '1' and '2'"),
        (["a", "b"], "rating", "class, number or tags"),
    ],
)
def test_bad_targets_are_refused_with_their_rows(cells, target, message):
    with pytest.raises(InputError, match=message):
        labels_of(cells, target=target)


@pytest.mark.parametrize(
    ("cells", "typed", "number", "cell"),
    [
        (["72,5", "80", "61,25"], "70.5", "70.5", "70,5"),
        (["72.5", "80", "61.25"], "70,5", "70.5", "70.5"),
        (["$1,200.00", "$80.50", "$7.00"], "2,500", "2500", "$2,500.00"),
        (["1.200,50 €", "80,00 €", "7,10 €"], "2.500", "2500", "2.500,00 €"),
        (["1,125", "0,5", "2,25"], "1.375", "1.375", "1,375"),
        (["12 kg", "13.5 kg", "9 kg"], "-3 KG", "-3", "-3 kg"),
        (["45%", "50%", "7%"], "12.5", "12.5", "12.5%"),
        (["$84k", "$90k", "$1.1k"], "85500", "85500", "$85.5k"),
        (["1e-07", "2.5e-07", "3e-06"], "4e-7", "4e-07", "0.0000004"),
    ],
)
def test_an_answer_takes_the_notation_of_the_column(cells, typed, number, cell):
    assert labels_of(cells, target="number").read(typed) == number
    pd.DataFrame({"x": ["a", "b", "c"], "y": cells}).to_csv("data.csv", index=False, sep=";")
    fixed = applied("data.csv", {2: typed}, "--label", "y", "--target", "number")
    assert fixed.read_text() == Path("data.csv").read_text().replace(f"b;{cells[1]}", f"b;{cell}")


@pytest.mark.parametrize(
    ("typed", "message"),
    [("soon", "not a number"), ("inf", "not a number"), ("3 lb", "another unit"), ("1,200", "two ways")],
)
def test_an_answer_that_is_no_number_of_the_column_is_refused(typed, message):
    Path("data.csv").write_text("x,y\na,1.5 kg\nb,2 kg\n")
    assert message in apply("data.csv", {2: typed}, "--label", "y", "--target", "number").errors


def test_a_point_before_three_digits_is_refused_where_the_file_has_both_thousands_and_three_decimals():
    with pytest.raises(InputError, match="two ways"):
        labels_of(["1.200,125", "1,375"], target="number").read("1.375")


def test_a_test_file_may_write_its_tags_in_another_way():
    lists, separated = pd.Series([["a", "b"], ["a"], ["b"]]), pd.Series(["a;b", "a", "b"])
    for own in (lists, separated):
        for other in (lists, separated, separated.str.replace(";", ", ")):
            assert labels_of(own).texts_of(other).tolist() == ["a | b", "a", "b"]
    assert labels_of(lists).texts_of(pd.Series([None])).tolist() == [""]


def test_whole_numbers_take_the_decimal_mark_of_the_other_columns():
    Path("data.csv").write_text("x;y\n1,5;70\n2,5;80\n")
    assert applied("data.csv", {1: "7.5"}, "--label", "y", "--target", "number").read_text() == "x;y\n1,5;7,5\n2,5;80\n"


@pytest.mark.parametrize(
    ("column", "typed", "value"),
    [
        (pa.array([1.1, 2.2], pa.float32()), "3.3", np.float32(3.3).item()),
        (pa.array([1, None, 2], pa.int16()), "3", 3),
        (pa.array([Decimal("1.10"), Decimal("2.20")]), "3,3", Decimal("3.30")),
        (pa.array([["a"], [], ["a", "b"]]), "b; A", ["a", "b"]),
        (pa.array([["a"], None, ["a", "b"]]), "(none)", []),
        (pa.array([[1], [], [1, 20]]), "20", [20]),
    ],
)
def test_parquet_keeps_its_type(column, typed, value):
    pq.write_table(pa.table({"x": range(len(column)), "y": column}), "data.parquet")
    target = "tags" if isinstance(value, list) else "number"
    fixed = pq.read_table(applied("data.parquet", {1: typed}, "--label", "y", "--target", target))["y"]
    assert (fixed.type, fixed.to_pylist()) == (
        pq.read_table("data.parquet")["y"].type,
        [value, *column.to_pylist()[1:]],
    )


def test_a_fraction_is_refused_only_where_the_column_cannot_hold_it():
    frame, options = pd.DataFrame({"x": ["a", "b"], "y": [1, 2]}), ("--label", "y", "--target", "number")
    frame.to_parquet("data.parquet")
    assert "holds whole numbers" in apply("data.parquet", {1: "1.5"}, *options).errors
    frame.to_json("data.jsonl", orient="records", lines=True)
    assert applied("data.jsonl", {1: "1.5", 2: "3"}, *options).read_text() == '{"x":"a","y":1.5}\n{"x":"b","y":3}\n'
    frame.to_excel("data.xlsx", index=False)
    assert openpyxl.load_workbook(applied("data.xlsx", {1: "1,5"}, *options)).active["B2"].value == 1.5


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["joy; fear", "", "joy", "fear", "sad"], ["joy; sad", "fear; joy", ""]),
        (["joy#fear", "", "joy", "fear", "sad"], ["joy#sad", "fear#joy", ""]),
        (['["joy", "fear"]', "[]", '["joy"]', '["fear"]', '["sad"]'], ['["joy", "sad"]', '["fear", "joy"]', "[]"]),
        (["['joy', 'fear']", "[]", "['joy']", "['fear']", "['sad']"], ["['joy', 'sad']", "['fear', 'joy']", "[]"]),
        (
            ['{"choices": ["joy", "fear"]}', "", "joy", "fear", "sad"],
            ['{"choices": ["joy", "sad"]}', '{"choices": ["fear", "joy"]}', '{"choices": []}'],
        ),
    ],
)
def test_tags_keep_their_separator_or_their_list(cells, expected):
    pd.DataFrame({"x": range(5), "y": cells}).to_csv("data.csv", index=False)
    fixed = applied("data.csv", {1: "Sad | joy", 2: "joy, fear", 3: "(none)"}, "--label", "y")
    assert pd.read_csv(fixed, keep_default_na=False)["y"].tolist() == [*expected, *cells[3:]]


def test_a_tag_that_the_data_lacks_is_refused_in_a_sheet_and_one_that_it_cannot_hold_anywhere():
    Path("data.csv").write_text("x,y\n1,joy;fear\n2,joy\n3,fear\n")
    assert "Did you mean 'fear'" in apply("data.csv", {2: "joy; faer"}, "--label", "y").errors
    with pytest.raises(InputError, match="cannot hold"):
        labels_of(["joy;fear", "joy", "fear"]).read('["a;b"]')


def test_an_empty_cell_among_separated_names_has_no_tags_unless_the_user_says_otherwise():
    cells = ["a|b", None, "a", "b"]
    assert (labels_of(cells).texts[1], labels_of(cells, missing=[""]).texts[1]) == ("(none)", "")
    assert labels_of([["a", "b"], None, []]).texts.tolist() == ["a | b", "", "(none)"]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("tasks.json", exported.label_studio_tasks),
        ("prodigy.jsonl", exported.prodigy_choice),
        ("doccano.jsonl", lambda answers: exported.doccano_files(answers, "jsonl")["ana.jsonl"]),
    ],
)
def test_an_export_of_several_choices_changes_in_those_lists_alone(name, write):
    Path(name).write_text(text := write(exported.made_up(12, 1)).replace('["bird"]', '["bird","tool"]'), "utf-8")
    label = ["--label", "topic"] * (name == "tasks.json")
    fixed = applied(name, {1: "tool, fruit"}, *label).read_text("utf-8")
    assert list(map(json.loads, fixed.splitlines())) == [
        json.loads(line) for line in text.replace('["tool"]', '["tool","fruit"]', 1).splitlines()
    ]


def test_an_annotation_that_chose_nothing_has_no_tags_and_a_task_without_one_has_no_label():
    tasks = json.loads(exported.label_studio_tasks(exported.made_up(12, 1)).replace('["bird"]', '["bird","tool"]'))
    tasks[1]["annotations"][0]["result"], tasks[3]["annotations"] = [], []
    Path("tasks.json").write_text(json.dumps(tasks))
    with open_table("tasks.json") as table:
        assert labels_of(table.read("topic")["topic"]).texts[1:4].tolist() == ["(none)", "bird | tool", ""]


def test_several_annotators_of_one_item_are_refused_for_tags():
    Path("tasks.json").write_text(exported.label_studio_tasks(exported.made_up(12, 3)), "utf-8")
    assert "classes only" in run("fit", "tasks.json", "--label", "topic", "--target", "tags").errors


GERMAN = "x;y\na;1.200,50\nb;80,00\nc;7,10\n"


def test_a_number_cell_of_a_sheet_has_a_decimal_point_whatever_the_data_has():
    Path("data.csv").write_text(GERMAN)
    answers = {"row": [1, 2, 3], "corrected_label": [1.234, "1.234", "2.345"], "likely_value": [9, 9, 2.345]}
    pd.DataFrame(answers).to_excel("sheet.xlsx", index=False)
    assert run("apply", "data.csv", "sheet.xlsx", "--out", "fixed.csv", "--label", "y", "--target", "number")[0] == 0
    assert Path("fixed.csv").read_text() == "x;y\na;1,234\nb;1.234,00\nc;2,345\n"


def test_a_number_cell_among_labels_with_decimal_commas_keeps_its_point():
    assert labels_of(["1.200,50", 1.234, "2.500"], target="number").texts.tolist() == ["1200.5", "1.234", "2500"]
