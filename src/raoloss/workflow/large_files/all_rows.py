"""Judge the rows of a large file that its sample lacks, a chunk at a time, and write every row's result."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from raoloss.audit import LabelAudit
from raoloss.cells.text import as_text
from raoloss.features.column_reader import Notes
from raoloss.progress import Progress
from raoloss.tables.sheets.sheet import FLAGGED, GIVEN, PROBABILITY, ROW, SUGGESTED, name_in_sheet
from raoloss.workflow.evaluation.contenders import unweighted
from raoloss.workflow.evaluation.seen_rows import TrainingRows
from raoloss.workflow.large_files.sampling import RandomSample
from raoloss.workflow.outputs import ALL_ROWS
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.reading.for_model import with_image_paths


def write_all_rows(
    sample: RandomSample,
    data: LabelledData,
    seen: TrainingRows,
    progress: Progress,
    audit: LabelAudit,
    summary: dict[str, Any],
    folder: Path,
) -> dict[str, Any]:
    """The sample's rows keep the verdicts of their `audit`. The others are scored by the model, which never saw them.

    Returns the sample's `summary` with the counts of the whole file.
    """
    from raoloss.tables.formats.parquet import write_tables  # slow to import

    model, schema = seen.model, seen.model.schema
    assert schema is not None, "the model was fitted on a table"
    target, notation = seen.evidence.target, schema.notations([data.features])
    sampled, counts, odd_cells = _verdicts(audit, sample.rows.index), Counter[str](), Notes()
    values = target.parsed(sampled[SUGGESTED])
    as_text_only = pd.api.types.infer_dtype(values).startswith("mixed")  # as tags are, or classes of several types
    label_type = pa.string() if as_text_only else pa.array(values).type

    def judge(rows: pd.DataFrame, given: np.ndarray) -> pd.DataFrame:
        parsed, notes = schema.read(with_image_paths(rows, data.column_types, data.paths_from), notation)
        odd_cells.update(notes | odd_cells)
        predictions = unweighted(model, seen.predict(model.reader.features(parsed))[0])
        return _verdicts(seen.evidence.judge(target.parsed(given), predictions).findings().audit, rows.index)

    def labels(texts: np.ndarray) -> pa.Array:
        return pa.array(texts if as_text_only else target.parsed(texts), label_type, mask=texts == "")

    def results(chunk: pd.DataFrame) -> pa.Table:
        progress("Judging every row", chunk.index.stop / len(sample.spellings))
        given, verdicts = data.labels.texts_of(chunk[data.label]), sampled.loc[chunk.index.start : chunk.index.stop - 1]
        if (is_new := ~chunk.index.isin(verdicts.index)).any():
            verdicts = pd.concat([verdicts, judge(chunk[is_new], given[is_new])]).sort_index()
        counts.update(rows=len(chunk), flagged=int(verdicts[FLAGGED].sum()), unlabelled=int(np.sum(given == "")))
        ids = {name_in_sheet(key): as_text(chunk[key])} if (key := data.columns.id) else {}
        columns = {ROW: chunk.index + 1, **ids, GIVEN: labels(given), SUGGESTED: labels(verdicts[SUGGESTED].to_numpy())}
        columns[PROBABILITY] = pa.array(verdicts[PROBABILITY].astype(np.float32))
        return pa.table(columns | {FLAGGED: verdicts[FLAGGED], "verified": verdicts["verified"]})

    write_tables(map(results, sample.whole.chunks(data.label)), folder / ALL_ROWS)
    lead = [
        f"Flagged: {counts['flagged']:,} of the file's {counts['rows']:,} rows. See {ALL_ROWS}.",
        f"The model, the review and all other figures are of a random sample of {len(sample.rows):,} rows, "
        "which takes in rare labels and answered rows. In it:",
    ]
    notes = [*summary["notes"], *(note for note in odd_cells.values() if note not in summary["notes"])]
    if summary["grouped_by"] and sample.splits_groups:
        notes.append("Some groups are too large to draw whole. The model saw their rows, and may hide their errors.")
    whole = {"verdict": lead + summary["verdict"], "notes": notes, "all_rows": ALL_ROWS}
    return summary | dict(counts) | whole | {"training_rows": len(sample.rows)}


def _verdicts(audit: LabelAudit, rows: pd.Index) -> pd.DataFrame:
    verdicts = audit.to_frame()[[PROBABILITY, FLAGGED, "verified"]].set_axis(rows)
    return verdicts.assign(**{SUGGESTED: audit.target.texts(audit.suggested_label)})
