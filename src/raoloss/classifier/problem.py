"""What a learner is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raoloss.audit.answers import Answers
from raoloss.audit.scores import Scores, fitting_rows
from raoloss.classifier.folds import Folds
from raoloss.classifier.predictors import Predictor
from raoloss.features.matrices import Features
from raoloss.labels.codes import MISSING

_SCORED_CELLS = 1_000_000
_MOST_UNLABELLED = 10_000


@dataclass(frozen=True, eq=False)
class Problem:
    features: Features
    labels: np.ndarray
    n_classes: int
    weights: np.ndarray
    """0 for a row that is not trained on, and otherwise 1 on average."""
    folds: Folds
    seed: int
    n_jobs: int | None = None

    @cached_property
    def trained(self) -> np.ndarray:
        return np.flatnonzero(self.weights > 0)

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that candidates are judged on: all that are trained on, or enough of them."""
        enough = min(30_000, max(2_000, _SCORED_CELLS // self.n_classes))
        return np.sort(np.random.default_rng(self.seed).permutation(self.trained)[:enough])

    @cached_property
    def noise_rows(self) -> np.ndarray:
        """The rows that the noise is estimated on."""
        return fitting_rows(self.weights > 0, self.n_classes)

    @cached_property
    def table_columns(self) -> np.ndarray:
        """The dense columns that trees split. An embedding's meaning lies in no single one of its columns."""
        columns = self.features.unranked
        return columns[: len(columns) - sum(self.features.embedded)]

    @cached_property
    def unlabelled(self) -> np.ndarray:
        """A sample of the rows with no label, if they outnumber the others and so are worth a second training."""
        rows = np.flatnonzero(self.labels == MISSING)
        enough = _MOST_UNLABELLED if len(rows) >= len(self.trained) else 0
        return np.random.default_rng(self.seed).permutation(rows)[:enough]

    def filled_by(self, answers: Answers) -> "Problem":
        """With the answers for the rows that had no label, as if those had been given."""
        is_new, labels, weights = self.labels[answers.rows] == MISSING, self.labels.copy(), self.weights.copy()
        labels[answers.rows[is_new]], weights[answers.rows[is_new]] = answers.labels[is_new], 1
        return replace(self, labels=labels, weights=weights)

    def noise_scores(self, log_proba: np.ndarray) -> Scores:
        """`log_proba` has the `noise_rows` only."""
        return Scores.from_probabilities(np.exp(log_proba), self.labels[self.noise_rows])

    def agreement(self, log_proba: np.ndarray) -> float:
        """How often the highest of `log_proba` (rows, classes) is the given label's."""
        rows = self.scored
        return float(np.average(log_proba[rows].argmax(axis=1) == self.labels[rows], weights=self.weights[rows]))

    def scored_likelihood(self, transition: np.ndarray) -> np.ndarray:
        """P(each scored row's label | true class): (rows, classes)."""
        return transition.T.astype(np.float32)[self.labels[self.scored]]

    def training_rows(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.folds.training[fold] & (self.weights > 0))

    def out_of_fold(self, models: Sequence[Predictor]) -> np.ndarray:
        """Each row's log-probabilities from the model of its fold."""
        out_of_fold = np.empty((len(self.labels), self.n_classes), np.float32)
        for fold in np.unique(self.folds.of_row):
            rows = self.folds.of_row == fold
            out_of_fold[rows] = models[fold].log_proba(self.features[rows])
        return out_of_fold


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model trained once for each fold, with its out-of-fold log-probabilities (rows, classes)."""

    model: str
    family: str
    """Each family starts with an equal share of the pool, however many of its kind were tried."""
    loss: str
    predictor: Predictor
    out_of_fold: np.ndarray
    corrected: bool = False
    steps: int | None = None
    predicts_noisy_labels: bool = False
    """Whether it estimates P(given label | x), which can be read through the noise."""
    importances: np.ndarray | None = None
    """(folds, table columns): how much each fold's model leans on each column, if it can tell."""


Learner = Callable[[Problem], Candidate]
"""joblib may send it to another process, so it must pickle."""
