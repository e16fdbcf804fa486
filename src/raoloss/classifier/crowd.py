"""Learning from annotators' votes: train on their consensus, let the model revise it, and train again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raoloss.audit.consensus import consensus
from raoloss.audit.evidence import Evidence, weigh_votes_alone
from raoloss.classifier.ensemble import Ensemble
from raoloss.classifier.learning import learn
from raoloss.classifier.method import Method
from raoloss.classifier.problem import Problem
from raoloss.classifier.second_opinions import SecondOpinions
from raoloss.labels.votes import Votes
from raoloss.progress import Progress

_WORTH_A_ROUND = 0.01  # the share of the rows whose consensus has changed


def learn_from_votes(
    problem: Problem,
    method: Method,
    votes: Votes,
    weigh: Callable[[Ensemble, np.ndarray, Votes], Evidence],
    progress: Progress,
) -> tuple[Problem, Ensemble, Evidence]:
    """The last round's problem, its models, and what `weigh` makes of the votes by their out-of-fold scores.

    `problem` has the majority for labels. Where most rows have a single vote, the model alone would revise them, and
    a second round would only confirm its own opinion.
    """
    progress("Comparing the annotators", 0)
    opinions = SecondOpinions.find(problem, method, votes)
    votes = opinions.witnesses
    first = _on_consensus(problem, votes, weigh_votes_alone(np.arange(problem.n_classes), votes))
    ensemble = learn(first, method, progress)
    evidence = weigh(ensemble, votes.majority, votes)
    second = _on_consensus(problem, votes, evidence)
    changed, has_several = second.labels != first.labels, votes.has_several
    if changed[problem.trained].mean() < _WORTH_A_ROUND or has_several[problem.trained].mean() < 0.5:
        return first, ensemble, opinions.added_to(evidence)
    del ensemble, evidence  # or two rounds' scores would be in memory at once
    ensemble = learn(second, method, lambda stage, done: progress(f"{stage}, round 2", done))
    evidence = weigh(ensemble, votes.majority, votes)
    return second, ensemble, opinions.added_to(evidence)


def _on_consensus(problem: Problem, votes: Votes, evidence: Evidence) -> Problem:
    """Each row has its consensus, and is weighted by that class's lead over the runner-up."""
    scores, chances = evidence.scores, evidence.posterior
    labels = np.where(problem.weights > 0, consensus(scores, votes, evidence.prior, chances), problem.labels)
    is_label = scores.classes == labels
    lead = (chances * is_label).sum(axis=0) - (chances * ~is_label).max(axis=0)
    weights = problem.weights * (lead.clip(0) + 0.01)
    return replace(problem, labels=labels, weights=(weights / weights[problem.trained].mean()).astype(np.float32))
