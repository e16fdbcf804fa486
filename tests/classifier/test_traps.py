"""Data on which an audit is apt to give a false all-clear or a false alarm: `benchmarks/traps/` in small."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_blobs
from sklearn.metrics import f1_score

from raoloss import Review, RobustClassifier
from raoloss.noise import corrupt
from raoloss.report.verdict import verdict

WINE, GRAPES = load_wine(return_X_y=True, as_frame=True)
GRAPES = GRAPES.to_numpy()
GIVEN = corrupt(GRAPES, 0.2, seed=1)


@pytest.mark.parametrize(("data", "rate", "seed"), [("cancer", 0.3, 1), ("cancer", 0.4, 3), ("blobs", 0.4, 1)])
def test_two_classes_under_heavy_noise(data, rate, seed):
    blobs = make_blobs(600, n_features=5, centers=2, random_state=seed)
    X, true = blobs if data == "blobs" else load_breast_cancer(return_X_y=True)
    given = corrupt(true, rate, seed=seed)
    assert f1_score(given != true, RobustClassifier(random_state=seed).fit(X, given).audit_.flagged) > 0.65


@pytest.mark.parametrize("rows", [np.tile(np.arange(178), 2), np.r_[np.arange(178), np.arange(0, 178, 3)]])
def test_repeated_rows_hide_no_error(rows):
    audit = RobustClassifier().fit(WINE.iloc[rows], GIVEN[rows]).audit_
    assert f1_score((GIVEN != GRAPES)[rows], audit.flagged) > 0.85
    np.testing.assert_array_equal(audit.flagged[178:], audit.flagged[rows[178:]])


def test_a_subject_s_rows_hide_no_error():
    rows = np.repeat(np.arange(178), 4)
    jitter = 0.05 * WINE.std().to_numpy() * np.random.default_rng(0).standard_normal((len(rows), 13))
    with pytest.warns(UserWarning, match="'subject' says whose row it is"):
        model = RobustClassifier().fit((WINE.iloc[rows] + jitter).assign(subject=rows), GIVEN[rows])
    assert f1_score((GIVEN != GRAPES)[rows], model.audit_.flagged) > 0.8
    assert model.grouped_by_ == ["subject"]
    assert model.score(WINE, GRAPES) > 0.9


@pytest.mark.parametrize(("load", "seed", "kept"), [(load_wine, 0, True), (load_wine, 0, False), (load_iris, 2, False)])
def test_correcting_the_plainest_errors_leaves_the_others_flagged(load, seed, kept):
    X, true = load(return_X_y=True)
    given, model = corrupt(true, 0.2, seed=seed), RobustClassifier(random_state=seed)
    first = model.fit(X, given).audit_
    checked = first.error_probability > np.median(first.error_probability[first.flagged])
    model.fit(X, np.where(checked, true, given), verified=checked, original_labels=given if kept else None)
    assert f1_score((given != true)[~checked], model.audit_.flagged[~checked]) > 0.6
    assert not model.audit_.measured


@pytest.mark.parametrize("X", [WINE, pd.DataFrame({"status": ["done"] * 178})], ids=["unrelated", "constant"])
def test_columns_that_do_not_predict_the_label_flag_nothing(X):
    audit = RobustClassifier().fit(X, np.random.default_rng(0).permutation(GRAPES)).audit_
    assert not audit.predictable
    assert not audit.flagged.any()


def test_weak_columns_rule_nothing_out_and_a_few_confirmations_clear_the_flags():
    X = WINE[["ash", "magnesium"]].round(1)
    audit = RobustClassifier().fit(X, GRAPES).audit_
    assert (audit.measured, audit.noise_rate_interval) == (False, (0, 1))
    review = Review(audit, X)
    for _ in range(4):
        review.answer(rows := review.next(10), GRAPES[rows])
    assert "wrong" not in verdict(audit)[0]
    assert review.audit.flagged.mean() < 0.02


@pytest.mark.parametrize("kept", [True, False])
def test_rows_that_were_only_confirmed_measure_nothing(kept):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 3))
    given = (X[:, 0] > 0) ^ (X[:, 1] > 0.3)
    confirmed = (X[:, 1] <= 0.3) & (rng.random(400) < 0.2)
    audit = RobustClassifier().fit(X, given, verified=confirmed, original_labels=given if kept else None).audit_
    assert (audit.measured, audit.noise_rate_interval) == (False, (0, 1))


@pytest.mark.parametrize(("kept", "at_random"), [(True, True), (True, False), (False, True)])
def test_verified_rows_measure_the_rate_only_as_a_named_sample_with_its_first_labels(kept, at_random):
    X, true = make_blobs(300, centers=8 * np.eye(3), random_state=0)
    given, checked = corrupt(true, 0.2, seed=0), np.arange(300) % 3 == 0
    known = {"original_labels": given if kept else None, "random_sample": checked if at_random else None}
    audit = RobustClassifier().fit(X, np.where(checked, true, given), verified=checked, **known).audit_
    low, high = audit.noise_rate_interval
    assert audit.measured == (kept and at_random)
    assert 0.05 < low < (given != true)[~checked].mean() < high < 0.4 if audit.measured else (low, high) == (0, 1)
    assert f1_score((given != true)[~checked], audit.flagged[~checked]) > 0.9


def test_labels_that_are_all_verified_need_no_first_labels():
    model = RobustClassifier(loss="mse", class_weight="balanced").fit(WINE, GRAPES, verified=np.ones(178, bool))
    assert model.audit_.class_prior == pytest.approx(np.bincount(GRAPES) / 178)
    assert model.score(WINE, GRAPES) > 0.95


def test_a_rule_s_mistakes_get_no_all_clear_and_a_review_teaches_them_to_the_model():
    rng, topics = np.random.default_rng(0), np.array(["sport", "money", "health"])
    true, cue = rng.integers(3, size=900), rng.integers(6, size=900)
    texts = [
        " ".join([f"cue{first}", *(f"{topic}{word}" for word in rng.integers(12, size=4))])
        for first, topic in zip(cue, topics[true], strict=True)
    ]
    true, given = topics[true], topics[np.where(cue < 3, 0, true)]
    model = RobustClassifier().fit(texts, given)
    assert model.audit_.flagged.mean() < 0.05 < 0.3 < (given != true).mean() < model.audit_.noise_rate_interval[1]
    assert "not measured" in repr(model.audit_)

    review = Review(model.audit_, texts)
    for _ in range(10):
        review.answer(rows := review.next(10), true[rows])
    audit = model.fit(texts, given, review=review).audit_
    rest = (given != true)[~audit.verified]
    assert review.errors_found > 60
    assert audit.measured
    assert audit.noise_rate_interval[0] < rest.mean() < audit.noise_rate_interval[1]
    assert f1_score(rest, audit.flagged[~audit.verified]) > 0.9
    assert model.score(texts, true) > 0.95
    with pytest.raises(ValueError, match="as it was first given"):
        model.fit(texts, audit.given_label, review=review)
