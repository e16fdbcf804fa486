"""Labels with a slice that is 60% wrong, over a background of random noise."""

import numpy as np
import pandas as pd

from raoloss import noise

BACKGROUND, IN_SLICE, ALONE = 0.05, 0.6, 0.15


def plant(X, true, by, seed):
    """The rows with a `vendor` and a `sent` date, their labels, and a mask of the slice.

    With an even seed the slice's wrong labels are random. With an odd one each class goes to the next, which a model
    can learn. `by` is "category", "range", "word", or "nothing" for random noise alone.
    """
    rng, n_rows = np.random.default_rng([seed, len(by)]), len(true)
    share, own = rng.uniform(0.03, 0.1), X
    vendors = rng.choice(list("ABCDEF"), n_rows, p=[share, *[(1 - share) / 5] * 5])
    X = X.assign(vendor=vendors, sent=pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365, size=n_rows), "D"))
    if by == "nothing":
        return X, noise.corrupt(true, ALONE, seed=seed), np.zeros(n_rows, bool)
    inside = vendors == "A" if by == "category" else {"range": _range, "word": _word}[by](own, share, rng)
    wrong = noise.corrupt(true, IN_SLICE, "pair" if seed % 2 else "uniform", seed + 1000)
    return X, np.where(inside, wrong, noise.corrupt(true, BACKGROUND, seed=seed)), inside


def _range(X, share, rng):
    for name in np.tile(rng.permutation(X.select_dtypes("number").columns), 20):
        start = rng.choice([0, rng.uniform(0, 1 - share), 1 - share])
        inside = X[name].between(*X[name].quantile([start, min(1, start + share)])).to_numpy()
        if 0.03 <= inside.mean() <= 0.1:
            return inside
    raise ValueError("no column has such a range")


def _word(X, share, rng):
    words = X["text"].str.lower().str.findall(r"\w+").map(set)
    shares = words.explode().value_counts().sort_index() / len(X)
    word = rng.choice([word for word in shares.index[shares.between(0.03, 0.1)] if word.isalpha()])
    return words.map(lambda some: word in some).to_numpy()
