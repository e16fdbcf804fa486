from .estimator import RobustClassifier, load

__all__ = ["RobustClassifier", "load"]
