"""The inputs that a network trains on. A view is linear, so afterwards it folds into the network's first layer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from raoloss.classifier.problem import Problem
from raoloss.training import Inputs, Network

_FITTING_ROWS = 20_000
_MOST_COMPONENTS = 1024
# Text rows have unit length. Longer ones let SGD move the weights fast while the bias stays stable.
_SPARSE_GAIN = 8.0


@dataclass(frozen=True)
class DenseView:
    centre: np.ndarray
    projection: np.ndarray
    wide = False

    def inputs(self, problem: Problem) -> Inputs:
        projected = torch.from_numpy(problem.features.dense) @ torch.from_numpy(self.projection)
        return projected.sub_(torch.from_numpy(self.centre @ self.projection)).numpy()

    def absorb(self, network: Network) -> Network:
        table = torch.tensordot(torch.from_numpy(self.projection), network.table, 1)
        shift = torch.tensordot(torch.from_numpy(self.centre), table, 1).unsqueeze(-1)
        return Network(table, network.weights, [network.biases[0] - shift, *network.biases[1:]])


class WideView:
    wide = True

    def inputs(self, problem: Problem) -> Inputs:
        return problem.features.matrix() * np.float32(_SPARSE_GAIN)

    def absorb(self, network: Network) -> Network:
        return replace(network, table=network.table * _SPARSE_GAIN)


@dataclass(frozen=True)
class PrincipalAxes:
    problem: Problem
    columns: np.ndarray | None = None
    """The dense columns to use, if not all."""

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        dense = self.problem.features.dense
        rows = torch.from_numpy(dense[:: 1 + len(dense) // _FITTING_ROWS]).double()
        if self.columns is not None:
            rows *= torch.from_numpy(np.isin(np.arange(dense.shape[1]), self.columns))
        centre = rows.mean(0)
        rows = (rows - centre) / len(rows) ** 0.5
        # Whichever of the two Gram matrices is smaller.
        tall = len(rows) >= rows.shape[1]
        variances, axes = torch.linalg.eigh(rows.T @ rows if tall else rows @ rows.T)
        kept = max(1, min(_MOST_COMPONENTS, int((variances > 1e-9 * variances[-1]).sum())))
        variances, axes = variances.flip(0)[:kept].clamp_min(1e-12), axes.flip(1)[:, :kept]
        return centre.float().numpy(), variances.numpy(), (axes if tall else rows.T @ axes / variances.sqrt()).numpy()

    @property
    def count(self) -> int:
        return len(self._axes[1])

    def view(self, whitening: float, most: int = _MOST_COMPONENTS) -> DenseView:
        """The leading axes, with variances raised to the power 1 − `whitening` and scaled to average 1."""
        centre, variances, axes = self._axes
        variances, axes = variances[:most], axes[:, :most]
        gains = (variances + 1e-3 * variances.mean()) ** (-whitening / 2)
        gains /= np.sqrt(np.mean(variances * gains**2) + 1e-6 * gains.min() ** 2)
        return DenseView(centre, (axes * gains).astype(np.float32))
