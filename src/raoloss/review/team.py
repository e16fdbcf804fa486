"""How far reviewers agree, and how often each is right, from the rows that several answered without seeing each other.

Their answers are votes in the annotator model. A vote only says whether it keeps the row's label, or which of the
row's corrections it is for, so one model serves classes, numbers and tags.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats

from raoloss.audit import audit_labels
from raoloss.labels.annotations import Annotations

KEEPS = 0
Comparison = dict[str, int]
"""The reviewers of one row, each with `KEEPS` or the number of their correction."""
_Pairs = Counter[tuple[str, str, bool, bool]]
"""By a reviewer, another of the same row, whether the first keeps the label, and whether the two agree."""

ROWS_TO_JUDGE = 10
_GAP = 0.1  # in the share of answers that another reviewer contradicts
_SUSPECT_P_VALUE, _CARELESS_P_VALUE = 0.1, 0.001  # the test is repeated as answers come in, hence so strict


@dataclass(frozen=True, eq=False)
class Team:
    rows: Sequence[Comparison] = ()
    compared: Counter[str] = field(default_factory=Counter)
    """How many of `rows` each reviewer has answered."""
    agreement: float | None = None
    """The share of the pairs of answers that agree."""
    suspects: frozenset[str] = frozenset()
    """Those who seem to be wrong more often than the others."""
    careless: frozenset[str] = frozenset()
    """Those who clearly are."""
    hasty: frozenset[str] = frozenset()
    """Those of the careless who let wrong labels pass, but whose corrections are as good as the others'."""

    @classmethod
    def of(cls, rows: Sequence[Comparison]) -> "Team":
        pairs = Counter((a, b, row[a] == KEEPS, row[a] == row[b]) for row in rows for a, b in permutations(row, 2))
        if not pairs:
            return cls()
        compared = Counter(name for row in rows for name in row)
        ranked, p_values, hasty = sorted(_judged(compared), key=lambda name: _agreement(pairs, name)), {}, set()
        for rank, name in enumerate(ranked[: (len(ranked) - 1) // 2]):  # most reviewers must be taken to be careful
            corrects, keeps = _contradictions(name, set(ranked[rank + 1 :]), pairs)
            p_values[name] = min(map(_p_value, (corrects + keeps, corrects, keeps)))
            if corrects[0].sum() >= ROWS_TO_JUDGE and _excess(corrects) < _GAP / 2:
                hasty.add(name)
        suspects = frozenset(name for name in p_values if p_values[name] < _SUSPECT_P_VALUE)
        careless = frozenset(name for name in p_values if p_values[name] < _CARELESS_P_VALUE)
        return cls(rows, compared, _agreement(pairs), suspects, careless, careless & hasty)

    @cached_property
    def accuracies(self) -> dict[str, dict[str, float]]:
        """For those who can be judged: `accuracy`, and its interval from `accuracy_low` to `accuracy_high`."""
        if not (judged := _judged(self.compared)):
            return {}
        votes = [(index, name, vote) for index, row in enumerate(self.rows) for name, vote in row.items()]
        frame = pd.DataFrame(votes, columns=["row", "annotator", "label"])
        table = audit_labels(Annotations(frame), classes=range(max(frame["label"].max(), 1) + 1)).annotators
        return table.loc[judged, ["accuracy", "accuracy_low", "accuracy_high"]].to_dict("index")


def _judged(compared: Counter[str]) -> list[str]:
    """Where two people disagree, it takes a third to show which of them errs."""
    names = [name for name, count in compared.items() if count >= ROWS_TO_JUDGE]
    return names if len(names) > 2 else []


def _agreement(pairs: _Pairs, name: str | None = None) -> float:
    own = Counter({pair: count for pair, count in pairs.items() if name in (None, pair[0])})
    return sum(count for (*_, agree), count in own.items() if agree) / own.total()


def _contradictions(name: str, better: set[str], pairs: _Pairs) -> np.ndarray:
    """Answers beside one of a `better` reviewer: [corrects or keeps, by `name` or a better one, differs or agrees]."""
    counts = np.zeros((2, 2, 2))
    for (one, other, keeps, agree), count in pairs.items():
        if other in better and (one == name or one in better):
            counts[int(keeps), int(one != name), int(agree)] += count if one == name else count / 2  # met both ways
    return counts


def _excess(table: np.ndarray) -> float:
    own, usual = table[:, 0] / table.sum(axis=1).clip(1)
    return float(own - usual)


def _p_value(table: np.ndarray) -> float:
    """Fisher's, or 1 for a difference too small to matter."""
    return float(stats.fisher_exact(np.ceil(table), "greater").pvalue) if _excess(table) > _GAP else 1.0
