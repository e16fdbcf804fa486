"""The rows as the user's own estimators get them: in the form that `fit` was given, with only the columns in use."""

from dataclasses import dataclass
from typing import Any

from raoloss.cells.names import find_name
from raoloss.classifier import inputs
from raoloss.classifier.reader import Reader


@dataclass(frozen=True, eq=False)
class Source:
    reader: Reader
    columns: list[Any]
    """As the training data named them. An ID or a copy of the label would mislead any model, so those are not here."""
    is_frame: bool
    is_flat: bool

    @classmethod
    def of(cls, X: Any, reader: Reader) -> "Source":
        columns = []
        if reader.featurizer:
            used = {column.name for column in reader.featurizer.schema.used}
            columns = [name for name in inputs.as_table(X).columns if str(name) in used]
        return cls(reader, columns, inputs.is_frame(X), inputs.is_one_column(X))

    def __call__(self, X: Any) -> Any:
        table = self.reader.named(X)
        if not self.reader.featurizer:
            return table
        table = table.rename(columns=str)
        names = [str(name) if str(name) in table else find_name(table.columns, str(name)) for name in self.columns]
        table = table[names].set_axis(self.columns, axis=1)
        if self.is_frame:
            return table
        return table.to_numpy()[:, 0] if self.is_flat else table.to_numpy()
