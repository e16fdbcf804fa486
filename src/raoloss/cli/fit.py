"""`raoloss fit`, `audit`, `evaluate` and `demo`."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from raoloss.cli import console, options
from raoloss.cli.options import TRAINING, option
from raoloss.cli.review import review_command
from raoloss.errors import InputError

_WEIGHTS = "Multiply a class's predicted probability. Repeatable. Or balanced, for all classes to count alike."
_PROBABILITIES = "Your model's out-of-fold probabilities: a table or .npy, a column a class."


@options.with_groups()
def fit(
    data: options.Data,
    columns: options.Columns,
    reading: options.Reading,
    out: options.Out = options.OUT,
    overwrite: options.Overwrite = False,
    test: options.Test = None,
    test_sheet: options.TestSheet = None,
    seed: options.Seed = 0,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
    loss: Annotated[str, option("NAME", "A loss such as fisher-rao; auto tries several.", TRAINING)] = "auto",
    hierarchy: Annotated[str | None, option("FILE", "A table of each class and its parent.", TRAINING)] = None,
    encoder: options.Encoder = "auto",
    class_weight: Annotated[list[str] | None, option("CLASS=WEIGHT", _WEIGHTS, TRAINING)] = None,
    jobs: Annotated[int | None, option("N", "Processes that train at once; -1 is one a core.", TRAINING)] = None,
    device: options.Device = "cpu",
) -> None:
    """Train on a table with wrong labels, and list the rows to review."""
    if jobs == 0:
        raise InputError("--jobs takes a number of processes, or -1 for one a core, not 0.")
    _run(locals() | {"class_weight": _class_weights(class_weight or []), "jobs": None, "n_jobs": jobs})


@options.with_groups("group")
def audit(
    data: options.Data,
    probabilities: Annotated[str, typer.Argument(metavar="PROBABILITIES", help=_PROBABILITIES)],
    columns: options.Columns,
    reading: options.Reading,
    out: options.Out = options.OUT,
    overwrite: options.Overwrite = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
) -> None:
    """List the rows to review by another model's probabilities, without training."""
    _run(locals())


@options.with_groups("group", "type")
def evaluate(
    model: options.Model,
    data: options.Data,
    columns: options.Columns,
    reading: options.Reading,
    out: options.Out = Path("raoloss-evaluation"),
    overwrite: options.Overwrite = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
) -> None:
    """Score a saved model on labelled rows, and list the test labels to review."""
    _run(locals())


def demo(out: options.Out = Path("raoloss-demo"), seed: options.Seed = 0) -> None:
    """Spoil the labels of some handwritten digits, train on them, and find the wrong ones. Needs no network."""
    from raoloss.workflow.demo import run_demo

    with console.progress_bars() as progress:
        found = run_demo(out, seed, progress)
    console.out.print(f"{found}\nTry your own table: raoloss fit DATA --label COLUMN")
    console.out.print(f"See the digits and fix their labels in your browser: {review_command(out)}")


def _run(arguments: dict[str, Any]) -> None:
    """`arguments` are a command's parameters, which are named as the fields of a `Job`."""
    from raoloss.cli.fit_summary import print_results
    from raoloss.workflow.job import Job

    job = Job(**{name: value for name, value in arguments.items() if value is not None})
    if job.probabilities:
        from raoloss.workflow.auditing import audit_file as run_job
    elif job.model:
        from raoloss.workflow.evaluating import evaluate_file as run_job
    else:
        from raoloss.workflow.fitting import fit_file as run_job
    with console.progress_bars() as progress:
        results = run_job(job, progress)
    print_results(job, results)


def _class_weights(arguments: list[str]) -> str | dict[str, float] | None:
    if [argument.strip().lower() for argument in arguments] == ["balanced"]:
        return "balanced"
    usage = "--class-weight takes CLASS=WEIGHT with a positive weight, as in fraud=5, or else balanced alone"
    typed = options.pairs(arguments, usage)
    with suppress(ValueError):
        weights = {name.strip(): float(weight) for name, weight in typed.items()}
        if all(0 < weight < math.inf for weight in weights.values()):
            return weights or None
    raise InputError(f"{usage}, not {' '.join(arguments)!r}.")
