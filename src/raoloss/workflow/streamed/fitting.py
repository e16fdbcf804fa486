"""`raoloss fit` on a large file: learn from a sample, judge every row, and write the usual run for an excerpt."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.audit.scores import fitting_rows
from raoloss.errors import InputError
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress
from raoloss.review.history import History
from raoloss.tables import find_column, limits
from raoloss.tables.parquet import ParquetFile
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.workflow import outputs
from raoloss.workflow.answers import GatheredAnswers
from raoloss.workflow.column_defaults import with_defaults
from raoloss.workflow.inputs import TrainingData, job_data
from raoloss.workflow.job import Job
from raoloss.workflow.results import Results, gathered_answers, write_results
from raoloss.workflow.streamed.all_rows import AllRows
from raoloss.workflow.streamed.judging import Judges
from raoloss.workflow.streamed.large_file import LargeFile
from raoloss.workflow.streamed.remembered import logged_places, with_remembered
from raoloss.workflow.streamed.sampling import Sample, choose_excerpt
from raoloss.workflow.training import about_model, held_out_data, train, untrained_model


def fit_in_parts(job: Job, table: ParquetFile, progress: Progress) -> Results:
    sample, data = _read_sample(job, table)
    test, model = held_out_data(job, data), untrained_model(job, data)
    with (
        gathered_answers(job, data, trains=True) as answers,
        tempfile.TemporaryDirectory(prefix=".raoloss-", dir=job.out) as scratch,
    ):
        progress("Reading", 1)
        file, history, places = LargeFile(job, table, sample, data), answers.history, data.records.places_in_file
        groups, notes = file.groups(progress)
        parsed = file.parsed(data.all_others).set_axis(places)
        judges = Judges(list(data.labels.classes.values()), _first_labels(file, history, places), groups)
        labelled, drawn = (rows[judges.labels[rows] != MISSING] for rows in (sample.places, sample.drawn))
        judges = judges.trained(model, file.schema, parsed.loc[labelled], progress)
        judges = judges.with_noise(parsed.loc[drawn[fitting_rows(drawn >= 0, len(judges.classes))]])
        fitted = train(model, data, history, progress)
        reader, found = fitted.rows.reader, about_model(fitted, data, test)
        del fitted  # its features would stay in memory while every row is judged

        told = pd.Index(history.classes).get_indexer(list(history.told.values()))
        all_rows = AllRows(file, judges, reader, parsed.iloc[list(history.told)], told)
        classes, path = list(map(data.labels.value_of, history.classes)), Path(scratch, outputs.ALL_ROWS)
        all_rows.write(file.parts(progress, "Judging every row"), classes, data.id_column, path)

        progress("Writing", 0)
        wanted = np.r_[places[list(history.entries)], logged_places(job.out)]  # answering may have gone on meanwhile
        excerpt = choose_excerpt(
            sample, all_rows.error, all_rows.strata, wanted[(wanted >= 0) & (wanted < len(groups))]
        )
        shown = file.excerpt(excerpt.places)
        parsed = file.parsed(shown.all_others).set_axis(excerpt.places)
        names = np.array(list(data.labels.classes), dtype=object)
        evidence = replace(judges.evidence(parsed), classes=names, excerpt=excerpt, read_features=reader)
        in_excerpt = GatheredAnswers(job.out, shown.records, shown.labels, shown.all_others)
        found |= {"training_rows": len(sample.places), "conflicting_copies": None}
        found["notes"] = [
            f"This file was read in parts. The model learnt from {len(sample.places):,} of its rows, and every row was "
            f"judged: the results are in {outputs.ALL_ROWS}. The sheet and the review hold {len(excerpt.places):,} "
            "rows, the most suspect and some drawn at random.",
            *notes,
            *file.notes.values(),
            *(test.notes if test else ()),
            *(note for note in answers.notes() if note not in in_excerpt.notes()),
        ]
        results = write_results(job, shown, in_excerpt, evidence, reader.features(parsed), model, found, path)
    progress("Writing", 1)
    return results


def _read_sample(job: Job, table: ParquetFile) -> tuple[Sample, TrainingData]:
    """The data has the sample's rows, and those that the folder or a sheet remembers."""
    header = pd.DataFrame(columns=table.columns)
    columns = with_defaults(job.columns, table, header)
    if columns.annotator or columns.more_labels:
        raise InputError(f"{table.name} is too large to hold, and annotators' answers cannot be read in parts.")
    _check_may_write(job)
    sample = Sample.of(table, find_column(header, str(columns.label)), columns.labels)
    data = job_data(job, with_remembered(table, sample.places, job.out, list(map(ReturnedSheet, job.corrections))))
    limits.check(len(data.labels.classes), limits.STREAMED_CLASSES, "classes in a file that is read in parts")
    return sample, data


def _check_may_write(job: Job) -> None:
    path = job.out / outputs.ALL_ROWS
    outputs.check_not_input(path, job.inputs)
    if outputs.has_content(path) and not (job.overwrite or outputs.last_summary(job.out).get("all_rows")):
        raise outputs.not_ours(path)


def _first_labels(file: LargeFile, history: History, places: np.ndarray) -> np.ndarray:
    """The labels as they were before `apply` changed any, since evidence is of the labels as first given."""
    labels, codes = file.labels.copy(), {name: code for code, name in enumerate(["", *history.labels.classes], MISSING)}
    for row, name in history.originals.items():
        labels[places[row]] = codes.get(name, labels[places[row]])
    return labels
