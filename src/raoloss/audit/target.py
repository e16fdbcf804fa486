"""What a label is: one of some classes, a number, or a set of tags. No code but a kind's own asks which."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.labels.codes import as_objects

if TYPE_CHECKING:
    from raoloss.audit.findings import Evidence, Grouping

# A kind trains its own models, so its package lies above this one, and is loaded by name.
_KINDS = {
    "class": "raoloss.audit.classes:Classes",
    "number": "raoloss.regression.target:Numbers",
    "tags": "raoloss.tags.target:Tags",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """A kind of label. Its fields, such as a tolerance, are JSON values, which the model and evidence files store.

    A *value* is a class, a float or a sorted tuple of tags; None or NaN is no label. *Predictions* are floats of shape
    (rows, k): a probability for each of `names`, or else the predicted number and whatever the kind puts after it.
    """

    kind: ClassVar[str]
    widget: ClassVar[str]
    """How a reviewer answers: "choice", "number" or "tags"."""
    evidence_type: ClassVar[str]
    estimator: ClassVar[str] = "raoloss.classifier.estimator:RobustClassifier"
    """Its `Evidence` and the class that fits it are named for `pkgutil.resolve_name`."""
    names: Any = ()
    """The classes or tags."""

    @abstractmethod
    def values(self, labels: Any) -> np.ndarray:
        """The values, (rows,), of labels or answers in any form that a caller in Python may give them."""

    @abstractmethod
    def parse(self, text: str) -> Any:
        """The value whose `format` is `text`."""

    @abstractmethod
    def format(self, value: Any) -> str:
        """A value's one spelling in the log, the sheet and the page."""

    @abstractmethod
    def agrees(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """A mask of the pairs of values that count as the same label."""

    @abstractmethod
    def weigh(self, given: np.ndarray, predictions: np.ndarray, grouping: "Grouping") -> "Evidence":
        """Judge the values `given` by the predictions of any model that did not train on them."""

    def weigh_out_of_fold(self, given: Any, predictions: np.ndarray) -> tuple["Evidence", list[str]]:
        """Like `weigh`, for a user's own model of these same labels, with any reasons to doubt its predictions."""
        from raoloss.audit.findings import Grouping

        return self.weigh(given, self.checked(predictions), Grouping.none(len(given))), []

    def checked(self, predictions: np.ndarray) -> np.ndarray:
        """Another model's predictions, without any rounding error below 0. They must be sound in every row."""
        is_sound = (predictions > -1e-4) & (predictions < 1.001) if len(self.names) else np.isfinite(predictions)
        if not is_sound.all():
            wanted = "probabilities from 0 to 1" if len(self.names) else "a number"
            raise InputError(f"It needs {wanted} for each row, unlike row {is_sound.all(axis=1).argmin() + 1}.")
        return predictions.clip(1e-9, 1) if len(self.names) else predictions

    @abstractmethod
    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's predicted value."""

    @abstractmethod
    def table(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that `raoloss predict` writes beside the predicted value."""

    @abstractmethod
    def metrics(self, given: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
        """How well the predictions match the values `given`, none of which is empty. The headline comes first."""

    def surprise(self, given: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """How strongly each of the values `given` suggests that labels have become worse, on any bounded scale."""
        return 1.0 - self.agrees(given, self.decide(predictions))

    def in_form(self, predictions: np.ndarray, index: pd.Index | None = None) -> Any:
        """What an estimator's `predict` returns: the predicted values, in the form that `fit` was given."""
        return self.decide(predictions)

    def texts(self, values: np.ndarray) -> np.ndarray:
        """Each value's `format`, and "" for no label."""
        codes, distinct = pd.factorize(values)
        return np.array([*map(self.format, as_objects(distinct)), ""], dtype=object)[codes]

    def cells(self, values: np.ndarray) -> np.ndarray:
        """The values as a file of results has them: in their own type, or as `texts` if they have no plain one."""
        return self.texts(values) if values.dtype == object and tuple in set(map(type, values)) else values

    def parsed(self, texts: Any) -> np.ndarray:
        """The reverse of `texts`. None is no label too."""
        codes, distinct = pd.factorize(np.fromiter(texts, object))
        return self.values(np.fromiter((self.parse(text) if text else None for text in [*distinct, ""]), object))[codes]

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.kind} | asdict(self) | {"names": list(self.names)}


def target_class(kind: str) -> type[Target]:
    if kind not in _KINDS:
        raise InputError(f"There is no kind of target {kind!r}. This raoloss has {', '.join(_KINDS)}.")
    return resolve_name(_KINDS[kind])


def target_from_state(state: Mapping[str, Any]) -> Target:
    """The reverse of `Target.to_state`."""
    fields: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in state.items()}
    return target_class(fields.pop("kind"))(**fields)
