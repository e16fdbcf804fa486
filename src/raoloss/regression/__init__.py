"""Numeric targets: `RobustRegressor`, its audit, and what a review learns about numbers."""
