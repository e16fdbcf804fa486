"""Compare the data's labels with those of the folder's last run, so that its answers follow a renamed class."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.review.evidence_file import read_parts
from raoloss.review.log import AnswerLog
from raoloss.tables import Labels
from raoloss.tables.matching import rows_with_cells
from raoloss.tables.recoding import check_not_recoded, new_names, recoded
from raoloss.tables.records import Records
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.tables.sheet import CORRECTED, GIVEN
from raoloss.workflow.outputs import LOG, edited_sheets


def with_former_names(labels: Labels, records: Records, evidence_file: Path) -> Labels:
    """`labels`, able to find a class by any name that it had in the runs that led to `evidence_file`."""
    folder = evidence_file.parent
    try:
        run, arrays = read_parts(evidence_file, "keys", "labels")
    except (InputError, OSError):  # the answers themselves are checked for recoded classes too
        return labels
    if name_key(run["settings"]["job"]["columns"]["label"]) != name_key(labels.values.name):
        return labels
    then = pd.Series(np.array([*run["classes"], ""], object)[arrays["labels"]], arrays["keys"])
    now = pd.Series(labels.texts, records.keys)
    both = pd.concat([side[~side.index.duplicated(keep=False)] for side in (then, now)], axis=1, join="inner")
    if (both[0] != both[1]).any():
        both = both[~both.index.isin(_corrected_keys(folder, records))]
    pairs = list(zip(both[0], both[1], strict=True))

    renamed = new_names(pairs, labels, run["classes"])
    former = {old: renamed.get(name, name) for old, name in run["settings"]["former_names"].items()} | renamed
    reused = {old: name for old, name in former.items() if name and labels.find(old) not in (None, name)}
    labels = replace(labels, former_names={old: name for old, name in former.items() if not labels.find(old)})
    if (folder / LOG).exists() or edited_sheets(folder, ()):
        if reused:
            raise recoded(reused, folder)
        check_not_recoded(pairs, labels, folder)
    return labels


def _corrected_keys(folder: Path, records: Records) -> np.ndarray:
    """`apply` may have changed the labels of these records, so they say nothing of a renaming."""
    entries = [entry for entry in AnswerLog(folder / LOG).read() if entry.answer not in (None, entry.given)]
    keys = []
    for columns in {entry.heading.columns for entry in entries}:
        cells = list({entry.record.cells for entry in entries if entry.heading.columns == columns})
        keys += [records.keys[row] for rows in rows_with_cells(records, cells, columns) for row in rows]
    for sheet in map(ReturnedSheet, edited_sheets(folder, ())):
        lines = zip(sheet.fingerprints, sheet[GIVEN], sheet[CORRECTED], strict=True)
        keys += [int(mark.key, 16) for mark, given, answer in lines if mark and answer not in ("", given)]
    return np.array(keys, np.uint64)
