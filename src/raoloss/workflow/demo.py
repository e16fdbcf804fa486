"""`raoloss demo`: the whole job on scikit-learn's handwritten digits, with labels spoilt on purpose."""

import warnings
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


def run_demo(out: Path, seed: int = 0, progress: Progress = silent) -> str:
    """Returns what was found, to be printed."""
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
    return (
        f"Trained on {len(train):,} handwritten digits, after making {wrong.sum():,} of their labels wrong "
        f"({wrong.mean():.1%}).\n\n"
        "Accuracy on test rows with true labels:\n"
        f"  {baselines[0]:6.1%}  plain cross entropy (scikit-learn's MLPClassifier)\n"
        f"  {baselines[1]:6.1%}  the same, with early stopping\n"
        f"  {fitted.summary['test_accuracy']:6.1%}  raoloss\n\n"
        f"raoloss flagged {flagged.sum():,} rows, and so found {(wrong & flagged).sum():,} "
        f"of the {wrong.sum():,} wrong labels.\n\n"
        f"Wrote {', '.join(file.name for file in (train_file, test_file, *fitted.files))} to {out}."
    )


def _keep(frame: pd.DataFrame, path: Path) -> None:
    """The data stays in the folder, since a review shows its rows."""
    content = frame.to_csv(index=False).encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} is not as the demo writes it, and will not be overwritten. Choose another --out.")
    with atomic_path(path) as draft:
        draft.write_bytes(content)
