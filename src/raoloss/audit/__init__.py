"""Which labels are wrong, worked out on arrays: scores → evidence → with a reviewer's answers, the audit."""

from raoloss.audit.probabilities import audit_labels
from raoloss.audit.result import LabelAudit

__all__ = ["LabelAudit", "audit_labels"]
