import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from raoloss.classifier.ensemble import Ensemble
from raoloss.classifier.folds import make_folds
from raoloss.classifier.learners.clusters import blend_with_clusters
from raoloss.classifier.pooling import Pooling
from raoloss.classifier.problem import Candidate, Problem
from raoloss.features.matrices import Features
from raoloss.noise import uniform_transition

RNG = np.random.default_rng(0)
CLUSTER = RNG.integers(2, size=4000)
POINTS = (RNG.standard_normal((4000, 6)) + np.outer(CLUSTER - 0.5, [4, 0, 0, 0, 0, 0])).astype(np.float32)


def before_and_after(labels):
    """Out-of-fold predictions of logistic regression, and of its blend with the clusters."""
    features, every = Features(POINTS, sparse.csr_matrix((len(POINTS), 0))), np.ones(len(POINTS), bool)
    folds = make_folds(None, POINTS, labels, np.arange(len(POINTS)), every, 0)
    problem = Problem(features, labels, 2, every.astype(np.float32), folds, 0)
    margin = cross_val_predict(LogisticRegression(), POINTS, labels, method="decision_function")
    scores = log_softmax(np.column_stack([0 * margin, margin]), axis=1)
    linear = Candidate("linear", "networks", "cross-entropy", None, scores)
    alone = Ensemble([linear], Pooling(np.ones(1), np.zeros(2)), uniform_transition(2, 0.05))
    return scores.argmax(axis=1), blend_with_clusters(problem, alone).out_of_fold().argmax(axis=1)


def test_clusters_undo_a_one_sided_mistake():
    rng = np.random.default_rng(1)
    before, after = before_and_after(np.where(rng.random(4000) < 0.3, 0, CLUSTER))
    assert (after == CLUSTER).mean() > (before == CLUSTER).mean() + 0.03


def test_classes_that_cut_across_the_clusters_lose_nothing():
    labels = (POINTS[:, 0] + 2 * POINTS[:, 1] > 0).astype(int)
    before, after = before_and_after(labels)
    assert (after == labels).mean() >= (before == labels).mean() - 0.005
