"""The inputs that a network trains on. A view is linear, so afterwards it folds into the network's first layer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from sklearn.decomposition import PCA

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
        columns = np.arange(dense.shape[1]) if self.columns is None else self.columns
        rows = dense[:: 1 + len(dense) // _FITTING_ROWS, columns].astype(float)
        with np.errstate(invalid="ignore"):  # constant columns have no shares of the variance
            found = PCA(svd_solver="covariance_eigh" if len(rows) >= len(columns) else "full").fit(rows)
        variances = found.explained_variance_
        kept = max(1, min(_MOST_COMPONENTS, int((variances > 1e-9 * variances[0]).sum())))
        centre, axes = np.zeros(dense.shape[1], np.float32), np.zeros((dense.shape[1], kept))
        centre[columns], axes[columns] = found.mean_, found.components_[:kept].T
        return centre, variances[:kept].clip(1e-12), axes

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
