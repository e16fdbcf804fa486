"""The labels of a file with annotators: each item's majority, with the votes behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from raoloss.labels.annotations import Annotations
from raoloss.tables.labels.column import Labels


@dataclass(frozen=True)
class VotedLabels(Labels):
    """`values` holds each item's majority. Where the file has one answer an item, that is just its label column."""

    every_class: Sequence[Any]
    """Sorted, and with those that are no item's majority."""
    answers: pd.DataFrame | None = None
    """The annotators' answers, as `Annotations` takes them. A stored run keeps them in its evidence instead."""

    @cached_property
    def classes(self) -> dict[str, Any]:
        return {str(value): value for value in self.every_class}

    def answers_as_given(self, originals: Mapping[int, str]) -> pd.DataFrame:
        """What the annotators said. `originals` has the first label of each row that `apply` has changed since."""
        assert self.answers is not None, "labels that were read from a file have their answers"
        return self.answers if self.is_majority else self.answers.assign(label=self.replaced(originals))

    def as_given(self, originals: Mapping[int, str], target: Any) -> Annotations:
        """With the classes as texts."""
        answers = self.answers_as_given(originals).dropna(subset="label")
        return Annotations(answers.assign(label=answers["label"].astype(object).map(str)))
