"""Let the clusters of pretrained embeddings outvote the labels.

A model that separates the labels also learns the mistakes that people make consistently. Gaussian classes fitted by EM
cannot: they settle on the clusters. That helps only if the classes are clusters, so held-out labels have a veto.
"""

from dataclasses import replace

import numpy as np
import torch

from raoloss.classifier.pooling import Pooling, fit_pool
from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, Problem

_ROUNDS = 20
_RIDGE = 0.3
_MOST_ROWS = 20_000
_MOST_COLUMNS = 2_500
_MOST_DRIFT = 0.02
_SHARES = (0.8, 0.6, 0.4, 0.2)
_AGREEMENT_TO_SPARE = 0.005  # on clean labels, this is the most accuracy that it can cost


def blend_with_clusters(
    problem: Problem, candidates: list[Candidate], pooling: Pooling, transition: np.ndarray
) -> tuple[list[Candidate], Pooling]:
    """Give a cluster model the largest share of the pool that costs next to no agreement with the held-out labels."""
    if problem.features.dense.shape[1] > _MOST_COLUMNS:
        return candidates, pooling
    start, settled = _cross_fit(problem, 0), _cross_fit(problem, _ROUNDS)
    tried = [*candidates, settled]
    pool = Pooling(np.r_[pooling.weights, 0], pooling.bias)
    if problem.agreement(settled.held_out) < problem.agreement(start.held_out) - _MOST_DRIFT:
        return tried, pool  # EM has drifted to clusters that are not the classes

    rows, scores = problem.scored, [one.held_out for one in tried]
    likelihoods = problem.scored_likelihoods(transition)
    temperature = fit_pool([settled.held_out[rows]], likelihoods, problem.weights[rows]).weights
    enough = problem.agreement(pool.combine(scores)) - _AGREEMENT_TO_SPARE
    blends = (
        Pooling(np.r_[(1 - share) * pooling.weights, share * temperature], (1 - share) * pooling.bias)
        for share in _SHARES
    )
    return tried, next((blend for blend in blends if problem.agreement(blend.combine(scores)) >= enough), pool)


def _cross_fit(problem: Problem, rounds: int) -> Candidate:
    rng = np.random.default_rng(problem.seed)
    held_out, models = np.empty((len(problem.labels), problem.n_classes), np.float32), []
    for fold in range(problem.n_folds):
        inside = problem.folds == fold
        rows = rng.permutation(np.flatnonzero(~inside & (problem.weights > 0)))[:_MOST_ROWS]
        models.append(_fit_gaussians(problem, rows, rounds))
        if inside.any():
            held_out[inside] = models[-1].log_proba(problem.features[inside])
    table, bias = np.mean([one.table for one in models], axis=0), np.mean([one.biases[0] for one in models], axis=0)
    mean = replace(models[0], table=table, biases=[bias])
    return Candidate("Gaussian clusters", "likelihood", True, rounds, mean, held_out)


def _fit_gaussians(problem: Problem, rows: np.ndarray, rounds: int) -> Networks:
    """Classes with one shared covariance, whose labels have passed through a transition matrix."""
    points = torch.from_numpy(problem.features.dense[rows])
    centre = points.mean(0)
    points = points - centre
    weights = torch.from_numpy(problem.weights[rows] / problem.weights[rows].sum())[:, None]
    given = torch.nn.functional.one_hot(torch.from_numpy(problem.labels[rows]), problem.n_classes).float()
    verified = torch.from_numpy(problem.verified[rows])[:, None]
    scatter = points.T @ (weights * points) + _RIDGE * torch.eye(points.shape[1])
    beliefs = given
    for done in range(rounds + 1):
        shares = beliefs * weights
        prior = shares.sum(0) + 1e-9
        means = shares.T @ points / prior[:, None]
        slopes = torch.linalg.solve(scatter - means.T * prior @ means, means.T)
        bias = prior.log() - (means.T * slopes).sum(0) / 2
        # The counts start on the diagonal, where they would stay.
        transition = shares.T @ given / prior[:, None] + (0.1 / problem.n_classes if done == 0 else 1e-6)
        beliefs = torch.where(verified, given, (points @ slopes + bias + given @ transition.T.log()).softmax(1))
    return Networks(False, slopes[:, None].numpy(), [], [(bias - centre @ slopes)[None, :, None].numpy()])
