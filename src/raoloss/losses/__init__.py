"""Losses. A `Kernel` holds one loss's mathematics; `apply_loss` gives every kernel cross entropy's interface."""
