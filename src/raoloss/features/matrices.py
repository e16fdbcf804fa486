"""Rows as a model sees them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Features:
    """float32 rows in two parts, either of which may have no columns. Text and many-valued categories are sparse."""

    dense: np.ndarray
    sparse: sparse.csr_matrix

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.dense[rows], self.sparse[rows])

    def matrix(self) -> np.ndarray | sparse.csr_matrix:
        """Both parts side by side, with the dense one scaled to weigh about as much as a text."""
        if not self.sparse.shape[1]:
            return self.dense
        if not self.dense.shape[1]:
            return self.sparse
        scaled = sparse.csr_matrix(self.dense * np.float32(self.dense.shape[1] ** -0.5))
        return sparse.hstack([scaled, self.sparse], format="csr")
