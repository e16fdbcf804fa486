"""Learn P(true class | features, given label) from the answered rows.

    q = (1 − ε) · softmax(a · log posterior + b · log prior + c · [is the given label] + d · f(row)) + ε · others

It starts at the audit's own posterior (a = 1, b = c = ε = 0). ε is the share of labels that are wrong for reasons that
no column shows, and `others` spreads it evenly over the classes that were not given. Each given label has its own.

f is a Gaussian process for each class, and finds the kinds of row that are wrong. Its weight d is fitted on answers
that f has not seen, so where errors are random it fades. Which rows are asked depends only on what is conditioned on,
so asking for suspect rows does not bias the fit.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp, softmax

from raoloss.audit.row_kernel import RowKernel
from raoloss.audit.scores import posterior
from raoloss.audit.transition import shrunk_rates
from raoloss.labels.codes import MISSING

if TYPE_CHECKING:
    from raoloss.audit.evidence import ClassEvidence

# Gaussian priors on a, b, c and d.
_PRIOR_MEAN = np.array([1.0, 0.0, 0.0, 0.8])
_PRIOR_SPREAD = np.array([0.4, 0.4, 1.5, 0.4])
_LEAST_POSTERIOR, _LEAST_PRIOR = 1e-5, 1e-4

# The values of ε that are tried. Its prior counts as a few answers that found no such error.
_HIDDEN_SHARES, _PRIOR_CONFIRMATIONS = 0.9 * np.linspace(0.01, 1, 100) ** 2, 4
# Reviewers slip too. Without this, one slip on a plain row would move the whole model.
_UNTRIED_SLIP_RATE = 0.02  # of a reviewer who has not been compared with others
_SMALL_HIDDEN_SHARE = 0.02

_FOLDS = 5
_ANSWERS_PER_PROCESS = 1_500  # beyond this, several processes are fitted and averaged
_MOST_LEARNT_CLASSES = 32
_CURVATURE = 0.25  # of the log-likelihood in a logit, at most
_STEPS, _MOMENTUM = 20, 0.6


class _AnswerLikelihood:
    """The chance of each answer. A confirmation may be a slip, and a correction may be of a hidden error."""

    def __init__(self, answers: np.ndarray, given: np.ndarray, n_classes: int, slips: np.ndarray) -> None:
        self._given, is_answer = given, np.arange(n_classes)[:, None] == answers
        self._if_plain = np.where(is_answer, 1, slips * (answers == given)).astype(np.float32)
        self._if_hidden = ((answers != given) / (n_classes - 1)).astype(np.float32)

    def given_class(self, hidden: float) -> np.ndarray:
        """For each class of the softmax: (classes, answers)."""
        return (1 - hidden) * self._if_plain + hidden * self._if_hidden

    def log_total(self, predicted: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Of all the answers, for the softmax `predicted` (classes, answers) and each of the shares `hidden`."""
        plain = (predicted * self._if_plain).sum(axis=0)
        return np.log(np.outer(1 - hidden, plain) + np.outer(hidden, self._if_hidden)).sum(axis=1)

    def hidden_by_label(self, predicted: np.ndarray, overall: float) -> np.ndarray:
        """ε for each given label, by EM, and last that for no label.

        Errors often run one way only, so each is drawn towards `overall` only as far as the labels seem alike.
        """
        plain, size = (predicted * self._if_plain).sum(axis=0), len(predicted) + 1
        given = self._given % size
        shares, counts = np.full(size, overall), np.bincount(given, minlength=size)
        for _ in range(5):
            hidden = shares[given] * self._if_hidden
            blamed = np.bincount(given, hidden / (hidden + (1 - shares[given]) * plain + 1e-12), size)
            shares = shrunk_rates(blamed, counts - blamed, overall)
        return shares.astype(np.float32)


def revised_posterior(
    evidence: "ClassEvidence", kernel: RowKernel, rows: np.ndarray, labels: np.ndarray, slips: Mapping[int, float]
) -> np.ndarray:
    """q over every row's shortlist. An answered row's own q is cross-validated, so that it can be held to account."""
    scores, answered = evidence.scores, evidence.scores[rows]
    tables = (evidence.posterior, evidence.prior, scores.is_given)
    terms = np.stack(_terms(*(answered.by_class(table[:, rows]) for table in tables)))
    slip_rates = np.array([slips.get(row, _UNTRIED_SLIP_RATE) for row in rows.tolist()])
    answer = _AnswerLikelihood(labels, answered.labels, scores.n_classes, slip_rates)
    # The process must not dismiss many corrections alike as hidden errors, so it is fitted with a small ε.
    likelihood = answer.given_class(_SMALL_HIDDEN_SHARE)
    offset = np.tensordot(_fit_weights(terms, answer, np.array([_SMALL_HIDDEN_SHARE]))[0], terms, 1)

    learnt = _most_involved(labels, answered.labels, scores.n_classes)
    folds = np.unique(evidence.grouping.groups[rows], return_inverse=True)[1] % _FOLDS
    n_processes = -(-len(rows) // _ANSWERS_PER_PROCESS)
    dual, unseen = np.zeros((len(rows), len(learnt)), np.float32), np.zeros_like(offset)
    for part in (np.arange(start, len(rows), n_processes) for start in range(n_processes)):
        dual[part], unseen[np.ix_(learnt, part)] = _fit_process(
            kernel.gram(rows[part]), *_lumped(offset[:, part], likelihood[:, part], learnt), folds[part]
        )
    terms = np.concatenate([terms, unseen[None]])
    fitted, overall = _fit_weights(terms, answer, _HIDDEN_SHARES)
    hidden = answer.hidden_by_label(softmax(np.tensordot(fitted, terms, 1), axis=0), overall)[scores.labels]
    *weights, process_weight = fitted

    process = np.zeros((len(learnt) + 1, len(scores)), np.float32)  # the last row is for the classes not learnt
    process[:-1] = kernel.apply(rows, dual / n_processes).T
    process[:-1, rows] = unseen[learnt]
    index = np.full(scores.n_classes, len(learnt), np.int32)
    index[learnt] = np.arange(len(learnt))
    logits = process_weight * np.take_along_axis(process, index[scores.classes], axis=0)
    for weight, term in zip(weights, _terms(*tables), strict=True):
        logits += weight * term
    logits[-1, np.isinf(scores.log_odds[-1])] = -np.inf
    others = np.isfinite(scores.log_odds) & ~scores.is_given
    return (1 - hidden) * softmax(logits, axis=0) + hidden * others / others.sum(axis=0, dtype=np.float32)


def _terms(judged: np.ndarray, prior: np.ndarray, is_given: np.ndarray) -> list[np.ndarray]:
    return [np.log(judged + _LEAST_POSTERIOR), np.log(prior + _LEAST_PRIOR), is_given]


def _fit_weights(terms: np.ndarray, answer: _AnswerLikelihood, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """The most probable weights of `terms` (terms, classes, answers) by Fisher scoring, and ε among `shares`."""
    mean, precision = _PRIOR_MEAN[: len(terms)], _PRIOR_SPREAD[: len(terms)] ** -2

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray, float]:
        predicted = softmax(np.tensordot(weights.astype(np.float32), terms, 1), axis=0)
        fits = answer.log_total(predicted, shares) + _PRIOR_CONFIRMATIONS * np.log1p(-shares)
        return precision @ np.square(weights - mean) / 2 - fits.max(), predicted, float(shares[fits.argmax()])

    weights, (cost, predicted, hidden) = mean, evaluate(mean)
    for _ in range(_STEPS):
        centred = (terms - (terms * predicted).sum(axis=1, keepdims=True)).reshape(len(terms), -1)
        slope = centred @ posterior(predicted, answer.given_class(hidden)).ravel() - precision * (weights - mean)
        step = np.linalg.solve((centred * predicted.ravel()) @ centred.T + np.diag(precision), slope)
        while (tried := evaluate(weights + step))[0] > cost and np.abs(step).max() > 1e-3:
            step /= 2
        weights, (cost, predicted, hidden) = weights + step, tried
        if np.abs(step).max() < 0.01:
            break
    return weights.astype(np.float32), hidden


def _most_involved(answers: np.ndarray, given: np.ndarray, n_classes: int) -> np.ndarray:
    """The classes that get a process: those that the corrections name most often."""
    wrong = answers != given
    mentions = np.bincount(np.r_[answers[wrong], given[wrong & (given != MISSING)]], minlength=n_classes)
    return np.argsort(-mentions, kind="stable")[:_MOST_LEARNT_CLASSES]


def _lumped(logits: np.ndarray, likelihood: np.ndarray, learnt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both for the `learnt` classes, and in a last row for all the others together."""
    others = np.vstack([np.delete(logits, learnt, axis=0), np.full_like(logits[:1], -1e4)])
    of_others = (softmax(others, axis=0)[:-1] * np.delete(likelihood, learnt, axis=0)).sum(axis=0)
    return np.vstack([logits[learnt], logsumexp(others, axis=0)]), np.vstack([likelihood[learnt], of_others])


def _fit_process(
    gram: np.ndarray, offset: np.ndarray, likelihood: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode's dual weights (answers, classes), and f at each answer when its fold is left out (classes, answers).

    At the mode, the dual weights equal the log-likelihood's slope. Newton's steps under a fixed bound on the curvature
    (Böhning) need one inverse for all classes, folds and steps.
    """
    size = len(folds)
    # NumPy's, as SciPy has its own pool of threads, and two pools that take turns slow each other down.
    inverse = np.linalg.inv(np.eye(size, dtype=np.float32) + _CURVATURE * gram)
    seen = folds != np.arange(_FOLDS + 1)[:, None]  # the last model sees every answer
    logits = np.repeat(offset[:, None], _FOLDS + 1, axis=1)
    dual, dual_step, logit_step = np.zeros((3, *logits[:-1].shape), np.float32)
    for step in range(_STEPS):
        momentum = min(_MOMENTUM, step / (step + 3))
        dual += momentum * dual_step
        logits[:-1] += momentum * logit_step
        predicted = softmax(logits, axis=0)
        residual = (posterior(predicted, likelihood[:, None]) - predicted)[:-1] * seen - dual
        change = (residual.reshape(-1, size) @ inverse).reshape(residual.shape)
        logit_change = (residual - change) / _CURVATURE  # gram @ change, without the product
        dual += change
        logits[:-1] += logit_change
        dual_step, logit_step = momentum * dual_step + change, momentum * logit_step + logit_change
    return dual[:, -1].T, logits[:-1, folds, np.arange(size)] - offset[:-1]
