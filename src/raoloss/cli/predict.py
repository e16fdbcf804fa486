"""`raoloss predict`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import console, options


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.raoloss file.")],
    data: options.Data,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV, TSV or Parquet. Without it, CSV on standard output.")
    ] = None,
    overwrite: options.Overwrite = False,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="Your key, to copy to the output.")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
) -> None:
    """Predict the class of each row with a saved model."""
    from raoloss.tables import ReadOptions
    from raoloss.workflow.job import ColumnOptions
    from raoloss.workflow.predicting import PredictJob, predict_file

    columns = ColumnOptions(id=id_column, decimal=decimal, date_order=date_order)
    reading = ReadOptions(sheet, encoding, delimiter, header)
    job = PredictJob(model, data, out, columns, reading, probabilities, overwrite)
    spinner = console.err.status("Predicting")
    with spinner if out else nullcontext():  # it would garble predictions that go to the same terminal
        notes = predict_file(job, lambda rows: spinner.update(f"Predicted {rows:,} rows"))
    for note in notes:
        console.err.print(f"Note: {note}")
