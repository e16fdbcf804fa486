"""Right labels on too few columns, which look like noise until answers clear them."""

import numpy as np

from benchmarks.shared.audits import audit, reviewed, score_flags, table
from benchmarks.shared.tasks import TABLES

DATASETS = TABLES
WORST = {"flagged": "max"}


def run(name, seed, most_rows):
    X, true = table(name, seed, most_rows)
    wrong = np.zeros(len(true), bool)
    for width in (1, 2, 3):
        first = audit(X.iloc[:, :width], true, seed)
        yield score_flags("1 to 3 columns", first, wrong)
        yield score_flags("the same after 40 answers", reviewed(first, X.iloc[:, :width], true, seed, 40).audit, wrong)
