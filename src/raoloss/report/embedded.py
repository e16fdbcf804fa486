"""Pictures as `data:` addresses, so that the report is one file."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes

from raoloss.cells.images import open_image
from raoloss.errors import InputError
from raoloss.report.style import styled_figure

_THUMBNAIL_PIXELS = 240
_SVG_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, and has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "raoloss",  # else the ids are random
    "font.sans-serif": ["Segoe UI", "Inter", "Roboto", "Helvetica Neue", "Arial", "DejaVu Sans", "sans-serif"],
}


def chart(draw: Callable[[Axes], None], width: float, height: float) -> str:
    """What `draw` puts on axes of this size in inches, as SVG."""
    svg = io.BytesIO()
    with styled_figure(width, height) as figure, matplotlib.rc_context(_SVG_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _address("image/svg+xml", svg)


def thumbnail(path: str) -> str | None:
    """A small JPEG, or None if the file can no longer be read."""
    try:
        image = open_image(path, _THUMBNAIL_PIXELS)
    except InputError:
        return None
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    image.info.clear()  # a photo's comment would otherwise travel with it
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85)
    return _address("image/jpeg", jpeg)


def _address(media_type: str, content: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getvalue()).decode()}"
