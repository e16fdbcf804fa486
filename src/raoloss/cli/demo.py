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
        found = run_demo(out, seed, progress)
    console.out.print(f"{found}\nTry your own table: raoloss fit DATA --label COLUMN")
    console.out.print(f"See the digits and fix their labels in your browser: {review_command(out)}")
