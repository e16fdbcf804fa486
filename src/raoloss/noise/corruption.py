"""Make labels wrong on purpose."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse, special, stats

from raoloss.errors import InputError
from raoloss.labels.codes import encode, is_missing, to_array

Labels = TypeVar("Labels")
Kind = Literal["uniform", "pair", "matrix", "feature"]


def corrupt(
    labels: Labels,
    rate: float | None = None,
    kind: Kind = "uniform",
    seed: int | np.random.Generator | None = None,
    *,
    classes: Sequence[Any] | np.ndarray | None = None,
    transition: ArrayLike | None = None,
    features: Any = None,
    ignore_index: int | None = -100,
) -> Labels:
    """Make labels wrong on purpose. A wrong label is never the true class, and a missing label stays missing.

    Args:
        labels: A list, array, tensor or series, of any shape.
        rate: The expected share of labels that change. With a `transition`, it rescales the matrix's errors.
        kind: How labels go wrong.

            - `"uniform"`: to any other class, with equal chances.
            - `"pair"`: to the next class, and from the last to the first.
            - `"matrix"`: as `transition` says.
            - `"feature"`: a random linear annotator reads `features`. The rows that it is surest about go wrong
              most often, to the class that it prefers.
        seed: A seed or a NumPy generator.
        classes: The classes and their order. By default they are the sorted distinct labels.
        transition: T[true, given], `(K, K)`. Giving it chooses `kind="matrix"`.
        features: A row for each label, dense or sparse.
        ignore_index: Padding, which is left alone unless `classes` names it.

    Returns:
        A copy of `labels`, of the same type and shape.

    Examples:
        >>> corrupt(["cat", "dog", "cat", "dog"], 1.0, seed=0)
        ['dog', 'cat', 'dog', 'cat']

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, eq. 13.
    """
    kind = "matrix" if transition is not None and kind == "uniform" else kind
    _check_arguments(rate, kind, transition, features)
    values = to_array(labels)
    present = np.flatnonzero(~is_missing(values))
    if ignore_index is not None and (classes is None or ignore_index not in to_array(classes).tolist()):
        present = present[values.ravel()[present] != ignore_index]
    names, true = encode(values.ravel()[present], classes)
    if len(names) < 2 and len(true) and rate != 0:
        raise InputError(f"labels need at least 2 classes to be made wrong, got {len(names)}; pass classes=")
    rng = np.random.default_rng(seed)
    if rate == 0 or not len(true):
        given = true
    elif kind == "matrix" or rate is None:
        from raoloss.geometry.arrays import as_transition  # it loads torch, which the other kinds do without

        given = _draw_from_matrix(true, as_transition(transition, len(names)).cpu().double().numpy(), rate, rng)
    elif kind == "feature":
        given = _draw_from_features(true, len(names), rate, _feature_rows(features, values.size)[present], rng)
    else:
        wrong = rng.random(len(true)) < rate
        given = (true + wrong * (rng.integers(1, len(names), len(true)) if kind == "uniform" else 1)) % len(names)
    # Wide enough for a class that is longer than every label.
    result = values.astype(np.result_type(values, names) if values.dtype.kind in "US" else values.dtype, order="C")
    result.flat[present] = names[given]
    corrupted = _like(labels, result)
    if classes is not None and (encode(to_array(corrupted).ravel()[present], names)[1] != given).any():
        raise InputError("the type of labels cannot hold every one of classes: add the categories, or widen the dtype")
    return corrupted


def uniform_transition(n_classes: int, rate: float) -> np.ndarray:
    """T[true, given], `(n_classes, n_classes)`, when a share `rate` of labels goes to any other class."""
    _check_size_and_rate(n_classes, rate)
    return np.where(np.eye(n_classes, dtype=bool), 1 - rate, rate / (n_classes - 1))


def pair_transition(n_classes: int, rate: float) -> np.ndarray:
    """T[true, given], `(n_classes, n_classes)`, when a share `rate` of labels goes to the next class."""
    _check_size_and_rate(n_classes, rate)
    return (1 - rate) * np.eye(n_classes) + rate * np.roll(np.eye(n_classes), 1, axis=1)


def _check_size_and_rate(n_classes: int, rate: float) -> None:
    if n_classes < 2 or not 0 <= rate <= 1:
        raise InputError(f"n_classes must be at least 2 and rate between 0 and 1, got {n_classes} and {rate}")


def _check_arguments(rate: float | None, kind: str, transition: Any, features: Any) -> None:
    if kind not in ("uniform", "pair", "matrix", "feature"):
        raise InputError(f"kind must be 'uniform', 'pair', 'matrix' or 'feature', got {kind!r}")
    if (kind == "matrix") != (transition is not None):
        raise InputError("kind='matrix' and transition= go together")
    if (kind == "feature") != (features is not None):
        raise InputError("kind='feature' and features= go together")
    if not (kind == "matrix" if rate is None else 0 <= rate <= 1):
        raise InputError(f"rate must be between 0 and 1, got {rate}")


def _draw_from_matrix(true: np.ndarray, matrix: np.ndarray, rate: float | None, rng: np.random.Generator) -> np.ndarray:
    errors = matrix - np.diag(np.diag(matrix))
    if rate is not None:
        by_class = errors.sum(axis=1)
        most = by_class[true].mean() / by_class.max() if by_class.any() else 0.0
        if rate > most + 1e-9:
            raise InputError(f"rate can be at most {most:.3g} with this transition matrix, got {rate}")
        errors *= rate / by_class[true].mean()
    matrix = errors + np.diag(np.clip(1 - errors.sum(axis=1), 0, 1))
    given = np.empty_like(true)
    for label, shares in enumerate(matrix):
        rows = true == label
        given[rows] = rng.choice(len(matrix), rows.sum(), p=shares / shares.sum())
    return given


def _draw_from_features(
    true: np.ndarray, n_classes: int, rate: float, rows: Any, rng: np.random.Generator
) -> np.ndarray:
    """A random linear annotator scores the other classes. Rows that it is surest about go wrong most often."""
    scores = stats.zscore(rows @ rng.standard_normal((rows.shape[1], n_classes)), axis=0)
    scores = np.nan_to_num(scores)
    scores[np.arange(len(true)), true] = -np.inf
    pull = 2 * scores.max(axis=1)
    wrong = np.ones(len(true), bool)
    if rate < 1:
        reach = np.abs(pull).max() + 50
        shift = optimize.brentq(lambda shift: special.expit(pull + shift).mean() - rate, -reach, reach)
        wrong = rng.random(len(true)) < special.expit(pull + shift)
    return np.where(wrong, scores.argmax(axis=1), true)


def _feature_rows(features: Any, n_rows: int) -> Any:
    rows = features.tocsr() if sparse.issparse(features) else to_array(features).astype(float)
    if rows.shape[0] != n_rows:
        raise InputError(f"features must have one row for each of the {n_rows} labels, got {rows.shape[0]}")
    if sparse.issparse(rows):
        return rows
    rows = rows.reshape(n_rows, -1)
    # Standardised, so that a column's units don't decide how much it matters.
    return np.nan_to_num((rows - np.nanmean(rows, axis=0)) / (np.nanstd(rows, axis=0) + 1e-12))


def _like(labels: Any, values: np.ndarray) -> Any:
    if isinstance(labels, list | tuple):
        return type(labels)(values.tolist())
    if hasattr(labels, "new_tensor"):  # torch
        return labels.new_tensor(values)
    if hasattr(labels, "iloc"):  # pandas
        return type(labels)(values, index=labels.index, dtype=labels.dtype, name=labels.name)
    if hasattr(labels, "to_arrow"):  # polars
        return type(labels)(labels.name, values.tolist(), dtype=labels.dtype)
    return values
