"""`raoloss apply`."""

from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import console, options

_CHANGES_LISTED = 15


@options.with_groups()
def apply(
    data: options.Data,
    review: Annotated[
        str, typer.Argument(metavar="REVIEW", help="A review sheet, or the folder of a run for all its answers.")
    ],
    out: Annotated[Path, options.option("FILE", "Where to write the corrected data, in the format of DATA.")],
    reading: options.Reading,
    overwrite: options.Overwrite = False,
    label: Annotated[str | None, options.option("COLUMN", "The labels, if the sheet leaves it open.")] = None,
    target: options.Target = None,
    exact_labels: options.ExactLabels = False,
    changes: Annotated[Path | None, options.option("FILE", "Also list each change as CSV, with who made it.")] = None,
) -> None:
    """Write a copy of the data with a reviewer's corrections."""
    from raoloss.atomic import atomic_path
    from raoloss.tables.spreadsheet import write_csv
    from raoloss.workflow.applying import apply_corrections, check_list_of_changes

    if changes:
        check_list_of_changes(changes, out, [data, review], overwrite)
    applied = apply_corrections(
        data, review, out, label, reading, target=target, exact_labels=exact_labels, overwrite=overwrite
    )
    if applied.label is None:
        console.out.print(f"Majority labels that the review changed: {applied.changes.total():,}.")
    else:
        console.out.print(f"Labels changed in column {applied.label!r}: {applied.changes.total():,}.")
    listed = applied.changes.most_common(_CHANGES_LISTED)
    for (old, new), count in listed:
        console.out.print(f"{count:>8,}  {old or '(empty)'} -> {new}")
    if rest := applied.changes.total() - sum(count for _, count in listed):
        console.out.print(f"{rest:>8,}  other changes")
    console.out.print(f"Labels confirmed as they were: {applied.confirmed:,}.")
    for note in applied.notes:
        console.out.print(f"Note: {note}", style="yellow")
    console.out.print(f"Wrote {out}, and read it back. Every other cell is unchanged.")
    if changes:
        with atomic_path(changes) as draft:
            write_csv(applied.rows, draft)
        console.out.print(f"Listed the changes in {changes}.")
