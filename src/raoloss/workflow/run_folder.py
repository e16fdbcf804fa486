"""The folder of `fit`'s results. It has one writer at a time, and changes from one run's files to the next's whole."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import filelock

from raoloss.atomic import PRIVATE, finish_draft
from raoloss.errors import InputError
from raoloss.workflow.outputs import MODEL, REPORT, SUMMARY, check_folder, is_in_use

_LOCK, _WORK, _PIVOT = ".raoloss.lock", ".raoloss-drafts", "pivot"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock of a process that dies."""
    check_folder(folder)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another raoloss is writing to {folder}. Wait for it, or choose another --out.") from None
    with lock:
        _settle(folder)
        yield


@contextmanager
def new_run(folder: Path, outdated: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a folder for drafts. They then replace their namesakes, and `outdated` files go.

    No system renames several files in one step. So the last run's files are set aside, but for its model; the new
    model takes that one's place; and the other new files follow. At no moment does the folder hold files of both.
    In a run without a model, the report plays that part.
    """
    work = folder / _WORK
    new, old = work / "new", work / "old"
    work.mkdir(PRIVATE)
    try:
        new.mkdir()
        yield new
        for draft in new.iterdir():
            finish_draft(draft, folder / draft.name)
        replaced = {file for file in (*outdated, *(folder / draft.name for draft in new.iterdir())) if file.exists()}
        if in_use := next(filter(is_in_use, replaced), None):
            kept = new.rename(next(path for n in count(2) if not (path := folder / f"run-{n}").exists()))
            raise InputError(f"Another program has {in_use} open, so the new results are in {kept}.")
        pivot = MODEL if (new / MODEL).exists() else REPORT
        (work / _PIVOT).write_text(pivot)
        old.mkdir()
        for file in sorted(replaced - {folder / pivot}, key=lambda file: file.name != SUMMARY):
            file.replace(old / file.name)
        (new / pivot).replace(folder / pivot)
        _move_all(new, folder)
    finally:
        _settle(folder)


def _settle(folder: Path) -> None:
    """Undo a change that was cut short or, if its model is in place, finish it."""
    work = folder / _WORK
    new, old = work / "new", work / "old"
    if old.exists():
        _move_all(old if (new / (work / _PIVOT).read_text()).exists() else new, folder)
        shutil.rmtree(old)
    if work.exists():
        shutil.rmtree(work)


def _move_all(source: Path, folder: Path) -> None:
    """The summary goes last, so that whoever finds it finds the rest."""
    for file in sorted(source.iterdir(), key=lambda file: file.name == SUMMARY):
        if not (folder / file.name).exists():
            file.replace(folder / file.name)
