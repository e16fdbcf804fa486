"""`raoloss audit`."""

from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import console, options


def audit(
    data: options.Data,
    probabilities: Annotated[
        str,
        typer.Argument(
            metavar="PROBABILITIES", help="Your model's out-of-fold probabilities: a table or .npy, a column a class."
        ),
    ],
    label: options.Labels = None,
    out: options.Out = Path("raoloss-out"),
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
    from raoloss.cli.fit_summary import print_summary
    from raoloss.tables import LabelOptions, ReadOptions
    from raoloss.workflow.auditing import audit_file
    from raoloss.workflow.job import ColumnOptions, Job

    labels = LabelOptions(missing_label or (), exact_labels)
    first, more = label[0] if label else None, (label or [])[1:]
    kinds = options.column_types(types)
    columns = ColumnOptions(first, id_column, ignore or (), kinds, decimal, date_order, labels, None, annotator, more)
    reading = ReadOptions(sheet, encoding, delimiter, header, plain_table)
    job = Job(data, out, columns, reading, probabilities, corrections=corrections or (), xlsx=xlsx, overwrite=overwrite)
    with console.progress_bars() as progress:
        results = audit_file(job, progress)
    print_summary(results.summary, results.files)
