"""Which classes the wrong labels are in, and which they belong to."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from raoloss.audit import LabelAudit
from raoloss.labels.codes import encode
from raoloss.report.wording import short_names

_MOST_PAIRS = 10
_MOST_IN_HEAT_MAP = 16
_LONGEST_AXIS_NAME = 22
_FAINTEST_FULL_COLOUR = 10  # so that a trace of noise does not look alarming


@dataclass(frozen=True)
class Cell:
    number: int
    colour: str
    is_dark: bool


@dataclass(frozen=True)
class HeatMap:
    classes: list[object]
    names: list[str]
    cells: list[list[Cell]]
    """[true][given]"""


def noise_by_label(audit: LabelAudit) -> pd.DataFrame:
    """For each label, the rows that carry it and are not verified, and the share wrong or, if unmeasured, flagged."""
    judged = audit.unverified
    total = partial(np.bincount, encode(audit.given_label[judged], audit.classes)[1], minlength=len(audit.classes))
    table = pd.DataFrame(
        {
            "name": audit.classes,
            "rows": total(),
            "wrong": total(audit.error_probability[judged]),
            "flagged": total(audit.flagged[judged]).astype(int),
        }
    ).query("rows > 0")
    return table.assign(share=table["wrong" if audit.measured else "flagged"] / table["rows"]).sort_values(
        "share", ascending=False, kind="stable"
    )


def commonest_changes(audit: LabelAudit) -> pd.DataFrame:
    """The flagged rows, counted by given and suggested label."""
    counts = _changes(audit).groupby(["given", "suggested"], sort=False).size().rename("rows")
    return counts.nlargest(_MOST_PAIRS).reset_index()


def heat_map(audit: LabelAudit) -> HeatMap:
    """The transition matrix in percent or, until it is measured, counts of flags. At most its most confused part."""
    chosen = _most_confused(audit)[:_MOST_IN_HEAT_MAP]
    if len(chosen) == len(audit.classes):
        chosen.sort()
    numbers = (100 * audit.transition_matrix if audit.measured else _errors(audit))[np.ix_(chosen, chosen)]
    errors = numbers * (1 - np.eye(len(chosen)))
    depths = 0.8 * errors / max(errors.max(), _FAINTEST_FULL_COLOUR)
    cells = [
        [
            Cell(round(number), to_hex(colormaps["Oranges"](depth)), depth > 0.65)
            for number, depth in zip(*row, strict=True)
        ]
        for row in zip(numbers, depths, strict=True)
    ]
    classes = audit.classes[chosen].tolist()
    return HeatMap(classes, short_names(classes, _LONGEST_AXIS_NAME), cells)


def _changes(audit: LabelAudit) -> pd.DataFrame:
    """The flagged rows, but for those whose consensus is still their majority."""
    changed = audit.flagged & (audit.suggested_label != audit.given_label)
    columns = {"given": audit.given_label, "suggested": audit.suggested_label}
    return pd.DataFrame({name: values[changed] for name, values in columns.items()})


def _errors(audit: LabelAudit) -> np.ndarray:
    """The rows of each true class that have each other label. Until the noise is measured, only flagged rows count."""
    size = len(audit.classes)
    if audit.measured:
        return len(audit.flagged) * audit.class_prior[:, None] * audit.transition_matrix * (1 - np.eye(size))
    changes = _changes(audit)
    suggested, given = (encode(changes[name].to_numpy(), audit.classes)[1] for name in ("suggested", "given"))
    return np.bincount(suggested * size + given, minlength=size**2).reshape(size, size).astype(float)


def _most_confused(audit: LabelAudit) -> np.ndarray:
    """Every class, beginning with the two of the most confused pair, then those of the next pair."""
    errors = _errors(audit)
    pairs = np.argsort(-(errors + errors.T), axis=None, kind="stable")
    return pd.unique(np.column_stack(np.divmod(pairs, len(errors))).ravel())
