import datetime
import io
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raoloss.errors import InputError
from raoloss.tables import clean_labels, read_table
from raoloss.tables.corrections import Corrections
from raoloss.tables.sheet import spot_checks
from tests.tables.samples import answer, read_rows, tickets, workbook, write_rows, write_sheet_for

GOLDEN = Path(__file__).parent / "golden"


def decisions(data_path, sheet_path):
    frame = read_table(data_path)
    return Corrections(sheet_path).decisions(frame.drop(columns="team"), clean_labels(frame["team"]))


@pytest.fixture
def files(tmp_path):
    def write(frame, sheet_name="review.csv"):
        frame.to_csv(tmp_path / "data.csv", index=False)
        return tmp_path / "data.csv", write_sheet_for(tmp_path / "data.csv", tmp_path / sheet_name)

    return write


def test_the_sheet_lists_every_row_most_suspect_first(files):
    data = tickets().assign(row="x")
    rows = read_rows(files(data)[1])
    assert ",".join(rows[0]) == (
        "row,given_label,suggested_label,error_probability,flagged,corrected_label,spot_check,"
        "id,amount,channel,opened,message,row (data),fingerprint"
    )
    chances = [float(row["error_probability"]) for row in rows]
    assert chances == sorted(chances, reverse=True)
    assert sorted((int(row["row"]), row["id"], row["given_label"]) for row in rows) == list(
        zip(range(1, 61), data["id"], data["team"], strict=True)
    )
    assert sum(row["spot_check"] == "True" for row in rows) == 6


def test_spot_checks_are_drawn_evenly_from_the_labelled_rows():
    marked = spot_checks(clean_labels(pd.Series(["a", "b", "a", None] * 2500)))
    assert marked.sum() == 100
    assert not marked[3::4].any()
    assert 35 <= marked[:5000].sum() <= 65


def test_formulas_stay_text_in_csv_and_still_work_as_classes(files):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "<script>", "+1"] * 2
    data, sheet = files(pd.DataFrame({"=name": cells, "team": ["=A1", "-1"] * 6}))
    rows = sorted(read_rows(sheet), key=lambda row: int(row["row"]))
    assert [row["'=name"] for row in rows[:6]] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-2.5", "<script>", "+1"]
    assert decisions(data, answer(sheet, {1: "-1", 2: "'=A1", 4: "=A1"})) == {0: "-1", 1: "=A1", 3: "=A1"}


def test_the_workbook_has_a_frozen_header_a_drop_down_and_no_formula(files):
    data, path = files(pd.DataFrame({"x": ["=1+1", "#N/A", "a\x07b"] * 4, "team": ["01", "1"] * 6}), "review.xlsx")
    book = openpyxl.load_workbook(path)
    sheet = book["review"]
    (drop_down,) = sheet.data_validations.dataValidation
    assert (sheet.freeze_panes, str(drop_down.sqref), drop_down.formula1) == ("A2", "F2:F13", "classes!$A$1:$A$2")
    assert [cell.value for cell in book["classes"]["A"]] == ["01", "1"]
    assert {(cell.value, cell.data_type) for cell in sheet["H"][1:]} == {("=1+1", "s"), ("#N/A", "s"), ("a b", "s")}
    sheet["F2"], sheet["F3"] = "01", "1"
    book.save(path)
    assert decisions(data, path) == {sheet["A2"].value - 1: "01", sheet["A3"].value - 1: "1"}


def test_a_sheet_may_be_sorted_filtered_and_retyped(files):
    data, sheet = files(tickets().assign(team=["007", "1-5", "true", "NA"] * 15))
    retyped = {"007": "7", "1-5": "05-Jan", "true": "WAHR", "NA": ""}
    answers = {1: "05-Jan", 2: "7", 3: "na", 4: "WAHR"}
    rows = [
        {**row, "given_label": retyped[row["given_label"]], "id": int(row["id"]), "my notes": "?"}
        for row in sorted(read_rows(answer(sheet, answers)), key=lambda row: row["amount"])
        if int(row["row"]) < 9
    ]
    assert decisions(data, write_rows(sheet, rows, delimiter=";")) == {0: "1-5", 1: "007", 2: "NA", 3: "true"}


def test_classes_that_a_spreadsheet_has_made_alike_are_not_guessed(files):
    data, sheet = files(tickets().assign(team=["01", "1"] * 30))
    assert decisions(data, answer(sheet, {1: "1"})) == {0: "1"}
    write_rows(sheet, [{**row, "given_label": "1"} for row in read_rows(sheet)])
    with pytest.raises(InputError, match="row 1: '1' may be the class '01' or '1'"):
        decisions(data, sheet)


def test_a_list_of_rows_and_answers_is_enough(files, tmp_path):
    short = write_rows(tmp_path / "short.csv", [{"row": 3, "corrected_label": "Billing "}])
    assert decisions(files(tickets())[0], short) == {2: "billing"}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"corrected_label": "biling"}, "row 5: 'biling' is not a class. Did you mean 'billing'"),
        ({"corrected_label": "billing"}, "row 5: It is listed twice"),
        ({"given_label": "zebra", "corrected_label": ""}, "row 5: Its given_label is 'zebra'"),
        ({"row": "6"}, "row 6: That row of the data has other content"),
        ({"row": "61"}, "row 61: The data has only 60 rows"),
        ({"row": "five"}, "'five', which is not a row number"),
        ({"fingerprint": "v3-anything"}, "A newer raoloss"),
    ],
)
def test_a_mistake_in_the_sheet_names_the_row(files, edit, message):
    data, sheet = files(tickets())
    rows = read_rows(answer(sheet, {5: "shipping"}))
    fifth = next(row for row in rows if row["row"] == "5")
    with pytest.raises(InputError, match=message):
        decisions(data, write_rows(sheet, [*rows, fifth | edit]))


def test_a_sheet_of_other_data_with_the_same_labels_is_refused(files):
    data, sheet = files(tickets())
    tickets(seed=1).assign(team=tickets()["team"]).to_csv(data, index=False)
    with pytest.raises(InputError, match=r"row \d+: .* belongs to other data"):
        decisions(data, sheet)
    with pytest.raises(InputError, match="not a review sheet"):
        Corrections(data)


@pytest.mark.parametrize("name", ["review-v1.csv", "review-v1.xlsx"])
def test_sheets_of_format_1_stay_readable(name):
    assert decisions(GOLDEN / "tickets.csv", GOLDEN / name) == {1: "billing", 4: "café"}


def test_format_1_marks_the_same_spot_checks():
    marked = spot_checks(clean_labels(read_table(GOLDEN / "tickets.csv")["team"]))
    stored = {int(row["row"]) - 1 for row in read_rows(GOLDEN / "review-v1.csv") if row["spot_check"] == "True"}
    assert set(marked.nonzero()[0]) == stored


def test_characters_that_xml_forbids_leave_the_workbook_valid(files):
    _, path = files(pd.DataFrame({"x": ["a\uffffb", "_x0041_"] * 4, "team": ["a", "b"] * 4}), "review.xlsx")
    with zipfile.ZipFile(path) as archive:
        text = "".join("".join(ElementTree.fromstring(archive.read(name)).itertext()) for name in archive.namelist())
    assert "a b" in text
    assert "_x005F_x0041_" in text


def spark_file():
    sink, far = io.BytesIO(), datetime.datetime(9999, 12, 31)
    table = pa.table({"key": pa.array([10**30 + 1] * 4, pa.decimal128(38)), "until": [far] * 4, "team": list("abab")})
    pq.write_table(table, sink, use_deprecated_int96_timestamps=True)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("content", "first_cells"),
    [
        (b'x,team\n"a ""b"" , c",a\n' + b"d,b\nd,a\nd,b\n", b'a "b", c'),
        (workbook(data=[["x", "team"], ["a_x000D_\nb", "a"], ["d", "b"], ["d", "a"], ["d", "b"]]), b"a_x000D_\nb"),
        (spark_file(), b"1e+30\x1f1816-03-29 05:56:08.066277376"),
    ],
    ids=["csv", "xlsx", "parquet"],
)
def test_format_1_fingerprints_are_of_cells_as_they_were_then_read(tmp_path, content, first_cells):
    (tmp_path / "data").write_bytes(content)
    row = {"row": 1, "given_label": "a", "corrected_label": "b", "fingerprint": f"v1-{zlib.crc32(first_cells):08x}"}
    footer = {"row": 5, "given_label": "", "corrected_label": "", "fingerprint": "v1-00000000"}
    assert decisions(tmp_path / "data", write_rows(tmp_path / "sheet.csv", [row, footer])) == {0: "b"}
