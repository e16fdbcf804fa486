"""How annotators' votes arise from true classes: a hierarchical form of the model of Dawid and Skene (1979).

Each annotator has a confusion matrix. Its rows have Dirichlet priors, centred on that annotator's own mix of three
ways to answer: rightly, with the confusions of the whole crowd, or by a guess that ignores the row (as in MACE; Hovy
et al. 2013). Someone with few votes is thus described by three numbers rather than by K².

A vote is always judged by counts that leave its own row out. Otherwise an annotator with three votes would be their own
witness, and look perfect.
"""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from raoloss.audit.scores import Scores, posterior
from raoloss.audit.transition import shrunk_transition
from raoloss.labels.votes import Votes

# The strength of each prior, in votes: on the mix of ways, and on the labels that are guessed.
_MIX_PRIOR, _GUESS_PRIOR = 3.0, 4.0
# That of the prior on a matrix's row is fitted, since crowds differ in how much each member has ways of their own.
_ROW_PRIORS, _USUAL_ROW_PRIOR = np.array([1.5, 3, 6, 12, 24, 48]), 12.0
_VOTES_TO_FIT_A_PRIOR = 50_000
_VOTES_TO_COUNT = 10  # an annotator with this many has half a say in the usual mix
# How a right vote and a wrong one are first shared out among the three ways.
_FIRST_WAYS = np.array([[0.7, 0.0], [0.25, 0.6], [0.05, 0.4]], np.float32)
# People find the same rows hard, so n votes weigh as n / (1 + ρ (n − 1)) independent ones do (Kish). Where most of a
# row's annotators err, the posterior follows them, so the correlation that it shows is only a part of ρ.
_USUAL_CORRELATION, _VISIBLE_PART, _CORRELATION_RANGE = 0.15, 0.3, (0.05, 0.6)
_PAIRS_TO_SHOW_A_CORRELATION = 300
# A rule or a model errs where our model does. The share of its votes that only echo the features is one of these, and
# an echo is a draw from our model at one of these inverse temperatures.
_ECHO_SHARES, _ECHO_INVERSE_TEMPERATURES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.97), (1.5, 3.0, 8.0)
# The evidence that it takes to find an echo. It grows with the votes, as no model of them is exactly right.
_NATS_FOR_AN_ECHO, _NATS_PER_VOTE = 8.0, 0.03


class AnnotatorModel:
    """Fitted by expectation–maximisation, one call of `refit` a round.

    Unless a comment says otherwise, a table here is (shortlist, votes): an entry for each vote, and for each class that
    its row may have.
    """

    def __init__(self, votes: Votes, scores: Scores) -> None:
        self._votes, self._n_classes = votes, scores.n_classes
        annotators, true = votes.annotators.astype(np.int64), scores.classes[:, votes.rows]
        self._is_right = true == votes.labels
        # Numbers for the groups over which votes are counted.
        self._pair = true * self._n_classes + votes.labels
        self._own_label = _numbered(annotators * self._n_classes + votes.labels)
        self._own_cell = _numbered(self._own_label.astype(np.int64) * self._n_classes + true)
        self._own_row = _numbered(annotators * self._n_classes + true)
        beliefs = (scores.beliefs(value)[:, votes.rows] for value in _ECHO_INVERSE_TEMPERATURES)
        self._echoes = np.stack([(some * self._is_right).sum(axis=0) for some in beliefs])  # (temperatures, votes)
        # (votes,): each vote's weight if someone else has voted on its row too, and otherwise 0.
        self._in_company = votes.weights * votes.has_several[votes.rows]
        # What the last round found.
        self._ways: np.ndarray | None = None  # (3, votes)
        self._weighed = np.ones(1, np.float32)  # each vote's factor in its row's likelihood
        self._skill = np.ones(len(votes), np.float32)  # 1 for someone who is always right, 0 for one who guesses
        self._not_echoed: np.ndarray | float = 1.0
        self.correlation = _USUAL_CORRELATION
        """ρ, of the errors of two annotators on one row."""
        self.crowd = np.eye(self._n_classes)
        """T[true, given] of all the votes but the guesses."""

    def refit(self, chances: np.ndarray, finds_echoes: bool) -> np.ndarray:
        """From the posterior of the true classes to each row's likelihood, both (shortlist, rows)."""
        votes, own = self._votes, chances[:, self._votes.rows]
        counted, is_first = own * self._not_echoed, self._ways is None
        centres, skill = self._prior_centres(counted)
        in_cell = _group_sums(self._own_cell, counted * votes.weights) - counted * votes.weights
        in_row = _group_sums(self._own_row, counted * votes.weights) - counted
        counts = (in_cell.clip(0), in_row.clip(0), centres)
        without_vote = posterior(own, 1 / self._weighed)
        table = _posterior_mean(*counts, _USUAL_ROW_PRIOR if is_first else self._row_prior(without_vote, counts))
        if finds_echoes:
            share, echo = self._echo(without_vote, table, self._company(skill))
            mixed = (1 - share) * table + echo
            self._not_echoed, table, skill = (1 - share) * table / mixed, mixed, (1 - share) * skill

        self._skill = skill
        logs = np.log(table) * (votes.weights / (1 + self.correlation * self._company(skill)))
        self._weighed = np.exp(logs.clip(-60))
        totals = votes.sum_by_row(logs)
        return np.exp(totals - totals.max(axis=0))

    def fit_correlation(self, chances: np.ndarray) -> None:
        """Estimate ρ by how often two votes on a row are both wrong, beyond what their annotators' accuracies imply."""
        votes = self._votes
        own = chances[:, votes.rows] * votes.weights
        right = (own * self._is_right).sum(axis=0)
        accuracy = _group_sums(votes.annotators, right) / _group_sums(votes.annotators, votes.weights)
        on_class = _posterior_mean(
            _group_sums(self._own_row, own * self._is_right), _group_sums(self._own_row, own), accuracy, _MIX_PRIOR
        )
        residuals = (self._is_right - on_class) * votes.weights * self._skill
        products = (chances * (votes.sum_by_row(residuals) ** 2 - votes.sum_by_row(residuals**2))).sum()
        spreads = np.sqrt((own * on_class * (1 - on_class)).sum(axis=0).clip(0)) * self._skill
        seen = products / (spreads @ (_group_sums(votes.rows, spreads) - spreads) + 1e-9)
        pairs = self._skill @ self._company(self._skill) / 2
        share = pairs / (pairs + _PAIRS_TO_SHOW_A_CORRELATION)
        estimate = share * seen / _VISIBLE_PART + (1 - share) * _USUAL_CORRELATION
        self.correlation = float(np.clip(estimate, *_CORRELATION_RANGE))

    def _company(self, skill: np.ndarray) -> np.ndarray:
        """(votes,): how many others voted on the row. A guess is independent of everything, so only skill counts."""
        return (_group_sums(self._votes.rows, self._votes.weights * skill) - skill).clip(0)

    def _prior_centres(self, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(vote | true class) by the annotator's mix of ways alone, and for each vote the skill of that mix."""
        votes = self._votes
        if self._ways is None:
            right = (counted * self._is_right).sum(axis=0).clip(0, 1)
            self._ways = _FIRST_WAYS @ np.stack([right, 1 - right])
        ways = self._ways * votes.weights
        mix = self._mixes(ways)
        parts = [mix[0] * self._is_right, mix[1] * self._confusions(counted), mix[2] * self._guesses(ways[2])]
        centres = parts[0] + parts[1] + parts[2]
        shares = counted / centres
        self._ways = np.stack([(shares * part).sum(axis=0) for part in parts])
        return centres, mix[0] + mix[1] / 2

    def _mixes(self, ways: np.ndarray) -> np.ndarray:
        """(3, votes): how often each vote's annotator answers in each way."""
        totals = np.stack([np.bincount(self._votes.annotators, way) for way in ways])
        usual = (totals / (totals.sum(axis=0) + _VOTES_TO_COUNT)).sum(axis=1, keepdims=True) + 1e-3
        counts = (totals[:, self._votes.annotators] - ways).clip(0) + _MIX_PRIOR * usual / usual.sum()
        return (counts / counts.sum(axis=0)).astype(np.float32)

    def _confusions(self, counted: np.ndarray) -> np.ndarray:
        """P(vote | true class) for someone who has the crowd's confusions, and is right half of the time."""
        assert self._ways is not None, "the first round has shared the votes out"
        size, not_guessed = self._n_classes, 1 - self._ways[2] / (self._ways.sum(axis=0) + 1e-9)
        counts = np.bincount(self._pair.ravel(), (counted * (self._votes.weights * not_guessed)).ravel(), size**2)
        self.crowd = shrunk_transition(counts.reshape(size, size))
        accuracy = np.clip(counts[:: size + 1].sum() / counts.sum(), 0.5, 0.999)
        odds = self.crowd * np.where(np.eye(size), (1 - accuracy) / accuracy, 1)
        return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32).ravel()[self._pair]

    def _guesses(self, guessed: np.ndarray) -> np.ndarray:
        """(votes,): the chance that the annotator's guess is this vote's label."""
        votes = self._votes
        usual = np.bincount(votes.labels, votes.weights, self._n_classes) + 1
        same, every = (
            (_group_sums(groups, guessed) - guessed).clip(0) for groups in (self._own_label, votes.annotators)
        )
        return ((same + _GUESS_PRIOR * usual[votes.labels] / usual.sum()) / (every + _GUESS_PRIOR)).astype(np.float32)

    def _row_prior(self, without_vote: np.ndarray, counts: tuple[np.ndarray, ...]) -> float:
        """The strength under which each vote is best foretold by the others on its row: a posterior mean, in logs."""
        some = slice(None, None, 1 + len(self._votes) // _VOTES_TO_FIT_A_PRIOR)
        in_cell, in_row, centres, others = (table[:, some] for table in (*counts, without_vote))
        chances = ((others * _posterior_mean(in_cell, in_row, centres, float(one))).sum(axis=0) for one in _ROW_PRIORS)
        fits = np.array([self._in_company[some] @ np.log(values + 1e-9, dtype=float) for values in chances])
        steps = np.log(_ROW_PRIORS / _USUAL_ROW_PRIOR)
        return _USUAL_ROW_PRIOR * float(np.exp(softmax(fits - steps**2 / 2) @ steps))

    def _echo(self, without_vote: np.ndarray, table: np.ndarray, company: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each vote, the share of its annotator's votes that are echoes, and the chance of this vote as an echo.

        An annotator echoes the features if the model predicts their votes better than the true class does. Only rows
        that skilled others have voted on can tell those two apart.
        """
        votes, by_class = self._votes, (without_vote * table).sum(axis=0)

        def evidence(share: float, echo: np.ndarray) -> np.ndarray:
            chances = (1 - share) * by_class + share * echo
            return np.bincount(votes.annotators, votes.weights * company.clip(0, 1) * np.log(chances + 1e-9))

        fits = np.array([[evidence(share, echo) for echo in self._echoes] for share in _ECHO_SHARES])
        none = evidence(0, by_class * np.float32(np.exp(_NATS_PER_VOTE))) + _NATS_FOR_AN_ECHO
        chances = np.exp(fits - np.logaddexp(logsumexp(fits, axis=(0, 1)), none))
        shares = np.tensordot(_ECHO_SHARES, chances, 1).astype(np.float32)[:, votes.annotators]  # by temperature
        return shares.sum(axis=0), (shares * self._echoes).sum(axis=0)


def _posterior_mean(in_cell: np.ndarray, in_row: np.ndarray, centres: np.ndarray, strength: float) -> np.ndarray:
    return (in_cell + strength * centres) / (in_row + strength)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Small numbers for `keys`. Few of all the annotators' cells occur, and only those take memory."""
    return pd.factorize(keys.ravel())[0].astype(np.int32).reshape(keys.shape)


def _group_sums(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the sum over its group."""
    return np.bincount(groups.ravel(), values.ravel()).astype(np.float32)[groups]
