"""Pairs of rows that are the same, the same but for one word or cell, or far closer than any others nearby."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raoloss.insight.contents import Contents
from raoloss.insight.neighbours import nearest

# What two rows share must hold this many times log(rows) of information. It takes more where such matches are common.
_LEAST_INFORMATION, _ENOUGH_INFORMATION, _LEAST_FOR_TEST_WORDS = 1.75, 5.0, 1.0
_MOST_MATCHED, _MOST_MATCHED_FOR_TEST = 0.05, 0.08
_NEIGHBOURS = 10
_BY_CHANCE, _LARGEST_RATIO, _LARGEST_FOR_WORDS = 0.0004, 0.65, 0.35
_FOR_ROWS_BELOW, _FOR_HEIGHT = 0.3, 0.01
_SURE_IN_EMBEDDING = 0.33  # so close a pair is a near duplicate, however common that is

Keyed = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows, a digest of part or all of each, and that part's information."""


def identities(contents: Contents) -> tuple[np.ndarray, np.ndarray]:
    """A digest of each row, and its information."""
    digests, information = np.zeros(len(contents), np.uint64), np.zeros(len(contents))
    if contents.embedding.shape[1]:
        return np.array([hash(row.tobytes()) for row in contents.embedding]), information + np.inf
    for rows, keys, amounts in _tokens(contents):
        np.add.at(digests, rows, keys)
        information += np.bincount(rows, amounts, len(contents))
    return digests, information


def pairs(contents: Contents, digests: np.ndarray, information: np.ndarray, n_own: int) -> np.ndarray:
    """Of shape (pairs, 2). The second row is among the first `n_own`, and the others are test rows."""
    rows, unit = np.arange(len(contents)), np.log(max(n_own, 2))
    codes = pd.factorize(digests)[0]
    firsts = np.unique(codes, return_index=True)[1][codes]
    distinct = firsts == rows
    # Among few different rows, equal ones are a coincidence.
    is_telling = information >= (0 if 2 * distinct[:n_own].sum() >= n_own else _ENOUGH_INFORMATION * unit) + 1e-9
    found = [np.c_[rows, firsts][~distinct & is_telling & (firsts < n_own)]]
    distinct = (distinct | (firsts >= n_own)) & (information > 0)
    if not contents.embedding.shape[1]:
        found.append(_one_apart(contents, digests, information, distinct, n_own))
    return np.concatenate([*found, _close(contents, np.flatnonzero(distinct), n_own)])


def _tokens(contents: Contents) -> Iterator[Keyed]:
    """The words, or else a column at a time. A row whose text is empty has its cells in their place."""
    present, information = contents.word_sets
    rng, lengths = np.random.default_rng(0), np.diff(present.indptr)
    if contents.words:
        keys = rng.integers(2**64, size=len(information), dtype=np.uint64)
        yield (
            np.repeat(np.arange(len(contents), dtype=np.int32), lengths),
            keys[present.indices],
            information.astype(np.float32)[present.indices],
        )
    rows = np.flatnonzero(lengths == 0)
    for values in contents.cells if len(rows) else ():
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        keys, counts = rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64), np.bincount(codes)
        yield rows, keys[codes[rows]], np.log(len(codes) / counts)[codes[rows]]


def _one_apart(
    contents: Contents, digests: np.ndarray, information: np.ndarray, distinct: np.ndarray, n_own: int
) -> np.ndarray:
    """A digest is a sum over a row's tokens, so taking a token out of each of two such rows leaves one digest."""
    whole, matches = np.flatnonzero(distinct), [np.zeros((0, 3))]
    for rows, keys, amounts in _tokens(contents):
        keys, added = digests[rows] - keys, whole if contents.words else whole[:0]  # a word may be added, too
        ordered = np.sort(np.r_[keys[distinct[rows]], digests[added]])
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        kept, added = (
            distinct[rows] & pd.Series(keys).isin(repeated).to_numpy(),
            added[np.isin(digests[added], repeated)],
        )
        rows, shared = np.r_[rows[kept], added], np.r_[information[rows[kept]] - amounts[kept], information[added]]
        firsts = pd.Series(rows).groupby(np.r_[keys[kept], digests[added]]).transform("min").to_numpy()
        matches.append(np.c_[rows, firsts, shared][(rows != firsts) & (firsts < n_own)])
    found = np.concatenate(matches)
    linked, shared, best = found[:, :2].astype(np.intp), found[:, 2] / np.log(max(n_own, 2)), np.zeros(n_own)
    is_own = linked[:, 0] < n_own
    np.maximum.at(best, linked[is_own], shared[is_own, None])
    needed = np.quantile(best, [1 - _MOST_MATCHED_FOR_TEST, 1 - _MOST_MATCHED]).clip(
        _LEAST_INFORMATION, _ENOUGH_INFORMATION
    )
    needed[0] = _LEAST_FOR_TEST_WORDS if contents.words else needed[0]
    return linked[shared >= needed[is_own.astype(int)]]


def _close(contents: Contents, rows: np.ndarray, n_own: int) -> np.ndarray:
    """Among k neighbours in d dimensions, one lies within r times the kth's distance with a chance of about k·rᵈ."""
    vectors = contents.vectors()
    if not vectors.shape[1] or (rows < n_own).sum() <= 2 * _NEIGHBOURS:
        return np.zeros((0, 2), np.intp)
    distances, others = nearest(vectors, rows, n_own, _NEIGHBOURS)
    is_full = np.isfinite(distances[:, -1]) & (distances[:, -1] > 0)
    if not is_full[rows < n_own].any():
        return np.zeros((0, 2), np.intp)
    # Levina and Bickel's estimate of 1 / d. The nearest neighbour may be a duplicate, and without it this is 15% less.
    spread = np.median(np.log(distances[is_full, -1:] / distances[is_full, 1:-1].clip(min=1e-9)).mean(axis=1))
    largest = _LARGEST_FOR_WORDS if contents.words and not contents.embedding.shape[1] else _LARGEST_RATIO
    by_chance = min(largest, (_BY_CHANCE / _NEIGHBOURS) ** (spread / 0.85))
    # An outlier's neighbours are all far, and those in a dense region all near, so both scales count.
    ratios = distances[is_full] / np.sqrt(distances[is_full, -1:] * np.median(distances[is_full, -1]))
    limit = _gap(np.sort(ratios[rows[is_full] < n_own, 0]), by_chance)
    is_close = ratios < (max(limit, min(by_chance, _SURE_IN_EMBEDDING)) if contents.embedding.shape[1] else limit)
    return np.c_[rows[is_full][np.nonzero(is_close)[0]], others[is_full][is_close]]


def _gap(ratios: np.ndarray, by_chance: float) -> float:
    """The limit that fewest of the sorted `ratios` lie near. One that is high, or has many below it, is favoured.

    Whole numbers, categories and shared subjects bring rows together more often than d says. But such pairs come at
    every distance, and duplicates stand apart from them.
    """
    powers = np.linspace(1, 2.5, 31)
    below, up_to = np.searchsorted(ratios, by_chance ** np.add.outer([0.25, -0.25], powers)) / len(ratios)
    return by_chance ** powers[np.argmin(up_to - below - _FOR_ROWS_BELOW * below + _FOR_HEIGHT * powers)]
