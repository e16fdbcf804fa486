"""RobustClassifier as a scikit-learn citizen."""

import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from raoloss import RobustClassifier
from raoloss.classifier.learners import forest
from raoloss.classifier.learners.designs import Designs

WEIGHTS = "Folds and batches are drawn by row, so a row of weight 2 is not the same as two rows."
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
}


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    """These checks fit about two hundred times, and are about the interface rather than the last point of accuracy."""
    monkeypatch.setattr(Designs, "_steps", 24)
    monkeypatch.setattr(forest, "_TREES_PER_FOLD", 2)


@parametrize_with_checks([RobustClassifier(cv=2)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_grid_search():
    X, y = make_blobs(120, centers=3, random_state=1)
    grid = {"robustclassifier__loss": ["auto", "hellinger"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), RobustClassifier()), grid, cv=2, error_score="raise").fit(
        X, y
    )
    assert search.cv_results_["mean_test_score"].min() > 0.9
