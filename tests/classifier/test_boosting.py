"""Trees: their export against CatBoost and scikit-learn themselves, and the tables that need them."""

import signal
import threading

import numpy as np
import pytest
from catboost import CatBoostClassifier
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import ExtraTreeClassifier

import raoloss
from raoloss.classifier.learners.boosting import export_booster
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.learners.forest import export_tree
from raoloss.classifier.pooling import Pooling
from raoloss.classifier.predictors import Denoised, Networks, Trees
from raoloss.features.matrices import Features


@pytest.mark.parametrize(("classes", "depth"), [([0, 1], 6), ([0, 1, 2], 4), ([1, 2, 10], 2), ([2, 3], 3)])
def test_exported_trees_predict_as_catboost_does(classes, depth):
    rng = np.random.default_rng(0)
    dense, columns = rng.integers(9, size=(600, 7)).astype(np.float32) / 4, np.array([5, 0, 3])
    labels = np.take(classes, (dense[:, 5] + dense[:, 0] * dense[:, 3]).astype(int) % len(classes))
    booster = CatBoostClassifier(
        20, depth=depth, grow_policy="Depthwise", logging_level="Silent", allow_writing_files=False
    )
    booster.fit(dense[:, columns], labels)
    dense[::2] += 0.125  # exactly on the thresholds
    trees = export_booster(booster, columns, max(classes) + 1, depth)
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


def test_two_telling_columns_are_found_among_hundreds_in_a_few_rows():
    X = np.random.default_rng(0).standard_normal((1_200, 300))
    y = 4 * X[:, 0] + 3 * X[:, 1] > 0
    assert raoloss.RobustClassifier().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9


def test_the_trees_choice_of_columns_does_not_show_out_of_fold():
    rng = np.random.default_rng(0)
    model = raoloss.RobustClassifier().fit(rng.standard_normal((150, 300)), rng.integers(2, size=150))
    assert model.trials_.agreement.max() < 0.66
    assert not model.audit_.flagged.any()


def test_many_classes_get_trees_too(monkeypatch):
    monkeypatch.setattr(Designs, "_steps", 48)
    X = np.random.default_rng(0).random((1_700, 6))
    y = (X[:, :2] * 6).astype(int) @ [6, 1]
    assert raoloss.RobustClassifier().fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.9


def test_a_model_that_is_pooled_twice_is_stored_once():
    rng = np.random.default_rng(0)
    features = Features(rng.random((5, 2), np.float32), sparse.csr_matrix((5, 0)))
    plain = Networks.linear(rng.random((2, 3)), rng.random(3), wide=False)
    parts, pooling = [plain, Denoised(plain, rng.random((3, 3)))], Pooling(np.array([0.3, 0.9]), rng.random(3))
    (merged,) = (pool := pooling.predictor(parts)).parts
    assert merged.part is plain
    np.testing.assert_allclose(pool.log_proba(features), pooling.combine([part.log_proba(features) for part in parts]))


def test_exported_extra_trees_vote_as_scikit_learns():
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 2), np.float32), rng.choice([0, 2, 3], 150)
    forest = [ExtraTreeClassifier(min_samples_leaf=3, random_state=seed).fit(X, y) for seed in range(7)]
    trees = Trees.joined([export_tree(tree, 4) for tree in forest])
    votes = np.mean([np.eye(4)[tree.predict(X)] for tree in forest], axis=0) + trees.floor
    ours = np.exp(trees.log_proba(Features(X, sparse.csr_matrix((150, 0)))))
    np.testing.assert_allclose(ours, votes / votes.sum(axis=1, keepdims=True))


@pytest.mark.skipif(signal.getsignal(signal.SIGINT) is signal.SIG_IGN, reason="a background job gets no Ctrl-C")
def test_ctrl_c_during_boosting_stops_the_fit():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3_000, 20))
    fit = CatBoostClassifier.fit
    timers = []

    def interrupted(*arguments, **options):
        timers.append(threading.Timer(0.02 * rng.random(), signal.raise_signal, [signal.SIGINT]))
        timers[-1].start()
        fit(*arguments, **options)
        timers[-1].join()
        pytest.fail("the interrupt was swallowed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CatBoostClassifier, "fit", interrupted)
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                raoloss.RobustClassifier().fit(X, (X @ rng.standard_normal((20, 8))).argmax(axis=1))
