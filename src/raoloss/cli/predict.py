"""`raoloss predict`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from raoloss.cli import console, options
from raoloss.cli.options import option

if TYPE_CHECKING:
    from raoloss.tables import ReadOptions
    from raoloss.workflow.job import ColumnOptions


@options.with_groups("label", "annotator", "group", "ignore", "types", "missing_label", "exact_labels", "plain_table")
def predict(
    model: options.Model,
    data: options.Data,
    columns: "ColumnOptions",
    reading: "ReadOptions",
    out: Annotated[
        Path | None, option(None, "FILE", "CSV, TSV or Parquet. Without it, CSV on standard output.")
    ] = None,
    overwrite: options.Overwrite = False,
    probabilities: Annotated[bool, option(None, None, "Add a column for each class.", "--probabilities")] = False,
) -> None:
    """Predict the class of each row with a saved model."""
    from raoloss.workflow.predicting import PredictJob, predict_file

    job = PredictJob(Path(model), data, out, columns, reading, probabilities, overwrite)
    spinner = console.err.status("Predicting")
    with spinner if out else nullcontext():  # it would garble predictions that go to the same terminal
        notes = predict_file(job, lambda rows: spinner.update(f"Predicted {rows:,} rows"))
    for note in notes:
        console.err.print(f"Note: {note}")
