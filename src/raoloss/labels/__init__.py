"""Label identity: when two labels are one class, how classes are ordered and numbered, and how many there may be."""

MOST_CLASSES = 2_000
"""For a classifier. A label space or a loss has no models to hold, and takes more."""
