"""Find remembered records in today's data. Where there is doubt, a record is not found."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raoloss.tables.records import Record, Records, combined, parsed_cells

GONE = -1
_FEWEST_WITNESSES = 5  # records that must bear out a guess about a whole column


def locate(
    records: Records,
    labels: np.ndarray,
    sought: Sequence[Record],
    had_labels: Sequence[Sequence[str]],
    columns: Sequence[str],
    id_column: str | None,
) -> np.ndarray:
    """The row of each `sought` record, or GONE. `columns` name their cells.

    `labels` has each row's label as text. A record that has none of `had_labels` any more has changed, and is GONE
    too. They run from the label as given to the last answer. No such labels means that any will do.
    """
    search = _Search(records, labels, sought, had_labels, columns)
    id_column = records.find(id_column) if id_column else records.id_column
    rows = search.by_key()
    if id_column in search.cells:
        # A record that was known by its content may have shared its ID with others.
        ids = map("{:016x}".format, search.cells[id_column].tolist())
        by_id = np.array([record.key in ("", digest) for record, digest in zip(sought, ids, strict=True)])
        rows = search.checked_ids(np.where((rows == GONE) & by_id, search.by_cells([id_column]), rows), id_column)
    if (rows == GONE).any() and (search.cells or not (columns or any(record.key for record in sought))):
        rows = np.where(rows == GONE, search.by_content(), rows)
    return rows


class _Search:
    def __init__(
        self,
        records: Records,
        labels: np.ndarray,
        sought: Sequence[Record],
        had_labels: Sequence[Sequence[str]],
        columns: Sequence[str],
    ) -> None:
        self.records, self.labels, self.sought, self.had_labels = records, labels, sought, had_labels
        table = parsed_cells([record.cells for record in sought], len(columns))
        self.cells = {found: table[:, place] for place, name in enumerate(columns) if (found := records.find(name))}
        self.n_columns = len(columns)
        self.places = records.rows_numbered(record.row for record in sought)

    def by_key(self) -> np.ndarray:
        """Identical records go back to their own draws or, once sorted, to any with the label they should have."""
        keys = np.array([int(record.key or "0", 16) for record in self.sought], np.uint64)
        candidates = self._candidates(self.records.keys, keys)
        rows = np.array([alike[0] if len(alike) == 1 else GONE for alike in candidates])
        crowded = [place for place, alike in enumerate(candidates) if len(alike) > 1]
        own = {place: self._own_row(place, candidates[place]) for place in crowded}
        shuffled = {keys[place] for place, row in own.items() if row == GONE}
        for place in (place for place in crowded if keys[place] not in shuffled):
            rows[place] = own[place]
        corrected = [
            (had[-1], row) for had, row in zip(self.had_labels, rows, strict=True) if len(set(had)) > 1 and row != GONE
        ]
        is_applied = 2 * sum(self.labels[row] == answer for answer, row in corrected) > len(corrected)
        taken = np.isin(np.arange(len(self.labels)), rows)
        for place in (place for place in crowded if rows[place] == GONE):
            if len(free := candidates[place][~taken[candidates[place]]]):
                had = self.had_labels[place] or [""]
                rows[place] = free[np.argmax(self.labels[free] == had[-1 if is_applied else 0])]
                taken[rows[place]] = True
        return rows

    def _own_row(self, place: int, alike: np.ndarray) -> int:
        draw = self.sought[place].draw
        own = alike[alike == self.places[place] if draw is None or draw < 0 else self.records.draws[alike] == draw]
        return own[0] if len(own) else GONE

    def by_cells(self, names: Sequence[str]) -> np.ndarray:
        """Of several rows with a record's cells, the one in its old place is taken, if no record has moved."""
        ours = combined(map(self.records.digests, names), len(self.labels))
        theirs = combined((self.cells[name] for name in names), len(self.sought))
        stayed = np.array(
            [
                0 <= row < len(ours) and ours[row] == theirs[place] and self._fits(place, np.array([row]))[0]
                for place, row in enumerate(self.places)
            ]
        )
        if stayed.all():
            return self.places
        return np.array([alike[0] if names and len(alike) == 1 else GONE for alike in self._candidates(ours, theirs)])

    def by_content(self) -> np.ndarray:
        """By the columns that both versions have or, failing that, those that were not renumbered or rewritten."""
        rows = self.by_cells(list(self.cells))
        if 2 * len(self.cells) < self.n_columns and (rows != GONE).mean() < 0.5:
            return np.full(len(rows), GONE)  # too few columns are left to trust a stray match
        if (rows == GONE).any() and len(rows) >= _FEWEST_WITNESSES:
            lasting = [
                name
                for name, cells in self.cells.items()
                if not self.records.is_running_number(name) and np.isin(cells, self.records.digests(name)).mean() > 0.5
            ]
            if len(self.cells) / 2 <= len(lasting) < len(self.cells):
                others = self.by_cells(lasting)
                if (others != GONE).sum() > max(len(rows) / 2, (rows != GONE).sum()):
                    return np.where(rows == GONE, others, rows)
        return rows

    def checked_ids(self, rows: np.ndarray, id_column: str) -> np.ndarray:
        """An ID vouches for a record whose cells were edited, unless the IDs have passed to other records."""
        names, found = [name for name in self.cells if name != id_column], rows != GONE
        has_id = np.isin(self.cells[id_column], self.records.digests(id_column))
        if not names or not found.any():  # only the labels can bear the IDs out
            return rows if self.n_columns == 1 or found.sum() >= 0.9 * has_id.sum() else np.full(len(rows), GONE)
        agree = np.array([self.records.digests(name)[rows] == self.cells[name] for name in names])
        intact = found & agree.all(axis=0)
        if intact.all():
            return rows
        elsewhere = np.where(intact, GONE, self.by_cells(names))
        moved = (elsewhere != GONE) & has_id
        if moved.sum() > max((has_id & ~intact).sum() / 2, 0 if self.records.is_running_number(id_column) else 1):
            return np.where(intact, rows, elsewhere)
        commonest = [pd.Series(self.records.digests(name)).value_counts(normalize=True).max() for name in names]
        lasting = (agree[:, found].mean(axis=1) >= 0.75)[np.array(commonest) < 0.7]  # others agree by chance
        return rows if 2 * lasting.sum() >= len(lasting) else np.where(intact, rows, GONE)

    def _fits(self, place: int, rows: np.ndarray) -> np.ndarray:
        had = self.had_labels[place]
        return np.array([not had or label in had for label in self.labels[rows]], bool)

    def _candidates(self, ours: np.ndarray, theirs: np.ndarray) -> list[np.ndarray]:
        """For each sought record, the rows with its digest and one of its labels."""
        rows = np.flatnonzero(np.isin(ours, theirs))
        groups = pd.Series(rows).groupby(ours[rows]).indices
        found: dict[tuple[int, frozenset[str]], np.ndarray] = {}  # a table of few columns has crowds of equal rows
        kinds = [(digest, frozenset(had)) for digest, had in zip(theirs.tolist(), self.had_labels, strict=True)]
        for place, kind in enumerate(kinds):
            if kind not in found:
                alike = rows[groups.get(kind[0], [])]
                found[kind] = alike[self._fits(place, alike)]
        return [found[kind] for kind in kinds]
