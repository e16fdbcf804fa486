"""Find remembered records in today's data. A record is the same only while its ID and its other cells are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raoloss.tables.identity.records import Record, Records, combined, parsed_cells

GONE = -1
NOT_FOUND, RELABELLED = "record not found", "label changed since"


@dataclass(frozen=True, eq=False)
class Sought:
    """A record that a log or a sheet remembers, and the labels that it has had or was answered with."""

    record: Record
    labels: set[str]

    def fits(self, label: str) -> bool:
        """Whether the record may have this label now. If none of its labels is known, any will do."""
        return not self.labels or label in self.labels

    def mismatch(self, row: int, labels: np.ndarray) -> str | None:
        """Why the record's answers do not hold for the `row` at which it was located, if they do not."""
        if row == GONE:
            return NOT_FOUND
        return None if self.fits(labels[row]) else RELABELLED


def locate(records: Records, labels: np.ndarray, sought: Sequence[Sought], columns: Sequence[str]) -> list[int]:
    """The row of each record, or GONE. `columns` name their cells, and `labels` has each row's label as text."""
    old_rows = dict(zip(sought, records.rows_numbered(one.record.row for one in sought).tolist(), strict=True))
    compares_keys = not records.id_column and set(columns) == set(records.columns)

    def has_key(key: str, row: int) -> bool:
        """Only a key covers all of a cell that holds a list, and it then differs from the digest of the cells."""
        is_own = key in ("", f"{records.keys[row]:016x}")
        return is_own or not compares_keys or records.keys[row] == records.contents[row]

    def stayed(one: Sought) -> bool:
        return old_rows[one] != GONE and one.fits(labels[old_rows[one]]) and has_key(one.record.key, old_rows[one])

    theirs = _shared_cells(records, [one.record.cells for one in sought], columns)
    if all(map(stayed, sought)) and (theirs or not columns):
        rows = list(old_rows.values())
        if all(np.array_equal(records.digests(name, rows), digests) for name, digests in theirs.items()):
            return rows

    equal: dict[tuple[str, str], list[Sought]] = defaultdict(list)
    for one in sought:
        equal[one.record.key, one.record.cells].append(one)
    found, has_all_columns = dict.fromkeys(sought, GONE), all(map(records.find, columns))
    for (key, cells), alike in zip(
        equal, rows_with_cells(records, [cells for _, cells in equal], columns), strict=True
    ):
        some, rows = equal[key, cells], [row for row in alike if has_key(key, row)]
        if len(rows) == 1:
            found |= dict.fromkeys(some, rows[0])
        elif has_all_columns and len(set(records.keys[rows])) == 1:  # the rows are identical
            in_place = all(map(stayed, some)) and {old_rows[one] for one in some} <= set(rows)
            found |= {one: old_rows[one] for one in some} if in_place else _by_label(some, rows, labels)
    return list(found.values())


def _by_label(sought: Sequence[Sought], rows: list[int], labels: np.ndarray) -> dict[Sought, int]:
    """Identical rows that have moved differ in their labels alone. A record that fits two of those takes no row."""
    free, found = defaultdict(list), {}
    for row in reversed(rows):
        free[labels[row]].append(row)
    for one in sorted(sought, key=lambda one: len(one.labels)):
        fitting = [label for label in free if free[label] and one.fits(label)]
        if len(fitting) == 1:
            found[one] = free[fitting[0]].pop()
    return found


def rows_with_cells(records: Records, cells: Sequence[str], columns: Sequence[str]) -> list[list[int]]:
    """For each record's `cells`, the rows that have them in the `columns` that the data still has."""
    theirs = _shared_cells(records, cells, columns)
    rows = np.arange(records.n_rows if theirs else 0)
    for name in sorted(theirs, key=lambda name: -len(set(theirs[name])))[:3]:  # digests are slow, so rule most rows out
        rows = rows[np.isin(records.digests(name, rows), theirs[name])]
    by_digest = defaultdict(list)
    ours = combined((records.digests(name, rows) for name in theirs), len(rows))
    for row, digest in zip(rows.tolist(), ours.tolist(), strict=True):
        by_digest[digest].append(row)
    return [by_digest[digest] for digest in combined(theirs.values(), len(cells)).tolist()]


def _shared_cells(records: Records, cells: Sequence[str], columns: Sequence[str]) -> dict[str, np.ndarray]:
    """The digests, by today's columns. If new columns have replaced half of the old, the data is another table."""
    by_column = zip(map(records.find, columns), parsed_cells(cells, len(columns)).T, strict=True)
    shared = {name: digests for name, digests in by_column if name}
    return shared if 2 * len(shared) > len(columns) or len(shared) >= len(records.columns) else {}
