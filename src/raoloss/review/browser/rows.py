"""A row as the page shows it: its pictures, texts and short fields, and what people have said of it."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from raoloss.cells.text import as_text
from raoloss.review.browser import pictures
from raoloss.review.history import History
from raoloss.review.session import Session

_LONGEST_FIELD = 80  # characters; a longer cell is set as a text
_BRIEF_TEXT, _BRIEF_TEXTS, _BRIEF_FIELDS = 240, 2, 6


class RowDisplay:
    """`frame` has a line for each row of the session. `kinds` names its columns of texts and of paths to images."""

    def __init__(
        self,
        session: Session,
        frame: pd.DataFrame,
        kinds: Mapping[str, str],
        paths_from: Path,
        in_memory: Sequence[pictures.Source] = (),
    ) -> None:
        self._keys, self._labels, self._numbers = session.keys, session.labels.texts, session.row_numbers
        self._texts = {name for name, kind in kinds.items() if kind == "text"}
        self._images = [name for name in frame if kinds.get(name) == "image"]
        self.pictures = [*in_memory, *(pictures.of_files(frame[name], paths_from) for name in self._images)]
        if pixels := pictures.pixel_columns(list(frame)):
            self.pictures.append(pictures.of_pixels(frame[pixels]))
        self._cells = {str(name): as_text(column) for name, column in frame.drop(columns=pixels).items()}

    def whole(self, row: int, history: History, blind: bool = False) -> dict[str, Any]:
        """A `blind` row comes without earlier answers, so that a second opinion is the reviewer's own."""
        texts, fields = list[tuple[str, str]](), list[tuple[str, str]]()
        for name, cell in self._shown(row):
            (texts if cell and (name in self._texts or len(cell) > _LONGEST_FIELD) else fields).append((name, cell))
        known = {"row": row, "number": int(self._numbers[row]), "key": self.key(row), "given": self._labels[row]}
        said = _said(row, History(history.labels) if blind and row in history.votes else history)
        return known | said | {"pictures": len(self.pictures), "texts": texts, "fields": fields}

    def brief(self, row: int, history: History) -> dict[str, Any]:
        whole = self.whole(row, history)
        texts = [(name, text[:_BRIEF_TEXT] + "…" * (len(text) > _BRIEF_TEXT)) for name, text in whole["texts"]]
        fields = [(name, cell) for name, cell in whole["fields"] if cell]
        return whole | {"texts": texts[:_BRIEF_TEXTS], "fields": fields[:_BRIEF_FIELDS]}

    def key(self, row: int) -> str:
        """It covers what the reviewer saw, since another version of the data may give the ID to another record."""
        return f"{self._keys[row]}-{zlib.crc32(ascii((self._shown(row), self._labels[row])).encode())}"

    def find(self, key: str, row: int) -> int | None:
        """The row with this key. It is `row`, unless the data has changed."""
        if 0 <= row < len(self._keys) and self.key(row) == key:
            return row
        digest = key.partition("-")[0]
        alike = np.flatnonzero(self._keys.astype(str) == digest).tolist()
        return next((other for other in alike if self.key(other) == key), None)

    def containing(self, text: str) -> np.ndarray:
        """A mask of the rows that have `text` in some cell, in any letter case."""
        found = np.zeros(len(self._keys), bool)
        for column in self._cells.values():
            found |= pc.match_substring(column, text, ignore_case=True).fill_null(False).to_numpy(zero_copy_only=False)
        return found

    def _shown(self, row: int) -> list[tuple[str, str]]:
        """An image goes by its name alone: its folder would repeat the given label."""
        cells = ((name, column[row].as_py() or "") for name, column in self._cells.items())
        return [(name, PurePath(cell).name if name in self._images else cell) for name, cell in cells]


def _said(row: int, history: History) -> dict[str, Any]:
    """An answer from the page replaces the votes that were `seen`, and no others."""
    votes = history.votes.get(row, ())
    said = {
        "votes": [{"by": vote.by, "label": history.class_of(vote.answer)} for vote in votes],
        "seen": [vote.id for vote in votes],
        "notes": list(history.notes(row).items()),
        "disputed": row in history.disputed or row in history.set_aside,
    }
    return said | {"answer": history.answers[row]} if votes else said
