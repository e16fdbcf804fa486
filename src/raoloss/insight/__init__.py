"""Where the wrong labels are, what speaks against one label, and what else is wrong with the rows."""

from raoloss.insight.explainer import Explainer, error_slices

__all__ = ["Explainer", "error_slices"]
