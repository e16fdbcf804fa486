"""0.3 followed renamed classes, so its logs may call a class by a name that the data no longer has."""

from dataclasses import replace
from pathlib import Path

from raoloss.review.evidence_file import read_settings
from raoloss.tables import Labels


def with_former_names(labels: Labels, _: object, evidence_file: Path) -> Labels:
    """`labels`, able to find a class by the names that the folder's last run knew for it."""
    former = read_settings(evidence_file).get("former_names", {})
    return replace(labels, former_names={old: name for old, name in former.items() if name in labels.classes})
