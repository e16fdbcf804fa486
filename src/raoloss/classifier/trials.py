"""The record of what was tried."""

import numpy as np
import pandas as pd

from raoloss.classifier.problem import Candidate, Problem


def trial_table(problem: Problem, trials: list[tuple[Candidate, float]]) -> pd.DataFrame:
    """A row a candidate. `agreement` is how often, out of fold, it predicts the given label; `weight` sums to 1."""
    rows, total = problem.scored, sum(weight for _, weight in trials)
    return pd.DataFrame(
        {
            "model": candidate.model,
            "loss": candidate.loss,
            "noise_corrected": candidate.corrected,
            "steps": candidate.steps,
            "agreement": np.average(
                candidate.held_out[rows].argmax(axis=1) == problem.labels[rows], weights=problem.weights[rows]
            ),
            "weight": weight / total,
        }
        for candidate, weight in trials
    ).astype({"steps": "Int64"})
