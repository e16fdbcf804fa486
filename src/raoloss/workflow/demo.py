"""`raoloss demo`: the whole job on scikit-learn's handwritten digits, with labels spoilt on purpose."""

import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from raoloss.noise import corrupt
from raoloss.progress import Progress, silent
from raoloss.workflow.fitting import fit_file
from raoloss.workflow.inputs import ColumnOptions
from raoloss.workflow.job import Job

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
    with tempfile.TemporaryDirectory(prefix="raoloss-") as scratch:
        train_file, test_file = Path(scratch, "digits.csv"), Path(scratch, "digits-test.csv")
        train.assign(digit=given).to_csv(train_file, index=False)
        test.assign(digit=test_true).to_csv(test_file, index=False)
        job = Job(str(train_file), out, ColumnOptions(label="digit"), test=str(test_file), seed=seed)
        fitted = fit_file(job, progress)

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
        files=fitted.files,
    )
