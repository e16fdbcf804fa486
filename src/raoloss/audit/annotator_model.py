"""How annotators' votes arise from true classes: a hierarchical form of the model of Dawid and Skene (1979).

Each annotator has a confusion matrix. Its rows have Dirichlet priors, centred on the matrix of the whole crowd with
that annotator's own odds of being right. Someone with few votes is thus not described by K² numbers. The nearer they
are to chance, the more the centre is a guess that ignores the row (as in MACE; Hovy et al. 2013).

A vote is always judged by counts that leave its own row out. Otherwise an annotator with three votes would be their own
witness, and look perfect.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logsumexp

from raoloss.audit.scores import Scores, posterior
from raoloss.audit.transition import shrunk_transition
from raoloss.labels.votes import Votes

# The strength of each prior, in votes.
_ROW_PRIOR, _ACCURACY_PRIOR, _COVERAGE_PRIOR, _BATCH_PRIOR = 24.0, 4.0, 2.0, 50.0
# People find the same rows hard, so n votes weigh as n / (1 + ρ (n − 1)) independent ones do (Kish). Rules read the
# same features, so their ρ is higher.
_CORRELATION, _CORRELATION_OF_RULES = 0.25, 0.5
_COPY_SIMILARITY = (0.85, 0.95)  # between these cosines, two annotators go from two witnesses to one
# A rule or a model errs where our model does. The share of its votes that only echo the features is one of these, and
# an echo is a draw from our model at one of these inverse temperatures.
_ECHO_SHARES, _ECHO_INVERSE_TEMPERATURES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.97), (1.5, 3.0, 8.0)
_NATS_FOR_AN_ECHO = 8.0  # the evidence that it takes to find one


class AnnotatorModel:
    """Fitted by expectation–maximisation, one call of `refit` a round.

    Unless a comment says otherwise, a table here is (shortlist, votes): an entry for each vote, and for each class that
    its row may have.
    """

    def __init__(self, votes: Votes, scores: Scores) -> None:
        self._votes, self._scores, self._n_classes = votes, scores, scores.n_classes
        self._weights = _with_copies_shared(votes, scores.n_classes)
        annotators, true = votes.annotators.astype(np.int64), scores.classes[:, votes.rows]
        self._is_right = true == votes.labels
        # Numbers for the groups over which votes are counted.
        self._pair = true * self._n_classes + votes.labels
        self._own_label = _numbered(annotators * self._n_classes + votes.labels)
        self._own_cell = _numbered(annotators * self._n_classes**2 + self._pair)
        self._own_row = _numbered(annotators * self._n_classes + true)
        priors = (scores.prior(value)[:, votes.rows] for value in _ECHO_INVERSE_TEMPERATURES)
        self._echoes = np.stack([(some * self._is_right).sum(axis=0) for some in priors])  # (temperatures, votes)
        self._batch_logs = self._find_batches()
        # What the last round found.
        self._factors = np.ones(1, np.float32)  # each vote's factor in its row's likelihood
        self._not_echoed: np.ndarray | float = 1.0

    def refit(self, posteriors: np.ndarray, finds_echoes: bool) -> np.ndarray:
        """From the posterior of the true classes to each row's likelihood, both (shortlist, rows)."""
        votes, own = self._votes, posteriors[:, self._votes.rows]
        counted = own * self._not_echoed
        centres, skill = self._prior_centres(counted)
        in_cell = _group_sums(self._own_cell, counted * votes.weights) - counted * votes.weights
        in_row = _group_sums(self._own_row, counted * votes.weights) - counted
        table = (in_cell.clip(0) + _ROW_PRIOR * centres) / (in_row.clip(0) + _ROW_PRIOR)
        if finds_echoes:
            share, echo = self._echo(posterior(own, 1 / self._factors), table, self._company(skill))
            mixed = (1 - share) * table + echo
            self._not_echoed, table, skill = (1 - share) * table / mixed, mixed, (1 - share) * skill

        logs = np.log(table) * (self._weights / (1 + _CORRELATION * self._company(skill)))
        self._factors = np.exp(logs.clip(-60))
        totals = votes.sum_by_row(logs) + self._coverage_logs(posteriors) + self._batch_logs
        return np.exp(totals - totals.max(axis=0))

    def _find_batches(self) -> np.ndarray:
        """(shortlist, rows): by how much each class is commoner among the rows of a row's annotators, as a logarithm.

        People work in batches, and files are often sorted. All of a row's annotators show the same batch, hence a mean.
        """
        votes, scores = self._votes, self._scores
        usual = ((scores.label_counts + 1) / (scores.label_counts + 1).sum())[scores.classes[:, votes.rows]]
        counted = votes.has_several[votes.rows]  # lone votes would show the annotator's own bias instead
        is_majority = scores.is_given[:, votes.rows] & counted
        others = _group_sums(self._own_row, is_majority) - is_majority
        n_others = _group_sums(votes.annotators, counted) - counted
        logs = np.log((others / usual + _BATCH_PRIOR) / (n_others + _BATCH_PRIOR))
        return votes.sum_by_row(logs * votes.weights * ~votes.by_narrow_rule) / votes.per_row.clip(1).astype(np.float32)

    def _coverage_logs(self, posteriors: np.ndarray) -> np.ndarray:
        """(shortlist, rows): the log-likelihood of which rules have voted on a row, and which have abstained.

        A rule of one class always says the same, so its matrix tells nothing. People's gaps are not read in this way,
        since the classes would drift towards their batches.
        """
        is_rule, size = self._votes.by_narrow_rule, self._n_classes
        votes, weights = self._votes[is_rule], self._weights[is_rule]
        rules, true = _numbered(votes.annotators), self._scores.classes[:, votes.rows]
        own, counts = posteriors[:, votes.rows] * votes.weights, np.bincount(rules, votes.weights)[:, None]
        class_sizes = np.bincount(self._scores.classes.ravel(), posteriors.ravel(), size)
        # Each rule's coverage of each class, as hits / trials, with a prior that is centred on its overall coverage.
        seen = np.bincount((rules * size + true).ravel(), own.ravel(), len(counts) * size).reshape(-1, size)
        hits = seen + _COVERAGE_PRIOR / size
        trials = class_sizes + _COVERAGE_PRIOR / size * (votes.n_rows + 1) / counts
        silent = np.log((1 - hits / trials).clip(1e-9)) * np.bincount(rules, weights)[:, None] / counts
        voted = np.log((hits[rules, true] - own) / (trials[rules, true] - own)) * weights - silent[rules, true]
        logs = votes.sum_by_row(voted) + silent.sum(axis=0).astype(np.float32)[self._scores.classes]
        return logs / (1 + _CORRELATION_OF_RULES * (np.bincount(votes.rows, weights, votes.n_rows) - 1).clip(0))

    def _company(self, skill: np.ndarray) -> np.ndarray:
        """(votes,): how many others voted on the row. A guess is independent of everything, so only skill counts."""
        return (_group_sums(self._votes.rows, self._weights * skill) - self._weights * skill).clip(0)

    def _prior_centres(self, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(vote | true class) by the annotator's accuracy alone, and a skill for each vote: 0 by chance, 1 at best."""
        votes, size, counts = self._votes, self._n_classes, counted * self._votes.weights
        crowd = shrunk_transition(np.bincount(self._pair.ravel(), counts.ravel(), size**2).reshape(size, size))
        right, every = (counts * self._is_right).sum(axis=0), counts.sum(axis=0)
        usual = (right.sum() + 1) / (every.sum() + 2)
        right, every = ((_group_sums(votes.annotators, own) - own).clip(0) for own in (right, every))
        accuracy = ((right + _ACCURACY_PRIOR * usual) / (every + _ACCURACY_PRIOR)).clip(1e-3, 1 - 1e-3)
        odds, on_class = accuracy / (1 - accuracy) * (1 - usual) / usual, np.diag(crowd)[self._pair // size]
        centres = crowd.ravel()[self._pair] * np.where(self._is_right, odds, 1) / (1 + (odds - 1) * on_class)
        # How often the annotator gives this label on other rows, and how often such guesses would be right.
        habit = (_group_sums(self._own_label, votes.weights) - votes.weights + 1 / size) / (every + 1)
        shares = (self._scores.label_counts / self._scores.label_counts.sum())[votes.labels]
        by_chance = _group_sums(votes.annotators, shares) / np.bincount(votes.annotators)[votes.annotators]
        skill = ((accuracy - by_chance) / (1 - by_chance).clip(1e-3)).clip(0, 1).astype(np.float32)
        guessed = (1 - skill) ** 2
        return ((1 - guessed) * centres + guessed * habit).astype(np.float32), skill

    def _echo(self, without_vote: np.ndarray, table: np.ndarray, company: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each vote, the share of its annotator's votes that are echoes, and the chance of this vote as an echo.

        An annotator echoes the features if the model predicts their votes better than the true class does. Only rows
        that skilled others have voted on can tell those two apart.
        """
        votes, by_class = self._votes, (without_vote * table).sum(axis=0)

        def evidence(share: float, echo: np.ndarray) -> np.ndarray:
            likelihood = (1 - share) * by_class + share * echo
            return np.bincount(votes.annotators, votes.weights * company.clip(0, 1) * np.log(likelihood + 1e-9))

        fits = np.array([[evidence(share, echo) for echo in self._echoes] for share in _ECHO_SHARES])
        none = evidence(0, by_class) + _NATS_FOR_AN_ECHO
        weights = np.exp(fits - np.logaddexp(logsumexp(fits, axis=(0, 1)), none))
        shares = np.tensordot(_ECHO_SHARES, weights, 1).astype(np.float32)[:, votes.annotators]  # by temperature
        return shares.sum(axis=0), (shares * self._echoes).sum(axis=0)


def _with_copies_shared(votes: Votes, n_classes: int) -> np.ndarray:
    """The votes' weights, where annotators who nearly always cast the same votes share the say of one.

    Copies would vouch for each other, and look perfect. Each class counts alike, as everyone agrees on a common one.
    A row keeps its total, since experts agree as closely as copies do.
    """
    sizes = np.bincount(votes.labels, votes.weights)
    cells = _numbered(votes.rows.astype(np.int64) * n_classes + votes.labels)
    cast = sparse.csr_matrix((votes.weights / np.sqrt(sizes[votes.labels]), (votes.annotators, cells)))
    shared = (cast @ cast.T).tocoo()
    lengths = np.sqrt(shared.diagonal())
    likeness = np.interp(shared.data / (lengths[shared.row] * lengths[shared.col]), _COPY_SIMILARITY, (0, 1))
    weights = votes.weights / np.bincount(shared.row, likeness)[votes.annotators]
    return (weights * (votes.per_row[votes.rows] / _group_sums(votes.rows, weights))).astype(np.float32)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Small numbers for `keys`. Few of all the annotators' cells occur, and only those take memory."""
    return pd.factorize(keys.ravel())[0].astype(np.int32).reshape(keys.shape)


def _group_sums(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the sum over its group."""
    return np.bincount(groups.ravel(), values.ravel()).astype(np.float32)[groups]
