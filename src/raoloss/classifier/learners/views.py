"""The inputs that a network trains on. A view is linear, so afterwards it folds into the network's first layer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from sklearn.decomposition import PCA

from raoloss.classifier.problem import Problem
from raoloss.features.matrices import Features
from raoloss.training import Inputs, Network

_FITTING_ROWS = 20_000
_MOST_COMPONENTS, _MOST_USEFUL_COLUMNS = 1024, 64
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
    dense: np.ndarray
    columns: np.ndarray

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = self.dense[:: 1 + len(self.dense) // _FITTING_ROWS, self.columns].astype(float)
        with np.errstate(invalid="ignore"):  # constant columns have no shares of the variance
            found = PCA(svd_solver="covariance_eigh" if len(rows) >= rows.shape[1] else "full").fit(rows)
        variances = found.explained_variance_
        kept = max(1, min(_MOST_COMPONENTS, int((variances > 1e-9 * variances[0]).sum())))
        centre, axes = np.zeros(self.dense.shape[1], np.float32), np.zeros((self.dense.shape[1], kept))
        centre[self.columns], axes[self.columns] = found.mean_, found.components_[:kept].T
        return centre, variances[:kept].clip(1e-12), axes

    @property
    def variances(self) -> np.ndarray:
        return self._axes[1]

    def view(self, whitening: float, most: int = _MOST_COMPONENTS) -> DenseView:
        """The leading axes, with variances raised to the power 1 − `whitening` and scaled to average 1."""
        centre, variances, axes = self._axes
        variances, axes = variances[:most], axes[:, :most]
        gains = (variances + 1e-3 * variances.mean()) ** (-whitening / 2)
        gains /= np.sqrt(np.mean(variances * gains**2) + 1e-6 * gains.min() ** 2)
        return DenseView(centre, (axes * gains).astype(np.float32))


def useful_columns(features: Features, importances: np.ndarray) -> tuple[DenseView, np.ndarray]:
    """The columns that trees lean on most, standardised, and a scale for each of them in each fold.

    A fold's scales come from its own trees. Chosen by all the labels, useless columns would seem to predict them.
    """
    indices = np.sort(np.argsort(-importances.sum(axis=0), kind="stable")[:_MOST_USEFUL_COLUMNS])
    columns, shares = features.unranked[indices], importances[:, indices].clip(0) + 1e-9
    typical = np.average(shares, axis=1, weights=shares, keepdims=True)
    projection = np.zeros((features.dense.shape[1], len(columns)), np.float32)
    projection[columns, np.arange(len(columns))] = 1
    has_rank = columns < features.n_ranked
    projection[columns[has_rank] + features.n_ranked, np.flatnonzero(has_rank)] = 1
    rows = features.dense[:: 1 + len(features) // _FITTING_ROWS]
    spreads = (rows @ projection).std(axis=0).clip(0.3)  # a rare category is not blown up
    return DenseView(rows.mean(axis=0), projection / spreads), ((shares / typical) ** 0.75).clip(max=2)
