"""Annotators' answers as numbers. They are called votes here, to tell them from a reviewer's answers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.labels.codes import MISSING

# With fewer rows that have several votes, simulated crowds looked far more accurate than they were.
ROWS_TO_CROSS_CHECK, SHARE_TO_CROSS_CHECK = 30, 0.1
_VOTES_OF_A_RULE = 5  # with fewer, a person may leave the other classes out by chance
_KAPPA_OF_A_RULE = 0.2  # a person who is stuck on one label agrees with the others only by chance


@dataclass(frozen=True, eq=False)
class Votes:
    """The first four have one entry a vote, sorted by row, annotator and label. No such triple occurs twice."""

    rows: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    """1, unless an annotator gave a row several labels, or the vote is a share of a soft label."""
    names: np.ndarray | None
    """Of the annotators. Soft labels have none."""
    n_rows: int

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        annotators: np.ndarray,
        labels: np.ndarray,
        names: np.ndarray,
        n_rows: int,
    ) -> "Votes":
        """From answers in any order. An annotator has one vote on a row, which their answers for it share."""
        answers = pd.DataFrame({"row": rows, "annotator": annotators, "label": labels})[labels != MISSING]
        counts = answers.groupby(["row", "annotator", "label"]).size()
        weights = counts / counts.groupby(["row", "annotator"]).transform("sum")
        row, annotator, label = (counts.index.get_level_values(level).to_numpy(np.int32) for level in range(3))
        return cls(row, annotator, label, weights.to_numpy(np.float32), names, n_rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, mask: np.ndarray) -> "Votes":
        rows, annotators, labels = self.rows[mask], self.annotators[mask], self.labels[mask]
        return Votes(rows, annotators, labels, self.weights[mask], self.names, self.n_rows)

    @property
    def n_annotators(self) -> int:
        return 1 if self.names is None else len(self.names)

    @cached_property
    def per_row(self) -> np.ndarray:
        """The number of votes that each row has."""
        return np.bincount(self.rows, self.weights, self.n_rows)

    @cached_property
    def has_several(self) -> np.ndarray:
        """The mask of the rows that several annotators have answered. A soft label counts as one answer."""
        return (self.per_row > 1.5) & (self.names is not None)

    @cached_property
    def by_narrow_rule(self) -> np.ndarray:
        """The mask of the votes whose annotator names one or two of the classes only, as a keyword rule does."""
        sizes, shares = np.bincount(self.annotators), np.bincount(self.labels) / len(self)
        annotators, labels = np.divmod(
            pd.unique(self.annotators.astype(np.int64) * len(shares) + self.labels), len(shares)
        )
        n_named, expected_for_others = np.bincount(annotators), sizes * (1 - np.bincount(annotators, shares[labels]))
        is_rule = (n_named <= 2) & (np.where(n_named == 1, sizes, expected_for_others) >= _VOTES_OF_A_RULE)
        is_narrow = is_rule[self.annotators]
        return is_narrow & (self._kappa_with(~is_narrow) > _KAPPA_OF_A_RULE)[self.annotators]

    def _kappa_with(self, others: np.ndarray) -> np.ndarray:
        """Each annotator's agreement beyond chance with the mask of `others` on the same rows. With none, it is 1."""
        cells = pd.factorize(self.rows.astype(np.int64) * (self.labels.max() + 1) + self.labels)[0]
        compared, agreed = (np.bincount(keys, others)[keys] for keys in (self.rows, cells))
        by_chance = compared * np.bincount(self.labels, others)[self.labels] / max(others.sum(), 1)
        gained, possible = (np.bincount(self.annotators, counts - by_chance) + 2 for counts in (agreed, compared))
        return gained / possible

    @cached_property
    def are_unanimous(self) -> np.ndarray:
        """The mask of the rows with no vote against the majority."""
        return np.bincount(self.rows, self.labels != self.majority[self.rows], self.n_rows) == 0

    @cached_property
    def are_cross_checked(self) -> bool:
        """Whether enough rows have several votes to judge the annotators by each other. Of few rows, half are."""
        answered = np.count_nonzero(self.per_row)
        needed = max(min(ROWS_TO_CROSS_CHECK, answered / 2), answered * SHARE_TO_CROSS_CHECK)
        return bool(self.has_several.sum() >= needed)

    def require_cross_checks(self) -> None:
        """Refuse annotators' votes that cannot be judged without a model."""
        if self.names is not None and not self.are_cross_checked:
            raise InputError(
                f"Too few items have answers from several annotators to tell who errs: {self.has_several.sum():,} of "
                f"{np.count_nonzero(self.per_row):,}. Get a second answer for {SHARE_TO_CROSS_CHECK:.0%} of the items, "
                f"and for at least {ROWS_TO_CROSS_CHECK}, or add features or a model's probabilities."
            )

    @cached_property
    def majority(self) -> np.ndarray:
        """Each row's commonest label, or MISSING.

        A tie goes to the annotators who agree most with the others, and then to the first annotator.
        """
        votes = pd.DataFrame({"row": self.rows, "label": self.labels, "weight": self.weights.astype(float)})
        agreeing = votes.groupby(["row", "label"])["weight"].transform("sum").to_numpy()
        others = self.per_row[self.rows] - self.weights
        agreed, compared = (np.bincount(self.annotators, counts) for counts in (agreeing - self.weights, others))
        votes["trust"] = ((agreed + 1) / (compared + 2))[self.annotators]
        tally = votes.groupby(["row", "label"], as_index=False, sort=False).sum().round(5)
        winners = tally.sort_values(["weight", "trust"], ascending=False, kind="stable").drop_duplicates("row")
        labels = np.full(self.n_rows, MISSING)
        labels[winners["row"]] = winners["label"]
        return labels

    def sum_by_row(self, table: np.ndarray) -> np.ndarray:
        """From (any, votes) to (any, rows)."""
        return np.array([np.bincount(self.rows, values, self.n_rows) for values in table], np.float32)

    def renumbered(self, codes: np.ndarray) -> "Votes":
        """With the class number `codes[label]` for each label."""
        return replace(self, labels=codes[self.labels].astype(np.int32))

    def of_row(self, row: int) -> slice:
        """Where the row's votes are."""
        return slice(*np.searchsorted(self.rows, np.array([row, row + 1], self.rows.dtype)).tolist())
