"""The list of changes that a review hands over."""

import numpy as np
import pandas as pd

from raoloss.cells.text import as_text
from raoloss.report.wording import listed
from raoloss.review.history import History
from raoloss.tables.identity.records import Records

CHANGED, DISPUTED, SET_ASIDE = "changed", "in dispute", "set aside"


def list_changes(history: History, records: Records) -> pd.DataFrame:
    """In the data's order. `from` is the label before any `apply`. A row that is left as it is has no `to`."""
    first, lines = history.labels.replaced_texts(history.originals), {}
    for row, answer in sorted(history.answers.items()):
        votes = history.votes[row]
        if row in history.disputed or row in history.set_aside:
            status, by = DISPUTED if row in history.disputed else SET_ASIDE, history.spelled(row)
        elif answer is not None and answer != first[row]:
            votes = [vote for vote in votes if vote.answer and history.labels.agrees(vote.answer, answer)]
            status, by = CHANGED, ", ".join(dict.fromkeys(vote.by for vote in votes))
        else:
            continue
        notes = " | ".join(history.notes_on(row).values())
        lines[row] = (records.row_numbers[row], first[row], answer or "", status, by, votes[-1].at, notes)
    changes = pd.DataFrame(list(lines.values()), columns=["row", "from", "to", "status", "by", "at", "note"])
    if records.id_column:
        changes.insert(1, "id", as_text(records.frame[records.id_column].iloc[list(lines)]).to_pylist())
    return changes


def notes_on_team(history: History, row_numbers: np.ndarray) -> list[str]:
    """Sentences on the reviewers, and on the rows that they have left open."""
    team, notes = history.team, []
    if team.agreement is not None:
        notes.append(f"Rows that several reviewers answered: {len(team.rows):,}, with {team.agreement:.0%} agreement.")
    if rows := row_numbers[sorted(history.disputed)].tolist():
        notes.append(f"Where reviewers disagree, the label stays until that is settled: {_named(rows)}.")
    for name in sorted(team.careless):
        kind = "confirmations" if name in team.hasty else "answers"
        notes.append(f"{name} is wrong clearly more often than the other reviewers, so their {kind} are not counted.")
    if rows := row_numbers[sorted(history.set_aside)].tolist():
        notes.append(f"The label stays until another reviewer answers: {_named(rows)}.")
    return notes


def _named(rows: list[int]) -> str:
    """With the word before them, since a lone number would read as a count."""
    return f"{'rows' if rows[1:] else 'row'} {listed(rows)}"
