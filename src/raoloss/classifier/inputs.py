"""The many forms that scikit-learn's `X` and `y` come in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.codes import MISSING, encode, to_array, with_gaps
from raoloss.tables.nested import Shape

_MOST_PROBABILITIES = 200_000_000  # rows × classes, which each of a dozen candidates holds
_MOST_DENSIFIED_COLUMNS = 200
_VECTORS = (list, tuple, np.ndarray)


def plain(X: Any, y: Any = None) -> Any:
    """Dicts or a Hugging Face `Dataset` as a frame, without its column `y`. A `Dataset`'s column as a list."""
    if hasattr(type(X), "features") and hasattr(X, "flatten"):
        return X.flatten().to_pandas().drop(columns=[y.column_name] if _is_dataset_column(y) else [], errors="ignore")
    X = X[:] if _is_dataset_column(X) else X
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        return Shape(X).frame(X)
    return X


def plain_labels(y: Any) -> Any:
    """A Hugging Face `Dataset`'s column as a list. A `ClassLabel` gives its names, and None for −1."""
    if not _is_dataset_column(y):
        return y
    if not hasattr(y.features, "names"):
        return y[:]
    numbers = pd.Series(to_array(y[:])).fillna(MISSING).to_numpy(int).clip(min=MISSING)
    return with_gaps(np.array(y.features.names, dtype=object), numbers)


def _is_dataset_column(values: Any) -> bool:
    return isinstance(values, Sequence) and hasattr(values, "features")


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def as_table(X: Any) -> pd.DataFrame | sparse.csr_matrix:
    """A pandas frame, or a matrix if `X` is sparse and too wide for one."""
    if is_frame(X):
        frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        if (names := frame.columns.map(str)).has_duplicates:
            raise InputError(f"More than one column is named {listing(names[names.duplicated()].unique())}.")
        return frame
    if is_one_column(X):
        return pd.DataFrame({"0": X})
    from sklearn.utils import check_array  # `raoloss predict` has frames alone, and starts without scikit-learn

    array = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    if sparse.issparse(array):
        if array.shape[1] > _MOST_DENSIFIED_COLUMNS:
            return sparse.csr_matrix(check_array(array, accept_sparse="csr", dtype=np.float32))
        array = array.toarray()
    if array.dtype.kind in "biu":
        array = array.astype(float)  # a matrix has no ID columns
    return pd.DataFrame(array, copy=False).rename(columns=str)


def is_one_column(X: Any) -> bool:
    """Whether it has one text, or one vector, a row. A list of vectors is a matrix."""
    is_flat = isinstance(X, pd.Series | list | np.ndarray) and getattr(X, "ndim", 1) == 1
    if not is_flat or not len(X):
        return False
    has_vectors = getattr(X, "dtype", None) == np.dtype(object) and any(isinstance(cell, _VECTORS) for cell in X)
    return has_vectors or pd.api.types.infer_dtype(X) == "string"


def unit_scale(matrix: sparse.csr_matrix) -> float:
    """The factor that gives the rows a mean squared length of 1, as text has."""
    total = float(np.square(matrix.data, dtype=float).sum())
    return (matrix.shape[0] / total) ** 0.5 if total else 1.0


def label_column(y: Any, n_rows: int, name: str = "y") -> np.ndarray:
    from sklearn.utils import column_or_1d

    if y is None:
        raise InputError("RobustClassifier requires y to be passed, but the target y is None")
    labels = to_array(plain_labels(y))
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise InputError(f"{name} has {len(labels)} entries, but X has {n_rows} rows")
    return labels


def encode_classes(labels: np.ndarray, n_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`n_rows` is needed only if `labels` are annotators' answers, and so not one a row."""
    classes, codes, n_rows = *encode(labels), n_rows or len(labels)
    if not len(classes):
        raise InputError("Input y contains NaN or nothing in every row: there is no label to learn from")
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("Input y contains infinity, which is no class")
    if classes.dtype.kind == "f" and (classes % 1).any() and len(classes) > min(20, len(labels) / 4):
        raise InputError(f"Unknown label type: y is continuous, with {len(classes)} values. A classifier needs classes")
    if len(classes) == 1:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two")
    if len(classes) > max(20, (codes >= 0).sum() / 2):
        raise InputError(f"y is nearly unique per row, with {len(classes):,} values, like an ID or a measurement")
    if len(classes) > MOST_CLASSES:
        raise InputError(f"y has {len(classes):,} classes; the limit is {MOST_CLASSES:,}")
    if len(classes) * n_rows > _MOST_PROBABILITIES:
        raise InputError(f"{n_rows:,} rows times {len(classes):,} classes is over the limit of {_MOST_PROBABILITIES:,}")
    return classes, codes


def row_weights(sample_weight: Any, labelled: np.ndarray) -> np.ndarray:
    """0 for a row that is not trained on, and otherwise 1 on average."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=float)
    if weights.ndim and weights.shape != labelled.shape:
        raise InputError(f"sample_weight must have shape {labelled.shape}, got {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative")
    weights = weights * labelled
    if np.count_nonzero(weights) < 2:
        raise InputError("sample_weight must be non-zero for at least two labelled rows; a zero weight drops its row")
    return (weights / weights[weights > 0].mean()).astype(np.float32)


def row_mask(mask: Any, n_rows: int, name: str) -> np.ndarray:
    values = np.zeros(n_rows, bool) if mask is None else to_array(mask)
    if values.shape != (n_rows,) or not np.isin(values, (0, 1)).all():
        raise InputError(f"{name} must be True or False for each of the {n_rows} rows, got shape {values.shape}")
    return values.astype(bool)


def group_keys(groups: Any, n_rows: int) -> dict[str, pd.Series]:
    """Each column of keys by its name."""
    if groups is None:
        return {}
    keys = as_table(groups) if is_frame(groups) else None
    if keys is None and np.ndim(groups) == 1:
        keys = pd.DataFrame({getattr(groups, "name", None) or "groups": to_array(groups)})
    if keys is None or len(keys) != n_rows:
        raise InputError(f"groups must have one entry for each of the {n_rows} rows, got shape {np.shape(groups)}")
    return {str(name): column for name, column in keys.items()}
