"""The short rules that one column offers: a category, a word, a range of numbers, or a period."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import rel_entr

from raoloss.insight.columns import Words, indicator

_BINS = 64  # a range begins and ends at one of these quantiles
_BINS_POOLED = 8
_LONGEST_NAME = 60


@dataclass(frozen=True, eq=False)
class Facet:
    """A rule for each level of a column: each of its categories, or each of its words."""

    name: str
    kind: str
    matrix: sparse.csr_matrix
    """1 where a row has a level: (rows, levels)."""
    levels: np.ndarray

    @property
    def coarse(self) -> sparse.csr_matrix:
        """`matrix`, with levels that are large enough to learn from."""
        return self.matrix

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sums of `values` (rows, k) over the rows of each rule: (rules, k)."""
        return self.matrix.T @ values

    def mask(self, rule: int) -> np.ndarray:
        return self.matrix @ (np.arange(len(self.levels)) == rule) > 0

    def text(self, rule: int) -> str:
        level = self.levels[rule]
        verb = "contains" if self.kind == "text" else "is"
        return f"{self.name} is empty" if pd.isna(level) else f"{self.name} {verb} {quoted(level)}"


class Ranges(Facet):
    """A rule for each run of bins, and a last one for the empty cells. `levels` has each bin's least and greatest."""

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        n_bins = len(self.levels) - 1
        first, last = np.triu_indices(n_bins)
        return np.r_[first, n_bins], np.r_[last, n_bins]

    @property
    def coarse(self) -> sparse.csr_matrix:
        bins, n_bins = self.matrix.indices, len(self.levels) - 1
        pooled = np.where(bins == n_bins, _BINS_POOLED, bins * _BINS_POOLED // max(n_bins, 1))
        return indicator(np.arange(len(bins)), pooled, len(bins), _BINS_POOLED + 1)

    def totals(self, values: np.ndarray) -> np.ndarray:
        by_bin, (first, last) = self.matrix.T @ values, self._ends
        running = by_bin.cumsum(axis=0)
        return running[last] - (running - by_bin)[first]

    def mask(self, rule: int) -> np.ndarray:
        return (self._ends[0][rule] <= self.matrix.indices) & (self.matrix.indices <= self._ends[1][rule])

    def text(self, rule: int) -> str:
        first, last, gaps = self._ends[0][rule], self._ends[1][rule], len(self.levels) - 1
        if first == gaps:
            return f"{self.name} is empty"
        low, high = self._spelled(self.levels[first, 0]), self._spelled(self.levels[last, 1])
        below, above = ("earlier", "later") if self.kind == "date" else ("less", "more")
        ends = f"{high} or {below}" if first == 0 else f"{low} or {above}" if last == gaps - 1 else f"{low} to {high}"
        return f"{self.name} is {low if low == high else ends}"

    def _spelled(self, value: float) -> str:
        if self.kind == "date":
            return str(np.datetime64(int(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.5g}"


def facet_of(name: str, kind: str, values: pd.Series) -> Facet:
    """For a parsed column of any kind but images and vectors."""
    rows = np.arange(len(values))
    if kind == "text":
        words = Words.of(values)
        return Facet(name, kind, words.present(), words.names)
    if kind not in ("number", "date"):
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        return Facet(name, kind, indicator(rows, codes, len(rows), len(levels)), np.asarray(levels))
    is_filled = values.notna().to_numpy()
    numbers = values.to_numpy("datetime64[s]").astype(np.int64) if kind == "date" else values.to_numpy()
    ordered = np.sort(numbers[is_filled])
    lows = np.unique(ordered[np.arange(_BINS) * len(ordered) // _BINS] if len(ordered) else ordered)
    highs = np.r_[ordered[np.searchsorted(ordered, lows[1:]) - 1], ordered[-1:]]
    bins = np.where(is_filled, np.searchsorted(lows, numbers, "right") - 1, len(lows))
    levels = np.c_[np.r_[lows, np.nan], np.r_[highs, np.nan]]
    return Ranges(name, kind, indicator(rows, bins, len(rows), len(levels)), levels)


def quoted(cell: object) -> str:
    """On one line and short, whatever the cell holds."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in str(cell)).split())
    return f'"{text[:_LONGEST_NAME]}{"…" * (len(text) > _LONGEST_NAME)}"'


def surprise(n_rows: Any, share: Any, expected: Any) -> np.ndarray:
    """At most exp(−surprise) is the chance of so high a `share` among `n_rows` (Chernoff's bound)."""
    share, expected = np.clip(share, 0, 1), np.clip(expected, 1e-3, 1 - 1e-3)
    return n_rows * (share > expected) * (rel_entr(share, expected) + rel_entr(1 - share, 1 - expected))
