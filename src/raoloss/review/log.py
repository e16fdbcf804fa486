"""The log of answers: JSON Lines, only ever appended to, by any number of processes."""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import filelock

from raoloss.errors import InputError
from raoloss.stored.logs import upgraded_entry
from raoloss.tables import Labels
from raoloss.tables.identity.records import Record, Records

FORMAT_VERSION = 2  # format 1 had no `undoes`, and `replaces` for `seen`
_PADDING = b"\0 \t\r\n"  # a crash can leave zeros where a file had grown


@dataclass(frozen=True)
class Heading:
    """The data that the entries after it are about."""

    label: str
    id: str | None
    columns: tuple[str, ...]
    rows: int

    @classmethod
    def of(cls, records: Records, labels: Labels) -> "Heading":
        return cls(str(labels.values.name), records.id_column, tuple(records.columns), records.n_rows)


@dataclass(frozen=True)
class Entry:
    heading: Heading
    action: Literal["answer", "undo", "show"]
    """`undo` takes back an answer. `show` keeps a note, or a random check that has no answer yet."""
    record: Record
    given: str
    """The label in the data."""
    answer: str | None = None
    """None is "cannot tell"."""
    by: str = ""
    why: Literal["random", "suspect", "chosen"] = "chosen"
    seen: list[str] | Literal["own", "all"] = "own"
    """The `id`s of the earlier answers that the reviewer saw, and so replaced. Any others stand beside this one."""
    notes: dict[str, str] = field(default_factory=dict)
    sheet_sha256: str | None = None
    request: str | None = None
    """A front end's name for the answer, by which one that is sent twice is logged once."""
    undoes: str | None = None
    """Whose last answer an `undo` takes back. None is anybody's."""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def id(self) -> str:
        """It tells a record's answers apart, whatever their order in the log."""
        return hashlib.sha256(ascii((self.by, self.at, self.request, self.answer)).encode()).hexdigest()[:12]

    def saw(self, earlier: "Entry") -> bool:
        if isinstance(self.seen, str):
            return self.seen == "all" or earlier.by == self.by
        return bool(self.seen) and earlier.id in self.seen


def standing_answers(entries: Iterable[Entry]) -> list[Entry]:
    """One record's answers that have been neither taken back nor replaced."""
    standing: list[Entry] = []
    for entry in not_undone(entries):
        standing = [*(earlier for earlier in standing if not entry.saw(earlier)), entry]
    return standing


def not_undone(entries: Iterable[Entry]) -> list[Entry]:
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


class AnswerLog:
    """If the file is deleted, or replaced by an older copy, the entries that this object has read are written back.

    `heading` is for entries that have none before them, which is how 0.3 went on after its log was deleted.
    """

    def __init__(self, path: Path, heading: Heading | None = None) -> None:
        self.path, self._heading, self._mode = path, heading, 0o666
        self._lock = filelock.FileLock(path.with_name(f".{path.stem}.lock"))
        self._entries: list[Entry] = []
        self._rewind()

    def read(self) -> list[Entry]:
        """Every entry so far. Later calls only add to the list, and parse only the new lines."""
        self._read_on()
        self.append([])
        return self._entries

    def append(self, entries: Sequence[Entry]) -> None:
        """They are on the disk when this returns, and so are any that the file had lost."""
        if entries or self._lost:
            with self._lock:
                self._read_on()
                self._write([*self._lost, *entries])
                self._read_on()

    def _rewind(self) -> None:
        """Every entry counts as lost until it is read again."""
        self._lost = list(self._entries)
        self._version, self._n_lines, self._n_bytes, self._last_line = 0, 0, 0, b""

    def _read_on(self) -> None:
        with self.path.open("rb") if self.path.exists() else io.BytesIO() as stream:
            stream.seek(self._n_bytes - len(self._last_line))
            if stream.read(len(self._last_line)) != self._last_line:
                self._rewind()
                stream.seek(0)
            for line in stream:
                try:
                    if text := line.strip(_PADDING):
                        self._take(json.loads(text))
                except InputError:
                    raise
                except (ValueError, TypeError, KeyError, AttributeError):
                    if not line.endswith(b"\n"):
                        break  # still being written, or cut short, and so never reported as saved
                    problem = f"Line {self._n_lines + 1} is damaged. Mend that line, or delete it and keep the others."
                    raise InputError(f"{self.path}: {problem}") from None
                self._last_line = line if text else self._last_line + line
                self._n_bytes += len(line)
                self._n_lines += line.endswith(b"\n")
        if self.path.exists():
            self._mode = self.path.stat().st_mode

    def _write(self, entries: Sequence[Entry]) -> None:
        """Add `entries` after all that has been read, in the place of any line that was cut short."""
        lines, heading = [], self._heading if self._version == FORMAT_VERSION else None
        for entry in entries:
            if entry.heading != heading:
                heading = entry.heading
                lines.append({"format": FORMAT_VERSION, **vars(heading)})
            fields = {name: value for name, value in vars(entry).items() if name not in ("heading", "record")}
            lines.append(fields | {"record": vars(entry.record)})
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, self._mode)) as stream:
            stream.truncate(self._n_bytes)
            start = b"" if self._last_line[-1:] in (b"", b"\n") else b"\n"
            stream.write(start + "".join(json.dumps(line) + "\n" for line in lines).encode())
            stream.flush()
            os.fsync(stream.fileno())

    def _take(self, line: dict[str, Any]) -> None:
        if "format" in line:
            if line["format"] > FORMAT_VERSION:
                raise InputError(f"{self.path}: A newer raoloss wrote this log (format {line['format']}). Upgrade.")
            self._heading = Heading(line["label"], line["id"], tuple(line["columns"]), line["rows"])
            self._version = line["format"]
            return
        record = Record(**line.pop("record"))
        if self._heading is None or len(bytes.fromhex(record.cells)) != 8 * len(self._heading.columns):
            raise ValueError
        if (entry := Entry(self._heading, record=record, **upgraded_entry(line))) in self._lost:
            self._lost.remove(entry)
        else:
            self._entries.append(entry)
