"""Which learners are tried, from the classifier's options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from raoloss.classifier.learners.designs import designs
from raoloss.classifier.learners.forest import Forest
from raoloss.classifier.learners.naive_bayes import NaiveBayes
from raoloss.classifier.learners.network import StackedNetworks
from raoloss.classifier.problem import Learner, Problem
from raoloss.errors import InputError
from raoloss.labelspace import LabelSpace
from raoloss.labelspace.kernels import curved_fisher_rao
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import CrossEntropy
from raoloss.losses.registry import get_loss

# Fully grown trees memorise every wrong label, so they are tried only if this share of the labels seems right.
_CLEAN_ENOUGH = 0.72
# Above the loss's own default: the pool has flat candidates to fall back on.
_GROUP_WEIGHT = 0.6


@dataclass(frozen=True, eq=False)
class Method:
    only_loss: Mapping[str, Kernel] | None = None
    space: LabelSpace | None = None
    clusters: bool = False

    @classmethod
    def of(cls, loss: Any, space: LabelSpace | None, pretrained: bool = False) -> "Method":
        if isinstance(loss, str) and loss == "auto":
            return cls(None, space, clusters=pretrained)
        return cls({loss: get_loss(loss).kernel} if isinstance(loss, str) else _kernel_of(loss), space)

    @property
    def similarity(self) -> np.ndarray | None:
        return self.space.similarity.numpy() if self.space else None

    def quick_learners(self, problem: Problem) -> list[Learner]:
        """Those that reveal the noise."""
        losses = self.only_loss or {"cross-entropy": CrossEntropy(), "fisher-rao": FisherRao()}
        learners: list[Learner] = [StackedNetworks(design, losses) for design in designs(problem)[0]]
        return learners + ([Forest(leaf=5)] if self._has_trees(problem) else [])

    def thorough_learners(self, problem: Problem, transition: np.ndarray) -> list[Learner]:
        """Those that follow once the noise is known."""
        chosen, terms = designs(problem)[1], problem.features.sparse
        losses = self.only_loss or {"cross-entropy": CrossEntropy()}
        learners: list[Learner] = [StackedNetworks(design, losses) for design in chosen]
        if self.space and not self.only_loss:
            curved = {"curved-fisher-rao": curved_fisher_rao(self.space, group_weight=_GROUP_WEIGHT)}
            # At cross entropy's rate, plain SGD is too slow for a curved loss's smaller gradients.
            learners += [StackedNetworks(design, curved) for design in chosen if design.recipe.optimizer == "adamw"]
        if self._has_trees(problem) and np.diag(transition)[problem.labels[problem.trained]].mean() > _CLEAN_ENOUGH:
            learners.append(Forest(leaf=1))
        if not self.only_loss and terms.nnz and terms.data.min() >= 0:
            learners.append(NaiveBayes())
        return learners

    def _has_trees(self, problem: Problem) -> bool:
        return not self.only_loss and problem.features.dense.shape[1] > 0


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
