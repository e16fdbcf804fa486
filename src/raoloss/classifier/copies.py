"""Find the rows that are not independent. Split across folds, one would vouch for the other's label, right or wrong."""

import hashlib
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raoloss.audit.evidence import Grouping
from raoloss.cells.images import open_image
from raoloss.cells.text import as_text
from raoloss.features.schema import Schema

# With more rows than this for each distinct one, equal rows are a coincidence of few possible values.
_MOST_COPIES = 10
_ROWS_PER_CATEGORY = 5  # distinct ones, so that holding one out never hides a category
_FEWEST_DISTINCT_ROWS = 10
_SURELY_NO_COINCIDENCE = 50_000  # distinct rows, which is more than a column has categories
_SAMPLE = 20_000


def copies_in_table(table: pd.DataFrame, schema: Schema) -> Grouping:
    """Parsed rows share a group if they could vouch for each other, and are copies if they are one record."""
    kinds = {column.name: column.kind for column in schema.used}
    contents = {name: _content(table[name], kind) for name, kind in kinds.items() if kind in ("text", "image")}
    keys = table.assign(**contents)
    undated = keys.drop(columns=[name for name, kind in kinds.items() if kind == "date"])
    if 0 < undated.shape[1] < keys.shape[1] and _equal_by_chance(undated, contents) < 1:
        keys = undated  # a record that is exported or sent again gets a new date
    whole = _numbered(keys)
    if contents:
        by_content, empty = _numbered(keys[list(contents)]), keys[list(contents)].isna().all(axis=1).to_numpy()
        are_stock_phrases = not _are_rare(by_content[~empty])
        groups = _without_crowds(np.where(empty | are_stock_phrases, whole + len(table), by_content))
        copies = np.where(empty | (np.bincount(groups)[groups] == 1), -1 - np.arange(len(table)), whole)
        return Grouping(pd.factorize(copies)[0], groups)
    if whole.max() + 1 == len(table):
        return Grouping.none(len(table))
    categories = [name for name, kind in kinds.items() if kind == "category"]
    levels = max((table[name].nunique() for name in categories), default=0)
    measurements = keys.drop(columns=categories)
    is_telling = _are_rare(whole) and (
        whole.max() >= _ROWS_PER_CATEGORY * levels or (measurements.shape[1] > 0 and _are_rare(_numbered(measurements)))
    )
    if not is_telling:
        return Grouping.none(len(table))
    groups = _without_crowds(whole)
    return Grouping(groups if _equal_by_chance(keys, contents) < 1 else np.arange(len(table)), groups)


def row_digests(table: pd.DataFrame, schema: Schema) -> np.ndarray:
    """(ways, rows), for some parsed rows: equal where they could vouch for each other, the loosest way first."""
    kinds = {column.name: column.kind for column in schema.used}
    contents = {name: _content(table[name], kind) for name, kind in kinds.items() if kind in ("text", "image")}
    keys, undated = table.assign(**contents), [name for name, kind in kinds.items() if kind != "date"]
    ways = filter(None, dict.fromkeys([tuple(contents), tuple(undated), tuple(kinds)]))
    return np.array([pd.util.hash_pandas_object(keys[list(names)], index=False) for names in ways])


def copies_by_digest(digests: np.ndarray) -> np.ndarray:
    """A number for each row, by the loosest way of `row_digests` in which equal rows are no coincidence."""
    for way in digests:
        numbers = pd.factorize(way)[0]
        if numbers.max() >= min(len(numbers) / _MOST_COPIES, _SURELY_NO_COINCIDENCE):
            return _without_crowds(numbers)
    return np.arange(digests.shape[1])


def _equal_by_chance(keys: pd.DataFrame, contents: Collection[str]) -> float:
    """The pairs of equal rows to expect if the columns were independent. Texts and images do not agree by chance."""
    if contents:
        return 0.0
    sample = keys.iloc[:: 1 + len(keys) // _SAMPLE]
    ties = [np.square(column.value_counts(normalize=True, dropna=False)).sum() for _, column in sample.items()]
    return float(len(keys) ** 2 / 2 * np.prod(ties))


def copies_in_matrix(matrix: sparse.csr_matrix) -> Grouping:
    projected = matrix.sorted_indices() @ np.random.default_rng(0).standard_normal(matrix.shape[1])
    copies = pd.factorize(projected)[0]
    return Grouping(*[_without_crowds(copies)] * 2) if _are_rare(copies) else Grouping.none(len(copies))


def group_rows(equal: Grouping, keys: Sequence[pd.Series]) -> Grouping:
    """Join the rows that are `equal`, or that share a value of any of `keys`. An empty key joins nothing."""
    copies, groups = equal.copies, equal.groups
    for key in keys:
        codes = key_codes(key)
        rows = np.flatnonzero(codes >= 0)
        size = len(copies) + codes.max() + 1
        links = sparse.coo_matrix((np.ones(len(rows), bool), (groups[rows], len(copies) + codes[rows])), (size, size))
        joined = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
        alone = pd.factorize(np.where(codes >= 0, codes, -1 - groups))[0]
        # A stock phrase that every customer writes would chain them all together. Then the key alone decides.
        chained = np.bincount(joined).max() > max(len(joined) / 4, 2 * np.bincount(alone).max())
        groups = alone if chained else joined
    return Grouping(copies, groups)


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
    sizes = np.bincount(numbers)
    sizes = sizes[(sizes > 0) & (sizes <= _largest_set(numbers))]
    return len(sizes) >= max(_FEWEST_DISTINCT_ROWS, sizes.sum() / _MOST_COPIES)


def _largest_set(numbers: np.ndarray) -> float:
    return max(_MOST_COPIES, len(numbers) / 10)


def _without_crowds(numbers: np.ndarray) -> np.ndarray:
    """A row that makes up a tenth of the data is a common value, and would be half of its fold."""
    sizes = np.bincount(numbers)
    crowded = sizes[numbers] > _largest_set(numbers)
    if np.count_nonzero(sizes) < _FEWEST_DISTINCT_ROWS:
        return np.arange(len(numbers))
    return pd.factorize(np.where(crowded, -1 - np.arange(len(numbers)), numbers))[0]
