"""Which labels are wrong, worked out on arrays: scores → evidence → with a reviewer's answers, the audit."""

import lazy_loader

# `raoloss predict` needs `model` alone, and scikit-learn would take longer to import than all the rest of its work.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
