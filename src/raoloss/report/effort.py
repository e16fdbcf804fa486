"""How many wrong labels a reviewer can expect to find, working down the review sheet."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from raoloss.audit import LabelAudit
from raoloss.report.style import PALETTE

_GOALS = (0.5, 0.8, 0.95)
_POINTS = 200


class Effort:
    def __init__(self, audit: LabelAudit) -> None:
        chances = np.sort(audit.error_probability[audit.unverified])[::-1]
        self.rows, self.flagged = len(chances), int(audit.flagged.sum())
        self.found = np.r_[0, chances.cumsum(dtype=np.float64)]
        """The wrong labels expected among the first 0, 1, 2, … rows."""
        self.wrong = float(self.found[-1])

    def rows_to_find(self, share: float) -> int:
        return int(np.searchsorted(self.found, share * self.wrong))

    def stops(self) -> list[int]:
        """Numbers of rows at which a reviewer might stop."""
        return sorted({self.flagged, *map(self.rows_to_find, _GOALS)} - {0})

    def draw(self, axes: Axes) -> None:
        last = min(self.rows, max(10, round(1.5 * self.stops()[-1])))
        rows = np.unique(np.linspace(0, last, _POINTS).round().astype(int))
        axes.fill_between(rows, self.found[rows], color=PALETTE[0], alpha=0.07, linewidth=0)
        axes.plot(rows, self.found[rows], color=PALETTE[0], label="most suspect first")
        axes.plot([0, last], [0, self.wrong * last / self.rows], "--", color="#888888", lw=1.2, label="in random order")
        if self.flagged:
            axes.plot(self.flagged, self.found[self.flagged], "o", color=PALETTE[1], label="all flagged rows")
        axes.set(xlim=(0, last), ylim=(0, 1.05 * self.wrong), xlabel="Rows reviewed", ylabel="Wrong labels found")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.figure.legend(loc="outside upper center", ncols=3, fontsize=9, columnspacing=1.2, handletextpad=0.5)
