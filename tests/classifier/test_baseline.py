"""New labels against those that a model was fitted on, where the true probabilities are known."""

import numpy as np
import pytest
from scipy.special import softmax

from raoloss import RobustClassifier, audit_labels, load
from raoloss.classifier.baseline import Baseline

SHARES = np.array([0.6, 0.3, 0.1])


def rows(n_rows, rng, noise, shares=SHARES):
    """The classes overlap, so a model misses most of the rarest. Returns the labels and its predictions."""
    true = rng.choice(3, n_rows, p=shares)
    points = rng.normal(size=(n_rows, 3)) + 2.2 * np.eye(3)[true]
    given = np.where(rng.random(n_rows) < noise, (true + rng.integers(1, 3, n_rows)) % 3, true)
    return given, softmax(2.2 * points + np.log(SHARES), axis=1)


def share_failed(noise, new_noise, shares=SHARES, n_rows=500):
    failed = []
    for rng in map(np.random.default_rng, range(4)):
        given, predictions = rows(3000, rng, noise)
        evidence = audit_labels(given, predictions).evidence
        baseline = Baseline.of(evidence, predictions.__getitem__)
        failed += [baseline.excess(evidence.target, *rows(n_rows, rng, new_noise, shares)).is_worse for _ in range(50)]
    return np.mean(failed)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_like_batch_passes_and_one_with_ten_points_more_noise_fails(noise):
    assert share_failed(noise, noise) <= 0.05
    assert share_failed(noise, noise + 0.1) >= 0.95


def test_other_shares_of_the_classes_are_not_worse_labels():
    assert share_failed(0, 0, SHARES[::-1]) <= 0.05
    assert share_failed(0, 0.2, SHARES[::-1]) >= 0.95


def test_a_large_batch_is_not_failed_for_a_trifle():
    assert share_failed(0.1, 0.105, n_rows=20_000) == 0


def test_a_model_without_first_labels_has_no_baseline_and_can_be_saved(tmp_path):
    given, predictions = rows(60, np.random.default_rng(0), 0)
    model = RobustClassifier(loss="mse").fit(predictions, given, verified=np.ones(60, bool))
    model.save(tmp_path / "model.raoloss")
    assert load(tmp_path / "model.raoloss")._model.baseline is None
