"""Find the rows of a large file that a folder's log, or a sheet, has something to say about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.review.evidence_file import read_settings
from raoloss.review.log import AnswerLog, Heading
from raoloss.tables.excerpt import ParquetExcerpt
from raoloss.tables.parquet import ParquetFile
from raoloss.tables.records import Record, cell_digests, combined, parsed_cells, spelled_cells
from raoloss.tables.returned_sheet import ReturnedSheet, plain_texts
from raoloss.workflow import outputs
from raoloss.workflow.answers import is_logged


@dataclass(frozen=True, eq=False)
class _Sought:
    places: np.ndarray
    """Where the records were, or −1."""
    cells: pd.DataFrame
    """The digests of their cells."""

    @classmethod
    def of(cls, rows: Sequence[int | None], cells: Sequence[str], columns: Sequence[str]) -> "_Sought":
        places = np.array([(row or 0) - 1 for row in rows], np.int64)
        return cls(places, pd.DataFrame(parsed_cells(cells, len(columns)), columns=list(columns)))


def with_remembered(
    table: ParquetFile, places: np.ndarray, folder: Path | None, sheets: Sequence[ReturnedSheet]
) -> ParquetExcerpt:
    """The rows at `places`, and any that may be remembered ones. Which they really are is settled as for any table.

    A record is looked for where it was. The whole file is searched only for those that have moved.
    """
    sought = [_in_sheet(sheet, table.columns) for sheet in sheets] + list(_in_folder(folder, table) if folder else ())
    excerpt = ParquetExcerpt(table, np.concatenate([places, *(some.places for some in sought)]))
    by_key, frame = {name_key(name): name for name in table.columns}, excerpt.records()
    moved = []
    for some in sought:
        cells = some.cells.rename(columns=lambda name: by_key.get(name_key(name)))
        cells = _telling_first(cells.loc[:, cells.columns.notna()])
        missing = cells[~_digests(cells).isin(_row_digests(_alike(frame, cells)))]
        if missing.size:
            moved += [_alike(part, missing, distinct=True).index for part in table.parts(list(missing))]
    return ParquetExcerpt(table, np.concatenate([excerpt.places, *moved])) if moved else excerpt


def logged_places(folder: Path) -> np.ndarray:
    return np.array([(entry.record.row or 0) - 1 for entry in AnswerLog(folder / outputs.LOG).read()], np.int64)


def _in_folder(folder: Path, table: ParquetFile) -> Iterator[_Sought]:
    entries = AnswerLog(folder / outputs.LOG).read()
    by_heading: dict[Heading, list[Record]] = defaultdict(list)
    for entry in entries:
        by_heading[entry.heading].append(entry.record)
    for heading, records in by_heading.items():
        some = _Sought.of([one.row for one in records], [one.cells for one in records], heading.columns)
        yield _Sought(some.places, some.cells[[heading.id]]) if heading.id in some.cells else some
    for path in outputs.edited_sheets(folder, [table.path]):
        if not is_logged(path, entries):
            yield _in_sheet(ReturnedSheet(path), table.columns)
    if sample := read_settings(folder / outputs.EVIDENCE).get("row_sample"):  # by which the job is known again
        yield _Sought.of([None] * len(sample["cells"]), sample["cells"], sample["columns"])


def _in_sheet(sheet: ReturnedSheet, columns: Sequence[str]) -> _Sought:
    shown = sheet.data_columns(columns)
    has_note = sheet.others.drop(columns=list(shown)).notna().any(axis=1).to_numpy()
    lines = np.flatnonzero(sheet.answered | has_note | sheet.spot_checks | sheet.witnesses)
    texts = {column: plain_texts(sheet.others[name].iloc[lines]) for name, column in shown.items()}
    cells = spelled_cells(pd.DataFrame(texts, index=lines, dtype=object))
    return _Sought.of([sheet.rows[line] for line in lines], cells, list(texts))


def _telling_first(cells: pd.DataFrame) -> pd.DataFrame:
    """Among equals the last column leads, since a first one often just counts the rows."""
    return cells[sorted(cells, key=lambda name: cells[name].nunique())[::-1]]


def _alike(frame: pd.DataFrame, cells: pd.DataFrame, distinct: bool = False) -> pd.DataFrame:
    """The rows that have cells of the sought records. Digests are slow, so it stops once few rows are left."""
    frame = frame[list(cells)]
    for place, name in enumerate(cells):
        if not place or len(frame) > len(cells):
            frame = frame[np.isin(cell_digests(frame[name]), cells[name])]
    return frame[~_row_digests(frame).duplicated()] if distinct else frame


def _row_digests(frame: pd.DataFrame) -> pd.Index:
    return _digests(pd.DataFrame({name: cell_digests(cells) for name, cells in frame.items()}, frame.index))


def _digests(cells: pd.DataFrame) -> pd.Index:
    return pd.Index(combined((column.to_numpy() for _, column in cells.items()), len(cells)))
