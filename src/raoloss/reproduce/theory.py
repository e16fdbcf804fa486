"""Tables 1 and 2 and Figures 1 to 3 of the Fisher–Rao paper."""

from raoloss.report import theory
from raoloss.reproduce.outcome import Outcome

_CLASSES, _NOISE_RATE = 10, 0.3
_POINTS = (0.1, 0.5, 0.9)


def reproduce_theory(quick: bool = False) -> Outcome:
    """The tables come from each loss's own code. `quick` leaves out the figures."""
    tables = {"table-1": theory.bounds_table(_CLASSES, _NOISE_RATE), "table-2": theory.curves_table(_POINTS)}
    captions = {
        "table-1": f"Table 1. Noise bounds for K = {_CLASSES} and η = {_NOISE_RATE}",
        "table-2": "Table 2. The loss h and its slope at three probabilities",
    }
    if quick:
        return Outcome(tables, captions, {})
    figures = {
        "figure-1": theory.plot_bounds_by_noise(_CLASSES),
        "figure-2": theory.plot_bounds_by_classes(),
        "figure-3": theory.plot_loss_curves(),
    }
    return Outcome(tables, captions, figures)
