"""A small regression for each tag, all at once. A tag with few rows takes its weights from the others."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

_MOST_STEPS, _LONGEST_STEP = 30, 2.0
_FITTED_CELLS, _FEWEST_FITTED_ROWS = 500_000, 5_000


def log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(chances.clip(1e-5, 1 - 1e-5))


def weighted_sum(terms: Sequence[Any], weights: np.ndarray) -> np.ndarray:
    """(rows, tags), from terms that broadcast to that shape and `weights` (terms, tags)."""
    return np.asarray(sum(term * weight for term, weight in zip(terms, weights, strict=True)))


def logistic(terms: list[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The probabilities, and their slopes by each weight."""
    chances = expit(weighted_sum(terms, weights))
    return chances, [term * chances * (1 - chances) for term in terms]


def fit_weights(
    terms: Sequence[Any], targets: np.ndarray, counts: Any, prior: Sequence[tuple], link: Callable = logistic
) -> np.ndarray:
    """The most probable weights (weights, tags), by Fisher scoring. `counts` weigh the `targets` (rows, tags).

    `prior` has three numbers for each weight: its mean, how far all tags together stray from that, and how far each
    tag strays from the others.
    """
    rows = np.random.default_rng(0).permutation(len(targets))[: _FEWEST_FITTED_ROWS + _FITTED_CELLS // targets.shape[1]]
    targets, counts, *terms = (one[rows].astype(np.float32) for one in np.broadcast_arrays(targets, counts, *terms))
    mean, together, apart = np.transpose(prior)
    shared, own = np.diag(together**-2.0), np.diag(apart**-2.0)
    weights = np.tile(mean[:, None], (targets.shape[1], 1, 1))
    for step in range(_MOST_STEPS):
        chances, slopes = link(terms, weights[..., 0].T.astype(np.float32))
        slopes = np.stack([slope.T for slope in slopes], axis=1)  # (tags, weights, rows)
        scaled = slopes * (counts / (chances * (1 - chances) + 1e-6)).T[:, None]
        information = scaled @ slopes.swapaxes(1, 2)
        pull, spread = (
            scaled @ (targets - chances).T[..., None] + information @ weights,
            np.linalg.inv(information + own),
        )
        # The tags' common mean is solved for first, with their own weights eliminated.
        precision = shared + (own - own @ spread @ own).sum(axis=0)
        centre = np.linalg.solve(precision, shared @ mean[:, None] + (own @ spread @ pull).sum(axis=0))
        change = spread @ (pull + own @ centre) - weights
        longest = np.abs(change).max(axis=1, keepdims=True)
        weights += change / np.maximum(1 + step // 10, longest / _LONGEST_STEP)  # shorter steps end a seesaw
        if longest.max() < 0.03:
            break
    return weights[..., 0].T.astype(np.float32)
