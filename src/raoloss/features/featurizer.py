"""A whole table as model inputs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.cells.vectors import unpacked_vectors
from raoloss.errors import InputError
from raoloss.features.blocks import CategoryBlock, NumberBlock, date_columns
from raoloss.features.matrices import Features
from raoloss.features.ngrams import Terms, TextBlock
from raoloss.features.pretrained import Encoder
from raoloss.features.schema import Schema
from raoloss.progress import Progress, silent

# Wider tables are pixels or embeddings as a rule, whose ranks add nothing.
_MOST_RANKED_COLUMNS = 200
_MOST_DENSE_CATEGORIES = 100
_FITTING_ROWS = 100_000
_MOST_TERMS = 40_000
_MOST_TERM_WEIGHTS = 6_000_000  # a model has a weight for each term and class


@dataclass(frozen=True)
class Featurizer:
    """What was learnt about a table's columns. It never sees the labels."""

    schema: Schema
    numbers: NumberBlock | None
    categories: dict[str, CategoryBlock]
    texts: dict[str, TextBlock]
    encoder: tuple[str, str, int] | None  # name, revision and recipe

    @classmethod
    def fit(
        cls,
        schema: Schema,
        table: pd.DataFrame,
        *,
        alike: np.ndarray | None = None,
        encoder: str | None = None,
        device: str = "cpu",
        n_classes: int = 2,
        n_jobs: int | None = None,
        progress: Progress = silent,
    ) -> "Featurizer":
        """`table` is what `schema.parse` gave, here and in `transform`.

        A word or a category is stored only if two rows share it. Rows that are `alike` count as one for that.
        """
        distinct = table if alike is None else table[~pd.Series(alike).duplicated().to_numpy()]
        table, distinct = (
            one.sample(_FITTING_ROWS, random_state=0) if len(one) > _FITTING_ROWS else one for one in (table, distinct)
        )
        model = _open_encoder(encoder, schema, device)
        by_source = _number_columns(table, schema, model, progress, n_jobs)
        n_numbers = sum(map(len, by_source))
        most_terms = min(_MOST_TERMS, _MOST_TERM_WEIGHTS // n_classes // max(1, len(_names(schema, "text"))))
        return cls(
            schema,
            NumberBlock.fit(by_source, ranks=n_numbers <= _MOST_RANKED_COLUMNS) if n_numbers else None,
            {name: CategoryBlock.fit(distinct[name]) for name in _names(schema, "category")},
            {name: TextBlock.fit(distinct[name], most_terms) for name in _names(schema, "text")},
            (model.name, model.revision, model.recipe) if model else None,
        )

    def transform(
        self, table: pd.DataFrame, device: str = "cpu", progress: Progress = silent, n_jobs: int | None = None
    ) -> Features:
        dense = [np.zeros((len(table), 0), np.float32)]
        wide = [sparse.csr_matrix(dense[0])]
        if self.numbers:
            model = _kept_encoder(*self.encoder, device) if self.encoder else None
            by_source = _number_columns(table, self.schema, model, progress, n_jobs)
            dense.append(self.numbers.transform([column for columns in by_source for column in columns]))
        for name, block in self.categories.items():
            codes = block.transform(table[name])
            if codes.shape[1] <= _MOST_DENSE_CATEGORIES:
                dense.append(codes.toarray())
            else:
                wide.append(codes * np.float32(0.5))
        wide += [text.transform(table[name]) for name, text in self.texts.items()]
        by_row = np.empty((len(table), sum(part.shape[1] for part in dense)), np.float32)
        n_ranked = len(self.numbers.quantiles) if self.numbers else 0
        return Features(np.concatenate(dense, axis=1, out=by_row), sparse.hstack(wide, format="csr"), n_ranked)

    def to_state(self) -> dict[str, Any]:
        """JSON values and arrays."""
        return asdict(self) | {"schema": self.schema.to_json()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Featurizer":
        return cls(
            Schema.from_json(state["schema"]),
            NumberBlock(**state["numbers"]) if state["numbers"] else None,
            {name: CategoryBlock(**block) for name, block in state["categories"].items()},
            {
                name: TextBlock(Terms(**block["words"]), Terms(**block["characters"]))
                for name, block in state["texts"].items()
            },
            tuple(state["encoder"]) if state["encoder"] else None,
        )


def _names(schema: Schema, kind: str) -> list[str]:
    return [column.name for column in schema.used if column.kind == kind]


@lru_cache(maxsize=2)
def _kept_encoder(name: str, revision: str, recipe: int, device: str) -> Encoder:
    """Checking its revision reads all its files, so that is done once a process."""
    return Encoder(name, revision, device=device, recipe=recipe)


def _open_encoder(name: str | None, schema: Schema, device: str) -> Encoder | None:
    if name is None:
        if _names(schema, "image"):
            raise InputError("An image column needs an encoder, such as facebook/dinov2-small.")
        return None
    encoder = Encoder(name, device=device)
    if not any(_names(schema, kind) for kind in encoder.kinds):
        raise InputError(f"The encoder {name} embeds {' or '.join(sorted(encoder.kinds))}, and no column holds that.")
    return encoder


def _number_columns(
    table: pd.DataFrame, schema: Schema, encoder: Encoder | None, progress: Progress, n_jobs: int | None
) -> list[list[np.ndarray]]:
    """The columns of numbers that each of the table's columns gives."""
    columns = [[table[name].to_numpy()] for name in _names(schema, "number")]
    columns += [date_columns(table[name]) for name in _names(schema, "date")]
    for column in schema.used:
        if column.kind == "vector":
            columns.append(list(unpacked_vectors(table[column.name], column.width).T.copy()))
    if encoder is None:
        return columns
    for name in _names(schema, "text") if "text" in encoder.kinds else []:
        columns.append(list(encoder.embed_texts(table[name].fillna(""), progress, n_jobs).T))
    for name in _names(schema, "image"):
        if table[name].isna().any():
            raise InputError(f"Column {name!r} names no image in row {table[name].isna().argmax() + 1}.")
        columns.append(list(encoder.embed_images(table[name], progress, n_jobs).T))
    return columns
