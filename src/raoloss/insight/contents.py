"""What rows hold, in the forms in which they are compared with each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.insight.columns import Words, indicator

MOST_CELLS = 100
"""More columns of numbers are an embedding or pixels, whose single values mean little."""
_SKETCH, _CATEGORY_SKETCH = 128, 32
_MOST_SEARCHED = 5_000_000  # numbers; a larger embedding is searched through a sketch


@dataclass(frozen=True, eq=False)
class Contents:
    columns: Mapping[str, tuple[str, pd.Series]]
    """The kind and values of each column of numbers, dates, categories or text."""
    embedding: np.ndarray
    """Images and vectors, as (rows, dimensions). It may have no dimensions."""

    def __len__(self) -> int:
        return len(self.embedding)

    @cached_property
    def cells(self) -> list[pd.Series]:
        return [values for name, (_, values) in self.columns.items() if name not in self._prose]

    @cached_property
    def words(self) -> Words | None:
        """An apostrophe does not part a word, or changing "what's" would count as two changes."""
        texts = [self.columns[name][1].fillna("").str.replace("['\u2019]", "", regex=True) for name in self._prose]
        return Words.of(texts[0].str.cat(texts[1:], sep=" ") if texts[1:] else texts[0]) if texts else None

    @cached_property
    def word_sets(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Which words each row has, and each word's information in nats."""
        present = self.words.present() if self.words else sparse.csr_matrix((len(self), 0), dtype=np.float32)
        return present, np.log(len(self) / np.bincount(present.indices, minlength=present.shape[1]).clip(min=1))

    @cached_property
    def numbers(self) -> np.ndarray:
        """Standard scores, in which a wild value does not flatten the rest. A gap is 0."""
        columns = [values.to_numpy(float) for kind, values in self.columns.values() if kind == "number"]
        scores = np.zeros((len(self), len(columns)), np.float32)
        for index, column in enumerate(columns):
            if len(known := column[~np.isnan(column)]):
                low, middle, high = np.quantile(known, [0.01, 0.5, 0.99])
                spread = known.clip(low, high).std() or known.std() or 1
                scores[:, index] = np.nan_to_num((column - middle) / spread).clip(-1e6, 1e6)
        return scores

    @cached_property
    def scales(self) -> np.ndarray:
        """Of the embedding's dimensions. Those that hardly vary, as a picture's corner does, are not blown up."""
        spreads = self.embedding[:: 1 + len(self) // 10_000].std(axis=0)
        return spreads.clip(min=np.median(spreads) or spreads.max() or 1)

    def vectors(self) -> np.ndarray:
        """Points that are close where rows are alike. A text or an image is its row, whatever else was noted of it."""
        if self.embedding.shape[1]:
            is_large = self.embedding.size > _MOST_SEARCHED and len(self.scales) > _SKETCH
            return projected(self.embedding, _SKETCH, self.scales) if is_large else self.embedding / self.scales
        if self.words:
            present, information = self.word_sets
            sketch = projected(present, _SKETCH, 1 / information.clip(min=0.01))
            return np.divide(sketch, np.linalg.norm(sketch, axis=1, keepdims=True).clip(min=1e-9), out=sketch)
        codes = [
            pd.factorize(values, use_na_sentinel=False)[0]
            for kind, values in self.columns.values()
            if kind in ("category", "text")
        ]
        levels = [indicator(np.arange(len(self)), some, len(self), some.max() + 1) for some in codes]
        categories = [projected(sparse.hstack(levels, "csr"), _CATEGORY_SKETCH)] if levels else []
        return np.hstack([np.arcsinh(self.numbers), *categories])

    @cached_property
    def _prose(self) -> list[str]:
        """Stock phrases serve as categories."""
        texts = ((name, values) for name, (kind, values) in self.columns.items() if kind == "text")
        return [name for name, values in texts if 10 * values.nunique() >= len(self)]


def projected(matrix: np.ndarray | sparse.csr_matrix, width: int, scales: Any = 1) -> np.ndarray:
    """A random projection of `matrix / scales`, which keeps the distances between its rows roughly."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (matrix.shape[1], width))
    return matrix @ (signs / (np.reshape(scales, (-1, 1)) * width**0.5).astype(np.float32))
