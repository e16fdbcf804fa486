"""The user's own scikit-learn classifiers and pipelines, as learners."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from raoloss.classifier.predictors import Pool, log_softmax
from raoloss.classifier.problem import Candidate, Problem
from raoloss.errors import InputError
from raoloss.features.matrices import Features

# Trees and neighbours give probabilities of 0, and one of those would overrule the whole pool.
_FLOOR = 0.005


@dataclass(frozen=True, eq=False)
class UsersModel:
    """A fitted estimator, as a `Predictor`."""

    estimator: Any
    classes: np.ndarray
    """Those that its training rows had."""
    n_classes: int
    reads_source: bool

    def log_proba(self, features: Features) -> np.ndarray:
        inputs = features.source if self.reads_source else features.matrix()
        probabilities = np.zeros((len(features), self.n_classes))
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.classes] = self.estimator.predict_proba(inputs)
        else:
            margins = self.estimator.decision_function(inputs)
            margins = margins if margins.ndim == 2 else np.column_stack([-margins, margins])
            probabilities[:, self.classes] = np.exp(log_softmax(margins))
        return log_softmax(np.log(probabilities + _FLOOR / self.n_classes))


@dataclass(frozen=True, eq=False)
class UsersEstimator:
    name: str
    estimator: Any
    classes: np.ndarray

    def __call__(self, problem: Problem) -> Candidate:
        models = [self._fit(problem, fold) for fold in range(len(problem.folds))]
        mean = Pool(list(models), np.full(len(models), 1 / len(models)), np.zeros(problem.n_classes))
        out_of_fold = problem.out_of_fold(models)
        return Candidate(self.name, f"user's {self.name}", "its own", mean, out_of_fold, predicts_noisy_labels=True)

    def _fit(self, problem: Problem, fold: int) -> UsersModel:
        rows, estimator = problem.training_rows(fold), clone(self.estimator)
        settings = estimator.get_params()
        unseeded = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
        estimator.set_params(**dict.fromkeys(unseeded, problem.seed))
        has_pipeline = any(isinstance(part, Pipeline) for part in (estimator, *settings.values()))
        reads_source = has_pipeline or _is_numeric(problem.features.source)
        features, weights = problem.features[rows], problem.weights[rows]
        classes, labels = np.unique(problem.labels[rows], return_inverse=True)  # XGBoost allows no gap among them
        names = self.classes[classes].tolist()
        for option, value in settings.items():
            if option.endswith("class_weight") and isinstance(value, Mapping):
                estimator.set_params(**{option: {code: value.get(name, 1.0) for code, name in enumerate(names)}})
        weighted = np.ptp(weights) > 0 and has_fit_parameter(estimator, "sample_weight")
        try:
            inputs = features.source if reads_source else features.matrix()
            estimator.fit(inputs, labels, **({"sample_weight": weights} if weighted else {}))
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"The estimator {self.name} could not be fitted: {error}") from error
        return UsersModel(estimator, classes, problem.n_classes, reads_source)


def users_learners(estimators: Any, classes: np.ndarray) -> list[UsersEstimator]:
    """From an estimator, or a list of them or of (name, estimator) pairs."""
    entries = estimators if isinstance(estimators, list | tuple) else [] if estimators is None else [estimators]
    learners = []
    for entry in entries:
        name, estimator = entry if isinstance(entry, tuple) and len(entry) == 2 else (None, entry)
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scores and hasattr(estimator, "get_params")):
            raise InputError(
                "estimators must be instances of scikit-learn classifiers with predict_proba or decision_function, "
                f"got {estimator!r}"
            )
        last_step = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        learners.append(UsersEstimator(str(name or type(last_step).__name__), estimator, classes))
    return learners


def _is_numeric(source: Any) -> bool:
    """Whether a bare classifier can read it: numbers, with no gaps."""
    if sparse.issparse(source):
        return True
    frame = pd.DataFrame(source, copy=False)
    return all(dtype.kind in "biuf" for dtype in frame.dtypes) and not frame.isna().any(axis=None)
