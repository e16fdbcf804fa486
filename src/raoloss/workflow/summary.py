"""What a fit found, as the plain data of `summary.json`."""

from typing import Any

import numpy as np

from raoloss.audit import LabelAudit
from raoloss.classifier import RobustClassifier
from raoloss.report.verdict import verdict
from raoloss.workflow.inputs import TrainingData
from raoloss.workflow.review import Review


def summarise(data: TrainingData, review: Review, model: RobustClassifier) -> dict[str, Any]:
    audit = model.audit_
    schema = model.schema_
    assert schema is not None, "only a model of a sparse matrix has no schema"
    uses = {column.name: (column.kind, column.reason) for column in schema.columns}
    uses |= {name: ("ignored", reason) for name, reason in data.left_out.items()}
    return {
        "verdict": verdict(audit),
        "flagged": int(np.sum(audit.flagged)),
        "measured": audit.measured,
        "checks_to_measure": audit.checks_to_measure,
        "predictable": audit.predictable,
        "data": data.name,
        "label": data.label,
        "rows": len(data.others),
        "unlabelled": int(review.labels.isna().sum()),
        "classes": list(data.labels.classes.values()),
        "noise_rate": float(audit.noise_rate),
        "noise_rate_interval": [float(end) for end in audit.noise_rate_interval],
        "grouped_by": model.grouped_by_,
        "conflicting_copies": [(rows + 1).tolist() for rows in audit.conflicts],
        "verified": int(review.verified.sum()),
        "corrected": int(review.changed.sum()),
        "spot_check": _spot_check(review, audit, data.labels.values.notna().to_numpy()),
        "columns": [{"name": name, "use": uses[name][0], "reason": uses[name][1]} for name in data.others],
    }


def _spot_check(review: Review, audit: LabelAudit, labelled: np.ndarray) -> dict[str, Any]:
    """The random sample. Its rate is of all the labels as they were first given."""
    checked = review.sample & review.verified
    counts = {
        "rows": int(review.sample.sum()),
        "checked": int(checked.sum()),
        "wrong": int(review.changed[checked].sum()),
    }
    if not audit.measured:
        return {**counts, "noise_rate": None, "noise_rate_interval": None}
    shares = np.array([audit.noise_rate, *audit.noise_rate_interval])
    rate, *interval = (review.changed[labelled].sum() + shares * (labelled & ~review.verified).sum()) / labelled.sum()
    return {**counts, "noise_rate": rate, "noise_rate_interval": interval}
