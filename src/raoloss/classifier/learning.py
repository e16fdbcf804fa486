"""The method: find the noise with robust losses, train again through it, and pool what helps out of fold."""

from dataclasses import replace
from functools import partial

import numpy as np

from raoloss.audit.inference import ClassFindings
from raoloss.audit.scores import Scores
from raoloss.audit.seeds import own_rng
from raoloss.audit.transition import anchor_transition, em_transition, vote_weights, with_share_of_errors
from raoloss.classifier.ensemble import Ensemble, fit_ensemble
from raoloss.classifier.guard import may_be_worse
from raoloss.classifier.jobs import Report, train
from raoloss.classifier.learners.clusters import blend_with_clusters
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.method import Method
from raoloss.classifier.predictors import Denoised
from raoloss.classifier.problem import Candidate, Problem
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress

_CORRECTIONS_FOR_EVEN_ODDS, _CALIBRATION_ROUNDS = 2, 8
_SHARES = np.linspace(0.05, 1, 10) ** 2
_LEAST_WORTH = 0.1  # of a row whose class is inferred, against one whose class is known
_ANSWER_WEIGHT, _UNLABELLED_WEIGHT = 2, 0.5  # against a labelled row that the posterior is sure of


def learn(problem: Problem, method: Method, progress: Progress) -> Ensemble:
    """From the labels as given."""
    designs, similarity = Designs(problem), method.similarity
    first = [*method.boosting(problem), *method.quick_learners(designs)]
    candidates = train(problem, first, partial(progress, "Finding the noise"))
    transition = first_estimate(problem, candidates, similarity)
    corrected = method.corrected_learners(designs, candidates, transition)
    candidates += train(problem, corrected, partial(progress, "Training"))
    ensemble = pool_through(problem, candidates, transition, similarity)
    if problem.features.dense.shape[1]:
        transition = anchor_transition(problem.noise_scores(ensemble.out_of_fold(problem.noise_rows)), similarity)
        candidates += train(problem, method.last_learners(designs, transition), partial(progress, "Training again"))
        ensemble = pool_through(problem, candidates, transition, similarity)
    return blend_with_clusters(problem, ensemble) if method.clusters(problem) else ensemble


def retrain(problem: Problem, method: Method, report: Report) -> list[Candidate]:
    """From labels that are taken to be right, which need none of the learners that only reveal the noise."""
    designs = Designs(problem)
    trees = train(problem, [*method.boosting(problem), *method.forest(problem)], lambda done: report(done / 2))
    learners = method.corrected_learners(designs, trees, None)
    learners += method.last_learners(designs, None) if problem.features.dense.shape[1] else []
    return trees + train(problem, learners, lambda done: report((1 + done) / 2))


def pool_through(
    problem: Problem, candidates: list[Candidate], transition: np.ndarray, similarity: np.ndarray | None
) -> Ensemble:
    read = [denoised(candidate, transition) for candidate in candidates if candidate.predicts_noisy_labels]
    return fit_ensemble(problem, candidates + read, transition, similarity)


def denoised(candidate: Candidate, transition: np.ndarray) -> Candidate:
    """A model that cannot train through the noise can still have its votes read through it."""
    predictor = Denoised(candidate.predictor, vote_weights(transition))
    return replace(candidate, corrected=True, predictor=predictor, out_of_fold=predictor.read(candidate.out_of_fold))


def first_estimate(problem: Problem, candidates: list[Candidate], similarity: np.ndarray | None) -> np.ndarray:
    """The transition matrix by the anchors of the candidates' mean. A fitted pool would imitate the noise too well."""
    mean = np.mean([candidate.out_of_fold[problem.noise_rows] for candidate in candidates], axis=0)
    return anchor_transition(problem.noise_scores(mean), similarity)


def fit_calibration(problem: Problem, ensemble: Ensemble, inference: ClassFindings) -> np.ndarray:
    """The matrix that turns the pool's probabilities into ones that are safe to act on.

    The pool takes for noise whatever looks like it, but right labels that are outcomes of chance look the same. So the
    probabilities follow the labels as given, and only corrections move them towards the classes that the audit expects.
    """
    rows, rng, found = problem.noise_rows, own_rng(), inference.audit.errors_found
    belief_in_noise = 1 - 0.5 ** (found / _CORRECTIONS_FOR_EVEN_ODDS)
    drawn = inference.evidence.scores[rows].draw(inference.posterior[:, rows], rng)
    labels = np.where(rng.random(len(rows)) < belief_in_noise, drawn, problem.labels[rows])
    scores = Scores.from_probabilities(np.exp(ensemble.out_of_fold(rows)), labels)
    # EM is slow to find that there is no noise left, so it starts from the share of the pool's noise that fits best.
    predicted, starts = scores.prior(), (with_share_of_errors(ensemble.transition, share) for share in _SHARES)
    start = max(starts, key=lambda one: np.log((predicted * one[scores.classes, labels]).sum(axis=0)).sum())
    return em_transition(scores, start, _CALIBRATION_ROUNDS)


def learn_from_posterior(
    problem: Problem, method: Method, ensemble: Ensemble, inference: ClassFindings, progress: Progress
) -> Ensemble:
    """Train again on each row's likeliest class, and pool with the first models.

    Answers have revised those classes, or rows with no label now have one (self-training), or both.
    """
    scores, known = inference.evidence.scores, inference.known
    likeliest = np.where(known == MISSING, scores.likeliest(inference.posterior), known)
    # Weighted by its lead over the runner-up, a row costs what a wrong guess of it would cost on average.
    runner_up, best = np.sort(inference.posterior, axis=0)[-2:]
    usable = np.where(scores.labels == MISSING, inference.verified, problem.weights)
    weights = usable * np.where(known == MISSING, best - runner_up + 0.01, _ANSWER_WEIGHT)
    unlabelled = problem.unlabelled[~inference.verified[problem.unlabelled]]
    weights[unlabelled] = _UNLABELLED_WEIGHT * (best - runner_up + 0.01)[unlabelled]
    revised = replace(problem, labels=likeliest, weights=(weights / weights[weights > 0].mean()).astype(np.float32))
    source = "the answers" if inference.verified.any() else "the unlabelled rows"
    trained = retrain(revised, method, partial(progress, f"Training on {source}"))
    candidates = [replace(one, model=f"{one.model}, after {source}") for one in trained]
    # The pool is fitted to the posterior, and here an answer counts for no more than any other row. Most were asked for
    # because the first models dispute them, so a pool that favoured them would learn to contradict those models.
    # The posterior is largely the models' own opinion, so all rows together weigh about as much as the answers do.
    worth = max(_LEAST_WORTH, inference.verified[usable > 0].mean())
    judged = replace(problem, labels=likeliest, weights=(worth * usable).astype(np.float32))
    rows = judged.scored
    targets = scores[rows].by_class(inference.posterior[:, rows]).T
    answered = np.flatnonzero(inference.verified[rows])
    targets[answered, known[rows[answered]]] = 1  # it may be outside the shortlist
    joined = ensemble.joined_by(judged, candidates, targets)
    if len(unlabelled):  # the few labelled rows could never show a gain beyond doubt
        return joined
    before, after = (one.out_of_fold(rows).argmax(axis=1) for one in (ensemble, joined))
    changed = np.flatnonzero(after != before)
    gains = targets[changed, after[changed]] - targets[changed, before[changed]]
    return ensemble if may_be_worse(gains, len(rows)) else joined
