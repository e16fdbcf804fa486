"""Which networks are tried, sized to the data and to what hidden layers gain on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raoloss.classifier.learners.network import Design
from raoloss.classifier.learners.views import PrincipalAxes, WideView
from raoloss.classifier.problem import Problem
from raoloss.training import Recipe

_NETWORK_INPUTS = 128
_LARGE_TABLE = 10_000
_MOST_STEPS = 5_000
# In nats a row: where hidden layers are worth training at all, and where they are worth more than one small network.
_SOME_GAIN, _LARGE_GAIN = 0.003, 0.03


@dataclass(frozen=True, eq=False)
class Designs:
    problem: Problem
    columns: np.ndarray | None = None
    """The dense columns to use, if not all."""

    def linear(self) -> Design:
        return self._dense((), 0.75, 0.0, 1, self._steps // 3)

    def small_network(self) -> Design:
        return self._dense((64, 64), 0.25, 0.3, 2, self._steps // 3)

    def thorough(self, hidden_gain: float) -> list[Design]:
        """The designs that train through the noise on the dense features."""
        problem = self.problem
        affords_three = len(problem.trained) < _LARGE_TABLE and problem.has_few_classes
        if hidden_gain < _SOME_GAIN and not problem.is_small:
            networks = []
        elif problem.is_small or (affords_three and hidden_gain > _LARGE_GAIN):
            variants = [(0.0, 0.2, 4, self._steps), (0.5, 0.3, 5, self._steps), (0.25, 0.55, 9, self._steps // 2)]
            networks = [self._dense((128, 128), *variant) for variant in variants]
        elif hidden_gain > _LARGE_GAIN and len(problem.trained) >= _LARGE_TABLE:
            networks = [self._dense((256, 256), 0.5, self._jitter, 5, _MOST_STEPS)]
        else:
            networks = [self._dense((128, 128), 0.5, self._jitter, 5, self._steps)]
        # A linear model adds nothing to the networks, unless it sees more of the principal axes than they do.
        needs_linear = not networks or self._axes.count > _NETWORK_INPUTS
        return [self._dense((), 0.25, 0.4, 3, self._steps // 3), *networks] if needs_linear else networks

    def sparse_linear(self, optimizer: str, seed: int) -> Design:
        steps = int(np.clip(20 * len(self.problem.trained) / self._batch, 1_000, _MOST_STEPS))
        if optimizer == "sgd":
            return Design(
                "sparse linear, SGD", WideView(), Recipe((), "sgd", self._batch, seed), 0.004 * self._batch, 0.0, steps
            )
        return Design("sparse linear, AdamW", WideView(), Recipe((), "adamw", self._batch, seed), 0.002, 0.0, steps)

    @cached_property
    def _axes(self) -> PrincipalAxes:
        return PrincipalAxes(self.problem, self.columns)

    @property
    def _batch(self) -> int:
        return int(np.clip(2 ** round(np.log2(1.5 * len(self.problem.trained) ** 0.5)), 32, 512))

    @property
    def _steps(self) -> int:
        """Forty epochs, within limits."""
        return int(np.clip(40 * len(self.problem.trained) / self._batch, 2_000, _MOST_STEPS))

    @property
    def _jitter(self) -> float:
        """The input noise for a lone network. It follows the spacing of the rows, which is close in few dimensions."""
        own = self.problem.features.unranked
        dimensions = len(own if self.columns is None else np.intersect1d(own, self.columns))
        return float(np.clip(0.75 * len(self.problem.trained) ** (-1 / dimensions), 0.1, 0.4))

    def _dense(self, hidden: tuple[int, ...], whitening: float, noise: float, seed: int, steps: int) -> Design:
        view = self._axes.view(whitening, _NETWORK_INPUTS) if hidden else self._axes.view(whitening)
        name = f"network {'-'.join(map(str, hidden))}" if hidden else "linear"
        name += ", whitened" * (whitening > 0) + ", on the useful columns" * (self.columns is not None)
        is_heavy = max(hidden, default=0) >= 128 and not self.problem.is_small  # or converting would cost the gain
        recipe = Recipe(hidden, "adamw", self._batch, seed, input_noise=noise, mixed_precision=is_heavy)
        rate = 0.007 * min(1, 128 / hidden[0]) if hidden else min(0.05, 0.2 / view.projection.shape[1] ** 0.5)
        return Design(name, view, recipe, rate, 0.05 if hidden else 0.02, steps)
