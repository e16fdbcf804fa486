"""The Fisher–Rao paper's theory as tables and figures: the noise bounds, and h with its slope."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raoloss.losses.bounds import loss_curve, noise_bounds
from raoloss.report.loss_styles import loss_colours, loss_title
from raoloss.report.style import styled_figure

PAPER_Q = 0.7
_PROFILES = ("mae", "hellinger", "fisher-rao", "q-cross-entropy", "cross-entropy")
_LOSSES = ("mse", *_PROFILES)
_BOUNDED = _LOSSES[:-1]


def bounds_table(n_classes: int, noise_rate: float, q: float = PAPER_Q) -> pd.DataFrame:
    """Table 1 for one setting, the most robust loss first."""
    rows = [(_title(name, q), *noise_bounds(name, n_classes, noise_rate, **_options(name, q))) for name in _LOSSES]
    return pd.DataFrame(rows, columns=["loss", "A", "B"]).sort_values("A", kind="stable", ignore_index=True)


def curves_table(points: Sequence[float], q: float = PAPER_Q) -> pd.DataFrame:
    """Table 2 at the given probabilities."""
    rows = [(_title(name, q), *np.concatenate(loss_curve(name, points, **_options(name, q)))) for name in _PROFILES]
    return pd.DataFrame(rows, columns=["loss", *(f"{symbol}({p:g})" for symbol in ("h", "|h′|") for p in points)])


def plot_bounds_by_noise(n_classes: int, q: float = PAPER_Q, mark: float | None = None) -> Figure:
    """Figure 1, with a line at the noise rate `mark`."""
    limit = 1 - 1 / n_classes
    shares = np.linspace(0, 0.999, 400)
    with styled_figure(9, 3.8) as figure:
        left, right = _draw_bounds(figure, shares, [(n_classes, share * limit) for share in shares], q)
        # B has a pole at the limit, so the axis shows its course up to a point short of that.
        depth = -noise_bounds("mse", n_classes, max(0.85 * limit, mark or 0)).B
        right.set_ylim(-1.1 * depth, 0.05 * depth)
        for axes in (left, right):
            axes.set(xlim=(0, 1), xlabel=f"α, for the noise rate η = α (1 − 1/K) and K = {n_classes}")
            if mark is not None:
                axes.axvline(mark / limit, color="#555555", linewidth=1, linestyle=":")
    return figure


def plot_bounds_by_classes(q: float = PAPER_Q) -> Figure:
    """Figure 2."""
    counts = range(2, 301)
    with styled_figure(9, 3.8) as figure:
        for axes in _draw_bounds(figure, np.array(counts), [(count, 0.8 * (1 - 1 / count)) for count in counts], q):
            axes.set(xlim=(0, 300), xlabel="Classes K, at the noise rate η = 0.8 (1 − 1/K)")
    return figure


def plot_loss_curves(q: float = PAPER_Q) -> Figure:
    """Figure 3, and beside it the gradient on the label's logit, which is what a network is trained by."""
    p = np.linspace(1e-3, 1, 1000) ** 2  # closer together near 0, where the curves bend
    with styled_figure(12, 3.8) as figure:
        left, middle, right = figure.subplots(1, 3, sharex=True)
        for name, colour in loss_colours(_PROFILES).items():
            h, slope = loss_curve(name, p, **_options(name, q))
            left.plot(p, h, color=colour, label=_title(name, q))
            middle.plot(p, slope, color=colour)
            right.plot(p, p * (1 - p) * slope, color=colour)
        shared = {"xlim": (0, 1), "xlabel": "Probability p of the given label"}
        left.set(title="The loss", ylabel="h(p)", ylim=(0, 4), **shared)
        middle.set(title="Its slope in the probability", ylabel="|h′(p)|", ylim=(0, 10), **shared)
        right.set(title="Its gradient on the label's logit", ylabel="p (1 − p) |h′(p)|", ylim=(0, 1), **shared)
        figure.legend(loc="outside lower center", ncols=len(_PROFILES))
    return figure


def _draw_bounds(figure: Figure, x: np.ndarray, settings: Sequence[tuple[int, float]], q: float) -> tuple[Axes, Axes]:
    left, right = figure.subplots(1, 2)
    for name, colour in loss_colours(_BOUNDED).items():
        a, b = np.transpose([noise_bounds(name, *setting, **_options(name, q)) for setting in settings])
        left.plot(x, a, color=colour, label=_title(name, q))
        right.plot(x, b, color=colour)
    left.set(title="Bound on the noisy risk", ylabel="A(K, η)")
    right.set(title="Bound on the clean risk", ylabel="B(K, η)")
    figure.legend(loc="outside lower center", ncols=len(_BOUNDED))
    return left, right


def _options(name: str, q: float) -> dict[str, Any]:
    return {"q": q} if name == "q-cross-entropy" else {}


def _title(name: str, q: float) -> str:
    return loss_title(name) + (f" (q = {q:g})" if _options(name, q) else "")
