"""Two classes under heavy noise, where wrong labels are apt to pass for overlap."""

from sklearn.datasets import load_breast_cancer, make_blobs

from benchmarks.shared.audits import audit, score_flags
from raoloss.noise import corrupt

DATASETS = ["breast cancer", "blobs"]
WORST = {"F1": "min"}


def run(name, seed, most_rows):
    blobs = make_blobs(600, n_features=5, centers=2, random_state=seed)
    X, true = blobs if name == "blobs" else load_breast_cancer(return_X_y=True)
    for rate in (0.1, 0.2, 0.3, 0.4):
        y = corrupt(true, rate, seed=seed)
        yield score_flags(f"{rate:.0%} wrong", audit(X, y, seed), y != true)
