"""Section 5 of the paper: flat against curved on CIFAR-10 and CIFAR-100, and transfer from the one to the other."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from sklearn.metrics import confusion_matrix

from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.reproduce.curved.all_cnn import Setting
from raoloss.reproduce.curved.cifar_files import Images, load_cifar
from raoloss.reproduce.curved.study import Study, Trained
from raoloss.reproduce.curved.variants import BASELINE, TRANSFERRED, VARIANTS, Variant
from raoloss.reproduce.outcome import Outcome
from raoloss.training.devices import usable_device

_RATES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)
SETTINGS = {
    setting.name: setting
    for setting in (
        Setting("full", 96, 32, steps=35_000, batch_size=128, dropout=0.5, learning_rates=_RATES),
        Setting("brief", 96, 32, steps=12_000, batch_size=128, dropout=0.5, learning_rates=(0.003,), n_seeds=1),
        Setting("narrow", 16, 16, steps=1500, batch_size=64, dropout=0.0, learning_rates=_RATES),
        Setting("quick", 8, 16, 80, 32, dropout=0.0, learning_rates=(0.01,), n_seeds=1, autoencoder_steps=80),
    )
}


def reproduce_curvature(
    setting: Setting,
    runs: Path,
    data: Path | None = None,
    device: str = "cpu",
    progress: Progress = silent,
    variants: Iterable[Variant] = VARIANTS,
) -> Outcome:
    """Finished runs are kept in the folder `runs`, and are not trained again."""
    tables, captions, figures = {}, {}, {}
    for study in _studies(setting, runs, data, device, progress):
        results = {variant: study.tuned(variant) for variant in variants}
        name = f"{study.data.name}-{setting.name}"
        tables[name] = _table(study.data, results)
        captions[name] = f"{study.data.name.upper()}. {_describe(study)}"
        figures[f"{name}-figure-1"] = _confusions(study.data, results[BASELINE]).plot()
    return Outcome(tables, captions, figures)


def reproduce_transfer(
    setting: Setting, runs: Path, data: Path | None = None, device: str = "cpu", progress: Progress = silent
) -> Outcome:
    """Each loss trains on CIFAR-10, and then the same network, with a new class layer, on CIFAR-100."""
    source, target = _studies(setting, runs, data, device, progress)
    results = {variant: target.tuned(variant, starts=source.tuned(variant)) for variant in TRANSFERRED}
    results["cross entropy, no transfer", "flat"] = target.tuned(BASELINE)
    name = f"transfer-{setting.name}"
    return Outcome({name: _table(target.data, results)}, {name: f"CIFAR-100 after CIFAR-10. {_describe(target)}"}, {})


def _studies(setting: Setting, runs: Path, data: Path | None, device: str, progress: Progress) -> list[Study]:
    usable_device(device)  # before a download
    return [Study(load_cifar(name, data), setting, device, runs, progress) for name in ("cifar-10", "cifar-100")]


def _describe(study: Study) -> str:
    setting = study.setting
    return (
        f"{setting.name.capitalize()} setting: width {setting.width}, {setting.pixels} pixels, "
        f"{setting.steps:,} steps of {setting.batch_size} from {len(study.data.labels):,} images; "
        f"seeds: {setting.n_seeds}. Test accuracy and outside_group are in percent"
    )


def _table(data: Images, results: dict[Variant, list[Trained]]) -> pd.DataFrame:
    tree, true = data.hierarchy, data.test_labels
    runs = pd.DataFrame(
        {
            "loss": loss,
            "similarity": source,
            "learning_rate": run.learning_rate,
            "accuracy": 100 * (run.predicted.numpy() == true).mean(),
            "outside_group": 100 * tree.share_outside_group(true, run.predicted),
            "tree_distance": tree.mean_tree_distance(true, run.predicted),
        }
        for (loss, source), trained in results.items()
        for run in trained
    )
    table = runs.groupby(["loss", "similarity", "learning_rate"], sort=False).agg(["mean", "std"]).round(3)
    table.columns = [measure if part == "mean" else f"{measure}_std" for measure, part in table.columns]
    return table.reset_index()


def _confusions(data: Images, trained: list[Trained]) -> LabelSpace:
    classes = data.hierarchy.classes
    counts = sum(confusion_matrix(data.test_labels, run.predicted, labels=range(len(classes))) for run in trained)
    return LabelSpace.from_confusion(counts, classes)
