"""How far reviewers agree, and how often each is right, from the rows that several answered without seeing each other.

Their answers are votes in the annotator model. A vote only says whether it keeps the row's label, or which of the
row's corrections it is for, so one model serves classes, numbers and tags.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
from scipy import stats

from raoloss.audit.annotator_scores import score_annotators
from raoloss.audit.evidence import weigh_votes_alone
from raoloss.labels.codes import MISSING
from raoloss.labels.votes import Votes

KEEPS = 0
Comparison = dict[str, int]
"""The reviewers of one row, each with `KEEPS` or the number of their correction."""

ROWS_TO_JUDGE = 10
_GAP = 0.1  # in the share of answers that another reviewer contradicts
_SUSPECT_P_VALUE, _CARELESS_P_VALUE = 0.1, 0.001  # the test is repeated as answers come in, hence so strict


@dataclass(frozen=True, eq=False)
class Team:
    n_compared: int = 0
    agreement: float | None = None
    """The share of the pairs of answers that agree."""
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name: the rows `compared` and, once they tell, `accuracy`, `accuracy_low` and `accuracy_high`."""
    suspects: frozenset[str] = frozenset()
    """Those who seem to be wrong more often than the others."""
    careless: frozenset[str] = frozenset()
    """Those who clearly are."""
    hasty: frozenset[str] = frozenset()
    """Those of the careless who let wrong labels pass, but whose corrections are as good as the others'."""

    @classmethod
    def of(cls, rows: Collection[Comparison]) -> "Team":
        pairs = Counter((a, b, row[a] == KEEPS, row[a] == row[b]) for row in rows for a, b in permutations(row, 2))
        if not pairs:
            return cls()
        compared = Counter(name for row in rows for name in row)
        judged = [name for name, count in compared.items() if count >= ROWS_TO_JUDGE]
        # Where two people disagree, it takes a third to show which of them errs.
        accuracies = _accuracies(rows, list(compared), judged) if len(judged) > 2 else {}
        ranked, p_values, hasty = sorted(accuracies, key=lambda name: accuracies[name]["accuracy"]), {}, set()
        for place, name in enumerate(ranked[: (len(ranked) - 1) // 2]):  # most reviewers must be taken to be careful
            corrects, keeps = _contradictions(name, set(ranked[place + 1 :]), pairs)
            p_values[name] = min(map(_p_value, (corrects + keeps, corrects, keeps)))
            if corrects[0].sum() >= ROWS_TO_JUDGE and _excess(corrects) < _GAP / 2:
                hasty.add(name)
        careless = frozenset(name for name in p_values if p_values[name] < _CARELESS_P_VALUE)
        return cls(
            len(rows),
            sum(count for (*_, agree), count in pairs.items() if agree) / pairs.total(),
            {name: {"compared": count} | accuracies.get(name, {}) for name, count in compared.items()},
            frozenset(name for name in p_values if p_values[name] < _SUSPECT_P_VALUE),
            careless,
            careless & hasty,
        )


def _accuracies(rows: Collection[Comparison], names: list[str], judged: list[str]) -> dict[str, dict[str, float]]:
    numbers = {name: number for number, name in enumerate(names)}
    cast = np.array([(n, numbers[name], vote) for n, row in enumerate(rows) for name, vote in row.items()])
    votes = Votes.of(cast[:, 0], cast[:, 1], cast[:, 2], np.array(names, dtype=object), len(rows))
    evidence = weigh_votes_alone(choices := np.arange(max(cast[:, 2].max(), 1) + 1), votes)
    unchecked = np.full(len(rows), MISSING)
    table = score_annotators(votes, choices, evidence.scores, evidence.posterior, unchecked, True, False)
    return table.loc[judged, ["accuracy", "accuracy_low", "accuracy_high"]].to_dict("index")


def _contradictions(name: str, better: set[str], pairs: Counter[tuple[str, str, bool, bool]]) -> np.ndarray:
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
