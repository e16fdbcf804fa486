"""Generated tables and texts, with their true labels."""

import numpy as np
import pandas as pd


def correlated(rng, n_rows):
    """Classes in three dimensions, of which every column is a mixture, as with measurements of one shape."""
    n_classes = rng.integers(4, 8)
    true = rng.choice(n_classes, n_rows, p=rng.dirichlet(np.full(n_classes, 6)))
    hidden = 2.5 * rng.standard_normal((n_classes, 3))[true] + rng.standard_normal((n_rows, 3))
    return _frame(hidden @ rng.standard_normal((3, 14)) + 0.3 * rng.standard_normal((n_rows, 14))), true


def independent(rng, n_rows):
    """Each column adds its own evidence, and some add none."""
    n_classes = rng.integers(2, 6)
    true, weights = rng.integers(n_classes, size=n_rows), np.linspace(0, 1.6, 12)
    return _frame((weights * rng.standard_normal((n_classes, 12)))[true] + rng.standard_normal((n_rows, 12))), true


def survey(rng, n_rows):
    """Whole numbers and uneven categories. The label is an outcome of chance, so no model is sure of it."""
    X = pd.DataFrame(
        {"age": 18 + rng.gamma(3, 7, n_rows).astype(int), "income": rng.lognormal(10, 0.5, n_rows).round()}
    )
    X["hours"] = np.where(rng.random(n_rows) < 0.5, 40, rng.integers(5, 70, n_rows))
    odds = 0.08 * (X["age"] - 40) + 2 * (np.log(X["income"]) - 10) - 1.5
    for name in ("job", "region", "school", "home", "family", "plan"):
        size = rng.integers(2, 12)
        codes = rng.choice(size, n_rows, p=rng.dirichlet(np.full(size, 0.5)))
        X[name], odds = [f"{name} {code}" for code in codes], odds + rng.normal(0, 1.2, size)[codes]
    return X, (odds - odds.mean() + rng.logistic(-1.5, 0.7, n_rows) > 0).to_numpy(int)


def topics(rng, n_rows):
    """Bags of words, a third of which are drawn by their class."""
    syllables = ["ka", "lo", "mi", "ren", "tu", "sa", "ve", "don", "pi", "gu", "ne", "bar"]
    words = np.array([a + b + c for a in syllables for b in syllables for c in syllables])
    common, true = 1 / np.arange(5, len(words) + 5), rng.integers(4, size=n_rows)
    shares = [2 * common / common.sum() + rng.permutation(common) / common.sum() for _ in range(4)]
    texts = [" ".join(rng.choice(words, rng.integers(10, 30), p=shares[one] / 3)) for one in true]
    return pd.DataFrame({"text": texts}), true


def _frame(numbers):
    return pd.DataFrame(numbers.round(3)).add_prefix("x")


FAMILIES = {make.__name__: make for make in (correlated, independent, survey, topics)}
