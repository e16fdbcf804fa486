"""`raoloss fit`, `audit` and `evaluate`."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raoloss.cli import options
from raoloss.cli.options import option
from raoloss.errors import InputError

if TYPE_CHECKING:
    from raoloss.tables import ReadOptions
    from raoloss.workflow.job import ColumnOptions

_MODEL = "Model"
_WEIGHTS = "Multiply a class's predicted probability. Repeatable. Or balanced, for all classes to count alike."
_PROBABILITIES = "Your model's out-of-fold probabilities: a table or .npy, a column a class."


@options.with_groups()
def fit(
    data: options.Data,
    columns: "ColumnOptions",
    reading: "ReadOptions",
    out: options.Out = options.OUT,
    overwrite: options.Overwrite = False,
    test: Annotated[str | None, option(None, "FILE", "Rows with trusted labels, to score the model.")] = None,
    test_sheet: options.TestSheet = None,
    seed: options.Seed = 0,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
    loss: Annotated[str, option(_MODEL, "NAME", "A loss such as fisher-rao; auto tries several.")] = "auto",
    hierarchy: Annotated[str | None, option(_MODEL, "FILE", "A table of each class and its parent.")] = None,
    encoder: Annotated[
        str | None, option(_MODEL, "NAME", "A pretrained Hugging Face model for text or images.")
    ] = None,
    class_weight: Annotated[list[str] | None, option(_MODEL, "CLASS=WEIGHT", _WEIGHTS)] = None,
    jobs: Annotated[int | None, option(_MODEL, "N", "Train in this many processes; -1 is one a core.")] = None,
    device: Annotated[str, option(_MODEL, "NAME", "Where to train: cpu or cuda.")] = "cpu",
) -> None:
    """Train on a table with wrong labels, and list the rows to review."""
    from raoloss.cli.fit_summary import run_and_print
    from raoloss.workflow.fitting import fit_file
    from raoloss.workflow.job import Job

    if jobs == 0:
        raise InputError("--jobs takes a number of processes, or -1 for one a core, not 0.")
    job = Job(
        data,
        out,
        columns,
        reading,
        test=test,
        test_sheet=test_sheet,
        corrections=corrections or (),
        xlsx=xlsx,
        hierarchy=hierarchy,
        encoder=encoder,
        loss=loss,
        class_weight=_class_weights(class_weight or []),
        n_jobs=jobs,
        device=device,
        seed=seed,
        overwrite=overwrite,
    )
    run_and_print(fit_file, job)


@options.with_groups("group")
def audit(
    data: options.Data,
    probabilities: Annotated[str, typer.Argument(metavar="PROBABILITIES", help=_PROBABILITIES)],
    columns: "ColumnOptions",
    reading: "ReadOptions",
    out: options.Out = options.OUT,
    overwrite: options.Overwrite = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
) -> None:
    """List the rows to review by another model's probabilities, without training."""
    from raoloss.cli.fit_summary import run_and_print
    from raoloss.workflow.auditing import audit_file
    from raoloss.workflow.job import Job

    job = Job(data, out, columns, reading, probabilities, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    run_and_print(audit_file, job)


@options.with_groups("group", "types")
def evaluate(
    model: options.Model,
    data: options.Data,
    columns: "ColumnOptions",
    reading: "ReadOptions",
    out: options.Out = Path("raoloss-evaluation"),
    overwrite: options.Overwrite = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
) -> None:
    """Score a saved model on labelled rows, and list the test labels to review."""
    from raoloss.cli.fit_summary import run_and_print
    from raoloss.workflow.evaluating import evaluate_file
    from raoloss.workflow.job import Job

    job = Job(data, out, columns, reading, model=model, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    run_and_print(evaluate_file, job)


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
