"""How far each row lies from the others. Each measure is in units of its own limit, and the worst counts."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from raoloss.insight.contents import Contents

FEWEST_ROWS = 30
_REFERENCE_ROWS, _CHUNK_ROWS = 3_000, 20_000
_NEIGHBOURS = 0.015  # as a share of the reference: junk often comes in like rows, which must not vouch for each other
_CLUMP = 6  # rows
_NEAR = 0.3  # standard deviations; without it, the thin tail of any one column of numbers would count as far
# The limits, in multiples of the distance from a measure's median to its 90th percentile.
_NUMBERS, _EMBEDDING, _ISLAND, _WORDS, _LENGTH = 2.3, 1.9, 4.0, 2.25, 3.0
_SHORT, _GAPS = 8.0, 0.5  # but a text must be this many times shorter than usual, and a row have this share more gaps


def outlier_scores(contents: Contents, digests: np.ndarray, n_own: int) -> np.ndarray:
    """For the first `n_own` rows: 0 for a usual row, and over 1 for an outlier."""
    scores = np.zeros(n_own)
    for values, limit, least in _measures(contents, digests[:n_own]) if n_own >= FEWEST_ROWS else ():
        middle, high = np.quantile(values[:n_own], [0.5, 0.9])
        scores = np.maximum(scores, (values[:n_own] - middle) / max(limit * (high - middle), least))
    return scores


def _measures(contents: Contents, digests: np.ndarray) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each with its limit, and the least excess over its median that counts."""
    if contents.numbers.shape[1]:
        numbers = np.arcsinh(contents.numbers)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(numbers[:: 1 + len(numbers) // _CHUNK_ROWS].T)))
        whiten = (axes / np.sqrt(variances + 0.01)).astype(np.float32)  # so that a broken relation shows too
        distances = _distances(lambda rows: numbers[rows] @ whiten, digests)[0]
        yield np.log(distances + _NEAR), _NUMBERS, np.log(3)
    if contents.embedding.shape[1]:
        mean, far, near = _distances(lambda rows: contents.embedding[rows] / contents.scales, digests)
        floor = 0.01 * np.median(far) + 1e-12
        yield np.log(mean + floor), _EMBEDDING, 0.01
        # Blank or noisy images lie no further out than others do, but on a small island of their own.
        yield np.log((far + floor) / (near + floor)), _ISLAND, np.log(1.4)
    if contents.words:
        present, information = contents.word_sets
        lengths = np.diff(present.indptr)
        yield -np.log(lengths + 0.5), _LENGTH, np.log(_SHORT)
        # The rarity of a text's words about its median, which a text of few words is drawn towards.
        rarity, lengths = present @ information / lengths.clip(min=1), lengths.clip(min=1)
        yield (rarity - np.median(rarity)) / np.sqrt(1 + np.median(lengths) / lengths), _WORDS, 0.1
    if contents.cells[2:]:
        yield np.mean([values.isna() for values in contents.cells], axis=0), _NUMBERS, _GAPS


def _distances(points: Callable[[np.ndarray], np.ndarray], digests: np.ndarray) -> np.ndarray:
    """To a row's neighbours in a sample: the mean, the greatest, and that within which a clump's worth lie."""
    drawn = np.random.default_rng(0).permutation(len(digests))[:_REFERENCE_ROWS]
    _, firsts, copies = np.unique(digests[drawn], return_index=True, return_counts=True)
    k = min(len(firsts) - 1, max(_CLUMP, round(_NEIGHBOURS * len(firsts))))
    search, found = NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(points(drawn[firsts])), []
    is_drawn = pd.Series(digests).isin(digests[drawn]).to_numpy()
    for rows in np.array_split(np.arange(len(digests)), 1 + len(digests) // _CHUNK_ROWS):
        distances, others = search.kneighbors(points(rows))
        near = distances[np.arange(len(rows)), (copies[others].cumsum(axis=1) < _CLUMP).sum(axis=1).clip(max=k)]
        distances = np.where(is_drawn[rows, None], distances[:, 1:], distances[:, :-1]) if k else distances
        found.append([distances.mean(axis=1), distances[:, -1], near])
    return np.hstack(found)
