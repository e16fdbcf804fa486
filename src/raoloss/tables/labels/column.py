"""A file's label column: one spelling for each class. Numbers and tags are subclasses."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, computable, narrowed
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.codes import encode, to_array
from raoloss.labels.spelling import likely_mark, retyped_key, spelling_key
from raoloss.tables import limits
from raoloss.tables.labels.wrapped import plain_labels, several_labels, wrapped_labels
from raoloss.tables.nested import leaves, parsed

if TYPE_CHECKING:
    from raoloss.audit.target import Target

SEPARATORS = "|;,#"
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_RARE = 2  # rows
_ALPHABET = 20  # with this many letters as classes in both cases, `a` and `A` are meant to differ
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NV")


@dataclass(frozen=True)
class LabelOptions:
    """What the user said about the cells of a label column."""

    missing: Sequence[str] = ()
    """Marks of a row that has no label, such as -1."""
    exact: bool = False
    """Whether labels that differ in spelling alone, such as `mW` and `MW`, are different classes."""
    known: Sequence[str] = ()
    """A model's classes. They count even where no row has them, and the column may then hold any number of classes."""
    numbered: Sequence[str] = ()
    """The classes in the order in which the file numbers them, if it does."""
    target: str | None = None
    """The kind of label: "class", "number" or "tags". By default it is inferred."""
    decimal: str | None = None
    """The file's decimal mark, for a column that does not show its own."""
    has_fixed_types: bool = False
    """Whether a column of whole numbers can hold no others, as in Parquet."""
    is_test: bool = False
    """Whether a model is only scored on these labels."""

    def is_missing(self, text: str) -> bool:
        """Whether a cell with this text stands for no label."""
        if text in _SPREADSHEET_ERRORS or text in self.missing:
            return True
        return not self.exact and any(spelling_key(text) == spelling_key(mark) for mark in self.missing)


@dataclass(frozen=True)
class Labels:
    """A label column in which every class has one spelling."""

    kind: ClassVar[str] = "class"
    values: pd.Series
    """The class of each row, in the column's own type. It is missing where the cell is empty."""
    merged: dict[str, list[str]]
    """For each class that was typed in several ways, the other ways."""
    options: LabelOptions
    is_majority: bool = field(default=False, kw_only=True)
    """Whether each label sums up annotators' answers. It may then change as answers are added, and is in no cell."""
    former_names: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The class that each name of an earlier version of the data now stands for."""
    notation: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """How the file writes numbers or tags, as JSON values."""
    target: "Target | None" = field(default=None, kw_only=True)
    """That of the last run on these labels, which knows how close two numbers must be to agree."""

    @cached_property
    def classes(self) -> dict[str, Any]:
        """Each class by its text."""
        own = {str(value): value for value in sorted(self.values.dropna().unique().tolist())}
        meant = {meant_class(name, self.options.known) for name in own} if self.options.known else set()
        return own | {name: self._typed(name) for name in self.options.known if name not in meant}

    @cached_property
    def texts(self) -> np.ndarray:
        """The text of each row's class, and "" where the cell is empty."""
        return np.array([*self.classes, ""], dtype=object)[pd.Index(self.classes.values()).get_indexer(self.values)]

    def find(self, text: str) -> str | None:
        """The class that someone who typed `text` meant, if there is exactly one."""
        return meant_class(text, self.classes) or self.former_names.get(text)

    def read(self, typed: str, added: Collection[str] = (), may_add: bool = True) -> str:
        """The text of the label that a reviewer meant. `added` has the classes that reviewers have brought in.

        It is an error, in words for the reviewer, if the file could not hold it.
        """
        if name := self.find(typed) or meant_class(typed, added):
            return name
        if not may_add:
            raise InputError(f"{typed!r} is not a class. {self.hint(typed)}")
        if not self.is_majority:  # otherwise `apply` adds columns of its own
            self._new_cell(typed.strip())
        return typed.strip()

    def accept(self, text: str, added: Collection[str] = ()) -> str:
        """Like `read`, for an answer that may be one of the `texts` already."""
        return self.read(text, added)

    def agrees(self, a: str, b: str) -> bool:
        """Whether two texts of the log count as the same label."""
        return a == b or (self.find(a) or a) == (self.find(b) or b)

    def names_in(self, text: str) -> list[str]:
        """The classes or tags that a label names."""
        return [text]

    def names_used(self, texts: Iterable[str]) -> set[str]:
        """The classes or tags that any of these labels names."""
        return {name for text in set(texts) - {""} for name in self.names_in(text)}

    def texts_of(self, column: pd.Series) -> np.ndarray:
        """The `texts` of other cells of this column, such as those of a test file."""
        codes, texts = pd.factorize(as_text(computable(plain_labels(column))).fill_null("").to_pandas().str.strip())
        meant = ["" if not text or self.options.is_missing(text) else self.find(text) or text for text in texts]
        return np.array(meant, dtype=object)[codes]

    def cells(self, column: pd.Series, answers: Mapping[int, str]) -> dict[int, Any]:
        """The cells that put `answers` into the file's `column`. A class is stored as it most often is there."""
        stored = plain_labels(column).tolist()
        usual = Counter(zip(self.texts, map(repr, stored), strict=True)).most_common()
        spelled = {repr(cell): cell for cell in stored}
        cells = {name: spelled[cell] for (name, cell), _ in reversed(usual)}
        cells |= {name: self._new_cell(name) for name in set(answers.values()) - cells.keys()}
        return wrapped_labels(column, {row: cells[answer] for row, answer in answers.items()})

    def _new_cell(self, name: str) -> Any:
        if isinstance(cell := self.value_of(name), str) and self.values.dtype.kind in "biuf":
            raise InputError(
                f"The column {self.values.name!r} holds no text, so it cannot take the new class {name!r}."
            )
        return cell

    @property
    def stored(self) -> pd.Series:
        """The column that a run keeps."""
        return self.values

    @property
    def strata(self) -> tuple[np.ndarray, np.ndarray]:
        """Classes to screen the other columns by, and each row's number among them."""
        return encode(to_array(self.values))

    @property
    def description(self) -> str:
        return f"in {len(self.classes):,} classes"

    def value_of(self, name: str) -> Any:
        """The class in the column's own type. A class that no row has takes that type if it can."""
        return self.classes[name] if name in self.classes else self._typed(name)

    def _typed(self, name: str) -> Any:
        if self.values.dtype.kind == "b":
            return {"true": True, "false": False}.get(name.lower(), name)
        return int(name) if self.values.dtype.kind in "iuf" and re.fullmatch(r"-?[1-9]\d{0,17}|0", name) else name

    def replaced(self, names: Mapping[int, str]) -> pd.Series:
        """The `values`, with other classes in these rows. "" is no label."""
        if not names:
            return self.values
        values = self.values.to_numpy(object, copy=True)
        values[list(names)] = [self.value_of(name) if name else None for name in names.values()]
        return narrowed(pd.Series(values, self.values.index, object, self.values.name))

    def replaced_texts(self, names: Mapping[int, str]) -> np.ndarray:
        """Like `replaced`, for the `texts`."""
        texts = self.texts.copy()
        texts[list(names)] = list(names.values())
        return texts

    def as_given(self, originals: Mapping[int, str], target: "Target") -> Any:
        """What `target` is to judge. `originals` has the first label of each row that `apply` has changed since."""
        return target.parsed(self.replaced_texts(originals))

    def values_of(self, codes: np.ndarray) -> pd.Series:
        """A column like `values`, from positions among the `classes`. −1 is no label."""
        values = np.array([*self.classes.values(), None], dtype=object)[codes]
        return narrowed(pd.Series(values, dtype=object, name=self.values.name))

    def hint(self, text: str) -> str:
        """A sentence for someone who typed `text`, which is no class."""
        close = difflib.get_close_matches(text, self.classes, n=1)
        return f"Did you mean {close[0]!r}?" if close else f"There are: {listing(self.classes)}."

    def notes(self) -> list[str]:
        """What the user should know about these labels."""
        notes = self._notes_on_cells()
        if mark := likely_mark(self.classes):
            notes.append(f"{mark!r} was taken for a class. If it means no label, pass --missing-label={mark}")
        counts = self.values.value_counts()
        if not self.options.is_test and (rare := sorted(counts.index[counts <= _RARE])):
            notes.append(f"Classes with only one or two rows are too small to learn or to check: {listing(rare)}.")
        if not self.options.target and len(counts) > 2 and all(map(_NUMBER.fullmatch, self.classes)):
            notes.append("The labels were taken for classes. If they are amounts or ratings, pass --target number.")
        return notes

    def _notes_on_cells(self) -> list[str]:
        notes = []
        if self.merged:
            examples = [f"{listing(others, most=3)} as {name!r}" for name, others in list(self.merged.items())[:5]]
            notes.append(f"Spellings were joined, such as {'; '.join(examples)}. --exact-labels keeps them apart.")
        if n_empty := int(self.values.isna().sum()):
            use = "They are not scored" if self.options.is_test else "Each gets a suggestion"
            notes.append(f"Rows with no label: {n_empty:,}. {use}.")
        return notes


def meant_class(text: str, classes: Collection[str]) -> str | None:
    """The one of `classes` that someone who typed `text` meant, if there is exactly one."""
    if text in classes:
        return text
    inside = [leaf for _, leaf in leaves(parsed(text))]  # a class may be typed as the file wraps it
    for key in (spelling_key, retyped_key):
        typed = key(text), key(inside[0] if len(inside) == 1 else text)
        alike = [name for name in classes if key(name) in typed]
        if len(alike) == 1:
            return alike[0]
    return None


def clean_labels(column: pd.Series, options: LabelOptions | None = None) -> Labels:
    """Read a column as classes, and join `Cat`, `cat ` and `CAT` under the commonest spelling.

    A label may be wrapped in a list or a record. It is an error if some row has several, or the column does not hold
    between 2 and 2,000 classes.

    >>> labels = clean_labels(pd.Series(["Cat", "cat ", "Cat", "NA", "NA", None], name="kind"))
    >>> list(labels.classes), labels.merged
    (['Cat', 'NA'], {'Cat': ['cat']})
    """
    options = options or LabelOptions()
    column = without_marks(computable(plain_labels(column)), options)
    if column.dtype.kind == "f" and (is_infinite := np.isinf(column)).any():
        raise InputError(f"The label column {column.name!r} has an infinite value in row {is_infinite.argmax() + 1}.")
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53:
        column = column.astype("Int64")  # a gap turns whole numbers into floats
    labels = Labels(column, {}, options) if column.dtype.kind in "biuf" else joined_spellings(column, options)
    if not options.exact and not set(labels.classes) <= set(options.known):
        _check_not_joined(labels)
    _check_classes(str(column.name), labels)
    return labels


def without_marks(column: pd.Series, options: LabelOptions) -> pd.Series:
    """Empty the cells that stand for no label. The others may then prove to be numbers."""
    texts = as_text(column)
    marks = [text for text in texts.drop_null().unique().to_pylist() if options.is_missing(text.strip())]
    if not marks:
        return column
    return computable(column.astype(object).mask(texts.to_pandas().isin(marks).to_numpy(), None))


def joined_spellings(column: pd.Series, options: LabelOptions) -> Labels:
    texts = [text and text.strip() for text in as_text(column).to_pylist()]
    counts = Counter(filter(None, texts))
    letters = {text for text in counts if len(text) == 1 and text.swapcase() != text and text.swapcase() in counts}
    spellings = defaultdict(list)
    for text, _ in counts.most_common():
        spellings[text if options.exact or len(letters) >= _ALPHABET else spelling_key(text)].append(text)
    usual = {text: group[0] for group in spellings.values() for text in group}
    values = pd.Series([usual.get(text) for text in texts], index=column.index, name=column.name, dtype=object)
    return Labels(values, {group[0]: group[1:] for group in spellings.values() if len(group) > 1}, options)


def joined_by(texts: Iterable[str]) -> tuple[str, dict[str, list[str]]]:
    """The separator and the parts of `texts`, if some, such as `billing#bug`, list others. `1,5` is a number."""
    alone = set(map(spelling_key, texts := list(texts)))
    for separator in "#|;,":
        parts = {name: name.split(separator) for name in texts if not re.fullmatch(r"\d+,\d\d?", name)}
        # Other separators also set a subclass off from its class. `#` is how doccano joins labels.
        enough = any if separator == "#" else all
        parts = {name: split for name, split in parts.items() if split[1:] and all(split)}
        if any(enough(spelling_key(part) in alone for part in split) for split in parts.values()):
            return separator, parts
    return "", {}


def _check_not_joined(labels: Labels) -> None:
    if parts := joined_by(labels.classes)[1]:
        rows = np.flatnonzero(pd.Index(labels.texts).isin(parts)).tolist()
        advice = "If each combination is a class of its own, pass --exact-labels."
        raise several_labels(labels.values.name, rows, parts[labels.texts[rows[0]]], advice)


def _check_classes(name: str, labels: Labels) -> None:
    classes, n_labelled = list(labels.classes), int(labels.values.notna().sum())
    if not n_labelled:
        raise InputError(f"The label column {name!r} is empty.")
    if labels.options.known and len(classes) <= MOST_CLASSES:
        return
    if len(classes) == 1:
        raise InputError(f"The label column {name!r} has only one class, {classes[0]!r}. It needs at least two.")
    if len(classes) > max(n_labelled / 2, 2):
        raise InputError(
            f"The label column {name!r} is nearly unique per row, with {len(classes):,} values such as "
            f"{listing(classes[:1])} in {n_labelled:,} rows. Choose the column of classes, or pass --target number "
            "or --target tags."
        )
    limits.check(len(classes), MOST_CLASSES, f"classes in the label column {name!r}")
