"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from raoloss.errors import InputError

if TYPE_CHECKING:
    from raoloss.tables import ReadOptions
    from raoloss.workflow.job import ColumnOptions

Columns: TypeAlias = "ColumnOptions"
Reading: TypeAlias = "ReadOptions"
OUT = Path("raoloss-out")


def option(value: str, help: str, panel: str | None = None, **limits: Any) -> Any:
    """`value` is what the help calls the option's value or, for a flag, which has none, the flag itself."""
    if value.startswith("--"):
        return typer.Option(value, help=help, rich_help_panel=panel)
    return typer.Option(metavar=value, help=help, rich_help_panel=panel, **limits)


_COLUMNS, _READING, _REVIEW, TRAINING = "Columns", "Reading the table", "Review", "Training"
_FORMATS = (
    "CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not; a labelling tool's export; - for standard input"
)

Data = Annotated[str, typer.Argument(metavar="DATA", help=f"{_FORMATS}; or a folder of images.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model.raoloss file.")]
Out = Annotated[Path, option("DIR", "The folder for the results and the answers.")]
Overwrite = Annotated[bool, option("--overwrite", "Replace what --out holds, even from another job.")]
Seed = Annotated[int, option("N", "The same seed gives the same result.", min=0, max=2**32 - 1)]
Device = Annotated[str, option("NAME", "cpu or cuda.", TRAINING)]
Jobs = Annotated[int, option("N", "Processes that train at once.", TRAINING, min=1)]
Encoder = Annotated[str, option("auto|none|NAME", "The pretrained model for prose and images.", TRAINING)]
Test = Annotated[str | None, option("FILE", "Rows with trusted labels, on which to score.")]
Corrections = Annotated[list[str] | None, option("SHEET", "A sheet with answers outside --out. Repeatable.", _REVIEW)]
Xlsx = Annotated[bool, option("--xlsx", "Write the sheet as a workbook with a drop-down of classes.", _REVIEW)]
TestSheet = Annotated[str | None, option("NAME", "The sheet of the --test workbook.", _READING)]
Target = Annotated[str | None, option("class|number|tags", "What a label is, where that is not plain.", _COLUMNS)]
ExactLabels = Annotated[bool, option("--exact-labels", "Keep labels such as mW and MW apart.", _COLUMNS)]

_LABEL = "The column of labels. Repeat it if each annotator has a column. Image folders and exports need none."
_ANNOTATOR = "Who gave each label. Lines that share an --id are then answers to one item."
_GROUP = "Rows that share a value, such as one customer's, are never used to judge each other."
_IGNORE = "Keep a column out of the model and of every output. Repeatable."
_TYPE = "Use a column as number, category, date, text, image, vector or ignored. Repeatable."
_HEADER = "Whether a row names the columns. If none does, they are 1, 2, 3 and so on."


def _columns(
    label: Annotated[list[str] | None, option("COLUMN", _LABEL)] = None,
    target: Target = None,
    id: Annotated[str | None, option("COLUMN", "Your key for a row. Never a feature.", _COLUMNS)] = None,
    annotator: Annotated[str | None, option("COLUMN", _ANNOTATOR, _COLUMNS)] = None,
    group: Annotated[str | None, option("COLUMN", _GROUP, _COLUMNS)] = None,
    ignore: Annotated[list[str] | None, option("COLUMN", _IGNORE, _COLUMNS)] = None,
    type: Annotated[list[str] | None, option("COLUMN=TYPE", _TYPE, _COLUMNS)] = None,
    missing_label: Annotated[list[str] | None, option("MARK", "No label, such as -1. Repeatable.", _COLUMNS)] = None,
    exact_labels: ExactLabels = False,
    decimal: Annotated[str | None, option(".|,", "The decimal mark, where 1,234 leaves it open.", _READING)] = None,
    date_order: Annotated[str | None, option("dmy|mdy", "Where 01/02/2024 leaves it open.", _READING)] = None,
) -> Columns:
    from raoloss.tables import LabelOptions
    from raoloss.workflow.job import ColumnOptions

    first, *more = label or [""]
    kinds = {name: kind.lower() for name, kind in pairs(type, "--type takes COLUMN=TYPE, as in zip=category").items()}
    labels = LabelOptions(missing_label or (), exact_labels, target=target)
    return ColumnOptions(first or None, id, ignore or (), kinds, decimal, date_order, labels, group, annotator, more)


def _reading(
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.", _READING)] = None,
    encoding: Annotated[str | None, option("NAME", "If not UTF-8, UTF-16 or Windows-1252.", _READING)] = None,
    delimiter: Annotated[str | None, option("CHAR", "The separator of fields, or tab or space.", _READING)] = None,
    header: Annotated[bool | None, option("--header/--no-header", _HEADER, _READING)] = None,
    plain_table: Annotated[bool, option("--plain-table", "Read an export as any other table.", _READING)] = False,
) -> Reading:
    from raoloss.tables import ReadOptions

    return ReadOptions(sheet, encoding, delimiter, header, plain_table)


_GROUPS: dict[str, Callable[..., Any]] = {"columns": _columns, "reading": _reading}


def with_groups(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Put the options of `_columns` and `_reading` in the place of a command's parameters `columns` and `reading`.

    Typer has no groups of options. `without` names those that mean nothing to the command.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = dict(inspect.signature(command).parameters)
        groups = {
            group: [one for one in inspect.signature(build).parameters.values() if one.name not in without]
            for group, build in _GROUPS.items()
            if group in own
        }

        @wraps(command)
        def run(**arguments: Any) -> None:
            built = {
                name: _GROUPS[name](**{one.name: arguments.pop(one.name) for one in groups[name]}) for name in groups
            }
            command(**arguments, **built)

        parameters = [one.replace(kind=one.KEYWORD_ONLY) for name in own for one in groups.get(name, [own[name]])]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def pairs(arguments: list[str] | None, usage: str) -> dict[str, str]:
    """The values of a repeatable option that takes NAME=VALUE."""
    found = {}
    for argument in arguments or ():
        name, _, value = argument.rpartition("=")
        if not name.strip():
            raise InputError(f"{usage}, not {argument!r}.")
        found[name] = value.strip()
    return found
