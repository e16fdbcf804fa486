"""`RobustClassifier`: folds, selection, noise correction and the model file."""

import lazy_loader

# `raoloss predict` needs `model` alone, and scikit-learn would take longer to import than all the rest of its work.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
