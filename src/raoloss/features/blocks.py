"""Numbers, categories and embeddings as model inputs. Each block is plain data, so that the model file can hold it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_QUANTILES = np.linspace(0, 1, 33)
_SOFT_LIMIT = 4.0
_MOST_CATEGORIES = 10_000


@dataclass(frozen=True)
class NumberBlock:
    """Standard scores with softened outliers, ranks, and a flag for gaps, which take the median."""

    median: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    quantiles: np.ndarray  # (columns, levels), or no rows if ranks are not used
    gappy: np.ndarray  # the columns whose gaps are flagged
    knee: float = 2.5  # softening starts beyond this score, so that a straight boundary stays straight

    @classmethod
    def fit(cls, by_source: list[list[np.ndarray]], ranks: bool) -> "NumberBlock":
        """Columns that come from one cell, as a vector's do, share a flag where their gaps are the same."""
        columns = [column for some in by_source for column in some]
        known = (column[~np.isnan(column)].astype(float) for column in columns)
        summaries = np.array([_summary(values if len(values) else np.zeros(1)) for values in known])
        mean, spread, quantiles = summaries[:, 0], summaries[:, 1], summaries[:, 2:]
        patterns = [
            (source, np.packbits(np.isnan(one)).tobytes()) for source, some in enumerate(by_source) for one in some
        ]
        has_gaps = np.array([np.isnan(column).any() for column in columns])
        gappy = np.flatnonzero(has_gaps & ~pd.Series(patterns).duplicated().to_numpy())
        return cls(quantiles[:, len(_QUANTILES) // 2], mean, spread, quantiles if ranks else quantiles[:0], gappy)

    def transform(self, columns: list[np.ndarray]) -> np.ndarray:
        width, ranked = len(columns), len(self.quantiles)
        out = np.empty((width + ranked + len(self.gappy), len(columns[0])), np.float32)
        for index, column in enumerate(columns):
            filled = np.where(np.isnan(column), self.median[index], column)
            # Clipped so that its square is finite.
            score = ((filled - self.mean[index]) / self.spread[index]).clip(-1e100, 1e100)
            plain = score.clip(-self.knee, self.knee)
            excess = score - plain
            out[index] = plain + excess / np.sqrt(1 + np.square(excess / (_SOFT_LIMIT - self.knee)))
            if ranked:
                out[width + index] = np.interp(filled, *self._rank_scores[index])
        out[: width + ranked] *= 0.5**0.5 if ranked else 1  # a column weighs the same with and without its rank
        for flag, index in enumerate(self.gappy):
            out[width + ranked + flag] = np.isnan(columns[index])
        return out.T

    @cached_property
    def _rank_scores(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [_rank_scores(quantiles) for quantiles in self.quantiles]


def _summary(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    # Clipped first, so that one wild cell (a typo, or 999999 for "unknown") does not flatten the rest.
    low, high = (ordered[round(level * (len(ordered) - 1))] for level in (0.005, 0.995))
    tame = values.clip(low, high) if low < high else values
    unit = np.abs(tame).max() or 1.0  # so that no square overflows
    mean, spread = (tame / unit).mean(), (tame / unit).std()
    return np.r_[mean * unit, spread * unit if spread > 1e-12 else np.inf, _quantiles(ordered)]


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """Each end lies between the two outermost values, since the least or greatest value may single out a person."""
    indices = _QUANTILES * (len(ordered) - 1)
    indices[0], indices[-1] = min(indices[1], 0.5), max(indices[-2], indices[-1] - 0.5)
    return np.interp(indices, np.arange(len(ordered)), ordered)


def _rank_scores(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots, and the share of training values below each, with ties at their middle, scaled to unit variance."""
    knots, which = np.unique(quantiles, return_inverse=True)
    return knots, (np.bincount(which, _QUANTILES) / np.bincount(which) - 0.5) * 12**0.5


@dataclass(frozen=True)
class CategoryBlock:
    """One-hot codes. A gap is a category of its own; a new or unique category is all zeros."""

    categories: list[str]

    @classmethod
    def fit(cls, column: pd.Series) -> "CategoryBlock":
        counts = column.fillna("").value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return cls(counts.index[counts > 1][:_MOST_CATEGORIES].tolist())

    def transform(self, column: pd.Series) -> sparse.csr_matrix:
        which, distinct = pd.factorize(column)  # a gap is −1, and so takes the last place below
        codes = np.array([self._codes.get(name, -1) for name in [*distinct.tolist(), ""]])[which]
        known = codes >= 0
        ones, ends = np.ones(known.sum(), np.float32), np.r_[0, known.cumsum()]
        return sparse.csr_matrix((ones, codes[known], ends), shape=(len(column), len(self.categories)))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.categories)}


@dataclass(frozen=True)
class EmbeddingBlock:
    """One column's pretrained vectors, centred. One scale serves them all, which keeps the encoder's distances."""

    encoder: dict[str, Any]  # its pin
    prompt: str
    centre: np.ndarray
    spread: float

    @classmethod
    def fit(cls, encoder: dict[str, Any], prompt: str, vectors: np.ndarray) -> "EmbeddingBlock":
        centre = vectors.mean(axis=0, dtype=float).astype(np.float32)
        return cls(encoder, prompt, centre, float((vectors - centre).std(dtype=float)) or 1.0)

    def transform(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) / np.float32(self.spread)


def date_columns(dates: pd.Series) -> list[np.ndarray]:
    """The day number, and the place in the year, the week and the day as points on circles."""
    days = dates.to_numpy("datetime64[s]").astype(np.int64) / 86_400
    days[dates.isna().to_numpy()] = np.nan
    turns = [2 * np.pi * (days / period % 1) for period in (365.2425, 7, 1)]
    return [days, *(wave(turn) for turn in turns for wave in (np.sin, np.cos))]
