"""`raoloss bounds` and `raoloss reproduce`: the two papers' formulas and experiments."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from raoloss.cli import console
from raoloss.cli.options import Device, Jobs, option

Folder = Annotated[Path, option("DIR", "The folder for the tables and figures. Run again with it to resume.")]
Quick = Annotated[bool, option("--quick", "A short run that shows the output, in OUT/quick.")]
Mnist = Annotated[Path | None, option("DIR", "The four MNIST files. Default: download them.")]
Cifar = Annotated[Path | None, option("DIR", "The binary CIFAR-10 and CIFAR-100. Default: download them.")]
Full = Annotated[bool | None, option("--full/--narrow", "The paper's network, or a small one as the CPU's default.")]
PaperOnly = Annotated[bool, option("--paper-only", "Just the paper's four losses. With --full, one short run of each.")]
_OUT = Path("raoloss-paper")

reproduce = typer.Typer(no_args_is_help=True, help="Run the two papers' experiments.")


@reproduce.command()
def theory(out: Folder = _OUT, quick: Quick = False) -> None:
    """The Fisher–Rao paper's bounds and gradients: Tables 1 and 2, Figures 1 to 3."""
    from raoloss.reproduce.theory import reproduce_theory

    _run(lambda _: reproduce_theory(quick), out, quick)


@reproduce.command()
def synthetic(out: Folder = _OUT, quick: Quick = False, jobs: Jobs = 1) -> None:
    """The Fisher–Rao paper's synthetic experiment: Table 3 and Figure 4. Takes minutes."""
    from raoloss.reproduce.synthetic import reproduce_synthetic

    _run(partial(reproduce_synthetic, quick, out / "runs", jobs), out, quick)


@reproduce.command()
def mnist(data: Mnist = None, out: Folder = _OUT, quick: Quick = False, jobs: Jobs = 1) -> None:
    """The Fisher–Rao paper's MNIST experiment: Table 4 and Figure 5. Takes about an hour of one core."""
    from raoloss.reproduce.mnist import reproduce_mnist

    _run(partial(reproduce_mnist, data, quick, out / "runs", jobs), out, quick)


@reproduce.command()
def curvature(
    data: Cifar = None,
    device: Device = "cpu",
    full: Full = None,
    out: Folder = _OUT,
    quick: Quick = False,
    paper_only: PaperOnly = False,
) -> None:
    """The curved label space paper's CIFAR experiment and Figure 1. Narrow, it takes 50 minutes of one core."""
    from raoloss.reproduce.curved.experiments import SETTINGS, reproduce_curvature
    from raoloss.reproduce.curved.variants import IN_THE_PAPER, VARIANTS

    size, variants = _size(device, full, quick), IN_THE_PAPER if paper_only else VARIANTS
    setting = SETTINGS["brief" if paper_only and size == "full" else size]
    _run(partial(reproduce_curvature, setting, out / "runs", data, device, variants=variants), out, quick)


@reproduce.command()
def transfer(
    data: Cifar = None, device: Device = "cpu", full: Full = None, out: Folder = _OUT, quick: Quick = False
) -> None:
    """The curved label space paper's transfer from CIFAR-10 to CIFAR-100. It reuses the runs of `curvature`."""
    from raoloss.reproduce.curved.experiments import SETTINGS, reproduce_transfer

    _run(partial(reproduce_transfer, SETTINGS[_size(device, full, quick)], out / "runs", data, device), out, quick)


def _size(device: str, full: bool | None, quick: bool) -> str:
    is_full = device != "cpu" if full is None else full
    return "quick" if quick else "full" if is_full else "narrow"


def _run(experiment: Callable[..., Any], out: Path, quick: bool) -> None:
    """`experiment` takes the progress callback, and returns an `Outcome`."""
    with console.progress_bars() as progress:
        outcome = experiment(progress)
    folder = out / "quick" if quick else out
    outcome.save(folder)
    for name, caption in outcome.captions.items():
        console.out.print(f"{caption}\n{outcome.tables[name].to_string(index=False, na_rep='-')}\n")
    if quick:
        console.out.print("This was a quick run. Leave out --quick for the paper's setting.")
    console.out.print(f"Saved in {folder}")


def bounds(
    classes: Annotated[int, typer.Option(help="The number of classes, K.")],
    noise_rate: Annotated[float, typer.Option(help="The share of wrong labels, η, such as 0.3.")],
    q: Annotated[float, typer.Option(help="The q of q-cross entropy: 0 is MAE and 1 is cross entropy.")] = 0.7,
    plot: Annotated[Path | None, typer.Option(help="Draw the paper's bounds to a .png, .svg or .pdf.")] = None,
) -> None:
    """How much uniformly wrong labels can hurt each loss, at worst."""
    import pandas as pd

    from raoloss.losses.bounds import noise_bounds
    from raoloss.losses.registry import get_loss, loss_names
    from raoloss.report.loss_styles import loss_title
    from raoloss.report.style import save_figure
    from raoloss.report.theory import plot_bounds_by_noise

    rows = []
    for name in loss_names():
        if name == "forward-corrected":  # a wrapper, with no formula of its own
            continue
        loss = get_loss(name, q=q) if name == "q-cross-entropy" else get_loss(name)
        rows.append((loss_title(name), loss.extra_repr(), *noise_bounds(loss, classes, noise_rate)))
    table = pd.DataFrame(rows, columns=["loss", "options", "A", "B"]).sort_values("A", kind="stable")
    console.out.print(table.to_string(index=False, float_format="{:.4f}".format))
    console.out.print(
        f"\nNearer 0 is more robust: with {100 * noise_rate:g}% of labels uniformly wrong among {classes} classes, the "
        "best model for the wrong labels is at most |B| worse on clean data, and at most A better on the wrong labels, "
        "than the best model for clean ones (in mean loss, not accuracy)."
    )
    if plot:
        save_figure(plot_bounds_by_noise(classes, q, mark=noise_rate), plot)
        console.out.print(f"Saved {plot}")
