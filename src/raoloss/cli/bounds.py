"""`raoloss bounds`."""

from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli.console import out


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
    out.print(table.to_string(index=False, float_format="{:.4f}".format))
    out.print(
        f"\nNearer 0 is more robust: with {100 * noise_rate:g}% of labels uniformly wrong among {classes} classes, the "
        "best model for the wrong labels is at most |B| worse on clean data, and at most A better on the wrong labels, "
        "than the best model for clean ones (in mean loss, not accuracy)."
    )
    if plot:
        save_figure(plot_bounds_by_noise(classes, q, mark=noise_rate), plot)
        out.print(f"Saved {plot}")
