"""scikit-learn's exact neighbour search, within the cells of a k-means partition, so that it scales."""

import numpy as np
import pandas as pd
from sklearn.cluster import MiniBatchKMeans
from sklearn.neighbors import NearestNeighbors

_CELL_ROWS, _LARGEST_CELL = 2_000, 20_000
_FITTING_ROWS = 30_000


def nearest(vectors: np.ndarray, rows: np.ndarray, n_own: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions, each (rows, k), of the nearest others among those of `rows` below `n_own`.

    A neighbour across a cell's border is missed, which is rare for one that is very near. A gap is infinitely far.
    """
    distances, others = np.full((len(rows), k), np.inf, np.float32), np.zeros((len(rows), k), np.int32)
    for cell in _cells(vectors, rows):
        own, test = cell[rows[cell] < n_own], cell[rows[cell] >= n_own]
        if len(own) > k:
            search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(vectors[rows[own]])
            for some, queries in [(own, None), *[(test, vectors[rows[test]])] * bool(len(test))]:
                distances[some], found = search.kneighbors(queries)
                others[some] = rows[own][found]
    return distances, others


def _cells(vectors: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Positions in `rows`. A cell that is too large is split again."""
    # The search grows with the cells' size, and the partition with their number.
    if (n_cells := len(rows) // max(_CELL_ROWS, round(4 * len(rows) ** 0.5))) < 2:
        return [np.arange(len(rows))]
    partition = MiniBatchKMeans(n_cells, n_init=1, random_state=0)
    partition.fit(vectors[rows[:: 1 + len(rows) // _FITTING_ROWS]])
    labels = np.concatenate([partition.predict(vectors[some]) for some in np.array_split(rows, n_cells)])
    cells = list(pd.Series(labels).groupby(labels).indices.values())
    if len(cells) == 1:
        return np.array_split(cells[0], n_cells)
    return [
        cell[part]
        for cell in cells
        for part in (_cells(vectors, rows[cell]) if len(cell) > _LARGEST_CELL else [slice(None)])
    ]
