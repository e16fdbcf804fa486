"""What a run found, as the plain data of `summary.json`."""

from typing import Any

import numpy as np

from raoloss.audit import LabelAudit
from raoloss.features.schema import Schema
from raoloss.report.verdict import verdict
from raoloss.report.votes import annotators_verdict
from raoloss.workflow.answers import GatheredAnswers
from raoloss.workflow.outputs import json_number
from raoloss.workflow.reading.data import LabelledData


def summarise(
    data: LabelledData, answers: GatheredAnswers, audit: LabelAudit, spot_check: np.ndarray
) -> dict[str, Any]:
    """The keys that every kind of run has. The last two are defaults, for a run with a model to replace."""
    history, numbers = answers.history, data.records.row_numbers
    changed = audit.changed | (audit.verified & (data.labels.replaced_texts(history.originals) == ""))
    return {
        "verdict": verdict(audit),
        "flagged": int(audit.flagged.sum()),
        "measured": audit.measured,
        "checks_to_measure": audit.checks_to_measure,
        "predictable": audit.predictable,
        "data": data.table.name,
        "label": data.label,
        "rows": data.records.n_rows,
        "unlabelled": int(np.isnan(audit.error_probability).sum()),
        "target": data.labels.kind,
        "about_labels": data.labels.description,
        "figures": audit.figures,
        "classes": [data.labels.value_of(name) for name in history.classes],
        "noise_rate": json_number(audit.noise_rate),
        "noise_rate_interval": list(audit.noise_rate_interval),
        "original_noise_rate": json_number(audit.original_noise_rate),
        "original_noise_rate_interval": list(map(json_number, audit.original_noise_rate_interval)),
        "conflicting_copies": [numbers[rows].tolist() for rows in audit.conflicts],
        "verified": int(audit.verified.sum()),
        "corrected": int(changed.sum()),
        "cannot_tell": len(history.answers) - len(history.told) - len(history.disputed) - len(history.set_aside),
        "unused_answers": len(answers.unmatched),
        "unmatched": [one._asdict() for one in answers.unmatched],
        "disagreements": [{"row": int(numbers[row]), "answers": said} for row, said in history.disagreements.items()],
        "set_aside": numbers[list(history.set_aside)].tolist(),
        "reviewers": history.reviewers,
        "reviewer_agreement": history.team.agreement,
        "spot_check": _spot_check(audit, spot_check, changed),
        "test_rows": 0,
        "test_accuracy": None,
    } | _annotators(audit)


def _annotators(audit: LabelAudit) -> dict[str, Any]:
    if audit.annotators is None:
        return {}
    table = audit.annotators.reset_index()
    table["confusions"] = [[confusion._asdict() for confusion in some] for some in table["confusions"]]
    return {"annotators": table.to_dict("records"), "about_annotators": annotators_verdict(audit)}


def column_uses(data: LabelledData, schema: Schema | None, encoders: dict[str, str]) -> list[dict[str, str]]:
    uses = {column.name: (column.kind, column.reason) for column in schema.columns} if schema else {}
    uses |= {name: (uses[name][0], f"{uses[name][1]}, through {encoder}") for name, encoder in encoders.items()}
    named = ((name, *uses.get(name, ("ignored", "only shown"))) for name in data.others)
    return [{"name": name, "use": use, "reason": reason} for name, use, reason in named]


def _spot_check(audit: LabelAudit, marked: np.ndarray, changed: np.ndarray) -> dict[str, Any]:
    sample = audit.answers.sample
    return {
        "rows": int(marked.sum()),
        "checked": int(audit.verified[sample].sum()),
        "wrong": int(changed[sample].sum()),
        "noise_rate": json_number(audit.original_noise_rate),
        "noise_rate_interval": list(map(json_number, audit.original_noise_rate_interval)) if audit.measured else None,
    }
