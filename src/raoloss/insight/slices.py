"""The few short rules that describe where the wrong labels are."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from raoloss.audit.findings import Findings
from raoloss.insight.bayes import Coding
from raoloss.insight.contrasts import Contrast
from raoloss.insight.facets import Facet, facet_of, quoted, surprise

_MOST_SLICES = 5
_FEWEST_ROWS, _LARGEST_SHARE = 10, 2 / 3
_FALSE_ALARMS = 0.01  # the chance that random errors pass for a slice
# A model doubts hard rows too, so a slice must clear the rate elsewhere by a margin: a wide one until answers agree.
_MARGIN, _MARGIN_UNANSWERED, _LEAST_SURPRISE = 0.1, 0.25, 2.0
_FEWEST_FOUND, _FOUND_SHARE = 3, 0.7  # of the answers in it
_DENSER_IF_LATER = 3
_CHECKS_PER_FIND, _MOST_CHECKS = 3, 24  # what the estimate of a slice's rate is worth, in random checks
_WORTH_AGAINST_HABITS = 0.25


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
    evidence, wrong = findings.evidence, np.nan_to_num(findings.error) + findings.changed
    if evidence.target.widget == "choice":
        facets = [*facets, facet_of("the label", "label", pd.Series(evidence.target.texts(evidence.given)))]
    found = [_described(one.facet, one.rule, wrong, findings, one) for one in contrasts if one.holds(findings)]
    values = np.c_[np.ones(len(wrong)), wrong, _exposure(findings, coding), findings.verified, findings.changed]
    values *= (evidence.labelled / np.bincount(evidence.grouping.copies)[evidence.grouping.copies])[:, None]
    while len(found) < _MOST_SLICES:
        for one in found:
            values[one.rows] = 0
        if not (best := _worst_rule(facets, values, not findings.checks_to_measure, bool(found))):
            break
        found.append(_described(*best, wrong, findings))
    overall = wrong[evidence.labelled].mean()
    return sorted(found, key=lambda one: -surprise(len(one.rows), one.error_rate, overall))


def _exposure(findings: Findings, coding: Coding) -> np.ndarray:
    """How many times the overall rate random noise gives each row's label. It hits a rare label the hardest."""
    codes, likely = coding.codes, coding.of(findings.suggested)
    if findings.evidence.target.widget != "choice" or coding.size < 2:
        return np.ones(len(codes))
    given, true = (np.bincount(some[some >= 0], minlength=coding.size) / (some >= 0).sum() for some in (codes, likely))
    return ((1 - true) / (coding.size - 1) / given)[codes]


def _worst_rule(facets: list[Facet], values: np.ndarray, is_measured: bool, is_later: bool) -> tuple[Facet, int] | None:
    """`values` has a row's weight, and times that its error, its exposure, and whether it was answered and changed."""
    (n_all, n_wrong, *_, n_changed), best, most = values.sum(axis=0), None, 0.0
    for facet in facets:
        totals = facet.totals(values)
        rules = np.flatnonzero((totals[:, 0] >= _FEWEST_ROWS) & (totals[:, 0] <= _LARGEST_SHARE * n_all))
        if not len(rules):
            continue
        size, wrong, exposure, answered, changed = totals[rules].T
        rate, by_chance, usual = wrong / size, n_wrong / n_all, (n_wrong - wrong) / (n_all - size)
        if facet.kind == "label":
            by_chance = by_chance * exposure / size
            usual = np.maximum(usual, by_chance)
        is_agreed = changed >= _FOUND_SHARE * answered
        # Hard rows share a range or a word, so those wait until answers have put the model's doubts to the test.
        margin = np.where((facet.kind == "category") | (is_measured & is_agreed), _MARGIN_UNANSWERED, 1)
        margin[is_agreed & (changed >= _FEWEST_FOUND)] = _MARGIN
        least = np.maximum(usual + margin * (1 - usual), 2 * usual / (1 + usual))  # and twice the odds
        strength = surprise(size, rate, by_chance) - np.log(len(rules) * len(facets) / _FALSE_ALARMS)
        strength *= surprise(size, rate, least) >= _LEAST_SURPRISE
        if is_later:  # an earlier slice's errors cast doubt on all rows like them, so only the errors found count
            strength *= changed / size >= _DENSER_IF_LATER * (n_changed - changed) / (n_all - size)
        if strength.max() > most:
            best, most = (facet, int(rules[strength.argmax()])), strength.max()
    return best


def _described(
    facet: Facet, rule: int, wrong: np.ndarray, findings: Findings, contrast: Contrast | None = None
) -> Slice:
    given, target, mask = findings.evidence.given, findings.evidence.target, facet.mask(rule)
    rows = np.flatnonzero(mask & findings.evidence.labelled)
    changed, answered = findings.changed[rows], findings.verified[rows]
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
    low, high = _interval(rate, rows, findings, bool(contrast))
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
    return Slice(facet.text(rule), rows, rate, low, high, usual, meant, finding)


def _interval(rate: float, rows: np.ndarray, findings: Findings, counts_habits: bool) -> tuple[float, float]:
    """Clopper and Pearson's, from the random checks among the rows, and the estimated `rate` as some more of them.

    The estimate counts once answers bear it out. It misses the errors that the model has learnt, unless it
    `counts_habits`, and so says less of the upper end.
    """
    changed, is_open = findings.changed[rows], findings.unverified[rows]
    checks = changed[np.isin(rows, findings.answers.sample) & ~is_open]
    worth = min(_CHECKS_PER_FIND * changed.sum(), _MOST_CHECKS) * (changed.sum() >= _FEWEST_FOUND)
    worths = worth * np.array([1, 1 if counts_habits else _WORTH_AGAINST_HABITS])
    hits, misses = checks.sum() + worths * rate, (~checks).sum() + worths * (1 - rate)
    ends = stats.beta.ppf([0.025, 0.975], hits + np.array([1e-9, 1]), misses + np.array([1, 1e-9]))
    low, high = ends.clip(changed.mean(), (changed | is_open).mean()).tolist()
    return low, high
