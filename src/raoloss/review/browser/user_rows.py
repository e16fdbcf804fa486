"""The rows that a user has in memory, in whatever form, as a table and pictures."""

import hashlib
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.review.browser.pictures import Source, of_memory
from raoloss.tables.identity.records import Records

_ITEMS_COMPARED = 200  # reading every image would take minutes


class UserRows(NamedTuple):
    frame: pd.DataFrame
    kinds: dict[str, str]
    pictures: list[Source]
    digest: bytes
    """Of the cells, and of some of the pictures."""


def read_user_rows(X: Any, n_rows: int) -> UserRows:
    if X is not None and not hasattr(X, "__getitem__"):
        raise InputError(f"X must give its rows by position, as a data set does and a {type(X).__name__} does not.")
    if X is not None and (length := X.shape[0] if hasattr(X, "shape") else len(X)) != n_rows:
        raise InputError(f"X has {length:,} rows, but the audit has {n_rows:,}")
    frame, sources, digest = pd.DataFrame(index=range(n_rows)), list[Source](), b""
    if sparse.issparse(X):
        digest = (X @ np.cos(np.arange(X.shape[1]))).tobytes()
    elif isinstance(X, pd.DataFrame | pd.Series) or (isinstance(X, np.ndarray) and X.ndim == 2):
        frame = pd.DataFrame(X)
    elif hasattr(X, "collect_schema"):  # Polars
        frame = X.to_pandas()
    elif X is not None and (names := [name for name, part in _parts(X[0]).items() if _is_picture(part)]):
        sources = [partial(_picture, X, name) for name in names]
        digest = _digest_of(sources, n_rows)
    elif X is not None:
        frame = pd.DataFrame([_parts(X[row]) for row in range(n_rows)])
    index, frame = frame.index.map(str), frame.rename(columns=str).reset_index(drop=True)
    kinds = {name: kind for name in frame if (kind := _kind_of(frame[name]))}
    digest += Records(frame).keys.tobytes()
    return UserRows(frame if "index" in frame else frame.assign(index=index), kinds, sources, digest)


def _parts(item: Any) -> dict[str, Any]:
    """A data set's item is the input, a tuple that starts with it, or a dict."""
    item = item[0] if isinstance(item, tuple) else item
    parts = item if isinstance(item, Mapping) else {"input": item}
    return {name: _without_torch(part) for name, part in parts.items() if name not in ("label", "labels")}


def _without_torch(part: Any) -> Any:
    if not hasattr(part, "detach"):
        return part
    return (part.float() if part.is_floating_point() else part).numpy(force=True)  # NumPy has no bfloat16


def _picture(X: Any, name: str, row: int, side: int) -> Image.Image:
    return of_memory(_parts(X[row])[name])


def _is_picture(part: Any) -> bool:
    return isinstance(part, Image.Image) or (isinstance(part, np.ndarray) and part.ndim in (2, 3))


def _digest_of(sources: list[Source], n_rows: int) -> bytes:
    def read() -> bytes:
        rows = np.linspace(0, n_rows - 1, min(n_rows, _ITEMS_COMPARED)).astype(int).tolist()
        return b"".join(hashlib.sha256(source(row, 0).tobytes()).digest() for source in sources for row in rows)

    if (digest := read()) == read():
        return digest
    warnings.warn(
        "The images change each time that they are read, so only their labels tell this data from other data. "
        "Pass the data set without its random augmentation.",
        stacklevel=5,
    )
    return b""


def _kind_of(column: pd.Series) -> str | None:
    some = as_text(column.head(20)).drop_null().to_pylist() if column.dtype.kind == "O" else []
    if some and all(Path(cell).suffix.lower() in Image.registered_extensions() for cell in some):
        return "image"
    return "text" if some and np.mean([cell.count(" ") for cell in some]) >= 3 else None
