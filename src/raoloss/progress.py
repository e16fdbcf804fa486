"""How long jobs report progress. The library prints nothing itself; the command draws the bars."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage's name and the share of that stage that is done, from 0 to 1."""


def silent(stage: str, done: float) -> None:
    """Report to nobody."""
