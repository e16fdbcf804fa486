"""The method: find the noise with robust losses, train again through it, and pool what helps out of fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from raoloss.classifier.clusters import blend_with_clusters
from raoloss.classifier.crossfit import Design, cross_fit
from raoloss.classifier.designs import designs
from raoloss.classifier.forest import cross_fit_forest, denoised
from raoloss.classifier.pooling import Pooling, fit_pool
from raoloss.classifier.predictors import Networks, Pool
from raoloss.classifier.problem import Candidate, Problem
from raoloss.labelspace import LabelSpace
from raoloss.labelspace.kernels import curved_fisher_rao
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import CrossEntropy
from raoloss.losses.registry import get_loss
from raoloss.noise.estimation import anchor_transition, audit_noise, likelier_transition
from raoloss.noise.model import Evidence, NoiseModel
from raoloss.noise.transition import negligible_transition
from raoloss.progress import Progress

# Fully grown trees memorise every wrong label, so they are tried only if this share of the labels seems right.
_CLEAN_ENOUGH = 0.72
_POOLING_ROUNDS = 4
_EM_ROUNDS = 8
# Above the loss's own default: the pool has flat candidates to fall back on.
_GROUP_WEIGHT = 0.6


@dataclass(frozen=True)
class Method:
    quick_losses: Mapping[str, Kernel]
    thorough_losses: Mapping[str, Kernel]
    curved_losses: Mapping[str, Kernel] | None = None
    forest: bool = True
    clusters: bool = False
    similarity: np.ndarray | None = None

    @classmethod
    def of(cls, loss: str | Loss, space: LabelSpace | None, pretrained: bool = False) -> "Method":
        similarity = space.similarity.numpy() if space else None
        if loss != "auto":
            only = {type(loss).__name__: loss.kernel} if isinstance(loss, Loss) else {loss: get_loss(loss).kernel}
            return cls(only, only, forest=False, similarity=similarity)
        quick: dict[str, Kernel] = {"cross-entropy": CrossEntropy(), "fisher-rao": FisherRao()}
        curved = {"curved-fisher-rao": curved_fisher_rao(space, _GROUP_WEIGHT)} if space else None
        return cls(quick, {"cross-entropy": CrossEntropy()}, curved, clusters=pretrained, similarity=similarity)


@dataclass(frozen=True)
class Consensus:
    """A pool of candidates, its out-of-fold log-probabilities of the true class, and the noise that goes with them."""

    candidates: list[Candidate]
    pooling: Pooling
    held_out: np.ndarray
    noise: NoiseModel

    @property
    def pool(self) -> Pool:
        return self.pooling.predictor([candidate.predictor for candidate in self.candidates])

    def trials(self) -> list[tuple[Candidate, float]]:
        return list(zip(self.candidates, self.pooling.weights.tolist(), strict=True))

    def evidence(self, labels: np.ndarray) -> Evidence:
        return evidence_of(self.held_out, labels)


def evidence_of(log_proba: np.ndarray, labels: np.ndarray) -> Evidence:
    return Evidence.from_probabilities(np.exp(log_proba), labels, floor=1e-12)


def learn(problem: Problem, method: Method, progress: Progress) -> Consensus:
    quick, thorough = designs(problem)
    candidates = train_all(problem, quick, method.quick_losses, None, "Finding the noise", progress)
    forest = [cross_fit_forest(problem, leaf=5)] if method.forest and problem.features.dense.shape[1] else []
    candidates += forest
    transition = first_estimate(problem, candidates, method.similarity)

    candidates += train_all(problem, thorough, method.thorough_losses, transition, "Training", progress)
    if method.curved_losses:
        # At cross entropy's rate, plain SGD is too slow for a curved loss's smaller gradients.
        adaptive = [design for design in thorough if design.recipe.optimizer == "adamw"]
        candidates += train_all(problem, adaptive, method.curved_losses, transition, "Training on groups", progress)
    if forest and np.diag(transition)[problem.labels[problem.trained]].mean() > _CLEAN_ENOUGH:
        candidates.append(cross_fit_forest(problem, leaf=1))
    if forest:
        candidates.append(denoised(forest[0], transition))
    return agree(problem, candidates, transition, method)


def first_estimate(problem: Problem, candidates: list[Candidate], similarity: np.ndarray | None) -> np.ndarray:
    """The transition matrix by the anchors of the candidates' mean. A fitted pool would imitate the noise too well."""
    mean = np.mean([candidate.held_out[problem.unchecked] for candidate in candidates], axis=0)
    return anchor_transition(evidence_of(mean, problem.labels[problem.unchecked]), similarity)


def train_all(
    problem: Problem,
    chosen: list[Design],
    losses: Mapping[str, Kernel],
    transition: np.ndarray | None,
    stage: str,
    progress: Progress,
) -> list[Candidate]:
    candidates = []
    for place, design in enumerate(chosen):

        def report(done: float, place: int = place) -> None:
            progress(stage, (place + min(done, 1.0)) / len(chosen))

        candidates += cross_fit(problem, design, losses, transition, report)
    progress(stage, 1.0)
    return candidates


def agree(problem: Problem, candidates: list[Candidate], transition: np.ndarray, method: Method) -> Consensus:
    """Fit the pool and the noise in turn, starting from `transition`."""
    unchecked, scored = problem.unchecked, problem.scored

    def evidence_from(pooling: Pooling) -> Evidence:
        return evidence_of(pooling.combine([one.held_out[unchecked] for one in candidates]), problem.labels[unchecked])

    # Networks and trees start level, however many of each were tried.
    is_network = np.array([isinstance(one.predictor, Networks) for one in candidates])
    expected = 1 / np.where(is_network, is_network.sum(), (~is_network).sum())
    scores = [one.held_out[scored] for one in candidates]

    def pool_under(transition: np.ndarray) -> tuple[Pooling, float]:
        likelihoods = problem.scored_likelihoods(transition)
        pooling = fit_pool(scores, likelihoods, problem.weights[scored], expected)
        explained = (np.exp(pooling.combine(scores)) * likelihoods).sum(axis=1, dtype=float)
        return pooling, float(np.log(explained + 1e-30) @ problem.weights[scored])

    for _ in range(_POOLING_ROUNDS):
        pooling, likelihood = pool_under(transition)
        transition = likelier_transition(evidence_from(pooling), transition, _EM_ROUNDS, method.similarity)
    # With weak features even the anchors are often mistaken. So noise has to explain the labels better than none does.
    plain, plain_likelihood = pool_under(no_noise := negligible_transition(problem.n_classes))
    if plain_likelihood > likelihood:
        pooling, transition = plain, no_noise
    if method.clusters:
        candidates, pooling = blend_with_clusters(problem, candidates, pooling, transition)
        if pooling.weights[-1]:  # the clusters show errors that the other candidates had learnt
            transition = anchor_transition(evidence_from(pooling), method.similarity)
        transition = likelier_transition(evidence_from(pooling), transition, 4 * _EM_ROUNDS, method.similarity)
    noise = audit_noise(evidence_from(pooling), transition, method.similarity)
    return Consensus(candidates, pooling, pooling.combine([one.held_out for one in candidates]), noise)
