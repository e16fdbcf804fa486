"""Right answers must not make a model worse, but training again changes some of its predictions by chance."""

import numpy as np

_TOLERATED_LOSS = 0.01  # of accuracy, or of F1


def may_be_worse(gains: np.ndarray, size: float) -> bool:
    """Whether a retraining changes so many predictions, for so little gain, that it may well lower the score.

    `gains` has the expected gain of each out-of-fold prediction that changes. Their sum over `size` is the score's.
    """
    return bool(gains.sum() - 2 * len(gains) ** 0.5 < -_TOLERATED_LOSS * size)
