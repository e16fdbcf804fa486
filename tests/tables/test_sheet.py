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
from raoloss.review.corrections import Corrections
from raoloss.review.history import History
from raoloss.review.log import Heading
from raoloss.stored.sheets import upgraded_sheet
from raoloss.tables import clean_labels, read_table
from raoloss.tables.identity.matching import GONE
from raoloss.tables.identity.records import Records
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from tests.tables.samples import answer, read_rows, tickets, workbook, write_rows, write_sheet_for

GOLDEN = Path(__file__).parent / "golden"


def lines(data_path, sheet_path):
    frame = read_table(data_path)
    others, labels = frame.drop(columns="team"), clean_labels(frame["team"])
    sheet = upgraded_sheet(ReturnedSheet(sheet_path), Records(others), labels, others)
    return Corrections(sheet, Records(others), History(labels), others, ()).read(Heading("team", None, (), 0), "ann")


def decisions(data_path, sheet_path):
    return {row: entry.answer for entry, row, _ in lines(data_path, sheet_path) if entry.action == "answer"}


@pytest.fixture
def files(tmp_path):
    def write(frame, sheet_name="review.csv"):
        frame.to_csv(tmp_path / "data.csv", index=False)
        return tmp_path / "data.csv", write_sheet_for(tmp_path / "data.csv", tmp_path / sheet_name)

    return write


def test_the_sheet_lists_every_row(files):
    data = tickets().assign(row="x")
    rows = read_rows(files(data)[1])
    assert ",".join(rows[0]) == (
        "row,given_label,suggested_label,error_probability,flagged,corrected_label,spot_check,"
        "id,amount,channel,opened,message,row (data),fingerprint"
    )
    assert sorted((int(row["row"]), row["id"], row["given_label"]) for row in rows) == list(
        zip(range(1, 61), data["id"], data["team"], strict=True)
    )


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
    assert (sheet.freeze_panes, str(drop_down.sqref), drop_down.formula1) == ("A2", "F2:F13", "classes!$A$1:$A$3")
    assert [cell.value for cell in book["classes"]["A"]] == ["01", "1", "?"]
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
    with pytest.raises(InputError, match="row 61: The data has no such row"):
        decisions(files(tickets())[0], write_rows(short, [{"row": 61, "corrected_label": "billing"}]))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"corrected_label": "biling"}, "row 5: 'biling' is not a class. Did you mean 'billing'"),
        ({"corrected_label": "billing"}, "row 5: It is listed twice"),
        ({"given_label": "Billing", "corrected_label": ""}, "row 5: Its given_label is 'Billing'"),
        ({"suggested_label": "café", "corrected_label": ""}, "row 5: Its suggested_label is 'café'"),
        ({"flagged": "café", "corrected_label": ""}, "row 5: Its flagged is 'café'"),
        ({"spot_check": "café", "corrected_label": ""}, "row 5: Its spot_check is 'café'"),
        ({"error_probability": "café", "corrected_label": ""}, "row 5: Its error_probability is 'café'"),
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


@pytest.mark.parametrize(("classes", "truths"), [("01", ["0", "1"]), (["falsch", "wahr"], ["FALSCH", "WAHR"])])
def test_truth_values_that_a_program_retypes_as_classes_are_not_taken_for_answers(files, classes, truths):
    data, sheet = files(tickets().assign(team=list(classes) * 30))
    rows = read_rows(answer(sheet, {1: classes[1]}))
    rows = [row | {name: truths[row[name] == "True"] for name in ("flagged", "spot_check")} for row in rows]
    assert decisions(data, write_rows(sheet, rows)) == {0: classes[1]}
    rows[-1]["spot_check"] = classes[1]
    with pytest.raises(InputError, match="typed over"):
        decisions(data, write_rows(sheet, rows))


def test_a_sheet_of_other_data_with_the_same_labels_is_refused(files):
    data, sheet = files(tickets())
    tickets(seed=1).assign(team=tickets()["team"]).to_csv(data, index=False)
    with pytest.raises(InputError, match="belongs to other data"):
        decisions(data, sheet)
    with pytest.raises(InputError, match="not a review sheet"):
        ReturnedSheet(data)


@pytest.mark.parametrize("name", ["review-v1.csv", "review-v1.xlsx"])
def test_sheets_of_format_1_stay_readable(name):
    assert decisions(GOLDEN / "tickets.csv", GOLDEN / name) == {1: "billing", 4: "café"}


def test_the_sample_of_format_1_includes_the_rows_deleted_from_the_sheet(tmp_path):
    rows = read_rows(GOLDEN / "review-v1.csv")
    cut = write_rows(tmp_path / "cut.csv", [row for row in rows if row["corrected_label"]])
    stored = {int(row["row"]) - 1 for row in rows if row["spot_check"] == "True"}
    assert {row for entry, row, _ in lines(GOLDEN / "tickets.csv", cut) if entry.why == "random"} == stored


def test_format_1_answers_follow_their_content_when_rows_have_moved(tmp_path):
    read_table(GOLDEN / "tickets.csv").iloc[::-1].assign(extra="x").to_csv(tmp_path / "data.csv", index=False)
    assert decisions(tmp_path / "data.csv", GOLDEN / "review-v1.csv") == {18: "billing", 15: "café"}


def test_format_1_answers_carry_over_where_stray_quotation_marks_had_joined_rows(tmp_path):
    texts = ["one", '"two', "three", 'four"', "five", "six", '7" tall']
    (tmp_path / "data.tsv").write_text(
        "team\ttext\n" + "".join(f"{'ab'[n % 2]}\t{text}\n" for n, text in enumerate(texts))
    )
    then = [("a", "one"), ("b", "two\na\tthree\nb\tfour"), ("a", "five"), ("b", "six"), ("a", '7" tall')]
    rows = [
        {"row": n, "given_label": team, "corrected_label": "b", "fingerprint": f"v1-{zlib.crc32(text.encode()):08x}"}
        for n, (team, text) in enumerate(then, start=1)
    ]
    assert set(decisions(tmp_path / "data.tsv", write_rows(tmp_path / "sheet.csv", rows))) == {0, GONE, 4, 5, 6}


@pytest.mark.parametrize("column", ["given_label", "suggested_label", "flagged", "spot_check"])
def test_format_1_names_a_cell_that_was_typed_over(tmp_path, column):
    rows = read_rows(GOLDEN / "review-v1.csv")
    rows[-1][column] = min({"café", "billing", "shipping"} - {rows[-1]["given_label"], rows[-1]["suggested_label"]})
    with pytest.raises(InputError, match=f"row {rows[-1]['row']}: Its {column}"):
        decisions(GOLDEN / "tickets.csv", write_rows(tmp_path / "sheet.csv", rows))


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
