"""A folder with one subfolder of images per class, opened like any other table."""

import shutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from raoloss.cells.names import listing
from raoloss.tables.file import TableFile
from raoloss.tables.images import read_image_folder


class ImageFolder(TableFile):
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

    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        shutil.copytree(self.path, out)
        for row, label in changes.items():
            old = Path(self._images["image"][row]).relative_to(self.path)
            new = out / label / old.name
            while new.exists():  # classes often number their files alike
                new = new.with_name(f"{old.parent.name}_{new.name}")
            (out / old).rename(new)
