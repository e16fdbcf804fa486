"""Rows that are labelled unlike their lookalikes.

A model learns a vendor's habits from the vendor's column, and then doubts none of those labels. So each column in turn
is left out, and the labels are held against what the others predict.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raoloss.audit.findings import Evidence, Findings
from raoloss.insight.bayes import Coding, Tally
from raoloss.insight.facets import Facet, surprise

_MOST_ROWS, _MOST_SCORES = 50_000, 2_000_000  # the second is rows × classes
_MOST_COLUMNS = 100  # among more, ranges are left to the model's own doubts
_UNSURE_SHARE = 0.4  # a real effect tips the unclear rows, and wrong labels strike the clear ones too
_MARGIN, _MARGIN_OF_ONE_CLASS, _FEWEST_ROWS = 0.1, 0.3, 15
_HARDEST_CLASS = 2.0  # in multiples of the overall share that differs
_TO_ASK, _TO_SHOW = 5.0, 7.0  # the least `surprise`
_MOST_EXPLAINED = 0.3
_MOST_CONTRASTS = 3
_PROBES, _REFUTED, _CONFIRMED = 14, -3, 4


@dataclass(frozen=True, eq=False)
class Contrast:
    """A rule whose rows are labelled differently. That may be an error or a true effect, which only answers tell."""

    facet: Facet
    rule: int
    excess: float
    """The share of its labels that differ, beyond what is usual."""
    rows: np.ndarray
    """Rows of the rule whose label the other columns clearly contradict, in a random order."""
    peers: np.ndarray
    """For each of `rows`, some row with the label that those columns predict."""
    is_plain: bool
    """Whether it is worth showing before any answer: a category or a period whose rows look like the rest."""

    def probes(self, findings: Findings) -> np.ndarray:
        """The rows whose answers settle it. A suspect would not, since those are wrong everywhere."""
        return self.rows[~findings.flagged[self.rows] & ~np.isin(self.rows, findings.answers.unsure)][:_PROBES]

    def balance(self, findings: Findings) -> int:
        """The probes that proved wrong, less those that proved right: a sequential test."""
        probes = self.probes(findings)
        return int(2 * findings.changed[probes].sum() - findings.verified[probes].sum())

    def is_open(self, findings: Findings) -> bool:
        return _REFUTED < self.balance(findings) < _CONFIRMED

    def holds(self, findings: Findings) -> bool:
        return self.balance(findings) >= (_REFUTED + 1 if self.is_plain else _CONFIRMED)


def find_contrasts(facets: list[Facet], whole: Tally, evidence: Evidence, coding: Coding) -> list[Contrast]:
    """The strongest few, on different rows. `whole` is of all the facets."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(evidence.labelled))
    rows = rows[~pd.Series(evidence.grouping.copies[rows]).duplicated().to_numpy()]
    rows = rows[: min(_MOST_ROWS, _MOST_SCORES // coding.size)]
    tried = [facet for facet in facets if facet.kind != "number" or len(facets) <= _MOST_COLUMNS]
    tried = [facet for facet in tried if facet.kind == "text" or len(facets) > 1]
    if not tried or coding.size < 2:
        return []
    scores = whole.of_rows(rows) + np.log(whole.shares)
    # A text stays in, since one word is a small part of its evidence.
    without = (
        scores - (0 if one.kind == "text" else Tally([one], coding.codes, coding.size).of_rows(rows)) for one in tried
    )
    found = (_strongest(facet, rows, coding.codes, rest) for facet, rest in zip(tried, without, strict=True))
    kept: list[Contrast] = []
    taken = np.zeros(len(evidence), bool)
    for strength, one in sorted(found, key=lambda pair: -pair[0]):
        # A stronger rule's errors must not bear this one out.
        if strength >= _TO_ASK and (is_own := ~taken[one.rows]).mean() > 0.5:
            kept.append(replace(one, rows=one.rows[is_own], peers=one.peers[is_own]))
            taken |= one.facet.mask(one.rule)
    return kept[:_MOST_CONTRASTS]


def _strongest(facet: Facet, rows: np.ndarray, codes: np.ndarray, scores: np.ndarray) -> tuple[float, Contrast]:
    """`scores` (rows, classes) are those of the other columns."""
    given, predicted, size = codes[rows], scores.argmax(axis=1), scores.shape[1]
    lead = np.ptp(np.partition(scores, -2, axis=1)[:, -2:], axis=1)
    is_clear = pd.Series(lead).groupby(predicted).rank(pct=True).to_numpy() > _UNSURE_SHARE
    differs = is_clear & (predicted != given)
    usual = (np.bincount(predicted, differs, size) / np.bincount(predicted, is_clear, size).clip(min=1))[predicted]
    if facet.kind == "number":  # a range can hold most of a class, and so set what is usual for it
        usual = usual.clip(max=_HARDEST_CLASS * differs[is_clear].mean())
    values = np.zeros((len(codes), 3))
    values[rows] = np.c_[is_clear, differs, usual * is_clear]
    n_clear, *sums = facet.totals(values).T
    seen, expected = sums / n_clear.clip(min=1)
    strengths = surprise(n_clear * (n_clear >= _FEWEST_ROWS), seen, expected + _MARGIN * (1 - expected))
    if facet.kind == "category":  # a vendor may mistake one class alone
        pairs, which = np.unique(facet.matrix.indices[rows] * np.int64(size) + predicted, return_inverse=True)
        n_pair, n_differ, n_usual = (np.bincount(which, column) for column in values[rows].T)
        least = _MARGIN_OF_ONE_CLASS + (1 - _MARGIN_OF_ONE_CLASS) * n_usual / n_pair.clip(min=1)
        np.maximum.at(strengths, pairs // size, surprise(n_pair, n_differ / n_pair.clip(min=1), least) - np.log(size))
    # The margin favours a range's worst stretch, so its ends are set without it.
    rule = int(np.argmax(surprise(n_clear, seen, expected) * (strengths >= 0.7 * strengths.max())))
    inside = facet.mask(rule)[rows]
    # Where a column truly decides the label, the other columns of its rows lean the same way.
    labels, looks = (np.bincount(some, inside - inside.mean(), size) for some in (given, predicted))
    is_plain = bool(
        facet.kind in ("category", "date")
        and strengths[rule] >= _TO_SHOW
        and labels @ looks < _MOST_EXPLAINED * labels @ labels
    )
    peers = np.zeros(size, np.intp)
    peers[given] = rows
    excess = (seen[rule] - expected[rule]) / max(1 - expected[rule], 1e-9)
    return strengths[rule], Contrast(
        facet, rule, excess, rows[inside & differs], peers[predicted[inside & differs]], is_plain
    )
