"""`apply` on generated files gives what their own writer gives for the corrected labels."""

import csv
import datetime
import json
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raoloss.errors import InputError
from raoloss.tables import ReadOptions
from raoloss.tables.formats.delimited import DelimitedFile
from raoloss.workflow.applying import apply_corrections
from tests.tables.samples import write_rows

N_ROWS = 12
TEXTS = ["plain", 'say "hi" , then', "two\r\nlines", "a,b;c\td", "=1+1", "007", "café", " padded ", "<&>"]
FAR = [
    datetime.datetime(9999, 12, 31, 23, 59, 59, 999999),
    datetime.datetime(1, 1, 1),
    datetime.datetime(1969, 7, 20, 3),
]
PARQUET_COLUMNS = [
    (pa.int8(), [-128, 127]),
    (pa.uint64(), [2**64 - 1, 0]),
    (pa.int64(), [2**53 + 1, -1]),
    (pa.float32(), [0.1, float("nan"), -0.0]),
    (pa.decimal128(38, 0), [Decimal(10**37 + 1), Decimal(-1)]),
    (pa.decimal128(9, 2), [Decimal("12.50"), Decimal("-0.01")]),
    (pa.timestamp("us"), FAR),
    (pa.timestamp("ns"), [1_700_000_000_123_456_789, -1]),
    (pa.timestamp("ms", "Asia/Tokyo"), [1_700_000_000_123]),
    (pa.date32(), [datetime.date(9999, 12, 31)]),
    (pa.time64("us"), [datetime.time(1, 2, 3, 4)]),
    (pa.duration("ms"), [5]),
    (pa.binary(), [b"\xff\x00"]),
    (pa.large_string(), TEXTS),
    (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    (pa.list_(pa.float64()), [[], [float("nan"), None]]),
    (pa.struct([("n", pa.int64()), ("at", pa.list_(pa.timestamp("us")))]), [{"n": 2**60 + 1, "at": FAR}]),
    (pa.map_(pa.string(), pa.int32()), [[("k", 1)]]),
]
PARQUET_LABELS = [
    (pa.string(), ["a", "b", "c"]),
    (pa.int16(), [1, 2, 3]),
    (pa.float32(), [0.5, 1.0, 1.5]),
    (pa.decimal128(4, 1), [Decimal("1.0"), Decimal("2.5"), Decimal("3.0")]),
    (pa.date32(), [datetime.date(2024, month, 1) for month in (1, 2, 3)]),
]


def pick(rng, values):
    return values[rng.integers(len(values))]


def cells(rng, values):
    return [pick(rng, [*values, None]) for _ in range(N_ROWS)]


def correct(tmp_path, rng, suffix, classes, write):
    """Returns the output of `apply`, and the file that `write` makes of the corrected labels."""
    labels = [classes[row % len(classes)] for row in range(N_ROWS)]
    labels[rng.integers(N_ROWS)] = None
    answers = {row: pick(rng, classes) for row in [labels.index(None), *rng.choice(N_ROWS, 5).tolist()]}
    data, out, expected = (tmp_path / f"{name}{suffix}" for name in ("data", "out", "expected"))
    write(data, labels)
    write(expected, [answers.get(row, label) for row, label in enumerate(labels)])
    sheet = [
        {"row": row + 1, "corrected_label": str(answer).removesuffix(" 00:00:00")} for row, answer in answers.items()
    ]
    apply_corrections(str(data), str(write_rows(tmp_path / "sheet.csv", sheet)), out, "label", ReadOptions())
    return out, expected


@pytest.mark.parametrize("seed", range(30))
def test_parquet(tmp_path, seed):
    rng, int96 = np.random.default_rng(seed), bool(seed % 2)
    kinds = [PARQUET_COLUMNS[place] for place in rng.choice(len(PARQUET_COLUMNS), 8, replace=False)]
    kinds = [(kind, values) for kind, values in kinds if not (int96 and kind == pa.timestamp("ns"))]
    columns = {f"c{place}": pa.array(cells(rng, values), kind) for place, (kind, values) in enumerate(kinds)}
    label_type, classes = PARQUET_LABELS[seed % len(PARQUET_LABELS)]
    flags = ("store_schema", "store_decimal_as_integer", "use_compliant_nested_type")
    options = {flag: pick(rng, [True, False]) for flag in flags} | {"row_group_size": pick(rng, [5, 99])}
    options |= {"use_deprecated_int96_timestamps": int96, "compression": pick(rng, ["none", "zstd", "lz4"])}

    def write(path, labels):
        table = pa.table(columns | {"label": pa.array(labels, label_type)}, metadata={"owner": "me"})
        pq.write_table(table, path, **options)

    def content(path, unit):
        with pq.ParquetFile(path, coerce_int96_timestamp_unit=unit) as file:
            table, stored = file.read(), file.metadata
            codec = stored.row_group(0).column(0).compression
            values = [column.to_string(window=99, container_window=99) for column in table.combine_chunks().columns]
            return str(file.schema).splitlines()[1:], stored.metadata or {}, stored.num_row_groups, codec, values

    out, expected = correct(tmp_path, rng, ".parquet", classes, write)
    for unit in ("us", "ns"):
        assert content(out, unit) == content(expected, unit)


@pytest.mark.parametrize("seed", range(20))
def test_delimited_text(tmp_path, seed):
    rng = np.random.default_rng(seed)
    columns, place = [[f"r{row}" for row in range(N_ROWS)], cells(rng, TEXTS), cells(rng, TEXTS)], rng.integers(4)
    encoding, title = pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]), pick(rng, [[], [["Export"], []]])
    dialect = {"delimiter": pick(rng, ",;\t|"), "lineterminator": "\r\n", "quoting": pick(rng, [0, csv.QUOTE_ALL])}

    def write(path, labels):
        named = [[f"c{number}", *column] for number, column in enumerate(columns)]
        named.insert(place, ["label", *labels])
        with path.open("w", encoding=encoding, newline="") as text:
            csv.writer(text, **dialect).writerows([*title, *zip(*named, strict=True)])

    out, expected = correct(tmp_path, rng, ".csv", ["a", "é", "01"], write)
    assert out.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("seed", range(6))
def test_json_lines(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = cells(rng, [*TEXTS, 2**70, 1e-9, {"label": [1]}, float("nan"), "cut \ud83d"])

    def write(path, labels):
        records = ({"x": value, "label": label, "n": 1} for value, label in zip(values, labels, strict=True))
        path.write_text("".join(json.dumps(record) + "\n" for record in records))

    out, expected = correct(tmp_path, rng, ".jsonl", [["a", "é"], [1, 2], [True, False]][seed % 3], write)
    assert out.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("seed", range(8))
def test_workbooks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values, top = cells(rng, ["plain", "<&>", 0.45, 7, True, FAR[2], "=A1&1", "#N/A"]), int(rng.integers(3))
    classes = [["a", "<b>"], [1, 2.5], [True, False], [datetime.datetime(2024, month, 1) for month in (1, 2)]][seed % 4]

    def write(path, labels):
        book = openpyxl.Workbook()
        book.create_sheet("counts").append(["=COUNTIF(Sheet!B:B, 1)"])
        rows = zip(range(N_ROWS), labels, values, strict=True)
        for row in [*[[]] * top, ["n", "label", "x"], *rows]:
            book.active.append(row)
        book.active["B5"].font = openpyxl.styles.Font(bold=True)
        book.calculation = [None, openpyxl.workbook.properties.CalcProperties(fullCalcOnLoad=False)][seed % 2]
        book.save(path)

    def content(path):
        return [[(cell.value, cell.font.b) for cell in row] for sheet in openpyxl.load_workbook(path) for row in sheet]

    out, expected = correct(tmp_path, rng, ".xlsx", classes, write)
    assert content(out) == content(expected)
    with zipfile.ZipFile(out) as archive:
        assert archive.read("xl/workbook.xml").count(b'calcPr fullCalcOnLoad="1"') == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace("1.50", "1.5"), "column 'x' differs"),
        (lambda text: text.removesuffix("4,b\n"), "the rows or the columns differ"),
        (lambda text: text.replace("4,b", "4,a"), "not the answers"),
        (lambda text: text.replace("1.50,b", "1.50,a"), "not the answers"),
    ],
)
def test_a_copy_that_reads_back_otherwise_is_not_handed_over(tmp_path, monkeypatch, spoil, message):
    (tmp_path / "data.csv").write_text("x,label\n1.50,a\n2,b\n3,a\n4,b\n")
    sheet = write_rows(tmp_path / "sheet.csv", [{"row": 1, "corrected_label": "b"}])
    faulty = spoil("x,label\n1.50,b\n2,b\n3,a\n4,b\n")
    monkeypatch.setattr(DelimitedFile, "copy_with", lambda *arguments: arguments[-1].write_text(faulty))
    with pytest.raises(InputError, match=f"Nothing was written.*{message}"):
        apply_corrections(str(tmp_path / "data.csv"), str(sheet), tmp_path / "out.csv", None, ReadOptions())
    assert sorted(file.name for file in tmp_path.iterdir()) == ["data.csv", "sheet.csv"]


def test_nanoseconds_of_int96_are_refused_rather_than_rounded(tmp_path):
    times = {"far": pa.array(FAR[:1] * N_ROWS), "fine": pa.array([1] * N_ROWS, pa.timestamp("ns"))}

    def write(path, labels):
        pq.write_table(pa.table(times | {"label": labels}), path, use_deprecated_int96_timestamps=True)

    with pytest.raises(InputError, match="lose the nanoseconds"):
        correct(tmp_path, np.random.default_rng(0), ".parquet", ["a", "b"], write)
