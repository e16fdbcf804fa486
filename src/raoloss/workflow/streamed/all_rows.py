"""Judge a large file part by part, and write every row's result."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from raoloss.audit.answers import Answers
from raoloss.audit.census import Census
from raoloss.audit.inference import Inference
from raoloss.audit.row_kernel import RowKernel
from raoloss.cells.text import as_text
from raoloss.classifier.reader import Reader
from raoloss.labels.codes import MISSING
from raoloss.tables.parquet import write_tables
from raoloss.tables.sheet import FLAGGED, GIVEN, PROBABILITY, ROW, SUGGESTED, name_in_sheet
from raoloss.workflow.streamed.judging import Judges
from raoloss.workflow.streamed.large_file import LargeFile


class AllRows:
    """`answered` has the parsed rows that a reviewer has answered, and `answers` the number of each one's class.

    Attributes:
        error: Each row's error probability, without its own answer.
        strata: A number for each row, shared by those with the same label, flag and suggestion.
    """

    def __init__(
        self, file: LargeFile, judges: Judges, reader: Reader, answered: pd.DataFrame, answers: np.ndarray
    ) -> None:
        self._file, self._judges, self._reader, self._answered, self._answers = file, judges, reader, answered, answers
        self.error, self.strata = np.empty(len(file.labels), np.float32), np.empty(len(file.labels), np.int32)

    def write(self, parts: Iterable[pd.DataFrame], classes: list[object], id_column: str | None, path: Path) -> None:
        """`classes` end with any that reviewers have added."""
        names = pa.array(classes if len(set(map(type, classes))) == 1 else list(map(str, classes)))
        write_tables((self._results(part, names, id_column) for part in parts), path)

    def _results(self, part: pd.DataFrame, names: pa.Array, id_column: str | None) -> pa.Table:
        places, own_answer = part.index.to_numpy(), self._answered.index.get_indexer(part.index)
        verified, census = own_answer >= 0, self._judged(self._file.parsed(part), len(names))
        rows = np.where(verified, own_answer, len(self._answers) + np.arange(len(part)))
        error, flagged, suggested = census.error_probability[rows], census.flagged[rows], census.suggested_label[rows]
        kind = np.where(flagged, 2 + suggested, census.hard[rows])
        self.error[places], self.strata[places] = error, kind * (len(names) + 1) + self._judges.labels[places] + 1

        suggested[verified], given = self._answers[own_answer[verified]], self._file.labels[places]
        ids = {name_in_sheet(id_column): as_text(part[id_column])} if id_column else {}
        return pa.table(
            {
                ROW: places + 1,
                **ids,
                GIVEN: names.take(pa.array(given, mask=given == MISSING)),
                SUGGESTED: names.take(suggested),
                PROBABILITY: pa.array(np.where(verified, 0, error).astype(np.float32), from_pandas=True),
                FLAGGED: flagged & ~verified,
                "verified": verified,
            }
        )

    def _judged(self, parsed: pd.DataFrame, n_classes: int) -> Census:
        """The answered rows, and then those of a part. Each part learns from all the answers, as a review does."""
        if not len(self._answers):
            return Inference(self._judges.evidence(parsed), Answers()).without_own_answers
        rows = pd.concat([self._answered, parsed])
        evidence, features = self._judges.evidence(rows), self._reader.features(rows)
        kernel = RowKernel(evidence, features.dense, features.sparse)
        evidence = evidence.with_new_classes(list(range(len(evidence.classes), n_classes)))
        return Inference(evidence, Answers(np.arange(len(self._answers)), self._answers), kernel).without_own_answers
