"""What `raoloss fit`, `audit` and `evaluate` print."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from raoloss.cli.console import out, progress_bars
from raoloss.cli.review import review_command
from raoloss.progress import Progress
from raoloss.report.wording import clip, counted

if TYPE_CHECKING:
    from raoloss.workflow.job import Job
    from raoloss.workflow.results import Results

_COLUMNS_LISTED_SINGLY = 20
_NAMES_IN_A_GROUP = 4
_CLASSES_LISTED = 20


def run_and_print(run_job: "Callable[[Job, Progress], Results]", job: "Job") -> None:
    """Print the result, the notes that may need a decision, and what to do next. The summary and report have more."""
    with progress_bars() as progress:
        results = run_job(job, progress)
    summary, folder = results.summary, job.out
    out.print(f"Read {summary['rows']:,} rows in {len(summary['classes']):,} classes from {summary['data']}.\n")
    if job.trains:  # otherwise the use of the columns is settled
        out.print("\n".join(_column_lines(summary["columns"])) + "\n")
    parts = [list(_findings(summary)), list(_test_lines(summary)) if summary["test_rows"] else []]
    for headline, *details in filter(None, parts[::-1] if job.model else parts):
        out.print(headline, style="bold")
        out.print("".join(f"{line}\n" for line in details))
    for note in results.notes:
        out.print(f"Note: {note}", style="yellow")
    out.print(f"Wrote {', '.join(file.name for file in results.files)} to {folder}.")
    out.print(f"Next: {summary['next_step']}")
    out.print(f"  {review_command(folder)}", style="bold")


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
