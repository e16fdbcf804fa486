"""RobustRegressor on planted errors, and as a scikit-learn citizen."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import raoloss
from raoloss import InputError, Review, RobustRegressor
from raoloss.audit.findings import Grouping
from raoloss.regression import learners
from raoloss.regression.target import Numbers


@pytest.fixture(autouse=True, scope="module")
def brief_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learners, "_MOST_STEPS", 8)
        patch.setattr(learners, "_MOST_TREES", 4)
        yield


def table(n_rows, seed, noise=1.0, width=3):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, width)), rng.permutation(n_rows) + 1000).add_prefix("x")
    y = (8 * X["x0"] - 5 * X["x1"]).to_numpy() + rng.normal(60, noise, n_rows)
    return X.assign(site=rng.choice(list("abcd"), n_rows)), y


@pytest.fixture(scope="module")
def spoilt():
    X, true = table(600, 0)
    y = true.copy()
    y[:10], y[10:20], y[20:30], y[30:35], y[35] = 10 * y[:10], 2.20462 * y[10:20], -999, np.nan, 1e15
    return X, true, y, RobustRegressor().fit(X, y)


def test_gross_errors_are_flagged_mended_and_not_learnt(spoilt):
    X, true, y, model = spoilt
    audit = model.audit_
    assert f1_score((y != true) & ~np.isnan(y), audit.flagged) > 0.95
    np.testing.assert_allclose(audit.suggested_label[:20], true[:20], atol=0.02)
    np.testing.assert_allclose(audit.suggested_label[20:36], true[20:36], atol=3.5)
    assert np.isnan(audit.error_probability[30:35]).all()
    assert audit.to_frame().index.equals(X.index)
    assert 0.8 < audit.figures["tolerance"] < 1.3
    assert model.score(*table(500, 1, noise=0)) > 0.998


def test_the_model_file_predicts_alike_without_torch(spoilt, tmp_path):
    X, *_, model = spoilt
    model.save(tmp_path / "model")
    loaded = raoloss.load(tmp_path / "model")
    assert isinstance(loaded, RobustRegressor)
    np.testing.assert_array_equal(loaded.predict(X[X.columns[::-1]]), model.predict(X))
    script = "import raoloss, sys; print(raoloss.load('model').predict([[0, 0, 0, 'a']])[0], 'torch' in sys.modules)"
    value, has_torch = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert (round(float(value)), has_torch) == (60, "False")


def test_right_answers_do_not_make_the_model_worse(spoilt):
    X, true, y, model = spoilt
    review = Review(model.audit_, X)
    review.answer(rows := review.next(20), true[rows])  # some gross errors are left
    again = RobustRegressor().fit(X, y, review=review)
    assert again.audit_.verified.sum() == 20
    assert again.score(*table(500, 1, noise=0)) > 0.998


def test_answers_teach_that_one_site_uses_another_unit():
    X, true = table(600, 2, width=25)
    y = np.where(X["site"] == "a", 2.2 * true, true)
    model, test = RobustRegressor().fit(X, y), table(500, 3, noise=0, width=25)
    assert model.score(*test) < 0
    review = Review(model.audit_, X)
    for _ in range(12):
        review.answer(rows := review.next(10), true[rows])
    audit = review.audit
    assert f1_score((y != true) & ~audit.verified, audit.flagged) > 0.95
    assert np.median(np.abs(audit.suggested_label - true)[audit.flagged]) < 1
    assert model.fit(X, y, review=review).score(*test) > 0.99


def test_skewed_values_are_judged_by_their_ratio():
    X, linear = table(600, 4)
    y = np.exp(linear / 8)
    smallest = np.argsort(y)[60:70]
    y[smallest] *= 10  # still ordinary among all the values
    audit = RobustRegressor(tolerance=10).fit(X, y).audit_
    assert audit.flagged[smallest].all()
    assert audit.flagged.sum() <= 13


def test_a_few_gross_errors_that_lie_close_together_are_not_learnt(monkeypatch):
    monkeypatch.setattr(learners, "_MOST_TREES", 100)
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(1.5, 0.1, (3, 2)), rng.normal(size=(300, 2))]
    y = 100 + 8 * np.sin(2 * X[:, 0]) + 5 * np.abs(X[:, 1]) + rng.normal(size=len(X))
    model = RobustRegressor().fit(X, np.r_[y[:3] / 10, y[3:]])
    assert model.audit_.flagged[:3].all()
    assert model.score(X, y) > 0.9


@pytest.mark.filterwarnings("ignore:Column .* decides the label")
def test_the_rows_beside_a_step_are_no_errors(monkeypatch):
    monkeypatch.setattr(learners, "_MOST_TREES", 60)
    X = np.random.default_rng(0).normal(size=(600, 2))
    for y in 10.0 * (X[:, 0] > 0), 10 * (X[:, 0] > 0) + X[:, 1] / 3:
        assert RobustRegressor(cv=3).fit(X, y).audit_.flagged.mean() <= 0.01


def test_the_range_of_a_new_row_follows_its_spread(tmp_path):
    X, y = table(3000, 5, noise=0)
    is_wide = (X["site"] == "a").to_numpy()
    y = y + np.random.default_rng(0).normal(0, np.where(is_wide, 4, 1))
    RobustRegressor(cv=2).fit(X[:1000], y[:1000]).save(tmp_path / "model")
    low, high = (model := raoloss.load(tmp_path / "model")).predict_range(X[1000:]).T
    holds, is_wide = (low <= y[1000:]) & (y[1000:] <= high), is_wide[1000:]
    assert 0.92 < holds.mean() < 0.98
    assert holds[is_wide].mean() > 0.88
    assert np.median((high - low)[is_wide]) > 2.5 * np.median((high - low)[~is_wide])
    # As `raoloss evaluate` judges them: a miss of 8 is gross only where the spread is small.
    predictions = np.c_[model.predict(X[1000:]), low, high]
    given = np.where(is_off := np.arange(2000) < 60, predictions[:, 0] + np.resize([8, -8], 2000), y[1000:])
    flagged = Numbers().weigh(given, predictions, Grouping.none(2000)).findings().flagged
    assert flagged[is_off & ~is_wide].mean() > 0.7 > 0.2 > flagged[is_off & is_wide].mean()


def test_text_is_read():
    rng = np.random.default_rng(0)
    worth = {"awful": -2, "poor": -1, "table": 0, "chair": 0, "nice": 1, "superb": 2}
    words = rng.choice(list(worth), (300, 6))
    texts, y = [" ".join(row) for row in words], np.vectorize(worth.get)(words).sum(axis=1) + rng.normal(0, 0.3, 300)
    assert RobustRegressor().fit(texts[:200], y[:200]).score(texts[200:], y[200:]) > 0.8


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, -np.inf, 4], r"infinity in row c \('-inf'\)"),
        (["1", "soon", None, "4 or 5"], r"no number in row b \('soon'\), d \('4 or 5'\)"),
        ([3, 3, None, 3], "is 3 in all 3 rows"),
        ([None] * 4, "no number to learn from"),
    ],
)
def test_a_bad_target_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        RobustRegressor().fit(np.eye(4), pd.Series(values, list("abcd")))


@pytest.mark.filterwarnings("ignore:Column .* decides the label")
@parametrize_with_checks([RobustRegressor(cv=2)])
def test_estimator_checks(estimator, check):
    check(estimator)
