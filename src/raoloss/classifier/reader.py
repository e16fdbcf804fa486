"""From `X`, in any of its forms, to features: learnt once, and applied alike at prediction."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.classifier import inputs
from raoloss.errors import InputError
from raoloss.features.featurizer import Featurizer
from raoloss.features.matrices import Features
from raoloss.progress import Progress, silent
from raoloss.tables.expressions import expressions_among, with_expressions
from raoloss.tables.views import View

Table: TypeAlias = pd.DataFrame | sparse.csr_matrix


@dataclass(frozen=True, eq=False)
class Reader:
    n_features: int
    feature_names: list[str] | None
    featurizer: Featurizer | None
    """None for a wide sparse matrix, which is only scaled."""
    sparse_scale: float = 1.0
    device: str = "cpu"
    n_jobs: int | None = None

    def __call__(self, X: Any) -> Features:
        return self.features(self.table(X))

    def table(self, X: Any) -> Table:
        """`X`, parsed. It is parsed whole, so that every part of it settles on one spelling of numbers and dates."""
        table = self.named(X)
        return self.featurizer.schema.parse(table) if self.featurizer else table

    def named(self, X: Any) -> Table:
        """`X` under the schema's names. A frame's columns are found by name, and an array's by position."""
        table = inputs.as_table(X := inputs.plain(X))
        used = [column.name for column in self.featurizer.schema.used] if self.featurizer else []
        if len(used) == 1 and inputs.is_one_column(X):  # the model's other columns, such as an ID, are no features
            return table.set_axis(used, axis=1)
        by_name = inputs.is_frame(X) and self.feature_names is not None
        if not by_name and table.shape[1] != self.n_features:
            raise InputError(
                f"X has {table.shape[1]} features, but RobustClassifier is expecting {self.n_features} features "
                "as input."
            )
        if self.featurizer is None:
            return inputs.as_table(sparse.csr_matrix(table))
        names = [column.name for column in self.featurizer.schema.columns]
        table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
        by_name = by_name or (inputs.is_frame(X) and set(map(str, table.columns)) == set(names))
        if not by_name:
            return table.set_axis(names, axis=1)
        return with_expressions(View(table), expressions_among(used, map(str, table.columns))).frame

    def features(self, table: Table, progress: Progress = silent) -> Features:
        if self.featurizer is None:
            return Features(np.zeros((table.shape[0], 0), np.float32), table * np.float32(self.sparse_scale))
        return self.featurizer.transform(table, self.device, progress, self.n_jobs)
