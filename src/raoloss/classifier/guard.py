"""Right answers must not make a model worse, but training again changes some of its predictions by chance."""

from collections.abc import Callable

import numpy as np

_TOLERATED_LOSS = 0.01  # of accuracy, or of F1
_SHARES = 1.0, 0.5, 0.25  # a shorter step changes fewer predictions, so it risks less


def safe_share(gains: Callable[[float], np.ndarray], size: float) -> float:
    """How far to go from the first model to the retrained one, without what may well be a loss.

    `gains(share)` has the expected gain, from −1 to 1, of each out-of-fold prediction that such a step changes. Their
    sum over `size` is the change in the score.
    """
    for share in _SHARES:
        changes = gains(share)
        if changes.sum() - 2 * len(changes) ** 0.5 >= -_TOLERATED_LOSS * size:
            return share
    return 0.0
