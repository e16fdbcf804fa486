"""Find the columns that give the label away. A model that sees them agrees with every label, wrong ones too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from raoloss.cells.text import as_text, is_nested
from raoloss.cells.vectors import unpacked_vectors
from raoloss.checks.association import decides, misses_by_lookup, misses_by_order
from raoloss.features.kinds import Column
from raoloss.labels.codes import MISSING
from raoloss.labels.spelling import retyped_key

CONSENSUS, REVIEWED = "consensus_label", "reviewed_label"  # the columns that `apply` adds beside the votes
_ROWS_TO_PROVE_A_COPY = 50
_COMMON_CELLS = re.compile(r"-?[\d.,]+|yes|no|y|n|true|false")  # any column may share these with the label
_LEAST_KAPPA = 0.2
_STALE_CELLS = 0.01  # a copy of the label misses the corrections that were made since


@dataclass(frozen=True)
class Leak:
    """Columns from which the label follows."""

    columns: list[str]
    agreement: float
    """The share of the rows whose label follows from them."""
    is_label: bool = False
    """Whether they are the label again, rather than features that may just be strong."""


def find_leaks(table: pd.DataFrame, columns: list[Column], labels: np.ndarray, classes: np.ndarray) -> list[Leak]:
    """`table` has parsed rows in a random order, and `labels` their positions in `classes`."""
    singles = [leak for column in columns if (leak := _in_column(column, table[column.name], labels, classes))]
    leaks = [leak for leak in singles if leak.is_label]
    known = {name for leak in singles for name in leak.columns}
    for names, votes, are_votes in _ballots(table.drop(columns=_names(leaks)), columns, labels, classes):
        misses = _misses_of_plurality(votes, labels)
        is_label = are_votes and not misses and len(labels) >= _ROWS_TO_PROVE_A_COPY
        if decides(misses, labels) and (is_label or not known & set(names)):
            leaks.append(Leak(names, 1 - misses / len(labels), is_label))
    return leaks + [leak for leak in singles if leak.columns[0] not in _names(leaks)]


def find_votes_and_results(table: pd.DataFrame, labels: np.ndarray, classes: np.ndarray, label_name: str) -> list[str]:
    """In a copy that `apply` wrote, its own columns and the annotators'. `table` has the cells as given."""
    if not {CONSENSUS, REVIEWED} & {label_name, *table}:
        return []
    return [
        name for name, cells in table.items() if name in (CONSENSUS, REVIEWED) or _holds_votes(cells, labels, classes)
    ]


def _names(leaks: list[Leak]) -> list[str]:
    return [name for leak in leaks for name in leak.columns]


def _in_column(column: Column, cells: pd.Series, labels: np.ndarray, classes: np.ndarray) -> Leak | None:
    if column.kind == "text":
        misses = min(misses_by_lookup(cells, labels), _misses_by_mention(cells, labels, classes))
        return Leak([column.name], 1 - misses / len(labels)) if decides(misses, labels) else None
    if column.kind not in ("number", "date", "category"):
        return None
    filled = cells.notna().to_numpy()
    size, n_values = np.count_nonzero(np.bincount(labels)), cells.nunique()
    if n_values == size and filled.sum() >= _ROWS_TO_PROVE_A_COPY:  # a copy may have gaps
        pairs = set(zip(cells[filled], labels[filled], strict=True))
        if len(pairs) == len({label for _, label in pairs}) == size:
            return Leak([column.name], 1.0, is_label=True)
    misses = misses_by_lookup(cells, labels)
    if column.kind != "category":
        misses = min(misses, misses_by_order(cells.to_numpy(), labels))
    elif _has_own_names(classes) and (votes := _votes(cells, classes)) is not None:
        # It names the classes, as a suggestion or an earlier label does. Then it hides errors well before it decides.
        wrong = int(np.sum(votes[filled] != labels[filled]))
        if decides(wrong, labels[filled], share=0.5):
            return Leak([column.name], 1 - wrong / filled.sum(), is_label=wrong <= _STALE_CELLS * filled.sum())
    return Leak([column.name], 1 - misses / len(labels)) if decides(misses, labels) else None


def _misses_by_mention(texts: pd.Series, labels: np.ndarray, classes: np.ndarray) -> int:
    """The texts that lack their label's name. One that has another class's too, as a prompt does, tells nothing."""
    names = [str(name).casefold() for name in classes.tolist()]
    pairs = zip(texts.fillna("").str.casefold(), labels.tolist(), strict=True)
    return sum(names[label] not in text or names[label - 1] in text.replace(names[label], "") for text, label in pairs)


def _has_own_names(classes: np.ndarray) -> bool:
    return not all(_COMMON_CELLS.fullmatch(retyped_key(name)) for name in classes.tolist())


def _votes(cells: pd.Series, classes: np.ndarray) -> np.ndarray | None:
    """The class that each cell names, or `MISSING`. None unless most filled cells name one."""
    texts = as_text(cells).dictionary_encode()
    if len(texts.dictionary) > 4 * len(classes) + 10:
        return None
    codes = {retyped_key(name): code for code, name in enumerate(classes.tolist())}
    named = [codes.get(retyped_key(text), MISSING) for text in texts.dictionary.to_pylist()]
    votes = np.array([*named, MISSING])[texts.indices.fill_null(-1).to_numpy()]
    return votes if 2 * np.sum(votes != MISSING) > len(texts) - texts.null_count else None


def _holds_votes(cells: pd.Series, labels: np.ndarray, classes: np.ndarray) -> bool:
    """Cells like 1 or `yes` may name classes by chance, so those must also agree with the labels."""
    if is_nested(cells) or (votes := _votes(cells, classes)) is None:
        return False
    votes, labels = votes[votes != MISSING], labels[votes != MISSING]
    by_chance = np.bincount(labels, minlength=len(classes))[votes].sum() / len(labels)
    return _has_own_names(classes) or np.sum(votes == labels) - by_chance > _LEAST_KAPPA * (len(labels) - by_chance)


def _ballots(
    table: pd.DataFrame, columns: list[Column], labels: np.ndarray, classes: np.ndarray
) -> Iterator[tuple[list[str], np.ndarray, bool]]:
    """Sets of columns that may elect the label, their votes (rows, classes), and whether they are surely votes."""
    columns, size = [column for column in columns if column.name in table], len(classes)
    categories = [column.name for column in columns if column.kind == "category"]
    voters = {name: votes for name in categories if (votes := _votes(table[name], classes)) is not None}
    if len(voters) > 1:
        tally = np.sum([one[:, None] == np.arange(size) for one in voters.values()], axis=0)
        yield list(voters), tally, _has_own_names(classes)

    numbers = [(one.name, table[one.name].fillna(0).to_numpy()) for one in columns if one.kind == "number"]
    for name in categories:
        if table[name].nunique(dropna=False) == 2:  # either value may be the tick
            ticks = pd.factorize(table[name], use_na_sentinel=False)[0]
            numbers += [(name, ticks), (name, 1 - ticks)]
    vectors = [
        [(one.name, part) for part in np.nan_to_num(unpacked_vectors(table[one.name], size)).T]
        for one in columns
        if one.kind == "vector" and one.width == size
    ]
    for candidates in numbers, *vectors:
        if len(candidates) >= size:
            names, counts = _one_for_each_class(candidates, labels, size)
            totals = counts.sum(axis=1)
            if counts.min() >= 0:  # or else they are measurements, which often part the classes so
                yield names, counts, bool(np.isclose(totals, np.median(totals), rtol=0.02).mean() > 0.5)


def _one_for_each_class(
    candidates: list[tuple[str, np.ndarray]], labels: np.ndarray, size: int
) -> tuple[list[str], np.ndarray]:
    """The columns in which each class's rows rank highest: their names, and their values (rows, classes)."""
    values = pd.DataFrame(np.column_stack([cells for _, cells in candidates]))
    ranks = values.rank(pct=True).groupby(labels).mean().reindex(range(size), fill_value=0.0)
    chosen = linear_sum_assignment(ranks.to_numpy(), maximize=True)[1]
    return list(dict.fromkeys(candidates[index][0] for index in chosen)), values.to_numpy()[:, chosen]


def _misses_of_plurality(votes: np.ndarray, labels: np.ndarray) -> int:
    """The rows whose label is not among those with most votes."""
    leads = (votes == votes.max(axis=1, keepdims=True)) & (votes > 0)
    if leads.sum(axis=1).mean() > 1.5:  # ties everywhere would fit any label
        return len(labels)
    return int(np.sum(~leads[np.arange(len(labels)), labels]))
