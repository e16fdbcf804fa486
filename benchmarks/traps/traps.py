"""Data on which an audit or a model is apt to go wrong. The worst run stands beside each mean.

python -m benchmarks traps [--families NAME ...] [--datasets NAME ...] [--seeds 6] [--rows 2000]

Each file `_NAME.py` beside this one is a family. It has `DATASETS`; `run(dataset, seed, most_rows)`, which yields a
"case" with its measures; and `WORST`, which says for each measure whether its "min" or its "max" is the worst.
Finished runs are kept in --out, so it resumes.
"""

import argparse
import importlib
import warnings
from pathlib import Path

from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import resumed

FAMILIES = {
    file.stem[1:].replace("_", "-"): f"benchmarks.traps.{file.stem}"
    for file in sorted(Path(__file__).parent.glob("_[a-z]*.py"))
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--datasets", nargs="+", help="only these of each family's data sets")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--rows", type=int, default=2000, help="the most rows drawn from a table")
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    for name in options.families:
        family = importlib.import_module(FAMILIES[name])
        datasets = [one for one in family.DATASETS if not options.datasets or one in options.datasets]
        if not datasets:
            continue
        with warnings.catch_warnings(action="ignore"):
            results = resumed(
                options.out / f"traps-{name}-{options.rows}.csv",
                [{"dataset": dataset, "seed": seed} for seed in range(options.seeds) for dataset in datasets],
                lambda dataset, seed, family=family: family.run(dataset, seed, options.rows),
            )
        wanted = {measure: ["mean", worst] if worst else ["mean"] for measure, worst in family.WORST.items()}
        summary = results.groupby("case", sort=False).agg(wanted).round(3)
        print(f"{name}\n\n{markdown(summary.set_axis([' '.join(one) for one in summary.columns], axis=1))}", flush=True)


if __name__ == "__main__":
    main()
