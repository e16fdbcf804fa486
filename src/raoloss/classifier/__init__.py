"""`RobustClassifier`: folds, selection, noise correction and the model file."""

from raoloss.classifier.estimator import RobustClassifier, load

__all__ = ["RobustClassifier", "load"]
