"""A table's columns as values, and its texts as words."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.features.schema import infer_schema

_ONE_A_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]"  # these scripts leave no spaces


def read_columns(frame: pd.DataFrame, kinds: Mapping[str, str], **notation: Any) -> dict[str, tuple[str, pd.Series]]:
    """Each column's kind and values, by name. One that is an ID, or whose notation is unclear, says nothing."""
    # A column that the model is not to learn from, such as who labelled a row, may still explain its errors.
    found, kinds = {}, {name: kind for name, kind in kinds.items() if kind != "ignored"}
    for name, cells in frame.rename(columns=str).reset_index(drop=True).items():
        if cells.dtype.kind == "f" and kinds.get(name, "number") == "number":
            found[name] = "number", cells.astype(float).replace([np.inf, -np.inf], np.nan)
            continue
        with suppress(InputError):
            asked = {name: kinds[name]} if name in kinds else {}
            schema = infer_schema(cells.to_frame(), column_types=asked, **notation)
            kind, values = schema.used[0].kind, schema.parse(cells.to_frame())[name]
            if kind == "category":  # parsing folds its case, and a rule should read as the data does
                spelled = pd.Series(as_text(cells).to_pandas())
                values = spelled.groupby(values).transform("first").str.strip()
            found[name] = kind, values
    return found


class Words(NamedTuple):
    """Every word of some texts, in order, in lower case and without punctuation."""

    rows: np.ndarray
    codes: np.ndarray
    """Positions in `names`."""
    names: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, texts: pd.Series) -> "Words":
        # Patterns are slow, so they see each distinct stretch between spaces once.
        pieces = pc.utf8_split_whitespace(pc.utf8_lower(pa.array(texts.fillna("").tolist(), pa.large_string())))
        distinct = pieces.flatten().dictionary_encode()
        spaced = pc.replace_substring_regex(distinct.dictionary, _ONE_A_WORD, r" \0 ")
        cut = pc.split_pattern_regex(spaced, r"[^\pL\pN\pM]+")
        words = cut.flatten().dictionary_encode()
        codes = pa.LargeListArray.from_arrays(cut.offsets, words.indices).take(distinct.indices)
        rows = pieces.value_parent_indices().to_numpy().astype(np.int32)[codes.value_parent_indices().to_numpy()]
        names, flat = words.dictionary.to_numpy(zero_copy_only=False), codes.flatten().to_numpy()
        is_word = (names != "")[flat]
        return cls(rows[is_word], flat[is_word], names, len(texts))

    def present(self) -> sparse.csr_matrix:
        return indicator(self.rows, self.codes, self.n_rows, len(self.names))


def indicator(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_matrix:
    """1 at each pair of `rows` and `columns`, however often it occurs."""
    return sparse.csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)
