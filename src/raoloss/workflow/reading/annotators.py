"""From a file's lines to one row for each item, however the file lays out its annotators' answers.

The long layout has a line for each answer, or lists of answers and of annotators in each line. The wide layout has a
column for each annotator.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, tidy
from raoloss.checks.leaks import CONSENSUS, REVIEWED
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import to_array
from raoloss.labels.spelling import spelling_key
from raoloss.tables import Labels, clean_labels
from raoloss.tables.labels.kinds import kind_of, read_labels
from raoloss.tables.labels.votes import VotedLabels
from raoloss.tables.labels.wrapped import is_wrapped
from raoloss.tables.nested import parsed
from raoloss.workflow.job import ColumnOptions

_MOST_DIFFERING = 0.2  # of the items, in a column that describes the item, and so should be the same in all its lines
_FEWEST_ITEMS_TO_TELL = 10


@dataclass(frozen=True)
class Items:
    labels: Labels
    all_others: pd.DataFrame
    """Every column but those of the labels and the annotator, with one row an item."""
    of_line: np.ndarray
    """The item of each of the file's lines. Items are numbered in the order in which they first occur."""
    left_out: list[str] = field(default_factory=list)
    """The columns that do not describe the item."""
    notes: list[str] = field(default_factory=list)


def read_items(frame: pd.DataFrame, columns: ColumnOptions, is_export: bool) -> Items:
    """The file's items. Without annotators, each line is one. `columns` have the exact names of `frame`."""
    if columns.more_labels:
        return _from_wide(frame, columns)
    if columns.annotator:
        return _from_long(frame, columns, is_export)
    labels = read_labels(frame[columns.label], columns.labels)
    return Items(labels, frame.drop(columns=columns.label), np.arange(len(frame)))


def _from_wide(frame: pd.DataFrame, columns: ColumnOptions) -> Items:
    if columns.annotator:
        raise InputError("With several --label columns, each column is an annotator, so leave out --annotator.")
    names = columns.label_columns
    cells = pd.concat([frame[name].astype(object) for name in names], ignore_index=True).rename(names[0])
    lines, others = np.arange(len(frame)), frame.drop(columns=names)
    annotators = pd.Categorical(names, names).repeat(len(frame))
    labels = _voted(_classes(cells, columns), np.tile(lines, len(names)), annotators, is_majority=True)
    answers = labels.answers.dropna().groupby("annotator", observed=True)["label"].agg(set)  # type: ignore[union-attr]
    for name, own in answers.items():
        if len(own) > 1 and len(answers) > 1 and not own & set().union(*answers.drop(name)):
            raise InputError(
                f"The column {name!r} shares no class with the other --label columns. Each must hold one annotator's "
                "answers to the same question, with the classes named alike."
            )
    return Items(labels, others, lines, *_added_columns(others))


def _from_long(frame: pd.DataFrame, columns: ColumnOptions, is_export: bool) -> Items:
    label, annotator, key = columns.label, columns.annotator, columns.id
    if annotator in (label, key):
        raise InputError(f"{annotator!r} names the annotator, so --label and --id cannot name it too.")
    if hidden := set(columns.ignore) & {annotator, key}:
        raise InputError(f"--ignore cannot name {listing(hidden)}: it shows which answers belong together.")
    others = frame.drop(columns=[label, annotator])
    left_out, notes = _added_columns(others)
    of_line = _item_numbers(frame[key]) if key else np.arange(len(frame))
    compared = others.drop(columns=[key, *left_out, *columns.ignore], errors="ignore")
    of_line, per_answer, on_lines = _compare_lines(compared, of_line, frame[annotator], is_export)
    if on_lines:
        notes.append(f"Lines that share their {key!r} are taken for answers to one item. {' '.join(on_lines)}")
    has_one_answer = of_line.max() + 1 == len(frame) and not is_wrapped(frame[annotator])
    if has_one_answer and kind_of(frame[label], columns.labels) != "class":
        return Items(read_labels(frame[label], columns.labels), others, of_line)
    answers = _each_answer(frame[label], frame[annotator])
    cells, is_majority = (
        _classes(answers[label].reset_index(drop=True), columns),
        bool(of_line.max() + 1 < len(answers)),
    )
    labels = _voted(cells, of_line[answers.index], _names(answers[annotator]), is_majority)
    if not is_majority:
        return Items(labels, others, of_line, notes=notes if on_lines else [])
    items = pd.DataFrame({name: _first_filled(cells, of_line) for name, cells in others.items()}, copy=False)
    return Items(labels, items, of_line, [*left_out, *per_answer], notes)


def _classes(cells: pd.Series, columns: ColumnOptions) -> Labels:
    if columns.labels.target not in (None, "class"):
        raise InputError("Several answers an item can be weighed for classes only. Combine them into one label first.")
    return clean_labels(cells, columns.labels)


def _compare_lines(
    others: pd.DataFrame, of_line: np.ndarray, annotators: pd.Series, is_export: bool
) -> tuple[np.ndarray, list[str], list[str]]:
    """Deal with the columns that differ between an item's lines.

    Returns:
        The item of each line, the columns that describe an answer rather than its item, and what to tell the user.
    """
    codes = {name: _codes(cells) for name, cells in others.items()} if of_line.max() + 1 < len(of_line) else {}
    differing = [name for name in codes if _share_differing(codes[name], of_line)]
    # An annotator's second line may be of another record with the same key, so it says nothing about a column.
    first = ~pd.MultiIndex.from_arrays([of_line, _codes(annotators)]).duplicated()
    per_answer = [name for name in differing if _share_differing(codes[name][first], of_line[first]) > _MOST_DIFFERING]
    # Every line has a text or the like, and most items have one of their own.
    texts = [name for name in codes if codes[name].min() >= 0 and codes[name].max() > of_line.max() / 2]
    if is_export and set(texts) <= set(per_answer):  # an export has its items' content, so two uploads share keys
        per_answer = [name for name in per_answer if name not in texts]
    differing = [name for name in differing if name not in per_answer]
    telling = [name for name in differing if name in texts]
    notes = [f"Left out, as they differ between an item's lines: {listing(per_answer)}."] if per_answer else []
    if telling:
        of_line = pd.MultiIndex.from_arrays([of_line, *map(codes.get, telling)]).factorize()[0]
        notes.append(f"Those that differ in {listing(telling)} were kept apart.")
    elif differing:
        notes.append(f"A few differ in {listing(differing)}, where the item's first value was used.")
    return of_line, per_answer, notes


def _each_answer(labels: pd.Series, annotators: pd.Series) -> pd.DataFrame:
    """The two columns, indexed by the lines' places. A line that lists annotators gives a row for each."""
    answers = pd.concat([labels, annotators], axis=1).reset_index(drop=True)
    if not is_wrapped(annotators):
        return answers
    answers = answers.astype(object).map(lambda cell: value if isinstance(value := parsed(cell), list) else [value])
    n_labels, n_annotators = answers.map(len).clip(lower=1).to_numpy().T
    for row in np.flatnonzero(n_labels != n_annotators):
        raise InputError(
            f"Row {row + 1} has {n_labels[row]} labels in {labels.name!r}, but {n_annotators[row]} annotators in "
            f"{annotators.name!r}. They must be listed in pairs."
        )
    return answers.map(lambda items: items or [None]).explode(list(answers))


def _voted(cells: Labels, items: np.ndarray, annotators: np.ndarray | pd.Categorical, is_majority: bool) -> VotedLabels:
    """`cells`, `items` and `annotators` have an entry for each answer."""
    answers = pd.DataFrame({"row": items, "annotator": annotators, "label": cells.values})
    classes = list(cells.classes.values())
    majority = Annotations(answers).votes(to_array(classes), int(items.max()) + 1).majority
    values = cells.values_of(majority)
    return VotedLabels(values, cells.merged, cells.options, classes, answers, is_majority=is_majority)


def _added_columns(others: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The columns that `apply` adds, which would hide every error, and a note on them."""
    names = [name for name in others if name.removeprefix("data.") in (CONSENSUS, REVIEWED)]
    return names, [f"Left out, as results of an earlier round: {listing(names)}."] if names else []


def _item_numbers(key: pd.Series) -> np.ndarray:
    """A line without a key is an item of its own."""
    codes = _codes(key)
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _codes(cells: pd.Series) -> np.ndarray:
    """One number for each distinct cell, and −1 for an empty one."""
    return tidy(as_text(cells)).dictionary_encode().indices.fill_null(-1).to_numpy()


def _names(cells: pd.Series) -> np.ndarray:
    """`Ann` and `ann ` are one annotator, under the commoner spelling."""
    texts = tidy(as_text(cells)).to_pandas()
    spellings = texts.value_counts().index.tolist()
    usual = {spelling_key(text): text for text in reversed(spellings)}
    return texts.map({text: usual[spelling_key(text)] for text in spellings}).to_numpy(object)


def _share_differing(codes: np.ndarray, of_line: np.ndarray) -> float:
    """Of the items that have this cell filled in several lines, the share whose lines disagree."""
    by_item = pd.Series(codes[codes >= 0]).groupby(of_line[codes >= 0]).agg(["size", "min", "max"])
    return float((by_item["min"] != by_item["max"]).sum() / max((by_item["size"] > 1).sum(), _FEWEST_ITEMS_TO_TELL))


def _first_filled(cells: pd.Series, of_line: np.ndarray) -> pd.Series:
    """Some files give an item's content in one of its lines only."""
    order = np.argsort(cells.isna().to_numpy(), kind="stable")
    return cells.iloc[order[np.unique(of_line[order], return_index=True)[1]]].reset_index(drop=True)
