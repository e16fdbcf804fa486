"""doccano's download: a zip archive, or the folder that it unpacks to, with one file for each annotator."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import pandas as pd

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.delimited import DelimitedFile
from raoloss.tables.exports import doccano
from raoloss.tables.file import SUFFIXES, ReadOptions, TableFile
from raoloss.tables.json_file import JsonFile
from raoloss.tables.views import Edits

_FORMATS = {".jsonl": JsonFile, ".json": JsonFile, ".csv": DelimitedFile}
_NOT_DOCCANO = "This is neither an xlsx workbook nor an export of doccano. Name the one file in it that is the table."


def holds_tables(folder: Path) -> bool:
    """Whether a folder has tables and nothing else, unlike one of images."""
    files = [file for file in folder.iterdir() if _is_visible(file.name)]
    return bool(files) and all(file.is_file() and file.suffix in _FORMATS for file in files)


class Bundle(TableFile):
    """The files' rows, one file after the other, with each file's name as the annotator."""

    damage = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

    def __init__(self, path: Path, name: str, options: ReadOptions, expect: Sequence[str]) -> None:
        super().__init__(path, name, options, expect)
        self.suffixes = ("",) if path.is_dir() else SUFFIXES["archive"]

    @contextmanager
    def _members(self) -> Iterator[dict[str, TableFile]]:
        with tempfile.TemporaryDirectory(prefix="raoloss-") as scratch:
            is_folder = self.path.is_dir()
            files = {file.name: file for file in self.path.iterdir()} if is_folder else self._unpacked(Path(scratch))
            names = sorted(filter(_is_visible, files))
            if not names or any(Path(name).suffix not in _FORMATS for name in names):
                raise InputError(_NOT_DOCCANO)
            yield {name: _FORMATS[Path(name).suffix](files[name], name, self.options, ["label"]) for name in names}

    def _unpacked(self, folder: Path) -> dict[str, Path]:
        with zipfile.ZipFile(self.path) as archive:
            parts = [part for part in archive.infolist() if not part.is_dir()]
            limits.check_unpacked(sum(part.file_size for part in parts), self.path.stat().st_size)
            return {part.filename: Path(archive.extract(part, folder)) for part in parts}

    def _tables(self, members: dict[str, TableFile]) -> dict[str, pd.DataFrame]:
        """An annotator who has confirmed no example gets a file without rows."""
        tables = {name: member.records() for name, member in members.items() if _has_rows(member.path)}
        if not tables or not all(doccano.has_its_columns(table.columns) for table in tables.values()):
            raise InputError(_NOT_DOCCANO)
        ids = pd.concat([table["id"].drop_duplicates() for table in tables.values()])
        if len(tables) > 1 and not ids.duplicated().any() and not all("Comments" in one for one in tables.values()):
            raise InputError(_NOT_DOCCANO)  # such as train.csv and test.csv
        return tables

    def _frames(self) -> Iterator[pd.DataFrame]:
        with self._members() as members:
            tables = self._tables(members)
        whole = pd.concat([table.astype(object) for table in tables.values()], ignore_index=True)
        whole[doccano.ANNOTATOR] = [PurePosixPath(name).stem for name in tables for _ in tables[name].index]
        yield whole

    def _write(self, edits: Edits, out: Path) -> None:
        with self._members() as members, tempfile.TemporaryDirectory(prefix="raoloss-") as scratch:
            copies, start = {}, 0
            for place, (name, table) in enumerate(self._tables(members).items()):
                rows, copies[name] = range(start, start + len(table)), Path(scratch, str(place))
                own = {
                    column: {row - start: cells[row] for row in rows if row in cells} for column, cells in edits.items()
                }
                members[name]._write(own, copies[name])
                start = rows.stop
            self._copy_with_files(copies, out)

    def _copy_with_files(self, files: dict[str, Path], out: Path) -> None:
        if self.path.is_dir():
            shutil.copytree(self.path, out)
            for name, file in files.items():
                shutil.copyfile(file, out / name)
            return
        with zipfile.ZipFile(self.path) as original, zipfile.ZipFile(out, "w") as copy:
            for part in original.infolist():
                copy.writestr(
                    part, files[part.filename].read_bytes() if part.filename in files else original.read(part)
                )


def _is_visible(name: str) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)


def _has_rows(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(16).strip() not in (b"", b"[]", b'""')
