"""How well a model's predictions agree with test labels, as plain data for `summary.json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from raoloss.audit import LabelAudit
from raoloss.audit.answers import Answers
from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.rate import wrong_label_bounds
from raoloss.labels.codes import MISSING
from raoloss.report.wording import counted, percent_range
from raoloss.workflow.summary import json_number


def figures_on_test(labels: Sequence[str], probabilities: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """`probabilities` have a row for each of `labels` and a column for each of `classes`. Other labels are misses."""
    names = list(dict.fromkeys([*classes, *sorted(set(labels))]))
    codes, predicted = pd.Index(names).get_indexer(labels), probabilities.argmax(axis=1)
    precisions, recalls, _, sizes = precision_recall_fscore_support(
        codes, predicted, labels=range(len(names)), zero_division=np.nan
    )
    hits = codes == predicted
    about, auc = [_as_given(hits)], None
    if len(classes) == 2 and sizes[:2].all():
        auc = float(roc_auc_score(codes[codes < 2], probabilities[codes < 2, 1]))
        about.append(f"Area under the ROC curve: {auc:.3f}.")
    return {
        "test_rows": len(codes),
        "test_accuracy": float(hits.mean()),
        "test_accuracy_interval": list(_wilson(hits.sum(), len(hits))),
        "test_auc": auc,
        "test_classes": [
            {"class": name, "rows": int(size), "precision": json_number(precision), "recall": json_number(recall)}
            for name, size, precision, recall in zip(names, sizes, precisions, recalls, strict=True)
        ],
        "about_test": about,
    }


def with_review(figures: dict[str, Any], audit: LabelAudit, predicted: np.ndarray) -> dict[str, Any]:
    """What a review of the test labels adds to `figures`, which are against the labels as corrected.

    Those favour the model, so they never lead: the estimate from the random checks does, or else the labels as given.
    `predicted` has the model's class for each row, as a position in the audit's classes.
    """
    assert isinstance(audit.evidence, ClassEvidence), "the labels are classes"
    given = audit.evidence.scores.labels
    hits = (given == predicted)[given != MISSING]
    accuracy, interval, about = None, None, figures["about_test"][1:]
    if n_checked := int(audit.verified.sum()):
        n_changed = int(np.sum(audit.answers.labels != given[audit.answers.rows]))
        review = (
            f"The review changed {n_changed:,} of the {n_checked:,} labels that it checked. The model agrees with "
            f"{hits.mean():.1%} of the labels as given, and with {figures['test_accuracy']:.1%} as corrected. "
            "Precision, recall and any AUC are against the corrected labels."
        )
        caveat = "Unchecked labels may still be wrong, and a review's first corrections favour the model."
        about = [review, *[caveat] * bool(audit.unverified.any()), *about]
    if audit.measured:
        accuracy, interval = _true_accuracy(audit.evidence, audit.answers, predicted)
        lead = [_headline(accuracy, "against the true classes, by the review's random checks", interval)]
    else:
        checks = counted(audit.checks_to_measure, "more random check" if n_checked else "random check")
        unknown = f"The accuracy against the true classes may be far higher or lower. Measuring it takes {checks}."
        lead = [_as_given(hits), unknown]
    true = {"test_true_accuracy": accuracy, "test_true_accuracy_interval": interval and list(interval)}
    return true | {"test_accuracy_as_given": float(hits.mean())} | figures | {"about_test": [*lead, *about]}


def _as_given(hits: np.ndarray) -> str:
    against = f"on {counted(len(hits), 'row')}, against the labels as given"
    return _headline(hits.mean(), against, _wilson(hits.sum(), len(hits)))


def _headline(accuracy: float, against: str, interval: tuple[float, float]) -> str:
    return f"Test accuracy: {accuracy:.1%} {against} (95% interval: {percent_range(interval)})."


def _true_accuracy(
    evidence: ClassEvidence, answers: Answers, predicted: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """By prediction-powered inference: what was expected before any answer, corrected by the random sample.

    The interval joins that sample's error to the error of taking these test rows for all that may come.
    """
    scores, labelled = evidence.scores, evidence.scores.labels != MISSING
    hits = np.full(len(scores), np.nan)
    hits[answers.rows] = answers.labels == predicted[answers.rows]
    hits, sample, n_rows = hits[labelled], (np.cumsum(labelled) - 1)[answers.sample], int(labelled.sum())
    # The audit knows better where labels are wrong at random, and the labels do where it is the model that errs.
    guesses = (evidence.posterior * (scores.classes == predicted)).sum(axis=0), scores.labels == predicted
    expected = min(
        (one[labelled].astype(float) for one in guesses), key=lambda one: np.nansum((hits - one)[sample] ** 2)
    )
    least, most = np.nan_to_num(hits, nan=0), np.nan_to_num(hits, nan=1)
    ends = np.array(wrong_label_bounds(expected, sample, least, most, extreme_draws=1)) / n_rows
    surprises = pd.Series((hits - expected)[sample]).dropna()
    accuracy = float(np.clip(expected.mean() + surprises.sum() / max(len(surprises), 1), *ends))
    below, above = np.hypot(ends - accuracy, np.array(_wilson(accuracy * n_rows, n_rows)) - accuracy).tolist()
    return accuracy, (max(0.0, accuracy - below), min(1.0, accuracy + above))


def _wilson(hits: float, n_rows: int) -> tuple[float, float]:
    low, high = binomtest(round(hits), n_rows).proportion_ci(method="wilson")
    return float(low), float(high)
