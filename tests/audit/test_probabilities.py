"""Audits of simulated data, whose true labels and exact probabilities are known."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from raoloss import audit_labels, noise
from raoloss.audit.transition import shrunk_transition


def simulate(transition, separation=4.5, rows=4000, prior=None, seed=0):
    """Gaussian classes: true labels, given labels, and the exact probabilities of the given labels."""
    rng, size = np.random.default_rng(seed), len(transition)
    prior = np.full(size, 1 / size) if prior is None else np.array(prior)
    true = rng.choice(size, rows, p=prior)
    points = separation * np.eye(size)[true] + rng.standard_normal((rows, size))
    given = noise.corrupt(true, transition=transition, classes=np.arange(size), seed=rng)
    return true, given, softmax(separation * points + np.log(prior), axis=1) @ transition


@pytest.mark.parametrize(
    ("transition", "prior"),
    [
        (noise.uniform_transition(5, 0.4), None),
        (noise.pair_transition(5, 0.3), None),
        (noise.pair_transition(3, 0.3), [0.85, 0.1, 0.05]),
        (np.array([[1, 0], [0.25, 0.75]]), None),
        (noise.uniform_transition(40, 0.2), None),
    ],
)
def test_the_noise_and_the_wrong_labels_are_found(transition, prior):
    true, given, probabilities = simulate(transition, prior=prior)
    audit, wrong = audit_labels(given, probabilities), given != true
    assert f1_score(wrong, audit.flagged) > 0.93
    assert (audit.suggested_label == true).mean() > 0.97
    assert audit.error_probability.mean() == pytest.approx(wrong.mean(), abs=0.02)
    assert np.isnan([audit.noise_rate, audit.original_noise_rate]).all()
    assert (audit.measured, audit.noise_rate_interval) == (False, (0, 1))
    np.testing.assert_allclose(audit.transition_matrix, transition, atol=0.06)
    np.testing.assert_allclose(audit.transition_matrix.sum(axis=1), 1)


def test_error_probabilities_are_calibrated():
    true, given, probabilities = simulate(noise.uniform_transition(4, 0.3), separation=2.5, rows=20_000)
    error = pd.Series(audit_labels(given, probabilities).error_probability)
    bins = pd.DataFrame({"said": error, "seen": given != true}).groupby(error // 0.25).mean()
    np.testing.assert_allclose(bins["said"], bins["seen"], atol=0.125)


def test_overlap_makes_rows_hard_and_not_wrong():
    _, given, probabilities = simulate(np.eye(4), separation=2.2)
    audit = audit_labels(given, probabilities)
    assert audit.flagged.mean() < 0.015
    assert audit.hard.mean() > 0.1
    assert not (audit.hard & audit.flagged).any()


def test_a_model_that_knows_nothing_accuses_nobody():
    rng = np.random.default_rng(0)
    audit = audit_labels(rng.integers(4, size=1000), rng.dirichlet([20] * 4, 1000))
    assert not audit.flagged.any()
    assert "the columns do not predict the label" in repr(audit)


def test_a_few_plain_errors_in_clean_data_are_flagged():
    _, given, probabilities = simulate(np.eye(3), separation=7, rows=1000)
    given[:3] = (given[:3] + 1) % 3
    assert np.flatnonzero(audit_labels(given, probabilities).flagged).tolist() == [0, 1, 2]


def test_a_class_too_rare_to_learn_is_not_called_wrong():
    _, given, probabilities = simulate(noise.uniform_transition(3, 0.2), rows=500)
    given[:2] = 3
    assert not audit_labels(given, np.pad(probabilities, [(0, 0), (0, 1)])).flagged[:2].any()


def test_names_gaps_and_the_index_are_kept():
    true, given, probabilities = simulate(noise.uniform_transition(3, 0.2), separation=8, rows=300)
    names = np.array(["z", "NA", "01"], dtype=object)
    labels = pd.Series(names[given], index=np.arange(300)[::-1], dtype=object)
    labels.iloc[0] = None
    frame = audit_labels(labels, pd.DataFrame(probabilities, columns=names)).to_frame()
    assert frame.index.equals(labels.index)
    assert frame["given_label"].tolist()[1:] == labels.tolist()[1:]
    assert frame["suggested_label"].tolist() == names[true].tolist()
    assert frame["error_probability"].isna().tolist() == [True] + [False] * 299
    assert not frame["flagged"].iloc[0]


@pytest.mark.parametrize("seed", range(3))
def test_two_classes_under_heavy_noise(seed):
    X, true = load_breast_cancer(return_X_y=True)
    given = noise.corrupt(true, 0.3, seed=seed)
    probabilities = cross_val_predict(LogisticRegression(C=0.02), scale(X), given, method="predict_proba")
    assert f1_score(given != true, audit_labels(given, probabilities).flagged) > 0.75


def test_the_estimate_has_no_cliff():
    """As the classes draw apart by small steps, the same wrong labels come into view by small steps."""
    transition = noise.uniform_transition(2, 0.2)
    rates = [
        audit_labels(*simulate(transition, gap, 1000)[1:]).error_probability.mean() for gap in np.linspace(1, 4, 16)
    ]
    assert np.abs(np.diff(rates)).max() < 0.06
    assert rates[-1] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("order", [[1, 0], [1, 2, 0], [0, 1, 2, 4, 3]])
def test_columns_in_another_order_are_named(order):
    _, given, probabilities = simulate(noise.uniform_transition(len(order), 0.2), rows=500)
    with pytest.raises(ValueError, match=r"another order.*classes="):
        audit_labels(given, probabilities[:, order])
    with pytest.warns(UserWarning, match="another order.*classes="):
        audit_labels(given, probabilities[:, order], classes=range(len(order)))
    stated = audit_labels(given, probabilities[:, order], classes=order)
    np.testing.assert_array_equal(stated.flagged, audit_labels(given, probabilities).flagged)


@pytest.mark.parametrize("seed", range(3))
def test_class_weights_are_undone(seed):
    X, y = make_classification(3000, weights=[0.98], flip_y=0, class_sep=0.7, random_state=seed)
    balanced = cross_val_predict(LogisticRegression(class_weight="balanced"), X, y, method="predict_proba")
    assert (balanced.argmax(axis=1) != y).sum() > 200
    assert audit_labels(y, balanced).flagged.mean() < 0.015


def test_in_sample_probabilities_are_pointed_out():
    X, true = load_digits(return_X_y=True)
    given, forest = noise.corrupt(true[:600], 0.4, seed=0), RandomForestClassifier(30, random_state=0)
    with pytest.warns(UserWarning, match="look in-sample"):
        assert not audit_labels(given, forest.fit(X[:600], given).predict_proba(X[:600])).measured
    with pytest.warns(UserWarning, match="look in-sample"):
        audit_labels(given, np.eye(10)[given])
    with warnings.catch_warnings(action="error"):
        audit_labels(given, cross_val_predict(forest, X[:600], given, method="predict_proba"))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_any_float_type(dtype):
    _, given, probabilities = simulate(noise.uniform_transition(40, 0.2), rows=1000)
    rounded = audit_labels(torch.tensor(given), torch.tensor(probabilities, requires_grad=True).to(dtype))
    assert (rounded.flagged == audit_labels(given, probabilities).flagged).mean() > 0.99


@pytest.mark.parametrize("n_classes", [2, 30])
def test_rows_of_nan_are_not_judged_and_rounding_below_zero_is_accepted(n_classes):
    true, given, probabilities = simulate(noise.uniform_transition(n_classes, 0.2), rows=1500)
    rough = np.where(probabilities < 0.005, -1e-7, probabilities)
    rough /= rough.sum(axis=1, keepdims=True)
    rough[:300], rough[300, :2], rough[300, 2:] = np.nan, (1, -1e-7), 0
    with pytest.warns(UserWarning, match="not judged: 300"):
        audit = audit_labels(given, rough)
    assert np.isnan(rough[:300]).all()
    assert audit.given_label.tolist() == given.tolist()
    assert not (audit.flagged | audit.hard)[:300].any()
    assert f1_score((given != true)[300:], audit.flagged[300:]) > 0.9


def test_frames_of_other_types_name_their_columns():
    _, given, probabilities = simulate(noise.uniform_transition(3, 0.2), rows=300)
    names, expected = np.array(["z", "y", "x"]), audit_labels(given, probabilities).flagged
    frame = pd.DataFrame(probabilities, columns=names)
    for other in (frame.convert_dtypes(), pl.from_pandas(frame)):
        np.testing.assert_array_equal(audit_labels(names[given], other).flagged, expected)


def test_shrinking_pools_uniform_noise_and_keeps_a_pattern():
    rng = np.random.default_rng(0)
    for truth in (noise.uniform_transition(20, 0.4), noise.pair_transition(20, 0.3)):
        counts = np.array([rng.multinomial(25, row) for row in truth], float)
        assert np.abs(shrunk_transition(counts) - truth).sum() < 0.6 * np.abs(counts / 25 - truth).sum()


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        ([0, 1], [[2.0, -1], [0, 1]], "unlike row 0. Apply softmax"),
        ([0, 1], [[1, 0], [np.nan, 1]], "unlike row 1. Only a whole row"),
        ([0, 1], [[np.nan] * 2] * 2, "every labelled row"),
        ([0, 1, 1], [[1, 0], [0, 1]], r"shape \(3, classes\)"),
        (["a", "b"], [[1, 0, 0], [0, 1, 0]], "3 columns, but there are 2 classes"),
        ([], [], "one label a row"),
    ],
)
def test_bad_input_is_named(labels, probabilities, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(labels, probabilities)
