"""Label noise: add it on purpose, or estimate it and find the wrong labels."""

from raoloss.noise.audit import LabelAudit, audit_labels
from raoloss.noise.corruption import corrupt, pair_transition, uniform_transition

__all__ = ["LabelAudit", "audit_labels", "corrupt", "pair_transition", "uniform_transition"]
