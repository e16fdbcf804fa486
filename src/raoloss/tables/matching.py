"""Find remembered records in today's data. A record is the same only while its ID and its other cells are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raoloss.cells.names import name_key
from raoloss.tables.labels import Labels
from raoloss.tables.records import Record, Records, combined, parsed_cells, spelled_cells

GONE = -1
CHANGED, RELABELLED, NO_CLASS = "record changed or gone", "label changed since", "class gone"


@dataclass(frozen=True, eq=False)
class Sought:
    """A record that a log or a sheet remembers."""

    record: Record
    had: Sequence[str] = ()
    """Its labels, from the one first given to the last answer. With none, any label will do."""

    def fits(self, label: str) -> bool:
        """Whether the record may have this label now."""
        return not self.had or label in self.had


def mismatch(sought: Sought, row: int, answer: str | None, labels: Labels) -> str | None:
    """Why an answer does not hold for the `row` at which its record was located, if it does not."""
    if row == GONE:
        return CHANGED
    if labels.former_names.get(answer or "") == "":
        return NO_CLASS
    return None if sought.fits(labels.texts[row]) else RELABELLED


def locate(records: Records, labels: np.ndarray, sought: Sequence[Sought], columns: Sequence[str]) -> np.ndarray:
    """The row of each record, or GONE. `columns` name their cells, and `labels` has each row's label as text.

    Of several rows with a record's cells, its label and its old row number choose one. They never find a record.
    """
    old_rows = dict(zip(sought, records.rows_numbered(one.record.row for one in sought).tolist(), strict=True))
    if _are_as_they_were(records, labels, old_rows, columns):
        return np.array(list(old_rows.values()), np.intp)
    groups = _with_equal_cells(records, sought, columns)
    found = {one: rows[0] for some, rows in groups if len(rows) == 1 for one in some}
    corrected = [(one.had[-1], row) for one, row in found.items() if len(set(one.had)) > 1]
    is_applied = 2 * sum(labels[row] == answer for answer, row in corrected) > len(corrected)
    none_moved = all({old_rows[one] for one in some} <= set(rows) for some, rows in groups)
    for some, rows in groups:
        places = set(rows)
        are_identical = all(map(records.find, columns)) and len(set(records.keys[rows])) == 1
        stayed = all(old_rows[one] in places and one.fits(labels[old_rows[one]]) for one in some)
        if stayed and (are_identical or none_moved):
            found |= {one: old_rows[one] for one in some}
        elif are_identical and len(rows) > 1:
            found |= _shared_out({one: old_rows[one] for one in some}, rows, labels, is_applied)
    return np.array([found.get(one, GONE) for one in sought], np.intp)


def rows_with_cells(records: Records, cells: Sequence[str], columns: Sequence[str]) -> list[list[int]]:
    """For each record's `cells`, the rows that have them in the `columns` that the data still has.

    Columns may come and go. But if new ones have replaced half of the old, the data is taken for another table.
    """
    shared = {name: place for place, old in enumerate(columns) if (name := records.find(old))}
    if not shared or (2 * len(shared) <= len(columns) and len(shared) < len(records.columns)):
        return [[] for _ in cells]
    positions = [name for name in shared if name != records.id_column and records.is_running_number(name)]
    shared = {name: place for name, place in shared.items() if name not in positions} or shared
    theirs = dict(zip(shared, parsed_cells(cells, len(columns)).T[list(shared.values())], strict=True))
    rows = np.arange(records.n_rows)
    for name in sorted(theirs, key=lambda name: -len(set(theirs[name])))[:3]:  # digests are slow, so rule most rows out
        rows = rows[np.isin(records.digests(name, rows), theirs[name])]
    by_digest = defaultdict(list)
    ours = combined((records.digests(name, rows) for name in theirs), len(rows))
    for row, digest in zip(rows.tolist(), ours.tolist(), strict=True):
        by_digest[digest].append(row)
    return [by_digest[digest] for digest in combined(theirs.values(), len(cells)).tolist()]


def digests_of(cells: Sequence[str], columns: Sequence[str]) -> np.ndarray:
    """`Records.contents`, for remembered records."""
    order = sorted(range(len(columns)), key=lambda place: name_key(columns[place]))
    return combined(parsed_cells(cells, len(columns)).T[order], len(cells))


def _are_as_they_were(records: Records, labels: np.ndarray, rows: dict[Sought, int], columns: Sequence[str]) -> bool:
    """The usual case, which needs no search of the whole table."""
    if list(columns) != records.columns or GONE in rows.values():
        return False
    cells = spelled_cells(records.content(np.array(list(rows.values()), np.intp)))
    return all(
        (one.record.key, one.record.cells) == (f"{records.keys[row]:016x}", now) and one.fits(labels[row])
        for (one, row), now in zip(rows.items(), cells, strict=True)
    )


def _with_equal_cells(
    records: Records, sought: Sequence[Sought], columns: Sequence[str]
) -> list[tuple[list[Sought], list[int]]]:
    """Each set of records that are equal, and the rows that are equal to them, if there are any."""
    equal: dict[tuple[str, str], list[Sought]] = defaultdict(list)
    for one in sought:
        equal[one.record.key, one.record.cells].append(one)
    groups, cells = [], [cells for _, cells in equal]
    has_same_keys = not records.id_column and set(columns) == set(records.columns)
    for (key, text), rows, digest in zip(
        equal, rows_with_cells(records, cells, columns), digests_of(cells, columns), strict=True
    ):
        # Only the key covers all of a cell that holds a list. Such a key is neither the ID's digest nor the cells'.
        with_key = [row for row in rows if f"{records.keys[row]:016x}" == key]
        covers_lists = has_same_keys and key not in text and key != f"{digest:016x}"
        if rows := with_key if with_key or covers_lists else rows:
            groups.append((equal[key, text], rows))
    return groups


def _shared_out(
    old_rows: dict[Sought, int], rows: list[int], labels: np.ndarray, is_applied: bool
) -> dict[Sought, int]:
    """Identical rows that have moved cannot be told apart, so each record takes any with the label it should have."""
    free: dict[str, dict[int, None]] = defaultdict(dict)
    for row in reversed(rows):
        free[labels[row]][row] = None
    wanted = {one: (one.had[::-1] if is_applied else one.had) or list(free) for one in old_rows}
    found = {one: row for one, row in old_rows.items() if row in free[wanted[one][0]]}
    for row in found.values():
        free[labels[row]].pop(row, None)
    for one in (one for one in old_rows if one not in found):
        if spare := next((free[label] for label in wanted[one] if free[label]), None):
            found[one] = spare.popitem()[0]
    return found
