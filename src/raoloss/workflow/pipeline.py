"""The steps that `fit`, `audit` and `evaluate` share. They differ only in where their predictions come from."""

from collections.abc import Callable
from dataclasses import replace

from raoloss.progress import Progress
from raoloss.review.history import History
from raoloss.tables.file import TableFile
from raoloss.tables.limits import TooLargeError
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from raoloss.workflow import outputs
from raoloss.workflow.answers import GatheredAnswers, with_last_run
from raoloss.workflow.job import Job
from raoloss.workflow.large_files.sampling import RandomSample
from raoloss.workflow.reading.data import LabelledData, read_data
from raoloss.workflow.writing.results import Predictions, Results, write_results
from raoloss.workflow.writing.run_folder import check_same_job, locked

Source = Callable[[History, Progress], Predictions]
"""Where the predictions come from. It judges every label as it was first given."""


def run_job(job: Job, open_source: Callable[[Job, LabelledData], Source], progress: Progress) -> Results:
    """Read the data and the answers so far, judge the labels by a source's predictions, and write the results.

    `open_source` reads any further files, and so refuses a mistake before the job's folder is touched.
    """
    progress("Reading", 0)
    for name in (outputs.MODEL, outputs.REPORT, outputs.SUMMARY, outputs.EVIDENCE, outputs.LOG):
        outputs.check_not_input(job.out / name, job.inputs)
    sheets = [ReturnedSheet(path) for path in job.corrections]
    with job.open_data() as whole:
        data = _read(job, whole, sheets)
        data = replace(data, labels=with_last_run(data.labels, job.out))
        source = open_source(job, data)
        with locked(job.out):
            if not job.overwrite:
                check_same_job(job.out, data, trains=job.trains and data.has_features)
            answers = GatheredAnswers(job.out, data.records, data.labels, data.all_others)
            answers.add_sheets(sheets, job.inputs)
            answers.add_from_data(data.verified, by="ground truth")
            answers.save()  # before anything else can fail
            progress("Reading", 1)
            predictions = source(answers.history, progress)
            progress("Writing", 0)
            results = write_results(job, data, answers, predictions)
    progress("Writing", 1)
    return results


def _read(job: Job, whole: TableFile, sheets: list[ReturnedSheet]) -> LabelledData:
    """Of a file that is too large to hold, `fit` takes a sample."""
    try:
        return read_data(job, whole)
    except TooLargeError:
        if not job.trains:
            raise
    path = job.out / outputs.ALL_ROWS
    outputs.check_not_input(path, job.inputs)
    if outputs.has_content(path) and not (job.overwrite or outputs.last_summary(job.out).get("all_rows")):
        raise outputs.not_ours(path)
    return read_data(job, RandomSample(whole, job.columns, job.out, sheets))
