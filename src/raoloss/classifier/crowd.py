"""Learning from annotators' votes: train on their majority, let the model revise it, and train again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from raoloss.audit.consensus import consensus
from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.scores import posterior
from raoloss.classifier.ensemble import Ensemble
from raoloss.classifier.learning import learn
from raoloss.classifier.method import Method
from raoloss.classifier.problem import Problem
from raoloss.labels.votes import Votes
from raoloss.progress import Progress

_WORTH_A_ROUND = 0.01  # the share of the rows whose consensus has changed
_BUSY_SHARE, _FEWEST_RIVALS = 0.25, 30  # of all votes; other annotators' votes on the same rows
_FORETOLD, _CLEARLY = 0.8, 0.03  # the share of a rule's votes that the model foretells; a difference in such shares
_WEIGHT_OF_A_RULE, _ODDS_AGAINST_A_RULE = 0.05, 3.0


def learn_from_votes(
    problem: Problem,
    method: Method,
    votes: Votes,
    weigh: Callable[[Ensemble, np.ndarray, Votes], ClassEvidence],
    progress: Progress,
) -> tuple[Problem, Ensemble, ClassEvidence]:
    """The last round's problem, its models, and what `weigh` makes of the votes by out-of-fold scores."""

    def learn_again(labelled: Problem, purpose: str) -> Ensemble:
        return learn(labelled, method, lambda stage, done: progress(f"{stage}, {purpose}", done))

    trained_on = _on_majority(problem, votes)
    ensemble = learn(trained_on, method, progress)
    foretold = _are_foretold(votes, ensemble)
    suspect, rivals = _suspected_rule(votes, foretold)
    if suspect.any():
        # An expert's votes are foretold as a rule's are. But a model that has learnt a rule is no good judge of the
        # others' votes, and one that learns from the others does better.
        others = replace(votes, weights=np.where(suspect, _WEIGHT_OF_A_RULE * votes.weights, votes.weights))
        judge = learn_again(_on_majority(problem, others), "for a second opinion")
        if _are_foretold(votes, judge)[rivals].mean() > foretold[rivals].mean() + _CLEARLY:
            evidence = weigh(judge, others.majority, others)
            trained_on = _on_consensus(problem, others, evidence)
            return trained_on, learn_again(trained_on, "round 2"), _of_all_votes(evidence, votes, trained_on.labels)
    evidence = weigh(ensemble, votes.majority, votes)
    revised = _on_consensus(problem, votes, evidence)
    changed = np.mean((revised.labels != trained_on.labels)[problem.trained])
    # Where most rows have one vote, another round would only confirm the model's own opinion.
    if changed < _WORTH_A_ROUND or votes.has_several[problem.trained].mean() < 0.5:
        return trained_on, ensemble, evidence
    ensemble = learn_again(revised, "round 2")
    return revised, ensemble, weigh(ensemble, votes.majority, votes)


def _of_all_votes(evidence: ClassEvidence, votes: Votes, labels: np.ndarray) -> ClassEvidence:
    """With the rule's votes again. A majority of the rule's making gets no benefit of the doubt over `labels`."""
    scores = evidence.scores
    is_favoured = (scores.classes == labels) & (scores.labels != votes.majority)
    leaning = posterior(evidence.posterior, np.where(is_favoured, _ODDS_AGAINST_A_RULE, 1).astype(np.float32))
    return replace(evidence, scores=replace(scores, labels=votes.majority), posterior=leaning, votes=votes)


def _are_foretold(votes: Votes, ensemble: Ensemble) -> np.ndarray:
    return ensemble.out_of_fold().argmax(axis=1)[votes.rows] == votes.labels


def _suspected_rule(votes: Votes, foretold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the votes of a busy annotator whom the model foretells best, if any, and of the others on their rows."""
    is_busy = np.bincount(votes.annotators, ~votes.by_narrow_rule) > _BUSY_SHARE * len(votes)
    rates = is_busy * np.bincount(votes.annotators, foretold) / np.bincount(votes.annotators).clip(1)
    own = votes.annotators == rates.argmax()
    rivals = ~own & np.isin(votes.rows, votes.rows[own])
    is_suspect = rivals.sum() >= _FEWEST_RIVALS and rates.max() > max(_FORETOLD, foretold[rivals].mean() + _CLEARLY)
    return own & is_suspect, rivals


def _on_majority(problem: Problem, votes: Votes) -> Problem:
    """Each row is weighted by the majority's lead over the runner-up, so that the model takes no side in a tie."""
    shares = votes.weights / votes.per_row.clip(1)[votes.rows]
    is_rival, shape = votes.labels != votes.majority[votes.rows], (votes.n_rows, problem.n_classes)
    runner_up = sparse.csr_matrix((shares * is_rival, (votes.rows, votes.labels)), shape).max(axis=1).toarray()[:, 0]
    return _relabelled(problem, votes.majority, np.bincount(votes.rows, shares * ~is_rival, votes.n_rows) - runner_up)


def _on_consensus(problem: Problem, votes: Votes, evidence: ClassEvidence) -> Problem:
    """Each row is weighted by the lead of its consensus over the likeliest other class."""
    scores, posteriors = evidence.scores, evidence.posterior
    labels = consensus(scores, votes, evidence.prior, posteriors)
    is_label = scores.classes == labels
    return _relabelled(problem, labels, (posteriors * is_label).sum(axis=0) - (posteriors * ~is_label).max(axis=0))


def _relabelled(problem: Problem, labels: np.ndarray, lead: np.ndarray) -> Problem:
    labels, weights = np.where(problem.weights > 0, labels, problem.labels), problem.weights * (lead.clip(0) + 0.01)
    return replace(problem, labels=labels, weights=(weights / weights[problem.trained].mean()).astype(np.float32))
