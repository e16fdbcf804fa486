from .probabilities import audit_labels
from .result import LabelAudit

__all__ = ["LabelAudit", "audit_labels"]
