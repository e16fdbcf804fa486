"""`raoloss reproduce curvature|transfer`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raoloss.cli import console
from raoloss.cli.reproduce import FOLDER, Folder, Quick, show

if TYPE_CHECKING:
    from raoloss.reproduce.outcome import Outcome

Data = Annotated[
    Path | None,
    typer.Option(help="Folder with the binary versions of CIFAR-10 and CIFAR-100. Default: download them."),
]
Device = Annotated[str, typer.Option(help="Where to train: cpu, cuda, ...")]
Full = Annotated[
    bool | None,
    typer.Option("--full/--narrow", help="The paper's network, or a small one. Default: narrow on the CPU, else full."),
]
PaperOnly = Annotated[
    bool, typer.Option("--paper-only", help="Just the paper's four losses. With its network, one short run of each.")
]


def curvature(
    data: Data = None,
    device: Device = "cpu",
    full: Full = None,
    out: Folder = FOLDER,
    quick: Quick = False,
    paper_only: PaperOnly = False,
) -> None:
    """The curved label space paper's CIFAR experiment and Figure 1. Narrow, it takes 45 minutes of one core."""
    from raoloss.reproduce.curved.experiments import reproduce_curvature
    from raoloss.reproduce.curved.variants import IN_THE_PAPER, VARIANTS

    experiment = partial(reproduce_curvature, variants=IN_THE_PAPER if paper_only else VARIANTS)
    _run(experiment, data, device, full, out, quick, "brief" if paper_only else "full")


def transfer(
    data: Data = None, device: Device = "cpu", full: Full = None, out: Folder = FOLDER, quick: Quick = False
) -> None:
    """The curved label space paper's transfer from CIFAR-10 to CIFAR-100. It reuses the runs of `curvature`."""
    from raoloss.reproduce.curved.experiments import reproduce_transfer

    _run(reproduce_transfer, data, device, full, out, quick)


def _run(
    experiment: Callable[..., "Outcome"],
    data: Path | None,
    device: str,
    full: bool | None,
    out: Path,
    quick: bool,
    full_setting: str = "full",
) -> None:
    from raoloss.reproduce.curved.experiments import SETTINGS

    full = device != "cpu" if full is None else full
    setting = SETTINGS["quick" if quick else full_setting if full else "narrow"]
    with console.progress_bars() as progress:
        outcome = experiment(setting, out / "runs", data, device, progress)
    show(outcome, out, quick)
