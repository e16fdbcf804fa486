"""Choose a learning rate without trying them all."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")


def hill_climb(rates: Sequence[float], train: Callable[[float], Result], score: Callable[[Result], float]) -> Result:
    """Climb from the middle of the sorted `rates`, until neither neighbour scores higher."""
    trained = cache(lambda step: train(rates[step]))
    here = len(rates) // 2
    while True:
        near = [step for step in (here, here - 1, here + 1) if 0 <= step < len(rates)]
        best = max(near, key=lambda step: score(trained(step)))
        if best == here:
            return trained(here)
        here = best
