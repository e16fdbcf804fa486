"""Options that every command which reads a table shares."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from raoloss.errors import InputError

if TYPE_CHECKING:
    from raoloss.workflow.job import ColumnOptions

COLUMNS, READING, REVIEW = "Columns", "Reading the table", "Review"
OUT = Path("raoloss-out")

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not; a labelling tool's export; - for standard "
        "input; a Hugging Face data set's folder; or a folder of images.",
    ),
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of labels. A folder of images needs none.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="COLUMN",
        help="The column of labels, or a nested value such as 'messages[1].content'. Repeat it if each annotator has a "
        "column. Image folders and exports need none.",
    ),
]
Annotator = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Who gave each label. Lines that share an --id are then answers to one item.",
        rich_help_panel=COLUMNS,
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results and the answers.")]
Id = Annotated[
    str | None,
    typer.Option(
        "--id", metavar="COLUMN", help="Your key: answers are tied to it. Never a feature.", rich_help_panel=COLUMNS
    ),
]
Corrections = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SHEET", help="A sheet with answers, if it is not in --out. Repeatable.", rich_help_panel=REVIEW
    ),
]
Xlsx = Annotated[
    bool,
    typer.Option("--xlsx", help="Write the sheet as a workbook with a drop-down of classes.", rich_help_panel=REVIEW),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Keep a column out of the model and of every output. Repeatable.",
        rich_help_panel=COLUMNS,
    ),
]
Types = Annotated[
    list[str] | None,
    typer.Option(
        "--type",
        metavar="COLUMN=TYPE",
        help="Use a column as number, category, date, text, image, vector or ignored. Repeatable.",
        rich_help_panel=COLUMNS,
    ),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.", rich_help_panel=READING)]
TestSheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet of the --test workbook.", rich_help_panel=READING)
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252, such as cp1251.", rich_help_panel=READING),
]
Delimiter = Annotated[
    str | None, typer.Option(metavar="CHAR", help="The separator of fields, or tab or space.", rich_help_panel=READING)
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether a row names the columns. If none does, they are 1, 2, 3 and so on.",
        show_default=False,
        rich_help_panel=READING,
    ),
]
PlainTable = Annotated[
    bool,
    typer.Option("--plain-table", help="Read a labelling tool's export as any other table.", rich_help_panel=READING),
]
MissingLabel = Annotated[
    list[str] | None,
    typer.Option(metavar="MARK", help="What stands for no label, such as -1. Repeatable.", rich_help_panel=COLUMNS),
]
ExactLabels = Annotated[
    bool, typer.Option("--exact-labels", help="Keep labels such as mW and MW apart.", rich_help_panel=COLUMNS)
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what --out holds, even from another job.")]
Decimal = Annotated[
    str | None,
    typer.Option(metavar=".|,", help="The decimal mark, where 1,234 leaves it open.", rich_help_panel=READING),
]
DateOrder = Annotated[
    str | None,
    typer.Option(metavar="dmy|mdy", help="What comes first, where 01/02/2024 leaves it open.", rich_help_panel=READING),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]


def columns(
    label: list[str] | None,
    ignore: list[str] | None,
    types: list[str] | None,
    missing_label: list[str] | None,
    exact_labels: bool,
    **others: Any,
) -> "ColumnOptions":
    """What the options on columns asked for. `others` are fields that need no conversion."""
    from raoloss.tables import LabelOptions
    from raoloss.workflow.job import ColumnOptions

    return ColumnOptions(
        label=label[0] if label else None,
        more_labels=label[1:] if label else (),
        ignore=ignore or (),
        types=_column_types(types),
        labels=LabelOptions(missing_label or (), exact_labels),
        **others,
    )


def _column_types(arguments: list[str] | None) -> dict[str, str]:
    """What `--type` asked for, by column."""
    types = {}
    for argument in arguments or ():
        column, _, kind = argument.rpartition("=")
        if not column:
            raise InputError(f"--type takes COLUMN=TYPE, as in --type zip=category, not {argument!r}.")
        types[column] = kind.strip().lower()
    return types


def class_weights(arguments: list[str] | None) -> str | dict[str, float] | None:
    """What `--class-weight` asked for."""
    if [argument.strip().lower() for argument in arguments or ()] == ["balanced"]:
        return "balanced"
    weights = {}
    for argument in arguments or ():
        name, _, number = argument.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not (name.strip() and 0 < weight < math.inf):
            raise InputError(
                f"--class-weight takes CLASS=WEIGHT with a positive weight, as in fraud=5, or else balanced alone, "
                f"not {argument!r}."
            )
        weights[name.strip()] = weight
    return weights or None
