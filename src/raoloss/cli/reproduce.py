"""`raoloss reproduce theory|synthetic|mnist`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raoloss.cli import console

if TYPE_CHECKING:
    from raoloss.reproduce.outcome import Outcome

Folder = Annotated[Path, typer.Option(help="Folder for the tables and figures. Run again with it to resume.")]
Quick = Annotated[bool, typer.Option("--quick", help="A short run that shows the output, in OUT/quick.")]
Jobs = Annotated[int, typer.Option(min=1, help="Processes that train at once.")]
FOLDER = Path("raoloss-paper")


def theory(out: Folder = FOLDER, quick: Quick = False) -> None:
    """The Fisher–Rao paper's bounds and gradients: Tables 1 and 2, Figures 1 to 3."""
    from raoloss.reproduce.theory import reproduce_theory

    show(reproduce_theory(quick), out, quick)


def synthetic(out: Folder = FOLDER, quick: Quick = False, jobs: Jobs = 1) -> None:
    """The Fisher–Rao paper's synthetic experiment: Table 3 and Figure 4. Takes minutes."""
    from raoloss.reproduce.synthetic import reproduce_synthetic

    with console.progress_bars() as progress:
        outcome = reproduce_synthetic(quick, out / "runs", jobs, progress)
    show(outcome, out, quick)


def mnist(
    data: Annotated[Path | None, typer.Option(help="Folder with the four MNIST files. Default: download them.")] = None,
    out: Folder = FOLDER,
    quick: Quick = False,
    jobs: Jobs = 1,
) -> None:
    """The Fisher–Rao paper's MNIST experiment: Table 4 and Figure 5. Takes about an hour of one core."""
    from raoloss.reproduce.mnist import reproduce_mnist

    with console.progress_bars() as progress:
        outcome = reproduce_mnist(data, quick, out / "runs", jobs, progress)
    show(outcome, out, quick)


def show(outcome: "Outcome", out: Path, quick: bool) -> None:
    folder = out / "quick" if quick else out
    outcome.save(folder)
    for name, caption in outcome.captions.items():
        console.out.print(f"{caption}\n{outcome.tables[name].to_string(index=False, na_rep='-')}\n")
    if quick:
        console.out.print("This was a quick run. Leave out --quick for the paper's setting.")
    console.out.print(f"Saved in {folder}")
