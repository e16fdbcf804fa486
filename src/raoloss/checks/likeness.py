"""Which rows are alike. Split across folds, one would vouch for the other's label, right or wrong.

Likeness joins folds and feeds reports. It never carries an answer or a correction from one row to another.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raoloss.cells.images import open_image
from raoloss.cells.text import as_text
from raoloss.features.schema import Schema

# With more rows than this for each distinct one, equal rows are a coincidence of few possible values.
_MOST_COPIES = 10
_FEWEST_DISTINCT_ROWS = 10
_ROWS_PER_CATEGORY = 5  # distinct ones, so that holding one out never hides a category


def alike_in_table(table: pd.DataFrame, schema: Schema) -> np.ndarray:
    """A number for each parsed row. Rows share one if they have the same texts and images or, lacking those, cells."""
    kinds = {column.name: column.kind for column in schema.used}
    contents = {name: _content(table[name], kind) for name, kind in kinds.items() if kind in ("text", "image")}
    keys = table[list(kinds)].assign(**contents)
    # A record that is exported or sent again gets a new date.
    undated = keys[[name for name, kind in kinds.items() if kind != "date"] or list(kinds)]
    numbers = _numbered(undated)
    if contents:
        by_content, is_empty = _numbered(keys[list(contents)]), keys[list(contents)].isna().all(axis=1).to_numpy()
        if _are_rare(by_content[~is_empty]):  # or else they are stock phrases, which serve as categories
            return _split_large_sets(np.where(is_empty, numbers + len(table), by_content))
    categories = [name for name, kind in kinds.items() if kind == "category"]
    levels = max((table[name].nunique() for name in categories), default=0)
    others = undated.drop(columns=categories)
    is_varied = numbers.max() >= _ROWS_PER_CATEGORY * levels or (others.shape[1] and _are_rare(_numbered(others)))
    return _split_large_sets(numbers) if is_varied and _are_rare(numbers) else np.arange(len(table))


def alike_in_matrix(matrix: sparse.csr_matrix) -> np.ndarray:
    """A number for each row, which equal rows share."""
    numbers = pd.factorize(matrix.sorted_indices() @ np.random.default_rng(0).standard_normal(matrix.shape[1]))[0]
    return _split_large_sets(numbers) if _are_rare(numbers) else np.arange(len(numbers))


def join_by_keys(groups: np.ndarray, keys: Sequence[pd.Series]) -> np.ndarray:
    """Join the `groups` whose rows share a value of any of `keys`. An empty key joins nothing."""
    n_rows = len(groups)
    for key in keys:
        codes = key_codes(key)
        rows, size = np.flatnonzero(codes >= 0), n_rows + codes.max() + 1
        links = sparse.coo_matrix((np.ones(len(rows), bool), (groups[rows], n_rows + codes[rows])), (size, size))
        joined = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
        alone = pd.factorize(np.where(codes >= 0, codes, -1 - groups))[0]
        # A stock phrase that every customer writes would chain them all together. Then the key alone decides.
        is_chained = np.bincount(joined).max() > max(n_rows / 4, 2 * np.bincount(alone).max())
        groups = alone if is_chained else joined
    return groups


def key_codes(key: pd.Series) -> np.ndarray:
    """A number for each value, whatever its case and outer spaces; −1 for an empty one."""
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(key)))
    return pc.if_else(pc.equal(texts, ""), None, texts).dictionary_encode().indices.fill_null(-1).to_numpy()


def _content(column: pd.Series, kind: str) -> pd.Series:
    """A text without case, spacing and punctuation, or a digest of an image's pixels."""
    if kind == "image":
        return column.map({path: _pixel_digest(path) for path in column.dropna().unique()})
    texts = pc.utf8_lower(pa.array(column, pa.large_string(), from_pandas=True))
    plain = pc.replace_substring_regex(texts, r"[\p{P}\p{Z}\p{C}]+", "")
    return pd.Series(pc.if_else(pc.equal(plain, ""), texts, plain).to_numpy(zero_copy_only=False), column.index)


def _pixel_digest(path: str) -> str:
    return hashlib.sha256(open_image(path, at_least=64).tobytes()).hexdigest()


def _numbered(keys: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(keys, index=False).to_numpy())[0]


def _are_rare(numbers: np.ndarray) -> bool:
    """Whether equal rows are few enough to be more than a coincidence."""
    sizes = np.bincount(numbers)
    sizes = sizes[(sizes > 0) & (sizes <= _largest_set(numbers))]
    return len(sizes) >= max(_FEWEST_DISTINCT_ROWS, sizes.sum() / _MOST_COPIES)


def _largest_set(numbers: np.ndarray) -> float:
    return max(_MOST_COPIES, len(numbers) / 10)


def _split_large_sets(numbers: np.ndarray) -> np.ndarray:
    """A row that makes up a tenth of the data is a common value, and would be half of its fold."""
    is_common = np.bincount(numbers)[numbers] > _largest_set(numbers)
    return pd.factorize(np.where(is_common, -1 - np.arange(len(numbers)), numbers))[0]
