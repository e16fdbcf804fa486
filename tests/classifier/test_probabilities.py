"""Probabilities must be safe whether labels are noisy or outcomes of chance, and answers must decide which."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from raoloss import Review, RobustClassifier
from raoloss.noise import corrupt

X = pd.DataFrame({"plan": list("abc") * 400, "age": np.random.default_rng(0).integers(18, 80, 1200)})
IS_A = (X["plan"] == "a").to_numpy()


def refitted(model, y, true):
    review = Review(model.audit_, X)
    for _ in range(3):
        review.answer(rows := review.next(30), true[rows])
    return model.fit(X, y, review=review)


@pytest.mark.parametrize("chances", [(0.65, 0.15), (0.6, 0.03)])
def test_outcomes_of_chance_keep_their_chances_before_and_after_answers(chances):
    y = np.random.default_rng(1).random(len(X)) < np.where(IS_A, *chances)
    model, seen = RobustClassifier(loss="cross-entropy").fit(X, y), [y[IS_A].mean(), y[~IS_A].mean()]
    for said in (model.predict_proba(X), refitted(model, y, y).predict_proba(X)):
        assert [said[IS_A, 1].mean(), said[~IS_A, 1].mean()] == pytest.approx(seen, abs=0.03)
    assert not model.audit_.flagged.any()


def test_corrections_make_the_probabilities_sure_of_certain_labels():
    y = corrupt(IS_A, 0.2, seed=1)
    model = RobustClassifier(loss="cross-entropy").fit(X, y)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(0.8, abs=0.04)
    assert log_loss(IS_A, refitted(model, y, IS_A).predict_proba(X)) < 0.05


def test_the_likeliest_class_is_the_true_one_where_the_labels_lean_to_another():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 1))
    true = x[:, 0] + 0.4 * rng.normal(size=3000) > 0
    model = RobustClassifier(loss="cross-entropy").fit(x, true | (rng.random(3000) < 0.4))
    assert model.predict(x).mean() == pytest.approx(0.5, abs=0.06)
    np.testing.assert_allclose(model.predict_proba(x).sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(2))
def test_right_answers_do_not_spoil_a_weak_model_of_good_labels(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(2, size=4000)
    texts = [" ".join(f"w{word}" for word in rng.integers(1500, size=12) + 120 * label) for label in true]
    y, rows = corrupt(true[:1200], 0.05, seed=seed), texts[:1200]
    model = RobustClassifier().fit(rows, y)
    before, review = model.score(texts[1200:], true[1200:]), Review(model.audit_, rows)
    for _ in range(5):
        review.answer(asked := review.next(40), true[asked])
    assert model.fit(rows, y, review=review).score(texts[1200:], true[1200:]) > before - 0.01


def test_a_model_stays_where_answers_would_only_reshuffle_its_guesses():
    rng = np.random.default_rng(0)
    true = rng.integers(5, size=300)
    rows = rng.normal(size=(300, 40)) + 0.5 * np.eye(5, 40)[true]
    y = corrupt(true, 0.1, seed=0)
    model = RobustClassifier(loss="cross-entropy").fit(rows, y)
    before, review = model.predict(rows), Review(model.audit_, rows)
    review.answer(asked := review.next(30), true[asked])
    np.testing.assert_array_equal(model.fit(rows, y, review=review).predict(rows), before)
