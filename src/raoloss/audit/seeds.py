"""Random numbers for an audit's own use."""

import numpy as np


def own_rng(seed: int = 0) -> np.random.Generator:
    """Not `default_rng(seed)`'s stream. A user may have drawn the wrong labels with that very one."""
    return np.random.default_rng([seed, 0x72616F])
