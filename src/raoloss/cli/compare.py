"""`raoloss compare`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from raoloss.cli import console, options
from raoloss.cli.options import TRAINING, option
from raoloss.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_OUT, _LOSSES = Path("raoloss-compare"), "cross-entropy,mse,fisher-rao,hellinger"


@options.with_groups("id", "annotator", "group")
def compare(
    data: options.Data,
    columns: options.Columns,
    reading: options.Reading,
    test: Annotated[str | None, option("FILE", "Rows with trusted labels. Default: a fifth of DATA.")] = None,
    test_sheet: options.TestSheet = None,
    out: Annotated[Path, option("DIR", "The folder for the results. Run again with it to resume.")] = _OUT,
    overwrite: options.Overwrite = False,
    losses: Annotated[str, option("NAME,...", "Each may have options, as in q-cross-entropy:q=0.3. Or all.")] = _LOSSES,
    noise_kinds: Annotated[str, option("KIND,...", "uniform, pair, feature or, in a hierarchy, similar.")] = "uniform",
    noise_rates: Annotated[str, option("SHARE,...", "Labels to make wrong. 0 keeps them as given.")] = "0,0.2,0.4",
    hierarchy: Annotated[str | None, option("FILE", "Each class and its parent. It adds the curved losses.")] = None,
    seeds: Annotated[int, option("N", "Repeats of each run.", TRAINING, min=1)] = 3,
    epochs: Annotated[int, option("N", "Passes over the rows.", TRAINING, min=1)] = 30,
    hidden: Annotated[str | None, option("UNITS,...", "Default: 64,64, and 0 (no layer) for text.", TRAINING)] = None,
    learning_rates: Annotated[str | None, option("RATE,...", "For AdamW. Default: 0.0001 to 0.03.", TRAINING)] = None,
    encoder: options.Encoder = "auto",
    device: options.Device = "cpu",
    jobs: options.Jobs = 1,
) -> None:
    """Find the loss that copes best with wrong labels on your data."""
    from raoloss.compare.tables import CURVES, FIGURE, RESULTS, compare_losses
    from raoloss.losses.registry import loss_names
    from raoloss.workflow import outputs
    from raoloss.workflow.job import Job
    from raoloss.workflow.reading.data import read_data
    from raoloss.workflow.reading.held_out import HeldOutData

    settings: dict[str, Any] = {
        "losses": loss_names() if losses == "all" else _split(losses, "--losses", str),
        "noise_kinds": _split(noise_kinds, "--noise-kinds", str.lower),
        "noise_rates": _split(noise_rates, "--noise-rates", float),
        "learning_rates": _split(learning_rates, "--learning-rates", float),
        "hidden": [] if hidden == "0" else _split(hidden, "--hidden", int),
    }
    job = Job(data, out, columns, reading, test=test, test_sheet=test_sheet, hierarchy=hierarchy)
    with job.open_data() as table:
        training = read_data(job, table)
    if training.labels.kind != "class":
        raise InputError(f"compare is for classes, but these labels were read as --target {training.labels.kind}.")
    held_out = HeldOutData(job, training) if test else None
    outputs.check_folder(out)
    for name in (RESULTS, CURVES, FIGURE):
        outputs.check_not_input(out / name, job.inputs)
        if (out / name).exists() and not (overwrite or (out / "runs").is_dir()):
            raise outputs.not_ours(out / name)
    schema = training.schema()
    test_rows, test_notes = held_out.read(schema) if held_out else (None, [])
    for note in (*training.notes, *schema.notes, *test_notes):
        console.err.print(note)

    kinds = {column.name: column.kind for column in schema.used}
    with console.progress_bars() as progress:
        results = compare_losses(
            schema.parse(training.features),
            training.labels.texts,
            X_test=test_rows,
            y_test=held_out and held_out.label_texts,
            n_seeds=seeds,
            epochs=epochs,
            hierarchy=hierarchy,
            column_types=kinds,
            encoder=encoder,
            device=device,
            out=out,
            n_jobs=jobs,
            progress=progress,
            **settings,
        )
    _print_results(results, seeds)
    console.out.print(f"Saved {RESULTS}, {CURVES} and {FIGURE} in {out}")


def _split(text: str | None, option: str, convert: Callable[[str], Any]) -> list[Any] | None:
    if text is None:
        return None
    try:
        return [convert(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, got {text!r}") from None


def _print_results(results: "pd.DataFrame", seeds: int) -> None:
    from raoloss.report.learning_curves import noise_title

    console.out.print(f"Accuracy (%) against {results['scored_against'].iloc[0]}.")
    console.out.print(f"Mean ± standard deviation over seeds: {seeds}. Rates and epochs were chosen on noisy rows.")
    for (noise, rate), rows in results.groupby(["noise", "noise_rate"], sort=False):
        shown = rows[["loss"]].copy()
        shown["last epoch"], shown["rate"] = _percentages(rows, "last_accuracy"), _rates(rows, "last")
        shown["stopped early"], shown["its rate"] = _percentages(rows, "stopped_accuracy"), _rates(rows, "stopped")
        shown["epoch"] = rows["stopped_epoch"].round().astype(int)
        if "stopped_outside_group" in rows:
            shown["outside group"] = _percentages(rows, "stopped_outside_group")
            shown["tree distance"] = rows["stopped_tree_distance"].round(3)
        console.out.print(f"\n{noise_title(noise, rate)}\n{shown.to_string(index=False)}")
    console.out.print()
    if results[["last_rate_at_edge", "stopped_rate_at_edge"]].any(axis=None):
        console.out.print("* The smallest or largest rate tried. A wider --learning-rates may do better.")


def _percentages(rows: "pd.DataFrame", column: str) -> list[str]:
    pairs = 100 * rows[[column, f"{column}_std"]].to_numpy()
    return [f"{mean:.1f} ± {spread:.1f}".removesuffix(" ± nan") for mean, spread in pairs]


def _rates(rows: "pd.DataFrame", moment: str) -> "pd.Series":
    marks = rows[f"{moment}_rate_at_edge"].map({True: "*", False: " "})
    return rows[f"{moment}_learning_rate"].map("{:g}".format) + marks
