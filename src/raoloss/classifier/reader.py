"""From `X`, in any of its forms, to features: learnt once, and applied alike at prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.cells.names import find_name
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

    def in_form_of(self, X: Any) -> Callable[[Any], Any]:
        """A reader for the user's estimators. It gives the form of `X`, without such columns as an ID or a leak."""
        if self.featurizer is None:
            return self.named
        used = {column.name for column in self.featurizer.schema.used}
        columns = [name for name in inputs.as_table(X).columns if str(name) in used]
        return partial(self._in_form, columns, inputs.is_frame(X), inputs.is_one_column(X))

    def _in_form(self, columns: list[Any], is_frame: bool, is_flat: bool, X: Any) -> Any:
        table = self.named(X).rename(columns=str)
        names = [name if name in table else find_name(table.columns, name) for name in map(str, columns)]
        if is_frame:
            return table[names].set_axis(columns, axis=1)
        return table[names[0] if is_flat else names].to_numpy()
