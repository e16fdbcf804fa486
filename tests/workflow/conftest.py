from dataclasses import replace

import pytest

from raoloss.classifier import RobustClassifier
from raoloss.classifier.fitting import fit_model

_trained = {}


@pytest.fixture(autouse=True)
def _few_reasons(monkeypatch):
    """These tests write hundreds of sheets, and the reasons are the slowest part of a small one."""
    monkeypatch.setattr("raoloss.workflow.writing.results._EXPLAINED_ROWS", 40)


@pytest.fixture
def quick_training(monkeypatch):
    """`fit` trains once for each shape of table and set of classes. A model's `random_state` tells the runs apart."""

    def fit(model, features, labels, given, *others, **options):
        key = (len(features), *sorted(features), *sorted(map(str, given.classes)))
        if key not in _trained:
            quick = RobustClassifier(**model.get_params() | {"loss": "mse"})
            _trained[key] = fit_model(quick, features, labels, given, *others, **options)
        fitted = _trained[key]
        return replace(fitted, model=replace(fitted.model, parameters={"random_state": model.random_state}))

    monkeypatch.setattr("raoloss.classifier.fitting.fit_model", fit)
