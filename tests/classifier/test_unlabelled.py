"""Rows with no label get a suggestion and a confidence, and a review asks for the ones that teach the most."""

import numpy as np
import pytest
import torch
from scipy.special import expit

from raoloss import Review, RobustClassifier, SelfCorrectingLoss, audit_labels
from raoloss.noise import corrupt

RNG = np.random.default_rng(0)
X = RNG.standard_normal((1_500, 2))
CHANCE = expit(4 * X[:, 0])
TRUE = (RNG.random(1_500) < CHANCE).astype(int)
EMPTY = np.arange(1_500) >= 300


def audit_of(given, chance=CHANCE):
    return audit_labels(np.where(EMPTY, None, given), np.column_stack([1 - chance, chance]))


def answered(review, rounds):
    for _ in range(rounds):
        review.answer(rows := review.next(20), TRUE[rows])
    return review


def test_the_confidence_says_how_often_a_suggestion_is_right():
    frame = audit_of(TRUE).to_frame()
    assert frame["suggestion_confidence"].notna().tolist() == EMPTY.tolist()
    ranked = frame.assign(right=frame["suggested_label"] == TRUE)[EMPTY].sort_values("suggestion_confidence")
    for third in (ranked[:400], ranked[400:800], ranked[800:]):
        assert third["suggestion_confidence"].mean() == pytest.approx(third["right"].mean(), abs=0.07)
    assert "suggestion_confidence" not in audit_labels(TRUE, np.column_stack([1 - CHANCE, CHANCE])).details


def test_outcomes_of_chance_get_no_sure_suggestion():
    chance = np.where(X[:, 0] > 0, 0.75, 0.25)
    audit = audit_of((np.random.default_rng(1).random(1_500) < chance).astype(int), chance)
    assert np.nanmean(audit.details["suggestion_confidence"]) == pytest.approx(0.75, abs=0.06)


def test_the_review_asks_for_close_calls_and_checks_only_given_labels():
    review = answered(Review(audit_of(given := corrupt(TRUE, 0.1, seed=1)), X), 6)
    audit = review.audit
    assert (audit.verified & EMPTY).sum() > 40
    assert np.abs(X[audit.verified & EMPTY, 0]).mean() < 0.3 * np.abs(X[:, 0]).mean()
    assert audit.measured
    assert not EMPTY[audit.answers.sample].any()
    assert review.errors_found == (audit.verified & ~EMPTY & (given != TRUE)).sum()
    assert np.isfinite(review.forecast())
    assert not review.can_stop()


def test_answers_for_empty_labels_change_the_suggestions_and_not_the_rate():
    review = answered(Review(audit_of(corrupt(TRUE, 0.1, seed=1)), X), 5)
    before, corner = review.audit, np.flatnonzero(EMPTY & ~review.audit.verified & (X[:, 1] > 1) & (X[:, 0] < 0))
    review.answer(corner[::2], np.ones(len(corner[::2]), int))
    assert review.audit.noise_rate_interval == before.noise_rate_interval
    np.testing.assert_array_equal(review.audit.error_probability[~EMPTY], before.error_probability[~EMPTY])
    assert review.audit.suggested_label[corner[1::2]].mean() > before.suggested_label[corner[1::2]].mean() + 0.2


def test_every_row_is_offered_once():
    assert sorted(Review(audit_of(TRUE)).next(2_000)) == list(range(1_500))


@pytest.mark.filterwarnings("ignore:Column .0. decides the label")  # so it does, in the labelled rows
def test_a_fit_learns_from_the_answers_for_empty_labels():
    true, y = (X[:, 0] * X[:, 1] > 0).astype(int), np.full(1_500, None)
    seen = np.flatnonzero(X[:, 1] > 0)[:100]  # they show half of the rule
    y[seen] = true[seen]
    model = RobustClassifier(loss="cross-entropy").fit(X, y)
    review, before = Review(model.audit_, X), model.score(X, true)
    review.answer(rows := np.arange(1_400, 1_500), true[rows])
    assert model.fit(X, y, review=review).score(X, true) > 0.9 > 0.8 > before


def test_rows_with_no_label_are_trained_on_only_if_they_outnumber_the_others():
    models = [RobustClassifier(loss="mse").fit(X[:n], np.where(EMPTY, None, TRUE)[:n]) for n in (400, 700)]
    assert [model.trials_.model.str.contains("unlabelled").any() for model in models] == [False, True]
    assert np.mean(models[1].predict(X) == (CHANCE > 0.5)) > 0.95


def test_rows_that_a_training_loop_never_saw_are_not_asked_for():
    criterion, rows = SelfCorrectingLoss(1_500, 2), torch.arange(300)
    criterion(torch.tensor(X[:300], dtype=torch.float32, requires_grad=True), torch.tensor(TRUE[:300]), rows)
    audit = criterion.audit()
    assert "suggestion_confidence" not in audit.details
    assert sorted(Review(audit).next(2_000)) == list(range(300))
