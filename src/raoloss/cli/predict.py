"""`raoloss predict`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from raoloss.cli import console, options
from raoloss.cli.options import option


@options.with_groups(
    "label", "target", "annotator", "group", "ignore", "type", "missing_label", "exact_labels", "plain_table"
)
def predict(
    model: options.Model,
    data: options.Data,
    columns: options.Columns,
    reading: options.Reading,
    out: Annotated[Path | None, option("FILE", "CSV, TSV or Parquet. Without it, CSV on standard output.")] = None,
    overwrite: options.Overwrite = False,
    probabilities: Annotated[bool, option("--probabilities", "Add a column for each class or tag.")] = False,
) -> None:
    """Predict the label of each row with a saved model."""
    from raoloss.workflow.predicting import check_out, predict_chunks, write_predictions

    if out:
        check_out(out, [model, data], overwrite)
    notes: list[str] = []
    with console.err.status("Predicting") if out else nullcontext():  # it would garble predictions on the terminal
        write_predictions(predict_chunks(Path(model), data, columns, reading, probabilities, notes), out)
    for note in notes:
        console.err.print(f"Note: {note}")
