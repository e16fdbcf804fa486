"""Time `raoloss fit` on a generated Parquet file too large to hold: 17 numbers and 3 categories, 20% wrong labels.

python -m benchmarks large-file [--rows 10000000] [--classes 10] [--sample N]

A file of at most 5 million rows would be held whole, so for one of those the limit is lowered.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NUMBERS, CATEGORIES, NOISE, ROW_GROUP, TEST_ROWS = 17, (4, 12, 50), 0.2, 500_000, 50_000
COMMAND = """
from raoloss.cli.app import main
from raoloss.tables import limits
from raoloss.workflow.large_files import sampling

limits.ROWS, sampling.SAMPLE_ROWS = min(limits.ROWS, {rows} - 1), {sample} or sampling.SAMPLE_ROWS
main()
"""


def rows(n_rows, n_classes, seed, noise):
    """Each class is three Gaussian clusters, and each category follows the cluster in 30% of the rows."""
    centres, rng = (
        0.9 * np.random.default_rng(0).normal(size=(3 * n_classes, NUMBERS)),
        np.random.default_rng([1, seed]),
    )
    cluster = rng.integers(3 * n_classes, size=n_rows)
    columns = {f"x{place}": centres[cluster, place] + rng.normal(size=n_rows) for place in range(NUMBERS)}
    for place, size in enumerate(CATEGORIES):
        codes = np.where(rng.random(n_rows) < 0.3, cluster % size, rng.integers(size, size=n_rows))
        columns[f"kind{place}"] = pa.array([f"value {code}" for code in range(size)]).take(codes)
    true, wrong = cluster % n_classes, rng.random(n_rows) < noise
    given = np.where(wrong, (true + rng.integers(1, n_classes, n_rows)) % n_classes, true)
    return pa.table(columns | {"label": pa.array([f"class {code}" for code in range(n_classes)]).take(given)}), wrong


def generate(path, n_rows, n_classes):
    """Returns which labels are wrong."""
    wrong = []
    with pq.ParquetWriter(path, rows(1, n_classes, 0, NOISE)[0].schema) as writer:
        for start in range(0, n_rows, ROW_GROUP):
            table, is_wrong = rows(min(ROW_GROUP, n_rows - start), n_classes, 1 + start, NOISE)
            writer.write_table(table)
            wrong.append(is_wrong)
    return np.concatenate(wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--sample", type=int, help="the rows to train on, in place of the usual number")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, test, out = (Path(folder, name) for name in ("data.parquet", "test.parquet", "out"))
        wrong = generate(data, asked.rows, asked.classes)
        pq.write_table(rows(min(TEST_ROWS, asked.rows - 1), asked.classes, 0, 0)[0], test)
        arguments = ["fit", data, "--label", "label", "--test", test, "--out", out]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", COMMAND.format(**vars(asked)), *arguments], check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        summary = json.loads((out / "summary.json").read_text())
        flagged = pq.read_table(out / "all-rows.parquet", columns=["flagged"])["flagged"].to_numpy()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"\n{asked.rows:,} rows in {asked.classes} classes")
    print(f"wall time {seconds:.0f} s, CPU time {usage.ru_utime + usage.ru_stime:.0f} s, peak memory {peak:.2f} GB")
    print(f"accuracy on clean test rows {summary['test_accuracy']:.1%}")
    print(f"F1 of the flags {2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()):.3f}")


if __name__ == "__main__":
    main()
