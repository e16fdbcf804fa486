"""Text as TF-IDF weights of word and character n-grams, in any script.

The weights are those of scikit-learn's `TfidfVectorizer`. Working on each distinct word and pair once is several times
as fast, and spares a prediction the import of scikit-learn.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

_CHARACTER_SIZES = (2, 3, 4)
# A word is whatever lies between spaces and punctuation: `\w` would cut Hindi and Thai at every vowel sign.
# Chinese and Japanese leave no spaces, so each of their characters is a word, and word pairs do the rest.
_SINGLES = r"!-/:-@\[-`{-~\u00a1-\u00bf\u060c\u061f\u0964\u2010-\u2bff\u3001-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
_WORD = re.compile(rf"[^\s{_SINGLES}]+|\S")


@dataclass(frozen=True)
class Terms:
    """The commonest terms that at least two rows share, with their inverse document frequencies."""

    names: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, counts: sparse.csr_matrix, names: np.ndarray, most: int) -> "Terms":
        rows = np.bincount(counts.indices, minlength=len(names))
        kept = np.argsort(-rows, kind="stable")[: min(most, int((rows > 1).sum()))]
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + rows[kept]))
        return cls(names[kept].tolist(), idf.astype(np.float32))

    def count(self, seen: "_Occurrences") -> sparse.csr_matrix:
        """How often each item has each of these terms."""
        codes = self._index.get_indexer(pd.Index(seen.names, dtype=object))[seen.codes]
        return _counts(seen.items[codes >= 0], codes[codes >= 0], (seen.n_items, len(self.names)))

    def weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        counts.sort_indices()  # so that a row's sums are the same whatever other rows come with it
        weights = (1 + np.log(counts.data)) * self.idf[counts.indices]
        sizes = np.diff(counts.indptr)
        lengths = np.sqrt(np.add.reduceat(np.square(weights), counts.indptr[:-1][sizes > 0], dtype=float))
        counts.data = weights / np.repeat(lengths.astype(np.float32), sizes[sizes > 0])
        return counts

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)


@dataclass(frozen=True)
class TextBlock:
    words: Terms
    characters: Terms

    @classmethod
    def fit(cls, texts: pd.Series, most_terms: int) -> "TextBlock":
        words = _words(texts)
        terms, grams = _with_pairs(words), _character_grams(words.names)
        return cls(
            Terms.fit(terms.counts(), terms.names, most_terms),
            Terms.fit(words.counts() @ grams.counts(), grams.names, most_terms),
        )

    def transform(self, texts: pd.Series) -> sparse.csr_matrix:
        """Rows of at most unit length."""
        words = _words(texts)
        terms = self.words.weigh(self.words.count(_with_pairs(words)))
        # Multiplied in the other order and turned back, each row comes out sorted, which costs less than a sort.
        grams = self.characters.count(_character_grams(words.names)).T.tocsr() @ words.counts().T.tocsr()
        return sparse.hstack([terms, self.characters.weigh(grams.T.tocsr())], format="csr") * np.float32(0.5**0.5)


@dataclass(frozen=True)
class _Occurrences:
    """Each place where an item (a text or a word) has a term."""

    items: np.ndarray
    codes: np.ndarray
    names: np.ndarray
    """The distinct terms, which the codes number."""
    n_items: int

    @classmethod
    def of(cls, terms_by_item: list[list[str]]) -> "_Occurrences":
        codes, names = pd.factorize(np.fromiter(chain.from_iterable(terms_by_item), object))
        sizes = np.fromiter(map(len, terms_by_item), np.intp)
        return cls(np.repeat(np.arange(len(sizes)), sizes), codes, names, len(sizes))

    def counts(self) -> sparse.csr_matrix:
        return _counts(self.items, self.codes, (self.n_items, len(self.names)))


def _counts(items: np.ndarray, codes: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(items), np.float32), (items, codes)), shape)


def _words(texts: pd.Series) -> _Occurrences:
    return _Occurrences.of(
        [_WORD.findall(unicodedata.normalize("NFKC", text).casefold()) for text in texts.fillna("").tolist()]
    )


def _with_pairs(words: _Occurrences) -> _Occurrences:
    starts, width = np.flatnonzero(words.items[:-1] == words.items[1:]), len(words.names)
    codes, pairs = pd.factorize(words.codes[starts] * width + words.codes[starts + 1])
    names = (words.names + " ")[pairs // width] + words.names[pairs % width]
    items = np.r_[words.items, words.items[starts]]
    return _Occurrences(items, np.r_[words.codes, width + codes], np.r_[words.names, names], words.n_items)


def _character_grams(words: np.ndarray) -> _Occurrences:
    return _Occurrences.of(
        [
            [padded[start : start + size] for size in _CHARACTER_SIZES for start in range(len(padded) - size + 1)]
            for padded in (f" {word} " for word in words)
        ]
    )
