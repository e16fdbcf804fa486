"""Time to read a table and to write its review sheet, and the memory that `raoloss predict` needs by file length.

python benchmarks/table_speed.py [--rows N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.tables import ReadOptions
from raoloss.tables.sheet import build_sheet, write_sheet
from raoloss.workflow.inputs import ColumnOptions, load_training_data


def write_table(path, n_rows):
    """18 columns of numbers, a category and a label."""
    rng = np.random.default_rng(0)
    block = pd.DataFrame(rng.normal(size=(min(n_rows, 20_000), 18)).round(4)).add_prefix("x")
    block["shop"] = rng.choice(list("abcdefgh"), len(block))
    block["label"] = np.where(block["x0"] + rng.normal(size=len(block)) > 0, "yes", "no")
    header, rows = block.to_csv(index=False).split("\n", 1)
    with path.open("w") as text:
        text.writelines([header + "\n"] + [rows] * (n_rows // len(block)))
    return str(path)


def peak_megabytes(*arguments):
    process = subprocess.Popen([sys.executable, "-m", "raoloss", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"raoloss {arguments[0]} failed")
    return usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small = write_table(folder / "small.csv", 300)
        peak_megabytes("fit", small, "--label", "label", "--out", scratch)
        for length in (n_rows // 10, n_rows):
            path, start = write_table(folder / "long.csv", length), time.perf_counter()
            peak = peak_megabytes("predict", str(folder / "model.raoloss"), path)
            print(f"predict {length:,} x 20 CSV: {time.perf_counter() - start:.0f} s, {peak:.0f} MB at most")

        start = time.perf_counter()
        data = load_training_data(path, ColumnOptions("label"), ReadOptions())
        data.schema().parse(data.features)
        print(f"read, infer and parse {n_rows:,} x 20 CSV: {time.perf_counter() - start:.0f} s")
        chances = np.random.default_rng(0).random(len(data.others))
        audit = pd.DataFrame({"suggested_label": "yes", "error_probability": chances, "flagged": chances > 0.5})
        start = time.perf_counter()
        blank = {"spot_check": np.zeros(len(audit), bool), "answers": {}, "originals": {}, "remarks": {}}
        sheet = build_sheet(data.records, data.labels.texts, audit, draws=data.records.draws, **blank)
        write_sheet(sheet, list(data.labels.classes), folder / "sheet.csv")
        print(f"write its review sheet: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
