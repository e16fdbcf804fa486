"""What `raoloss fit`, `audit` and `evaluate` print."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from raoloss.cli.console import out
from raoloss.cli.review import review_command
from raoloss.report.wording import clip, counted
from raoloss.workflow.job import Job
from raoloss.workflow.writing.results import Results

_MOST_LISTED = 20  # columns, or classes


def print_results(job: Job, results: Results) -> None:
    """The result, the notes that may need a decision, and what to do next. The summary and report have more."""
    summary, folder = results.summary, job.out
    out.print(f"Read {summary['rows']:,} rows {summary['about_labels']} from {summary['data']}.\n")
    if job.trains:  # otherwise the use of the columns is settled
        out.print("\n".join(_column_lines(summary["columns"])) + "\n")
    parts = [list(_findings(summary)), list(_test_lines(summary)) if summary["test_rows"] else []]
    for headline, *details in filter(None, parts[::-1] if job.model else parts):
        out.print(headline, style="bold")
        out.print("".join(f"{line}\n" for line in details))
    for sentence in summary["data_issues"].get("about", ()):
        out.print(sentence)
    for note in results.notes:
        out.print(f"Note: {note}", style="yellow")
    out.print(f"Wrote {', '.join(file.name for file in results.files)} to {folder}.")
    out.print(f"Next: {summary['next_step']}")
    out.print(f"  {review_command(folder)}", style="bold")


def _column_lines(columns: list[dict[str, str]]) -> list[str]:
    """A line for each column or, in a wide table, for each use and for the first that are ignored."""
    lines = [(column["name"], column["use"], column["reason"]) for column in columns]
    if len(columns) > _MOST_LISTED:
        uses = Counter(column["use"] for column in columns)
        ignored = [line for line in lines if line[1] == "ignored"][:_MOST_LISTED]
        lines = [(counted(count, "column"), use, "") for use, count in uses.items()] + ignored
    width = min(max((len(name) for name, _, _ in lines), default=0), 40)
    return [f"  {name:<{width}}  {use:<8}  {reason}".rstrip() for name, use, reason in lines]


def _findings(summary: dict[str, Any]) -> Iterator[str]:
    yield from summary["verdict"]
    yield from summary.get("about_annotators", ())
    yield from (one["sentence"] for one in summary["slices"][:1])
    if summary["verified"]:
        rows, corrections = counted(summary["verified"], "row"), counted(summary["corrected"], "correction")
        to_apply = " raoloss apply writes a corrected copy of the data." if summary["corrected"] else ""
        yield f"Verified so far: {rows}, with {corrections}.{to_apply}"


def _test_lines(summary: dict[str, Any]) -> Iterator[str]:
    yield from summary["about_test"]
    if not (classes := summary["test_classes"]):
        return
    if len(classes) > _MOST_LISTED:
        classes = sorted((one for one in classes if one["rows"]), key=lambda one: one["recall"])[:_MOST_LISTED]
        yield "These classes have the lowest recall, and summary.json has them all:"
    names = [clip(one["class"], 40) for one in classes]
    width = max(map(len, ["class", *names]))
    yield f"  {'class':<{width}}  {'rows':>9}  precision  recall"
    for name, one in zip(names, classes, strict=True):
        precision, recall = ("-" if one[key] is None else f"{one[key]:.1%}" for key in ("precision", "recall"))
        yield f"  {name:<{width}}  {one['rows']:>9,}  {precision:>9}  {recall:>6}"
