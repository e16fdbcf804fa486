"""Pool the candidates by how well, together and through the noise, they explain the labels out of fold."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raoloss.audit.transition import em_transition
from raoloss.classifier.pooling import Pooling, fit_pool, influence
from raoloss.classifier.predictors import Pool
from raoloss.classifier.problem import Candidate, Problem

_POOLING_ROUNDS = 4
_EM_ROUNDS = 8
_LEAST_TARGET = 0.02  # a row is repeated for each class above it


@dataclass(frozen=True, eq=False)
class Ensemble:
    candidates: list[Candidate]
    pooling: Pooling
    transition: np.ndarray
    """The noise that it was pooled under."""

    @property
    def predictor(self) -> Pool:
        return self.pooling.predictor([candidate.predictor for candidate in self.candidates])

    def out_of_fold(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Log-probabilities of the true class."""
        return self.pooling.combine([candidate.out_of_fold[rows] for candidate in self.candidates])

    def joined_by(self, problem: Problem, newcomers: list[Candidate], targets: np.ndarray) -> "Ensemble":
        """Pooled, as one member, with `newcomers`, to match soft `targets` (scored rows, classes)."""
        indices, classes = np.nonzero(targets > _LEAST_TARGET)
        rows = problem.scored[indices]
        scores = [self.out_of_fold(rows), *(one.out_of_fold[rows] for one in newcomers)]
        is_class = classes[:, None] == np.arange(problem.n_classes)
        outer = fit_pool(scores, is_class, problem.weights[rows] * targets[indices, classes])
        own, *others = outer.weights.tolist()
        pooling = Pooling(np.r_[own * self.pooling.weights, others], own * self.pooling.bias + outer.bias)
        return replace(self, candidates=self.candidates + newcomers, pooling=pooling)

    def trials(self, problem: Problem) -> pd.DataFrame:
        """A row a candidate. `agreement` is how often, out of fold, it predicts the label; `weight` sums to 1."""
        shares = influence([one.out_of_fold[problem.scored] for one in self.candidates], self.pooling.weights)
        return pd.DataFrame(
            {
                "model": candidate.model,
                "loss": candidate.loss,
                "noise_corrected": candidate.corrected,
                "steps": candidate.steps,
                "agreement": problem.agreement(candidate.out_of_fold),
                "weight": share,
            }
            for candidate, share in zip(self.candidates, shares, strict=True)
        ).astype({"steps": "Int64"})


def fit_ensemble(
    problem: Problem, candidates: list[Candidate], transition: np.ndarray, similarity: np.ndarray | None
) -> Ensemble:
    """Fit the pool and the noise in turn, starting from `transition`."""
    for _ in range(_POOLING_ROUNDS):
        ensemble = pool_under(problem, candidates, transition)
        scores = problem.noise_scores(ensemble.out_of_fold(problem.noise_rows))
        transition = em_transition(scores, transition, _EM_ROUNDS, similarity)
    return replace(ensemble, transition=transition)


def pool_under(problem: Problem, candidates: list[Candidate], transition: np.ndarray) -> Ensemble:
    sizes = Counter(candidate.family for candidate in candidates)
    expected = np.array([1 / sizes[candidate.family] for candidate in candidates])
    scores = [candidate.out_of_fold[problem.scored] for candidate in candidates]
    pooling = fit_pool(scores, problem.scored_likelihood(transition), problem.weights[problem.scored], expected)
    return Ensemble(candidates, pooling, transition)
