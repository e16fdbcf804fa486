"""The few short rules that describe where the wrong labels are."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit.findings import Findings
from raoloss.audit.rate import wrong_label_bounds
from raoloss.insight.bayes import Coding
from raoloss.insight.contrasts import Contrast
from raoloss.insight.facets import Facet, facet_of, quoted, surprise

_MOST_SLICES = 5
_FEWEST_ROWS, _LARGEST_SHARE = 10, 2 / 3
_FALSE_ALARMS = 0.01  # the chance that random errors pass for a slice
# A model doubts hard rows too, so a slice must clear the rate elsewhere by a margin: a wide one until answers agree.
_MARGIN, _MARGIN_UNANSWERED, _LEAST_SURPRISE = 0.1, 0.25, 2.0
_FEWEST_FOUND, _FOUND_SHARE = 3, 0.7  # of the answers in it
_FOUND_IN_LATER = 25


@dataclass(frozen=True, eq=False)
class Slice:
    """Rows that a rule describes. The rate and its 95% interval are of their labels as first given."""

    rule: str
    rows: np.ndarray
    error_rate: float
    low: float
    high: float
    given: Any
    likely: Any
    finding: str
    """The rest in words."""

    @property
    def sentence(self) -> str:
        return f"Where {self.rule}: {self.finding}"


def find_slices(facets: list[Facet], contrasts: list[Contrast], findings: Findings, coding: Coding) -> list[Slice]:
    """The worst first. Each is sought among the rows that the earlier ones leave."""
    evidence, found = findings.evidence, []
    wrong = np.nan_to_num(findings.error) + findings.changed
    weights = evidence.labelled / np.bincount(evidence.grouping.copies)[evidence.grouping.copies]
    for contrast in (one for one in contrasts if one.holds(findings)):
        mask = contrast.facet.mask(contrast.rule) & evidence.labelled
        found.append(_described(contrast.facet.text(contrast.rule), mask, wrong, findings, contrast))
        weights = weights * ~mask
    if evidence.target.widget == "choice":
        facets = [*facets, facet_of("the label", "label", pd.Series(evidence.target.texts(evidence.given)))]
    values = np.c_[np.ones(len(wrong)), wrong, _exposure(findings, coding), findings.verified, findings.changed]
    while len(found) < _MOST_SLICES and (best := _worst_rule(facets, values * weights[:, None], bool(found))):
        mask = best[0].mask(best[1]) & evidence.labelled
        found.append(_described(best[0].text(best[1]), mask, wrong, findings))
        weights = weights * ~mask
    overall = wrong[evidence.labelled].mean()
    return sorted(found, key=lambda one: -surprise(len(one.rows), one.error_rate, overall))


def _exposure(findings: Findings, coding: Coding) -> np.ndarray:
    """How many times the overall rate random noise gives each row's label. It hits a rare label the hardest."""
    codes, likely = coding.codes, coding.of(findings.suggested)
    if findings.evidence.target.widget != "choice" or coding.size < 2:
        return np.ones(len(codes))
    given, true = (np.bincount(some[some >= 0], minlength=coding.size) / (some >= 0).sum() for some in (codes, likely))
    return ((1 - true) / (coding.size - 1) / given)[codes]


def _worst_rule(facets: list[Facet], values: np.ndarray, is_later: bool) -> tuple[Facet, int] | None:
    """`values` has a row's weight, and times that its error, its exposure, and whether it was answered and changed."""
    (n_all, n_wrong, *_), best, most = values.sum(axis=0), None, 0.0
    for facet in facets:
        totals = facet.totals(values)
        rules = np.flatnonzero((totals[:, 0] >= _FEWEST_ROWS) & (totals[:, 0] <= _LARGEST_SHARE * n_all))
        if not len(rules):
            continue
        size, wrong, exposure, answered, changed = totals[rules].T
        rate, elsewhere = wrong / size, (n_wrong - wrong) / (n_all - size)
        usual = np.maximum(elsewhere, (exposure > size) * exposure / size * n_wrong / n_all)
        is_borne_out = (changed >= _FEWEST_FOUND) & (changed >= _FOUND_SHARE * answered)
        if is_later:  # an earlier slice's errors cast doubt on all rows like them, so this one needs more of its own
            is_borne_out &= changed >= np.minimum(_FOUND_IN_LATER, wrong / 4)
        margin = np.where(is_borne_out, _MARGIN, _MARGIN_UNANSWERED if facet.kind == "category" else 1)
        least = np.maximum(usual + margin * (1 - usual), 2 * usual / (1 + usual))  # and twice the odds
        strength = surprise(size, rate, usual) - np.log(len(rules) * len(facets) / _FALSE_ALARMS)
        strength *= surprise(size, rate, least) >= _LEAST_SURPRISE
        if strength.max() > most:
            best, most = (facet, int(rules[strength.argmax()])), strength.max()
    return best


def _described(
    rule: str, mask: np.ndarray, wrong: np.ndarray, findings: Findings, contrast: Contrast | None = None
) -> Slice:
    """Only the random checks among the rows, and counting, set the interval. The other answers are of suspects."""
    rows, given, target = np.flatnonzero(mask), findings.evidence.given, findings.evidence.target
    changed, answered = findings.changed[rows], findings.verified[rows]
    checks = np.flatnonzero(np.isin(rows, findings.answers.sample))
    # The checks helped to choose the slice, so the more cautious kind of bound is used.
    counts = wrong_label_bounds(findings.predicted_error[rows], checks, changed, changed | ~answered, extreme_draws=1)
    low, high = (count / len(rows) for count in counts)
    errors = rows[changed | findings.flagged[rows]]
    rate, likely = wrong[rows].mean(), findings.suggested[errors]
    if contrast:
        rate = max(rate, contrast.excess + (1 - contrast.excess) * wrong[~mask].mean())
        errors, likely = np.r_[errors, contrast.rows], np.r_[likely, given[contrast.peers]]
    elif not len(errors):
        errors = rows[[wrong[rows].argmax()]]
        likely = findings.suggest(errors)
    if target.widget == "number":
        usual, meant = (float(f"{np.median(some):.3g}") for some in (given[errors], likely))
        direction = "too high" if np.median(given[errors] - likely) > 0 else "too low"
    else:
        usual, meant = Counter(zip(given[errors].tolist(), likely.tolist(), strict=True)).most_common(1)[0][0]
        direction = " in the place of ".join(quoted(target.format(one)) for one in (usual, meant))
    rate = float(np.clip(rate, low, high))
    if changed.sum() >= _FEWEST_FOUND:
        interval = f"{np.floor(100 * low):.0f}–{np.ceil(100 * high):.0f}%"
        finding = (
            f"about {rate:.0%} of {len(rows):,} labels were wrong ({interval}), most often {direction}. "
            f"Answers corrected {changed.sum():,} of the {answered.sum():,} that were asked."
        )
    else:
        finding = (
            f"these {len(rows):,} rows are labelled unlike others of their kind, most often {direction}. "
            "Answers will show whether that is wrong."
        )
    return Slice(rule, rows, rate, low, high, usual, meant, finding)
