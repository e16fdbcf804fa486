"""The stages of `RobustClassifier.fit`, from a table and its labels to a model and an audit."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from raoloss.audit.evidence import ClassEvidence, weigh_labels
from raoloss.audit.result import LabelAudit
from raoloss.audit.scores import Scores
from raoloss.checks.screening import ColumnWarning
from raoloss.classifier import inputs
from raoloss.classifier.baseline import Baseline
from raoloss.classifier.crowd import learn_from_votes
from raoloss.classifier.ensemble import Ensemble
from raoloss.classifier.folds import Folds, make_folds
from raoloss.classifier.learners.estimators import users_learners
from raoloss.classifier.learning import fit_calibration, learn, learn_from_posterior
from raoloss.classifier.method import Method
from raoloss.classifier.model import Model
from raoloss.classifier.problem import Problem
from raoloss.classifier.rows import PreparedRows, read_rows
from raoloss.classifier.supervision import Supervision
from raoloss.errors import InputError
from raoloss.labels.annotations import index_of
from raoloss.labels.codes import MISSING, encode
from raoloss.labels.votes import Votes
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress
from raoloss.training.devices import usable_device


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Model
    audit: LabelAudit
    trials: pd.DataFrame
    rows: PreparedRows


def fit_model(
    settings: BaseEstimator,
    X: Any,
    y: Any,
    given: Supervision,
    sample_weight: Any,
    groups: Any,
    progress: Progress,
) -> Fitted:
    """`settings` has the parameters of a `RobustClassifier`. `y` is read for its name and index alone."""
    classes, weights = given.classes, inputs.row_weights(sample_weight, given.labels != MISSING)
    space = settings.label_space.reordered(classes.tolist()) if settings.label_space else _declared_order(y, classes)
    method = Method.of(settings.loss, space, own=users_learners(settings.estimators, classes))
    class_weights, seed = _chosen_class_weights(settings.class_weight, classes), seed_of(settings.random_state)

    rows, folds = rows_and_folds(settings, X, y, given.labels, classes, weights, groups, seed, progress)
    if settings.finetune:
        from raoloss.classifier.learners.fine_tuning import fine_tuners  # transformers takes seconds to import

        method = replace(method, fine_tuners=fine_tuners(rows.features))
    source = rows.reader.in_form_of(X) if method.estimators else None
    features = replace(rows.features, source=source(X)) if source else rows.features
    problem = Problem(features, given.labels, len(classes), weights, folds, seed, settings.n_jobs)

    def weigh(ensemble: Ensemble, labels: np.ndarray, votes: Votes | None = None) -> ClassEvidence:
        return weigh_labels(
            classes,
            Scores.from_probabilities(np.exp(ensemble.out_of_fold()), labels),
            rows.grouping,
            usable=weights > 0,
            features=rows.features.matrix(),
            similarity=method.similarity,
            index=index_of(X, y),
            votes=votes,
        )

    if given.votes is None:
        trained_on = problem.filled_by(given.answers)
        ensemble = learn(trained_on, method, progress)
        evidence = weigh(ensemble, given.labels_before_checking(ensemble.out_of_fold()))
    else:
        trained_on, ensemble, evidence = learn_from_votes(problem, method, given.votes, weigh, progress)
    first_labels = replace(evidence.scores, labels=np.where(given.lost, MISSING, evidence.scores.labels))
    evidence = replace(evidence, scores=first_labels, read_features=rows.reader)
    kernel = evidence.kernel(rows.features.dense, rows.features.sparse) if len(given.answers.rows) else None
    inference = evidence.findings(given.answers, kernel)
    if len(given.answers.rows) or len(problem.unlabelled):
        ensemble = learn_from_posterior(problem, method, ensemble, inference, progress)
    calibration = fit_calibration(trained_on, ensemble, inference)
    baseline = Baseline.of(evidence, lambda some: np.exp(ensemble.out_of_fold(some)))

    if class_weights is None:
        class_weights = 1 / (inference.audit.class_prior + 1 / len(weights))
    target, parameters = evidence.target, plain_parameters(settings)
    model = Model(target, rows.reader, ensemble.predictor, parameters, class_weights, calibration, source, baseline)
    return Fitted(model, inference.audit, ensemble.trials(problem), rows)


def rows_and_folds(
    settings: BaseEstimator,
    X: Any,
    y: Any,
    labels: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    groups: Any,
    seed: int,
    progress: Progress,
) -> tuple[PreparedRows, Folds]:
    """The stages that every kind of target shares. One that has no classes makes some, as `labels` among `classes`.

    They serve to find the columns that give the label away, and to balance the folds.
    """
    usable_device(settings.device)
    for_reading = ("column_types", "decimal", "date_order", "encoder", "device", "n_jobs")
    options = {name: getattr(settings, name) for name in for_reading}
    name = str(getattr(y, "name", None) or "")
    rows = read_rows(X, labels, classes, label_name=name, groups=groups, progress=progress, **options)
    for note in rows.notes:
        warnings.warn(note, ColumnWarning, stacklevel=4)
    return rows, make_folds(settings.cv, inputs.as_table(X), labels, rows.grouping.groups, weights > 0, seed)


def _declared_order(y: Any, classes: np.ndarray) -> LabelSpace | None:
    """That of an ordered Categorical, unless a reviewer has added a class, which has no place in it."""
    dtype = getattr(y, "dtype", None)
    if not (
        isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and pd.Index(classes).isin(dtype.categories).all()
    ):
        return None
    return LabelSpace.from_order(dtype.categories[dtype.categories.isin(classes)].tolist()).reordered(classes.tolist())


def plain_parameters(settings: BaseEstimator) -> dict[str, Any]:
    """Those that a model file can hold."""
    parameters = settings.get_params(deep=False)
    return {name: value for name, value in parameters.items() if isinstance(value, str | int | float | None)}


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    if random_state is None:  # fresh entropy: NumPy's global generator is not ours to advance
        return int(np.random.default_rng().integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def _chosen_class_weights(class_weight: str | Mapping[Any, float] | None, classes: np.ndarray) -> np.ndarray | None:
    """None if they are to be balanced, which needs the true class sizes."""
    if class_weight == "balanced":
        return None
    chosen = class_weight or {}
    if not isinstance(chosen, Mapping) or not all(weight > 0 for weight in chosen.values()):
        raise InputError(f"class_weight must be 'balanced' or map classes to positive weights, got {chosen!r}")
    weights = np.ones(len(classes))
    weights[encode(np.array(list(chosen), dtype=object), classes)[1]] = list(chosen.values())
    return weights
