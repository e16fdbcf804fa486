"""Tables 1 and 2 and Figures 1 to 3 of the Fisher–Rao paper."""

import numpy as np

from raoloss.report import theory
from raoloss.reproduce.outcome import Outcome

_CLASSES, _NOISE_RATE = 10, 0.3
_POINTS = (0.1, 0.5, 0.9)


def reproduce_theory(quick: bool = False) -> Outcome:
    """Our general code beside the formulas that the paper prints. `quick` leaves out the figures."""
    bounds = theory.bounds_table(_CLASSES, _NOISE_RATE)
    bounds[["paper A", "paper B"]] = [_table_1(_CLASSES, _NOISE_RATE)[_first_word(loss)] for loss in bounds["loss"]]
    curves = theory.curves_table(_POINTS)
    printed = [np.concatenate(_table_2(np.array(_POINTS))[_first_word(loss)]) for loss in curves["loss"]]
    curves["largest gap to the paper"] = (curves.iloc[:, 1:] - np.array(printed)).abs().max(axis=1)
    captions = {
        "table-1": f"Table 1. Noise bounds for K = {_CLASSES} and η = {_NOISE_RATE}",
        "table-2": "Table 2. The loss h and its slope at three probabilities",
    }
    if quick:
        return Outcome({"table-1": bounds, "table-2": curves}, captions, {})
    figures = {
        "figure-1": theory.plot_bounds_by_noise(_CLASSES),
        "figure-2": theory.plot_bounds_by_classes(),
        "figure-3": theory.plot_loss_curves(),
    }
    return Outcome({"table-1": bounds, "table-2": curves}, captions, figures)


def _first_word(title: str) -> str:
    return title.split()[0]


def _table_1(k: int, eta: float, q: float = theory.PAPER_Q) -> dict[str, tuple[float, float]]:
    room = k - 1 - eta * k
    angle_squared = np.arccos(k**-0.5) ** 2
    return {
        "MSE": (eta, -eta * (k - 1) / room),
        "MAE": (0, 0),
        "Cross": (np.inf, -np.inf),
        "q-cross": (eta * (k**q - 1) / ((1 - q) * (k - 1)), eta * (1 - k**q) / ((1 - q) * room)),
        "Fisher–Rao": (
            eta * (np.pi**2 / 4 - k / (k - 1) * angle_squared),
            eta * (k * angle_squared - np.pi**2 / 4 * (k - 1)) / room,
        ),
        "Hellinger": (eta * 2 * (k**0.5 - 1) / (k - 1), eta * 2 * (1 - k**0.5) / room),
    }


def _table_2(p: np.ndarray, q: float = theory.PAPER_Q) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    angle = np.arccos(np.sqrt(p))
    return {
        "MAE": (1 - p, np.ones_like(p)),
        "Cross": (-np.log(p), 1 / p),
        "q-cross": ((1 - p ** (1 - q)) / (1 - q), p**-q),
        "Fisher–Rao": (angle**2, angle / np.sqrt(p * (1 - p))),
        "Hellinger": (2 * (1 - np.sqrt(p)), p**-0.5),
    }
