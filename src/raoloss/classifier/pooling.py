"""Weigh the candidates by how well, together, they explain the held-out labels."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from raoloss.classifier.predictors import Denoised, Pool, Predictor, pooled

# Gaussian priors: the weights lie near their expected shares, their sum near 1, and the biases lie near 0.
_WEIGHT_SPREAD = 0.15
_TOTAL_SPREAD = 0.5
_BIAS_SPREAD = 0.2
_LEAST_SHARE = 0.03
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Pooling:
    """A weight for each candidate, 0 for those left out, and a bias for each class."""

    weights: np.ndarray
    bias: np.ndarray

    def combine(self, scores: list[np.ndarray]) -> np.ndarray:
        return pooled(scores, self.weights, self.bias)

    def predictor(self, parts: list[Predictor]) -> Pool:
        """A model that is in the pool both as it is and denoised is stored, and run, once."""
        kept = {id(part): (part, weight) for part, weight in zip(parts, self.weights.tolist(), strict=True) if weight}
        for key, (part, weight) in list(kept.items()):
            if isinstance(part, Denoised) and id(part.part) in kept:
                kept[key] = replace(part, own_weight=kept.pop(id(part.part))[1] / weight), weight
        return Pool([part for part, _ in kept.values()], np.array([weight for _, weight in kept.values()]), self.bias)


def fit_pool(
    scores: list[np.ndarray], likelihoods: np.ndarray, weights: np.ndarray, expected: np.ndarray | None = None
) -> Pooling:
    """`scores` are the candidates' log-probabilities and `likelihoods` is P(label | true class), all (rows, classes).

    With few rows the weights stay near `expected`, which by default is the same for all.
    """
    expected = np.ones(len(scores)) if expected is None else expected
    mix, _ = _most_probable(scores, likelihoods, weights, expected)
    shares = influence(scores, mix)
    kept = np.flatnonzero(shares >= min(_LEAST_SHARE, shares.max()))
    mix = np.zeros(len(scores))
    mix[kept], bias = _most_probable([scores[index] for index in kept], likelihoods, weights, expected[kept])
    return Pooling(mix, bias.astype(np.float32))


def influence(scores: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Each candidate's share of what moves the pool. One that says the same of every row has none."""
    swings = weights * [np.std(part - part.mean(axis=1, keepdims=True), axis=0).mean() + 1e-9 for part in scores]
    return swings / swings.sum()


def _most_probable(
    scores: list[np.ndarray], likelihoods: np.ndarray, weights: np.ndarray, expected: np.ndarray
) -> list[np.ndarray]:
    stacked = torch.from_numpy(np.stack([part.T for part in scores]).astype(np.float32, order="C"))
    likelihood = torch.from_numpy(np.ascontiguousarray(likelihoods.T, np.float32))
    row_weights = torch.tensor(weights, dtype=torch.float32)
    count, n_classes, _ = stacked.shape
    shares = expected / expected.sum()
    start = np.r_[shares, np.zeros(n_classes)]
    uneven = (np.eye(count) - shares[:, None]) / _WEIGHT_SPREAD
    precision = uneven.T @ uneven + 1 / _TOTAL_SPREAD**2

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(vector, dtype=torch.float32)
        prior = (torch.tensordot(point[:count], stacked, 1) + point[count:, None]).softmax(0)
        joint = prior * likelihood
        given = joint.sum(0).clamp_min(1e-30)
        slope = (prior - joint / given) * row_weights
        gradient = torch.cat([stacked.flatten(1) @ slope.flatten(), slope.sum(1)]).double().numpy()
        pull = np.r_[precision @ (vector[:count] - shares), vector[count:] / _BIAS_SPREAD**2]
        return float(-given.log().double() @ row_weights.double()) + (vector - start) @ pull / 2, gradient + pull

    bounds = [(1e-3, None)] * count + [(None, None)] * n_classes
    # Between its steps, L-BFGS-B leaves BLAS threads spinning on the cores that torch needs, which is 20 times slower.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        found = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 40, "ftol": 1e-6}).x
    return np.split(found, [count])
