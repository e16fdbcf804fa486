"""Losses. A `Kernel` holds one loss's mathematics; `apply_loss` gives every kernel cross entropy's interface."""

# Forward correction takes its inner loss by name, so it builds on the registry and enters itself there.
from raoloss.losses import forward  # noqa: F401
