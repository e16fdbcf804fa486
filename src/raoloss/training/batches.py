"""A batch of dense or sparse rows, and its two products with the first layer."""

from typing import Any, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

Inputs: TypeAlias = np.ndarray | sparse.csr_matrix


class DenseBatch:
    def __init__(self, rows: Tensor) -> None:
        self.rows = rows

    def project(self, table: Tensor) -> Tensor:
        """`table` (inputs, units) applied to each row: (units, batch)."""
        return table.to(self.rows.dtype).T @ self.rows.T

    def table_gradient(self, delta: Tensor) -> tuple[slice, Tensor]:
        """Which rows of the table the batch touches, and their gradient from the units' `delta` (units, batch)."""
        return slice(None), self.rows.T @ delta.T

    def descend(self, table: Tensor, delta: Tensor) -> None:
        """Subtract the gradient from the table without holding it."""
        table.addmm_(self.rows.T, delta.T, alpha=-1)


class SparseBatch:
    """The same products, in time proportional to the non-zero entries."""

    def __init__(self, rows: sparse.csr_matrix) -> None:
        self.rows = rows

    def project(self, table: Tensor) -> Tensor:
        return _product(self.rows.indptr, self.rows.indices, self.rows.data, table).T.contiguous()

    def table_gradient(self, delta: Tensor) -> tuple[Tensor, Tensor]:
        columns = self.rows.tocsc()
        touched = np.flatnonzero(np.diff(columns.indptr))
        offsets = np.append(columns.indptr[touched], columns.nnz)
        gradient = _product(offsets, columns.indices, columns.data, delta.T.contiguous())
        return torch.as_tensor(touched, device=delta.device), gradient

    def descend(self, table: Tensor, delta: Tensor) -> None:
        table.index_add_(0, *self.table_gradient(-delta))


Batch: TypeAlias = DenseBatch | SparseBatch


def take_batch(inputs: Inputs, rows: np.ndarray | slice, like: Tensor) -> Batch:
    taken: Any = inputs[rows]
    if sparse.issparse(taken):
        return SparseBatch(taken.tocsr())
    return DenseBatch(torch.tensor(taken, dtype=like.dtype, device=like.device))


def _product(offsets: np.ndarray, indices: np.ndarray, values: np.ndarray, dense: Tensor) -> Tensor:
    return F.embedding_bag(
        torch.as_tensor(indices, dtype=torch.int64, device=dense.device),
        dense,
        torch.as_tensor(offsets, dtype=torch.int64, device=dense.device),
        mode="sum",
        per_sample_weights=torch.as_tensor(values, dtype=dense.dtype, device=dense.device),
        include_last_offset=True,
    )
