"""Errors found for rows reviewed, over two rounds of the review loop. `true_label` stands in for the reviewer.

python benchmarks/review_yield.py [DATASET] [--rows N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import data_folder

from raoloss.workflow.fitting import FitJob, fit_file
from raoloss.workflow.inputs import ColumnOptions


def fit(folder, out, corrections=()):
    columns = ColumnOptions("label", ignore=["true_label"])
    job = FitJob(
        str(folder / "train.parquet"), out, columns, test=str(folder / "test.parquet"), corrections=corrections
    )
    summary = fit_file(job).summary
    sheet = pd.read_csv(out / summary["review_sheet"], dtype=str, keep_default_na=False)
    return summary, sheet


def wrong(sheet):
    return sheet["given_label"] != sheet["true_label"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="agnews_noisy")
    parser.add_argument("--rows", type=int, default=1000, help="rows reviewed in each round")
    arguments = parser.parse_args()
    folder, batch = data_folder() / arguments.dataset, arguments.rows

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        first, sheet = fit(folder, out)
        reviewed = (np.arange(len(sheet)) < batch) | (sheet["spot_check"] == "True")
        sheet["corrected_label"] = sheet["true_label"].where(reviewed, "")
        sheet.to_csv(out / "review.csv", index=False)
        second, next_sheet = fit(folder, out, [str(out / "review.csv")])

    n_errors = wrong(sheet).sum()
    print(f"{arguments.dataset}: {n_errors:,} of {len(sheet):,} labels are wrong ({wrong(sheet).mean():.1%}).\n")
    print(
        "| rows reviewed, from the top | errors found | share of those rows | share of all errors | in random order |"
    )
    print("|---:|---:|---:|---:|---:|")
    for share in (0.01, 0.05, 0.1, 0.2, 0.5):
        top = wrong(sheet[: round(share * len(sheet))])
        print(f"| {len(top):,} | {top.sum():,} | {top.mean():.0%} | {top.sum() / n_errors:.0%} | {share:.0%} |")

    verified = next_sheet["corrected_label"] != ""
    spot = second["spot_check"]
    print(f"\nRound 1 verified {reviewed.sum():,} rows, and the second sheet carries {verified.sum():,} answers.")
    print(f"Verified rows flagged in round 2: {(next_sheet['flagged'][verified] == 'True').sum()}.")
    print(
        f"Errors in the next {batch:,} rows: {wrong(next_sheet[~verified][:batch]).sum():,} from the second sheet, "
        f"{wrong(sheet[~reviewed][:batch]).sum():,} by going on down the first."
    )
    print(f"Test accuracy: {first['test_accuracy']:.1%} in round 1, {second['test_accuracy']:.1%} in round 2.")
    print(
        f"Noise rate: {first['noise_rate']:.1%} from the model alone, {spot['noise_rate']:.1%} "
        f"({spot['noise_rate_interval'][0]:.1%} to {spot['noise_rate_interval'][1]:.1%}) from the spot check."
    )


if __name__ == "__main__":
    main()
