"""Classes that were renamed in the data since the last run. Old answers must follow, and not bring a name back."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from raoloss.cells.names import name_key
from raoloss.review.evidence_file import read_parts, read_settings
from raoloss.tables import Labels
from raoloss.tables.records import Records

_LEAST_SHARE = 0.8  # of a class's rows, which must now have one other label
_ROWS_TO_SHOW_A_MERGER = 10  # fewer may just have been corrected


def with_former_names(labels: Labels, records: Records, evidence_file: Path) -> Labels:
    """`labels`, able to find a class by any name that it had in the runs that led to `evidence_file`."""
    settings = read_settings(evidence_file)
    if not settings or name_key(settings["job"]["columns"]["label"]) != name_key(labels.values.name):
        return labels
    renamed = _renamed_since(evidence_file, labels, records)
    earlier = {old: renamed.get(name, name) for old, name in settings.get("former_names", {}).items()}
    former = {old: labels.find(name) for old, name in (earlier | renamed).items() if not labels.find(old)}
    return replace(labels, former_names={old: name for old, name in former.items() if name})


def _renamed_since(evidence_file: Path, labels: Labels, records: Records) -> dict[str, str]:
    """Each of the run's classes that no row has any more, and the label that its rows have now."""
    plain, arrays = read_parts(evidence_file, "keys", "labels")
    now = pd.Series(labels.texts, records.keys)
    now = now[~now.index.duplicated()].reindex(arrays["keys"]).to_numpy()
    renamed = {}
    for code, old in enumerate(plain["classes"]):
        if labels.find(old):
            continue
        counts = pd.Series(now[arrays["labels"] == code]).value_counts()
        if len(counts) and _shows_renaming(counts, plain["classes"]):
            renamed[old] = counts.index[0]
    return renamed


def _shows_renaming(counts: pd.Series, old_classes: list[str]) -> bool:
    """`counts` has the labels that the rows of one class have now, the commonest first."""
    if counts.index[0] in old_classes:
        return bool(counts.iloc[0] >= max(_LEAST_SHARE * counts.sum(), _ROWS_TO_SHOW_A_MERGER))
    # Rows that are in other classes by now were corrected, and say nothing against a new name.
    return bool(counts.iloc[0] >= _LEAST_SHARE * counts.drop(old_classes, errors="ignore").sum())
