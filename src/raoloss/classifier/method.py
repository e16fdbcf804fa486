"""Which learners are tried, from the classifier's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from raoloss.classifier.learners.boosting import Boosting, CorrectedBoosting
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.learners.estimators import UsersEstimator
from raoloss.classifier.learners.forest import Forest
from raoloss.classifier.learners.naive_bayes import NaiveBayes
from raoloss.classifier.learners.network import StackedNetworks
from raoloss.classifier.problem import Candidate, Learner, Problem
from raoloss.classifier.race import Standings
from raoloss.errors import InputError
from raoloss.labelspace import LabelSpace
from raoloss.labelspace.kernels import curved_fisher_rao
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import CrossEntropy
from raoloss.losses.registry import get_loss

# Fully grown trees memorise every wrong label, so they are tried only under this noise rate.
_CLEAN_ENOUGH = 0.28
_WORTH_CORRECTING, _EARLY_STOP = 0.05, 100  # a noise rate, and a number of trees
# Above the loss's own default: the pool has flat candidates to fall back on.
_GROUP_WEIGHT = 0.6


@dataclass(frozen=True, eq=False)
class Method:
    only_loss: Mapping[str, Kernel] | None = None
    space: LabelSpace | None = None
    clusters: bool = False
    estimators: Sequence[UsersEstimator] = ()

    @classmethod
    def of(
        cls, loss: Any, space: LabelSpace | None, pretrained: bool = False, own: Sequence[UsersEstimator] = ()
    ) -> "Method":
        if isinstance(loss, str) and loss == "auto":
            return cls(None, space, pretrained, own)
        return cls({loss: get_loss(loss).kernel} if isinstance(loss, str) else _kernel_of(loss), space, False, own)

    @property
    def similarity(self) -> np.ndarray | None:
        return self.space.similarity.numpy() if self.space else None

    def quick_learners(self, designs: Designs) -> list[Learner]:
        """Those that reveal the noise."""
        problem, learners = designs.problem, list[Learner](self.estimators)
        both = self.only_loss or {"cross-entropy": CrossEntropy(), "fisher-rao": FisherRao()}
        if problem.features.dense.shape[1]:
            learners += [StackedNetworks(designs.linear(), both), self.small_network(designs)]
        if problem.features.sparse.shape[1]:
            learners.append(StackedNetworks(designs.sparse_linear("sgd", seed=6), both))
        return [*learners, Forest(leaf=5)] if self._has_forest(problem) else learners

    def small_network(self, designs: Designs) -> Learner:
        return StackedNetworks(designs.small_network(), self.only_loss or {"fisher-rao": FisherRao()})

    def thorough_learners(self, designs: Designs, standings: Standings, transition: np.ndarray | None) -> list[Learner]:
        """Those that follow once the noise is known. Without a `transition`, the labels are taken to be right."""
        problem, terms = designs.problem, designs.problem.features.sparse
        chosen = designs.thorough(standings.hidden_gain) if problem.features.dense.shape[1] else []
        if terms.shape[1]:
            chosen += [designs.sparse_linear("sgd", seed=7), designs.sparse_linear("adamw", seed=8)]
        losses = self.only_loss or {"cross-entropy": CrossEntropy()}
        learners: list[Learner] = [StackedNetworks(design, losses, transition) for design in chosen]
        if self.space and not self.only_loss:
            curved = {"curved-fisher-rao": curved_fisher_rao(self.space, group_weight=_GROUP_WEIGHT)}
            # At cross entropy's rate, plain SGD is too slow for a curved loss's smaller gradients.
            learners += [StackedNetworks(one, curved, transition) for one in chosen if one.recipe.optimizer == "adamw"]
        if self._has_forest(problem) and (transition is None or _noise_rate(problem, transition) < _CLEAN_ENOUGH):
            learners.append(Forest(leaf=1))
        if standings.boosting and transition is None:
            learners.append(standings.boosting)
        if not self.only_loss and terms.nnz and terms.data.min() >= 0:
            learners.append(NaiveBayes())
        return learners

    def corrected_boosting(
        self, problem: Problem, boosting: Boosting, first: Candidate, transition: np.ndarray
    ) -> list[Learner]:
        """A second round of trees, if noise has stopped the `first` early."""
        if _noise_rate(problem, transition) < _WORTH_CORRECTING or (first.steps or 0) > _EARLY_STOP:
            return []
        return [CorrectedBoosting(boosting.fine, boosting.coarse, first.members, transition)]

    def has_trees(self, problem: Problem) -> bool:
        return not self.only_loss and problem.features.dense.shape[1] > 0

    def _has_forest(self, problem: Problem) -> bool:
        """On larger tables it adds nothing to boosting and the networks, and is the slowest to predict."""
        return self.has_trees(problem) and problem.is_small


def _noise_rate(problem: Problem, transition: np.ndarray) -> float:
    return float(1 - np.diag(transition)[problem.labels[problem.trained]].mean())


def _kernel_of(loss: Any) -> dict[str, Kernel]:
    if not isinstance(loss, Loss) and type(loss) is not nn.CrossEntropyLoss:
        raise InputError(f"loss must be 'auto', a loss's name or one of raoloss's loss modules, got {loss!r}")
    if loss.weight is not None:
        raise InputError("RobustClassifier does not take a loss with weight=. Pass class_weight= to the classifier.")
    if loss.label_smoothing:
        raise InputError("RobustClassifier does not take a loss with label_smoothing=. It estimates the noise itself.")
    if loss.ignore_index != -100:
        raise InputError("RobustClassifier does not take a loss with ignore_index=. Make those labels None.")
    return {type(loss).__name__: loss.kernel if isinstance(loss, Loss) else CrossEntropy()}
