"""Which rows of a large file are held: a sample to learn from, and then an excerpt to review."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raoloss.audit.census import Excerpt
from raoloss.cells.text import as_text, computable
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.tables import LabelOptions, limits
from raoloss.tables.label_cells import plain_labels
from raoloss.tables.parquet import ParquetFile
from raoloss.tables.records import place_draws

SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 50_000_000
_ROWS_OF_A_RARE_LABEL = 40
# The rows of an excerpt. The random ones far outnumber the checks that anyone will answer.
SUSPECTS, RANDOM_ROWS = 20_000, 30_000


@dataclass(frozen=True, eq=False)
class Sample:
    spellings: np.ndarray
    """For each row of the file, a number for its label as it is written, or −1 if it has none."""
    drawn: np.ndarray
    """The places of labelled rows drawn at random, in the order of the review's random checks."""
    places: np.ndarray
    """Those, and a few rows of each label, however rare."""

    @classmethod
    def of(cls, table: ParquetFile, label: str, options: LabelOptions) -> "Sample":
        spellings = _spellings(table, label, options)
        labelled = np.flatnonzero(spellings >= 0)
        if not len(labelled):
            raise InputError(f"The label column {label!r} is empty.")
        order = labelled[np.argsort(place_draws(labelled))]
        drawn = order[: min(SAMPLE_ROWS, _SAMPLE_CELLS // len(table.columns))].copy()
        return cls(spellings, drawn, np.union1d(drawn, _first_of_each(order, spellings, _ROWS_OF_A_RARE_LABEL)))


def choose_excerpt(sample: Sample, error: np.ndarray, strata: np.ndarray, wanted: np.ndarray) -> Excerpt:
    """The most suspect rows, the head of the random order, and the `wanted` places.

    `error` and `strata` have an entry for each row of the file. The rows that are left out are shared among the random
    rows of their stratum, so that any count which the strata settle is exact.
    """
    n_suspects = min(SUSPECTS, len(sample.drawn))
    suspects = np.argpartition(-np.nan_to_num(error, nan=-1), n_suspects - 1)[:n_suspects]
    stand_ins = np.setdiff1d(sample.drawn[:RANDOM_ROWS], suspects)
    is_held = np.zeros(len(error), bool)
    is_held[np.concatenate([suspects, stand_ins, wanted])] = True
    lacking = np.flatnonzero(~is_held & ~np.isin(strata, strata[stand_ins], kind="table"))
    stand_ins = np.r_[stand_ins, _first_of_each(lacking[np.argsort(place_draws(lacking))], strata, 1)]
    is_held[stand_ins] = True

    own, places = strata[stand_ins], np.flatnonzero(is_held)
    each, odd = np.divmod(np.bincount(strata[~is_held], minlength=strata.max() + 1)[own], np.bincount(own)[own])
    stands_for = np.zeros(len(places), np.int64)
    stands_for[np.searchsorted(places, stand_ins)] = each + (pd.Series(own).groupby(own).cumcount() < odd)
    return Excerpt(places, stands_for)


def _spellings(table: ParquetFile, label: str, options: LabelOptions) -> np.ndarray:
    numbers: dict[str, int] = {}
    spellings = np.empty(table.n_rows, np.int16)
    for part in table.parts([label]):
        texts = as_text(computable(plain_labels(part[label]))).fill_null("").dictionary_encode()
        limits.check(len({*numbers, *texts.dictionary.to_pylist()}), MOST_CLASSES, f"different labels in {label!r}")
        codes = [
            numbers.setdefault(text, len(numbers)) if text.strip() and not options.is_missing(text.strip()) else -1
            for text in texts.dictionary.to_pylist()
        ]
        spellings[part.index] = np.array(codes)[texts.indices.to_numpy()]
    return spellings


def _first_of_each(order: np.ndarray, kinds: np.ndarray, count: int) -> np.ndarray:
    return pd.Series(order).groupby(kinds[order], sort=False).head(count).to_numpy()
