"""The review page and its server, for a run's folder (`raoloss review`) or a review in memory (`Review.show`)."""
