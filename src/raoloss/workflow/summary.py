"""What a fit found, as the plain data of `summary.json`."""

from typing import Any

import numpy as np

from raoloss.classifier import RobustClassifier
from raoloss.noise.estimation import wilson_interval
from raoloss.workflow.inputs import TrainingData
from raoloss.workflow.review import Review


def summarise(data: TrainingData, review: Review, model: RobustClassifier) -> dict[str, Any]:
    audit = model.audit_
    schema = model.schema_
    assert schema is not None, "only a model of a sparse matrix has no schema"
    uses = {column.name: (column.kind, column.reason) for column in schema.columns}
    uses |= dict.fromkeys(data.copies, ("ignored", "a copy of the label"))
    return {
        "data": data.name,
        "label": data.label,
        "rows": len(data.others),
        "unlabelled": int(review.labels.isna().sum()),
        "classes": list(data.labels.classes.values()),
        "noise_rate": float(audit.noise_rate),
        "noise_rate_interval": [float(end) for end in audit.noise_rate_interval],
        "flagged": int(np.sum(audit.flagged)),
        "verified": int(review.verified.sum()),
        "corrected": int(review.changed.sum()),
        "spot_check": _spot_check(review),
        "columns": [{"name": name, "use": uses[name][0], "reason": uses[name][1]} for name in data.others],
    }


def _spot_check(review: Review) -> dict[str, Any]:
    checked = review.sample & review.verified
    counts = {
        "rows": int(review.sample.sum()),
        "checked": int(checked.sum()),
        "wrong": int(review.changed[checked].sum()),
    }
    if not review.sample_is_done:
        return {**counts, "noise_rate": None, "noise_rate_interval": None}
    rate = counts["wrong"] / counts["checked"]
    return {**counts, "noise_rate": rate, "noise_rate_interval": list(wilson_interval(rate, counts["checked"]))}


def spot_check_notes(summary: dict[str, Any]) -> list[str]:
    """A sentence on the random sample, once reviewing has begun."""
    spot = summary["spot_check"]
    if not (summary["verified"] and spot["rows"]):
        return []
    if spot["noise_rate"] is None:
        return [f"Spot check: {spot['checked']} of {spot['rows']} rows done. The rest would give an unbiased rate."]
    low, high = spot["noise_rate_interval"]
    return [
        f"Spot check: {spot['wrong']} of {spot['checked']} random rows had a wrong label, so "
        f"{spot['noise_rate']:.1%} of the file's labels were wrong (95% interval: {low:.1%} to {high:.1%})."
    ]
