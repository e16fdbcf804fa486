"""Text as scikit-learn's TF-IDF weights of word and character n-grams, in any script.

`TfidfVectorizer` would cut each word anew wherever it occurs. Here each distinct word and pair is handled once.
scikit-learn is imported late, so that `raoloss predict` starts without it for a table that has no text.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

# A word is whatever lies between spaces and punctuation: `\w` would cut Hindi and Thai at every vowel sign.
# Chinese and Japanese leave no spaces, so each of their characters is a word, and word pairs do the rest.
_SINGLES = r"!-/:-@\[-`{-~\u00a1-\u00bf\u060c\u061f\u0964\u2010-\u2bff\u3001-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
_WORD = re.compile(rf"[^\s{_SINGLES}]+|\S")

Counts = tuple[sparse.csr_matrix, np.ndarray]
"""How often each item has each term, and the terms."""


@dataclass(frozen=True)
class Terms:
    """The commonest terms that at least two rows share, with their inverse document frequencies."""

    names: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, counts: sparse.csr_matrix, names: np.ndarray, most: int) -> "Terms":
        from sklearn.feature_extraction.text import TfidfTransformer

        rows = np.bincount(counts.indices, minlength=len(names))
        kept = np.argsort(-rows, kind="stable")[: min(most, int((rows > 1).sum()))]
        idf = TfidfTransformer().fit(counts).idf_[kept] if len(kept) else np.zeros(0, np.float32)
        return cls(names[kept].tolist(), idf)

    def select(self, counts: sparse.csr_matrix, names: np.ndarray) -> sparse.csr_matrix:
        """`counts`, with a column for each of these terms."""
        columns = self._index.get_indexer(pd.Index(names, dtype=object))
        return counts @ _tally(np.flatnonzero(columns >= 0), columns[columns >= 0], len(names), len(self.names))

    def weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        from sklearn.feature_extraction.text import TfidfTransformer

        weights = TfidfTransformer(sublinear_tf=True)
        weights.idf_ = self.idf
        # The round trip sorts each row quickly, so that its sums are the same whatever other rows come with it.
        return weights.transform(counts.tocsc().tocsr(), copy=False) if counts.nnz else counts

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)


@dataclass(frozen=True)
class TextBlock:
    words: Terms
    characters: Terms

    @classmethod
    def fit(cls, texts: pd.Series, most_terms: int) -> "TextBlock":
        (words, distinct), terms = _words_and_pairs(texts)
        grams, names = _character_grams(distinct)
        return cls(Terms.fit(*terms, most_terms), Terms.fit(words @ grams, names, most_terms))

    def transform(self, texts: pd.Series) -> sparse.csr_matrix:
        """Rows of at most unit length."""
        (words, distinct), terms = _words_and_pairs(texts)
        grams = words @ self.characters.select(*_character_grams(distinct))
        parts = [self.words.weigh(self.words.select(*terms)), self.characters.weigh(grams)]
        return sparse.hstack(parts, format="csr") * np.float32(0.5**0.5)


def _words_and_pairs(texts: pd.Series) -> tuple[Counts, Counts]:
    """The counts of the words alone, and those of the words and their pairs."""
    found = [_WORD.findall(unicodedata.normalize("NFKC", text).casefold()) for text in texts.fillna("").tolist()]
    codes, distinct = pd.factorize(np.fromiter(chain.from_iterable(found), object))
    rows, width = np.repeat(np.arange(len(found)), np.fromiter(map(len, found), np.intp)), len(distinct)
    starts = np.flatnonzero(rows[:-1] == rows[1:])
    pair_codes, pairs = pd.factorize(codes[starts] * width + codes[starts + 1])
    words = _tally(rows, codes, len(found), width)
    both = sparse.hstack([words, _tally(rows[starts], pair_codes, len(found), len(pairs))], format="csr")
    return (words, distinct), (both, np.r_[distinct, (distinct + " ")[pairs // width] + distinct[pairs % width]])


def _character_grams(words: np.ndarray) -> Counts:
    from sklearn.feature_extraction.text import CountVectorizer

    if not len(words):
        return sparse.csr_matrix((0, 0), dtype=np.float32), words
    counter = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4), lowercase=False, dtype=np.float32)
    return counter.fit_transform(words), counter.get_feature_names_out()


def _tally(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)
