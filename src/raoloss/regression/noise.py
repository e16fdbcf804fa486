"""Which values are gross errors: a mixture of right values, slips of a unit, other rows' values and wild ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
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
KINDS = np.array([*(slip[0] for slip in _SLIPS), "a shift that many values share", "a code for a missing value", None])
FACTORS, OFFSETS = np.array([*(slip[1:] for slip in _SLIPS), *[(np.nan, 0)] * 3]).T
SHIFT, _CODE, UNKNOWN = -3, -2, -1
_NINES = 10 ** np.arange(3, 10) - 1
_MOST_ROWS = 5_000
_MOST_WRONG = 0.35  # a share of the rows
_NEIGHBOURS = 16
_LEAST_SPREAD = 0.05  # in gaps between the values
_FEWEST_IN_A_MODE, _WIDEST_MODE, _MODE_IS_WRONG = 8, 3, 0.2  # rows, spreads, and a chance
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
    least: float
    """Where the target takes few values, a miss that is far below their gaps says nothing."""
    log_spread: np.ndarray
    shape: tuple[float, ...] = (0.0, -0.2, -0.2, 1.0, 0.15)
    """The mode, the logarithms of the two scales, the power of the spread, and 1 / the degrees of freedom."""

    def __getitem__(self, rows: np.ndarray) -> "_Scatter":
        return replace(self, centre=self.centre[rows], log_spread=self.log_spread[rows])

    @property
    def spread(self) -> np.ndarray:
        return np.hypot(self.unit * np.exp(self.shape[3] * self.log_spread), self.least)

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


def fit_noise(given: np.ndarray, predicted: np.ndarray, columns: np.ndarray) -> Noise:
    """`given` is NaN where it is empty. The spread may vary with the prediction, and with `columns` (rows, few)."""
    rows, is_usual = _fitting_rows(given)
    values = np.where(np.isnan(given), predicted, given)
    middle = np.median(values[rows])
    width = 3 * typical_size(values[rows] - middle)
    wild = student((values - middle) / width, 1) / width + 1e-300

    scatter = _first_scatter(values, predicted, rows, _best_knee(values[rows], predicted[rows], wild[rows]))
    scatter = replace(scatter, log_spread=_log_spread(scatter.scores(values), np.c_[predicted, columns], rows))
    nearby = _nearby_centres(scatter.centre, columns, rows)
    for done in range(3):
        densities = _densities(scatter[rows], values[rows], wild[rows], nearby[:, rows], scatter[rows])
        rates = _rates(densities)
        if done < 2:
            others = rates[1:] @ densities[1:] / rates[1:].sum()
            scatter = replace(scatter, shape=_best_shape(scatter[rows], values[rows], others))

    shares = rates[:, None] * _densities(scatter, values, wild, nearby, scatter[rows])
    wrong, slips = shares[2:].sum(axis=0), shares[4:]
    gross = np.where(is_usual | np.isnan(given), 0, wrong / shares.sum(axis=0))
    kind = np.where((slips.max(axis=0) > 0.7 * wrong) & (gross > 0.1), slips.argmax(axis=0), UNKNOWN)
    # A code fits none of its rows. Ten times a common value is common too, but then a slip explains it.
    by_value = pd.DataFrame({"gross": gross, "slip": kind >= 0}).groupby(given)
    is_shared = (by_value["slip"].transform("size") >= 3) & (by_value["slip"].transform("mean") < 0.5)
    kind[(by_value["gross"].transform("min") > 0.5) & (is_shared | np.isin(np.abs(given), _NINES))] = _CODE
    mode = _second_mode(scatter, values, (gross > 0.5) & (kind == UNKNOWN), np.isfinite(given).sum())
    mode &= kind != _CODE
    gross[mode], kind[mode] = gross[mode].clip(max=_MODE_IS_WRONG), SHIFT
    right = ~np.isnan(given) & (gross < 0.9)
    tail = max(0.025 - 1 / right.sum(), 0)  # conformal: few rows have not shown their extremes
    low, high = map(scatter.value_at, np.quantile(scatter.scores(values)[right], [tail, 1 - tail]))
    return Noise(scatter.knee, gross, kind, low, high)


def _second_mode(scatter: _Scatter, values: np.ndarray, is_odd: np.ndarray, n_labelled: int) -> np.ndarray:
    """A mask of the values that miss alike: on one side, and along a line as closely as right values lie along theirs.

    A cause that no feature shows gives those, and so does a shared mistake. Only answers can tell which it is.
    """
    odd, scores = np.flatnonzero(is_odd), scatter.scores(values)
    if len(odd) < max(_FEWEST_IN_A_MODE, n_labelled / 100) or abs(np.sign(scores[odd]).mean()) < 0.6:
        return np.zeros(len(values), bool)
    given, some = unskewed(values, scatter.knee), own_rng().permutation(odd)[:300]
    slope = stats.siegelslopes(given[some], scatter.centre[some]).slope if np.ptp(scatter.centre[some]) else 0
    off = given - slope * scatter.centre
    off = (off - np.median(off[odd])) / scatter.spread
    width = typical_size(off[odd])
    return (width < _WIDEST_MODE) & (np.abs(off) < 4 * max(width, 1))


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
    gaps = np.diff(np.unique(given[rows]))
    least = _LEAST_SPREAD * float(np.median(gaps)) if len(gaps) else 0.0
    return _Scatter(knee, centre, typical_size((given - centre)[rows]), least, np.zeros(len(values)))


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


def _nearby_centres(centre: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those of each row's neighbours in the `columns` that the predictions follow: (neighbours, rows)."""
    if not columns.shape[1]:
        return centre[None]
    forest = ExtraTreesRegressor(
        _NEIGHBOURS,
        max_features=min(columns.shape[1], 8),
        bootstrap=True,
        max_samples=1 + len(rows) // 4,
        random_state=0,
    )
    forest.fit(columns[rows], (centre[rows] - centre[rows].mean()) / (centre[rows].std() or 1))
    return centre[rows].mean() + centre[rows].std() * np.array([tree.predict(columns) for tree in forest])


def _densities(
    scatter: _Scatter, values: np.ndarray, wild: np.ndarray, nearby: np.ndarray, others: _Scatter
) -> np.ndarray:
    """Of each value, if it is right, right but beside a step, another row's, wild, or each slip: (4 + slips, rows).

    Where the target jumps, a model cannot know on which side a row lies, and a neighbour's prediction fits it.
    """
    grid = np.quantile(values, np.linspace(0, 1, 200))
    swapped = np.interp(values, grid, others[np.arange(len(others.centre))[:500]].density(grid[:, None]).mean(axis=1))
    beside = replace(scatter, centre=nearby).density(values).mean(axis=0) * (len(nearby) > 1)
    mended = (values - OFFSETS[:SHIFT, None]) / (factors := FACTORS[:SHIFT, None])
    is_clear = np.abs(scatter.scores(mended) - scatter.scores(values)) > _CLEAR_SLIP
    slipped = is_clear * scatter.density(mended) / np.abs(factors)
    return np.vstack([scatter.density(values), beside, swapped, wild, slipped])


def _trusted_rows(n_rows: int) -> float:
    """The prior, as made-up right rows. Where features are weak, swapped values would otherwise fit clean ones."""
    return 30 + n_rows / 20


def _rates(densities: np.ndarray) -> np.ndarray:
    """How common each kind of value is, by EM. A slip dies out unless it explains a row, or for a unit two."""
    rates = np.r_[0.9, 0.02, 0.02, 0.02, np.full(len(_SLIPS), 0.003)]
    prior = np.r_[
        _trusted_rows(densities.shape[1]), 0, 0, 0.1, [-1.5 if "unit" in name else -0.5 for name, *_ in _SLIPS]
    ]
    for _ in range(60):
        counts = rates * (densities @ (1 / (rates @ densities)))
        counts = (counts + prior).clip(0)
        counts[0] = max(counts[0], counts[1:].sum() * (1 / _MOST_WRONG - 1))
        rates = counts / counts.sum()
    return rates


def _best_shape(scatter: _Scatter, values: np.ndarray, others: np.ndarray) -> tuple[float, ...]:
    """`others` is each value's density if it is wrong. The share of those is fitted along with the shape."""

    def loss(guess: np.ndarray) -> float:
        right = replace(scatter, shape=tuple(guess[1:])).density(values)
        prior = np.log(1 - guess[0]) * _trusted_rows(len(values)) / len(values)
        return -np.log((1 - guess[0]) * right + guess[0] * others).mean() - prior

    bounds = [(1e-4, _MOST_WRONG), (-2, 2), (-2, 2), (-2, 2), (0, 2), (0.02, 0.4)]
    return tuple(optimize.minimize(loss, [0.03, *scatter.shape], bounds=bounds, tol=1e-5).x[1:])
