"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from raoloss.errors import InputError

if TYPE_CHECKING:
    from raoloss.tables import ReadOptions
    from raoloss.workflow.job import ColumnOptions

OUT = Path("raoloss-out")


def option(panel: str | None, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


_COLUMNS, _READING, _REVIEW = "Columns", "Reading the table", "Review"
_FORMATS = (
    "CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not; a labelling tool's export; - for standard input"
)

Data = Annotated[str, typer.Argument(metavar="DATA", help=f"{_FORMATS}; or a folder of images.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model.raoloss file.")]
Out = Annotated[Path, option(None, "DIR", "The folder for the results and the answers.")]
Overwrite = Annotated[bool, option(None, None, "Replace what --out holds, even from another job.", "--overwrite")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
Corrections = Annotated[list[str] | None, option(_REVIEW, "SHEET", "A sheet with answers outside --out. Repeatable.")]
Xlsx = Annotated[bool, option(_REVIEW, None, "Write the sheet as a workbook with a drop-down of classes.", "--xlsx")]
TestSheet = Annotated[str | None, option(_READING, "NAME", "The sheet of the --test workbook.")]
ExactLabels = Annotated[bool, option(_COLUMNS, None, "Keep labels such as mW and MW apart.", "--exact-labels")]

_LABEL = "The column of labels. Repeat it if each annotator has a column. Image folders and exports need none."
_ANNOTATOR = "Who gave each label. Lines that share an --id are then answers to one item."
_GROUP = "Rows that share a value, such as one customer's, are never used to judge each other."
_IGNORE = "Keep a column out of the model and of every output. Repeatable."
_TYPE = "Use a column as number, category, date, text, image, vector or ignored. Repeatable."
_HEADER = "Whether a row names the columns. If none does, they are 1, 2, 3 and so on."


def _columns(
    label: Annotated[list[str] | None, option(None, "COLUMN", _LABEL)] = None,
    id: Annotated[str | None, option(_COLUMNS, "COLUMN", "Your key for a row. Never a feature.", "--id")] = None,
    annotator: Annotated[str | None, option(_COLUMNS, "COLUMN", _ANNOTATOR)] = None,
    group: Annotated[str | None, option(_COLUMNS, "COLUMN", _GROUP)] = None,
    ignore: Annotated[list[str] | None, option(_COLUMNS, "COLUMN", _IGNORE)] = None,
    types: Annotated[list[str] | None, option(_COLUMNS, "COLUMN=TYPE", _TYPE, "--type")] = None,
    missing_label: Annotated[list[str] | None, option(_COLUMNS, "MARK", "No label, such as -1. Repeatable.")] = None,
    exact_labels: ExactLabels = False,
    decimal: Annotated[str | None, option(_READING, ".|,", "The decimal mark, where 1,234 leaves it open.")] = None,
    date_order: Annotated[str | None, option(_READING, "dmy|mdy", "Where 01/02/2024 leaves it open.")] = None,
) -> "ColumnOptions":
    from raoloss.tables import LabelOptions
    from raoloss.workflow.job import ColumnOptions

    first, *more = label or [""]
    kinds = {name: kind.lower() for name, kind in pairs(types, "--type takes COLUMN=TYPE, as in zip=category").items()}
    labels = LabelOptions(missing_label or (), exact_labels)
    return ColumnOptions(first or None, id, ignore or (), kinds, decimal, date_order, labels, group, annotator, more)


def _reading(
    sheet: Annotated[str | None, option(_READING, "NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, option(_READING, "NAME", "If not UTF-8, UTF-16 or Windows-1252.")] = None,
    delimiter: Annotated[str | None, option(_READING, "CHAR", "The separator of fields, or tab or space.")] = None,
    header: Annotated[bool | None, option(_READING, None, _HEADER, "--header/--no-header")] = None,
    plain_table: Annotated[bool, option(_READING, None, "Read an export as any other table.", "--plain-table")] = False,
) -> "ReadOptions":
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
