"""Every loss as a function."""

from raoloss.labelspace.functions import curved_cross_entropy_loss, curved_fisher_rao_loss, curved_quadratic_loss
from raoloss.losses.binary import binary_loss
from raoloss.losses.forward_corrected import forward_corrected_loss
from raoloss.losses.functions import (
    brier_loss,
    cross_entropy_loss,
    fisher_rao_loss,
    hellinger_loss,
    mae_loss,
    q_cross_entropy_loss,
)
from raoloss.losses.gaussian import gaussian_fisher_rao_loss
from raoloss.losses.generalized_cross_entropy import generalized_cross_entropy_loss
from raoloss.losses.jensen_shannon import jensen_shannon_loss
from raoloss.losses.linear import linear_loss
from raoloss.losses.nce_agce import nce_agce_loss
from raoloss.losses.nce_rce import nce_rce_loss
from raoloss.losses.symmetric_cross_entropy import symmetric_cross_entropy_loss

__all__ = [
    "binary_loss",
    "brier_loss",
    "cross_entropy_loss",
    "curved_cross_entropy_loss",
    "curved_fisher_rao_loss",
    "curved_quadratic_loss",
    "fisher_rao_loss",
    "forward_corrected_loss",
    "gaussian_fisher_rao_loss",
    "generalized_cross_entropy_loss",
    "hellinger_loss",
    "jensen_shannon_loss",
    "linear_loss",
    "mae_loss",
    "nce_agce_loss",
    "nce_rce_loss",
    "q_cross_entropy_loss",
    "symmetric_cross_entropy_loss",
]
