"""Where the wrong labels are, what speaks against one label, and what else is wrong with the rows."""

from raoloss.insight.explainer import Explainer, error_slices
from raoloss.insight.issues import find_issues

__all__ = ["Explainer", "error_slices", "find_issues"]
