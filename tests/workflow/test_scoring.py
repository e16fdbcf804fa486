"""The accuracy against the true classes, as a review of wrong test labels estimates it."""

import numpy as np
import pytest

from raoloss import Review, audit_labels
from raoloss.audit.answers import Answers
from raoloss.workflow.evaluation.scoring import with_review

CLASSES = ["a", "b", "c"]


def reviewed(seed, copied, flipped, n_answers, n_rows=600):
    """A model that is 60% right. Some labels are `copied` from its predictions, and others `flipped` at random.

    Returns the figures after a perfect reviewer's answers.
    """
    rng, names = np.random.default_rng(seed), np.array(CLASSES)
    true = rng.integers(3, size=n_rows)
    predicted = np.where(rng.random(n_rows) < 0.6, true, (true + rng.integers(1, 3, n_rows)) % 3)
    given = np.where(rng.random(n_rows) < flipped, (true + rng.integers(1, 3, n_rows)) % 3, true)
    given = np.where(rng.random(n_rows) < copied, predicted, given)
    probabilities = 0.5 * rng.dirichlet([1, 1, 1], n_rows) + 0.5 * np.eye(3)[predicted]
    review = Review(audit_labels(names[given], probabilities), random_state=seed)
    for _ in range(2):
        rows = review.next(n_answers // 2)
        review.answer(rows, names[true[rows]])
    return with_review(review.audit, names[predicted])


@pytest.mark.parametrize(("copied", "flipped"), [(0.7, 0), (0, 0.4)])
def test_the_estimate_leads_and_its_interval_covers_the_truth(copied, flipped):
    runs = [reviewed(seed, copied, flipped, 120) for seed in range(12)]
    low, high = np.array([run["test_true_accuracy_interval"] for run in runs]).T
    assert np.sum((low < 0.6) & (high > 0.6)) >= 10
    assert max(high - low) < 0.55
    assert np.mean([run["test_true_accuracy"] for run in runs]) == pytest.approx(0.6, abs=0.06)
    assert abs(np.mean([run["test_accuracy_as_given"] for run in runs]) - 0.6) > 0.12
    assert all(run["about_test"][0].startswith(f"Test accuracy: {run['test_true_accuracy']:.1%} ") for run in runs)


def test_checks_that_confirm_every_label_leave_the_estimate_where_it_was():
    for figures in (reviewed(seed, 0, 0, 120) for seed in range(3)):
        assert figures["test_true_accuracy"] == pytest.approx(figures["test_accuracy_as_given"])


@pytest.mark.parametrize(("accuracy", "n_checks"), [(0.6, 20), (0.8, 35), (0.9, 25)])
def test_the_interval_covers_at_least_95_percent_where_the_labels_repeat_the_models_mistakes(accuracy, n_checks):
    rng, true = np.random.default_rng(0), np.arange(2000) % 2
    predicted = np.where(np.arange(2000) < accuracy * 2000, true, 1 - true)
    given = np.where(rng.random(2000) < 0.9, predicted, true)
    audit = audit_labels(given, np.eye(2)[predicted] * 0.6 + 0.2)
    covers = []
    for _ in range(300):
        sample = rng.permutation(2000)[:n_checks]
        checked = audit.evidence.findings(Answers(sample, true[sample], sample)).audit
        low, high = with_review(checked, predicted)["test_true_accuracy_interval"]
        covers.append(low < accuracy < high)
    assert np.mean(covers) >= 0.95
