"""Add label noise on purpose."""

from raoloss.noise.corruption import corrupt, pair_transition, uniform_transition

__all__ = ["corrupt", "pair_transition", "uniform_transition"]
