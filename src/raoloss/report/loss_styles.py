"""A loss has the same name and colour in every figure."""

from collections.abc import Iterable
from itertools import cycle

from raoloss.report.style import PALETTE

_TITLES = {
    "fisher-rao": "Fisher–Rao",
    "cross-entropy": "Cross entropy",
    "hellinger": "Hellinger",
    "mse": "MSE",
    "q-cross-entropy": "q-cross entropy",
    "mae": "MAE",
}
_COLOURS = dict(zip(_TITLES, PALETTE, strict=False))


def loss_title(name: str) -> str:
    return _TITLES.get(name, name)


def loss_colours(names: Iterable[str]) -> dict[str, str]:
    """The paper's losses keep their own colours, and the others share out the rest."""
    names = list(dict.fromkeys(names))
    spare = cycle(colour for colour in PALETTE if colour not in map(_COLOURS.get, names))
    return {name: _COLOURS.get(name) or next(spare) for name in names}
