"""Correct the model and the audit by a random sample of verified rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from raoloss.classifier.designs import designs
from raoloss.classifier.learning import Consensus, Method, evidence_of, train_all
from raoloss.classifier.pooling import fit_pool
from raoloss.classifier.predictors import Predictor, Remapped
from raoloss.classifier.problem import Candidate, Problem
from raoloss.labels.codes import MISSING
from raoloss.noise.audit import Findings
from raoloss.noise.estimation import wilson_interval
from raoloss.noise.model import Evidence
from raoloss.noise.sample import contradicts, looks_random, systematic_errors, with_noise_rate
from raoloss.noise.transition import shrunk_transition
from raoloss.progress import Progress


@dataclass(frozen=True)
class Outcome:
    predictor: Predictor
    findings: Findings
    trials: list[tuple[Candidate, float]]
    """Every candidate with its weight in the predictor."""


def conclude(
    problem: Problem,
    method: Method,
    consensus: Consensus,
    sample: np.ndarray | None,
    original: np.ndarray | None,
    progress: Progress,
) -> Outcome:
    """`sample` masks the verified rows that were drawn at random; `original` has the labels before checking."""
    findings = Findings.from_model(consensus.evidence(problem.labels), consensus.noise, problem.verified)
    outcome = Outcome(consensus.pool, findings, consensus.trials())
    if sample is None and problem.verified.any() and looks_random(np.exp(consensus.held_out), problem.verified):
        sample = problem.verified
    if sample is None or not (sample := sample & (problem.weights > 0)).any():
        return outcome

    # The labels as the labellers gave them. A verified row's is lost unless the caller kept it.
    given = np.where(problem.verified, MISSING if original is None else original, problem.labels)
    taught = np.exp(consensus.held_out)
    taught *= np.where((given == MISSING)[:, None], 1, consensus.noise.transition.T.astype(np.float32)[given])
    taught /= taught.sum(axis=1, keepdims=True)
    if contradicts(taught[sample], problem.labels[sample]):
        outcome = _corrected(problem, method, consensus, taught, given, sample, progress)
    bounds = wilson_interval(outcome.findings.noise_rate(problem.verified), int(sample.sum()))
    return replace(outcome, findings=replace(outcome.findings, rate_bounds=bounds))


def _corrected(
    problem: Problem,
    method: Method,
    consensus: Consensus,
    taught: np.ndarray,
    given: np.ndarray,
    sample: np.ndarray,
    progress: Progress,
) -> Outcome:
    """Pool the consensus, mapped to the true classes, with models that listen to the verified rows."""
    mapping = systematic_errors(taught[sample], problem.labels[sample]).astype(np.float32)
    extra = _verified_candidates(problem, method, _transition(taught @ mapping, given), progress)
    parts: list[Predictor] = [Remapped(consensus.pool, mapping), *(candidate.predictor for candidate in extra)]
    others = [candidate.held_out for candidate in extra]
    truth = np.eye(problem.n_classes)[problem.labels[sample]]

    from_features = [np.log(np.exp(consensus.held_out) @ mapping), *others]
    pooling = fit_pool([scores[sample] for scores in from_features], truth, problem.weights[sample])
    with_label = [np.log(taught @ mapping), *others]
    posterior = softmax(pooling.combine(with_label), axis=1)
    labelled = np.flatnonzero(given != MISSING)
    if (given[sample] != MISSING).all():
        rate = np.mean(given[sample] != problem.labels[sample])
    else:
        # The posterior trusts the labels too much. The consensus's misses count its own mistakes as theirs.
        believed = 1 - posterior[labelled, given[labelled]].mean()
        missed = np.mean(taught[sample].argmax(axis=1) != problem.labels[sample])
        rate = max(believed, (believed + missed) / 2)
    posterior[labelled] = with_noise_rate(posterior[labelled], given[labelled], rate)

    evidence = evidence_of(pooling.combine(from_features), problem.labels)
    shortlisted = np.take_along_axis(posterior.T, evidence.classes, axis=0) * np.isfinite(evidence.scores)
    findings = Findings(evidence, shortlisted, _transition(posterior, given), (0.0, 0.0))
    first, *weights = pooling.weights.tolist()
    trials = [(candidate, weight * first) for candidate, weight in consensus.trials()]
    return Outcome(pooling.predictor(parts), findings, trials + list(zip(extra, weights, strict=True)))


def _transition(posterior: np.ndarray, given: np.ndarray) -> np.ndarray:
    evidence = Evidence.from_probabilities(posterior[given != MISSING], given[given != MISSING], floor=1e-12)
    return shrunk_transition(evidence.counts(evidence.beliefs(1.0)))


def _verified_candidates(
    problem: Problem, method: Method, transition: np.ndarray, progress: Progress
) -> list[Candidate]:
    """Models of the verified rows alone, and of all rows with the verified ones weighing as much as the rest."""
    alone = problem.weights * problem.verified
    rest = problem.weights - alone
    candidates = []
    for name, weights in (("alone", alone), ("first", alone + rest * alone.sum() / max(rest.sum(), alone.sum()))):
        part = replace(problem, weights=weights / weights[weights > 0].mean())
        trained = train_all(
            part, designs(part)[1], method.thorough_losses, transition, f"Verified rows {name}", progress
        )
        candidates += [replace(candidate, model=f"{candidate.model}, verified rows {name}") for candidate in trained]
    return candidates
