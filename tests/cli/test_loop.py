"""`fit`, `predict` and `demo` on awkward input. Training is slow, so most tests share one fit."""

import io
import json
import re
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import raoloss
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.cli.running import run
from tests.tables.samples import read_rows, tickets

CLASSES = {"billing": "01", "café": "1", "shipping": "NA"}
QUICK = ("--loss", "fisher-rao")


def awkward(n_rows, seed):
    frame = tickets(n_rows, seed)
    return frame.assign(team=frame["team"].map(CLASSES), amount=frame["amount"].str.replace(".", ","))


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    frame = awkward(120, seed=0).sort_values("team", ignore_index=True).assign(n=range(120))
    frame.loc[[0, 1, 2, 3, 119], "team"] = [None, "rare", "None", "None", "na "]
    frame.loc[[4, 5, 6], "message"] = ["=1+1", "<script>alert(1)</script>", None]
    (folder / "data.csv").write_text("Tickets\n\n" + frame.to_csv(index=False, sep=";"), encoding="utf-8")
    awkward(30, seed=1).to_csv(folder / "test.csv", index=False)
    result = run("fit", folder / "data.csv", "--label", "TEAM", "--test", folder / "test.csv", "--out", folder, *QUICK)
    assert result.status == 0, result.errors
    return folder, result.output


def test_the_summary_tells_what_was_read(fitted):
    folder, output = fitted
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["rows"], summary["unlabelled"]) == (120, 1)
    assert summary["classes"] == ["01", "1", "NA", "None", "rare"]
    assert [column["use"] for column in summary["columns"]] == [
        "ignored",
        "number",
        "category",
        "date",
        "text",
        "ignored",
    ]
    assert summary["test_accuracy"] >= 0.9
    for told in ("'na' as 'NA'", "no label: 1", "'None' and 'rare'", "decimal comma", "Test accuracy"):
        assert output.count(told) == 1


def test_the_sheet_keeps_labels_ids_and_text(fitted):
    rows = {int(row["row"]): row for row in read_rows(fitted[0] / "review.csv")}
    assert (rows[1]["given_label"], rows[1]["suggested_label"], rows[1]["error_probability"]) == ("", "01", "")
    assert [rows[row]["flagged"] for row in (2, 3, 4)] == ["False"] * 3
    assert {len(row["id"]) for row in rows.values()} == {5}
    assert (rows[5]["message"], rows[120]["given_label"]) == ("'=1+1", "NA")


def test_the_report_has_the_notes_and_no_script(fitted):
    page = (fitted[0] / "report.html").read_text(encoding="utf-8")
    assert "Rows with no label: 1" in page
    assert "<script" not in page


def test_a_new_process_predicts_what_the_fit_scored(fitted):
    folder, _ = fitted
    command = [sys.executable, "-m", "raoloss", "predict", folder / "model.raoloss", "-"]
    output = subprocess.run(command, input=(folder / "test.csv").read_bytes(), capture_output=True, check=True).stdout
    test, predicted = awkward(30, seed=1), read(output.decode())["prediction"]
    assert predicted.tolist() == raoloss.load(folder / "model.raoloss").predict(test).tolist()
    assert (predicted == test["team"]).mean() == json.loads((folder / "summary.json").read_text())["test_accuracy"]


def test_predict_takes_other_orders_spellings_and_gaps(fitted, tmp_path):
    model, new = fitted[0] / "model.raoloss", tickets(30, seed=1)
    expected = read(run("predict", model, fitted[0] / "test.csv").output)
    new.loc[[0, 1, 2], ["channel", "amount"]] = [["pigeon", "900"], [None, None], ["web", "about 5"]]
    new.assign(extra=1).iloc[:, ::-1].rename(columns=str.upper).to_excel(tmp_path / "new.xlsx", index=False)
    result = run(
        "predict", model, tmp_path / "new.xlsx", "--id", "id", "--probabilities", "--out", tmp_path / "p.parquet"
    )
    predicted = pd.read_parquet(tmp_path / "p.parquet")
    assert "'about 5'" in result.errors
    assert predicted["ID"].tolist() == new["id"].tolist()
    assert predicted["confidence"][3:].tolist() == pytest.approx(expected["confidence"][3:].astype(float), abs=1e-5)
    assert predicted.filter(like="probability_").sum(axis=1).tolist() == pytest.approx([1] * 30, abs=1e-5)


def test_predict_in_chunks_gives_the_same_answers(fitted, monkeypatch):
    arguments = ("predict", fitted[0] / "model.raoloss", fitted[0] / "test.csv")
    whole = read(run(*arguments).output)
    monkeypatch.setattr("raoloss.tables.file._MOST_ROWS_A_CHUNK", 7)
    assert read(run(*arguments).output)[["row", "prediction"]].equals(whole[["row", "prediction"]])


def test_typed_labels_a_hierarchy_and_a_workbook_to_review(tmp_path):
    frame = tickets(60)[["amount", "team"]].astype({"amount": float})
    frame.assign(team=pd.factorize(frame["team"])[0] + 7).to_parquet(tmp_path / "data.parquet")
    (tmp_path / "tree.csv").write_text("label,parent\n7,a\n8,a\n9,b\n")
    options = ("--label", "team", "--hierarchy", tmp_path / "tree.csv", "--xlsx", "--out", tmp_path)
    assert run("fit", tmp_path / "data.parquet", *options).status == 0
    assert raoloss.load(tmp_path / "model.raoloss").classes_.tolist() == [7, 8, 9]
    assert {cell.value for cell in openpyxl.load_workbook(tmp_path / "review.xlsx")["review"]["C"][1:]} == {*"789"}


def test_ordered_classes_with_empty_labels_which_the_sheet_and_the_page_ask_for(tmp_path):
    x = np.random.default_rng(0).normal(size=(150, 2))
    grades = np.array(["low", "so, so", "high"])[np.digitize(x.sum(axis=1), [-0.6, 0.6])]
    pd.DataFrame(x).assign(grade=np.where(np.arange(150) < 90, grades, "")).to_csv(tmp_path / "data.csv", index=False)
    options = ("--label", "grade", "--order", 'Low, "so, so",high', "--out", tmp_path)
    assert run("fit", tmp_path / "data.csv", *options).status == 0
    assert "curved-fisher-rao" in (tmp_path / "report.html").read_text(encoding="utf-8")
    sheet = pd.read_csv(tmp_path / "review.csv")
    empty = sheet[sheet["given_label"].isna()]
    assert empty.index[0] < 10
    assert not empty["spot_check"].any()
    assert empty["suggestion_confidence"][:10].mean() < empty["suggestion_confidence"][-10:].min()
    service = FolderService(Run(tmp_path))
    card = next(card for card in service.lend("ann", "tab", [], [])["cards"] if not card["given"])
    assert grades[card["row"]] in card["likeliest"][:2]
    assert service.context(card["row"])["similar"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit data.csv --label team --order billing,shipping", "each class once.*café"),
        ("fit missing.csv --label team", "no such file"),
        ("fit data.csv", "--label"),
        ("fit data.csv --label taem", "Did you mean 'team'"),
        ("fit data.csv --label amount --target class", "--target number"),
        ("fit data.csv --label id", "unique per row"),
        ("fit data.csv --label team --ignore team", "is the label column"),
        ("fit data.csv --label team --type amount", "COLUMN=TYPE"),
        ("fit data.csv --label team --out data.csv/results", "Cannot write"),
        ("fit summary.json --label team --out .", "is an input"),
        ("fit data.csv --label team --corrections data.csv", "not a review sheet"),
        ("fit data.csv --label team --test narrow.csv", "no column 'amount'"),
        ("fit ragged.csv --label team", "line 62"),
        ("predict MODEL narrow.csv", "no column 'amount'"),
        ("predict MODEL ragged.csv --out p.csv", "line 62"),
        ("predict MODEL data.csv --out data.csv", "is an input"),
        ("predict data.csv data.csv", "data.csv"),
    ],
)
def test_a_mistake_is_one_line_before_any_training(fitted, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("raoloss.classifier.fitting.fit_model", lambda *_, **__: pytest.fail("training began"))
    text, narrow = tickets().to_csv(index=False), tickets().drop(columns="amount").to_csv(index=False)
    files = {"data.csv": text, "summary.json": text, "ragged.csv": text + "1,2,3,4,5,6,7\n", "narrow.csv": narrow}
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    result = run(*(fitted[0] / "model.raoloss" if word == "MODEL" else word for word in arguments.split()))
    assert result.status == 1
    assert re.fullmatch(f"error: .*{message}.*\n", result.errors)
    assert {file.name: file.read_text(encoding="utf-8") for file in tmp_path.iterdir()} == files


def test_the_demo_beats_plain_cross_entropy_and_finds_the_errors(tmp_path, monkeypatch):
    monkeypatch.setattr("raoloss.workflow.demo.load_digits", lambda **options: load_digits(n_class=4, **options))
    output = run("demo", "--out", tmp_path).output
    plain, _, ours = map(float, re.findall(r"^ +([\d.]+)%", output, re.M))
    found, wrong = map(int, re.search(r"found (\d+) of the (\d+)", output).groups())
    assert ours > plain
    assert found > 0.8 * wrong
    assert output.endswith(f"raoloss review {tmp_path}\n")
    drawn = np.asarray(FolderService(Run(tmp_path)).opened.rows.pictures[0](0, 100))
    assert np.abs((1 - drawn / 255) * 16 - load_digits().images).max(axis=(1, 2)).min() < 0.1


def test_the_demo_overwrites_no_data(tmp_path):
    (tmp_path / "digits-seed-0.csv").write_text("mine")
    assert "will not be overwritten" in run("demo", "--out", tmp_path).errors
    assert (tmp_path / "digits-seed-0.csv").read_text() == "mine"
