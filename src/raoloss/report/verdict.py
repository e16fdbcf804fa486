"""What an audit allows one to say, in the sentences that the terminal, the summary and the report all lead with."""

from collections.abc import Sequence

import numpy as np

from raoloss.audit import LabelAudit
from raoloss.cells.names import listing
from raoloss.report.wording import counted, percent, percent_range

_CONFLICTS_LISTED = 3
_ROWS_LISTED = 6


def verdict(audit: LabelAudit) -> list[str]:
    """A headline, and the sentences that go under it. No rate is stated until a random sample has measured it."""
    flagged, hard = int(audit.flagged.sum()), int((audit.hard & ~audit.verified).sum())
    n_open = int((~np.isnan(audit.error_probability) & ~audit.verified).sum())
    if not n_open:
        return ["Every label has been verified."]
    labels = "unverified labels" if audit.verified.any() else "labels"
    if flagged:
        seen = f"{flagged:,} of {n_open:,} {labels} {'looks' if flagged == 1 else 'look'} wrong."
    elif audit.predictable:
        seen = f"None of the {n_open:,} {labels} stands out as wrong."
    else:
        seen = "The columns do not predict the label, so nothing is flagged."
    if audit.measured:
        rate = (
            f"{percent(audit.noise_rate, 1)} of the {labels}" if audit.noise_rate >= 0.001 else f"none of the {labels}"
        )
        about = "About" if audit.noise_rate >= 0.001 else "Next to"
        return [f"{about} {rate} are wrong (95% interval: {percent_range(audit.noise_rate_interval)}).", seen]
    doubts = [f"The model disagrees with {hard:,} {'more' if flagged else 'of them'}, less surely."] if hard else []
    why = (
        "A model cannot tell a consistent mistake from the truth" if audit.predictable else "Labels may still be wrong"
    )
    more = "more " if len(audit.answers.sample) else ""
    checks = counted(audit.checks_to_measure, f"{more}random check")
    return [
        seen,
        *doubts,
        f"{why}, so the share of wrong labels is not known yet. {checks} would give a first measure.",
    ]


def grouping_notes(audit: LabelAudit, grouped_by: Sequence[str]) -> list[str]:
    """What was kept in one fold, and the copies whose labels conflict. Rows are counted from 1."""
    notes = []
    if audit.evidence is not None:
        copies, groups = (np.bincount(numbers) for numbers in vars(audit.evidence.grouping).values())
        if repeats := int((copies[copies > 0] - 1).sum()):
            notes.append(f"Copies of another row: {repeats:,}. A row is never judged by a model that saw its copy.")
        if grouped_by:
            notes.append(
                f"The rows fall into {counted(int((groups > 0).sum()), 'group')} by {listing(grouped_by)}. "
                "A row is never judged by a model that saw its group."
            )
    if audit.conflicts:
        shown = "; ".join(row_numbers(rows) for rows in audit.conflicts[:_CONFLICTS_LISTED])
        more = "; and others" if audit.conflicts[_CONFLICTS_LISTED:] else ""
        notes.append(f"Copies with different labels: {counted(len(audit.conflicts), 'set')} (rows {shown}{more}).")
    return notes


def row_numbers(rows: np.ndarray) -> str:
    return ", ".join(map(str, rows[:_ROWS_LISTED] + 1)) + (", …" if len(rows) > _ROWS_LISTED else "")
