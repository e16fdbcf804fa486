"""A folder of images as a table."""

from pathlib import Path

import pandas as pd

from raoloss.cells.images import open_image
from raoloss.errors import InputError

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


def read_image_folder(folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return a table with the columns `image` (a path) and `label`, and the files that are not readable images.

    An image's label is the name of the subfolder of `folder` that holds it, at any depth.
    An image directly in `folder` has no label. Rows are sorted by path.
    """
    rows, unreadable = [], []
    for file in visible_files(folder):
        try:
            open_image(file, at_least=1)
        except InputError:
            unreadable.append(str(file))
        else:
            rows.append((str(file), *file.relative_to(folder).parts[:-1]))
    if not rows:
        raise InputError(f"{folder} holds no readable image. If the data is a table in it, name that file.")
    _refuse_splits(folder, {row[1] for row in rows if len(row) > 2}, {row[1] for row in rows if len(row) == 2})
    labels = [row[1] if len(row) > 1 else None for row in rows]
    return pd.DataFrame({"image": [row[0] for row in rows], "label": labels}), unreadable


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """List files at any depth. Links are followed, except those that lead back up."""
    if folder.resolve() in above:
        return []
    files = []
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES:
            files += visible_files(entry, above | {folder.resolve()}) if entry.is_dir() else [entry]
    return files


def _refuse_splits(folder: Path, nested: set[str], flat: set[str]) -> None:
    """Data sets often come as train/cat, test/cat and so on, where the first level is not the class."""
    if nested and all(name.lower() in _SPLITS for name in nested | flat):
        example = folder / max(nested, key=lambda name: name.lower().startswith("train"))
        raise InputError(f"the subfolders of {folder} are splits, not classes. Give one of them, such as {example}")
