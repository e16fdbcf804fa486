"""What a model that did not train on a row says of its true class."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raoloss.audit.seeds import own_rng
from raoloss.labels.codes import MISSING
from raoloss.labels.votes import Votes

_SHORTLIST = 20
_CELLS_PER_CHUNK = 2**21


@dataclass(frozen=True, eq=False)
class Scores:
    """Out-of-fold scores of each row's likeliest classes. The others are lumped, so 1,000 classes cost as 20 do.

    The shortlist's last place is for the given label, in case it is not among them. The other places never depend on
    the label, not even by rounding: rows are ranked by them to estimate the noise.
    """

    labels: np.ndarray  # (rows,); as given, or MISSING
    classes: np.ndarray  # (shortlist, rows)
    log_odds: np.ndarray  # (shortlist, rows); log-probabilities, less the row's highest
    tail: np.ndarray  # (rows,); the classes left out weigh as much as this many of the least likely one kept
    n_classes: int

    @classmethod
    def from_probabilities(
        cls, probabilities: np.ndarray, labels: np.ndarray, floor: float = 1e-12, factors: np.ndarray | float = 1.0
    ) -> "Scores":
        """`probabilities` (rows, classes) are multiplied by each class's factor, and `floor` is added."""
        n_rows, n_classes = probabilities.shape
        size = min(_SHORTLIST, n_classes)
        classes = np.tile(labels.clip(0).astype(np.int32), (size + 1, 1))
        kept, totals = np.empty(classes.shape, np.float32), np.empty(n_rows, np.float32)
        step = max(1, _CELLS_PER_CHUNK // n_classes)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            chunk = np.multiply(probabilities[rows], factors, dtype=np.float32)
            chunk /= chunk.sum(axis=1, keepdims=True)
            chunk += floor
            classes[:-1, rows] = np.argpartition(chunk, -size, axis=1)[:, -size:].T
            kept[:, rows], totals[rows] = np.take_along_axis(chunk.T, classes[:, rows], axis=0), chunk.sum(axis=1)
        kept[-1, (classes[:-1] == labels).any(axis=0) | (labels == MISSING)] = 0
        tail = ((totals - kept.sum(axis=0)) / kept[:-1].min(axis=0)).clip(0, n_classes - size)
        with np.errstate(divide="ignore"):
            return cls(labels, classes, np.log(kept / kept.max(axis=0)), tail, n_classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Scores":
        classes, log_odds = self.classes.take(rows, 1), self.log_odds.take(rows, 1)
        return Scores(self.labels[rows], classes, log_odds, self.tail[rows], self.n_classes)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.likeliest(self.log_odds[:-1])

    @cached_property
    def is_given(self) -> np.ndarray:
        """The place of each row's label in its shortlist, as a mask."""
        return (self.classes == self.labels) & np.isfinite(self.log_odds)

    @cached_property
    def label_counts(self) -> np.ndarray:
        return np.bincount(self.labels[self.labels != MISSING], minlength=self.n_classes)

    def prior(self, inverse_temperature: float = 1.0) -> np.ndarray:
        """P(true class | features), over the shortlist."""
        odds = np.exp(np.float32(inverse_temperature) * self.log_odds)
        return odds / (odds.sum(axis=0) + self.tail * odds[:-1].min(axis=0))

    def trusted(self, prior: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """`prior`, mixed in each row with the classes' sizes in as far as the model is not to be trusted there."""
        sizes = (self.label_counts + 1).astype(np.float32)[self.classes] * np.isfinite(self.log_odds)
        return trust * prior + (1 - trust) * sizes / sizes.sum(axis=0)

    def vote_counts(self, votes: Votes) -> np.ndarray:
        """The votes for each class of each row's shortlist."""
        is_voted = (self.classes[:, votes.rows] == votes.labels) & np.isfinite(self.log_odds)[:, votes.rows]
        return votes.sum_by_row(is_voted * votes.weights)

    def likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class with the highest of `probabilities`, which are over the shortlist."""
        return np.take_along_axis(self.classes, probabilities.argmax(axis=0)[None], axis=0)[0]

    def draw(self, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A class for each row, drawn with these `probabilities` over the shortlist."""
        return self.likeliest(probabilities / rng.standard_exponential(probabilities.shape, np.float32).clip(1e-30))

    def by_class(self, probabilities: np.ndarray) -> np.ndarray:
        """`probabilities` over the shortlist as (classes, rows), with 0 for the classes left out."""
        table = np.zeros((self.n_classes, len(self)), np.float32)
        np.put_along_axis(table, self.classes[:-1], probabilities[:-1], axis=0)
        table[self.classes[-1], np.arange(len(self))] += probabilities[-1]
        return table

    def pair_counts(self, probabilities: np.ndarray) -> np.ndarray:
        """The expected number of labelled rows with each [true, given] pair."""
        width = self.n_classes + 1  # the first column collects the rows with no label
        cells = self.classes.astype(np.intp) * width + (self.labels + 1)
        return np.bincount(cells.ravel(), probabilities.ravel(), self.n_classes * width).reshape(-1, width)[:, 1:]

    def including(self, rows: np.ndarray, classes: np.ndarray) -> "Scores":
        """With each of `classes` in the shortlist of its row, as far as there is room.

        A newcomer takes the place, and the score, of the least likely class that is not itself asked for.
        """
        is_there = (self.classes[:, rows] == classes) & np.isfinite(self.log_odds)[:, rows]
        if not (absent := ~is_there.any(axis=0)).any():
            return self
        worth = self.log_odds[:-1].copy()
        slots, pairs = np.nonzero(is_there[:-1])
        worth[slots, rows[pairs]] = np.inf
        rows, classes = np.divmod(
            np.unique(rows[absent].astype(np.int64) * self.n_classes + classes[absent]), self.n_classes
        )
        turns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        fits = turns < np.isfinite(worth).sum(axis=0)[rows] - 1  # the likeliest stays
        shortlists = self.classes.copy()
        shortlists[worth.argsort(axis=0)[turns[fits], rows[fits]], rows[fits]] = classes[fits]
        return replace(self, classes=shortlists)

    def with_new_classes(self, count: int) -> "Scores":
        """With classes that the model has never seen, at the head of every shortlist."""
        new = np.repeat(np.arange(self.n_classes, self.n_classes + count, dtype=np.int32)[:, None], len(self), 1)
        log_odds = np.vstack([np.full(new.shape, -30, np.float32), self.log_odds])
        return replace(
            self, classes=np.vstack([new, self.classes]), log_odds=log_odds, n_classes=self.n_classes + count
        )


def posterior(prior: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """Bayes' rule along axis 0: P(true | features, observed) from P(true | features) and P(observed | true)."""
    joint = prior * likelihood
    joint /= joint.sum(axis=0) + np.finfo(joint.dtype).tiny
    return joint


def fitting_rows(usable: np.ndarray, n_classes: int) -> np.ndarray:
    """The rows of the mask `usable`, or a fixed sample of them that is large enough to fit the noise on."""
    rows, enough = np.flatnonzero(usable), max(50_000, 100 * n_classes)
    return rows if len(rows) <= enough else np.sort(own_rng().choice(rows, enough, replace=False))
