"""Which rows each fold's model trains on, and which it scores. They are settled before any training."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from raoloss.errors import InputError

# On many rows, a model of two thirds of them is nearly as good as one of four fifths, in half the time.
_DEFAULT_FOLDS, _FOLDS_OF_MANY_ROWS, _MANY_ROWS = 5, 3, 10_000
_MOST_FOLDS = 20


@dataclass(frozen=True, eq=False)
class Folds:
    of_row: np.ndarray
    """The fold that scores each row."""
    training: np.ndarray
    """(folds, rows): whether the fold may train on the row."""

    def __len__(self) -> int:
        return len(self.training)


def make_folds(cv: Any, table: Any, labels: np.ndarray, groups: np.ndarray, usable: np.ndarray, seed: int) -> Folds:
    """`cv` is None, a number of folds, a scikit-learn splitter or its splits. No group is ever split."""
    first = np.unique(groups, return_index=True)[1]
    if cv is None or isinstance(cv, int | np.integer):
        if cv is not None and not 2 <= cv <= _MOST_FOLDS:
            raise InputError(f"cv must be a splitter, or between 2 and {_MOST_FOLDS} folds, got {cv}")
        default = _FOLDS_OF_MANY_ROWS if usable.sum() > _MANY_ROWS else _DEFAULT_FOLDS
        n_folds = min(int(cv or default), len(first))
        of_row = _deal(labels[first], np.bincount(groups, usable), n_folds, seed)[groups]
        folds = Folds(of_row, of_row != np.arange(n_folds)[:, None])
    else:
        folds = _from_splits(_splits(cv, table, labels, groups), first[groups])
        _check_classes(folds, labels, usable)
    if not (folds.training & usable).any(axis=1).all():
        raise InputError("A fold has no labelled row to train on. The rows must fall into at least two groups.")
    return folds


def _deal(labels: np.ndarray, sizes: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Deal the groups round, by label and size. scikit-learn's StratifiedGroupKFold loops over them in Python."""
    order = np.lexsort((np.random.default_rng(seed).permutation(len(labels)), sizes, labels, sizes > 0))
    folds = np.empty(len(order), np.int8)
    folds[order] = np.arange(len(order)) % n_folds
    return folds


def _check_classes(folds: Folds, labels: np.ndarray, usable: np.ndarray) -> None:
    """A model that has hardly seen a class cannot judge it. An unshuffled splitter does that to sorted rows."""
    sizes, starved = np.bincount(labels[usable]), 0
    for fold, allowed in enumerate(folds.training & usable):
        shares = np.bincount(labels[allowed], minlength=len(sizes)) / sizes.clip(1)
        starved += np.sum(shares[labels[usable & (folds.of_row == fold)]] < 0.25 * allowed.sum() / usable.sum())
    if starved > usable.sum() / 2:
        raise InputError(
            "With this cv, most rows fall into a fold that has hardly any of their class to train on. If the rows are "
            "sorted by label, shuffle or stratify the splitter."
        )


def _splits(cv: Any, table: Any, labels: np.ndarray, groups: np.ndarray) -> Any:
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise InputError(f"cv must be a number of folds, a scikit-learn splitter or its splits, got {cv!r}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # `_from_splits` keeps them whole
        yield from cv.split(table, labels, groups) if hasattr(cv, "split") else cv


def _from_splits(splits: Any, leaders: np.ndarray) -> Folds:
    """Each row goes where its group's first row does. Past the limit, folds are merged and train on what all allow."""
    of_row, training = np.full(len(leaders), -1, np.int8), np.ones((_MOST_FOLDS + 1, len(leaders)), bool)
    count = 0
    for train, test in splits:
        scored, allowed = np.zeros((2, len(leaders)), bool)
        scored[test], allowed[train] = True, True
        scored = scored[leaders] & (of_row < 0)
        if scored.any():  # a repeat of the splitter has nothing new to score
            of_row[scored] = count % _MOST_FOLDS
            training[count % _MOST_FOLDS] &= allowed[leaders] & ~scored
            count += 1
    count = min(count, _MOST_FOLDS)
    if (untested := of_row < 0).any():  # such as the first rows of a time series
        of_row[untested], training[count] = count, ~untested
        count += 1
    return Folds(of_row, training[:count])
