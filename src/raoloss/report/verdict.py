"""What an audit allows one to say, in the sentences that the terminal, the summary and the report all lead with."""

from collections.abc import Sequence

import numpy as np

from raoloss.audit import LabelAudit
from raoloss.cells.names import listing
from raoloss.report.wording import counted, listed, percent, percent_range

_CONFLICTS_LISTED, _ROWS_LISTED = 5, 6
_MOST_DISPUTED = 0.3


def verdict(audit: LabelAudit) -> list[str]:
    """A headline, and the sentences that go under it. No rate is stated until a random sample has measured it."""
    return [*_on_the_rate(audit), *audit.remarks]


def _on_the_rate(audit: LabelAudit) -> list[str]:
    if not audit.unverified.any():
        wrong = f" Of the original labels, {audit.original_noise_rate:.1%} were wrong." if audit.errors_found else ""
        return [f"Every label has been verified.{wrong}"]
    votes = audit.evidence.votes if audit.evidence else None
    has_majority = bool(votes and votes.are_cross_checked)
    kind = "majority label" if has_majority else "label"
    label = f"unverified {kind}" if audit.verified.any() else kind
    seen = [_what_stands_out(audit, label, has_majority)]
    if audit.measured:
        original = _rate(audit.original_noise_rate, audit.original_noise_rate_interval, f"original {kind}s were")
        return [original, _rate(audit.noise_rate, audit.noise_rate_interval, f"{label}s are"), *seen]
    if hard := int((audit.hard & ~audit.verified).sum()):
        some = f"{hard:,} more, less surely" if audit.flagged.any() else counted(hard, label)
        seen.append(f"The model disagrees with {some}.")
    if has_majority:
        why = "A mistake that most annotators share does not show"
    elif audit.predictable:
        why = "A model cannot tell mistakes from outcomes of chance, and does not see consistent ones"
    else:
        why = "Only a person can judge the labels"
    checks = counted(audit.checks_to_measure, "more random check" if len(audit.answers.sample) else "random check")
    return [
        *seen,
        f"{why}, so the share that is wrong is not known yet. Answering {checks} would give a first measure.",
    ]


def _rate(rate: float, interval: tuple[float, float], labels_are: str) -> str:
    share = f"About {percent(rate, 1)}" if rate >= 0.001 else "Next to none"
    return f"{share} of the {labels_are} wrong (95% interval: {percent_range(interval)})."


def _what_stands_out(audit: LabelAudit, label: str, has_majority: bool) -> str:
    """Until random checks are in, a disputed label may as well be a right one that the columns could not foretell."""
    flagged = int(audit.flagged.sum())
    if flagged and audit.measured:
        return f"{counted(flagged, label)} {'looks' if flagged == 1 else 'look'} wrong."
    if flagged:
        return f"{counted(flagged, label)} {'is' if flagged == 1 else 'are'} flagged for a second look."
    if not (audit.predictable or has_majority):
        return "As the model reads them, the columns do not predict the label, so nothing is flagged."
    if not has_majority and audit.hard[audit.unverified].mean() > _MOST_DISPUTED:
        return "The model disputes too many of these labels to tell wrong ones from its own mistakes."
    return f"No {label} stands out as wrong."


def grouping_notes(audit: LabelAudit, grouped_by: Sequence[str], numbers: np.ndarray) -> list[str]:
    """What was kept in one fold, and the copies whose labels conflict. Rows go by their `numbers`."""
    notes = []
    if audit.evidence is not None:
        copies, groups = np.bincount(audit.evidence.grouping.copies), np.bincount(audit.evidence.grouping.groups)
        if repeats := int((copies[copies > 0] - 1).sum()):
            effect = "A row is never judged by a model that saw its copy."
            if audit.evidence.read_features is None:  # the folds were the user's
                effect = "Unless your model's folds kept copies together, they hide each other's errors."
            notes.append(f"Copies of another row: {repeats:,}. {effect}")
        if grouped_by:
            notes.append(
                f"The rows fall into {counted(int((groups > 0).sum()), 'group')} by {listing(grouped_by)}. "
                "A row is never judged by a model that saw its group."
            )
    if audit.conflicts:
        shown = "; ".join(listed(numbers[rows], _ROWS_LISTED) for rows in audit.conflicts[:_CONFLICTS_LISTED])
        more = "; and others" if audit.conflicts[_CONFLICTS_LISTED:] else ""
        notes.append(f"Copies with different labels: {counted(len(audit.conflicts), 'set')} (rows {shown}{more}).")
    return notes
