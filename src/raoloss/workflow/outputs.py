"""Where results go. Nothing here replaces an input, or a sheet that someone has worked on."""

import hashlib
import json
import math
import re
import stat
import tempfile
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from raoloss.errors import InputError
from raoloss.stored.runs import upgraded_summary
from raoloss.tables import open_table
from raoloss.tables.sheets.sheet import CORRECTED

MODEL, REPORT, SUMMARY = "model.raoloss", "report.html", "summary.json"
LOG, EVIDENCE = "answers.jsonl", "evidence.safetensors"
ALL_ROWS = "all-rows.parquet"
_SHEET_NAME = re.compile(r"review(-\d+)?")  # as `free_sheet_path` makes them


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
    if out.name == LOG and out.exists():
        raise InputError(f"{out} is a log of answers, and will not be overwritten. Choose another --out.")
    if out.exists() and CORRECTED in column_names(out, [CORRECTED]):
        raise InputError(f"{out} is a review sheet, and will not be overwritten. Choose another --out.")
    check_folder(out.parent)


def not_ours(out: Path) -> InputError:
    return InputError(f"{out} exists, and is no earlier result of this job. Choose another --out, or pass --overwrite.")


def not_exact(name: str, error: InputError) -> InputError:
    return InputError(f"Nothing was written, since raoloss cannot make an exact copy of {name} ({error}).")


def has_content(path: Path) -> bool:
    """An empty file, as `mktemp` makes one, has nothing to lose."""
    return path.is_file() and path.stat().st_size > 0


def column_names(path: Path, expect: Sequence[str]) -> list[str]:
    """No names, if the file is no table."""
    try:
        with open_table(path, expect=expect) as table:
            return list(next(table.chunks()))
    except InputError:
        return []


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_in_use(path: Path) -> bool:
    """On Windows, a file that a program such as Excel has open cannot be renamed, even to its own name."""
    try:
        path.replace(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def json_number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else float(value)


def last_summary(folder: Path) -> dict[str, Any]:
    """The summary that `fit` left in `folder`, or nothing."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    is_ours = isinstance(summary, dict) and {"data", "label", "review_sheet"} <= set(summary)
    return upgraded_summary(summary) if is_ours else {}


def disposable_sheets(folder: Path, inputs: Iterable[str | Path]) -> list[Path]:
    """The last run's sheet, if it is untouched and not open. The log has any answers that it came with."""
    last = last_summary(folder)
    return [
        path
        for path in _sheets(folder)
        if last and _is_in_log(folder, last) and path.name == last["review_sheet"]
        if not is_input(path, inputs) and not is_in_use(path) and checksum(path) == last["review_sheet_sha256"]
    ]


def edited_sheets(folder: Path, but: Iterable[str | Path]) -> list[Path]:
    """The sheets that runs wrote to `folder` and that may hold more than its log, the oldest first."""
    last = last_summary(folder)
    untouched = last["review_sheet_sha256"] if last and _is_in_log(folder, last) and "read_sheet" not in last else None
    ours = [path for path in _sheets(folder) if last and _SHEET_NAME.fullmatch(path.stem)]
    edited = [path for path in ours if not is_input(path, but) and checksum(path) != untouched]
    return sorted(edited, key=lambda path: path.stat().st_mtime_ns)


def renamed_sheets(folder: Path, but: Iterable[str | Path]) -> list[Path]:
    others = [path for path in _sheets(folder) if not _SHEET_NAME.fullmatch(path.stem)]
    return [path for path in others if not is_input(path, but)]


def _is_in_log(folder: Path, summary: dict[str, Any]) -> bool:
    """Whether the run's sheet came with no answers but those of the log."""
    return not summary["verified"] or (folder / LOG).exists()


def free_sheet_path(folder: Path, suffix: str, disposable: Collection[Path]) -> Path:
    """`review`, or else `review-2` and so on."""
    paths = (folder / f"review{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists() or path in disposable)


def _sheets(folder: Path) -> list[Path]:
    return [path for suffix in ("csv", "xlsx") for path in folder.glob(f"review*.{suffix}") if path.is_file()]


def start_log(folder: Path) -> None:
    """A new log is as private as the sheet."""
    if not (folder / LOG).exists() and (sheet := latest_sheet(folder)):
        (folder / LOG).touch(sheet.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)


def latest_sheet(folder: Path) -> Path | None:
    return max(_sheets(folder), key=lambda path: path.stat().st_mtime_ns, default=None)
