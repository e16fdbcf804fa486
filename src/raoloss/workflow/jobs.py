"""Run a job of any of the three commands."""

from raoloss.progress import Progress, silent
from raoloss.workflow.job import Job
from raoloss.workflow.writing.results import Results


def run_any(job: Job, progress: Progress = silent) -> Results:
    """Each command imports only what it needs: an audit does without torch."""
    if job.probabilities:
        from raoloss.workflow.auditing import audit_file as run
    elif job.model:
        from raoloss.workflow.evaluating import evaluate_file as run
    else:
        from raoloss.workflow.fitting import fit_file as run
    return run(job, progress)
