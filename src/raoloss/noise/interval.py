"""How uncertain the noise rate is."""

import numpy as np

from raoloss.noise.model import Evidence, NoiseModel

Z_95 = 1.96


def rate_interval(evidence: Evidence, model: NoiseModel) -> tuple[float, float]:
    """How far below and above its estimate the share of wrong labels may lie, with 95% confidence.

    Two doubts add up: which rows are wrong under the model, and how much noise the model should have. The second is a
    profile likelihood over the odds of noise, with the sharpness free to make up for it.
    """
    if not len(evidence):
        return 0.0, 0.0
    errors = _errors(evidence, model)
    by_chance = Z_95 * np.sqrt((errors * (1 - errors)).sum() + 1) / len(errors)
    best = model.log_likelihood(evidence)
    margins = []
    for direction in (-1, 1):
        moved = model
        for size in 0.02 * 2 ** np.arange(9):
            moved = NoiseModel(_tilted(model.transition, direction * size), moved.sharpness).sharpened(evidence, 3)
            drop = best - moved.log_likelihood(evidence)
            if drop > Z_95**2 / 2:
                break
        # The log-likelihood is near enough quadratic to find the edge from a point beyond it.
        reach = abs(_errors(evidence, moved).mean() - errors.mean()) * Z_95 / np.sqrt(max(2 * drop, Z_95**2))
        margins.append(float(np.hypot(by_chance, reach)))
    return margins[0], margins[1]


def _errors(evidence: Evidence, model: NoiseModel) -> np.ndarray:
    return (model.posterior(evidence) * (evidence.classes != evidence.labels)).sum(axis=0).clip(0, 1)


def _tilted(transition: np.ndarray, log_odds: float) -> np.ndarray:
    tilted = transition * np.where(np.eye(len(transition), dtype=bool), 1, np.exp(log_odds))
    return tilted / tilted.sum(axis=1, keepdims=True)
