import numpy as np
import pandas as pd
import pytest

from raoloss import RobustClassifier, noise

SPECIES = np.array(["01", "NA", "heron"], dtype=object)


def birds(rows, seed):
    """A mixed table with gaps, whose every column says something about the species."""
    rng = np.random.default_rng(seed)
    species = rng.integers(3, size=rows)
    calls = np.array(["a loud harsh croak", "a thin high whistle", "a soft low coo"])
    frame = pd.DataFrame(
        {
            "wing": np.where(rng.random(rows) < 0.1, np.nan, 3 * species + rng.standard_normal(rows)),
            "habitat": np.array(["marsh", "wood", "coast", None])[np.where(rng.random(rows) < 0.6, species, 3)],
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=rows), "D"),
            "note": [
                f"heard {calls[kind]} at post {rng.integers(50)}" for kind in noise.corrupt(species, 0.2, seed=rng)
            ],
        },
        index=np.arange(rows)[::-1] * 10,
    )
    return frame, SPECIES[species]


@pytest.fixture(scope="session")
def survey():
    """Training rows with 30% wrong labels, one empty label and a class of two rows; and a model of them."""
    frame, true = birds(400, seed=0)
    given = noise.corrupt(true, 0.3, "pair", seed=0)
    true[1:3] = given[1:3] = "dodo"
    given[0] = None
    return frame, true, given, RobustClassifier().fit(frame, given)
