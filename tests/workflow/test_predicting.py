import codecs
import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from raoloss.classifier import RobustClassifier
from tests.cli.running import run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The class is =1+1 for a high rate in the first half of the year, and -1 otherwise."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("model") / "model.raoloss"
    rates, months = rng.integers(0, 100, 120), rng.choice([2, 11], 120)
    frame = pd.DataFrame({"rate": [f"{rate}%" for rate in rates], "day": [f"2024-{month}-05" for month in months]})
    RobustClassifier(loss="mse").fit(frame, np.where((rates > 50) & (months == 2), "=1+1", "-1")).save(path)
    return path


@pytest.fixture
def predict(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def predict_text(text, *options):
        Path("new.csv").write_text(text, encoding="utf-8", newline="")
        return run("predict", model, "new.csv", *options)

    return predict_text


def test_a_percentage_is_one_value_in_every_format(model, predict):
    book = openpyxl.Workbook()
    for row in [["rate", "day"], [0.9, "2024-02-05"], [0.1, "2024-02-05"]]:
        book.active.append(row)
    book.active["A2"].number_format = book.active["A3"].number_format = "0%"
    book.save("new.xlsx")
    expected = run("predict", model, "new.xlsx").output
    assert [line.split(",")[1] for line in expected.splitlines()[1:]] == ["'=1+1", "-1"]
    for high, low in (("90%", "10%"), ("0.9", "0.1"), ("90", "10")):
        assert predict(f"rate,day\n{high},2024-02-05\n{low},2024-02-05\n").output == expected


@pytest.mark.parametrize(("last", "month"), [("30/11/2024", "02"), ("11/30/2024", "11")])
def test_the_last_row_s_date_order_holds_for_the_first(predict, monkeypatch, last, month):
    monkeypatch.setattr("raoloss.tables.file._MOST_ROWS_A_CHUNK", 2)
    late = predict("rate,day\n" + "90%,11/02/2024\n" * 4 + f"90%,{last}\n", "--date-order", "dmy")
    plain = predict("rate,day\n" + f"90%,2024-{month}-{13 - int(month)}\n" * 4 + "90%,2024-11-30\n")
    assert (late.status, late.output) == (0, plain.output)


def test_predictions_are_safe_in_a_spreadsheet(predict, monkeypatch):
    monkeypatch.setattr("raoloss.tables.file._MOST_ROWS_A_CHUNK", 2)
    keys = ["=A0", "-5", "@x", "a\r=1", "a;=1", "é"]
    predict("@id,rate,day\n" + "".join(f'"{key}",0.9,2024-02-05\n' for key in keys), "--id", "@id", "--out", "p.csv")
    content = Path("p.csv").read_bytes()
    assert content.startswith(codecs.BOM_UTF8)
    rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [row[1] for row in rows] == ["'@id", "'=A0", "-5", "'@x", "a\r=1", "a;=1", "é"]
    assert {row[2] for row in rows[1:]} == {"'=1+1"}


@pytest.mark.parametrize("out", ["p.csv", "p.tsv", "p.parquet"])
def test_only_earlier_predictions_are_replaced_unasked(predict, out):
    text = "id,rate,day\nk,0.9,2024-02-05\n"
    Path(out).touch()
    assert [predict(text, "--out", out, *more).status for more in ([], ["--id", "id", "--probabilities"], [])] == [
        0
    ] * 3
    for own in (text, "row,prediction,confidence,checked\n1,a,0.9,yes\n"):
        Path(out).write_text(own)
        assert "--overwrite" in predict(text, "--out", out).errors
        assert Path(out).read_text() == own
    assert predict(text, "--out", out, "--overwrite").status == 0
