"""Annotators and their votes, in the words that the terminal, the sheet, the report and the review page share."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.labels.codes import as_objects
from raoloss.labels.votes import Votes
from raoloss.report.wording import clip, counted, listed, percent

Tally = list[tuple[Any, list[str]]]
"""Each label that a row was given, the commonest first, with the annotators who gave it."""

_NAMES_LISTED = 8
_WEAK_LISTED = 3
_MOST_SHOWN = 200


def tally(audit: LabelAudit, row: int) -> Tally:
    """The votes of one row, if the audit has annotators."""
    votes = audit.evidence.votes if audit.evidence else None
    if votes is None or votes.names is None:
        return []
    part = votes.of_row(row)
    return _tally(as_objects(audit.classes[votes.labels[part]]), list(map(str, votes.names[votes.annotators[part]])))


def tallies(votes: Votes, classes: np.ndarray) -> Iterator[Tally]:
    """The votes of every row."""
    assert votes.names is not None, "soft labels have no votes to show"
    labels, names = as_objects(classes[votes.labels]), votes.names.astype(str).astype(object)[votes.annotators].tolist()
    starts = np.searchsorted(votes.rows, np.arange(votes.n_rows + 1)).tolist()
    return (_tally(labels[start:end], names[start:end]) for start, end in pairwise(starts))


def _tally(labels: list[Any], names: list[str]) -> Tally:
    by_label = defaultdict(list)
    for label, name in zip(labels, names, strict=True):
        by_label[label].append(name)
    return sorted(by_label.items(), key=lambda pair: -len(pair[1]))


def spelled_votes(votes: Tally) -> str:
    """
    >>> spelled_votes([("cat", ["ann", "bo"]), ("dog", ["cy"])])
    'cat ×2 (ann, bo); dog ×1 (cy)'
    """
    return "; ".join(f"{label} ×{len(names)} ({listed(names, _NAMES_LISTED)})" for label, names in votes)


def _weak_annotators(table: pd.DataFrame) -> pd.DataFrame:
    """The lines of `audit.annotators` whose whole interval lies below the accuracy of all votes, the worst first."""
    overall = np.average(table["accuracy"], weights=table["answers"])
    return table[table["accuracy_high"] < overall].sort_values("accuracy_high", kind="stable")


def annotators_verdict(audit: LabelAudit) -> list[str]:
    """Sentences on the annotators as a whole, and on those who are clearly worse than the rest."""
    if (table := audit.annotators) is None:
        return []
    sentences = [f"{counted(len(table), 'annotator')} gave {counted(int(table['answers'].sum()), 'answer')}."]
    votes = audit.evidence.votes if audit.evidence else None
    if votes and not (audit.predictable or audit.measured or votes.are_cross_checked):
        sentences[0] += " Too few items have several answers to tell who errs, so the accuracies are not known yet."
    if len(weak := _weak_annotators(table)):
        worst = [
            f"{clip(name, 40)} (about {percent(line['accuracy'])} right in {counted(line['answers'], 'answer')})"
            for name, line in weak.head(_WEAK_LISTED).iterrows()
        ]
        more = f", and {len(weak) - _WEAK_LISTED:,} more" if len(weak) > _WEAK_LISTED else ""
        sentences.append(f"Clearly less accurate than the rest: {', '.join(worst)}{more}.")
    return sentences


def annotators_shown(audit: LabelAudit) -> list[dict[str, Any]]:
    """The report's lines: the weak annotators, the worst first, and then the others by their number of answers."""
    if (table := audit.annotators) is None:
        return []
    weak = _weak_annotators(table).assign(is_weak=True)
    others = table.drop(weak.index).sort_values("answers", ascending=False, kind="stable").assign(is_weak=False)
    return pd.concat([weak, others]).head(_MOST_SHOWN).reset_index().to_dict("records")
