"""`raoloss demo`."""

from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import console, options
from raoloss.cli.review import review_command


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path("raoloss-demo"),
    seed: options.Seed = 0,
) -> None:
    """Spoil the labels of some handwritten digits, train on them, and find the wrong ones. Needs no network."""
    from raoloss.workflow.demo import run_demo

    with console.progress_bars() as progress:
        result = run_demo(out, seed, progress)
    console.out.print(
        f"Trained on {result.rows:,} handwritten digits, after making {result.wrong:,} of their labels wrong "
        f"({result.wrong / result.rows:.1%}).\n\n"
        "Accuracy on test rows with true labels:\n"
        f"  {result.plain_accuracy:6.1%}  plain cross entropy (scikit-learn's MLPClassifier)\n"
        f"  {result.early_stopped_accuracy:6.1%}  the same, with early stopping\n"
        f"  {result.accuracy:6.1%}  raoloss\n\n"
        f"raoloss flagged {result.flagged:,} rows, and so found {result.found:,} "
        f"of the {result.wrong:,} wrong labels.\n\n"
        f"Wrote {', '.join(file.name for file in result.files)} to {out}.\n"
        "Try your own table: raoloss fit DATA --label COLUMN\n"
        f"See the digits and fix their labels in your browser: {review_command(out)}"
    )
