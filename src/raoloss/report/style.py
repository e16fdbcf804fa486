"""The look that every figure shares. Nothing here touches pyplot, and matplotlib's settings are restored after use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from raoloss.atomic import atomic_path
from raoloss.errors import InputError

# Okabe and Ito's palette, which colour-blind readers can tell apart, then three more.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#333333", "#882255", "#999933", "#332288")
_FORMATS = (".png", ".svg", ".pdf")
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#555555",
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "text.parse_math": False,  # a class may be called "$5 to $10"
}


@contextmanager
def styled_figure(width: float, height: float) -> Iterator[Figure]:
    """An empty figure, sized in inches. What is drawn inside the block gets the shared style."""
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), dpi=150, layout="constrained")


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write `figure` in the format that the name's ending gives."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"a figure's file name must end in {', '.join(_FORMATS)}, got {Path(path).name!r}")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    # Ticks are made while saving, so they need the style too.
    with atomic_path(path) as draft, matplotlib.rc_context(_STYLE):
        figure.savefig(draft)
