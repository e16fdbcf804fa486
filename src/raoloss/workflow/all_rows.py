"""Judge the rows of a large file that its sample lacks, a chunk at a time, and write every row's result."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from raoloss.audit import LabelAudit
from raoloss.audit.answers import Answers
from raoloss.audit.evidence import Grouping, NoiseFit, class_familiarity
from raoloss.audit.inference import Inference
from raoloss.audit.scores import Scores
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.features.column_reader import Notes
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress
from raoloss.tables.sample import numbered_as_in_file
from raoloss.tables.sheet import FLAGGED, GIVEN, PROBABILITY, ROW, SUGGESTED, name_in_sheet
from raoloss.workflow.inputs import TrainingData, with_image_paths
from raoloss.workflow.outputs import ALL_ROWS
from raoloss.workflow.sampling import RandomSample
from raoloss.workflow.seen_rows import TrainingRows

_FIELDS = {"suggested_label": SUGGESTED, "error_probability": PROBABILITY, "flagged": FLAGGED, "verified": "verified"}


class AllRows:
    """The sample's rows keep the verdicts of their audit. The others are scored by the model, which never saw them."""

    def __init__(
        self, sample: RandomSample, data: TrainingData, seen: TrainingRows, paths_from: Path, progress: Progress
    ) -> None:
        model = seen.model
        assert model.schema is not None, "the model was fitted on a table"
        self._sample, self._data, self._model, self._seen = sample, data, model, seen
        self._schema, self._notation = model.schema, model.schema.evidence([data.features])
        self._paths_from, self._progress = paths_from, progress
        self._classes = pd.Index(model.classes).map(str)
        self._class_of_spelling = np.full(sample.spellings.max() + 2, MISSING)  # `MISSING` reads the last entry
        self._class_of_spelling[sample.spellings[sample.rows.index]] = self._classes.get_indexer(data.labels.texts)
        self._counts, self._notes = Counter[str](), Notes()
        # The noise is estimated on rows that are scored just as the others will be. If there are none to hold out,
        # every labelled row is in the sample.
        evidence, held_out = seen.evidence, sample.held_out
        scores = self._scores(numbered_as_in_file(held_out.read(data.label), held_out)) if held_out else evidence.scores
        self._noise = NoiseFit.of(scores, np.arange(len(scores)))
        self._familiarity = class_familiarity(evidence.scores.labels, evidence.grouping.groups, len(self._classes))

    def write(self, audit: LabelAudit, summary: dict[str, Any], folder: Path) -> dict[str, Any]:
        """`audit` and `summary` are of the sample. Returns the summary with the counts of the whole file."""
        from raoloss.tables.parquet import write_tables  # slow to import

        sample, sampled = self._sample, self._verdicts(audit).set_axis(self._sample.rows.index)
        chunks = sample.whole.chunks(self._data.label)
        write_tables((self._results(chunk, sampled) for chunk in chunks), folder / ALL_ROWS)
        added = len(sample.rows) - sample.n_drawn
        lead = [
            f"Flagged: {self._counts['flagged']:,} of the file's {self._counts['rows']:,} rows. See {ALL_ROWS}.",
            f"The model, the review and all other figures are of a random sample of {sample.n_drawn:,} rows"
            + f", and {added:,} more that were not drawn but have a rare label or an answer" * bool(added)
            + ". In it:",
        ]
        notes = [*summary["notes"], *(note for note in self._notes.values() if note not in summary["notes"])]
        if summary["grouped_by"] and sample.splits_groups:
            notes.append(
                "Some groups are too large to draw whole. The model saw their rows, and may hide their errors."
            )
        whole = {"verdict": lead + summary["verdict"], "notes": notes, "all_rows": ALL_ROWS}
        return summary | dict(self._counts) | whole | {"training_rows": len(sample.rows)}

    def _results(self, chunk: pd.DataFrame, sampled: pd.DataFrame) -> pa.Table:
        self._progress("Judging every row", chunk.index.stop / len(self._sample.spellings))
        own = sampled.loc[chunk.index.start : chunk.index.stop - 1]
        others = chunk.drop(index=own.index)
        verdicts = pd.concat([own, self._judge(others)]).sort_index() if len(others) else own
        given, id_column = self._labels(chunk), self._data.id_column
        flagged, unlabelled = int(verdicts[FLAGGED].sum()), int(np.sum(given == MISSING))
        self._counts.update(rows=len(chunk), flagged=flagged, unlabelled=unlabelled)
        values = self._model.classes.tolist()
        names = pa.array(values if len(set(map(type, values))) == 1 else self._classes)
        return pa.table(
            {
                ROW: chunk.index + 1,
                **({name_in_sheet(id_column): as_text(chunk[id_column])} if id_column else {}),
                GIVEN: names.take(pa.array(given, mask=given == MISSING)),
                SUGGESTED: names.take(verdicts[SUGGESTED].to_numpy()),
                PROBABILITY: pa.array(verdicts[PROBABILITY].astype(np.float32)),
                FLAGGED: verdicts[FLAGGED],
                "verified": verdicts["verified"],
            }
        )

    def _judge(self, rows: pd.DataFrame) -> pd.DataFrame:
        scores = self._scores(rows)
        prior, posterior = self._noise.weigh(scores, self._familiarity[scores.labels + 1])
        evidence = replace(self._seen.evidence, scores=scores, prior=prior, posterior=posterior)
        evidence = replace(evidence, classes=self._classes.to_numpy(), grouping=Grouping.none(len(rows)), index=None)
        return self._verdicts(Inference(evidence, Answers()).audit).set_axis(rows.index)

    def _scores(self, rows: pd.DataFrame) -> Scores:
        try:
            cells = with_image_paths(rows, self._data.column_types, self._paths_from)
            parsed, notes = self._schema.read(cells, self._notation)
        except InputError as error:
            raise InputError(f"{self._data.name}: {error}") from None
        self._notes = notes | self._notes
        probabilities, _ = self._seen.predict(self._model.reader.features(parsed))
        return Scores.from_probabilities(probabilities / self._model.class_weights, self._labels(rows))

    def _labels(self, rows: pd.DataFrame) -> np.ndarray:
        return self._class_of_spelling[self._sample.spellings[rows.index]]

    def _verdicts(self, audit: LabelAudit) -> pd.DataFrame:
        """With each suggestion as the number of its class."""
        verdicts = pd.DataFrame({column: getattr(audit, field) for field, column in _FIELDS.items()})
        return verdicts.assign(**{SUGGESTED: self._classes.get_indexer(verdicts[SUGGESTED])})
