"""What an experiment hands back, and the paper's accuracy tables to hold it against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from raoloss.atomic import atomic_path
from raoloss.losses.kernel import Kernel
from raoloss.losses.registry import get_loss
from raoloss.report.loss_styles import loss_title
from raoloss.report.style import save_figure

NOISE_RATES = (0.0, 0.3, 0.5)
LOSSES: dict[str, Kernel] = {
    name: get_loss(name).kernel for name in ("mse", "cross-entropy", "fisher-rao", "hellinger")
}

Published = Mapping[str, Sequence[tuple[float, float]]]
"""For each loss, the mean and the standard deviation of its accuracy in percent at each of `NOISE_RATES`."""


@dataclass(frozen=True)
class Outcome:
    """Tables and figures by file name. The tables with a caption are the ones to print."""

    tables: Mapping[str, pd.DataFrame]
    captions: Mapping[str, str]
    figures: Mapping[str, Figure]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            with atomic_path(folder / f"{name}.csv") as draft:
                table.to_csv(draft, index=False)
        for name, figure in self.figures.items():
            save_figure(figure, folder / f"{name}.png")


def beside_paper(summary: pd.DataFrame, published: Published, nominal_rates: Mapping[float, float]) -> pd.DataFrame:
    """Our accuracies and the paper's, in percent. `nominal_rates` gives the paper's η for each of our noise rates."""
    nominal = summary["noise_rate"].map(nominal_rates)
    cells = [published[loss][NOISE_RATES.index(rate)] for loss, rate in zip(summary["loss"], nominal, strict=True)]
    table = pd.DataFrame(
        {
            "noise_rate": nominal,
            "loss": summary["loss"].map(loss_title),
            "learning_rate": summary["last_learning_rate"],
            "ours": 100 * summary["last_accuracy"],
            "ours_std": 100 * summary["last_accuracy_std"],
        }
    )
    table[["paper", "paper_std"]] = cells
    table["difference"] = table["ours"] - table["paper"]
    if "stopped_accuracy" in summary:
        table[["stopped", "stopped_std"]] = 100 * summary[["stopped_accuracy", "stopped_accuracy_std"]]
        table["stopped_epoch"] = summary["stopped_epoch"]
    return table.round(dict.fromkeys(table.columns[3:], 2))
