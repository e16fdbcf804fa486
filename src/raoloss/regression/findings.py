"""The audit of numbers: gross errors from the mixture, and ordinary ones from a reviewer's answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse, stats
from scipy.special import expit, logit

from raoloss.audit.answers import Answers
from raoloss.audit.findings import NO_ANSWERS, Evidence, Findings
from raoloss.audit.row_kernel import RowKernel
from raoloss.regression.noise import SLIPS, student, typical_size
from raoloss.regression.systematic import Corrections, basis, few_columns

_Z = 1.96
# Without answers, nothing tells small errors from honest scatter. This is the chance that there are any.
_PRIOR_OF_SMALL_ERRORS = 0.25
_FEWEST_OF_A_CODE = 3


class _Kernel(RowKernel):
    """It also keeps the features, from which the answers learn."""

    columns: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberEvidence(Evidence):
    """Its own fields have the shape (rows,). All but `predicted` are those of `Noise`."""

    predicted: np.ndarray
    gross: np.ndarray
    slip: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def findings(self, answers: Answers = NO_ANSWERS, kernel: RowKernel | None = None) -> "NumberFindings":
        return NumberFindings(self, answers, kernel)

    @property
    def outline(self) -> np.ndarray:
        ranks = stats.rankdata(self.predicted) / len(self)
        return np.c_[ranks, 1 - ranks]

    def out_of_fold(self, rows: np.ndarray) -> np.ndarray:
        return self.predicted[rows, None]

    def kernel(self, dense: np.ndarray | None = None, wide: sparse.csr_matrix | None = None) -> RowKernel:
        kernel = _Kernel(self.strata, self.outline, dense, wide)
        kernel.columns = few_columns(dense, wide, len(self))
        return kernel

    @cached_property
    def spread(self) -> np.ndarray:
        return np.maximum((self.high - self.low) / (2 * _Z), self.target.tolerance / 100)

    @cached_property
    def decimals(self) -> int:
        """As many as nearly all the values have, or else two more than the tolerance needs."""
        values, most = self.given[self.labelled][:1000], max(0, 2 - int(np.floor(np.log10(self.target.tolerance))))
        return next((n for n in range(most) if np.mean(values.round(n) == values) > 0.9), most)

    @cached_property
    def looks_like(self) -> np.ndarray:
        """What each value would be if it were a gross error, or None. A code is shared by rows that it does not fit."""
        by_value = pd.Series(self.gross).groupby(self.given)
        count, least = (by_value.transform(name).to_numpy() for name in ("size", "min"))
        # Ten times a common value is common too, but only a code comes from rows of every level.
        levels = pd.Series(self.predicted).groupby(self.given).transform("std").to_numpy()
        is_code = (count >= _FEWEST_OF_A_CODE) & (least > 0.5) & ((self.slip < 0) | (levels > 2 * self.spread))
        is_code |= np.isin(np.abs(self.given), 10.0 ** np.arange(3, 10) - 1) & (self.gross > 0.5)
        return np.where(is_code, "a code for a missing value", np.array([*(one[0] for one in SLIPS), None])[self.slip])


class _Revised(NamedTuple):
    """For each row, given every answer but its own."""

    gross: np.ndarray
    change: np.ndarray
    """What to add to the value, unless it is a gross error."""
    change_spread: np.ndarray
    expected: np.ndarray
    """The true value, judged by the features alone."""


class NumberFindings(Findings):
    evidence: NumberEvidence

    @cached_property
    def revised(self) -> _Revised:
        """Each answer is put down to a gross error or to an ordinary one, by EM, and teaches about its kind."""
        evidence, rows = self.evidence, self._told
        unit, predicted = float(np.median(evidence.spread)), evidence.predicted
        spread, miss = evidence.spread / unit, np.nan_to_num(evidence.given - predicted) / unit
        miss = miss.clip(-6 * spread, 6 * spread)
        level = (predicted - np.median(predicted)) / typical_size(predicted - np.median(predicted))
        terms, families = basis(miss, level, getattr(self.kernel, "columns", np.zeros((len(miss), 0))))
        changes, off = ((self.labels - one)[rows] / unit for one in (evidence.given, predicted))
        scale = np.hypot(spread, 0.5 * miss)

        odds, shift = logit(evidence.gross.clip(1e-3, 1 - 1e-3)), np.zeros(2)
        weights = np.where(changes == 0, 1, 1 - evidence.gross[rows])
        for _ in range(4 if len(rows) else 1):
            model = Corrections.fit(terms[rows], families, changes, scale[rows], weights)
            change, variance = model.predict(terms[rows])
            # Leave one out, in closed form.
            left = 1 - (weights * variance / (model.noise * scale[rows]) ** 2).clip(max=0.99)
            own, width = (
                changes - (changes - change) / left,
                np.hypot(model.noise * scale[rows], (variance / left) ** 0.5),
            )
            ordinary = student((changes - own) / width) / width + 1e-300
            bias = own - model.slopes[0] * miss[rows]
            gross = (changes != 0) * student((off - bias) / spread[rows]) / spread[rows]
            shift = _recalibration(odds[rows], gross, ordinary)
            prior = expit(odds[rows] * (1 + shift[1]) + shift[0])
            weights = (1 - prior) * ordinary / ((1 - prior) * ordinary + prior * gross)

        change, variance = model.predict(terms)
        change[rows], variance[rows] = own, variance[rows] / left
        gross = expit(odds * (1 + shift[1]) + shift[0]) if len(rows) else evidence.gross
        expected = predicted + unit * (change - model.slopes[0] * miss)
        return _Revised(gross, unit * change, unit * np.hypot(model.noise * scale, variance**0.5), expected)

    @cached_property
    def predicted_error(self) -> np.ndarray:
        return self._chances[0] + self._chances[1]

    def suggest(self, rows: np.ndarray) -> np.ndarray:
        given, (gross, ordinary) = self.evidence.given, self._chances
        is_ordinary = self.evidence.labelled & (ordinary > gross) & (np.abs(self.revised.change) > self._tolerance / 2)
        return np.where(is_ordinary, given + self.revised.change, self._mended)[rows].round(self.evidence.decimals)

    @property
    def disputed(self) -> np.ndarray:
        return (self.labels < self.details["low"]) | (self.labels > self.details["high"])

    @cached_property
    def details(self) -> dict[str, np.ndarray]:
        evidence, expected = self.evidence, self.revised.expected
        # Once answers have changed values, the true ones are known to scatter about the given ones too.
        more = _Z * self.revised.change_spread * self._share_learnt
        low, high = (np.hypot(end - evidence.predicted, more) for end in (evidence.low, evidence.high))
        middle = {"expected": expected, "low": expected - low, "high": expected + high}
        looks_like = np.where((self.error > 0.5) & (self.revised.gross > 0.5), evidence.looks_like, None)
        return {name: one.round(evidence.decimals + 1) for name, one in middle.items()} | {"looks_like": looks_like}

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The typical error is the median change among the random checks that changed a value."""
        sample = self.answers.sample[self.verified[self.answers.sample]]
        sizes = np.sort(np.abs(self.labels - self.evidence.given)[sample])
        sizes = sizes[sizes > 0].tolist()
        rank = int(stats.binom.ppf(0.025, len(sizes), 0.5)) if not self.checks_to_measure else 0
        return {
            "tolerance": self._tolerance,
            "typical_error": float(np.median(sizes)) if rank > 0 else None,
            "typical_error_interval": [sizes[rank - 1], sizes[-rank]] if rank > 0 else None,
        }

    @property
    def remarks(self) -> list[str]:
        remarks = [f"A value counts as wrong if it is off by more than {self._tolerance:g}."]
        if interval := self.figures["typical_error_interval"]:
            typical, (low, high) = self.figures["typical_error"], interval
            remarks.append(f"A value that is off at all is typically off by {typical:.3g} ({low:.3g} to {high:.3g}).")
        counts = pd.Series(self.details["looks_like"]).value_counts()
        return remarks + [f"{n:,} look{'s' * (n == 1)} like {name}." for name, n in counts.head(3).items()]

    @property
    def _tolerance(self) -> float:
        return self.evidence.target.tolerance

    @cached_property
    def _told(self) -> np.ndarray:
        """The answered rows that had a value. Of a row's copies, one counts."""
        rows = np.flatnonzero(self.verified & self.evidence.labelled)
        return rows[np.unique(self.evidence.grouping.copies[rows], return_index=True)[1]]

    @property
    def _share_learnt(self) -> float:
        return len(self._told) / (len(self._told) + 5)

    @cached_property
    def _mended(self) -> np.ndarray:
        """Each true value, if the given one is a gross error."""
        evidence, (_, factors, offsets) = self.evidence, map(np.array, zip(*SLIPS, strict=True))
        is_slip = (evidence.slip >= 0) & (evidence.gross > 0.1) & (evidence.looks_like != "a code for a missing value")
        undone = (evidence.given - offsets[evidence.slip].astype(float)) / factors[evidence.slip].astype(float)
        return np.where(is_slip, undone, self.revised.expected)

    @cached_property
    def _chances(self) -> tuple[np.ndarray, np.ndarray]:
        """That each value is off by more than the tolerance through a gross error, and through an ordinary one."""
        gross, change, change_spread, _ = self.revised
        any_small = 1 - (1 - _PRIOR_OF_SMALL_ERRORS) * (1 - self._share_learnt)
        far = _beyond(self._tolerance, np.nan_to_num(self._mended - self.evidence.given), self.evidence.spread)
        return gross * far, (1 - gross) * any_small * _beyond(self._tolerance, change, change_spread)


def _beyond(limit: float, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """P(|x| > limit) for a logistic x, whose tails are a little longer than a normal one's."""
    return expit(1.81 * (mean - limit) / spread) + expit(1.81 * (-mean - limit) / spread)


def _recalibration(odds: np.ndarray, if_gross: np.ndarray, if_ordinary: np.ndarray) -> np.ndarray:
    """What to add to the log-odds of a gross error, and to their slope, given each answer's two likelihoods."""

    def loss(shift: np.ndarray) -> float:
        chance = expit(odds * (1 + shift[1]) + shift[0]).clip(max=1 - 1e-9)
        return np.sum((shift / [2, 0.3]) ** 2) / 2 - np.log(chance * if_gross + (1 - chance) * if_ordinary).sum()

    return optimize.minimize(loss, np.zeros(2), bounds=[(-20, 20), (-1, 2)], tol=1e-4).x
