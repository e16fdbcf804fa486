"""Find the row that each entry of a log is about, in today's version of the data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from raoloss.review.log import Entry, standing_answers
from raoloss.tables import Labels
from raoloss.tables.expressions import is_same_label
from raoloss.tables.identity.matching import GONE, Sought, locate
from raoloss.tables.identity.records import Record, Records


class Unmatched(NamedTuple):
    """An answer that holds for no row of the data. `row` is the number that its record had."""

    row: int | None
    answer: str | None
    by: str
    reason: str


def locate_entries(
    entries: Sequence[Entry], records: Records, labels: Labels
) -> tuple[list[int], list[Unmatched], list[tuple[str, str]]]:
    """Each entry's row or GONE, the answers that hold for none, and the pairs for `check_not_recoded`.

    Entries about another column of labels have no row, and are not listed.
    """
    find = cache(lambda text: labels.find(text) or text)
    is_our_label = cache(lambda name: is_same_label(name, str(labels.values.name), records.frame))

    def sought(indices: list[int]) -> Sought:
        had = {find(text) for n in indices for text in (entries[n].given, entries[n].answer) if text is not None}
        return Sought(entries[indices[-1]].record, set() if labels.is_majority else had)  # votes may turn a majority

    layouts: dict[tuple[str, ...], dict[Record, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, entry in enumerate(entries):
        if is_our_label(entry.heading.label):
            layouts[entry.heading.columns][replace(entry.record, row=None)].append(index)
    by_row: dict[int, list[int]] = defaultdict(list)  # a row's entries may have been logged with different columns
    gone = []
    for columns, by_record in layouts.items():
        located = locate(records, labels.texts, list(map(sought, by_record.values())), columns)
        for indices, row in zip(by_record.values(), located, strict=True):
            if row == GONE:
                gone.append((row, indices))
            else:
                by_row[row] = sorted(by_row[row] + indices)

    rows, unmatched, pairs = np.full(len(entries), GONE), [], []
    for row, indices in (*by_row.items(), *gone):
        own = [entries[index] for index in indices]
        corrections = {find(one.answer) for one in own if one.answer not in (None, one.given)}
        if row != GONE and labels.texts[row] not in corrections:
            pairs.append((own[-1].given, labels.texts[row]))
        if reason := sought(indices).mismatch(row, labels.texts):
            unmatched += [Unmatched(one.record.row, one.answer, one.by, reason) for one in standing_answers(own)[-1:]]
        else:
            rows[indices] = row
    return rows.tolist(), unmatched, pairs
