"""Every loss as a function."""

from raoloss.losses.functions import (
    brier_loss,
    cross_entropy_loss,
    fisher_rao_loss,
    hellinger_loss,
    mae_loss,
    q_cross_entropy_loss,
)

__all__ = [
    "brier_loss",
    "cross_entropy_loss",
    "fisher_rao_loss",
    "hellinger_loss",
    "mae_loss",
    "q_cross_entropy_loss",
]
