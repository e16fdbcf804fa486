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
from raoloss.features.blocks import CategoryBlock, EmbeddingBlock, NumberBlock, date_columns
from raoloss.features.kinds import Column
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
    embeddings: dict[str, EmbeddingBlock]
    encoder: tuple[str, str, int] | None = None
    """Name, revision and recipe, in a model of format 1 or 3. Its vectors are among the numbers."""

    @classmethod
    def fit(
        cls,
        schema: Schema,
        table: pd.DataFrame,
        *,
        alike: np.ndarray | None = None,
        encoders: Mapping[str, Encoder] | None = None,
        n_classes: int = 2,
        n_jobs: int | None = None,
        progress: Progress = silent,
    ) -> "Featurizer":
        """`table` is what `schema.parse` gave, here and in `transform`. `encoders` are by column.

        A word or a category is stored only if two rows share it. Rows that are `alike` count as one for that.
        """
        distinct = table if alike is None else table[~pd.Series(alike).duplicated().to_numpy()]
        table, distinct = (
            one.sample(_FITTING_ROWS, random_state=0) if len(one) > _FITTING_ROWS else one for one in (table, distinct)
        )
        by_source, embeddings = _number_columns(table, schema), {}
        for column in schema.used:
            if encoder := (encoders or {}).get(column.name):
                vectors = _embed(encoder, encoder.prompt, column, table, progress, n_jobs)
                embeddings[column.name] = EmbeddingBlock.fit(encoder.pin, encoder.prompt, vectors)
        n_numbers = sum(map(len, by_source))
        most_terms = min(_MOST_TERMS, _MOST_TERM_WEIGHTS // n_classes // max(1, len(_names(schema, "text"))))
        return cls(
            schema,
            NumberBlock.fit(by_source, ranks=n_numbers <= _MOST_RANKED_COLUMNS) if n_numbers else None,
            {name: CategoryBlock.fit(distinct[name]) for name in _names(schema, "category")},
            {name: TextBlock.fit(distinct[name], most_terms) for name in _names(schema, "text")},
            embeddings,
        )

    def transform(
        self, table: pd.DataFrame, device: str = "cpu", progress: Progress = silent, n_jobs: int | None = None
    ) -> Features:
        dense = [np.zeros((len(table), 0), np.float32)]
        wide = [sparse.csr_matrix(dense[0])]
        if self.numbers:
            by_source = _number_columns(table, self.schema) + self._vectors_as_numbers(table, device, progress, n_jobs)
            dense.append(self.numbers.transform([column for columns in by_source for column in columns]))
        for name, block in self.categories.items():
            codes = block.transform(table[name])
            if codes.shape[1] <= _MOST_DENSE_CATEGORIES:
                dense.append(codes.toarray())
            else:
                wide.append(codes * np.float32(0.5))
        wide += [text.transform(table[name]) for name, text in self.texts.items()]
        prose = []
        for column in self.schema.used:
            if embedding := self.embeddings.get(column.name):
                encoder = _kept_encoder(device=device, **embedding.encoder)
                dense.append(embedding.transform(_embed(encoder, embedding.prompt, column, table, progress, n_jobs)))
                prose += [(encoder, _prompted(embedding.prompt, table[column.name]))] if column.kind == "text" else []
        by_row = np.empty((len(table), sum(part.shape[1] for part in dense)), np.float32)
        n_ranked = len(self.numbers.quantiles) if self.numbers else 0
        widths = tuple(len(embedding.centre) for embedding in self.embeddings.values())
        parts = np.concatenate(dense, axis=1, out=by_row), sparse.hstack(wide, format="csr")
        return Features(*parts, n_ranked, embedded=widths, prose=tuple(prose))

    def _vectors_as_numbers(
        self, table: pd.DataFrame, device: str, progress: Progress, n_jobs: int | None
    ) -> list[list[np.ndarray]]:
        if self.encoder is None:
            return []
        encoder = _kept_encoder(*self.encoder[:2], recipe=self.encoder[2], device=device)
        kinds = [kind for kind in ("text", "image") if kind in encoder.kinds]
        columns = [column for kind in kinds for column in self.schema.used if column.kind == kind]
        return [list(_embed(encoder, "", column, table, progress, n_jobs).T) for column in columns]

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
            {name: EmbeddingBlock(**block) for name, block in state.get("embeddings", {}).items()},
            tuple(state["encoder"]) if state["encoder"] else None,
        )


def _names(schema: Schema, kind: str) -> list[str]:
    return [column.name for column in schema.used if column.kind == kind]


# Checking an encoder's digest reads all its files, so that is done once a process.
_kept_encoder = lru_cache(maxsize=4)(Encoder)


def _embed(
    encoder: Encoder, prompt: str, column: Column, table: pd.DataFrame, progress: Progress, n_jobs: int | None
) -> np.ndarray:
    cells = table[column.name]
    if column.kind == "text":
        return encoder.embed_texts(_prompted(prompt, cells), progress, n_jobs)
    if cells.isna().any():
        raise InputError(f"Column {column.name!r} names no image in row {cells.isna().argmax() + 1}.")
    return encoder.embed_images(cells, progress, n_jobs)


def _prompted(prompt: str, texts: pd.Series) -> np.ndarray:
    return prompt + texts.fillna("").to_numpy(object)


def _number_columns(table: pd.DataFrame, schema: Schema) -> list[list[np.ndarray]]:
    """The columns of numbers that each of the table's columns gives."""
    columns = [[table[name].to_numpy()] for name in _names(schema, "number")]
    columns += [date_columns(table[name]) for name in _names(schema, "date")]
    for column in schema.used:
        if column.kind == "vector":
            columns.append(list(unpacked_vectors(table[column.name], column.width).T.copy()))
    return columns
