"""How far reviewers agree, and how often each is right, from the rows that several answered without seeing each other.

Their answers are votes in the annotator model. A vote only says whether it keeps the row's label, or which of the
row's corrections it is for, so one model serves classes, numbers and tags.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations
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
_CARELESS_GAP, _CARELESS_P_VALUE = 0.1, 0.002  # the test is repeated as answers come in, hence so strict


@dataclass(frozen=True, eq=False)
class Team:
    n_compared: int = 0
    agreement: float | None = None
    """The share of the pairs of answers that agree."""
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name: the rows `compared` and, once they tell, `accuracy`, `accuracy_low` and `accuracy_high`."""
    careless: frozenset[str] = frozenset()
    """Those who are clearly wrong more often than the others."""

    @classmethod
    def of(cls, rows: Collection[Comparison]) -> "Team":
        pairs = Counter((a, b, row[a] == row[b]) for row in rows for a, b in combinations(row, 2))
        if not pairs:
            return cls()
        compared = Counter(name for row in rows for name in row)
        judged = [name for name, count in compared.items() if count >= ROWS_TO_JUDGE]
        # Where two people disagree, it takes a third to show which of them errs.
        accuracies = _accuracies(rows, list(compared), judged) if len(judged) > 2 else {}
        return cls(
            len(rows),
            sum(count for (*_, agree), count in pairs.items() if agree) / pairs.total(),
            {name: {"compared": count} | accuracies.get(name, {}) for name, count in compared.items()},
            _careless({name: one["accuracy"] for name, one in accuracies.items()}, pairs),
        )


def _accuracies(rows: Collection[Comparison], names: list[str], judged: list[str]) -> dict[str, dict[str, float]]:
    numbers = {name: number for number, name in enumerate(names)}
    cast = np.array([(n, numbers[name], vote) for n, row in enumerate(rows) for name, vote in row.items()])
    votes = Votes.of(cast[:, 0], cast[:, 1], cast[:, 2], np.array(names, dtype=object), len(rows))
    evidence = weigh_votes_alone(choices := np.arange(max(cast[:, 2].max(), 1) + 1), votes)
    unchecked = np.full(len(rows), MISSING)
    table = score_annotators(votes, choices, evidence.scores, evidence.posterior, unchecked, True, False)
    return table.loc[judged, ["accuracy", "accuracy_low", "accuracy_high"]].to_dict("index")


def _careless(accuracies: dict[str, float], pairs: Counter[tuple[str, str, bool]]) -> frozenset[str]:
    """Well below the usual accuracy, and at odds with the better reviewers more than those are with each other."""
    careless, ranked = set(), sorted(accuracies, key=accuracies.__getitem__)
    for place, name in enumerate(ranked[: (len(ranked) - 1) // 2]):  # most reviewers must be taken to be careful
        better, table = set(ranked[place + 1 :]), np.zeros((2, 2), int)
        for (a, b, agree), count in pairs.items():
            if {a, b} - {name} <= better:
                table[int(name not in (a, b)), int(agree)] += count
        is_behind = accuracies[name] < np.median([accuracies[other] for other in better]) - _CARELESS_GAP
        if is_behind and stats.fisher_exact(table, "greater").pvalue < _CARELESS_P_VALUE:
            careless.add(name)
    return frozenset(careless)
