"""The list of learners. It follows the options and the kinds of feature. Only boosting can drop out by size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from raoloss.classifier.learners.boosting import Boosting
from raoloss.classifier.learners.clusters import can_cluster, fit_gaussians
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.learners.estimators import UsersEstimator
from raoloss.classifier.learners.forest import grow_forest
from raoloss.classifier.learners.naive_bayes import fit_naive_bayes
from raoloss.classifier.learners.network import Design, train_networks
from raoloss.classifier.problem import Candidate, Learner, Problem
from raoloss.errors import InputError
from raoloss.labelspace import LabelSpace
from raoloss.labelspace.kernels import curved_fisher_rao
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import CrossEntropy
from raoloss.losses.registry import formula_of

_PLAIN: tuple[str, Kernel] = "cross-entropy", CrossEntropy()
_ROBUST: tuple[str, Kernel] = "fisher-rao", FisherRao()
# Above the loss's own default: the pool has flat candidates to fall back on.
_GROUP_WEIGHT = 0.6
_FEWEST_TREES = 5  # fewer would learn next to nothing, and on a problem so wide each is slow


@dataclass(frozen=True, eq=False)
class Method:
    only_loss: tuple[str, Kernel] | None = None
    space: LabelSpace | None = None
    estimators: Sequence[UsersEstimator] = ()
    fine_tuners: Sequence[Learner] = ()

    @classmethod
    def of(cls, loss: Any, space: LabelSpace | None, own: Sequence[UsersEstimator] = ()) -> "Method":
        if isinstance(loss, str) and loss == "auto":
            return cls(None, space, own)
        return cls((loss, formula_of(loss)) if isinstance(loss, str) else _kernel_of(loss), space, own)

    @property
    def similarity(self) -> np.ndarray | None:
        return self.space.similarity.numpy() if self.space else None

    def quick_learners(self, designs: Designs) -> list[Learner]:
        """Those that learn the labels as given, and so reveal the noise. Boosting, which is slower, joins them."""
        features, plain, robust = designs.problem.features, self.only_loss or _PLAIN, self.only_loss or _ROBUST
        pairs = []
        if features.dense.shape[1]:
            pairs.append((designs.linear(), plain))
            pairs.append((designs.network(64, whitening=0.25, noise=0.3, seed=2), robust))
        if features.sparse.shape[1]:
            pairs += [(designs.sparse_linear("sgd", seed=6), loss) for loss in dict([plain, robust]).items()]
        networks = [partial(train_networks, design, loss, None) for design, loss in pairs]
        return [*self.estimators, *networks, *self.forest(designs.problem)]

    def clusters(self, problem: Problem) -> bool:
        return can_cluster(problem.features) and not self.only_loss

    def forest(self, problem: Problem) -> list[Learner]:
        return [grow_forest] if len(problem.table_columns) and not self.only_loss else []

    def boosting(self, problem: Problem) -> list[Learner]:
        boosting = Boosting.sized_to(problem) if self.forest(problem) else None
        return [boosting] if boosting and boosting.trees >= _FEWEST_TREES else []

    def corrected_learners(
        self, designs: Designs, earlier: list[Candidate], transition: np.ndarray | None
    ) -> list[Learner]:
        """Those that follow once the noise is known. Without a `transition`, the labels are taken to be right."""
        features, chosen = designs.problem.features, []
        if features.dense.shape[1]:
            chosen += [designs.ridge()]
            chosen += [designs.focused_network(one.importances) for one in earlier if one.importances is not None]
        if features.sparse.shape[1]:
            chosen += [designs.sparse_linear("sgd", seed=7), designs.sparse_linear("adamw", seed=8)]
        are_counts = features.sparse.nnz and features.sparse.data.min() >= 0
        bayes = [fit_naive_bayes] if are_counts and not self.only_loss else []
        gaussians = [fit_gaussians] if self.clusters(designs.problem) else []
        return [*self.fine_tuners, *self._networks(chosen, transition), *bayes, *gaussians]

    def last_learners(self, designs: Designs, transition: np.ndarray | None) -> list[Learner]:
        """Those that train on the dense features through the noise as the whole pool sees it."""
        large = designs.network(128, whitening=0.5, noise=0.3, seed=5)
        small = designs.network(64, whitening=0.5, noise=0.4, seed=13)
        robust = partial(train_networks, small, self.only_loss or _ROBUST, transition)
        return [*self._networks([large], transition), robust]

    def _networks(self, chosen: list[Design], transition: np.ndarray | None) -> list[Learner]:
        pairs = [(design, self.only_loss or _PLAIN) for design in chosen]
        if self.space and not self.only_loss:
            curved = "curved-fisher-rao", curved_fisher_rao(self.space, group_weight=_GROUP_WEIGHT)
            # At cross entropy's rate, plain SGD is too slow for a curved loss's smaller gradients.
            pairs += [(design, curved) for design in chosen if design.recipe.optimizer == "adamw"]
        return [partial(train_networks, design, loss, transition) for design, loss in pairs]


def _kernel_of(loss: Any) -> tuple[str, Kernel]:
    if not isinstance(loss, Loss) and type(loss) is not nn.CrossEntropyLoss:
        raise InputError(f"loss must be 'auto', a loss's name or one of raoloss's loss modules, got {loss!r}")
    if loss.weight is not None:
        raise InputError("RobustClassifier does not take a loss with weight=. Pass class_weight= to the classifier.")
    if loss.label_smoothing:
        raise InputError("RobustClassifier does not take a loss with label_smoothing=. It estimates the noise itself.")
    if loss.ignore_index != -100:
        raise InputError("RobustClassifier does not take a loss with ignore_index=. Make those labels None.")
    return type(loss).__name__, formula_of(loss) if isinstance(loss, Loss) else CrossEntropy()
