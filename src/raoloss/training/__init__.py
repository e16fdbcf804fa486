"""The stacked trainer: many small networks in one pass."""

from raoloss.training.batches import Inputs
from raoloss.training.network import Network
from raoloss.training.trainer import Member, Recipe, StackTrainer

__all__ = ["Inputs", "Member", "Network", "Recipe", "StackTrainer"]
