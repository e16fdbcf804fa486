"""The audit of numbers: gross errors from the mixture, and ordinary ones from a reviewer's answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.special import expit

from raoloss.audit.answers import Answers
from raoloss.audit.findings import NO_ANSWERS, Evidence, Findings
from raoloss.audit.row_kernel import RowKernel
from raoloss.regression.answers import Basis, Revised, few_columns, recalibrated, revise
from raoloss.regression.noise import FACTORS, KINDS, OFFSETS, SHIFT, UNKNOWN

_Z = 1.96


class _Kernel(RowKernel):
    basis: Basis


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberEvidence(Evidence):
    """Its own fields have the shape (rows,). All but `predicted` are those of `Noise`."""

    target: Any
    predicted: np.ndarray
    gross: np.ndarray
    kind: np.ndarray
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
        kernel.basis = self.basis(dense, wide)
        return kernel

    def basis(self, *features: Any) -> Basis:
        miss, columns = np.nan_to_num(self.given - self.predicted), few_columns(len(self), *features)
        return Basis.of(miss / self.unit, self.spread / self.unit, self.predicted, columns)

    @cached_property
    def spread(self) -> np.ndarray:
        return np.maximum((self.high - self.low) / (2 * _Z), self.target.tolerance / 100)

    @cached_property
    def unit(self) -> float:
        return float(np.median(self.spread))

    @cached_property
    def decimals(self) -> int:
        """As many as nearly all the values have, or else two more than the tolerance needs."""
        values, most = self.given[self.labelled][:1000], max(0, 2 - int(np.floor(np.log10(self.target.tolerance))))
        return next((n for n in range(max(most, 7)) if np.mean(values.round(n) == values) > 0.9), most)


class NumberFindings(Findings):
    evidence: NumberEvidence

    @cached_property
    def revised(self) -> Revised:
        evidence, rows = self.evidence, self._told
        basis = self.kernel.basis if isinstance(self.kernel, _Kernel) and len(rows) else evidence.basis()
        changes, misses = ((self.labels - one)[rows] / evidence.unit for one in (evidence.given, evidence.predicted))
        gross, changed, *sizes, doubt = revise(basis, evidence.gross, rows, changes, misses)
        return Revised._make([gross, changed, *(evidence.unit * one for one in sizes), doubt])

    @cached_property
    def predicted_error(self) -> np.ndarray:
        is_wrong = self.changed[self._told]
        return recalibrated(np.add(*self._chances).clip(max=1), self._told, is_wrong, ~is_wrong)

    def suggest(self, rows: np.ndarray) -> np.ndarray:
        """A change that is much smaller than the tolerance would not mend a wrong value."""
        change = self.revised.change
        is_mended = self._is_ordinary & (np.abs(change) > self._tolerance / 2)
        values = np.where(is_mended, self.evidence.given + change, self._mended)
        return values[rows].clip(self.least).round(self.evidence.decimals)

    @cached_property
    def suggested(self) -> np.ndarray:
        """An ordinary correction must exceed the tolerance beyond doubt.

        It is learnt mostly from the largest misses, and on smaller ones it would else be wrong about half the time.
        """
        least_change = np.abs(self.revised.change) - _Z * self.revised.spread * self.revised.doubt**0.5
        return np.where(self._is_ordinary & (least_change < self._tolerance), self.labels, super().suggested)

    @property
    def doubt(self) -> np.ndarray:
        return self.revised.doubt

    @property
    def disputed(self) -> np.ndarray:
        return (self.labels < self.details["low"]) | (self.labels > self.details["high"])

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each row's expected true value, and the ends of its 95% range: (3, rows)."""
        evidence, expected = self.evidence, self.evidence.predicted + self.revised.bias
        # Where answers change values, the true ones scatter about the given ones too.
        more = _Z * self.revised.spread * self.revised.changed * bool(len(self._told))
        below, above = (np.hypot(end - evidence.predicted, more) for end in (evidence.low, evidence.high))
        return np.array([expected, expected - below, expected + above])

    @cached_property
    def details(self) -> dict[str, np.ndarray]:
        expected, low, high = self.ranges.clip(self.least).round(self.evidence.decimals or 1)
        looks_like = KINDS[np.where((self.error > 0.5) & (self.revised.gross > 0.5), self.evidence.kind, UNKNOWN)]
        return {"expected": expected, "low": low, "high": high, "looks_like": looks_like}

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The typical error is the median of the changes in the random checks, with the sign test's interval."""
        sizes = np.abs(self.labels - self.evidence.given)[self.answers.sample]
        sizes = np.sort(sizes[sizes > 0]).tolist()
        rank = 0 if self.checks_to_measure else int(stats.binom.ppf(0.025, len(sizes), 0.5))
        return {
            "tolerance": self._tolerance,
            "typical_error": float(np.median(sizes)) if rank > 0 else None,
            "typical_error_interval": [sizes[rank - 1], sizes[-rank]] if rank > 0 else None,
        }

    @property
    def remarks(self) -> list[str]:
        remarks = [f"A value counts as wrong if it is off by more than {self._tolerance:,.12g}."]
        if interval := self.figures["typical_error_interval"]:
            sizes = (f"{float(f'{one:.3g}'):,.12g}" for one in (self.figures["typical_error"], *interval))
            remarks.append("The typical correction, counting small ones too, is {} ({} to {}).".format(*sizes))
        if (in_mode := self.evidence.kind == SHIFT).any() and not self.verified[in_mode].any():
            remarks.append(
                f"{in_mode.sum():,} values miss by about the same amount. Only answers can tell if they are wrong."
            )
        counts = pd.Series(self.details["looks_like"]).value_counts().head(3)
        return remarks + [
            f"{n:,} {'value looks' if n == 1 else 'values look'} like {kind}." for kind, n in counts.items()
        ]

    @property
    def _tolerance(self) -> float:
        return self.evidence.target.tolerance

    @cached_property
    def least(self) -> float:
        """Prices and counts are not below 0."""
        return -np.inf if (self.labels[self.verified | (self.evidence.gross < 0.5)] < 0).any() else 0.0

    @cached_property
    def _told(self) -> np.ndarray:
        """The answered rows that had a value. Of a row's copies, one counts."""
        rows = np.flatnonzero(self.verified & self.evidence.labelled)
        return rows[np.unique(self.evidence.grouping.copies[rows], return_index=True)[1]]

    @property
    def _is_ordinary(self) -> np.ndarray:
        """A mask of the values that are more likely off through an ordinary error than through a gross one."""
        return self.evidence.labelled & np.less(*self._chances)

    @cached_property
    def _mended(self) -> np.ndarray:
        """Each true value, if the given one is a gross error."""
        evidence = self.evidence
        undone = (evidence.given - OFFSETS[evidence.kind]) / FACTORS[evidence.kind]
        return np.where(np.isnan(undone), evidence.predicted + self.revised.bias, undone)

    @cached_property
    def _chances(self) -> tuple[np.ndarray, np.ndarray]:
        """That each value is off by more than the tolerance through a gross error, and through an ordinary one."""
        revised = self.revised
        far = _beyond(self._tolerance, np.nan_to_num(self._mended - self.evidence.given), self.evidence.spread)
        small = _beyond(self._tolerance, revised.change, revised.spread)
        return revised.gross * far, (1 - revised.gross) * revised.changed * small


def _beyond(limit: float, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """P(|x| > limit) for a logistic x, whose tails are a little longer than a normal one's."""
    return expit(1.81 * (mean - limit) / spread) + expit(1.81 * (-mean - limit) / spread)
