"""Write a file whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

# Only the owner may look into a folder of drafts. Windows takes exactly 0o700 for an order to shut others out of the
# files in it too, wherever they go afterwards. With the sticky bit, which changes nothing here, it ignores the mode.
_PRIVATE = 0o700 | stat.S_ISVTX
_DRAFTS = ".raoloss-" + "?" * 8


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` only if the block finishes."""
    final = Path(path).resolve()
    with drafts_in(final.parent) as drafts:
        draft = drafts / Path(path).name  # writers choose the format by the name
        yield draft
        finish_draft(draft, final)
        draft.replace(final)


@contextmanager
def drafts_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder that is removed afterwards. If the process is killed, the next writer removes it."""
    folder.stat()  # the lock would make a folder that is missing
    for left in folder.glob(_DRAFTS):
        with suppress(OSError), _cleared(left):  # a writer that is alive holds its lock
            pass
    with _cleared(folder / f".raoloss-{secrets.token_hex(4)}") as drafts:
        drafts.mkdir(_PRIVATE)
        yield drafts


@contextmanager
def _cleared(drafts: Path) -> Iterator[Path]:
    lock = filelock.FileLock(f"{drafts}.lock").acquire(timeout=0)
    try:
        with lock:
            try:
                yield drafts
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
    finally:
        with suppress(OSError):
            Path(f"{drafts}.lock").unlink()


def finish_draft(draft: Path, replaced: Path) -> None:
    """Put `draft` on the disk, with the permissions of the file that it is to replace, if there is one."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(replaced, draft)
