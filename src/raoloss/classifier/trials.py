"""The record of what was tried."""

import numpy as np
import pandas as pd

from raoloss.classifier.pooling import influence
from raoloss.classifier.problem import Candidate, Problem


def trial_table(problem: Problem, trials: list[tuple[Candidate, float]]) -> pd.DataFrame:
    """A row a candidate. `agreement` is how often, out of fold, it predicts the given label; `weight` sums to 1."""
    rows, (candidates, weights) = problem.scored, zip(*trials, strict=True)
    shares = influence([candidate.held_out[rows] for candidate in candidates], np.array(weights))
    return pd.DataFrame(
        {
            "model": candidate.model,
            "loss": candidate.loss,
            "noise_corrected": candidate.corrected,
            "steps": candidate.steps,
            "agreement": problem.agreement(candidate.held_out),
            "weight": share,
        }
        for candidate, share in zip(candidates, shares, strict=True)
    ).astype({"steps": "Int64"})
