"""The method: find the noise with robust losses, train again through it, and pool what helps out of fold."""

from dataclasses import replace
from functools import partial

import numpy as np

from raoloss.audit.inference import Inference
from raoloss.audit.noise_model import TransitionNoise, fit_inverse_temperature
from raoloss.audit.scores import own_rng
from raoloss.audit.transition import anchor_transition, vote_weights, with_share_of_errors
from raoloss.classifier.ensemble import Ensemble, fit_ensemble
from raoloss.classifier.jobs import train
from raoloss.classifier.learners.clusters import blend_with_clusters
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.method import Method
from raoloss.classifier.predictors import Denoised
from raoloss.classifier.problem import Candidate, Learner, Problem
from raoloss.classifier.race import Pilot, Standings, hidden_gain
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress

_WORTH_RETRAINING = 0.06  # the total variation between two estimates of the noise
_ANSWER_WEIGHT = 2  # against a row that the posterior is sure of
_LEAST_POOLING_WEIGHT = 100  # in rows


def learn(problem: Problem, method: Method, progress: Progress) -> Ensemble:
    """From the labels as given. Of boosting and the larger networks, whichever leads the race trains first."""
    entrants = _Entrants(problem, method, progress)
    pilot = Pilot.run(problem, entrants.transition()) if method.has_trees(problem) else None
    if pilot:
        entrants.try_fewer_columns(pilot)
    trees_lead = pilot is not None and pilot.leads(entrants.quick)
    if pilot and trees_lead:
        entrants.try_boosting(pilot)
    transition = entrants.transition()
    entrants.train_through(transition)
    if pilot and not trees_lead:
        entrants.try_boosting(pilot)
    ensemble = entrants.pooled(transition)

    if problem.is_small and not problem.features.sparse.shape[1]:  # the quick models are weakest, and training cheapest
        better = anchor_transition(problem.noise_scores(ensemble.out_of_fold(problem.noise_rows)), method.similarity)
        if np.abs(better - transition).sum(axis=1)[problem.labels[problem.trained]].mean() / 2 > _WORTH_RETRAINING:
            entrants.train_through(better)
            ensemble = entrants.pooled(better)
    ensemble = blend_with_clusters(problem, ensemble) if method.clusters else ensemble
    return replace(ensemble, standings=entrants.standings)


class _Entrants:
    """The candidates so far: `quick` ones of the labels as given, which reveal the noise, and those that follow."""

    def __init__(self, problem: Problem, method: Method, progress: Progress) -> None:
        self._problem, self._method, self._progress, self._designs = problem, method, progress, Designs(problem)
        self.quick = self._train("Finding the noise", method.quick_learners(self._designs))
        self._reboosted: list[Candidate] = []
        self._thorough: list[Candidate] = []
        self.standings = Standings()

    def transition(self) -> np.ndarray:
        return first_estimate(self._problem, self.quick, self._method.similarity)

    def try_fewer_columns(self, pilot: Pilot) -> None:
        if (useful := pilot.useful_columns()) is None:
            return
        designs = Designs(self._problem, useful)
        (narrow,) = train(self._problem, [self._method.small_network(designs)])
        if pilot.prefers(narrow, next(one for one in self.quick if one.hidden)):
            self._designs, self.standings = designs, replace(self.standings, columns=useful)
            self.quick.append(narrow)

    def try_boosting(self, pilot: Pilot) -> None:
        if not pilot.pays(self._all):
            return
        self.standings = replace(self.standings, boosting=pilot.boosting)
        self.quick += self._train("Boosting", [pilot.boosting])
        corrected = self._method.corrected_boosting(self._problem, pilot.boosting, self.quick[-1], self.transition())
        self._reboosted = self._train("Boosting through the noise", corrected)

    def train_through(self, transition: np.ndarray) -> None:
        if not self._problem.is_small:
            gain = hidden_gain(self._problem, self._all, transition)
            self.standings = replace(self.standings, hidden_gain=gain)
        learners = self._method.thorough_learners(self._designs, self.standings, transition)
        self._thorough = self._train("Training", learners)

    def pooled(self, transition: np.ndarray) -> Ensemble:
        polled = [denoised(candidate, transition) for candidate in self.quick if candidate.poll]
        return fit_ensemble(self._problem, self._all + polled, transition, self._method.similarity)

    @property
    def _all(self) -> list[Candidate]:
        return self.quick + self._reboosted + self._thorough

    def _train(self, stage: str, learners: list[Learner]) -> list[Candidate]:
        return train(self._problem, learners, partial(self._progress, stage))


def denoised(poll: Candidate, transition: np.ndarray) -> Candidate:
    """A model that cannot train through the noise can still have its votes read through it."""
    predictor = Denoised(poll.predictor, vote_weights(transition))
    return replace(poll, corrected=True, predictor=predictor, out_of_fold=predictor.read(poll.out_of_fold))


def first_estimate(problem: Problem, candidates: list[Candidate], similarity: np.ndarray | None) -> np.ndarray:
    """The transition matrix by the anchors of the candidates' mean. A fitted pool would imitate the noise too well."""
    mean = np.mean([candidate.out_of_fold[problem.noise_rows] for candidate in candidates], axis=0)
    return anchor_transition(problem.noise_scores(mean), similarity)


def calibrated(problem: Problem, ensemble: Ensemble, support: float) -> Ensemble:
    """The pool took all of its matrix for noise. Where only a share of that is supported, it is too sure of itself."""
    noise = TransitionNoise(with_share_of_errors(ensemble.transition, support))
    scores = problem.noise_scores(ensemble.out_of_fold(problem.noise_rows))
    return ensemble.scaled(min(1.0, fit_inverse_temperature(scores, noise)))


def learn_from_answers(
    problem: Problem, method: Method, ensemble: Ensemble, inference: Inference, progress: Progress
) -> Ensemble:
    """Train again on each row's likeliest class, now that answers have revised it, and pool with the first models."""
    scores, known = inference.evidence.scores, inference.known
    likeliest, drawn = (
        np.where(known == MISSING, labels, known)
        for labels in (scores.likeliest(inference.chances), scores.draw(inference.chances, own_rng()))
    )
    # Weighted by its lead over the runner-up, a row costs what a wrong guess of it would cost on average.
    runner_up, best = np.sort(inference.chances, axis=0)[-2:]
    usable = np.where(scores.labels == MISSING, inference.verified, problem.weights)
    weights = usable * np.where(known == MISSING, best - runner_up + 0.01, _ANSWER_WEIGHT)
    revised = replace(problem, labels=likeliest, weights=(weights / weights[weights > 0].mean()).astype(np.float32))
    report = partial(progress, "Training on the answers")
    designs = Designs(revised, ensemble.standings.columns)
    trained = train(revised, method.thorough_learners(designs, ensemble.standings, None), report)
    candidates = [replace(one, model=f"{one.model}, after the answers") for one in trained]
    # Pooled against classes drawn from the posterior, the probabilities keep its doubt. Those classes are the first
    # models' own opinion, so however many they are, they do not outweigh the answers.
    others = (known == MISSING) & (usable > 0)
    share = min(1.0, max(inference.verified.sum(), _LEAST_POOLING_WEIGHT) / max(others.sum(), 1))
    judged = replace(problem, labels=drawn, weights=(usable * np.where(others, share, 1)).astype(np.float32))
    return ensemble.joined_by(judged, candidates)
