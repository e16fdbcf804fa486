"""How well a model's predictions agree with test labels, as plain data for `summary.json`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from raoloss.audit import LabelAudit
from raoloss.audit.findings import Evidence
from raoloss.audit.rate import wrong_label_bounds
from raoloss.audit.target import Target
from raoloss.report.wording import counted, percent_range
from raoloss.workflow.evaluation.comparison import compare_models
from raoloss.workflow.outputs import json_number

_TITLES = {"r2": "R²", "mae": "mean absolute error", "micro_f1": "micro F1", "macro_f1": "macro F1"}


def figures_on_test(target: Target, texts: np.ndarray, predictions: np.ndarray, state: str = "") -> dict[str, Any]:
    """Against the labels `texts` that are not empty.

    In an evaluation, their `state` is "given" or "corrected", and the sentences follow those of `reviewed_figures`.
    """
    texts, predictions = texts[texts != ""], predictions[texts != ""]
    if target.kind == "class":
        return _by_class(texts, predictions, list(map(str, target.names)), state)
    metrics = target.metrics(target.parsed(texts), predictions)
    first, *others = (f"{_TITLES.get(name, name.replace('_', ' '))}: {metrics[name]:.3g}" for name in metrics)
    about = ["A number counts as right within the tolerance, and tags if all are right."] * bool(state)
    about.append(f"Test {first} on {counted(len(texts), 'row')}, against the labels as {state or 'given'}.")
    figures = {"test_rows": len(texts), "test_metrics": {name: json_number(one) for name, one in metrics.items()}}
    return figures | {"test_classes": [], "about_test": [*about, f"Also {'; '.join(others)}."]}


def _by_class(labels: np.ndarray, probabilities: np.ndarray, classes: list[str], state: str) -> dict[str, Any]:
    """A label that is none of the `classes` is a miss."""
    names = list(dict.fromkeys([*classes, *sorted(set(labels))]))
    codes, predicted = pd.Index(names).get_indexer(labels), probabilities.argmax(axis=1)
    precisions, recalls, _, sizes = precision_recall_fscore_support(
        codes, predicted, labels=range(len(names)), zero_division=np.nan
    )
    hits = codes == predicted
    about, auc = [] if state else [_as_given(hits)], None
    if len(classes) == 2 and sizes[:2].all():
        auc = float(roc_auc_score(codes[codes < 2], probabilities[codes < 2, 1]))
        about.append(f"Area under the ROC curve: {auc:.3f}.")
    if state == "corrected":
        about.append("Precision, recall and any AUC are against the corrected labels.")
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


def reviewed_figures(audit: LabelAudit, predicted: pd.DataFrame, draws: np.ndarray) -> dict[str, Any]:
    """The figures that change with the answers. `predicted` has a column of texts for each of one or two models."""
    figures = with_review(audit, audit.target.parsed(predicted.iloc[:, 0]))
    if predicted.shape[1] == 1:
        return figures
    compared = compare_models(audit, predicted, draws)
    about = [*compared["about_test"], f"The other figures are of {predicted.columns[0]}.", *figures["about_test"]]
    return compared | figures | {"about_test": about}


def with_review(audit: LabelAudit, predicted: np.ndarray) -> dict[str, Any]:
    """How often the values `predicted` are right.

    The labels as corrected favour the model, so they never lead: the estimate from the random checks does, or else the
    labels as given.
    """
    evidence, accuracy, interval, about = audit.evidence, None, None, []
    assert evidence is not None, "a review's audit has its evidence"
    as_given, as_corrected = (audit.target.agrees(labels, predicted) for labels in (evidence.given, audit.given_label))
    hits = as_given[evidence.labelled]
    if n_checked := int(audit.verified.sum()):
        review = (
            f"The review changed {audit.errors_found:,} of the {n_checked:,} labels that it checked. The model agrees "
            f"with {hits.mean():.1%} of the labels as given, and with "
            f"{as_corrected[evidence.labelled | audit.verified].mean():.1%} as corrected."
        )
        caveat = "Unchecked labels may still be wrong, and a review's first corrections favour the model."
        about = [review, *[caveat] * bool(audit.unverified.any())]
    if audit.measured:
        known = np.where(audit.verified, as_corrected, np.nan)
        accuracy, interval = _true_accuracy(evidence, audit.answers.sample, predicted, known)
        lead = [_headline(accuracy, "against the true labels, by the review's random checks", interval)]
    else:
        checks = counted(audit.checks_to_measure, "more random check" if n_checked else "random check")
        unknown = f"The accuracy against the true labels may be far higher or lower. Measuring it takes {checks}."
        lead = [_as_given(hits), unknown]
    true = {"test_true_accuracy": accuracy, "test_true_accuracy_interval": interval and list(interval)}
    return true | {"test_accuracy_as_given": float(hits.mean()), "about_test": [*lead, *about]}


def _as_given(hits: np.ndarray) -> str:
    against = f"on {counted(len(hits), 'row')}, against the labels as given"
    return _headline(hits.mean(), against, _wilson(hits.sum(), len(hits)))


def _headline(accuracy: float, against: str, interval: tuple[float, float]) -> str:
    return f"Test accuracy: {accuracy:.1%} {against} (95% interval: {percent_range(interval)})."


def _true_accuracy(
    evidence: Evidence, sample: np.ndarray, predicted: np.ndarray, hits: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """By prediction-powered inference: what was expected before any answer, corrected by the random sample.

    The interval joins that sample's error to the error of taking these test rows for all that may come.
    `hits` is NaN for the rows with no answer.
    """
    labelled, before = evidence.labelled, evidence.findings()
    as_given = evidence.target.agrees(evidence.given, predicted)
    as_suggested = evidence.target.agrees(before.suggest(np.arange(len(evidence))), predicted)
    hits, sample, n_rows = hits[labelled], (np.cumsum(labelled) - 1)[sample], int(labelled.sum())
    # The audit knows better where labels are wrong at random, and the labels do where it is the model that errs.
    guesses = np.where(as_given, 1 - before.error, before.error * as_suggested), as_given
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
