"""Accuracy by epoch: a panel for each noise, and a line for each loss with the spread over seeds."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from raoloss.report.loss_styles import loss_colours, loss_title
from raoloss.report.style import styled_figure

_MOST_COLUMNS = 3
_MOST_RATES_NOTED = 8


def noise_title(noise: str, rate: float) -> str:
    return f"{noise.capitalize()}, {100 * rate:g}% wrong" if rate else "No added noise"


def plot_learning_curves(curves: pd.DataFrame, lowest: float | None = None) -> Figure:
    """Draw `raoloss.compare.chosen_curves`. Accuracies below `lowest`, in percent, fall outside the panels."""
    panels = curves.groupby(["noise", "noise_rate"], sort=False)
    n_columns = min(len(panels), _MOST_COLUMNS)
    n_rows = math.ceil(len(panels) / n_columns)
    colours = loss_colours(curves["loss"])
    with styled_figure(max(3.4 * n_columns, 6.8), 3 * n_rows + 0.9) as figure:
        for index, ((noise, rate), panel) in enumerate(panels):
            axes = figure.add_subplot(n_rows, n_columns, index + 1)
            for loss, runs in panel.groupby("loss", sort=False):
                _draw_band(axes, runs, "accuracy", colours[loss], "-")
                _draw_band(axes, runs, "train_accuracy", colours[loss], "--")
            _note_rates(axes, panel, colours)
            axes.set(title=noise_title(noise, rate), xlabel="Epoch", ylabel="Accuracy (%)")
            axes.margins(x=0)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
            if lowest is not None:
                top = 100 * panel[["accuracy", "train_accuracy"]].max().max()
                axes.set_ylim(lowest, top + 0.04 * (100 - lowest))
        keys = [Line2D([], [], color=colour, label=loss_title(loss)) for loss, colour in colours.items()]
        keys += [
            Line2D([], [], color="#777777", label="test rows"),
            Line2D([], [], color="#777777", linestyle="--", linewidth=1, label="training labels"),
        ]
        figure.legend(handles=keys, loc="outside lower center", ncols=2 * max(n_columns, 2))
    return figure


def _draw_band(axes: Axes, runs: pd.DataFrame, measure: str, colour: str, dashes: str) -> None:
    by_epoch = runs.groupby("epoch")[measure]
    mean, spread = 100 * by_epoch.mean(), 100 * by_epoch.std()
    axes.plot(mean.index, mean, dashes, color=colour, linewidth=1.6 if dashes == "-" else 1)
    axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)


def _note_rates(axes: Axes, panel: pd.DataFrame, colours: dict[str, str]) -> None:
    """A curve's speed owes as much to its rate as to its loss."""
    rates = panel.groupby("loss", sort=False)["learning_rate"].first()
    if rates.nunique() == 1:
        axes.text(0.97, 0.03, f"learning rate {rates.iloc[0]:g}", transform=axes.transAxes, ha="right", fontsize=8)
    elif len(rates) <= _MOST_RATES_NOTED:
        keys = [Line2D([], [], color=colours[loss], label=f"{rate:g}") for loss, rate in rates.items()]
        look: dict[str, Any] = {"fontsize": 8, "title_fontsize": 8, "handlelength": 1, "columnspacing": 1}
        axes.legend(handles=keys, title="learning rate", loc="lower right", ncols=2, **look)
