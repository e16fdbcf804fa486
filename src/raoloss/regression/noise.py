"""Which values are gross errors: a mixture of right values, slips of a unit, other rows' values and wild ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.ensemble import ExtraTreesRegressor

from raoloss.audit.seeds import own_rng

_UNITS = {
    ("pounds", "kilograms"): 2.20462,
    ("centimetres", "inches"): 2.54,
    ("feet", "metres"): 3.28084,
    ("kilometres", "miles"): 1.60934,
    ("minutes", "hours"): 60,
}
_SLIPS = [
    *((f"a slipped decimal point (×{10.0**power:g})", 10.0**power, 0) for power in (1, -1, 2, -2, 3, -3)),
    *((f"another unit (×{factor:.3g}, as {a} for {b})", factor, 0) for (a, b), factor in _UNITS.items()),
    *((f"another unit (÷{factor:.3g}, as {b} for {a})", 1 / factor, 0) for (a, b), factor in _UNITS.items()),
    ("another unit (°F for °C)", 1.8, 32),
    ("another unit (°C for °F)", 1 / 1.8, -32 / 1.8),
    ("a flipped sign", -1, 0),
]
"""A name, a factor and an offset: given = factor × true + offset."""
KINDS = np.array([*(slip[0] for slip in _SLIPS), "a code for a missing value", None])
FACTORS, OFFSETS = np.array([*(slip[1:] for slip in _SLIPS), (np.nan, 0), (np.nan, 0)]).T
_CODE, UNKNOWN = -2, -1
_NINES = 10 ** np.arange(3, 10) - 1
_MOST_ROWS = 5_000
_MOST_WRONG, _SECOND_MODE, _FEW = 0.35, 0.2, 0.03  # shares of the rows
_CLEAR_SLIP = 4  # in spreads. Ordinary scatter would pass for a smaller one.


def student(scores: np.ndarray, freedom: float = 4) -> np.ndarray:
    """Student's density. SciPy's takes ten times as long."""
    return (1 + scores**2 / freedom) ** (-(freedom + 1) / 2) / (freedom**0.5 * special.beta(0.5, freedom / 2))


def typical_size(values: np.ndarray) -> float:
    """A standard deviation about 0 that outliers do not move. Zeros are left out, since they may be most."""
    sizes = np.abs(values[np.abs(values) > 0])
    return 1.48 * float(np.median(sizes)) if len(sizes) else 1.0


def unskewed(values: np.ndarray, knee: float) -> np.ndarray:
    """Linear near 0, and logarithmic beyond the `knee`. With an infinite one, the values as they are."""
    return values if np.isinf(knee) else knee * np.arcsinh(values / knee)


def reskewed(values: np.ndarray, knee: float) -> np.ndarray:
    return values if np.isinf(knee) else knee * np.sinh(values / knee)


@dataclass(frozen=True)
class _Scatter:
    """How right values lie about their predictions, once unskewed: Student's t, with one scale for each side."""

    knee: float
    centre: np.ndarray
    unit: float
    log_spread: np.ndarray
    shape: tuple[float, ...] = (0.0, -0.2, -0.2, 1.0, 0.15)
    """The mode, the logarithms of the two scales, the power of the spread, and 1 / the degrees of freedom."""

    def __getitem__(self, rows: np.ndarray) -> "_Scatter":
        return replace(self, centre=self.centre[rows], log_spread=self.log_spread[rows])

    @property
    def spread(self) -> np.ndarray:
        return self.unit * np.exp(self.shape[3] * self.log_spread)

    def scores(self, values: np.ndarray) -> np.ndarray:
        return (unskewed(values, self.knee) - self.centre) / self.spread

    def density(self, values: np.ndarray) -> np.ndarray:
        scores, (below, above) = self.scores(values) - self.shape[0], np.exp(self.shape[1:3])
        height = 2 / (below + above) / self.spread / np.hypot(1, values / self.knee)
        return height * student(scores / np.where(scores < 0, below, above), 1 / self.shape[4])

    def value_at(self, score: float) -> np.ndarray:
        return reskewed(self.centre + score * self.spread, self.knee)


@dataclass(frozen=True)
class Noise:
    knee: float
    gross: np.ndarray
    """The chance that each value is a gross error."""
    kind: np.ndarray
    """Which of `KINDS` it looks like."""
    low: np.ndarray
    high: np.ndarray
    """95% of the right values lie between these."""


def fit_noise(given: np.ndarray, predicted: np.ndarray, columns: np.ndarray, most_wrong: float = _MOST_WRONG) -> Noise:
    """`given` is NaN where it is empty. The spread may vary with the prediction, and with `columns` (rows, few)."""
    rows, is_usual = _fitting_rows(given)
    values = np.where(np.isnan(given), predicted, given)
    middle = np.median(values[rows])
    width = 3 * typical_size(values[rows] - middle)
    wild = student((values - middle) / width, 1) / width + 1e-300

    knee = _best_knee(values[rows], predicted[rows], wild[rows])
    scatter = _first_scatter(values, predicted, rows, knee)
    scatter = replace(scatter, log_spread=_log_spread(scatter.scores(values), np.c_[predicted, columns], rows))
    for _ in range(2):
        densities = _densities(scatter[rows], values[rows], wild[rows], scatter[rows])
        rates = _rates(densities, most_wrong)
        others = rates[1:] @ densities[1:] / rates[1:].sum()
        scatter = replace(scatter, shape=_best_shape(scatter[rows], values[rows], others, most_wrong))
    rates = _rates(_densities(scatter[rows], values[rows], wild[rows], scatter[rows]), most_wrong)

    shares = rates[:, None] * _densities(scatter, values, wild, scatter[rows])
    wrong = shares[1:].sum(axis=0)
    gross = np.where(is_usual | np.isnan(given), 0, wrong / (wrong + shares[0]))
    kind = np.where((shares[3:].max(axis=0) > 0.7 * wrong) & (gross > 0.1), shares[3:].argmax(axis=0), UNKNOWN)
    # A code fits none of its rows. Ten times a common value is common too, but then a slip explains it.
    by_value = pd.DataFrame({"gross": gross, "slip": kind >= 0}).groupby(given)
    is_shared = (by_value["slip"].transform("size") >= 3) & (by_value["slip"].transform("mean") < 0.5)
    kind[(by_value["gross"].transform("min") > 0.5) & (is_shared | np.isin(np.abs(given), _NINES))] = _CODE
    # So many unexplained values that miss alike are a second mode, from a cause that no feature shows.
    odd = np.abs(given - predicted)[(gross > 0.5) & (kind == UNKNOWN)]
    is_many = most_wrong > _FEW and len(odd) > _SECOND_MODE * np.isfinite(given).sum()
    if is_many and typical_size(odd - np.median(odd)) < np.median(odd) / 3:
        return fit_noise(given, predicted, columns, _FEW)
    right = ~np.isnan(given) & (gross < 0.9)
    tail = max(0.025 - 1 / right.sum(), 0)  # conformal: few rows have not shown their extremes
    low, high = map(scatter.value_at, np.quantile(scatter.scores(values)[right], [tail, 1 - tail]))
    return Noise(knee, gross, kind, low, high)


def _fitting_rows(given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample in which no one value sets the spread, and a mask of a value that is too usual to be an error."""
    rows = own_rng().permutation(np.flatnonzero(~np.isnan(given)))[:_MOST_ROWS]
    distinct, counts = np.unique(given[rows], return_counts=True)
    mode, most = distinct[counts.argmax()], max(np.sort(np.r_[0, counts])[-2], len(rows) // 50, 1)
    is_mode = given[rows] == mode
    is_usual = is_mode.mean() > (0.1 if mode == 0 else _MOST_WRONG) and abs(mode) not in _NINES
    return rows[~is_mode | (np.cumsum(is_mode) <= most)], (given == mode) & is_usual


def _first_scatter(values: np.ndarray, predicted: np.ndarray, rows: np.ndarray | slice, knee: float) -> _Scatter:
    """The centre is the median of the values whose predictions are alike."""
    given, level = unskewed(values, knee), unskewed(predicted, knee)
    order = np.arange(len(values))[rows][np.argsort(level[rows], kind="stable")]
    bins = np.array_split(order, np.clip(len(order) // 80, 1, 8))
    levels, misses = ([np.median(one[some]) for some in bins] for one in (level, given - level))
    centre = level + np.interp(level, levels, misses)
    return _Scatter(knee, centre, typical_size((given - centre)[rows]), np.zeros(len(values)))


def _best_knee(values: np.ndarray, predicted: np.ndarray, wild: np.ndarray) -> float:
    """As Box and Cox choose their power, but gross errors count alike for every knee."""

    def likelihood(knee: float) -> float:
        density = _first_scatter(values, predicted, slice(None), knee).density(values)
        return np.log(0.95 * density + 0.05 * wild).mean() + 0.03 * np.isinf(knee)

    return float(max([np.inf, *typical_size(values) * np.array([1, 0.3, 0.1, 0.01])], key=likelihood))


def _log_spread(scores: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A forest's view of each row's spread, to which the row's own miss adds nothing."""
    if len(rows) < 100:
        return np.zeros(len(scores))
    sizes = np.log(np.abs(scores[rows]).clip(max=10) + 0.1)
    forest = ExtraTreesRegressor(
        20,
        min_samples_leaf=max(10, len(rows) // 250),
        max_features=0.5,
        bootstrap=True,
        max_samples=0.5,
        oob_score=True,
        random_state=0,
    )
    spread = forest.fit(columns[rows], sizes).predict(columns)
    spread[rows] = forest.oob_prediction_
    return spread - sizes.mean()


def _densities(scatter: _Scatter, values: np.ndarray, wild: np.ndarray, others: _Scatter) -> np.ndarray:
    """Of each value, if it is right, another row's, wild, or each of the slips: (3 + slips, rows)."""
    grid = np.quantile(values, np.linspace(0, 1, 200))
    swapped = np.interp(values, grid, others[np.arange(len(others.centre))[:500]].density(grid[:, None]).mean(axis=1))
    mended = (values - OFFSETS[:_CODE, None]) / (factors := FACTORS[:_CODE, None])
    is_clear = np.abs(scatter.scores(mended) - scatter.scores(values)) > _CLEAR_SLIP
    return np.vstack([scatter.density(values), swapped, wild, is_clear * scatter.density(mended) / np.abs(factors)])


def _trusted_rows(n_rows: int) -> float:
    """The prior, as made-up right rows. Where features are weak, swapped values would otherwise fit clean ones."""
    return 30 + n_rows / 20


def _rates(densities: np.ndarray, most_wrong: float) -> np.ndarray:
    """How common each kind of value is, by EM. A slip dies out unless it explains a row, or for a unit two."""
    rates = np.r_[0.9, 0.02, 0.02, np.full(len(_SLIPS), 0.003)]
    prior = np.r_[_trusted_rows(densities.shape[1]), 0, 0.1, [-1.5 if "unit" in name else -0.5 for name, *_ in _SLIPS]]
    for _ in range(60):
        counts = rates * (densities @ (1 / (rates @ densities)))
        counts = (counts + prior).clip(0)
        counts[0] = max(counts[0], counts[1:].sum() * (1 / most_wrong - 1))
        rates = counts / counts.sum()
    return rates


def _best_shape(scatter: _Scatter, values: np.ndarray, others: np.ndarray, most_wrong: float) -> tuple[float, ...]:
    """`others` is each value's density if it is wrong. The share of those is fitted along with the shape."""

    def loss(guess: np.ndarray) -> float:
        right = replace(scatter, shape=tuple(guess[1:])).density(values)
        prior = np.log(1 - guess[0]) * _trusted_rows(len(values)) / len(values)
        return -np.log((1 - guess[0]) * right + guess[0] * others).mean() - prior

    bounds = [(1e-4, most_wrong), (-2, 2), (-2, 2), (-2, 2), (0, 2), (0.02, 0.4)]
    return tuple(optimize.minimize(loss, [0.03, *scatter.shape], bounds=bounds, tol=1e-5).x[1:])
