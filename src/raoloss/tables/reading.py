"""Open a user's file, whatever its format."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pandas as pd

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, ReadOptions, TableFile
from raoloss.tables.formats.archive import Archive, UnpackedArchive, holds_tables
from raoloss.tables.formats.delimited import DelimitedFile
from raoloss.tables.formats.folder import ImageFolder
from raoloss.tables.formats.json_file import JsonFile
from raoloss.tables.formats.saved_dataset import SavedDataset, is_saved_dataset

_JSON = re.compile(rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s[]*\{\s*"')  # after any byte-order mark


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None, *, expect: Sequence[str] = ()
) -> Iterator[TableFile]:
    """Open a file, a folder or `-` for standard input, in the format that its content shows.

    `expect` is as for `TableFile`. Any temporary file behind the table is deleted on leaving the context.
    """
    name, file, options = os.fspath(path), Path(path), options or ReadOptions()
    if name != "-" and not file.exists():
        raise InputError(f"{name}: There is no such file.")
    if name != "-" and file.is_dir():
        yield _format_of_folder(file)(file.resolve(), name, options, expect)
        return
    with tempfile.TemporaryDirectory(prefix="raoloss-") as scratch:
        if name == "-" or not file.is_file():  # a pipe can be read only once
            pipe, file = nullcontext(sys.stdin.buffer) if name == "-" else file.open("rb"), Path(scratch, "piped")
            with pipe as stream, file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        name = "standard input" if name == "-" else name
        if _start_of(file).startswith(b"\x1f\x8b"):
            file = _unpacked(file, name, Path(scratch, "unpacked"))
        yield _format_of(file, name)(file, name, options, expect)


def read_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None, *, expect: Sequence[str] = ()
) -> pd.DataFrame:
    """The result of `TableFile.read`, for the arguments of `open_table`."""
    with open_table(path, options, expect=expect) as table:
        return table.read()


def is_image_folder(path: Path) -> bool:
    """Any folder is taken for one, unless it holds a data set or nothing but tables."""
    return path.is_dir() and _format_of_folder(path) is ImageFolder


def _format_of_folder(folder: Path) -> type[TableFile]:
    return SavedDataset if is_saved_dataset(folder) else UnpackedArchive if holds_tables(folder) else ImageFolder


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(1 << 16)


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
    """The formats whose libraries are slow to import are imported only for a file in them."""
    start = _start_of(file)
    if start.startswith(b"PK\x03\x04"):
        from raoloss.tables.formats.workbook import Workbook

        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            return Workbook if any(name.startswith("xl/") for name in archive.namelist()) else Archive
        return Workbook  # which says that it is damaged
    if start.startswith(b"PAR1\x15"):
        from raoloss.tables.formats.parquet import ParquetFile

        return ParquetFile
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: This is an xls workbook, or one with a password. Save it as plain xlsx or CSV.")
    is_json = name.lower().removesuffix(".gz").endswith(SUFFIXES["json"]) or _JSON.match(start.replace(b"\0", b""))
    return JsonFile if is_json else DelimitedFile
