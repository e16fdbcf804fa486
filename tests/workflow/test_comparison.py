"""`raoloss evaluate --against`, on files of predictions. The test labels favour the worse model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss import audit_labels
from raoloss.audit.answers import Answers
from raoloss.workflow.evaluation.comparison import compare_models
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.workflow.reviewing import CLASSES, succeed

OUT, NAMES = Path("raoloss-evaluation"), np.array(CLASSES)


def models(n_rows, rng, shares=(0.14, 0.04)):
    """`shares` are those of the rows that only the better, and only the worse, gets right."""
    true, case = rng.integers(3, size=n_rows), rng.choice(3, n_rows, p=[*shares, 1 - sum(shares)])
    better, worse = (true + (case == 1)) % 3, (true + (case == 0)) % 3
    given = np.where(rng.random(n_rows) < 0.8, worse, true)
    return pd.DataFrame({"true": NAMES[true], "label": NAMES[given], "better": NAMES[better], "worse": NAMES[worse]})


DATA = models(600, np.random.default_rng(0)).assign(id=[f"r{n}" for n in range(600)])
DIFFERING = set(np.flatnonzero(DATA["better"] != DATA["worse"]))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA[["id", "label"]].to_csv("test.csv", index=False)
    DATA[["id"]].assign(guess=DATA["better"].str.upper())[::-1].to_csv("a.csv", index=False)
    np.save("b.npy", 0.1 + 0.7 * (DATA["worse"].to_numpy()[:, None] == NAMES))


def evaluate(model="a.csv", other="b.npy", *options):
    printed = succeed("evaluate", model, "test.csv", "--label", "label", "--against", other, *options)
    return json.loads((OUT / "summary.json").read_text()) | {"printed": printed}


def test_the_review_asks_where_they_differ_and_only_its_answers_give_a_verdict():
    summary, review = evaluate(), Run(OUT)
    assert summary["difference_as_given"] == pytest.approx(
        np.mean(DATA["better"] == DATA["label"]) - np.mean(DATA["worse"] == DATA["label"])
    )
    assert (summary["difference_as_given"] < 0, summary["true_difference"], summary["better"]) == (True, None, None)
    assert "not known yet" in summary["printed"]
    top = (pd.read_csv(OUT / "review.csv")["row"] - 1).tolist()
    assert set(top[: len(DIFFERING)]) == DIFFERING
    assert review.next(70) == top[:70]

    review.answer({row: DATA["true"][row] for row in top[:70]})
    assert "<h1>a.csv is the better model.</h1>" in review.report()
    summary = review.retrain().summary
    low, high = summary["true_difference_interval"]
    assert 0 < low < np.mean(DATA["better"] == DATA["true"]) - np.mean(DATA["worse"] == DATA["true"]) < high
    swapped = evaluate("b.npy", "a.csv")
    assert (swapped["better"], swapped["true_difference"]) == ("a.csv", pytest.approx(-summary["true_difference"]))


def test_rows_that_a_reviewer_picked_give_no_verdict():
    evaluate()
    Run(OUT).answer({row: DATA["true"][row] for row in DIFFERING if DATA["worse"][row] == DATA["true"][row]})
    assert evaluate()["better"] is None


@pytest.mark.parametrize(("gap", "least_right", "most_wrong"), [(0.03, 0.5, 0), (0, 0, 0.05)])
def test_the_interval_holds_and_equal_models_get_no_verdict(gap, least_right, most_wrong):
    rng, found = np.random.default_rng(0), []
    data = models(3000, rng, (0.06 + gap, 0.06))
    evidence = audit_labels(data["label"], 0.1 + 0.7 * (data["true"].to_numpy()[:, None] == NAMES)).evidence
    for _ in range(60):
        draws = rng.random(len(data))
        rows = pd.Series(draws)[data["better"] != data["worse"]].nsmallest(100).index.to_numpy()
        audit = evidence.findings(Answers(rows, np.searchsorted(NAMES, data["true"][rows]))).audit
        found.append(compare_models(audit, data[["better", "worse"]], draws))
    low, high = np.array([one["true_difference_interval"] for one in found]).T
    assert np.mean((low < gap) & (gap < high)) >= 0.92
    assert np.mean(low > 0) >= least_right
    assert np.mean(high < 0 if gap else (low > 0) | (high < 0)) <= most_wrong


def test_numbers_and_tags_are_compared_too():
    rng = np.random.default_rng(0)
    true = rng.normal(50, 10, 200).round(1)
    tags = np.array(["a", "a|b", "b|c"])[rng.integers(3, size=200)]
    for kind, labels, spoilt in (("number", true, true + 40), ("tags", tags, np.full(200, "c"))):
        pd.DataFrame({"id": range(200), "label": labels}).to_csv("test.csv", index=False)
        pd.DataFrame({"prediction": labels}).to_csv("a.csv", index=False)
        pd.DataFrame({"prediction": np.r_[spoilt[:30], labels[30:]]}).to_csv("b.csv")
        assert evaluate("a.csv", "b.csv", "--target", kind, "--overwrite")["differing_rows"] == 30
        review = Run(OUT)
        review.answer({row: str(labels[row]) for row in review.next(30)})
        summary = review.retrain().summary
        assert (summary["better"], summary["true_difference"]) == ("a.csv", pytest.approx(0.15))
        (OUT / "answers.jsonl").unlink()


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (pd.DataFrame({"p": np.linspace(0, 1, 600)}), [], "a column for each"),
        (pd.DataFrame({"prediction": ["ant"] * 599}), [], "599 rows"),
        (pd.DataFrame(dict.fromkeys(CLASSES, np.linspace(-2, 2, 600))), [], "from 0 to 1"),
        (DATA[["worse"]], ["--check"], "Run raoloss fit"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, options, message):
    other.to_csv("b.csv", index=False)
    result = run("evaluate", "a.csv", "test.csv", "--label", "label", "--against", "b.csv", *options)
    assert (result.status, message in result.errors, OUT.exists()) == (1, True, False)


@pytest.mark.parametrize("key", [{"row": DATA.index + 1}, {"ticket": DATA["id"]}])
def test_sorted_predictions_are_matched_by_their_row_or_by_an_id_of_another_name(key):
    pd.DataFrame({**key, "prediction": DATA["better"]}).sort_values("prediction").to_csv("sorted.csv", index=False)
    assert "predict the same for every row" in evaluate("sorted.csv", "a.csv")["printed"]
