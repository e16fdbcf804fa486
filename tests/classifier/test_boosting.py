"""Boosted trees: their export against CatBoost itself, and the race that decides whether they run."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier

import raoloss
from raoloss.classifier.learners.boosting import export_booster
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.pooling import Pooling
from raoloss.classifier.predictors import Denoised, Networks
from raoloss.features.matrices import Features


@pytest.mark.parametrize(("classes", "depth"), [([0, 1], 6), ([0, 1, 2], 6), ([1, 2, 10], 2), ([2, 3], 3)])
def test_exported_trees_predict_as_catboost_does(classes, depth):
    rng = np.random.default_rng(0)
    dense, columns = rng.integers(9, size=(600, 7)).astype(np.float32) / 4, np.array([5, 0, 3])
    labels = np.take(classes, (dense[:, 5] + dense[:, 0] * dense[:, 3]).astype(int) % len(classes))
    booster = CatBoostClassifier(
        20, depth=depth, grow_policy="Lossguide", max_leaves=16, logging_level="Silent", allow_writing_files=False
    )
    booster.fit(dense[:, columns], labels)
    dense[::2] += 0.125  # exactly on the thresholds
    trees = export_booster(booster, columns, max(classes) + 1)
    found = np.exp(trees.log_proba(Features(dense, sparse.csr_matrix((600, 0)))))[:, classes]
    np.testing.assert_allclose(found / found.sum(1, keepdims=True), booster.predict_proba(dense[:, columns]), atol=1e-5)


def test_thresholds_among_useless_columns_are_learnt_through_noise(tmp_path, monkeypatch):
    monkeypatch.setattr(Designs, "_steps", 600)
    X = np.random.default_rng(0).standard_normal((8_000, 24))
    true = ((X[:, 0] > 0.2) & (X[:, 1] < 0.7) | (X[:, 2] > 1)).astype(int)
    given = raoloss.noise.corrupt(true[:2_000], 0.2, seed=1)
    model = raoloss.RobustClassifier().fit(X[:2_000], given)
    peer = HistGradientBoostingClassifier().fit(X[:2_000], given)
    assert model.score(X[2_000:], true[2_000:]) > max(0.98, peer.score(X[2_000:], true[2_000:]))
    assert model.trials_.query("model == 'boosted trees' and noise_corrected").weight.sum() > 0.1
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(raoloss.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_boosting_is_dropped_where_a_line_divides_the_classes(monkeypatch):
    monkeypatch.setattr(Designs, "_steps", 300)
    X = np.random.default_rng(0).standard_normal((800, 8))
    assert "boosted trees" not in set(raoloss.RobustClassifier().fit(X, X.sum(axis=1) > 0).trials_.model)


def test_a_model_that_is_pooled_twice_is_stored_once():
    rng = np.random.default_rng(0)
    features = Features(rng.random((5, 2), np.float32), sparse.csr_matrix((5, 0)))
    plain = Networks.linear(rng.random((2, 3)), rng.random(3), wide=False)
    parts, pooling = [plain, Denoised(plain, rng.random((3, 3)))], Pooling(np.array([0.3, 0.9]), rng.random(3))
    (merged,) = (pool := pooling.predictor(parts)).parts
    assert merged.part is plain
    np.testing.assert_allclose(pool.log_proba(features), pooling.combine([part.log_proba(features) for part in parts]))
