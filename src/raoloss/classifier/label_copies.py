"""Find columns that restate the label. A model that sees them agrees with every label, wrong ones too."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from raoloss.cells.names import name_key
from raoloss.cells.numbers import rough_numbers
from raoloss.cells.text import as_text, is_nested, matches
from raoloss.cells.vectors import as_vector
from raoloss.labels.codes import MISSING
from raoloss.labels.spelling import spelling_key

CONSENSUS, REVIEWED = "consensus_label", "reviewed_label"  # the columns that `apply` adds beside the votes
_EXPLAINED = 0.95  # of the rows that guessing the commonest class gets wrong
_SAMPLE = 20_000
_ROWS_TO_PROVE_A_COPY = 50
_MOST_VOTERS = 20
_LABEL_WORDS = re.compile("label|class|target|subcategory")
_PARTS = re.compile(r"\s*[|;,/>]\s*")
_LEAST_FILLED = 0.3
_COMMON_CELLS = re.compile(r"-?[\d.,]+|yes|no|y|n|true|false")
_LEAST_KAPPA = 0.2


@dataclass(frozen=True)
class LabelCopy:
    """Columns from which the label follows."""

    columns: list[str]
    agreement: float
    """The share of rows whose label follows from these columns."""
    is_label: bool
    """Whether they are plainly the label again, and not just strong features."""


def name_words(name: str) -> list[str]:
    """
    >>> name_words("WorkerId"), name_words("votes_bug2")
    (['worker', 'id'], ['votes', 'bug', '2'])
    """
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_label_copies(table: pd.DataFrame, labels: np.ndarray, classes: np.ndarray, label_name: str) -> list[LabelCopy]:
    """Find the columns, and sets of columns such as counts of votes, that decide nearly every label.

    Args:
        table: The features, as given. At most 20,000 of its labelled rows are looked at.
        labels: Each row's class as a position in `classes`, or `MISSING`; shape (rows,).
        classes: The names of the classes.
        label_name: The name of the label column, which a copy's name may resemble.

    Returns:
        One entry for each such column or set.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels != MISSING))[:_SAMPLE]
    table, labels, keys = table.iloc[rows], labels[rows], [spelling_key(name) for name in classes.tolist()]
    lists, table = _ballots_in_lists(table, len(keys)), table[[name for name in table if not is_nested(table[name])]]
    most_misses = (1 - _EXPLAINED) * (len(rows) - np.bincount(labels).max())
    copies: list[LabelCopy] = []
    for names, votes in chain(lists, _ballots(table, keys)):
        misses = _misses_of_vote(votes, labels)
        if misses <= most_misses and not any(set(names) & set(copy.columns) for copy in copies):
            copies.append(LabelCopy(names, 1 - misses / len(rows), is_label=True))
    found = [name for copy in copies for name in copy.columns]
    for name, column in table.drop(columns=found, errors="ignore").items():
        if copy := _copy_in_column(name, column, labels, keys, label_name):
            copies.append(copy)
    return copies


def find_votes_and_results(table: pd.DataFrame, labels: np.ndarray, classes: np.ndarray, label_name: str) -> list[str]:
    """In a copy that `apply` wrote, the annotators' columns and its own. It takes what `find_label_copies` does."""
    if not {CONSENSUS, REVIEWED} & {label_name, *table}:
        return []
    codes = {spelling_key(name): code for code, name in enumerate(classes.tolist())}
    return [
        name for name, column in table.items() if name in (CONSENSUS, REVIEWED) or _holds_votes(column, labels, codes)
    ]


def _holds_votes(column: pd.Series, labels: np.ndarray, codes: dict[str, int]) -> bool:
    """Its cells name classes. Cells like 1 or `yes` may do so by chance, so those must also agree with the labels."""
    if is_nested(column):
        return False
    texts = as_text(column).dictionary_encode()
    if len(texts.dictionary) > 4 * len(codes) + 10:
        return False
    keys = [spelling_key(text) for text in texts.dictionary.to_pylist()]
    cells = texts.indices.fill_null(-1).to_numpy()
    votes = np.array([*(codes.get(key, MISSING) for key in keys), MISSING])[cells]
    if 2 * np.sum(votes != MISSING) <= np.sum(cells >= 0):
        return False
    if not all(_COMMON_CELLS.fullmatch(key) for key in keys if key in codes):
        return True
    both = (cells >= 0) & (labels != MISSING)
    votes, labels = votes[both], labels[both]
    by_chance = np.bincount(labels, minlength=len(codes))[votes[votes != MISSING]].sum() / max(len(labels), 1)
    return bool(np.sum(votes == labels) - by_chance > _LEAST_KAPPA * (len(labels) - by_chance))


def _copy_in_column(
    name: str, column: pd.Series, labels: np.ndarray, keys: list[str], label_name: str
) -> LabelCopy | None:
    stem = name_key(label_name)[:5]
    named_so = bool((len(stem) > 2 and stem in name_key(name)) or _LABEL_WORDS.search(name_key(name)))
    filled = column.notna().to_numpy()
    if named_so and filled.mean() >= _LEAST_FILLED:  # a copy may have gaps
        column, labels = column[filled], labels[filled]
    most_misses = (1 - _EXPLAINED) * (len(labels) - np.bincount(labels).max())
    codes, values = pd.factorize(column, use_na_sentinel=False)
    if len(values) > min(len(labels) / 2, max(4 * len(keys), 12, len(labels) / 10)):
        return _thresholded(name, column, labels, most_misses) if named_so else None
    counts = np.bincount(codes * len(keys) + labels, minlength=len(values) * len(keys)).reshape(-1, len(keys))
    # A value that occurs once fits its label by necessity, and explains nothing.
    misses = len(labels) - counts.max(axis=1)[counts.sum(axis=1) > 1].sum()
    if misses > most_misses or not most_misses:
        return None
    implied = (keys[label] for label in counts.argmax(axis=1))
    quotes = np.array([key in _spellings(value) for value, key in zip(values, implied, strict=True)])
    recoded = misses == 0 and len(values) == len(keys) and len(labels) >= _ROWS_TO_PROVE_A_COPY
    is_label = quotes[codes].mean() > _EXPLAINED or named_so or recoded
    return LabelCopy([name], counts.max(axis=1).sum() / len(labels), bool(is_label))


def _spellings(value: object) -> list[str]:
    """A cell as a whole, and its parts, as in `bug|bug|other`."""
    return [spelling_key(value), *_PARTS.split(spelling_key(value))]


def _thresholded(name: str, column: pd.Series, labels: np.ndarray, most_misses: float) -> LabelCopy | None:
    """A score that was cut into the classes: in its order, the label changes only at the cuts."""
    scores = rough_numbers(column)
    misses = np.count_nonzero(np.diff(labels[np.argsort(scores, kind="stable")])) + 1 - len(np.unique(labels))
    is_cut = not np.isnan(scores).any() and misses <= most_misses and len(labels) >= _ROWS_TO_PROVE_A_COPY
    return LabelCopy([name], 1 - misses / len(labels), is_label=True) if is_cut else None


def _ballots(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Sets of columns that hold votes (rows, classes): one column for each class, or one for each voter."""
    families = defaultdict(list)
    for name in table:
        # `votes_bug` goes with `votes_billing`, and `first_opinion` with `second_opinion`.
        if len(words := name_words(name)) > 1:
            families["first", words[0]].append(name)
            families["last", words[-1]].append(name)
        if spelling_key(name) in keys:
            families["class", ""].append(name)
    for names in families.values():
        if not 2 <= len(names) <= max(len(keys), _MOST_VOTERS):
            continue
        if len(names) == len(keys) and _are_counts(counts := np.column_stack([_marks(table[n]) for n in names])):
            yield names, counts
        texts = [as_text(table[name]).dictionary_encode() for name in names]
        if all(len(column.dictionary) <= 2 * len(keys) for column in texts):
            votes = np.zeros((len(table), len(keys) + 1))
            for column in texts:
                spelled = [spelling_key(text) for text in column.dictionary.to_pylist()]
                chosen = np.array([keys.index(key) if key in keys else -1 for key in [*spelled, None]])
                votes[np.arange(len(table)), chosen[column.indices.fill_null(-1).to_numpy()]] += 1
            yield names, votes[:, :-1]


def _ballots_in_lists(table: pd.DataFrame, n_classes: int) -> Iterator[tuple[list[str], np.ndarray]]:
    """Columns whose cells list a number for each class, as a one-hot code does. They would pass for embeddings."""
    for name, column in table.select_dtypes(exclude="number").items():
        first = column.dropna().head(1).to_numpy(object)
        if len(first) and (vector := as_vector(first[0])) is not None and len(vector) == n_classes:
            vectors = map(as_vector, column.to_numpy(object))
            rows = [one if one is not None and len(one) == n_classes else np.zeros(n_classes) for one in vectors]
            if _are_counts(counts := np.array(rows)):
                yield [name], counts


def _marks(column: pd.Series) -> np.ndarray:
    """A column's numbers, with 1 for a tick and 0 for an empty cell."""
    numbers = rough_numbers(column)
    if column.dtype.kind in "biuf":
        return np.nan_to_num(numbers)
    texts = as_text(column).fill_null("")
    return np.select([matches(texts, "(?i)^(true|yes|x)$"), matches(texts, "(?i)^(false|no|)$")], [1, 0], numbers)


def _are_counts(numbers: np.ndarray) -> bool:
    """Whether they look like votes, marks or shares rather than measurements."""
    if not (np.isfinite(numbers) & (numbers >= 0)).all():
        return False
    totals = numbers.sum(axis=1)
    return bool(totals.std() < 0.02 * totals.mean() or (numbers % 1 == 0).all())


def _misses_of_vote(votes: np.ndarray, labels: np.ndarray) -> float:
    """The rows whose label is not among those with most votes, under the best match of columns to classes."""
    leads = (votes == votes.max(axis=1, keepdims=True)) & (votes > 0)
    if leads.sum(axis=1).mean() > 1.5:  # ties everywhere would fit any label
        return len(labels)
    hits = np.zeros((votes.shape[1], votes.shape[1]))
    np.add.at(hits, labels, leads)
    return len(labels) - hits[linear_sum_assignment(hits, maximize=True)].sum()
