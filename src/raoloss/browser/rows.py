"""A row's cells as the page shows them: pictures, texts and short fields."""

import zlib
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.browser.pictures import Pictures
from raoloss.cells.text import as_text
from raoloss.workflow.outputs import last_summary
from raoloss.workflow.run import Run

_LONGEST_FIELD = 80  # characters; a longer cell is set as a text
_BRIEF_TEXT, _BRIEF_TEXTS, _BRIEF_FIELDS = 240, 2, 6


class RowDisplay:
    def __init__(self, run: Run) -> None:
        kinds = {column["name"]: column["use"] for column in last_summary(run.folder).get("columns", ())}
        kinds |= run.job.columns.types
        self._keys, self._labels = run.keys, run.labels.texts
        self._texts = {name for name, kind in kinds.items() if kind == "text"}
        self._images = [name for name in run.frame if kinds.get(name) == "image"]
        self.pictures = Pictures(run.frame, self._images, run.paths_from)
        self._frame = run.frame.drop(columns=self.pictures.pixel_columns)

    def whole(self, row: int) -> dict[str, Any]:
        texts, fields = [], []
        for name, cell in self._shown(row):
            if cell and (name in self._texts or len(cell) > _LONGEST_FIELD):
                texts.append((name, cell))
            else:
                fields.append((name, cell))
        pictures = [f"picture/{row}/{index}" for index in range(len(self.pictures))]
        return {"pictures": pictures, "texts": texts, "fields": fields}

    def brief(self, row: int) -> dict[str, Any]:
        whole = self.whole(row)
        texts = [(name, text[:_BRIEF_TEXT] + "…" * (len(text) > _BRIEF_TEXT)) for name, text in whole["texts"]]
        fields = [(name, cell) for name, cell in whole["fields"] if cell]
        return {"pictures": whole["pictures"][:1], "texts": texts[:_BRIEF_TEXTS], "fields": fields[:_BRIEF_FIELDS]}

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
        found = np.zeros(len(self._frame), bool)
        for column in self._cells.values():
            found |= pc.match_substring(column, text, ignore_case=True).fill_null(False).to_numpy(zero_copy_only=False)
        return found

    def _shown(self, row: int) -> list[tuple[str, str]]:
        """An image goes by its name alone: its folder would repeat the given label."""
        cells = ((name, column[row].as_py() or "") for name, column in self._cells.items())
        return [(name, PurePath(cell).name if name in self._images else cell) for name, cell in cells]

    @cached_property
    def _cells(self) -> dict[str, pa.Array]:
        return {str(name): as_text(column) for name, column in self._frame.items()}
