"""Large inputs: wall time, peak memory and accuracy.

python benchmarks/scale.py million|tenth|clinc150|mnist|audit
"""

import gzip
import resource
import sys
import time
import tracemalloc

import numpy as np
from scipy.special import softmax
from sklearn.metrics import f1_score
from tasks import data_folder, load_task

import raoloss


def fit_and_report(X, given, true, test, test_labels):
    start, cpu = time.perf_counter(), time.process_time()
    model = raoloss.RobustClassifier().fit(X, given)
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(model.trials_.round(3).to_string())
    print(f"{wall:.0f} s ({cpu:.0f} s of CPU), peak {peak:.2f} GiB with the data")
    print(f"test accuracy {model.score(test, test_labels):.2%}; {model.audit_}, true rate {np.mean(given != true):.1%}")


def clusters(rows):
    """50 columns, 10 classes of 3 Gaussian clusters each, 20% wrong labels."""
    rng = np.random.default_rng(0)
    cluster = rng.integers(30, size=rows + 20_000)
    X = rng.standard_normal((len(cluster), 50))
    X += (0.6 * rng.standard_normal((30, 50)))[cluster]
    true = cluster % 10
    fit_and_report(X[:rows], raoloss.noise.corrupt(true[:rows], 0.2, seed=0), true[:rows], X[rows:], true[rows:])


def clinc150():
    task = load_task("clinc150")
    fit_and_report(task.train, task.given, task.true, task.test, task.test_labels)


def mnist():
    """Pixels, with half of the labels wrong and fixed."""

    def read(name, header):
        return np.frombuffer(
            gzip.decompress((data_folder() / "mnist" / f"{name}-ubyte.gz").read_bytes()), "u1", -1, header
        )

    X, test = (read(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ("train", "t10k"))
    true, test_labels = (read(f"{part}-labels-idx1", 8) for part in ("train", "t10k"))
    fit_and_report(X, raoloss.noise.corrupt(true, 0.5, seed=0), true, test, test_labels)


def audit(rows=200_000, classes=1_000):
    rng = np.random.default_rng(0)
    true = rng.integers(classes, size=rows)
    probabilities = np.empty((rows, classes), np.float32)
    for part in np.array_split(np.arange(rows), 100):
        logits = rng.standard_normal((len(part), classes), np.float32)
        logits[np.arange(len(part)), true[part]] += 6
        probabilities[part] = softmax(logits, axis=1)
    given = raoloss.noise.corrupt(true, 0.2, seed=1)
    audit_labels = raoloss.audit_labels
    tracemalloc.start()
    start = time.perf_counter()
    found = audit_labels(given, probabilities)
    wall, extra = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    print(f"{wall:.0f} s, peak {extra / probabilities.nbytes:.2f} times the input on top of it")
    print(f"{found}, true rate {np.mean(given != true):.1%}, F1 {f1_score(given != true, found.flagged):.3f}")


CASES = {
    "million": lambda: clusters(1_000_000),
    "tenth": lambda: clusters(100_000),
    "clinc150": clinc150,
    "mnist": mnist,
    "audit": audit,
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in CASES:
        raise SystemExit(__doc__)
    CASES[sys.argv[1]]()
