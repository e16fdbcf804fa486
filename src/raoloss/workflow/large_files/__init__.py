"""Files that are too large to hold: a sample is fitted, and the rest are judged in chunks."""
