"""What `raoloss fit`, `audit` and `evaluate` print."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from raoloss.cli.console import out
from raoloss.cli.review import review_command
from raoloss.report.wording import clip, counted

_COLUMNS_LISTED_SINGLY = 20
_NAMES_IN_A_GROUP = 4
_CLASSES_LISTED = 20


def print_summary(summary: dict[str, Any], files: Sequence[Path]) -> None:
    out.print(f"Read {summary['rows']:,} rows in {len(summary['classes']):,} classes from {summary['data']}.\n")
    for line in _column_lines(summary["columns"]):
        out.print(line)
    out.print()
    headline, *details = _findings(summary)
    out.print(headline, style="bold")
    for line in details:
        out.print(line)
    if summary["test_rows"]:
        out.print("\n" + "\n".join(_test_lines(summary)))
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
        rows, corrections = counted(summary["verified"], "row"), counted(summary["corrected"], "correction")
        yield f"Verified so far: {rows}, with {corrections}."


def _test_lines(summary: dict[str, Any]) -> Iterator[str]:
    yield from summary["about_test"]
    classes = summary["test_classes"]
    if len(classes) > _CLASSES_LISTED:
        classes = sorted((one for one in classes if one["rows"]), key=lambda one: one["recall"])[:_CLASSES_LISTED]
        yield "These classes have the lowest recall, and summary.json has them all:"
    names = [clip(one["class"], 40) for one in classes]
    width = max(map(len, ["class", *names]))
    yield f"  {'class':<{width}}  {'rows':>9}  precision  recall"
    for name, one in zip(names, classes, strict=True):
        precision, recall = ("-" if one[key] is None else f"{one[key]:.1%}" for key in ("precision", "recall"))
        yield f"  {name:<{width}}  {one['rows']:>9,}  {precision:>9}  {recall:>6}"
