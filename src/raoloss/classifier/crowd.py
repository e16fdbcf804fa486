"""Learning from annotators' votes: train on their consensus, let the model revise it, and train again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raoloss.audit.evidence import Evidence, weigh_votes_alone
from raoloss.classifier.ensemble import Ensemble
from raoloss.classifier.learning import learn
from raoloss.classifier.method import Method
from raoloss.classifier.problem import Problem
from raoloss.classifier.second_opinions import SecondOpinions
from raoloss.labels.votes import Votes
from raoloss.progress import Progress

_MOST_ROUNDS = 3
_WORTH_A_ROUND = 0.01  # the share of the rows whose consensus has changed


def learn_from_votes(
    problem: Problem,
    method: Method,
    votes: Votes,
    weigh: Callable[[Ensemble, np.ndarray, Votes], tuple[Evidence, float]],
    progress: Progress,
) -> tuple[Problem, Ensemble, Evidence, float]:
    """The last round's problem, its models, and what `weigh` makes of the votes by their out-of-fold scores.

    `problem` has the majority for labels. Where most rows have a single vote, the model alone would revise them, and
    each further round would only confirm its own opinion. Then there is one round.
    """
    progress("Comparing the annotators", 0)
    opinions = SecondOpinions.find(problem, method, votes)
    witnesses = opinions.witnesses
    rounds = _MOST_ROUNDS if witnesses.has_several[problem.trained].mean() >= 0.5 else 1
    following = _on_consensus(problem, weigh_votes_alone(np.arange(problem.n_classes), witnesses))
    number = 1

    def report(stage: str, done: float) -> None:
        progress(f"{stage}, round {number}" if number > 1 else stage, done)

    while True:
        trained_on, ensemble = following, learn(following, method, report)
        evidence, support = weigh(ensemble, witnesses.majority, witnesses)
        following = _on_consensus(problem, evidence)
        if number == rounds or np.mean((following.labels != trained_on.labels)[problem.trained]) < _WORTH_A_ROUND:
            return trained_on, ensemble, opinions.added_to(evidence), support
        number += 1
        del ensemble, evidence  # or two rounds' scores would be in memory at once


def _on_consensus(problem: Problem, evidence: Evidence) -> Problem:
    """Each row has its likeliest class, and is weighted by that class's lead over the runner-up."""
    runner_up, best = np.sort(evidence.posterior, axis=0)[-2:]
    weights = problem.weights * (best - runner_up + 0.01)
    labels = np.where(problem.weights > 0, evidence.scores.likeliest(evidence.posterior), problem.labels)
    return replace(problem, labels=labels, weights=(weights / weights[problem.trained].mean()).astype(np.float32))
