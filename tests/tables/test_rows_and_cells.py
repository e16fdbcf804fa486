"""No row disappears without a word, and no cell becomes another."""

import csv
import datetime
import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables import ReadOptions, limits, open_table
from raoloss.tables.formats.delimited import DelimitedFile
from raoloss.tables.formats.json_file import JsonFile
from tests.tables.samples import workbook


@pytest.fixture
def read(tmp_path):
    def rows_and_notes(content, expect=("label",), **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(tmp_path / "data", ReadOptions(**options), expect=expect) as table:
            frame = table.read()
        columns = [as_text(column).to_pylist() for _, column in frame.items()]
        return [list(row) for row in zip(*columns, strict=True)], " ".join(table.notes)

    return rows_and_notes


def lines(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", "\t,;")
def test_stray_quotation_marks_join_no_rows(read, delimiter):
    rows = [["ab"[row % 2], f"message number {row}"] for row in range(20)]
    rows[4][1], rows[9][1] = '"he said', 'a pipe of 5"'
    assert read(lines([["label", "text"], *rows], delimiter))[0] == rows


def test_two_lines_that_may_be_one_row_are_told(read):
    rows, notes = read('label,text\na,"Ann\nLeeds, UK"\nb,Bo\n')
    assert rows == [["a", "Ann\nLeeds, UK"], ["b", "Bo"]]
    assert "Lines 2 to 3 are one row" in notes


@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_is_read_back(read, seed):
    rng = np.random.default_rng(seed)
    pieces = ['"', '" ', '"" ', " ,", ",", ";", "\t", "\n", "\r\n", " ", "é", "|"]
    rows = [[f"x{''.join(rng.choice(pieces, rng.integers(5)))}y" for _ in range(2)] + ["a"] for _ in range(30)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=",;\t"[seed % 3], quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 2])
    writer.writerows([["one", "two", "label"], *rows])
    assert read(text.getvalue())[0] == rows


def test_a_separator_inside_every_text_is_not_the_file_s(read):
    text = 'a | b | c,x\n"d | e | f, g",y\n' * 5
    assert read(text, header=False)[0][:2] == [["a | b | c", "x"], ["d | e | f, g", "y"]]


NO_HEADER = {
    "numbers": [[f"{row / 7:.2f}", "-3", "ab"[row % 2]] for row in range(12)],
    "codes": [[str(1 + row % 2), "2", str(2 + row % 3)] for row in range(12)],
    "a rare class first": [["0.5", "?", "rare"], *([f"{row}.5", "1", "a"] for row in range(11))],
    "texts": [[["ham", "spam"][row % 2], f"call me at {'x' * row} now"] for row in range(12)],
}


@pytest.mark.parametrize("kind", NO_HEADER)
def test_a_first_row_of_data_is_not_taken_for_names(read, kind):
    rows = NO_HEADER[kind]
    for content in (lines(rows), workbook(data=rows)):
        for label in ("label", "2"):
            with pytest.raises(InputError, match=r"Line 1 looks like data.*--no-header"):
                read(content, expect=[label])
        assert read(content, header=False)[0] == rows
    assert read(lines([["a", "b", "c"][: len(rows[0])], *rows]), header=True)[0] == rows


@pytest.mark.parametrize("names", [["0", "1", "label"], ["400.5", "401.5", "label"], ["0", "1", "2"], ["x", "y", "a"]])
def test_odd_names_are_still_a_header(read, names):
    assert read(lines([names, *NO_HEADER["numbers"]]), expect=names[-1:])[0] == NO_HEADER["numbers"]


def test_columns_aligned_with_spaces(read):
    text = "".join(f"{a:>7} {b:>5}   {c} \n" for a, b, c in NO_HEADER["numbers"])
    assert read(text, header=False, delimiter="space")[0] == NO_HEADER["numbers"]


def test_without_a_header_a_row_with_an_extra_field_is_still_named(read):
    with pytest.raises(InputError, match="line 13 has 4"):
        read(lines([*NO_HEADER["numbers"], ["1", "2", "3", "a"]]), header=False)


def test_fields_that_most_rows_lack_are_empty(read):
    rows, notes = read("x,label,approve,reject\n1,a\n2,b\n3,a,yes\n4,b,,no\n")
    assert rows == [["1", "a", None, None], ["2", "b", None, None], ["3", "a", "yes", None], ["4", "b", None, "no"]]
    assert "2 of the header's 4 fields" in notes


def test_a_last_text_with_no_label_is_no_footer(read):
    text = "text,label\n" + "it came late,a\nit broke at once,b\n" * 3 + "where is my parcel,\n"
    assert read(text)[0][-1] == ["where is my parcel", None]
    rows, notes = read(text + "Source: help desk\n")
    assert (len(rows), notes) == (7, "Line 9 holds totals or a remark, and was left out.")


def test_a_last_row_that_starts_like_others_is_no_footer(read):
    assert len(read("label,x\n" + "spam,1\nnote:legal,2\n" * 3)[0]) == 6


@pytest.mark.parametrize("last", ["Total;;", "Sum:;;", "Total;41;"])
def test_a_last_line_of_totals_is_left_out_even_without_its_sums(read, last):
    rows, notes = read("key;x;label\n001;20;a\n002;21;b\n" + last + "\n")
    assert (rows, notes) == (
        [["001", "20", "a"], ["002", "21", "b"]],
        "Line 4 holds totals or a remark, and was left out.",
    )


@pytest.mark.parametrize("block", [16, 17, 1 << 18])
def test_json_lines_just_over_the_limit_are_refused_before_any_row_is_built(read, monkeypatch, block):
    monkeypatch.setattr(limits, "ROWS", 150)
    monkeypatch.setattr("raoloss.tables.formats.text.BLOCK", block)
    line = '{"label": "bug"}\n'
    assert len(read(line * 150)[0]) == 150
    monkeypatch.setattr(JsonFile, "_frames", lambda _: pytest.fail("rows were built"))
    with pytest.raises(limits.TooLargeError, match="More than 150 rows"):
        read(line * 151)


def test_half_an_emoji_is_a_replacement_character(read):
    records = [{"text": "cut \ud83d", "label": "a"}, {"text": "whole 😀 \\ud83d", "label": "b"}]
    assert read("\n".join(map(json.dumps, records)))[0] == [["cut \ufffd", "a"], ["whole 😀 \\ud83d", "b"]]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("gbk", "猫 狗"), ("gbk", "是 否"), ("cp1251", "да нет"), ("cp1253", "γάτα σκύλος"), ("euc_kr", "긍정 부정")],
)
def test_another_script_s_code_page_is_asked_for(read, encoding, words):
    rows = [["please help with my order", word] for word in words.split() * 9]
    content = lines([["text", "label"], *rows]).encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding)[0] == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("words", ["café thé", "£5 €€", "ação é", "Größe Maß", "it’s 20°C", "año niño"])
def test_western_text_needs_no_option(read, encoding, words):
    rows = [["1.5", word] for word in words.split() * 9]
    assert read(lines([["x", "label"], *rows]).encode(encoding))[0] == rows


def test_a_workbook_s_escapes_are_decoded(read):
    rows, _ = read(workbook(data=[["text", "twice", "label"], ["two_x000D_\nlines", "=1+1", "a"]]))
    assert rows == [["two\r\nlines", None, "a"]]


def test_long_decimals_and_far_dates_are_exact(read):
    keys, sink = [10**37 + 1, 10**37 + 2], io.BytesIO()
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1900, 1, 1)]
    prices = [Decimal("0.00000010"), Decimal("1234567890123.00000001")]
    table = pa.table({"key": pa.array(keys, pa.decimal128(38)), "until": days, "price": prices})
    pq.write_table(table, sink, use_deprecated_int96_timestamps=True)
    key, until, price = zip(*read(sink.getvalue())[0], strict=True)
    assert (list(map(int, key)), price) == (keys, ("0.00000010", "1234567890123.00000001"))
    assert [pd.Timestamp(text).year for text in until] == [9999, 1900]


def test_a_workbook_s_far_dates_are_exact(read):
    rows, _ = read(workbook(data=[["until", "label"], [datetime.datetime(9999, 12, 31), "a"]]))
    assert rows[0][0].startswith("9999-12-31")


def test_too_many_rows_are_refused_before_any_is_built(read, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 150)
    text = "A title\nx,label\n" + '1,"a\nb"\n\n' * 150
    assert len(read(text)[0]) == 150
    monkeypatch.setattr(DelimitedFile, "_frames", lambda _: pytest.fail("rows were built"))
    with pytest.raises(InputError, match="More than 150 rows"):
        read(text + "1,a\n")


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv", "x,label\ncafé,a\nthé,b\n"), ("t.jsonl", '{"x": "café", "label": "a"}\n')]
)
def test_a_label_that_the_encoding_lacks_is_a_plain_error(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="cp1252")
    with (
        open_table(tmp_path / name, ReadOptions(encoding="cp1252")) as table,
        pytest.raises(InputError, match=r"has no 'ż'.*--encoding"),
    ):
        table.copy_with("label", {0: "żółw"}, tmp_path / "copy")
