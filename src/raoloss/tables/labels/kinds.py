"""Which kind of label a column holds. Each kind reads and writes its own cells."""

from typing import Any

import pandas as pd

from raoloss.errors import InputError
from raoloss.tables.labels.column import LabelOptions, Labels, clean_labels
from raoloss.tables.labels.numbers import NumberLabels
from raoloss.tables.labels.tags import TagLabels

_KINDS: dict[str, Any] = {kind.kind: kind for kind in (TagLabels, NumberLabels)}


def kind_of(column: pd.Series, options: LabelOptions) -> str:
    """What the user said, or else what is plain. Where it is not, as with ratings of 1 to 5, the labels are classes."""
    if options.target not in (None, Labels.kind, *_KINDS):
        raise InputError(f"--target takes class, number or tags, not {options.target!r}.")
    if options.target or options.known:
        return options.target or Labels.kind
    return next((name for name in _KINDS if _KINDS[name].is_plain(column, options)), Labels.kind)


def read_labels(column: pd.Series, options: LabelOptions) -> Labels:
    kind = kind_of(column, options)
    return _KINDS[kind].of(column, options) if kind in _KINDS else clean_labels(column, options)


def labels_again(values: pd.Series, options: LabelOptions, notation: dict[str, Any]) -> Labels:
    """Labels that were read before, from their `stored` column."""
    if options.target in _KINDS:
        return _KINDS[options.target].from_texts(values, options, notation)
    return Labels(values, {}, options)
