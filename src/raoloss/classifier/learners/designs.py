"""The networks that are trained. Each stops by itself, so only its batches and its limit of steps follow the data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raoloss.classifier.learners.network import Design
from raoloss.classifier.learners.views import DenseView, PrincipalAxes, WideView, useful_columns
from raoloss.classifier.problem import Problem
from raoloss.training import Recipe

_NETWORK_INPUTS, _RIDGE_BATCH = 128, 128
_FEWEST_STEPS, _MOST_STEPS = 2_000, 5_000
_CLASSES_TO_HALVE_STEPS = 1_000  # with so many, the last layer is most of a step's work
_BATCH_FOR_BFLOAT16 = 128  # in a smaller one, converting costs more than it gains


@dataclass(frozen=True, eq=False)
class Designs:
    problem: Problem

    def linear(self) -> Design:
        return self._dense("linear, whitened", (), self._axes.view(0.75), noise=0.0, seed=1, share=1 / 3)

    def ridge(self) -> Design:
        """Plain SGD passes through the models of ever weaker ridge penalties, so stopping it tunes the penalty.

        It reads no ranks, which would bend a boundary that is straight in the numbers themselves.
        """
        features, batch = self.problem.features, max(self._batch, _RIDGE_BATCH)
        axes = PrincipalAxes(features.dense, features.unranked) if features.n_ranked else self._axes
        # The step is a fixed share of the largest that is stable for such batches.
        rate = 3 / (axes.variances[0] + axes.variances.sum() / batch) * axes.variances.mean()
        return Design("linear", axes.view(0), Recipe((), "sgd", batch, 3), rate, 0.0, self._steps)

    def network(self, width: int, whitening: float, noise: float, seed: int) -> Design:
        name = f"network {width}-{width}" + ", whitened" * (whitening >= 0.5)
        view = self._axes.view(whitening, _NETWORK_INPUTS)
        return self._dense(name, (width, width), view, noise, seed, share=1 if width >= 128 else 1 / 3)

    def focused_network(self, importances: np.ndarray) -> Design:
        """Useless columns mislead a network, so this one weighs each column by what its fold's trees made of it."""
        view, scales = useful_columns(self.problem.features, importances)
        design = self._dense("network 64-64, on the trees' columns", (64, 64), view, noise=0.25, seed=11, share=1 / 2)
        return replace(design, input_scales=scales)

    def sparse_linear(self, optimizer: str, seed: int) -> Design:
        steps = int(np.clip(20 * len(self.problem.trained) / self._batch, _FEWEST_STEPS // 2, _MOST_STEPS))
        if optimizer == "sgd":
            recipe = Recipe((), "sgd", self._batch, seed)
            return Design("sparse linear, SGD", WideView(), recipe, 0.004 * self._batch, 0.0, steps)
        return Design("sparse linear, AdamW", WideView(), Recipe((), "adamw", self._batch, seed), 0.002, 0.0, steps)

    @cached_property
    def _axes(self) -> PrincipalAxes:
        return PrincipalAxes(self.problem.features.dense, np.arange(self.problem.features.dense.shape[1]))

    @property
    def _batch(self) -> int:
        return int(np.clip(2 ** round(np.log2(1.5 * len(self.problem.trained) ** 0.5)), 32, 512))

    @property
    def _steps(self) -> int:
        """Twenty-five epochs, within limits."""
        return int(np.clip(25 * len(self.problem.trained) / self._batch, _FEWEST_STEPS, _MOST_STEPS))

    def _dense(
        self, name: str, hidden: tuple[int, ...], view: DenseView, noise: float, seed: int, share: float
    ) -> Design:
        """`share` is that of the limit of steps."""
        is_heavy = max(hidden, default=0) >= 128 and self._batch >= _BATCH_FOR_BFLOAT16
        recipe = Recipe(hidden, "adamw", self._batch, seed, input_noise=noise, mixed_precision=is_heavy)
        steps = share * self._steps / (1 + self.problem.n_classes / _CLASSES_TO_HALVE_STEPS)
        rate = 0.007 if hidden else min(0.05, 0.2 / view.projection.shape[1] ** 0.5)
        return Design(name, view, recipe, rate, 0.05 if hidden else 0.02, int(steps))
