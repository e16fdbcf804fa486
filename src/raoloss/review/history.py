"""What a log comes to for one version of the data: each row's answer, and the random order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from raoloss.cells.names import name_key
from raoloss.review.log import Entry
from raoloss.tables import Labels
from raoloss.tables.matching import GONE, locate
from raoloss.tables.records import DRAWS, Records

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
                        self.answers[row] = self._class_of(standing[-1].answer)

    def extended(self, entries: Iterable[Entry], rows: Iterable[int]) -> "History":
        """A copy with more entries. Another thread can go on reading this one."""
        copy = History(self.labels, dict(self.entries), dict(self.answers))
        copy.add(entries, rows)
        return copy

    def _class_of(self, text: str | None) -> str | None:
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
        first = {row: self._class_of(self.entries[row][0].given) or "" for row in self.told}
        return {row: label for row, label in first.items() if label != self.labels.texts[row]}

    @property
    def disagreements(self) -> dict[int, dict[str, str]]:
        """Each reviewer's last answer, for the rows where those differ and nobody has settled it."""
        found = {}
        for row in self.answers:
            said: dict[str, str] = {}
            for entry in standing_answers(self.entries[row]):
                earlier = {} if entry.replaces else {by: name for by, name in said.items() if by != entry.by}
                said = earlier | {entry.by: self._class_of(entry.answer) or "cannot tell"}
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
        draws = records.draws.copy()
        row_of = dict(zip(draws.tolist(), range(len(draws)), strict=True)) if self.entries else {}
        rekeyed = defaultdict(list)
        for row, entries in self.entries.items():
            entry = next((entry for entry in entries if entry.record.draw is not None), entries[0])
            has_grown = records.n_rows > _MOST_GROWTH * entry.heading.rows
            if (draw := entry.record.draw) in row_of:
                other = row_of[draw]  # itself, or an identical record that has changed places with it
                row_of[int(draws[row])], row_of[draw] = other, row
                draws[other], draws[row] = draws[row], draw
            elif draw is not None and not has_grown:
                rekeyed[entry.heading].append((row, draw, entry.why))
        for drawn in rekeyed.values():
            end = max((draw for _, draw, why in drawn if why == "random"), default=-1)
            for row, draw, _ in drawn:
                if draw <= max(end, -1):
                    draws[row] = draw % DRAWS - DRAWS
        return draws


def standing_answers(entries: Iterable[Entry]) -> list[Entry]:
    """One record's answers that have not been taken back."""
    standing: list[Entry] = []
    for entry in entries:
        if entry.action != "show":
            standing = [*standing, entry] if entry.action == "answer" else standing[:-1]
    return standing


def locate_entries(entries: Sequence[Entry], records: Records, labels: Labels) -> tuple[list[int], int]:
    """Each entry's row or GONE, and the number of answered records that have changed or left."""
    layouts: dict[tuple[str | None, tuple[str, ...]], dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, entry in enumerate(entries):
        if name_key(entry.heading.label) == name_key(labels.values.name):
            record = entry.record
            layouts[entry.heading.id, entry.heading.columns][
                (record.key, record.draw) if record.key else record
            ].append(place)
    spelled = {text for entry in entries for text in (entry.given, entry.answer) if text is not None}
    classes = {text: labels.find(text) or text for text in spelled}
    rows, n_gone = np.full(len(entries), GONE), 0
    for (id_column, columns), by_record in layouts.items():
        groups = [[entries[place] for place in places] for places in by_record.values()]
        had = [
            [classes[text] for one in group for text in (one.given, one.answer) if text is not None] for group in groups
        ]
        if labels.is_majority:  # an answer outlasts any votes that come later
            had = [[] for _ in groups]
        found = locate(records, labels.texts, [group[-1].record for group in groups], had, columns, id_column)
        for places, group, row in zip(by_record.values(), groups, found, strict=True):
            rows[places] = row
            n_gone += bool(row == GONE and standing_answers(group))
    return rows.tolist(), n_gone
