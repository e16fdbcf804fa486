"""What a log comes to for one version of the data: each row's answer, and the random order."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from raoloss.review.log import Entry, not_undone, standing_answers
from raoloss.review.team import Comparison, Team
from raoloss.tables import Labels
from raoloss.tables.identity.matching import GONE
from raoloss.tables.identity.records import DRAWS, Records

NOTE = "reviewer_note"
_MOST_GROWTH = 1.1  # beyond it, a sample that no new row could enter does not stand for the data
_FEWEST_SLIPS = 0.005  # reviewers who agree may be misled alike


@dataclass(eq=False)
class History:
    """What the reviewers have said of each row. All the mappings are by row."""

    labels: Labels
    entries: dict[int, list[Entry]] = field(default_factory=dict)
    """Oldest first."""
    votes: dict[int, list[Entry]] = field(default_factory=dict)
    """The answers that were neither taken back nor replaced."""
    answers: dict[int, str | None] = field(default_factory=dict)
    """The answer that holds, the latest last. None is "cannot tell", or a row that is `disputed` or `set_aside`."""
    disputed: dict[int, list[Entry]] = field(default_factory=dict)
    """Votes that disagree. An answer by someone who has seen them settles it."""
    set_aside: dict[int, list[Entry]] = field(default_factory=dict)
    """Votes of careless reviewers alone. They count for nothing, and the row waits for another reviewer."""
    compared: dict[int, Comparison] = field(default_factory=dict)
    """What several reviewers said without seeing each other's answers, even if it has been settled since."""
    team: Team = field(default_factory=Team)

    def add(self, entries: Iterable[Entry], rows: Iterable[int]) -> None:
        """Many entries are best added at once, since the reviewers may have to be judged again."""
        changed, before = dict[int, None](), dict(self.compared)
        for entry, row in zip(entries, rows, strict=True):
            if row != GONE:
                self.entries[row] = [*self.entries.get(row, ()), entry]
                if entry.action != "show":
                    changed[row] = changed.pop(row, None)
        for row in changed:
            self._count(row)
        verdicts = self.team.careless, self.team.hasty
        if self.compared != before:
            self.team = Team.of([self.compared[row] for row in sorted(self.compared)])
        if (self.team.careless, self.team.hasty) != verdicts:
            self.answers, changed = {}, dict.fromkeys([*self.votes, *changed])
        for row in changed:
            self._decide(row)

    def extended(self, entries: Iterable[Entry], rows: Iterable[int]) -> "History":
        """A shallow copy with more entries. Another thread can go on reading this one."""
        parts: dict[str, Any] = {name: part.copy() for name, part in vars(self).items() if isinstance(part, dict)}
        copy = replace(self, **parts)
        copy.add(entries, rows)
        return copy

    def _count(self, row: int) -> None:
        for mapping in (self.votes, self.answers, self.compared):
            mapping.pop(row, None)
        if votes := standing_answers(self.entries[row]):
            self.votes[row] = votes
        if len(self.entries[row]) > 1 and len(comparison := self._comparison(row)) > 1:
            self.compared[row] = comparison

    def _comparison(self, row: int) -> Comparison:
        answers, blind = not_undone(self.entries[row]), {}
        for index, one in enumerate(answers):
            if not any(one.saw(earlier) for earlier in answers[:index] if earlier.by != one.by):
                blind[one.by] = one.answer
        said = {by: answer for by, answer in blind.items() if answer is not None}
        choices = [self.entries[row][0].given, *said.values()]
        first_alike = [next(n for n, other in enumerate(choices) if self.labels.agrees(one, other)) for one in choices]
        return dict(zip(said, map(sorted(set(first_alike)).index, first_alike[1:]), strict=True))

    def _decide(self, row: int) -> None:
        self.disputed.pop(row, None)
        self.set_aside.pop(row, None)
        if row in self.votes:
            told = [vote for vote in self.votes[row] if vote.answer is not None]
            trusted = [vote.answer for vote in told if vote.answer and self._counts(row, vote)]
            if not all(self.labels.agrees(answer, trusted[-1]) for answer in trusted[:-1]):
                self.disputed[row], trusted = told, []
            elif told and not trusted:
                self.set_aside[row] = told
            self.answers[row] = self.class_of(trusted[-1]) if trusted else None

    def _counts(self, row: int, vote: Entry) -> bool:
        if vote.by in self.team.hasty:
            return not self.labels.agrees(self.entries[row][0].given, str(vote.answer))
        return vote.by not in self.team.careless

    def class_of(self, text: str | None) -> str | None:
        """What the data calls a class that the log names."""
        return text and (self.labels.find(text) or text)

    @property
    def told(self) -> dict[int, str]:
        return {row: answer for row, answer in self.answers.items() if answer is not None}

    @property
    def classes(self) -> list[str]:
        """The data's, and then those that reviewers have added."""
        open_ones = (self.class_of(vote.answer) for votes in self.disputed.values() for vote in votes)
        added = map(self.labels.names_in, filter(None, dict.fromkeys([*self.answers.values(), *open_ones])))
        return list(dict.fromkeys(chain(self.labels.classes, *added)))

    @property
    def originals(self) -> dict[int, str]:
        """The label that an answered row first had, where `apply` has changed it since."""
        if self.labels.is_majority:
            return {}
        first = {row: self.class_of(self.entries[row][0].given) or "" for row in self.told}
        return {row: label for row, label in first.items() if label != self.labels.texts[row]}

    @property
    def disagreements(self) -> dict[int, dict[str, str]]:
        """What each reviewer says of the `disputed` rows."""
        return {row: self._said(row) for row in self.disputed}

    def spelled(self, row: int) -> str:
        """A row's votes in words."""
        return ", ".join(f"{by}: {answer}" for by, answer in self._said(row).items())

    def _said(self, row: int) -> dict[str, str]:
        said, counts = {}, Counter[str]()
        for vote in self.votes[row]:
            counts[vote.by] += 1  # one person may have answered in two tabs
            name = vote.by if counts[vote.by] == 1 else f"{vote.by} ({counts[vote.by]})"
            said[name] = self.class_of(vote.answer) or "cannot tell"
        return said

    @property
    def reviewers(self) -> list[dict[str, Any]]:
        """Each one's `name`, `answers`, rows `compared`, whether they are `careless`, and any `Team.accuracies`."""
        counts, team = Counter(vote.by for votes in self.votes.values() for vote in votes), self.team
        unknown = dict.fromkeys(("accuracy", "accuracy_low", "accuracy_high"))
        return [
            {"name": name, "answers": counts[name], "compared": team.compared[name], "careless": name in team.careless}
            | team.accuracies.get(name, unknown)
            for name in sorted({*counts, *team.compared})
        ]

    @property
    def slips(self) -> dict[int, float]:
        """The chance that a row's reviewers all err, if one of them has been compared with enough others."""
        rates = {name: 1 - one["accuracy"] for name, one in self.team.accuracies.items()}
        known = {row: [rates[one.by] for one in votes if one.by in rates] for row, votes in self.votes.items() if rates}
        return {row: max(math.prod(some), _FEWEST_SLIPS) for row, some in known.items() if some}

    def notes(self, row: int) -> dict[str, str]:
        """What each reviewer last noted on the page."""
        last = {entry.by: entry.notes[NOTE] for entry in self.entries.get(row, ()) if NOTE in entry.notes}
        return {by: text for by, text in last.items() if text}

    def notes_on(self, row: int) -> dict[str, str]:
        """By the name of the reviewers' column: the last note of each."""
        by_column: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.entries.get(row, ()):
            for column, text in entry.notes.items():
                by_column[column] = {by: old for by, old in by_column[column].items() if old not in text}
                by_column[column][entry.by] = text
        return {column: " | ".join(filter(None, texts.values())) for column, texts in by_column.items()}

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
