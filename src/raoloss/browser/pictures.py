"""A row's pictures: its image files, or its columns of pixels."""

import io
import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from raoloss.cells.images import open_image

_LONGEST_SIDE = 900
_LOSSLESS_SIDE = 256  # a smaller picture is shown enlarged, where JPEG's blocks would show
_FEWEST_PIXELS = 16
_SCALING_ROWS = 1000


class Pictures:
    def __init__(self, frame: pd.DataFrame, image_columns: Sequence[str], paths_from: Path) -> None:
        self._frame, self._image_columns, self._paths_from = frame, image_columns, paths_from
        self.pixel_columns = pixel_columns(list(frame))

    def __len__(self) -> int:
        return len(self._image_columns) + bool(self.pixel_columns)

    def encoded(self, row: int, index: int) -> tuple[bytes, str]:
        """The content and its media type. A file is decoded and encoded anew, so only its pixels are ever served."""
        if index < len(self._image_columns):
            image = open_image(self._paths_from / str(self._frame[self._image_columns[index]].iloc[row]), _LONGEST_SIDE)
        else:
            image = Image.fromarray(self._ink(row))
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image.info.clear()
        content, kind = io.BytesIO(), "png" if max(image.size) <= _LOSSLESS_SIDE else "jpeg"
        image.save(content, kind, quality=90)
        return content.getvalue(), f"image/{kind}"

    def _ink(self, row: int) -> np.ndarray:
        """High values are dark, as in scanned handwriting."""
        low, high = self._range
        shares = ((self._pixels(slice(row, row + 1)) - low) / (high - low or 1)).clip(0, 1)
        return np.round(255 * (1 - shares)).astype(np.uint8).reshape(math.isqrt(len(shares)), -1)

    @cached_property
    def _range(self) -> tuple[float, float]:
        values = self._pixels(slice(_SCALING_ROWS))
        return values.min(), values.max()

    def _pixels(self, rows: slice) -> np.ndarray:
        cells = pd.Series(self._frame.iloc[rows][self.pixel_columns].to_numpy().ravel())
        return np.nan_to_num(pd.to_numeric(cells, errors="coerce").to_numpy(float), posinf=0, neginf=0)


def pixel_columns(names: Sequence[str]) -> list[str]:
    """The columns of a square picture, line by line, named as in scikit-learn's digits or OpenML's MNIST.

    >>> len(pixel_columns(["id", *(f"pixel{n}" for n in range(1, 785))])), pixel_columns(["pixel_0_0", "pixel_count"])
    (784, [])
    """
    pixels = [name for name in names if re.fullmatch(r"(?i)pixel_?\d+(_\d+)?", name)]
    if len(pixels) < _FEWEST_PIXELS or math.isqrt(len(pixels)) ** 2 != len(pixels):
        return []
    return sorted(pixels, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
