"""Let the clusters of pretrained embeddings outvote the labels.

A model that separates the labels also learns the mistakes that people make consistently. Gaussian classes fitted by EM
cannot: they settle on the clusters. That helps only if the classes are clusters, so held-out labels have a veto.
"""

import numpy as np
import torch

from raoloss.classifier.ensemble import Ensemble, pool_under
from raoloss.classifier.pooling import Pooling
from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, Problem
from raoloss.features.matrices import Features

_ROUNDS = 20
_RIDGE = 0.3
_MOST_ROWS = 20_000
_MOST_COLUMNS = 2_500
_MOST_DRIFT = 0.02
_SHARES = (0.8, 0.6, 0.4, 0.2)
_AGREEMENT_TO_SPARE = 0.005  # on clean labels, this is the most accuracy that it can cost


def can_cluster(features: Features) -> bool:
    return bool(features.embedded) and features.dense.shape[1] <= _MOST_COLUMNS


def blend_with_clusters(problem: Problem, ensemble: Ensemble) -> Ensemble:
    """Give a cluster model the largest share of the pool that costs next to no agreement with the labels."""
    start, settled = fit_gaussians(problem), fit_gaussians(problem, _ROUNDS)
    alone = pool_under(problem, [settled], ensemble.transition).pooling.weights
    weights, bias = ensemble.pooling.weights, ensemble.pooling.bias

    def blend(share: float) -> Ensemble:
        pooling = Pooling(np.r_[(1 - share) * weights, share * alone], (1 - share) * bias)
        return Ensemble([*ensemble.candidates, settled], pooling, ensemble.transition)

    if problem.agreement(settled.out_of_fold) < problem.agreement(start.out_of_fold) - _MOST_DRIFT:
        return blend(0)  # EM has drifted to clusters that are not the classes
    enough = problem.agreement(ensemble.out_of_fold()) - _AGREEMENT_TO_SPARE
    return next((one for one in map(blend, _SHARES) if problem.agreement(one.out_of_fold()) >= enough), blend(0))


def fit_gaussians(problem: Problem, rounds: int = 0) -> Candidate:
    """With no rounds of EM, this is linear discriminant analysis of the labels as they are."""
    rng = np.random.default_rng(problem.seed)
    samples = (rng.permutation(problem.training_rows(fold))[:_MOST_ROWS] for fold in range(len(problem.folds)))
    models = [_fit_fold(problem, rows, rounds) for rows in samples]
    out_of_fold = problem.out_of_fold(models)
    mean = Networks.mean_of_linear(models)
    name = "Gaussian clusters" if rounds else "linear discriminant"
    return Candidate(name, "linear", "likelihood", mean, out_of_fold, corrected=rounds > 0, steps=rounds or None)


def _fit_fold(problem: Problem, rows: np.ndarray, rounds: int) -> Networks:
    """Classes with one shared covariance, whose labels have passed through a transition matrix."""
    points = torch.from_numpy(problem.features.dense[rows])
    centre = points.mean(0)
    points = points - centre
    weights = torch.from_numpy(problem.weights[rows] / problem.weights[rows].sum())[:, None]
    given = torch.nn.functional.one_hot(torch.from_numpy(problem.labels[rows]), problem.n_classes).float()
    scatter = points.T @ (weights * points) + _RIDGE * torch.eye(points.shape[1])
    posterior = given
    for done in range(rounds + 1):
        shares = posterior * weights
        prior = shares.sum(0) + 1e-9
        means = shares.T @ points / prior[:, None]
        slopes = torch.linalg.solve(scatter - means.T * prior @ means, means.T)
        bias = prior.log() - (means.T * slopes).sum(0) / 2
        # The counts start on the diagonal, where they would stay.
        transition = shares.T @ given / prior[:, None] + (0.1 / problem.n_classes if done == 0 else 1e-6)
        posterior = (points @ slopes + bias + given @ transition.T.log()).softmax(1)
    return Networks.linear(slopes.numpy(), (bias - centre @ slopes).numpy(), wide=False)
