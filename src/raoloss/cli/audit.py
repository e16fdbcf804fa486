"""`raoloss audit`."""

from typing import Annotated

import typer

from raoloss.cli import options


def audit(
    data: options.Data,
    probabilities: Annotated[
        str,
        typer.Argument(
            metavar="PROBABILITIES", help="Your model's out-of-fold probabilities: a table or .npy, a column a class."
        ),
    ],
    label: options.Labels = None,
    out: options.Out = options.OUT,
    overwrite: options.Overwrite = False,
    id_column: options.Id = None,
    annotator: options.Annotator = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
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
    """List the rows to review by another model's probabilities, without training."""
    from raoloss.cli.fit_summary import run_and_print
    from raoloss.tables import ReadOptions
    from raoloss.workflow.auditing import audit_file
    from raoloss.workflow.job import Job

    named = {"id": id_column, "annotator": annotator, "decimal": decimal, "date_order": date_order}
    columns = options.columns(label, ignore, types, missing_label, exact_labels, **named)
    reading = ReadOptions(sheet, encoding, delimiter, header, plain_table)
    job = Job(data, out, columns, reading, probabilities, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    run_and_print(audit_file, job)
