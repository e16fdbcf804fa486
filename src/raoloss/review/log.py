"""The log of answers: JSON Lines, only ever appended to, by any number of processes."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import filelock

from raoloss.errors import InputError
from raoloss.tables.records import Record

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Heading:
    """The data that the entries after it are about."""

    label: str
    id: str | None
    columns: tuple[str, ...]
    rows: int


@dataclass(frozen=True)
class Entry:
    heading: Heading
    action: Literal["answer", "undo", "show"]
    """`undo` takes back the record's last answer. `show` keeps a note, or a random check that has no answer yet."""
    record: Record
    given: str
    """The label in the data."""
    answer: str | None = None
    """None is "cannot tell"."""
    by: str = ""
    why: Literal["random", "suspect", "chosen"] = "chosen"
    replaces: bool = False
    """Whether the reviewer saw the earlier answer. If not, another answer is a disagreement."""
    notes: dict[str, str] = field(default_factory=dict)
    sheet_sha256: str | None = None
    request: str | None = None
    """A front end's name for the answer, by which one that is sent twice is logged once."""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class AnswerLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: list[Entry] = []
        self._heading: Heading | None = None
        self._bytes_read = self._lines_read = 0
        self._lock = filelock.FileLock(path.with_name(f".{path.stem}.lock"))

    def read(self) -> list[Entry]:
        """Every entry so far. Only the lines that are new since the last call are parsed."""
        if not self.path.exists():
            return self._entries
        with self.path.open("rb") as stream:
            stream.seek(self._bytes_read)
            for line in stream:
                try:
                    if line.strip():
                        self._take(json.loads(line))
                except InputError:
                    raise
                except (ValueError, TypeError, KeyError, AttributeError):
                    if not line.endswith(b"\n"):
                        break  # still being written, or cut short, and so never reported as saved
                    raise InputError(
                        f"{self.path}: Line {self._lines_read + 1} is damaged. Mend or delete it."
                    ) from None
                self._bytes_read += len(line)
                self._lines_read += line.endswith(b"\n")
        return self._entries

    def append(self, entries: Sequence[Entry]) -> None:
        """They are on the disk when this returns."""
        if not entries:
            return
        with self._lock:
            self.read()
            lines, heading = [], self._heading
            for entry in entries:
                if entry.heading != heading:
                    heading = entry.heading
                    lines.append({"format": FORMAT_VERSION, **vars(heading)})
                fields = {name: value for name, value in vars(entry).items() if name not in ("heading", "record")}
                lines.append(fields | {"record": vars(entry.record)})
            with self.path.open("ab+") as stream:
                stream.truncate(self._bytes_read)
                stream.seek(max(0, self._bytes_read - 1))
                start = b"" if stream.read(1) in (b"", b"\n") else b"\n"
                stream.write(start + "".join(json.dumps(line) + "\n" for line in lines).encode())
                stream.flush()
                os.fsync(stream.fileno())

    def _take(self, line: dict[str, Any]) -> None:
        if "format" in line:
            if line["format"] > FORMAT_VERSION:
                raise InputError(f"{self.path}: A newer raoloss wrote this log (format {line['format']}). Upgrade.")
            self._heading = Heading(line["label"], line["id"], tuple(line["columns"]), line["rows"])
            return
        record = Record(**line.pop("record"))
        if self._heading is None or len(bytes.fromhex(record.cells)) != 8 * len(self._heading.columns):
            raise ValueError
        self._entries.append(Entry(self._heading, record=record, **line))
