import html
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import raoloss
from raoloss.workflow.evaluation import seen_rows
from raoloss.workflow.outputs import EVIDENCE
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.samples import read_rows, write_rows
from tests.workflow.reviewing import succeed

OUT = Path("raoloss-evaluation")


def table(n_rows, seed, noise=0.15):
    """The rows, and their true classes."""
    rng = np.random.default_rng(seed)
    true = rng.random(n_rows) < 0.3
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)) + 2.6 * true[:, None], columns=["x", "y"]).round(5)
    names = np.array(["ham", "spam"], object)
    return frame.assign(label=names[(true ^ (rng.random(n_rows) < noise)).astype(int)]), names[true.astype(int)]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    table(400, 0)[0].to_csv(folder / "train.csv", index=False)
    table(400, 1)[0].to_csv(folder / "test.csv", index=False)
    options = ["--loss", "fisher-rao", "--test", folder / "test.csv", "--out", folder, "--class-weight", "SPAM=2"]
    succeed("fit", folder / "train.csv", "--label", "label", *options)
    return folder


@pytest.fixture
def evaluate(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def evaluate(frame, *options, name="test.csv"):
        if frame is not None:
            (frame.to_csv if name.endswith("csv") else frame.to_parquet)(name, index=False)
        printed = succeed("evaluate", fitted / "model.raoloss", name, "--label", "label", *options)
        return json.loads((OUT / "summary.json").read_text()) | {"printed": printed}

    return evaluate


def test_the_figures_are_those_of_the_predictions_and_of_fit(fitted, evaluate):
    frame, true = table(400, 1)
    summary, of_fit = evaluate(frame), json.loads((fitted / "summary.json").read_text())
    spam = raoloss.load(fitted / "model.raoloss").predict_proba(frame[["x", "y"]])[:, 1]
    said, is_spam = spam > 0.5, frame["label"].to_numpy() == "spam"
    accuracy = np.mean(said == is_spam)
    assert summary["test_accuracy"] == accuracy
    half = 1.96 * np.sqrt(accuracy * (1 - accuracy) / 400)
    assert summary["test_accuracy_interval"] == pytest.approx([accuracy - half, accuracy + half], abs=0.005)
    assert summary["test_auc"] == pytest.approx(np.mean(spam[is_spam, None] > spam[~is_spam]), abs=1e-3)
    expected = {"rows": is_spam.sum(), "precision": is_spam[said].mean(), "recall": said[is_spam].mean()}
    assert summary["test_classes"][1] == {"class": "spam"} | expected
    assert all(summary[key] == of_fit[key] for key in of_fit if key.startswith("test"))
    assert f"{said[is_spam].mean():.1%}" in summary["printed"]

    sheet = pd.read_csv(OUT / "review.csv").sort_values("row")
    flagged, wrong = sheet["flagged"].to_numpy(), frame["label"].to_numpy() != true
    assert 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()) > 0.8


def test_a_review_corrects_the_figures_and_only_random_checks_make_one_unbiased(fitted, evaluate):
    frame, true = table(400, 1)
    predicted = raoloss.load(fitted / "model.raoloss").predict(frame[["x", "y"]])
    first, review = evaluate(frame), Run(OUT)
    disputed = np.flatnonzero(predicted != frame["label"])[:30].tolist()
    review.answer({row: true[row] for row in disputed})
    summary, corrected = evaluate(None), frame["label"].mask(frame.index.isin(disputed), true)
    assert summary["test_accuracy"] == np.mean(predicted == corrected) > first["test_accuracy"]
    assert (summary["test_accuracy_as_given"], summary["test_true_accuracy"]) == (first["test_accuracy"], None)
    assert summary["about_test"][0].startswith(f"Test accuracy: {first['test_accuracy']:.1%} ")
    for text in (summary["printed"], (OUT / "report.html").read_text()):
        assert "against the corrected labels" in text
        assert "favour the model" in text

    for _ in range(3):
        review.answer({row: true[row] for row in review.next(40)})
    summary = review.retrain().summary
    low, high = summary["test_true_accuracy_interval"]
    assert first["test_accuracy"] < low < np.mean(predicted == true) < high
    assert summary["about_test"][0].startswith(f"Test accuracy: {summary['test_true_accuracy']:.1%} against the true")
    assert f"<h1>{summary['about_test'][0]}</h1>" in html.unescape((OUT / "report.html").read_text(encoding="utf-8"))

    succeed("apply", "test.csv", OUT, "--out", "fixed.csv")
    assert np.mean(pd.read_csv("fixed.csv")["label"] == predicted) == summary["test_accuracy"]
    after = evaluate(None, name="fixed.csv")
    assert all(after[key] == summary[key] for key in summary if "test" in key)


@pytest.mark.parametrize("noise", [0.2, 0.5])
def test_a_batch_has_no_rate_until_it_is_measured(evaluate, noise):
    frame, true = table(400, 4, noise)
    summary, review = evaluate(frame), Run(OUT)
    assert (summary["noise_rate"], summary["test_true_accuracy"]) == (None, None)
    assert summary["printed"].split("\n\n")[1].startswith("Test accuracy")
    assert "may be far higher or lower" in summary["about_test"][1]
    for _ in range(3):
        review.answer({row: true[row] for row in review.next(40)})
    low, high = evaluate(None)["spot_check"]["noise_rate_interval"]
    assert low < np.mean(frame["label"] != true) < high < low + 0.45


def test_unknown_missing_and_respelled_labels(evaluate):
    frame = table(60, 2, noise=0)[0]
    frame["label"] = ["eggs"] * 5 + [None] * 10 + frame["label"][15:].str.upper().tolist()
    summary = evaluate(frame)
    assert (summary["test_rows"], summary["unlabelled"]) == (50, 10)
    assert 0.8 < summary["test_accuracy"] <= 0.9
    assert summary["test_classes"][2] == {"class": "eggs", "rows": 5, "precision": None, "recall": 0}
    assert "cannot judge them: 'eggs'" in summary["printed"]
    assert not pd.read_csv(OUT / "review.csv").query("given_label == 'eggs'")["flagged"].any()


@pytest.mark.parametrize(("n_rows", "name"), [(1, "test.csv"), (80, "test.parquet")])
def test_a_file_of_one_class_takes_the_models_other_class_as_an_answer(evaluate, n_rows, name):
    summary = evaluate(table(n_rows, 2)[0].assign(label="ham"), name=name)
    assert (summary["test_auc"], summary["test_classes"][1]["recall"], summary["flagged"]) == (None, None, 0)
    rows = read_rows(OUT / "review.csv")
    write_rows(OUT / "review.csv", [rows[0] | {"corrected_label": "Spam"}, *rows[1:]])
    assert "ham -> spam" in succeed("apply", name, OUT, "--out", f"fixed-{name}")
    assert evaluate(None, name=name)["test_classes"][1]["rows"] == 1


def test_the_training_file_is_scored_out_of_fold(fitted, evaluate):
    summary, of_fit = evaluate(table(400, 0)[0]), json.loads((fitted / "summary.json").read_text())
    assert "training row: 400 of 400" in summary["printed"]
    assert summary["flagged"] == pytest.approx(of_fit["flagged"], abs=3)
    shutil.rmtree(OUT)
    assert "training row: 20 of 120" in evaluate(pd.concat([table(400, 0)[0][:20], table(100, 3)[0]]))["printed"]


@pytest.mark.parametrize("beside_another_run", [False, True])
def test_a_model_out_of_its_folder_says_that_training_rows_were_not_looked_for(fitted, evaluate, beside_another_run):
    assert "skipped" not in evaluate(table(60, 2)[0])["printed"]
    if beside_another_run:
        shutil.copy(fitted / EVIDENCE, EVIDENCE)
        raoloss.RobustClassifier(loss="mse").fit(table(60, 5)[0][["x", "y"]], table(60, 5)[1]).save("model.raoloss")
    else:
        shutil.copy(fitted / "model.raoloss", "model.raoloss")
    printed = succeed("evaluate", "model.raoloss", fitted / "train.csv", "--label", "label", "--out", "copied")
    assert "check for training rows was skipped" in printed


def test_check_fails_worse_labels_with_the_model_file_alone(fitted, evaluate):
    shutil.copy(fitted / "model.raoloss", "copy.raoloss")
    excesses = []
    for noise, status, n_training in ((0.15, 0, 0), (0.3, 3, 0), (0.3, 3, 400), (0.5, 3, 0)):
        pd.concat([table(500, 7, noise)[0], table(400, 0)[0][:n_training]]).to_csv("new.csv", index=False)
        model = fitted / "model.raoloss" if n_training else "copy.raoloss"  # only the folder knows the training rows
        result = run("evaluate", model, "new.csv", "--label", "label", "--check", "--overwrite")
        assert (result.status, "are clearly worse" in result.output) == (status, bool(status))
        excesses.append(json.loads((OUT / "summary.json").read_text())["check"]["excess"])
    assert excesses == pytest.approx([0, 0.14, 0.14, 0.33], abs=0.05)


def test_check_passes_a_vendor_who_has_dropped_a_habit_and_fails_one_who_takes_it_up(tmp_path, monkeypatch):
    def write(name, seed, careless):
        frame = table(600, seed, 0.03)[0].assign(vendor=list("ABC") * 200)
        frame.assign(label=frame["label"].mask(frame["vendor"].isin(careless), "ham")).to_csv(name, index=False)

    monkeypatch.chdir(tmp_path)
    write("train.csv", 0, ["A"])
    succeed("fit", "train.csv", "--label", "label", "--out", "fit")
    for careless, status in ([], 0), (["A", "B"], 3):
        write("new.csv", 1, careless)
        result = run("evaluate", "fit/model.raoloss", "new.csv", "--label", "label", "--check", "--overwrite")
        assert (result.status, 'Where vendor is "a"' in result.output) == (status, not status)


def test_check_says_what_an_older_model_file_lacks(evaluate):
    older = min(Path(__file__).parents[1].glob("*/golden/*.raoloss"))
    table(60, 2)[0].to_csv("test.csv", index=False)
    result = run("evaluate", older, "test.csv", "--label", "label", "--check")
    assert (result.status, "Run raoloss fit" in result.errors) == (1, True)


def test_a_model_against_its_own_file_of_predictions_is_a_tie(fitted, evaluate):
    table(60, 2)[0].to_csv("test.csv", index=False)
    succeed("predict", fitted / "model.raoloss", "test.csv", "--out", "predictions.csv")
    assert "predict the same for every row" in evaluate(None, "--against", "predictions.csv")["printed"]


def test_fit_does_not_flatter_itself_on_its_training_file(fitted, evaluate):
    run(
        "fit",
        fitted / "train.csv",
        "--label",
        "label",
        "--loss",
        "mse",
        "--test",
        fitted / "train.csv",
        "--out",
        "again",
    )
    notes = json.loads(Path("again/summary.json").read_text())["notes"]
    assert any("training row: 400 of 400" in note and "out-of-fold" in note for note in notes)


def test_a_test_file_that_cannot_be_parsed_is_refused_before_training(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("raoloss.classifier.fitting.fit_model", lambda *_: pytest.fail("it trained"))
    table(30, 2)[0].assign(x=["soon", "never", "n/a?"] * 10).to_csv(tmp_path / "bad.csv", index=False)
    result = run("fit", fitted / "train.csv", "--label", "label", "--test", tmp_path / "bad.csv", "--out", tmp_path)
    assert all(part in result.errors for part in ("bad.csv", "'x'"))


def test_what_cannot_be_evaluated_is_refused_and_nothing_is_replaced(fitted, evaluate):
    frame, before = table(30, 2)[0], {file: file.read_bytes() for file in fitted.iterdir()}
    shutil.copy(fitted / "model.raoloss", "copy.raoloss")
    for model, data, options, message in [
        ("copy.raoloss", frame.assign(label="eggs"), [], "None of its labels"),
        ("copy.raoloss", frame.assign(label=None), [], "is empty"),
        ("copy.raoloss", frame.drop(columns="x"), [], "no column 'x'"),
        ("copy.raoloss", table(400, 0)[0], ["--out", fitted], "holds a model"),
        (fitted / "model.raoloss", frame, ["--out", fitted, "--overwrite"], "is an input"),
    ]:
        data.to_csv("test.csv", index=False)
        assert message in run("evaluate", model, "test.csv", "--label", "label", *options).errors
    assert {file: file.read_bytes() for file in fitted.iterdir()} == before


def test_class_weights_and_jobs_reach_the_model(fitted, evaluate):
    assert raoloss.load(fitted / "model.raoloss")._model.class_weights.tolist() == [1, 2]
    command = ["fit", fitted / "train.csv", "--label", "label", "--loss", "mse"]
    succeed(*command, "--class-weight", "balanced", "--jobs", "1")
    model = raoloss.load("raoloss-out/model.raoloss")
    assert (model.class_weight, model.n_jobs) == ("balanced", 1)
    assert "Did you mean 'spam'" in run(*command, "--class-weight", "spamm=2").errors
    for weight in ("spam", "spam=0", "spam=inf", "=2"):
        assert "CLASS=WEIGHT" in run(*command, "--class-weight", weight).errors
    assert "--jobs" in run(*command, "--jobs", "0").errors


@pytest.mark.parametrize(
    ("renamed", "headline"),
    [([0, 1, 0], "are flagged"), ([1, 0, 2], "are flagged"), (None, "do not predict the label")],
)
def test_a_mislabelled_class_is_flagged_but_not_by_a_useless_model(animals, tmp_path, renamed, headline):
    rng = np.random.default_rng(1)
    frame, true = animal_rows(300, rng)
    given = rng.permutation(true) if renamed is None else np.array(renamed)[true]
    frame.assign(label=ANIMALS[given]).to_csv(tmp_path / "test.csv", index=False)
    printed = succeed("evaluate", animals, tmp_path / "test.csv", "--label", "label", "--out", tmp_path / "out")
    flagged = pd.read_csv(tmp_path / "out/review.csv").sort_values("row")["flagged"]
    assert headline in printed
    assert np.mean(flagged == (given != true)) > 0.97 if renamed else not flagged.any()


def test_labels_that_stop_following_the_model_get_no_all_clear(evaluate):
    frame, true = table(300, 2, noise=0)
    summary = evaluate(frame.assign(label=np.where(frame.index < 60, true, "ham")))
    assert summary["flagged"] > 0.6 * np.sum(true[60:] != "ham")


ANIMALS = np.array(["cat", "dog", "owl"])


def animal_rows(n_rows, rng):
    true = rng.integers(3, size=n_rows)
    return pd.DataFrame(rng.normal(size=(n_rows, 3)) + 6 * np.eye(3)[true], columns=list("abc")), true


@pytest.fixture(scope="module")
def animals(tmp_path_factory):
    frame, true = animal_rows(150, np.random.default_rng(0))
    path = tmp_path_factory.mktemp("animals") / "model.raoloss"
    raoloss.RobustClassifier(loss="fisher-rao").fit(frame, ANIMALS[true]).save(path)
    return path


def test_a_model_that_is_sure_but_mostly_fails_flags_next_to_nothing(animals, tmp_path):
    rng = np.random.default_rng(1)
    frame, true = animal_rows(600, rng)
    (frame + rng.normal(0, 12, frame.shape)).assign(label=ANIMALS[true]).to_csv(tmp_path / "test.csv", index=False)
    printed = succeed("evaluate", animals, tmp_path / "test.csv", "--label", "label", "--out", tmp_path / "out")
    assert "disputes too many" in printed
    assert pd.read_csv(tmp_path / "out/review.csv")["error_probability"].max() < 0.5


def test_each_test_row_is_looked_for_among_the_training_rows_once(evaluate):
    with mock.patch.object(seen_rows, "_digests", wraps=seen_rows._digests) as digests:
        evaluate(table(60, 2)[0])
    assert sorted(len(call.args[0]) for call in digests.call_args_list) == [60, 400]
