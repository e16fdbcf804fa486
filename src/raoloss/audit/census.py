"""Counting over a whole file, of which an audit may hold only an excerpt."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Excerpt:
    """How some rows of a file stand for all of it. Both arrays have the shape (rows,)."""

    places: np.ndarray
    """Where each row is in the file, counted from 0 and in ascending order."""
    stands_for: np.ndarray
    """How many of the rows that were left out are taken to be like it."""

    @property
    def n_rows(self) -> int:
        """Of the file."""
        return len(self.places) + int(self.stands_for.sum())


@dataclass(frozen=True, eq=False)
class Census:
    """The fields of a `LabelAudit` that have an entry for each row, where an entry may count for several rows."""

    given_label: np.ndarray
    suggested_label: np.ndarray
    error_probability: np.ndarray
    flagged: np.ndarray
    hard: np.ndarray
    verified: np.ndarray
    weights: np.ndarray

    def joined(self, other: "Census") -> "Census":
        return Census(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def count(self, mask: np.ndarray | bool = True) -> int:
        return int(np.sum(self.weights, where=mask))

    @property
    def unlabelled(self) -> np.ndarray:
        return np.isnan(self.error_probability)

    @property
    def unverified(self) -> np.ndarray:
        """The labels that nobody has checked."""
        return ~self.unlabelled & ~self.verified
