"""A row's pictures: its image files, its columns of pixels, or images in memory."""

import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from raoloss.cells.images import open_image

Source = Callable[[int, int], Image.Image]
"""From a row, and the length of side that is wanted, to one of its pictures."""

SIDES = {"list": 320, "card": 1400, "full": 16_000}
_LOSSLESS_SIDE = 320  # a smaller picture is shown enlarged, where JPEG's blocks would show
_BACKGROUND = "#999"  # behind what is transparent, so that both black and white can be seen
_FEWEST_PIXELS = 16
_SCALING_ROWS = 1000


def encoded(source: Source, row: int, side: int) -> tuple[bytes, str]:
    """The content and its media type. A file is decoded and encoded anew, so only its pixels are ever served."""
    image = source(row, side)
    image.thumbnail((side, side))
    image.info.clear()
    content, kind = io.BytesIO(), "png" if max(image.size) <= _LOSSLESS_SIDE else "jpeg"
    image.save(content, kind, quality=90)
    return content.getvalue(), f"image/{kind}"


def of_files(paths: pd.Series, folder: Path) -> Source:
    return lambda row, side: open_image(folder / str(paths.iloc[row]), side, _BACKGROUND)


def of_pixels(frame: pd.DataFrame) -> Source:
    """High values are dark, as in scanned handwriting."""

    def numbers(rows: slice) -> np.ndarray:
        cells = pd.to_numeric(pd.Series(frame.iloc[rows].to_numpy().ravel()), errors="coerce")
        return np.nan_to_num(cells.to_numpy(float), posinf=0, neginf=0)

    def draw(row: int, side: int) -> Image.Image:
        shares = ((numbers(slice(row, row + 1)) - some.min()) / (np.ptp(some) or 1)).clip(0, 1)
        return Image.fromarray(np.round(255 * (1 - shares)).astype(np.uint8).reshape(math.isqrt(len(shares)), -1))

    some = numbers(slice(_SCALING_ROWS))
    return draw


def of_memory(picture: Image.Image | np.ndarray) -> Image.Image:
    """An array has its channels first or last. Unless it is of bytes, it is stretched, as it may be normalised."""
    if isinstance(picture, np.ndarray):
        if picture.ndim == 3 and picture.shape[-1] not in (1, 3, 4):
            picture = np.moveaxis(picture if len(picture) in (3, 4) else picture[:1], 0, -1)
        if picture.dtype != np.uint8:
            values = np.nan_to_num(picture.astype(float), posinf=0, neginf=0)
            low, high = (0, 1) if values.min() >= 0 and values.max() <= 1 else (values.min(), values.max())
            picture = np.round(255 * (values - low) / (high - low or 1)).astype(np.uint8)
        picture = Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    return Image.alpha_composite(Image.new("RGBA", picture.size, _BACKGROUND), picture.convert("RGBA")).convert("RGB")


def pixel_columns(names: Sequence[str]) -> list[str]:
    """The columns of a square picture, line by line, named as in scikit-learn's digits or OpenML's MNIST.

    >>> len(pixel_columns(["id", *(f"pixel{n}" for n in range(1, 785))])), pixel_columns(["pixel_0_0", "pixel_count"])
    (784, [])
    """
    pixels = [name for name in names if re.fullmatch(r"(?i)pixel_?\d+(_\d+)?", name)]
    if len(pixels) < _FEWEST_PIXELS or math.isqrt(len(pixels)) ** 2 != len(pixels):
        return []
    return sorted(pixels, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
