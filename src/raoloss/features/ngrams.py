"""Text as TF-IDF weights of word and character n-grams, in any script."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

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
    def fit(cls, counts: sparse.csr_matrix, names: list[str], most: int) -> "Terms":
        rows = np.bincount(counts.indices, minlength=len(names))
        kept = np.argsort(-rows, kind="stable")[: min(most, int((rows > 1).sum()))]
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + rows[kept]))
        return cls([names[index] for index in kept], idf.astype(np.float32))

    def weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        counts.sort_indices()  # so that a row's sums are the same whatever other rows come with it
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts) if min(counts.shape) else counts


@dataclass(frozen=True)
class TextBlock:
    words: Terms
    characters: Terms

    @classmethod
    def fit(cls, texts: pd.Series, most_terms: int) -> "TextBlock":
        rows = _split(texts)
        return cls(
            Terms.fit(*_count(rows, _words_and_pairs), most_terms), Terms.fit(*_count_characters(rows), most_terms)
        )

    def transform(self, texts: pd.Series) -> sparse.csr_matrix:
        """Rows of at most unit length."""
        rows = _split(texts)
        words = self.words.weigh(_count(rows, _words_and_pairs, self.words.names)[0])
        characters = self.characters.weigh(_count_characters(rows, self.characters.names)[0])
        return sparse.hstack([words, characters], format="csr") * np.float32(0.5**0.5)


def _split(texts: pd.Series) -> list[list[str]]:
    return [_WORD.findall(unicodedata.normalize("NFKC", text).casefold()) for text in texts.fillna("")]


def _words_and_pairs(words: list[str]) -> list[str]:
    return words + [f"{first} {second}" for first, second in pairwise(words)]


def _character_grams(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + size] for size in _CHARACTER_SIZES for start in range(len(padded) - size + 1)]


def _count_characters(rows: list[list[str]], known: list[str] | None = None) -> tuple[sparse.csr_matrix, list[str]]:
    """Each distinct word is cut into n-grams once."""
    words_by_row, words = _count(rows, list)
    grams_by_word, grams = _count(words, _character_grams, known)
    return words_by_row @ grams_by_word, grams


def _count(
    items: Iterable, terms_of: Callable[..., list[str]], known: list[str] | None = None
) -> tuple[sparse.csr_matrix, list[str]]:
    """How often each item has each term, among the `known` terms or else all of them."""
    number = {term: index for index, term in enumerate(known or ())}
    columns: list[int] = []
    ends = [0]
    for item in items:
        if known is None:
            columns += [number.setdefault(term, len(number)) for term in terms_of(item)]
        else:
            columns += [number[term] for term in terms_of(item) if term in number]
        ends.append(len(columns))
    counts = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, ends), shape=(len(ends) - 1, len(number)))
    counts.sum_duplicates()
    return counts, list(number)
