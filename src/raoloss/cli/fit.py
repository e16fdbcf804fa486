"""`raoloss fit`."""

from typing import Annotated

import typer

from raoloss.cli import options
from raoloss.errors import InputError

_MODEL = "Model"


def fit(
    data: options.Data,
    label: options.Labels = None,
    out: options.Out = options.OUT,
    overwrite: options.Overwrite = False,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows with trusted labels, to score the model.")
    ] = None,
    seed: options.Seed = 0,
    id_column: options.Id = None,
    annotator: options.Annotator = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Rows that share a value, such as one customer's, are never used to judge each other.",
            rich_help_panel=options.COLUMNS,
        ),
    ] = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
    missing_label: options.MissingLabel = None,
    exact_labels: options.ExactLabels = False,
    corrections: options.Corrections = None,
    xlsx: options.Xlsx = False,
    loss: Annotated[
        str, typer.Option(metavar="NAME", help="A loss such as fisher-rao; auto tries several.", rich_help_panel=_MODEL)
    ] = "auto",
    hierarchy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of each class and its parent.", rich_help_panel=_MODEL)
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A pretrained Hugging Face model for text or images.", rich_help_panel=_MODEL
        ),
    ] = None,
    class_weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS=WEIGHT",
            help="Multiply a class's predicted probability. Repeatable. Or balanced, for all classes to count alike.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", help="Train in this many processes; -1 is one a core.", rich_help_panel=_MODEL),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="Where to train: cpu or cuda.", rich_help_panel=_MODEL)
    ] = "cpu",
    sheet: options.Sheet = None,
    test_sheet: options.TestSheet = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    header: options.Header = None,
    plain_table: options.PlainTable = False,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
) -> None:
    """Train on a table with wrong labels, and list the rows to review."""
    from raoloss.cli.fit_summary import run_and_print
    from raoloss.tables import ReadOptions
    from raoloss.workflow.fitting import fit_file
    from raoloss.workflow.job import Job

    if jobs == 0:
        raise InputError("--jobs takes a number of processes, or -1 for one a core, not 0.")
    named = {"id": id_column, "annotator": annotator, "group": group, "decimal": decimal, "date_order": date_order}
    job = Job(
        data,
        out,
        options.columns(label, ignore, types, missing_label, exact_labels, **named),
        ReadOptions(sheet, encoding, delimiter, header, plain_table),
        test=test,
        test_sheet=test_sheet,
        corrections=corrections or (),
        xlsx=xlsx,
        hierarchy=hierarchy,
        encoder=encoder,
        loss=loss,
        class_weight=options.class_weights(class_weight),
        n_jobs=jobs,
        device=device,
        seed=seed,
        overwrite=overwrite,
    )
    run_and_print(fit_file, job)
