"""The identity of a record: its ID and its other cells, but for the label. Logs and sheets hold digests of them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.names import name_key
from raoloss.cells.text import as_text, is_nested, matches
from raoloss.cells.vectors import as_vector

DRAWS = 2**40
_Rows = np.ndarray | list[int] | slice


@dataclass(frozen=True)
class Record:
    """A record as a log or a sheet remembers it."""

    key: str
    """One of `Records.keys`, in hexadecimal. Empty if it is not known."""
    draw: int | None
    """Its place in the random order, which also tells identical records apart."""
    row: int | None
    """Where it was, counted from 1."""
    cells: str
    """The digest of each cell, 16 hexadecimal digits a column."""


def cell_digests(column: pd.Series) -> np.ndarray:
    """64 bits for each cell, without the outer zeros that programs drop from numbers. Logs hold these: keep them so."""
    cells = as_text(column).fill_null("").dictionary_encode()
    texts = pc.utf8_trim_whitespace(cells.dictionary)
    padded = matches(texts, r"^-?0\d|\.(\d*0)?$")  # matching is far quicker than replacing
    bare = pc.replace_substring_regex(texts.filter(padded), r"^(-?)0*(\d+?)(?:\.0*|(\.\d*[1-9])0*)?$", r"\1\2\3")
    return _digests(pc.replace_with_mask(texts, padded, bare))[cells.indices.to_numpy()]


def _digests(texts: pa.Array) -> np.ndarray:
    return pd.util.hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)


def _whole_digests(column: pd.Series) -> np.ndarray:
    """Of lists and records. Their `cell_digests` cover only their first few items."""

    def whole(cell: object) -> bytes:
        if (vector := as_vector(cell)) is not None:
            return vector.tobytes()
        text = json.dumps(cell, default=lambda part: part.tolist() if isinstance(part, np.ndarray) else str(part))
        return hashlib.sha256(text.encode()).digest()

    return _digests(pa.array(map(whole, column), pa.large_binary()))


def combined(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """One digest for each row of several columns of digests."""
    total = np.zeros(n_rows, np.uint64)
    for column in columns:
        total = pd.util.hash_array(total ^ column)
    return total


def spelled_cells(frame: pd.DataFrame) -> list[str]:
    """`Record.cells` for each row."""
    table = np.array([cell_digests(cells) for _, cells in frame.items()], ">u8").reshape(frame.shape[::-1])
    return [row.tobytes().hex() for row in table.T]


def parsed_cells(spelled: Sequence[str], n_columns: int) -> np.ndarray:
    """The reverse of `spelled_cells`: (rows, columns)."""
    return np.frombuffer(bytes.fromhex("".join(spelled)), ">u8").astype(np.uint64).reshape(len(spelled), n_columns)


@dataclass(frozen=True, eq=False)
class Records:
    """The rows of one version of the data."""

    frame: pd.DataFrame
    """The columns that outputs may show. A digest of any other would give a short cell away."""
    id_column: str | None = None
    is_image_folder: bool = False
    stored_keys: np.ndarray | None = None
    """The `keys` of a stored run, whose frame has only the start of each list."""
    _images: dict[str, str] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """How many there are."""
        return len(self.frame)

    @cached_property
    def row_numbers(self) -> np.ndarray:
        """Each row's number in its file, counted from 1. It is the frame's index, which has gaps in a sample."""
        return self.frame.index.to_numpy() + 1

    def rows_numbered(self, numbers: Iterable[int | None]) -> np.ndarray:
        """The row that has each of these numbers, or else −1."""
        return pd.Index(self.row_numbers).get_indexer([number or 0 for number in numbers])

    def content(self, rows: _Rows = slice(None)) -> pd.DataFrame:
        """An image of a folder is known by its bytes, since its path holds its label."""
        frame = self.frame.iloc[rows]
        if not self.is_image_folder:
            return frame
        for path in set(frame["image"]) - self._images.keys():
            self._images[path] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        return pd.DataFrame({"image bytes": [self._images[path] for path in frame["image"]]})

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns of `content`."""
        return list(self.content(slice(0)))

    def find(self, name: str) -> str | None:
        """The column that an earlier version, or a sheet, called `name`."""
        return name if name in self.frame else self._by_name_key.get(name_key(name))

    @cached_property
    def _by_name_key(self) -> dict[str, str]:
        return {name_key(name): name for name in (*self.frame, *self.columns)}

    def digests(self, name: str, rows: _Rows = slice(None)) -> np.ndarray:
        """The `cell_digests` of one column."""
        return cell_digests(self.frame[name].iloc[rows] if name in self.frame else self.content(rows)[name])

    @cached_property
    def keys(self) -> np.ndarray:
        """The digest of each row's ID. Where that is empty or repeated, or there is none, it is of all the cells."""
        if self.stored_keys is not None:
            return self.stored_keys
        if not self.id_column:
            return self._whole_contents()
        ids = self.digests(self.id_column)
        is_own = ~pd.Series(ids).duplicated(keep=False).to_numpy() & self.frame[self.id_column].notna().to_numpy()
        return ids if is_own.all() else np.where(is_own, ids, self._whole_contents())

    def _whole_contents(self) -> np.ndarray:
        if not (nested := [_whole_digests(cells) for _, cells in self.frame.items() if is_nested(cells)]):
            return self.contents
        return combined([self.contents, combined(nested, self.n_rows)], self.n_rows)

    @cached_property
    def contents(self) -> np.ndarray:
        """One digest of each row's cells, whatever the order of the columns."""
        return combined(map(self.digests, sorted(self.columns, key=name_key)), len(self.frame))

    @cached_property
    def draws(self) -> np.ndarray:
        """A random number for each row that follows from its key, so that the random order survives any sorting."""
        copy = pd.Series(self.keys).groupby(self.keys).cumcount().to_numpy(np.uint64)
        return (combined([self.keys, copy], len(copy)) % np.uint64(DRAWS)).astype(np.int64)

    def describe(self, rows: list[int], draws: np.ndarray) -> list[Record]:
        """The rows as a log remembers them. `draws` are those of all the rows."""
        return [
            Record(f"{self.keys[row]:016x}", int(draws[row]), int(self.row_numbers[row]), cells)
            for row, cells in zip(rows, spelled_cells(self.content(rows)), strict=True)
        ]
