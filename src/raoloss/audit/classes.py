"""The target whose labels are one class a row."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.audit.target import Target
from raoloss.errors import InputError
from raoloss.labels.codes import as_objects, is_missing, to_array
from raoloss.labels.spelling import spelling_key

if TYPE_CHECKING:
    from raoloss.audit.findings import Evidence, Grouping


@dataclass(frozen=True, eq=False)
class Classes(Target):
    kind, widget, evidence_type = "class", "choice", "raoloss.audit.evidence:ClassEvidence"

    def values(self, labels: Any) -> np.ndarray:
        """The class that each label means, however it was typed. One that means none is a new class."""
        labels, names = np.atleast_1d(to_array(labels)), as_objects(to_array(self.names))
        if labels.ndim > 1:
            raise InputError(f"labels must have one entry for each row, got {labels.shape}")
        typed = [None if empty else one for one, empty in zip(as_objects(labels), is_missing(labels), strict=True)]
        meant = {None: None} | {name: name for name in names}
        others, by_key = set(typed) - meant.keys(), defaultdict(list)
        for name in names if others else ():
            by_key[spelling_key(name)].append(name)
        for label in others:
            if len(alike := by_key[spelling_key(label)]) > 1:
                raise InputError(f"The answer {label!r} could be any of the classes {sorted(map(str, alike))}.")
            meant[label] = alike[0] if alike else label
        return np.fromiter(map(meant.get, typed), object)

    def parse(self, text: str) -> str | int:
        """A new class among whole numbers is one too, or no estimator could sort them."""
        is_whole = re.fullmatch(r"0|-?[1-9]\d*", text) and to_array(self.names).dtype.kind in "iu"
        return int(text) if is_whole else text

    def format(self, value: Any) -> str:
        return str(value)

    def agrees(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        codes = pd.factorize(np.array([*as_objects(a), *as_objects(b)], dtype=object))[0]
        return codes[: len(a)] == codes[len(a) :]

    def weigh(self, given: Any, predictions: np.ndarray, grouping: "Grouping") -> "Evidence":
        """`given` may be `Annotations`, and may have classes that the model lacks."""
        from raoloss.audit.elsewhere import weigh_test_labels  # it imports scikit-learn, which prediction does without

        return weigh_test_labels(given, self.names, predictions, grouping)

    def weigh_out_of_fold(self, given: Any, predictions: np.ndarray) -> tuple["Evidence", list[str]]:
        from raoloss.audit.probabilities import weigh_probabilities

        return weigh_probabilities(given, pd.DataFrame(predictions, columns=pd.Index(self.names, object)), None)

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return to_array(self.names)[predictions.argmax(axis=1)]

    def surprise(self, given: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """The log-likelihood ratio for a further tenth of the labels being drawn at random."""
        codes, chance = pd.Index(self.names).get_indexer(given), 1 / len(self.names)
        own = np.where(codes < 0, 0, predictions[np.arange(len(codes)), codes])
        return np.log(0.9 + 0.1 * chance / (0.9 * own + 0.1 * chance))

    def table(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        each = {f"probability_{name}": column for name, column in zip(self.names, predictions.T, strict=True)}
        return {"confidence": predictions.max(axis=1)} | each

    def metrics(self, given: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
        return {"accuracy": float(self.agrees(given, self.decide(predictions)).mean())}
