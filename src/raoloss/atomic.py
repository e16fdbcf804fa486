"""Write a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` only if the block finishes."""
    final = Path(path).resolve()
    # In a folder of its own, which others cannot read, and under the same name, by which writers choose the format.
    with tempfile.TemporaryDirectory(prefix=".raoloss-", dir=final.parent) as scratch:
        draft = Path(scratch, Path(path).name)
        yield draft
        finish_draft(draft, final)
        draft.replace(final)


def finish_draft(draft: Path, replaced: Path) -> None:
    """Put `draft` on the disk, with the permissions of the file that it is to replace, if there is one."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(replaced, draft)
