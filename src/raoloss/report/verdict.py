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
    census = audit.census
    flagged, hard = census.count(census.flagged), census.count(census.hard & ~census.verified)
    if not census.count(census.unverified):
        return ["Every label has been verified."]
    votes = audit.evidence.votes if audit.evidence else None
    has_majority = bool(votes and votes.has_several.any())
    label, can_judge = "majority label" if has_majority else "label", audit.predictable or has_majority
    label = f"unverified {label}" if audit.verified.any() else label
    if flagged:
        about = "About " if audit.others and audit.verified.any() else ""  # an excerpt's count is exact until then
        seen = f"{about}{counted(flagged, label)} {'looks' if flagged == 1 else 'look'} wrong."
    elif can_judge:
        seen = f"No {label} stands out as wrong."
    else:
        seen = "The columns do not predict the label, so nothing is flagged."
    if audit.measured:
        rate = f"About {percent(audit.noise_rate, 1)}" if audit.noise_rate >= 0.001 else "Next to none"
        return [f"{rate} of the {label}s are wrong (95% interval: {percent_range(audit.noise_rate_interval)}).", seen]
    doubts = f"The model disagrees with {counted(hard, label) if not flagged else f'{hard:,} more'}, less surely."
    why = "A model cannot see consistent mistakes" if audit.predictable else "Only a person can judge the labels"
    why = "A mistake that most annotators share does not show" if has_majority else why
    checks = counted(audit.checks_to_measure, "more random check" if len(audit.answers.sample) else "random check")
    unknown = f"{why}, so the share that is wrong is not known yet. Answering {checks} would give a first measure."
    return [seen, doubts, unknown] if hard else [seen, unknown]


def grouping_notes(audit: LabelAudit, grouped_by: Sequence[str]) -> list[str]:
    """What was kept in one fold, and the copies whose labels conflict. Rows are counted from 1."""
    notes = []
    if audit.evidence is not None and audit.evidence.excerpt is None:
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
        shown = "; ".join(row_numbers(rows) for rows in audit.conflicts[:_CONFLICTS_LISTED])
        more = "; and others" if audit.conflicts[_CONFLICTS_LISTED:] else ""
        notes.append(f"Copies with different labels: {counted(len(audit.conflicts), 'set')} (rows {shown}{more}).")
    return notes


def row_numbers(rows: np.ndarray) -> str:
    return ", ".join(map(str, rows[:_ROWS_LISTED] + 1)) + (", …" if len(rows) > _ROWS_LISTED else "")
