"""Open a user's file, whatever its format."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pandas as pd

from raoloss.cells.names import find_name
from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.delimited import DelimitedFile
from raoloss.tables.file import ReadOptions, TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.tables.json_lines import JsonLinesFile
from raoloss.tables.parquet import ParquetFile
from raoloss.tables.workbook import Workbook

STANDARD_INPUT = "-"
FORMATS = (DelimitedFile, Workbook, ParquetFile, JsonLinesFile)
_JSON = re.compile(rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s[]*\{\s*"')  # after any byte-order mark


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None, *, expect: Sequence[str] = ()
) -> Iterator[TableFile]:
    """Open CSV, TSV, xlsx, Parquet or JSON Lines, gzipped or not, or a folder of images. `-` is standard input.

    `expect` names columns that the caller needs. They help to find the header and the sheet.
    """
    name, file, options = os.fspath(path), Path(path), options or ReadOptions()
    if name != STANDARD_INPUT and file.is_dir():
        yield ImageFolder(file.resolve(), name, options, expect)
        return
    if name != STANDARD_INPUT and not file.exists():
        raise InputError(f"{name}: There is no such file.")
    with tempfile.TemporaryDirectory(prefix="raoloss-") as scratch:
        if name == STANDARD_INPUT or not file.is_file():  # a pipe can be read only once
            with nullcontext(sys.stdin.buffer) if name == STANDARD_INPUT else file.open("rb") as pipe:
                file = Path(scratch, "piped")
                with file.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
        name = "standard input" if name == STANDARD_INPUT else name
        if _start_of(file).startswith(b"\x1f\x8b"):
            file = _unpacked(file, name, Path(scratch, "unpacked"))
        yield _format_of(file, name)(file, name, options, expect)


def read_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None, *, expect: Sequence[str] = ()
) -> pd.DataFrame:
    """The whole table at `path`; see `open_table`. Cells of text files are strings, and empty ones are missing."""
    with open_table(path, options, expect=expect) as table:
        return table.read()


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The column that `name` means, in any letter case. A mistyped name gets an error with a suggestion."""
    return find_name(frame.columns, name)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(256)


def _unpacked(file: Path, name: str, out: Path) -> Path:
    try:
        with gzip.open(file) as packed, out.open("wb") as plain:
            while block := packed.read(1 << 20):
                plain.write(block)
                limits.check_unpacked(plain.tell(), file.stat().st_size)
    except (gzip.BadGzipFile, EOFError, zlib.error, InputError) as error:
        raise InputError(f"{name}: Cannot unpack this gzip file. {error}") from None
    return out


def _format_of(file: Path, name: str) -> type[TableFile]:
    start = _start_of(file)
    if start.startswith(b"PK\x03\x04"):
        return Workbook
    if start.startswith(b"PAR1\x15"):
        return ParquetFile
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: This is an xls workbook, or one with a password. Save it as plain xlsx or CSV.")
    if {".jsonl", ".ndjson"} & set(Path(name.lower()).suffixes) or _JSON.match(start.replace(b"\0", b"")):
        return JsonLinesFile
    return DelimitedFile
