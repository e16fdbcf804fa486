"""Find out cheaply which costly learners can help, so that time goes where it earns.

Every verdict rests on a *gain*: by how much a newcomer lowers the pool's held-out log loss, in nats a row. Costs are
counted in operations and never by the clock, so a busy machine gives the same model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raoloss.classifier.learners.boosting import Boosting, tree_cost
from raoloss.classifier.learners.designs import SMALL_TABLE
from raoloss.classifier.pooling import fit_pool
from raoloss.classifier.predictors import Predictor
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
    boosting: Boosting | None = None
    """If its pilot helped."""
    boosted: Sequence[Predictor] = ()
    """What that learnt on each fold."""
    columns: np.ndarray | None = None
    """The dense columns that the networks read, if they do better without the rest."""
    hidden_gain: float = np.inf
    """What the small network adds to the other quick learners."""


def is_worth_a_pilot(problem: Problem) -> bool:
    fits = len(problem.trained) >= _FEWEST_BOOSTED_ROWS and problem.n_classes <= _MOST_BOOSTED_CLASSES
    return fits and len(first_fold(problem)) > 0


def useful_columns(problem: Problem, boosting: Boosting) -> np.ndarray | None:
    """The dense columns that seemed useful to the pilot, if most did not."""
    n_useful, n_columns = len(boosting.fine), len(boosting.fine) + len(boosting.coarse)
    are_few = max(_MANY_COLUMNS, 2 * n_useful) <= n_columns <= len(problem.trained) / _ROWS_PER_COLUMN
    return problem.features.with_ranks(boosting.fine) if n_useful and are_few else None


def boosting_pays(
    problem: Problem, transition: np.ndarray, quick: list[Candidate], pilot: Predictor, boosting: Boosting
) -> bool:
    rows = first_fold(problem)
    needed = _GAIN_PER_DOUBLING * np.log2(tree_cost(problem, boosting) / _CHEAP_TREE)
    if len(problem.trained) < SMALL_TABLE:  # there, the forest finds thresholds too
        needed = max(needed, _BEYOND_CHANCE / len(rows))
    pool = [one.out_of_fold[rows] for one in quick]
    return gain(problem, rows, transition, pool, [pilot.log_proba(problem.features[rows])]) > needed


def does_better(problem: Problem, transition: np.ndarray, challenger: Candidate, holder: Candidate) -> bool:
    """On the first fold, whose labels the pilot has not seen."""
    rows = first_fold(problem)
    new, old = (_log_loss(problem, rows, transition, [one.out_of_fold[rows]]) for one in (challenger, holder))
    return old - new > _BEYOND_CHANCE / len(rows)


def hidden_gain(problem: Problem, quick: list[Candidate], transition: np.ndarray) -> float:
    hidden, others = (
        [one.out_of_fold[problem.scored] for one in quick if one.hidden is wanted] for wanted in (True, False)
    )
    return gain(problem, problem.scored, transition, others, hidden) if hidden else 0.0


def first_fold(problem: Problem) -> np.ndarray:
    return problem.scored[problem.folds.of_row[problem.scored] == 0]


def gain(
    problem: Problem,
    rows: np.ndarray,
    transition: np.ndarray,
    pool: Sequence[np.ndarray],
    newcomers: Sequence[np.ndarray],
) -> float:
    """`pool` and `newcomers` are log-probabilities of `rows`."""
    return _log_loss(problem, rows, transition, [*pool]) - _log_loss(problem, rows, transition, [*pool, *newcomers])


def _log_loss(problem: Problem, rows: np.ndarray, transition: np.ndarray, scores: list[np.ndarray]) -> float:
    likelihoods, weights = transition.T.astype(np.float32)[problem.labels[rows]], problem.weights[rows]
    beliefs = np.exp(fit_pool(scores, likelihoods, weights).combine(scores))
    return float(np.average(-np.log((beliefs * likelihoods).sum(axis=1) + 1e-12), weights=weights))
