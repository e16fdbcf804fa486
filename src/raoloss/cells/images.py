"""Decode an image file to what a person sees when they open it."""

import os
from typing import TYPE_CHECKING

import numpy as np

from raoloss.errors import InputError

if TYPE_CHECKING:
    import PIL.Image

# Not every format that Pillow knows: for some, such as EPS, it starts another program.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM", "JPEG2000")


def open_image(path: str | os.PathLike[str], at_least: int, background: str = "white") -> "PIL.Image.Image":
    """Return the picture upright and in RGB. A large JPEG is decoded small, though to `at_least` pixels a side."""
    from PIL import Image, ImageOps  # `raoloss predict` starts without it

    try:
        with Image.open(path, formats=FORMATS) as stored:
            stored.draft(None, (at_least, at_least))
            image = ImageOps.exif_transpose(stored)
    except Exception as error:  # a damaged file makes Pillow's decoders raise errors of many types
        raise InputError(f"cannot read the image {path}: {error}") from error
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_eight_bits(np.asarray(image, dtype=np.float32)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
    return image.convert("RGB")


def _to_eight_bits(grey: np.ndarray) -> np.ndarray:
    """Stretch a deep grey image. Pillow's own conversion clips at 255, which turns a 16-bit scan white."""
    grey = np.nan_to_num(grey, posinf=0, neginf=0)
    return np.round(255 * (grey - grey.min()) / (np.ptp(grey) or 1)).astype(np.uint8)
