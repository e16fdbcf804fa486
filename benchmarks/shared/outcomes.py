"""Generated tables, each with every row's chance of each class. The generator also picks their strengths."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def subscriptions(rng, n):
    """One value of one category raises the chance."""
    X = pd.DataFrame({"plan": rng.choice(list("wxyz"), n), "shop": rng.choice(list("ABCDE"), n)})
    chance = np.where(X["plan"] == "w", rng.uniform(0.6, 0.8), rng.uniform(0.05, 0.3))
    return X.assign(years=rng.integers(30, size=n)), np.column_stack([1 - chance, chance])


def loans(rng, n):
    """The chance rises smoothly with two of six numbers, and one class is the rarer."""
    X = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("x")
    chance = expit(rng.uniform(0.7, 1.5) * (X["x0"] + 0.5 * X["x1"] - rng.uniform(0.3, 1)))
    return X, np.column_stack([1 - chance, chance])


def doses(rng, n):
    """The chance jumps at a threshold."""
    X = pd.DataFrame({"dose": rng.integers(12, size=n), "weight": rng.lognormal(4, 0.3, n)})
    chance = np.where(X["dose"] > rng.integers(3, 8), rng.uniform(0.6, 0.9), rng.uniform(0.1, 0.4))
    return X, np.column_stack([1 - chance, chance])


def purchases(rng, n):
    """Each of eight districts favours one of four products."""
    district = rng.integers(8, size=n)
    logits = rng.uniform(1, 2.5) * np.eye(4)[district % 4] + 0.2 * rng.normal(size=(8, 4))[district]
    X = pd.DataFrame({"district": np.array(list("abcdefgh"))[district], "income": rng.lognormal(size=n)})
    return X, softmax(logits, axis=1)


OUTCOMES = {table.__name__: table for table in (subscriptions, loans, doses, purchases)}
