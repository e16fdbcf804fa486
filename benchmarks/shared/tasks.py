"""The benchmark's tasks, read from the folder that `RAOLOSS_DATA` names."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from raoloss import noise

TABLES = ["segment", "satimage", "pendigits", "vehicle", "page_blocks", "soybean"]
MORE_TABLES = ["letter", "dry_bean", "adult", "glass"]
REAL_NOISE = [
    *("music_genre", "labelme", "umpire_calls", "agnews_noisy", "hausa_news", "yoruba_news", "trec_weak"),
    *("medical_cause", "movie_reviews", "finance_llm", "jira_bugs", "sms_rules"),
]
CONDITIONS = {"clean": ("uniform", 0.0), "uniform40": ("uniform", 0.4), "pair30": ("pair", 0.3)}


@dataclass(frozen=True)
class Task:
    """`true`, and the test rows, are for scoring only."""

    dataset: str
    condition: str
    train: pd.DataFrame
    given: np.ndarray
    true: np.ndarray
    test: pd.DataFrame
    test_labels: np.ndarray


def data_folder():
    if "RAOLOSS_DATA" not in os.environ:
        raise SystemExit("Set RAOLOSS_DATA to the folder of data sets; benchmarks/README.md has its layout.")
    return Path(os.environ["RAOLOSS_DATA"])


def load_task(dataset, condition="real", seed=0):
    """`condition` is "real" for the labels as given, or one of `CONDITIONS`."""
    train, test = (pd.read_parquet(data_folder() / dataset / f"{part}.parquet") for part in ("train", "test"))
    given = train.pop("label").to_numpy()
    true = train.pop("true_label").to_numpy() if "true_label" in train else given
    if condition != "real":
        kind, rate = CONDITIONS[condition]
        given = noise.corrupt(true, rate, kind, seed)
    test_labels = test.pop("label").to_numpy()
    return Task(dataset, condition, train, given, true, test, test_labels)


def resumed(path, runs, solve):
    """The results that `solve(**run)` yields for each of `runs`, on one thread. Those in the file are not run again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kept = pd.read_csv(path).to_dict("records") if path.exists() else []
    results = []
    for run in runs:
        done = [row for row in kept if all(row[key] == value for key, value in run.items())]
        if not done:
            with threadpool_limits(1):
                done = [run | result for result in solve(**run)]
            kept += done
            pd.DataFrame(kept).to_csv(path, index=False)
        results += done
    return pd.DataFrame(results)
