"""A folder with one subfolder of images per class, opened like any other table."""

import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from raoloss.cells.images import open_image
from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.tables.file import TableFile
from raoloss.tables.views import Edits

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


class ImageFolder(TableFile):
    """A table of each `image`, sorted by path, and its `label`: the subfolder that holds it, at any depth, if any."""

    suffixes = ("",)

    @cached_property
    def _images(self) -> list[Path]:
        """From the folder on."""
        images, unreadable = [], []
        for file in visible_files(self.path):
            try:
                open_image(file, at_least=1)
                images.append(file.relative_to(self.path))
            except InputError:
                unreadable.append(file.name)
        if not images:
            raise InputError("It holds no readable image. If the data is a table in it, name that file.")
        if unreadable:
            names = listing(unreadable, most=3)
            self.note(f"Files left out because they are not readable images: {len(unreadable):,} ({names}).")
        return images

    def _frames(self) -> Iterator[pd.DataFrame]:
        labels = [image.parts[0] if image.parts[1:] else None for image in self._images]
        subfolders = sorted(set(filter(None, labels)))
        if {name.lower() for name in subfolders} <= _SPLITS and any(image.parts[2:] for image in self._images):
            raise InputError(f"Its subfolders are splits, not classes. Give one of them: {listing(subfolders, 'or')}.")
        yield pd.DataFrame({"image": [str(self.path / image) for image in self._images], "label": labels})

    def _write(self, edits: Edits, out: Path) -> None:
        (labels,) = edits.values()
        shutil.copytree(self.path, out, ignore=_dead_links)
        self._moved = {}
        for row, label in labels.items():
            if Path(label).name != label or label.startswith("."):
                raise InputError(f"The class {label!r} cannot be the name of a folder.")
            old = self._images[row]
            new = Path(label, old.name)
            while (out / new).exists():  # classes often number their files alike
                new = new.with_name(f"{old.parent.name}_{new.name}")
            (out / label).mkdir(exist_ok=True)
            (out / old).rename(out / new)
            self._moved[row] = new

    def changes_in(self, path: Path, column: str, *others: str) -> dict[int, Any]:
        """For the copy that was written last. Moved images change their rows, so it is not read as a table."""
        return {row: image.parts[0] for row, image in self._moved.items() if (path / image).is_file()}


def _dead_links(folder: str, names: list[str]) -> list[str]:
    """Links are copied as what they lead to. One that leads nowhere, or back up, cannot be."""
    links = filter(Path.is_symlink, (Path(folder, name) for name in names))
    return [link.name for link in links if not link.exists() or link.resolve() in map(Path.resolve, link.parents)]


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """List files at any depth. Links are followed, except those that lead back up."""
    if folder.resolve() in above:
        return []
    files = []
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES:
            files += visible_files(entry, above | {folder.resolve()}) if entry.is_dir() else [entry]
    return files
