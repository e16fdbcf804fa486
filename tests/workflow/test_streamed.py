"""A Parquet file beyond the limit of rows, which is lowered here, is fitted in parts."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raoloss
from raoloss.browser.desk import Desk
from raoloss.classifier.fitting import fit_model
from raoloss.tables import limits
from raoloss.workflow.run import Run
from raoloss.workflow.streamed import sampling
from tests.cli.running import run
from tests.tables.samples import read_rows, write_rows
from tests.workflow.reviewing import CLASSES, OUT, succeed

N_ROWS = 6000
FIT = ["fit", "data.parquet", "--label", "label", "--loss", "fisher-rao"]


def table():
    """Sorted by class, with random errors, consistent ones where `shop` is "c", and a few rows with no label."""
    rng = np.random.default_rng(0)
    true = np.sort(rng.integers(0, 3, N_ROWS))
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 3)) + 4 * np.eye(3)[true], columns=["x", "y", "z"])
    frame["shop"] = pd.Categorical(rng.choice(list("abc"), N_ROWS, p=[0.4, 0.4, 0.2]))
    given = np.where(rng.random(N_ROWS) < 0.15, (true + rng.integers(1, 3, N_ROWS)) % 3, true)
    given = np.where((frame["shop"] == "c") & (true == 0), 1, given)
    names = np.array(CLASSES, object)
    return frame.assign(label=np.where(rng.random(N_ROWS) < 0.02, None, names[given])), names[true]


def lower_limits(patch):
    patch.setattr(limits, "ROWS", 5000)
    patch.setattr(limits, "_ROWS_A_PART", 2000)
    patch.setattr("raoloss.workflow.applying._ROWS_TO_SHOW_CLASSES", 50)
    for name, value in {"SAMPLE_ROWS": 900, "SUSPECTS": 100, "RANDOM_ROWS": 600}.items():
        patch.setattr(sampling, name, value)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streamed")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        lower_limits(patch)
        table()[0].to_parquet("data.parquet", row_group_size=2500)
        succeed(*FIT)
    return folder


@pytest.fixture(autouse=True)
def folder(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "copy"))
    lower_limits(monkeypatch)


def results():
    return json.loads((OUT / "summary.json").read_text()), pd.read_parquet(OUT / "all-rows.parquet")


def test_every_row_is_judged_and_the_figures_are_the_whole_files():
    (frame, true), (summary, judged) = table(), results()
    assert judged["row"].tolist() == list(range(1, N_ROWS + 1))
    assert judged["given_label"].equals(frame["label"])
    plain = ((frame["shop"] != "c") & frame["label"].notna()).to_numpy()
    flagged, wrong = judged["flagged"][plain], (frame["label"] != true)[plain]
    assert 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()) > 0.9
    assert np.mean((judged["suggested_label"] == true)[frame["label"].isna()]) > 0.85
    assert np.mean((raoloss.load(OUT / "model.raoloss").predict(frame) == true)[plain]) > 0.97

    counts = (N_ROWS, judged["flagged"].sum(), frame["label"].isna().sum())
    assert (summary["rows"], summary["flagged"], summary["unlabelled"]) == counts
    assert summary["noise_rate"] == pytest.approx(judged["error_probability"].mean(), abs=0.01)
    assert f"Rows with no label: {counts[2]}. They are not trained on." in summary["notes"]
    report, commonest = (OUT / "report.html").read_text(), judged[judged["flagged"]].iloc[:, 1:3].value_counts().max()
    for figure in ("6,000 rows", f"{counts[1]} labels look wrong", f"{(frame['label'] == 'bee').sum():,}", commonest):
        assert str(figure) in report

    sheet = pd.read_csv(OUT / "review.csv")
    assert len(sheet) < 750
    assert sheet["x"].to_numpy() == pytest.approx(frame["x"][sheet["row"] - 1].to_numpy())
    assert set(judged.nlargest(50, "error_probability")["row"]) <= set(sheet["row"])
    listed = {int(row) for row in re.findall(r"<tr>\s*<td>(\d+)</td>", report)}
    assert len(listed) == 60
    assert listed <= set(judged.nlargest(100, "error_probability")["row"])


def test_a_review_measures_the_whole_file_and_its_answers_outlast_applying_and_sorting():
    (frame, true), review = table(), Run(OUT, "data.parquet")
    card = Desk(review).state()["cards"][0]
    assert float(dict(card["fields"])["x"]) == frame["x"][card["number"] - 1]
    for _ in range(6):
        review.answer({row: true[review.row_numbers[row] - 1] for row in review.next(40)})
    answered = review.row_numbers[list(review.history.answers)] - 1
    is_open = frame["label"].notna() & ~frame.index.isin(answered)
    wrong, (low, high) = (frame["label"] != true)[is_open], review.review.audit.noise_rate_interval
    assert 0.05 < low < wrong.mean() < high < 0.35
    assert review.review.errors_left == pytest.approx(review.review.audit.noise_rate * is_open.sum())

    succeed("apply", "data.parquet", OUT, "--out", "fixed.parquet")
    fixed = pd.read_parquet("fixed.parquet")
    pd.testing.assert_frame_equal(fixed, frame.assign(label=frame["label"].mask(frame.index.isin(answered), true)))

    before = results()[1]["error_probability"]
    order = np.random.default_rng(1).permutation(N_ROWS)
    fixed.iloc[order].to_parquet("data.parquet", index=False)
    succeed(*FIT)
    summary, judged = results()
    judged = judged.set_axis(order).sort_index()
    assert (summary["verified"], summary["unused_answers"], summary["measured"]) == (len(answered), 0, True)
    assert summary["corrected"] == (frame["label"] != true)[answered].sum()
    assert set(judged.index[judged["verified"]]) == set(answered)
    assert summary["noise_rate_interval"][0] < wrong.mean() < summary["noise_rate_interval"][1]
    assert summary["flagged"] == pytest.approx(judged["flagged"].sum(), rel=0.1)
    sheet = pd.read_csv(OUT / "review.csv").query("corrected_label.isna()")
    rows, revised = order[sheet["row"] - 1], sheet["error_probability"].to_numpy()
    assert abs(judged["error_probability"][rows] - revised).mean() < abs(before[rows] - revised).mean() / 5


def test_a_sheet_may_answer_any_row_of_the_file():
    frame, rows = table()[0], read_rows(OUT / "review.csv")
    outside = next(row for row in range(1, N_ROWS) if str(row) not in {line["row"] for line in rows})
    write_rows(OUT / "review.csv", [rows[0] | {"corrected_label": rows[0]["suggested_label"]}, *rows[1:]])
    write_rows(Path("own.csv"), [{"row": outside, "corrected_label": "cat"}])
    for sheet, row in ((OUT / "review.csv", int(rows[0]["row"])), ("own.csv", outside)):
        succeed("apply", "data.parquet", sheet, "--out", "fixed.parquet", "--overwrite")
        assert pd.read_parquet("fixed.parquet").compare(frame).index.tolist() == [row - 1]
    assert len(Run(OUT, "data.parquet").history.answers) == 1
    succeed(*FIT, "--corrections", "own.csv")
    assert set(results()[1].query("verified")["row"]) == {outside, int(rows[0]["row"])}


def test_no_row_is_scored_by_a_model_that_saw_its_copy_or_group(monkeypatch):
    rng = np.random.default_rng(0)
    frame = table()[0].assign(site=rng.integers(0, 1500, N_ROWS), label=rng.integers(0, 2, N_ROWS))
    frame.loc[:499, ["x", "y", "z", "shop"]] = frame.loc[500:999, ["x", "y", "z", "shop"]].set_axis(range(500))
    frame.loc[N_ROWS - 1, "label"] = 7
    frame.to_parquet("data.parquet")
    seen, scored = {}, {}

    def fit(settings, rows, *others, **options):
        fitted = fit_model(settings, rows, *others, **options)
        seen[fitted.model], scored[fitted.model] = set(rows["x"]), set()
        return fitted

    predict = raoloss.classifier.model.Model.probabilities
    monkeypatch.setattr("raoloss.workflow.streamed.judging.fit_model", fit)
    monkeypatch.setattr(
        "raoloss.classifier.model.Model.probabilities",
        lambda model, rows: scored[model].update(rows["x"]) or predict(model, rows),
    )
    printed = succeed(*FIT, "--group", "site", "--out", "grouped")
    assert "Rows that repeat another: 500." in printed
    assert set().union(*scored.values()) == set(frame["x"])
    for model in seen:
        assert set(frame["site"][frame["x"].isin(seen[model])]).isdisjoint(
            frame["site"][frame["x"].isin(scored[model])]
        )
    assert raoloss.load("grouped/model.raoloss").classes_.tolist() == [0, 1, 7]


def test_what_cannot_be_streamed_is_refused_before_training(monkeypatch):
    Path("other").mkdir()
    Path("other/all-rows.parquet").write_text("mine")
    assert "no earlier result" in run(*FIT, "--out", "other").errors
    assert "annotators" in run(*FIT, "--annotator", "shop").errors
    assert "More than 2,000 different labels" in run("fit", "data.parquet", "--label", "x").errors
    monkeypatch.setattr(limits, "STREAMED_CLASSES", 2)
    assert "More than 2 classes" in run(*FIT).errors
    monkeypatch.setattr(limits, "STREAMED_ROWS", 5500)
    assert "More than 5,500 rows" in run(*FIT).errors
