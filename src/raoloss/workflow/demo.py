"""`raoloss demo`: the whole job on scikit-learn's handwritten digits, with labels spoilt on purpose."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from raoloss.atomic import atomic_path
from raoloss.errors import InputError
from raoloss.noise import corrupt
from raoloss.progress import Progress, silent
from raoloss.workflow.fitting import fit_file
from raoloss.workflow.job import ColumnOptions, Job
from raoloss.workflow.outputs import check_folder

NOISE_RATE = 0.3
_BRIGHTEST_PIXEL = 16


@dataclass(frozen=True)
class Demo:
    rows: int
    wrong: int
    flagged: int
    found: int
    """Flagged rows whose label really is wrong."""
    accuracy: float
    plain_accuracy: float
    early_stopped_accuracy: float
    files: list[Path]


def run_demo(out: Path, seed: int = 0, progress: Progress = silent) -> Demo:
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    pixels = pixels / _BRIGHTEST_PIXEL
    train, test, true, test_true = train_test_split(pixels, digits, test_size=0.3, stratify=digits, random_state=seed)
    given = corrupt(true.to_numpy(), NOISE_RATE, seed=seed)
    train_file, test_file = out / f"digits-seed-{seed}.csv", out / f"digits-seed-{seed}-test.csv"
    check_folder(out)
    _keep(train.assign(digit=given), train_file)
    _keep(test.assign(digit=test_true), test_file)
    fitted = fit_file(Job(str(train_file), out, ColumnOptions(label="digit"), test=str(test_file), seed=seed), progress)

    baselines: list[float] = []
    for early_stopping in (False, True):
        progress("Training with plain cross entropy", len(baselines) / 2)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network = MLPClassifier(early_stopping=early_stopping, random_state=seed).fit(train, given)
        baselines.append(float(network.score(test, test_true)))

    wrong, flagged = given != true.to_numpy(), np.asarray(fitted.audit.flagged)
    return Demo(
        rows=len(train),
        wrong=int(wrong.sum()),
        flagged=int(flagged.sum()),
        found=int((wrong & flagged).sum()),
        accuracy=fitted.summary["test_accuracy"],
        plain_accuracy=baselines[0],
        early_stopped_accuracy=baselines[1],
        files=[train_file, test_file, *fitted.files],
    )


def _keep(frame: pd.DataFrame, path: Path) -> None:
    """The data stays in the folder, since a review shows its rows."""
    content = frame.to_csv(index=False).encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} is not as the demo writes it, and will not be overwritten. Choose another --out.")
    with atomic_path(path) as draft:
        draft.write_bytes(content)
