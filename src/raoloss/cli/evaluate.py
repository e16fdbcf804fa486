"""`raoloss evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import options


def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model.raoloss file.")],
    data: options.Data,
    label: options.Labels = None,
    out: options.Out = Path("raoloss-evaluation"),
    overwrite: options.Overwrite = False,
    id_column: options.Id = None,
    annotator: options.Annotator = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Keep a column out of every output. Repeatable.", rich_help_panel=options.COLUMNS
        ),
    ] = None,
    missing_label: options.MissingLabel = None,
    exact_labels: options.ExactLabels = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    header: options.Header = None,
    plain_table: options.PlainTable = False,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
) -> None:
    """Score a saved model on labelled rows, and list the test labels to review."""
    from raoloss.cli.fit_summary import run_and_print
    from raoloss.tables import ReadOptions
    from raoloss.workflow.evaluating import evaluate_file
    from raoloss.workflow.job import Job

    named = {"id": id_column, "annotator": annotator, "decimal": decimal, "date_order": date_order}
    columns = options.columns(label, ignore, None, missing_label, exact_labels, **named)
    reading = ReadOptions(sheet, encoding, delimiter, header, plain_table)
    job = Job(data, out, columns, reading, model=model, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    run_and_print(evaluate_file, job)
