"""Find out cheaply which costly learners can help, so that time goes where it earns.

Every verdict rests on a *gain*: by how much a newcomer lowers the pool's held-out log loss, in nats a row. Costs are
counted in operations and never by the clock, so a busy machine gives the same model.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from raoloss.classifier.learners.boosting import Boosting, pilot_trees, tree_cost
from raoloss.classifier.pooling import fit_pool
from raoloss.classifier.problem import Candidate, Problem

_FEWEST_BOOSTED_ROWS = 500
_MOST_BOOSTED_CLASSES = 32  # a tree's cost grows faster than the number of classes
# A tree of this cost needs no promise of a gain. Each doubling of the cost asks for so much more.
_CHEAP_TREE, _GAIN_PER_DOUBLING = 2e6, 0.003
_BEYOND_CHANCE = 3.0  # nats over all rows; one weight that is fitted to noise gains ½
_MANY_COLUMNS = 20
_ROWS_PER_COLUMN = 10  # with fewer, choosing columns by the labels would show in the out-of-fold scores


@dataclass(frozen=True, eq=False)
class Standings:
    """What the race has shown, for any later round of training."""

    boosting: Boosting | None = None
    """If it was worth its time."""
    columns: np.ndarray | None = None
    """The dense columns that the networks read, if they do better without the rest."""
    hidden_gain: float = np.inf
    """What the small network adds to the other quick learners."""


@dataclass(frozen=True, eq=False)
class Pilot:
    """A few trees, grown on the first fold's training rows and judged on the rows that it holds out."""

    problem: Problem
    transition: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    boosting: Boosting
    """The learner that it stands for."""

    @classmethod
    def run(cls, problem: Problem, transition: np.ndarray) -> "Pilot | None":
        rows = problem.scored[problem.folds.of_row[problem.scored] == 0]
        if len(problem.trained) < _FEWEST_BOOSTED_ROWS or problem.n_classes > _MOST_BOOSTED_CLASSES or not len(rows):
            return None
        trees, boosting = pilot_trees(problem, rows)
        return cls(problem, transition, rows, trees.log_proba(problem.features[rows]), boosting)

    def useful_columns(self) -> np.ndarray | None:
        """The dense columns that seemed useful, if most did not."""
        useful, n_columns = self.boosting.fine, len(self.boosting.fine) + len(self.boosting.coarse)
        are_few = max(_MANY_COLUMNS, 2 * len(useful)) <= n_columns <= len(self.problem.trained) / _ROWS_PER_COLUMN
        return self.problem.features.with_ranks(useful) if len(useful) and are_few else None

    def prefers(self, challenger: Candidate, holder: Candidate) -> bool:
        """By these rows alone, since the labels of the others have chosen the useful columns."""
        return self._loss([holder]) - self._loss([challenger]) > _BEYOND_CHANCE / len(self.rows)

    def leads(self, rivals: list[Candidate]) -> bool:
        return self._loss([], self.scores) < self._loss(rivals)

    def pays(self, rivals: list[Candidate]) -> bool:
        """Whether it adds enough to the pool of `rivals` for what boosting would cost."""
        needed = _GAIN_PER_DOUBLING * np.log2(tree_cost(self.problem, self.boosting) / _CHEAP_TREE)
        if self.problem.is_small:  # there, the forest finds thresholds too
            needed = max(needed, 0.0)
        return self._loss(rivals) - self._loss(rivals, self.scores) > needed

    def _loss(self, candidates: list[Candidate], *more: np.ndarray) -> float:
        return _pooled_loss(self.problem, self.rows, self.transition, candidates, *more)


def hidden_gain(problem: Problem, candidates: list[Candidate], transition: np.ndarray) -> float:
    loss = partial(_pooled_loss, problem, problem.scored, transition)
    others = [one for one in candidates if not one.hidden]
    return loss(others) - loss(candidates) if len(others) < len(candidates) else 0.0


def _pooled_loss(
    problem: Problem, rows: np.ndarray, transition: np.ndarray, candidates: list[Candidate], *more: np.ndarray
) -> float:
    """`more` are further log-probabilities of `rows`."""
    scores = [*(one.out_of_fold[rows] for one in candidates), *more]
    likelihoods, weights = transition.T.astype(np.float32)[problem.labels[rows]], problem.weights[rows]
    beliefs = np.exp(fit_pool(scores, likelihoods, weights).combine(scores))
    return float(np.average(-np.log((beliefs * likelihoods).sum(axis=1) + 1e-12), weights=weights))
