"""`raoloss fit`: from a table with wrong labels to a model, a review sheet, a report and a summary."""

from raoloss.progress import Progress, silent
from raoloss.workflow.auditing import audit_votes
from raoloss.workflow.inputs import job_data
from raoloss.workflow.job import Job
from raoloss.workflow.results import Results, gathered_answers, write_results
from raoloss.workflow.training import about_model, held_out_data, train, untrained_model


def fit_file(job: Job, progress: Progress = silent) -> Results:
    progress("Reading", 0)
    with job.open_data() as table:
        data = job_data(job, table)
    if data.labels.is_majority and not data.has_usable_features():
        return audit_votes(job, data)
    test, model = held_out_data(job, data), untrained_model(job, data)
    with gathered_answers(job, data, trains=True) as answers:
        progress("Reading", 1)
        fitted = train(model, data, answers.history, progress)

        progress("Writing", 0)
        evidence = model.audit_.evidence
        assert evidence is not None, "a model that was just fitted has its evidence"
        found = about_model(fitted, data, test)
        results = write_results(job, data, answers, evidence, fitted.rows.features, model, found)
    progress("Writing", 1)
    return results
