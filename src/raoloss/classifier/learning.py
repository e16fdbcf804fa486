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
from raoloss.classifier.learners.designs import SMALL_TABLE, Designs
from raoloss.classifier.method import Method
from raoloss.classifier.predictors import Denoised
from raoloss.classifier.problem import Candidate, Problem
from raoloss.classifier.race import Pilot, Standings, hidden_gain
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress

_ANSWER_WEIGHT = 2  # against a row that the posterior is sure of
_LEAST_POOLING_WEIGHT = 100  # in rows


def learn(problem: Problem, method: Method, progress: Progress) -> Ensemble:
    """From the labels as given. Of boosting and the larger networks, whichever leads the race trains first."""
    quick = train(problem, method.quick_learners(problem), partial(progress, "Finding the noise"))
    estimate = partial(first_estimate, problem, similarity=method.similarity)
    pilot = Pilot.run(problem, estimate(quick)) if method.has_trees(problem) else None
    standings, thorough = Standings(), list[Candidate]()
    if pilot and (useful := pilot.useful_columns()) is not None:
        (narrow,) = train(problem, [method.small_network(Designs(problem, useful))])
        if pilot.prefers(narrow, next(one for one in quick if one.hidden)):
            standings, quick = Standings(columns=useful), [*quick, narrow]

    def boost(pilot: Pilot) -> Standings:
        if not pilot.pays(quick + thorough):
            return standings
        quick.extend(train(problem, [pilot.boosting], partial(progress, "Boosting")))
        corrected = method.corrected_boosting(problem, pilot.boosting, quick[-1], estimate(quick))
        thorough.extend(train(problem, corrected, partial(progress, "Boosting through the noise")))
        return replace(standings, boosting=pilot.boosting)

    if pilot and pilot.leads(quick):
        standings, pilot = boost(pilot), None
    transition = estimate(quick)
    if len(problem.trained) >= SMALL_TABLE:
        standings = replace(standings, hidden_gain=hidden_gain(problem, quick + thorough, transition))
    thorough += train(problem, method.thorough_learners(problem, standings, transition), partial(progress, "Training"))
    if pilot:
        standings = boost(pilot)

    polled = [denoised(candidate, transition) for candidate in quick if candidate.poll]
    ensemble = fit_ensemble(problem, quick + thorough + polled, transition, method.similarity)
    return replace(blend_with_clusters(problem, ensemble) if method.clusters else ensemble, standings=standings)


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
    trained = train(revised, method.thorough_learners(revised, ensemble.standings, None), report)
    candidates = [replace(one, model=f"{one.model}, after the answers") for one in trained]
    # Pooled against classes drawn from the posterior, the probabilities keep its doubt. Those classes are the first
    # models' own opinion, so however many they are, they do not outweigh the answers.
    others = (known == MISSING) & (usable > 0)
    share = min(1.0, max(inference.verified.sum(), _LEAST_POOLING_WEIGHT) / max(others.sum(), 1))
    judged = replace(problem, labels=drawn, weights=(usable * np.where(others, share, 1)).astype(np.float32))
    return ensemble.joined_by(judged, candidates)
