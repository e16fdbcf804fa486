import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from raoloss.cells.names import find_name
from raoloss.errors import InputError
from raoloss.features.schema import infer_schema
from raoloss.tables import ReadOptions, limits, open_table, read_table
from tests.tables.samples import tickets, workbook

CLEAN = tickets()
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, FIRST_ROW, *OTHER_ROWS = CSV.splitlines(keepends=True)
TYPED = CLEAN.assign(amount=CLEAN["amount"].astype(float), opened=pd.to_datetime(CLEAN["opened"]))
SCHEMA = infer_schema(CLEAN)
GERMAN = CLEAN.assign(
    amount=[f"{value:,.2f}".translate(str.maketrans(",.", ".,")) for value in TYPED["amount"]],
    opened=TYPED["opened"].dt.strftime("%d.%m.%Y"),
)
AMERICAN = CLEAN.assign(amount=TYPED["amount"].map("${:,.2f}".format), opened=TYPED["opened"].dt.strftime("%m/%d/%Y"))


GRID = [list(TYPED), *TYPED.to_numpy().tolist()]
SAVED = {
    "clean": CSV.encode(),
    "byte-order mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "German Excel": GERMAN.to_csv(index=False, sep=";").encode("cp1252"),
    "American Excel": AMERICAN.to_csv(index=False).encode(),
    "title": ("Team,,,,,\nExported:,2024-05-01\n\n" + CSV).encode(),
    "separator line": ("sep=;\n" + CLEAN.to_csv(index=False, sep=";")).encode(),
    "empty rows": (HEADER + "\n" + FIRST_ROW + ",,,,,\n  \n" + "".join(OTHER_ROWS) + "\n\n").encode(),
    "units and totals": (HEADER + ",EUR,,,,\n" + FIRST_ROW + "".join(OTHER_ROWS) + "Total,78000,,,,\n").encode(),
    "joined exports": (HEADER + FIRST_ROW + HEADER + "".join(OTHER_ROWS)).encode(),
    "trailing separator": CSV.replace("\n", ",\n").encode(),
    "stray spaces": (" " + CLEAN + " ").rename(columns=" {} ".format).to_csv(index=False).encode(),
    "spaces around quotes": CSV.replace(',"About', ', "About').replace('""",', '""" , ').encode(),
    "footer": (CSV + "\nSource: help desk, 2024\nAll amounts are in euros,,,,,\n(60 rows)\n").encode(),
    "rows without the last fields": CSV.replace("team\n", "team,,\n").encode(),
    "gzip": gzip.compress(CSV.encode()),
    "JSON Lines": TYPED.to_json(orient="records", lines=True, date_format="iso").encode(),
    "JSON Lines from PowerShell": CLEAN.to_json(orient="records", lines=True, force_ascii=False).encode("utf-16"),
    "Parquet": TYPED.astype({"channel": "category"}).to_parquet(),
    "xlsx": workbook(data=GRID),
    "xlsx with a footer": workbook(data=[*GRID, [], ["Prepared by the help desk"]]),
    "xlsx with a title and notes": workbook(
        notes=[["About", "this"], ["by", "me"], ["on", "Monday"]],
        data=[["Tickets"], [], *([None, *row] for row in GRID)],
    ),
}


@pytest.fixture
def read(tmp_path):
    def read_bytes(content, expect=("team",), **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), expect=expect)

    return read_bytes


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(read, way):
    frame = read(SAVED[way])
    schema = infer_schema(frame)
    assert [column.kind for column in schema.columns] == ["ignored", "number", "category", "date", "text", "category"]
    assert frame["id"].tolist() == CLEAN["id"].tolist()
    assert frame["team"].tolist() == CLEAN["team"].tolist()
    pd.testing.assert_frame_equal(schema.parse(frame), SCHEMA.parse(CLEAN))
    pd.testing.assert_frame_equal(SCHEMA.parse(frame), SCHEMA.parse(CLEAN))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    assert read_table("-").to_dict("list") == CLEAN.to_dict("list")


def test_what_was_left_out_is_told(tmp_path):
    (tmp_path / "data.csv").write_bytes(b"Tickets\n" + SAVED["units and totals"])
    with open_table(tmp_path / "data.csv") as table:
        table.read()
    assert [note[:19] for note in table.notes] == ["The header is on li", "Line 3 holds units ", "Line 64 holds total"]


def test_encodings_that_show_late_or_look_odd(read):
    assert read(("a,b\n" + "1,plain text\n" * 25_000 + "2,é\n").encode("cp1252"))["b"].iloc[-1] == "é"
    assert read("a,b\n−3.1,−2\n−1,x\n")["a"].tolist() == ["−3.1", "−1"]
    assert read("a,b\n1,кот\n".encode("cp1251"), encoding="cp1251")["b"].tolist() == ["кот"]


def test_quotation_marks_in_an_unquoted_tsv_are_text(read):
    texts = ['"Hello, he said', "then left", 'and "so" on']
    assert read("text\tteam\n" + "".join(f"{text}\tx\n" for text in texts))["text"].tolist() == texts


def test_a_table_of_one_column_keeps_separators_and_empty_cells(read):
    frame = read('text\na | b | c\n""\nd | e | f\n', expect=["text"])
    assert frame["text"].fillna("gap").tolist() == ["a | b | c", "gap", "d | e | f"]


def test_a_workbook_gives_codes_and_percentages_as_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["code", "share"])
    book.active.append([123, 0.45])
    book.active["A2"].number_format, book.active["B2"].number_format = "00000", "0%"
    book.save(tmp_path / "data.xlsx")
    assert read_table(tmp_path / "data.xlsx").iloc[0].tolist() == ["00123", "45%"]


def test_two_likely_sheets_need_the_option(read):
    content = workbook(Train=GRID, Test=GRID[:11])
    with pytest.raises(InputError, match=r"'Train' and 'Test'.*--sheet"):
        read(content)
    assert len(read(content, sheet="test")) == 10
    with pytest.raises(InputError, match="Did you mean 'Train'"):
        read(content, sheet="trian")


def test_column_names_match_in_any_case_and_get_suggestions():
    assert find_name(CLEAN, "TEAM") == "team"
    with pytest.raises(InputError, match=r"no column 'chanel'\. Did you mean 'channel'"):
        find_name(CLEAN, "chanel")


def test_a_class_typed_as_the_label_does_not_move_the_header(read):
    assert list(read(CSV, expect=["billing"])) == list(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file is empty"),
        (HEADER, "no rows"),
        (CSV + "1,2,3,4,5,6,7\n" + FIRST_ROW, "line 62 has 7"),
        (CSV + "1,2,3,4,hello, world,\n", "line 62 has 7"),
        (CSV + "1,2\n", "line 62 has 2"),
        (CSV + '1,2,3,4,"open,6\n' + FIRST_ROW, "line 62 has a quotation mark"),
        ("a,a,team\n1,2,x\n", "More than one column is named 'a'"),
        ('{"a": 1}\n{"a": \n', "Line 2 is not a JSON object"),
        (CSV.encode("utf-16-le"), "--encoding"),
        (bytes(range(256)), "--encoding"),
        (SAVED["gzip"][:-20], "Cannot unpack"),
        (SAVED["Parquet"][:-20], "damaged"),
        (SAVED["xlsx"][:-200], "damaged"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "xls workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_broken_file_gets_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("way", ["clean", "JSON Lines", "Parquet", "xlsx"])
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("ROWS", 59, "rows"), ("COLUMNS", 5, "columns"), ("CELLS", 359, "cells"), ("CELL_LENGTH", 20, "characters")],
)
def test_limits(read, monkeypatch, way, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"More than {value} {message}"):
        read(SAVED[way])


def test_archives_that_unpack_too_far_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as parts:
        parts.writestr("xl/sharedStrings.xml", " " * 2000)
    for content in (SAVED["gzip"], SAVED["Parquet"], archive.getvalue()):
        with pytest.raises(InputError, match="bytes when unpacked"):
            read(content)


def test_chunks_are_read_only_as_they_are_needed(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n" + "1,2\n" * 25_000 + "one,too,many\n")
    with open_table(tmp_path / "data.csv") as table:
        chunks = table.chunks()
        assert [next(chunks).index[0], next(chunks).index[0]] == [0, 10_000]
        with pytest.raises(InputError, match="line 25002"):
            next(chunks)


def test_plain_text_is_read_and_written_without_the_libraries_of_other_formats(tmp_path):
    (tmp_path / "data.csv").write_text("x,label\n1,a\n2,b\n")
    program = (
        "import sys, raoloss.stored.first_files, raoloss.tables.spreadsheet; raoloss.tables.read_table(sys.argv[1]);"
        "print({'chardet', 'openpyxl', 'pyarrow.parquet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "data.csv"], text=True) == "set()\n"
