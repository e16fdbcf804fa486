"""One table, read once for its slices and for the reasons against its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.findings import Findings
from raoloss.audit.result import LabelAudit
from raoloss.classifier.inputs import as_table, is_frame, is_one_column, plain
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.insight.bayes import Coding, Tally
from raoloss.insight.columns import read_columns
from raoloss.insight.contrasts import Contrast, find_contrasts
from raoloss.insight.facets import Facet, facet_of, quoted
from raoloss.insight.slices import Slice, find_slices

_MOST_CELLS = 30_000_000  # of numbers; more are pixels or embeddings as a rule
_MOST_REASONS, _MOST_SIMILAR = 3, 2
_LEADS_OF_A_RULE = 8  # a sheet asks them all at once
_LEAST_WEIGHT = 0.4  # in log-odds, of any reason but the first
_YARDSTICK_ROWS, _NEAR_SHARE = 200, 0.02  # a similar row is nearer than all but this share of rows drawn at random


@dataclass(frozen=True)
class Reasons:
    against: list[str]
    """The words and cells that weigh most against the label, the strongest first."""
    rival: str
    """The label that they point to."""
    similar: list[int]
    """The positions of answered rows that are much like this one, the nearest first."""


class Explainer:
    """`frame` has the columns that may be shown. Every audit that it is asked about is of the same given labels."""

    _coding: Coding  # of those labels, from the first audit

    def __init__(
        self,
        frame: Any,
        column_types: Mapping[str, str] | None = None,
        features: Features | None = None,
        **notation: Any,
    ) -> None:
        self._frame, self._kinds, self._features, self._notation = frame, column_types or {}, features, notation
        self._contrasts: list[Contrast] | None = None
        self._compared: tuple[Findings, np.ndarray, Any] | None = None

    def slices(self, audit: LabelAudit) -> list[Slice]:
        findings = self._findings(audit)
        return find_slices(self._facets, self._contrasted(findings), findings, self._coding)

    def leads(self, audit: LabelAudit) -> list[int]:
        """Rows to ask about, although the model trusts them, since they settle a slice."""
        findings = self._findings(audit)
        probes = [one.probes(findings) for one in self._contrasted(findings) if one.is_open(findings)]
        return [row for rows in probes for row in rows[~findings.verified[rows]][:_LEADS_OF_A_RULE].tolist()]

    def reasons(self, audit: LabelAudit, row: int) -> Reasons:
        """Every row gets them, for its likeliest other label, so that a random check does not stand out."""
        findings = self._findings(audit)
        coding, similar, target = self._coding, self._similar(findings, row), findings.evidence.target
        if not self._facets or coding.codes[row] < 0:
            return Reasons([], "", similar)
        (levels, evidence), own = self._tally.of_row(row), coding.codes[row]
        rival = findings.suggest(np.array([row]))
        if (other := coding.of(rival)[0]) in (own, -1):  # a number nearby, or a new set of tags
            other = np.where(np.arange(coding.size) == own, -np.inf, evidence.sum(axis=0)).argmax()
        weights = evidence[:, other] - evidence[:, own]
        n_reasons = np.clip(np.sum(weights > _LEAST_WEIGHT), np.any(weights > 0), _MOST_REASONS)
        against = [self._reason(row, *self._tally.source(one)) for one in levels[np.argsort(-weights)[:n_reasons]]]
        return Reasons(against, target.format(rival.tolist()[0]) if against else "", similar)

    def _reason(self, row: int, facet: Facet, level: int) -> str:
        if facet.kind == "text":
            return quoted(facet.levels[level])
        if pd.isna(cell := self._table[facet.name].iloc[row]) or cell == "":
            return f"{facet.name} is empty"
        return f"{facet.name} is {f'{cell:.5g}' if isinstance(cell, float) else quoted(cell)[1:-1]}"

    def _similar(self, findings: Findings, row: int) -> list[int]:
        if self._features is None or not len(answered := findings.answers.rows):
            return []
        if not self._compared or self._compared[0] is not findings:
            rows = np.r_[answered, np.random.default_rng(0).integers(len(self._features), size=_YARDSTICK_ROWS)]
            matrix = sparse.csr_matrix(self._features[rows].matrix())
            self._compared = findings, np.ravel(matrix.multiply(matrix).sum(axis=1)), matrix
        _, squares, matrix = self._compared
        own = sparse.csr_matrix(self._features[row : row + 1].matrix()).toarray()[0]
        distances, yardstick = np.split(squares - 2 * (matrix @ own), [len(answered)])
        near = np.flatnonzero((distances <= np.quantile(yardstick, _NEAR_SHARE)) & (answered != row))
        return answered[near[np.argsort(distances[near])[:_MOST_SIMILAR]]].tolist()

    def _findings(self, audit: LabelAudit) -> Findings:
        if not isinstance(audit, LabelAudit) or audit.findings is None:
            raise InputError("audit must be a LabelAudit, such as RobustClassifier.audit_ or Review.audit")
        if len(self._table) != len(audit.flagged):
            raise InputError(f"X has {len(self._table):,} rows, but the audit has {len(audit.flagged):,}")
        if not hasattr(self, "_coding"):
            if _is_reordered(self._table.index, audit.index):
                raise InputError("X has the audit's rows in another order. Pass X.loc[audit.index].")
            self._coding = Coding(audit.findings.evidence)
        return audit.findings

    def _contrasted(self, findings: Findings) -> list[Contrast]:
        if self._contrasts is None and self._facets:
            self._contrasts = find_contrasts(self._facets, self._tally, findings.evidence, self._coding)
        return self._contrasts or []

    @cached_property
    def _table(self) -> pd.DataFrame:
        if sparse.issparse(table := as_table(X := plain(self._frame))):
            return pd.DataFrame(index=range(table.shape[0]))
        if is_one_column(X):
            return table.set_axis([str(getattr(X, "name", None) or "the text")], axis=1)
        return table.rename(columns=str if is_frame(X) else "column {}".format)

    @cached_property
    def _facets(self) -> list[Facet]:
        numbers = self._table.select_dtypes("number")
        table = self._table.drop(columns=numbers.columns) if numbers.size > _MOST_CELLS else self._table
        columns = read_columns(table, self._kinds, **self._notation).items()
        facets = (facet_of(name, kind, values) for name, (kind, values) in columns if kind not in ("image", "vector"))
        # The label itself, left among the columns, would vouch for every row.
        labels = pd.factorize(self._coding.codes)[0]
        return [one for one in facets if not np.array_equal(pd.factorize(one.matrix.indices)[0], labels)]

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self._facets, self._coding.codes, self._coding.size)


def _is_reordered(index: pd.Index, first: pd.Index | None) -> bool:
    """An index that only counts the rows may have been reset, and says nothing."""
    if first is None or index.equals(first) or index.equals(pd.RangeIndex(len(index))):
        return False
    return index.is_unique and bool(index.isin(first).all())


def error_slices(audit: LabelAudit, X: Any, *, positions: bool = False) -> pd.DataFrame:
    """Find the few short rules that describe where the wrong labels are. On random noise it finds none.

    A rule is a category, a range, a period, a word or a label. Before any answer, it finds the categories and periods
    in which like rows get other labels. The rest needs the answers of a `Review`.

    Args:
        audit: From a fitted estimator's `audit_`, `audit_labels` or `Review.audit`.
        X: The audit's rows in their order, of shape (rows, columns), or their texts. Add any column that may
            explain errors, such as who labelled a row and when, even if the model never saw it.
        positions: Whether to add a column of that name, with the positions of each slice's rows.

    Returns:
        A line for each slice, the worst first: its `rule` as text; its number of `rows`; the estimated `error_rate`
            of its original labels, with a 95% interval from `low` to `high`; and its commonest error, in which the
            label is `given` and should be `likely`. Until answers narrow it, the interval is 0 to 1.

    Raises:
        InputError: If `audit` is no `LabelAudit`, or `X` has another number or order of rows.

    Examples:
        >>> from raoloss import audit_labels
        >>> size, vendor = np.linspace(0, 1, 600), np.tile(list("abcde"), 120)
        >>> y = np.where((size > 0.5) & (vendor != "c"), "large", "small")
        >>> large = np.where(vendor == "c", 0.1, 0.05 + 0.85 * size)  # the model has learnt the vendor's habit
        >>> audit = audit_labels(y, np.c_[large, 1 - large])
        >>> slices = error_slices(audit, pd.DataFrame({"size": size, "weight": size**3, "vendor": vendor}))
        >>> slices.loc[0, ["rule", "given", "likely"]].tolist()
        ['vendor is "c"', 'small', 'large']
    """
    names = ["rule", "rows", "error_rate", "low", "high", "given", "likely", *["positions"] * positions]
    lines = [vars(one) | {"rows": len(one.rows), "positions": one.rows} for one in Explainer(X).slices(audit)]
    return pd.DataFrame(lines, columns=names)
