"""What `raoloss fit` and `raoloss audit` print."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from raoloss.cli.console import out
from raoloss.cli.review import review_command

_COLUMNS_LISTED_SINGLY = 20
_NAMES_IN_A_GROUP = 4


def print_summary(summary: dict[str, Any], files: Sequence[Path]) -> None:
    out.print(f"Read {summary['rows']:,} rows in {len(summary['classes']):,} classes from {summary['data']}.\n")
    for line in _column_lines(summary["columns"]):
        out.print(line)
    out.print()
    headline, *details = _findings(summary)
    out.print(headline, style="bold")
    for line in details:
        out.print(line)
    out.print()
    for note in summary["notes"]:
        out.print(f"Note: {note}", style="yellow")
    out.print(f"Wrote {', '.join(file.name for file in files)} to {files[0].parent}.")
    out.print(f"Next: {summary['next_step']}")
    out.print(f"  {review_command(files[0].parent)}", style="bold")


def _column_lines(columns: list[dict[str, str]]) -> Iterator[str]:
    """A line for each column or, in a wide table, for each group of columns that were read alike."""
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for column in columns:
        name, use, reason = column["name"], column["use"], column["reason"]
        if len(columns) <= _COLUMNS_LISTED_SINGLY:
            groups[use, reason, name].append(name)
        else:
            groups[use, "few different values" if use == "category" else reason, ""].append(name)
    titles = [
        ", ".join(names) if len(names) <= _NAMES_IN_A_GROUP else f"{names[0]}, {names[1]} and {len(names) - 2:,} more"
        for names in groups.values()
    ]
    width = min(max(map(len, titles), default=0), 40)
    for (use, reason, _), title in zip(groups, titles, strict=True):
        yield f"  {title:<{width}}  {use:<8}  {reason}"


def _findings(summary: dict[str, Any]) -> Iterator[str]:
    yield from summary["verdict"]
    yield from summary.get("about_annotators", ())
    if summary["verified"]:
        yield f"Verified so far: {summary['verified']:,} rows, of which {summary['corrected']:,} were corrected."
    if summary["test_rows"]:
        yield f"Test accuracy: {summary['test_accuracy']:.1%} on {summary['test_rows']:,} rows."
