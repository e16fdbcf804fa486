"""Rows as a model sees them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from raoloss.features.pretrained import Encoder

_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Features:
    """float32 rows in two parts, either of which may have no columns. Text and many-valued categories are sparse."""

    dense: np.ndarray
    sparse: sparse.csr_matrix
    n_ranked: int = 0
    """The first so many dense columns are followed by their ranks."""
    source: Any = None
    """The rows as the user gave them, if one of the user's own estimators reads them."""
    embedded: tuple[int, ...] = ()
    """The widths of the pretrained embeddings, which are the last dense columns. Each is centred, with variance 1."""
    prose: tuple[tuple["Encoder", np.ndarray], ...] = ()
    """For fine-tuning: each embedded text column's encoder, and the texts as it is given them."""

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        source = None if self.source is None else getattr(self.source, "iloc", self.source)[rows]
        prose = tuple((encoder, texts[rows]) for encoder, texts in self.prose)
        return replace(self, dense=self.dense[rows], sparse=self.sparse[rows], source=source, prose=prose)

    @property
    def unranked(self) -> np.ndarray:
        """The dense columns but the ranks, which a tree would split as it does the numbers."""
        return np.r_[: self.n_ranked, 2 * self.n_ranked : self.dense.shape[1]]

    def matrix(self) -> np.ndarray | sparse.csr_matrix:
        """Both parts side by side. Each embedding, and the rest of the dense part, weighs about as much as a text."""
        if not self.sparse.shape[1]:
            return self.dense
        if not self.dense.shape[1]:
            return self.sparse
        widths = [self.dense.shape[1] - sum(self.embedded), *self.embedded]
        scales = (np.repeat(widths, widths) ** -0.5).astype(np.float32)
        # In parts, since SciPy's conversion from dense takes several times the memory of what it is given.
        parts = np.array_split(self.dense, 1 + self.dense.size // _CELLS_AT_ONCE)
        scaled = sparse.vstack([sparse.csr_matrix(part * scales) for part in parts], format="csr")
        return sparse.hstack([scaled, self.sparse], format="csr")
