"""Where results go. Nothing here replaces an input, or a sheet that someone has worked on."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from raoloss.errors import InputError
from raoloss.tables import open_table
from raoloss.tables.sheet import CORRECTED, ROW

MODEL, REPORT, SUMMARY = "model.raoloss", "report.html", "summary.json"


def check_folder(folder: Path) -> None:
    """Make `folder` if need be, and prove that it takes files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from None


def is_input(out: Path, inputs: Iterable[str | Path]) -> bool:
    return out.exists() and any(Path(path).exists() and out.samefile(path) for path in inputs)


def check_not_input(out: Path, inputs: Iterable[str | Path]) -> None:
    if is_input(out, inputs):
        raise InputError(f"{out} is an input, and will not be overwritten. Choose another --out.")
    if out.exists() and not out.is_file():
        raise InputError(f"{out} exists and is not a plain file. Choose another --out.")


def check_output_file(out: Path, inputs: Iterable[str | Path]) -> None:
    check_not_input(out, inputs)
    if out.exists() and _is_review_sheet(out):
        raise InputError(f"{out} is a review sheet, and will not be overwritten. Choose another --out.")
    check_folder(out.parent)


def _is_review_sheet(path: Path) -> bool:
    try:
        with open_table(path, expect=[ROW, CORRECTED]) as table:
            return {ROW, CORRECTED} <= set(next(table.chunks()))
    except InputError:
        return False


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def free_sheet_path(folder: Path, suffix: str, inputs: Iterable[str | Path]) -> Path:
    """`review`, or else `review-2` and so on. Only the last run's sheet is replaced, if it is blank and untouched."""
    try:
        last_run = json.loads((folder / SUMMARY).read_bytes())
        disposable = last_run["review_sheet_sha256"] if last_run["verified"] == 0 else None
    except (OSError, ValueError, LookupError, TypeError):
        disposable = None
    paths = (folder / f"review{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(
        path
        for path in paths
        if not path.exists() or (path.is_file() and checksum(path) == disposable and not is_input(path, inputs))
    )


def unused_sheet(new_sheet: Path, inputs: Iterable[str | Path]) -> Path | None:
    """The sheet beside `new_sheet` that was saved last, unless this run has read it or will replace it."""
    sheets = [path for suffix in ("csv", "xlsx") for path in new_sheet.parent.glob(f"review*.{suffix}")]
    latest = max(sheets, key=lambda path: path.stat().st_mtime_ns, default=new_sheet)
    return None if latest == new_sheet or is_input(latest, inputs) else latest
