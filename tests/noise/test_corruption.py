import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from raoloss import noise

TRUE = np.arange(40_000) % 4
MATRIX = np.array([[0.7, 0.3, 0, 0], [0, 1, 0, 0], [0.1, 0.1, 0.7, 0.1], [0.2, 0, 0, 0.8]])


def observed(given):
    return pd.crosstab(TRUE, given, normalize="index").to_numpy()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rate": 0.3}, 0.1 + 0.6 * np.eye(4)),
        ({"rate": 0.3, "kind": "pair"}, [[0.7, 0.3, 0, 0], [0, 0.7, 0.3, 0], [0, 0, 0.7, 0.3], [0.3, 0, 0, 0.7]]),
        ({"kind": "matrix", "transition": MATRIX}, MATRIX),
        ({"rate": 0.1, "transition": MATRIX}, (MATRIX + np.eye(4)) / 2),
    ],
)
def test_labels_follow_the_transition_matrix(options, expected):
    np.testing.assert_allclose(observed(noise.corrupt(TRUE, seed=0, **options)), expected, atol=0.015)


def test_the_named_matrices_are_those_of_the_kinds():
    np.testing.assert_allclose(observed(noise.corrupt(TRUE, 0.4, seed=0)), noise.uniform_transition(4, 0.4), atol=0.015)
    np.testing.assert_allclose(observed(noise.corrupt(TRUE, 0.4, "pair", 0)), noise.pair_transition(4, 0.4), atol=0.015)


def test_feature_noise_has_its_rate_and_follows_the_features():
    features = np.random.default_rng(0).standard_normal((len(TRUE), 5))
    wrong = noise.corrupt(TRUE, 0.3, "feature", 0, features=features) != TRUE
    assert wrong.mean() == pytest.approx(0.3, abs=0.01)
    rows = TRUE == 0
    assert LogisticRegression().fit(features[rows], wrong[rows]).score(features[rows], wrong[rows]) > 0.74


def test_the_seed_decides():
    assert (noise.corrupt(TRUE, 0.3, seed=1) == noise.corrupt(TRUE, 0.3, seed=1)).all()
    assert (noise.corrupt(TRUE, 0.3, seed=1) != noise.corrupt(TRUE, 0.3, seed=2)).any()


@pytest.mark.parametrize(
    "labels",
    [
        ["01", "1"],
        (True, False),
        np.array([3, 7], np.uint8),
        torch.tensor([3, 7], dtype=torch.int32),
        pd.Series(["a", "b"], index=[5, 9], name="y", dtype="category"),
        pl.Series("y", ["a", "b"]),
    ],
    ids=lambda labels: type(labels).__module__,
)
def test_the_type_is_kept(labels):
    given = noise.corrupt(labels, 1.0, seed=0)
    assert type(given) is type(labels)
    assert getattr(given, "dtype", None) == getattr(labels, "dtype", None)
    assert list(given) == list(labels)[::-1]


def test_missing_labels_stay_missing():
    given = noise.corrupt(pd.Series([1, None, 2], dtype="Int64"), 1.0, seed=0)
    pd.testing.assert_series_equal(given, pd.Series([2, None, 1], dtype="Int64"))


@pytest.mark.parametrize(
    ("padding", "options"),
    [(-100, {}), (-100, {"classes": [0, 1]}), (-100, {"transition": [[0, 1], [1, 0]]}), (255, {"ignore_index": 255})],
)
def test_padding_is_left_alone(padding, options):
    given = noise.corrupt(torch.tensor([[0, 1, padding], [1, padding, padding]]), 1.0, seed=0, **options)
    assert given.tolist() == [[1, 0, padding], [0, padding, padding]]


@pytest.mark.parametrize("options", [{"classes": [-100, 100]}, {"ignore_index": None}])
def test_minus_100_can_still_be_a_class(options):
    assert noise.corrupt([-100, 100], 1.0, **options) == [100, -100]


@pytest.mark.filterwarnings("ignore:Constructing a Categorical")
@pytest.mark.parametrize("labels", [pd.Series([255], dtype="category"), np.array([255], np.uint8)])
def test_a_class_that_the_labels_type_cannot_hold_is_refused(labels):
    with pytest.raises(ValueError, match="cannot hold"):
        noise.corrupt(labels, 1.0, "pair", classes=range(300))


@pytest.mark.parametrize("matrix", [noise.uniform_transition, noise.pair_transition])
@pytest.mark.parametrize(("n_classes", "rate"), [(3, 20), (1, 0.2)])
def test_a_named_matrix_needs_two_classes_and_a_share(matrix, n_classes, rate):
    with pytest.raises(ValueError, match=f"got {n_classes} and {rate}"):
        matrix(n_classes, rate)


def test_an_unseen_class_is_not_cut_to_the_labels_width():
    assert noise.corrupt(np.array(["a"]), 1.0, classes=["a", "longer"]).tolist() == ["longer"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 1.5}, "rate must be between 0 and 1, got 1.5"),
        ({"rate": 0.1, "kind": "random"}, "kind must be"),
        ({"rate": 0.1, "kind": "feature"}, "features="),
        ({"transition": np.eye(3)}, r"shape \(4, 4\)"),
        ({"transition": MATRIX.T}, "rows that sum to 1"),
        ({"rate": 0.9, "transition": MATRIX}, "at most 0.667"),
        ({"rate": 0.1, "classes": [0, 1]}, "label 2 at position 2"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        noise.corrupt(TRUE, **options)
