"""What a log comes to for one version of the data: each row's answer, and the random order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from raoloss.review.log import Entry
from raoloss.tables import Labels
from raoloss.tables.expressions import is_same_label
from raoloss.tables.matching import GONE, Sought, locate
from raoloss.tables.records import DRAWS, Record, Records

_MOST_GROWTH = 1.1  # beyond it, a sample that no new row could enter does not stand for the data


@dataclass(eq=False)
class History:
    """The entries of each row, oldest first."""

    labels: Labels
    entries: dict[int, list[Entry]] = field(default_factory=dict)
    answers: dict[int, str | None] = field(default_factory=dict)
    """The answer that holds, the latest last. None is "cannot tell"."""

    def add(self, entries: Iterable[Entry], rows: Iterable[int]) -> None:
        for entry, row in zip(entries, rows, strict=True):
            if row != GONE:
                self.entries[row] = [*self.entries.get(row, ()), entry]
                if entry.action != "show":
                    self.answers.pop(row, None)
                    if standing := standing_answers(self.entries[row]):
                        self.answers[row] = self.class_of(standing[-1].answer)

    def extended(self, entries: Iterable[Entry], rows: Iterable[int]) -> "History":
        """A copy with more entries. Another thread can go on reading this one."""
        copy = History(self.labels, dict(self.entries), dict(self.answers))
        copy.add(entries, rows)
        return copy

    def class_of(self, text: str | None) -> str | None:
        """What the data calls a class that the log names."""
        return text and (self.labels.find(text) or text)

    @property
    def told(self) -> dict[int, str]:
        return {row: answer for row, answer in self.answers.items() if answer is not None}

    @property
    def classes(self) -> list[str]:
        """The data's, and then those that reviewers have added."""
        return list(dict.fromkeys([*self.labels.classes, *self.told.values()]))

    @property
    def originals(self) -> dict[int, str]:
        """The label that an answered row first had, where `apply` has changed it since."""
        if self.labels.is_majority:
            return {}
        first = {row: self.class_of(self.entries[row][0].given) or "" for row in self.told}
        return {row: label for row, label in first.items() if label != self.labels.texts[row]}

    @property
    def disagreements(self) -> dict[int, dict[str, str]]:
        """Each reviewer's last answer, for the rows where those differ and nobody has settled it."""
        found = {}
        for row in self.answers:
            said: dict[str, str] = {}
            for entry in standing_answers(self.entries[row]):
                earlier = {} if entry.replaces else {by: name for by, name in said.items() if by != entry.by}
                said = earlier | {entry.by: self.class_of(entry.answer) or "cannot tell"}
            if len(set(said.values())) > 1:
                found[row] = said
        return found

    def notes_on(self, row: int) -> dict[str, str]:
        """By the name of the reviewers' column: the last note of each."""
        by_column: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.entries.get(row, ()):
            for column, text in entry.notes.items():
                by_column[column] = {by: old for by, old in by_column[column].items() if old not in text}
                by_column[column][entry.by] = text
        return {column: " | ".join(texts.values()) for column, texts in by_column.items()}

    def draws(self, records: Records) -> np.ndarray:
        """The random order, lowest first. It follows from the keys, so rows may come and go.

        Where the keys have changed, as with a new column, the sample that was drawn by the old ones goes first.
        """
        draws, rekeyed = records.draws.copy(), defaultdict(list)
        row_of = {draw: row for row, draw in enumerate(draws.tolist())} if self.entries else {}
        for row, (first, *_) in self.entries.items():
            draw, has_grown = first.record.draw, records.n_rows > _MOST_GROWTH * first.heading.rows
            if draw in row_of:  # a record keeps its draw, even if it has changed places with an identical one
                other = row_of[draw]
                row_of[int(draws[row])], row_of[draw] = other, row
                draws[other], draws[row] = draws[row], draw
            elif draw is not None and not has_grown:
                rekeyed[first.heading].append((row, draw, first.why))
        for drawn in rekeyed.values():
            end = max([-1, *(draw for _, draw, why in drawn if why == "random")])
            for row, draw, _ in drawn:
                if draw <= end:  # a suspect among the checks was drawn too, and the rate is too low without it
                    draws[row] = draw % DRAWS - DRAWS
        return draws


def standing_answers(entries: Iterable[Entry]) -> list[Entry]:
    """One record's answers that have not been taken back."""
    standing: list[Entry] = []
    for entry in entries:
        if entry.action == "answer":
            standing.append(entry)
        elif entry.action == "undo" and (
            own := [n for n, one in enumerate(standing) if entry.undoes in (None, one.by)]
        ):
            del standing[own[-1]]
    return standing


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

    def sought(places: list[int]) -> Sought:
        had = {find(text) for n in places for text in (entries[n].given, entries[n].answer) if text is not None}
        return Sought(entries[places[-1]].record, set() if labels.is_majority else had)  # votes may turn a majority

    layouts: dict[tuple[str, ...], dict[Record, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, entry in enumerate(entries):
        if is_our_label(entry.heading.label):
            layouts[entry.heading.columns][replace(entry.record, row=None)].append(place)
    by_row: dict[int, list[int]] = defaultdict(list)  # a row's entries may have been logged with different columns
    gone = []
    for columns, by_record in layouts.items():
        located = locate(records, labels.texts, list(map(sought, by_record.values())), columns)
        for places, row in zip(by_record.values(), located, strict=True):
            if row == GONE:
                gone.append((row, places))
            else:
                by_row[row] = sorted(by_row[row] + places)

    rows, unmatched, pairs = np.full(len(entries), GONE), [], []
    for row, places in (*by_row.items(), *gone):
        own = [entries[place] for place in places]
        corrections = {find(one.answer) for one in own if one.answer not in (None, one.given)}
        if row != GONE and labels.texts[row] not in corrections:
            pairs.append((own[-1].given, labels.texts[row]))
        if reason := sought(places).mismatch(row, labels.texts):
            unmatched += [Unmatched(one.record.row, one.answer, one.by, reason) for one in standing_answers(own)[-1:]]
        else:
            rows[places] = row
    return rows.tolist(), unmatched, pairs
