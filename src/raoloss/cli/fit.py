"""`raoloss fit`, `audit`, `evaluate` and `demo`."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from raoloss.cli import console, options
from raoloss.cli.options import TRAINING, option
from raoloss.cli.review import review_command
from raoloss.errors import InputError

if TYPE_CHECKING:
    from raoloss.workflow.job import Job

_WEIGHTS = "Multiply a class's predicted probability. Repeatable. Or balanced, for all classes to count alike."
_PROBABILITIES = "Your model's out-of-fold predictions: a table or .npy, a column a class or tag."
_MODEL = "A model.raoloss file, or a table or .npy of any model's predicted labels or probabilities."
_CHECK = "Exit with 3 if the labels are clearly worse than those that MODEL was fitted on."
_TOLERANCE = "How far a number may be off and still count as right. By default the data decides."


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
    tolerance: Annotated[float | None, option("NUMBER", _TOLERANCE, TRAINING)] = None,
    loss: Annotated[str, option("NAME", "A loss such as fisher-rao; auto tries several.", TRAINING)] = "auto",
    hierarchy: Annotated[str | None, option("FILE", "A table of each class and its parent.", TRAINING)] = None,
    order: Annotated[str | None, option("CLASS,...", "Ordered classes, from lowest to highest.", TRAINING)] = None,
    encoder: options.Encoder = "auto",
    finetune: Annotated[bool, option("--finetune", "Train the text encoder too. It takes minutes.", TRAINING)] = False,
    class_weight: Annotated[list[str] | None, option("CLASS=WEIGHT", _WEIGHTS, TRAINING)] = None,
    jobs: Annotated[int | None, option("N", "Processes that train at once; -1 is one a core.", TRAINING)] = None,
    device: options.Device = "cpu",
) -> None:
    """Train on a table with wrong labels, and list the rows to review."""
    from raoloss.workflow.job import Job

    if jobs == 0:
        raise InputError("--jobs takes a number of processes, or -1 for one a core, not 0.")
    job = Job(data, out, columns, reading, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    job = replace(job, test=test, test_sheet=test_sheet, seed=seed, encoder=encoder, n_jobs=jobs, device=device)
    job = replace(job, hierarchy=hierarchy, order=order, class_weight=_class_weights(class_weight or []))
    _run(replace(job, tolerance=tolerance, loss=loss, finetune=finetune))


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
    from raoloss.workflow.job import Job

    _run(Job(data, out, columns, reading, probabilities, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite))


@options.with_groups("group")
def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL)],
    data: options.Data,
    columns: options.Columns,
    reading: options.Reading,
    out: options.Out = Path("raoloss-evaluation"),
    overwrite: options.Overwrite = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
    against: Annotated[str | None, option("OTHER", "Ask which is better: MODEL, or this model or file.")] = None,
    check: Annotated[bool, option("--check", _CHECK)] = False,
) -> None:
    """Score a model on labelled rows, and list the test labels to review."""
    from raoloss.workflow.job import Job

    job = Job(data, out, columns, reading, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    summary = _run(replace(job, model=model, against=against, check=check))
    if check and summary["check"]["worse"]:
        raise typer.Exit(3)


def demo(out: options.Out = Path("raoloss-demo"), seed: options.Seed = 0) -> None:
    """Spoil the labels of some handwritten digits, train on them, and find the wrong ones. Needs no network."""
    from raoloss.workflow.demo import run_demo

    with console.progress_bars() as progress:
        found = run_demo(out, seed, progress)
    console.out.print(f"{found}\nTry your own table: raoloss fit DATA --label COLUMN")
    console.out.print(f"See the digits and fix their labels in your browser: {review_command(out)}")


def _run(job: "Job") -> dict[str, Any]:
    from raoloss.cli.fit_summary import print_results

    with console.progress_bars() as progress:
        results = job.run(progress)
    print_results(job, results)
    return results.summary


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
