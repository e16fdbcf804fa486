"""A folder with one subfolder of images per class, opened like any other table."""

import hashlib
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.tables.file import TableFile
from raoloss.tables.images import read_image_folder, visible_files
from raoloss.tables.views import Edits


class ImageFolder(TableFile):
    """A table with the columns `image` and `label`."""

    suffixes = ("",)

    @cached_property
    def _images(self) -> pd.DataFrame:
        frame, unreadable = read_image_folder(self.path)
        if unreadable:
            names = listing((Path(file).name for file in unreadable), most=3)
            self.note(f"Files left out because they are not readable images: {len(unreadable):,} ({names}).")
        return frame

    def _frames(self) -> Iterator[pd.DataFrame]:
        yield self._images.copy()

    def _write(self, edits: Edits, out: Path) -> None:
        (labels,) = edits.values()
        shutil.copytree(self.path, out, ignore=_dead_links)
        for row, label in labels.items():
            old = Path(self._images["image"][row]).relative_to(self.path)
            if Path(label).name != label or label.startswith("."):
                raise InputError(f"The class {label!r} cannot be the name of a folder.")
            new = out / label / old.name
            new.parent.mkdir(exist_ok=True)
            while new.exists():  # classes often number their files alike
                new = new.with_name(f"{old.parent.name}_{new.name}")
            (out / old).rename(new)

    def changes_in(self, path: Path, column: str, *others: str) -> dict[int, Any]:
        """A moved image has another path, and is known by its content and the end of its name."""
        ours, theirs = _digests(self.path), _digests(path)
        left, arrived = dict(sorted(ours.items() - theirs.items())), dict(sorted(theirs.items() - ours.items()))
        changes = {}
        for row, image in enumerate(self._images["image"]):
            old = Path(image).relative_to(self.path)
            if old in left:
                same = (new for new, digest in arrived.items() if digest == left[old] and new.name.endswith(old.name))
                if new := next(same, None):
                    changes[row] = new.parts[0]
                    del left[old], arrived[new]
        if left or arrived:
            raise InputError(f"the file {listing([*left, *arrived], most=1)} differs")
        return changes


def _dead_links(folder: str, names: list[str]) -> list[str]:
    """Links are copied as what they lead to. One that leads nowhere, or back up, cannot be."""
    links = filter(Path.is_symlink, (Path(folder, name) for name in names))
    return [link.name for link in links if not link.exists() or link.resolve() in map(Path.resolve, link.parents)]


def _digests(folder: Path) -> dict[Path, bytes]:
    files = filter(Path.is_file, visible_files(folder))
    return {file.relative_to(folder): hashlib.sha256(file.read_bytes()).digest() for file in files}
