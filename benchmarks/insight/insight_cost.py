"""The CPU time that slices, reasons and data issues add to `raoloss fit`, with no encoder and without imports.

python -m benchmarks insight-cost [NAME ...]
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task
from raoloss.insight import Explainer
from raoloss.workflow import fitting
from raoloss.workflow.job import ColumnOptions, Job

PARTS = [(Explainer, "leads"), (Explainer, "slices"), (Explainer, "reasons"), (fitting, "data_issues")]


def seconds_of(name, folder):
    task, seconds = load_task(name), dict.fromkeys([part for _, part in PARTS], 0.0)
    task.train.assign(label=task.given).to_csv(folder / "data.csv", index=False)

    def timed(function, part):
        def call(*arguments):
            started, result = time.process_time(), function(*arguments)
            seconds[part] += time.process_time() - started
            return result

        return call

    with ExitStack() as stack, threadpool_limits(1):
        for owner, part in PARTS:
            stack.enter_context(mock.patch.object(owner, part, timed(getattr(owner, part), part)))
        started = time.process_time()
        fitting.fit_file(Job(str(folder / "data.csv"), folder / name, ColumnOptions("label"), encoder="none", n_jobs=1))
        rest = time.process_time() - started - sum(seconds.values())
    return seconds | {"the rest": rest, "added": sum(seconds.values()) / rest}


def main():
    names = sys.argv[1:] or ["vehicle", "music_genre", "umpire_calls", "adult", "finance_llm", "agnews_noisy"]
    with tempfile.TemporaryDirectory() as folder:
        seconds_of("glass", Path(folder))  # for the imports
        print(markdown(pd.DataFrame({name: seconds_of(name, Path(folder)) for name in names}).T.round(2)))


if __name__ == "__main__":
    main()
