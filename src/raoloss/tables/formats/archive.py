"""doccano's download: a zip archive, or the folder that it unpacks to, with one file for each annotator."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.exports import doccano
from raoloss.tables.file import SUFFIXES, TableFile
from raoloss.tables.formats.delimited import DelimitedFile
from raoloss.tables.formats.folder import visible_files
from raoloss.tables.formats.json_file import JsonFile
from raoloss.tables.views import Edits

_FORMATS = {".jsonl": JsonFile, ".json": JsonFile, ".csv": DelimitedFile}
_EMPTY_BYTES = len("[]\r\n")  # the file of an annotator who has confirmed no example
_NOT_DOCCANO = "This is neither an xlsx workbook nor an export of doccano. Name the one file in it that is the table."


def holds_tables(folder: Path) -> bool:
    """Whether a folder has tables and nothing else, unlike one of images."""
    suffixes = {file.suffix for file in visible_files(folder)}
    return bool(suffixes) and suffixes <= _FORMATS.keys()


class Archive(TableFile):
    """The files' rows, one file after the other, with each file's name as the annotator."""

    suffixes = SUFFIXES["archive"]
    damage = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

    @contextmanager
    def _folder(self, out: Path | None = None) -> Iterator[Path]:
        """A folder with the files. What has become of them in the end is saved to `out`."""
        with tempfile.TemporaryDirectory(prefix="raoloss-") as scratch, zipfile.ZipFile(self.path) as archive:
            limits.check_unpacked(sum(part.file_size for part in archive.infolist()), self.path.stat().st_size)
            files = {part: Path(archive.extract(part, scratch)) for part in archive.infolist() if not part.is_dir()}
            yield Path(scratch)
            if out:
                with zipfile.ZipFile(out, "w") as copy:
                    for part, file in files.items():
                        copy.writestr(part, file.read_bytes())

    def _members(self, folder: Path) -> list[TableFile]:
        files = [file for file in visible_files(folder) if file.stat().st_size > _EMPTY_BYTES]
        if not (files and holds_tables(folder)):
            raise InputError(_NOT_DOCCANO)
        return [_FORMATS[file.suffix](file, file.name, self.options, ["label"]) for file in files]

    def _frames(self) -> Iterator[pd.DataFrame]:
        with self._folder() as folder:
            tables = [one.records().assign(**{doccano.ANNOTATOR: one.path.stem}) for one in self._members(folder)]
        if not all(doccano.has_its_columns(table.columns) for table in tables):
            raise InputError(_NOT_DOCCANO)
        whole = pd.concat([table.astype(object) for table in tables], ignore_index=True)
        if tables[1:] and whole["id"].is_unique and "Comments" not in whole:  # such as train.csv and test.csv
            raise InputError(_NOT_DOCCANO)
        yield whole

    def _write(self, edits: Edits, out: Path) -> None:
        with self._folder(out) as folder:
            rows = range(0)
            for member in self._members(folder):
                rows, copy = range(rows.stop, rows.stop + len(member.records())), folder / ".copy"
                own = {name: {at - rows.start: edits[name][at] for at in rows if at in edits[name]} for name in edits}
                member._write(own, copy)
                copy.replace(member.path)


class UnpackedArchive(Archive):
    suffixes = ("",)

    @contextmanager
    def _folder(self, out: Path | None = None) -> Iterator[Path]:
        yield shutil.copytree(self.path, out) if out else self.path
