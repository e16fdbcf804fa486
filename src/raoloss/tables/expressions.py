"""A value inside a column's lists and records, named by a JMESPath expression such as `messages[1].content`."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import jmespath
import numpy as np
import pandas as pd
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.tables.nested import Steps, fields_of, leaves, parsed, spelled_like, with_value
from raoloss.tables.views import RowCells, View

_ROWS_TO_SUGGEST_FROM = 200


@dataclass(frozen=True)
class Expression:
    """An expression, split into the column that it starts from and what it does with each of that column's cells."""

    column: str
    compiled: ParsedResult

    @classmethod
    def parse(cls, text: str, columns: Iterable[str]) -> Self | None:
        """The expression that `text` spells, if it is one and starts from one of the `columns`.

        >>> expression = Expression.parse("review.votes[-1].topic", ["text", "review.votes"])
        >>> expression.column, expression.search([{"topic": "bug"}, {"topic": "billing"}])
        ('review.votes', 'billing')
        """
        unquoted = text.replace('"', "").casefold()
        found = [(at, one) for one in columns if one.casefold() in unquoted and (at := _occurrence(one, text))]
        if not found:
            return None
        match, column = min(found, key=lambda pair: (pair[0].start(1), -pair[0].end(1)))
        try:
            return cls(column, jmespath.compile(f"{text[: match.start(1)]}@{text[match.end(1) :]}"))
        except JMESPathError:
            return None

    def search(self, value: Any) -> Any:
        """What the expression finds in a parsed cell, or None."""
        try:
            return _unlisted(self.compiled.search(value))
        except (JMESPathError, TypeError):  # a function or a comparison was given another type, such as null
            return None

    def written(self, example: Any, row: RowCells, new: Any) -> RowCells:
        """The cell that makes the expression find `new` in a row.

        JMESPath tells what it finds, but not where. So each place that holds the old value is tried, until the
        expression finds the new one. If the row has no value yet, so is each place of the cell `example`.
        """
        value = parsed(row[self.column])
        form, before = row[self.column] if value else example, dict(leaves(self.search(value)))
        for place, item in leaves(_unlisted(new)):
            if repr(old := before.get(place)) == repr(item):
                continue
            paths = [path for path, leaf in leaves(value) if leaf == old]
            paths += [path for path, _ in leaves(parsed(example))] if old is None else []
            wanted = repr(with_value(self.search(value), place, item))
            attempts = (with_value(value, path, item) for path in paths)
            value = next((attempt for attempt in attempts if repr(self.search(attempt)) == wanted), None)
            if value is None:
                raise InputError(
                    f"Cannot correct a label: it is in no place of {self.column!r} that could take {item!r}."
                )
        return {self.column: spelled_like(form, value)}


def _occurrence(column: str, text: str) -> re.Match[str] | None:
    """A column's name, quoted or not, at the start of an expression or of a function's argument."""
    name = r"\.".join(f'"?{re.escape(part)}"?' for part in column.split("."))
    return re.search(rf"(?i)(?:^|[(,]\s*)({name})(?!\w)", text)


def _unlisted(found: Any) -> Any:
    """A filter gives a list even if one item passes it."""
    while isinstance(found, list) and len(found) <= 1:
        found = found[0] if found else None
    return found


def expressions_among(names: Iterable[str], columns: Iterable[str]) -> dict[str, Expression]:
    """Those of `names` that are neither one of the `columns` nor a record of them, but an expression."""
    columns = list(columns)
    keys = set(map(name_key, columns))
    unknown = (name for name in sorted(set(names)) if name_key(name) not in keys and re.search(r'[.["(|]', name))
    found = {name: Expression.parse(name, columns) for name in unknown if not fields_of(columns, name)}
    return {name: expression for name, expression in found.items() if expression}


def is_same_label(then: str | None, now: str, others: Container[str]) -> bool:
    """Whether the label that was named `then` is the one named `now`, beside the columns `others`.

    An expression may say where in that column the label is, which older releases guessed.
    """
    if then is None or name_key(then) == name_key(now):
        return then is not None
    return then not in others and Expression.parse(now, [then]) is not None


def with_expressions(view: View, expressions: Mapping[str, Expression]) -> View:
    """With a further column for each expression."""
    values = {column: list(map(parsed, view.frame[column])) for column in {one.column for one in expressions.values()}}
    for name, expression in expressions.items():
        found = list(map(expression.search, values[expression.column]))
        example = view.frame[expression.column].iloc[np.argmax([cell is not None for cell in found])] if found else None
        view = view.with_column(name, found, partial(expression.written, example))
    return view


def spelled_path(start: str, path: Steps) -> str:
    """The expression that follows `path` from `start`.

    >>> spelled_path("meta", ("votes", 0, "class-name"))
    'meta.votes[0]."class-name"'
    """
    names = (
        step if isinstance(step, int) or re.fullmatch(r"(?ai)[a-z_]\w*", step) else json.dumps(step) for step in path
    )
    return start + "".join(f"[{name}]" if isinstance(name, int) else f".{name}" for name in names)


def advice_on_naming(column: pd.Series) -> str:
    """A sentence with expressions for values that vary between the column's cells, or "" if there are none."""
    cells, values = column.dropna().head(_ROWS_TO_SUGGEST_FROM), defaultdict(list)
    for cell in cells:
        for path, leaf in leaves(parsed(cell)):
            if path and leaf is not None:
                values[path].append(leaf)

    def rank(path: Steps) -> tuple[bool, bool, bool, int]:
        """Texts that most cells have, and that repeat as classes do, come first."""
        n_distinct, is_rare = len(set(values[path])), len(values[path]) < len(cells) / 2
        return is_rare, n_distinct > len(cells) / 2, not isinstance(values[path][0], str), n_distinct

    best = sorted((path for path in values if len(set(values[path])) > 1), key=rank)[:3]
    # If the column is itself a projection, as `votes[*].value` is, a further step would apply to each of its items.
    start = f"{column.name} | @" if re.search(r"\[[*?\]]", str(column.name)) else str(column.name)
    found = " or ".join(repr(spelled_path(start, path)) for path in best)
    return found and f"Name one value in it with an expression, such as {found}."
