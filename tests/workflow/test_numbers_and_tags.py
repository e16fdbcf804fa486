"""From a file of numbers or tags to the corrected file, through each command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.workflow.large_files import sampling
from raoloss.workflow.run import Run
from tests.cli.running import run

N_ROWS, SPOILT, OUT = 300, [7, 70, 170], Path("raoloss-out")
TAGS = ["hot", "wet", "windy"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.errors
    return result.output


def made_up(kind, seed=0):
    """The features, and the true labels as the file writes them and as a model would predict them."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N_ROWS, 3)).round(3)
    X[SPOILT] = np.where(np.eye(3), -1.5, 1.5)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(id=[f"r{row}" for row in range(N_ROWS)])
    if kind == "number":
        price = 100 + X @ [10, 5, 2]
        cells = [f"{value:.2f} €".replace(".", ",") for value in price + rng.standard_normal(N_ROWS)]
        return frame.assign(y=cells), pd.DataFrame({"prediction": price})
    cells = ["; ".join(np.array(TAGS)[row > 0]) for row in X]
    return frame.assign(y=cells), pd.DataFrame(1 / (1 + np.exp(-4 * X)), columns=TAGS)


def save_spoilt(kind):
    true, predictions = made_up(kind)
    spoilt = true.copy()
    spoilt.loc[SPOILT, "y"] = "12,50 €" if kind == "number" else TAGS
    for name, frame in {"true.csv": true, "data.csv": spoilt, "test.csv": made_up(kind, 1)[0]}.items():
        frame.to_csv(name, index=False, sep=";")
    predictions.to_csv("predictions.csv", index=False)
    return true["y"].replace("", "(none)")


def summary():
    return json.loads((OUT / "summary.json").read_text())


def sheet():
    return pd.read_csv(OUT / summary()["review_sheet"], dtype=str, keep_default_na=False)


def audit(*options):
    return run("audit", "data.csv", "predictions.csv", "--label", "y", "--id", "id", *options)


@pytest.mark.parametrize(
    ("kind", "about", "metric"), [("number", "with numbers", "r2"), ("tags", "3 tags", "micro_f1")]
)
def test_a_fit_finds_the_spoilt_labels_and_apply_gives_back_the_true_file(kind, about, metric):
    true = save_spoilt(kind)
    fit = ("fit", "data.csv", "--label", "y", "--id", "id", "--test", "test.csv")
    assert about in succeed(*fit).splitlines()[0]
    assert sheet().query("spot_check == 'False'")["flagged"].iloc[0] == "True"
    lines = sheet().sort_values("error_probability", key=lambda cells: -cells.astype(float), ignore_index=True)
    rows = lines["row"].astype(int) - 1
    assert summary()["test_metrics"][metric] > 0.9
    assert set(rows[:3]) == set(SPOILT)
    is_answered = (lines.index < 3) | (lines["spot_check"] == "True")
    lines.loc[is_answered, "corrected_label"] = true[rows[is_answered]].to_numpy()
    lines.to_csv(OUT / "review.csv", index=False)

    succeed(*fit)
    assert [summary()[key] for key in ("target", "verified", "corrected", "measured")] == [
        kind,
        is_answered.sum(),
        3,
        True,
    ]
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    assert Path("fixed.csv").read_bytes() == Path("true.csv").read_bytes()

    succeed("evaluate", OUT / "model.raoloss", "test.csv", "--label", "y", "--out", "scored")
    assert json.loads(Path("scored/summary.json").read_text())["test_metrics"] == pytest.approx(
        summary()["test_metrics"]
    )
    for _ in range(2):  # earlier predictions are replaced
        succeed("predict", OUT / "model.raoloss", "test.csv", "--out", "predicted.csv")
    predicted, (test, ideal) = pd.read_csv("predicted.csv")["prediction"], made_up(kind, 1)
    if kind == "number":
        assert (predicted - ideal["prediction"]).abs().mean() < 2
        ranges, values = pd.read_csv("predicted.csv"), test["y"].str.strip(" €").str.replace(",", ".").astype(float)
        assert 0.85 < values.between(ranges["low"], ranges["high"]).mean() < 1
        test.assign(low=0).to_csv("with-low.csv", index=False)  # the data's own column of that name is no key
        succeed("evaluate", "predicted.csv", "with-low.csv", "--label", "y", "--out", "from-file")
    else:
        assert (predicted == test["y"].str.replace("; ", " | ").replace("", "(none)")).mean() > 0.8


@pytest.mark.parametrize(
    ("kind", "typed", "text"), [("number", "99,5 €", "99.5"), ("tags", '["Wet", "icy"]', "icy | wet")]
)
def test_an_answer_holds_in_the_log_in_apply_and_on_the_corrected_file(kind, typed, text):
    save_spoilt(kind)
    assert audit("--xlsx").status == 0
    opened = Run(OUT)
    assert set(opened.next(8)) >= set(SPOILT)
    opened.answer({7: typed, 8: None})
    assert (Run(OUT).history.answers, opened.review.errors_found) == ({7: text, 8: None}, 1)
    opened.apply(Path("fixed.csv"))
    Path("fixed.csv").replace("data.csv")
    if kind == "tags":
        pd.read_csv("predictions.csv").assign(icy=0.01).to_csv("predictions.csv", index=False)
    assert audit().status == 0
    assert [summary()[key] for key in ("verified", "corrected", "unused_answers")] == [1, 1, 0]


def test_reviewers_agree_within_the_tolerance_and_nothing_is_logged_that_is_no_number():
    save_spoilt("number")
    assert audit().status == 0
    opened = Run(OUT)
    opened.answer({7: "125", 70: "125"}, "ann")
    opened.answer({7: "125.1", 70: "135"}, "bo")
    with pytest.raises(InputError, match="not a number"):
        opened.answer({1: "100", 2: "heavy"})
    assert (list(opened.history.disputed), opened.history.told) == ([70], {7: "125.1"})


def test_a_new_run_replaces_evidence_whose_arrays_are_damaged_and_keeps_the_answers():
    save_spoilt("number")
    assert audit().status == 0
    Run(OUT).answer({7: "125"})
    stored = OUT / "evidence.safetensors"
    stored.write_bytes(stored.read_bytes()[:-8] + b"damaged!")
    with pytest.raises(InputError, match="damaged"):
        Run(OUT)
    assert (audit().status, summary()["verified"]) == (0, 1)


def test_a_number_that_was_typed_over_the_given_one_is_not_lost_but_a_spreadsheets_commas_are_no_answers():
    save_spoilt("number")
    assert audit().status == 0
    lines = sheet()
    lines.loc[5, "corrected_label"] = "100"
    lines.assign(given_label=lines["given_label"].mask(lines.index == 20, "1")).to_csv(OUT / "review.csv", index=False)
    assert "typed over" in audit().errors
    lines.assign(given_label=lines["given_label"].str.replace(".", ",")).to_csv(OUT / "review.csv", index=False)
    assert (audit().status, summary()["verified"]) == (0, 1)


def test_a_folder_and_the_options_of_one_kind_refuse_another():
    save_spoilt("number")
    assert "--loss is for --target class" in run("fit", "data.csv", "--label", "y", "--loss", "mse").errors
    assert audit().status == 0
    pd.read_csv("data.csv", sep=";").assign(y=[1, 2, 3] * 100).to_csv("data.csv", sep=";", index=False)
    assert "results of --target number" in run("fit", "data.csv", "--label", "y", "--id", "id").errors


@pytest.mark.parametrize("kind", ["number", "tags"])
def test_every_row_of_a_large_file_is_judged(kind, monkeypatch):
    true = save_spoilt(kind)
    monkeypatch.setattr(limits, "ROWS", 250)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 150)
    succeed("fit", "data.csv", "--label", "y", "--id", "id")
    results, opened = pd.read_parquet(OUT / "all-rows.parquet"), Run(OUT)
    assert (len(results), opened.n_rows) == (N_ROWS, 150)
    assert set(SPOILT) - set(opened.row_numbers - 1), "one of them is to be judged outside the sample"
    assert set(results["error_probability"].nlargest(6).index) >= set(SPOILT)
    Path("answers.csv").write_text("id,corrected_label\n" + "".join(f'r{row},"{true[row]}"\n' for row in SPOILT))
    succeed("apply", "data.csv", "answers.csv", "--label", "y", "--out", "fixed.csv")
    assert Path("fixed.csv").read_bytes() == Path("true.csv").read_bytes()
