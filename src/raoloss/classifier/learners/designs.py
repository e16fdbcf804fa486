"""Which networks are tried, sized to the data."""

import numpy as np

from raoloss.classifier.learners.network import Design
from raoloss.classifier.learners.views import PrincipalAxes, WideView
from raoloss.classifier.problem import Problem
from raoloss.training import Recipe

_NETWORK_INPUTS = 128


def designs(problem: Problem) -> tuple[list[Design], list[Design]]:
    """Quick designs that reveal the noise, and thorough ones that train through it."""
    rows = len(problem.trained)
    batch = int(np.clip(2 ** round(np.log2(1.5 * rows**0.5)), 32, 512))
    quick, thorough = [], []
    if problem.features.dense.shape[1]:
        axes = PrincipalAxes(problem)
        width = 128 if rows < 10_000 else 256
        steps = 2_000 if rows < 10_000 else 5_000

        def design(hidden: tuple[int, ...], whitening: float, noise: float, seed: int, steps: int) -> Design:
            view = axes.view(whitening, _NETWORK_INPUTS) if hidden else axes.view(whitening)
            name = f"network {'-'.join(map(str, hidden))}" if hidden else "linear"
            recipe = Recipe(hidden, "adamw", batch, seed, input_noise=noise)
            rate = 0.007 * (128 / width) if hidden else min(0.05, 0.2 / view.projection.shape[1] ** 0.5)
            return Design(name + ", whitened" * (whitening > 0), view, recipe, rate, 0.05 if hidden else 0.02, steps)

        quick += [design((), 0.75, 0.0, 1, steps // 3), design((64, 64), 0.25, 0.3, 2, steps // 3)]
        thorough += [
            design((), 0.25, 0.4, 3, steps // 3),
            design((width, width), 0.0, 0.2, 4, steps),
            design((width, width), 0.5, 0.3, 5, steps),
            design((width, width), 0.25, 0.55, 9, steps // 2),
        ]
    if problem.features.sparse.shape[1]:
        steps = int(np.clip(20 * rows / batch, 1_000, 5_000))
        quick += [Design("sparse linear, SGD", WideView(), Recipe((), "sgd", batch, 6), 0.004 * batch, 0.0, steps)]
        thorough += [
            Design("sparse linear, SGD", WideView(), Recipe((), "sgd", batch, 7), 0.004 * batch, 0.0, steps),
            Design("sparse linear, AdamW", WideView(), Recipe((), "adamw", batch, 8), 0.002, 0.0, steps),
        ]
    return quick, thorough
